"""Replay a trace of jobs over time."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from heapq import heappop, heappush
from itertools import chain
from operator import attrgetter

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.quota._assign import Head
from accelsched.quota._cluster import Cluster
from accelsched.quota._cycle import run_cycle
from accelsched.quota._decisions import Never, Unknown, Wait
from accelsched.quota._entry import Entry, Run, Stray
from accelsched.quota._explain import doubted, unqueued
from accelsched.quota._loops import LoopWatch, fingerprint
from accelsched.quota._predict import left_waiting
from accelsched.quota._replay import Arrival, JobHistory, Replay, Stint, check_duration
from accelsched.quota._state import TreeState, afresh
from accelsched.quota._tree import Tree
from accelsched.quota._workload import Assignment, Reservation, Workload

_PATIENCE = 10_000


def simulate(
    cluster: Cluster,
    trace: Iterable[Arrival],
    *,
    remaining: Mapping[str, float] | float | None = None,
    requeue_delay: float = 30,
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Replay jobs on a cluster, from its present state, until nothing more can happen.

    At each instant jobs finish, then jobs arrive, then cycles run until none is due. Admission checks pass
    at once. A victim gives up its quota when the cycle ends, and loses its progress.

    Args:
        remaining: How long each of the cluster's own workloads, running or waiting, has yet to run: by key,
            or one figure for all. One that is preempted needs as long again. `math.inf` is allowed.
        requeue_delay: The seconds after which a victim waits again, in its old place. With none, Kueue's
            rules often preempt for ever within one instant.
        progress: Called now and then with the number of jobs finished and the number in all.
    """
    refuse(check_duration(requeue_delay, "requeue_delay"))
    simulation = _Simulation(cluster, requeue_delay)
    arrivals = [simulation.add(each.workload, each.at, each.run) for each in trace]
    simulation.adopt(_durations(cluster, remaining))
    simulation.run(sorted(arrivals, key=attrgetter("arrived")), progress)
    return Replay(
        cluster, simulation.histories(), simulation.now, simulation.endless(), simulation.heads_tried
    )


def _durations(cluster: Cluster, remaining: Mapping[str, float] | float | None) -> dict[str, float]:
    keys = sorted([*cluster.running, *cluster.waiting])
    given = dict.fromkeys(keys, remaining) if isinstance(remaining, int | float) else remaining or {}
    if missing := [key for key in keys if key not in given]:
        message = f"say how long {shown(missing[0])} has yet to run ({len(missing)} in the cluster lack that)"
        raise InvalidInputError(Fault("required", message, "remaining"))
    refuse(fault for key in keys for fault in check_duration(given[key], f"remaining[{key}]", endless=True))
    return {key: given[key] for key in keys}


class _Job:
    """`due` is when it finishes, if it runs, or when it comes back, if it is `away` after a preemption."""

    __slots__ = ("arrived", "away", "due", "key", "needs", "started", "stints", "workload")

    def __init__(self, workload: Workload, arrived: float, needs: float) -> None:
        self.workload, self.key, self.arrived, self.needs = workload, workload.key, arrived, needs
        self.stints: tuple[Stint, ...] = ()
        self.started: float = 0
        self.due = math.inf
        self.away: Run | None = None


class _Simulation:
    def __init__(self, cluster: Cluster, delay: float) -> None:
        self.state, self.delay = cluster._state.fork(), delay
        self.jobs: dict[str, _Job] = {}
        self.now: float = 0
        self.times: list[float] = []
        self.timers: dict[float, list[_Job]] = {}
        self.touched: set[Tree] = set(self.state.trees)
        self.watches: dict[Tree, LoopWatch] = {}
        self.loops: dict[Tree, tuple[str, ...]] = {}
        self.last_heads: dict[Tree, list[Head]] = {}
        self.to_arrive = self.finished = self.heads_tried = 0

    def add(self, workload: Workload, at: float, needs: float) -> _Job:
        job = _Job(workload, at, needs)
        if self.jobs.setdefault(job.key, job) is not job:
            raise InvalidInputError(
                Fault("duplicate", f"there is more than one job {shown(job.key)}", "trace")
            )
        return job

    def adopt(self, durations: dict[str, float]) -> None:
        """Take over the cluster's own workloads."""
        for key, record in sorted(self.state.index.items()):
            job = self.add(record.workload, 0, durations[key])
            if isinstance(record, Run | Reservation):
                self._set_timer(job, job.needs)

    def _set_timer(self, job: _Job, time: float) -> None:
        job.due = time
        if time in self.timers:
            self.timers[time].append(job)
        elif time < math.inf:
            self.timers[time] = [job]
            heappush(self.times, time)

    def run(self, arrivals: list[_Job], progress: Callable[[int, int], None] | None) -> None:
        state, times = self.state, self.times
        epoch, created = state.now + 1, state.newest
        arrivals.reverse()
        now: float = 0
        while True:
            if times and times[0] == now:
                for job in self.timers.pop(heappop(times)):
                    if job.due == now:
                        self._ring(job, now)
            while arrivals and arrivals[-1].arrived == now:
                job, created = arrivals.pop(), created + 1
                self.now = now
                self._submit(job.workload, job.key, created, fresh=True)
            self.to_arrive = len(arrivals)
            while self.touched:
                self._settle(state.tree(self.touched.pop()), epoch + now)
            if progress:
                progress(self.finished, len(self.jobs))
            if not times and not arrivals:
                return
            now = min(times[0] if times else math.inf, arrivals[-1].arrived if arrivals else math.inf)

    def _submit(self, workload: Workload, key: str, created: float, *, fresh: bool) -> None:
        record = self.state.submit(workload, key, created)
        if isinstance(record, Entry):
            self.touched.add(record.queue.tree)
            if fresh and self.watches:
                self.watches.pop(record.queue.tree, None)

    def _ring(self, job: _Job, now: float) -> None:
        """A job's timer is up: it comes back, or it finishes."""
        job.due = math.inf
        if (victim := job.away) is not None:
            job.away, self.now = None, now
            self._submit(afresh(victim.workload), job.key, victim.created, fresh=False)
            return
        record = self.state.find(job.key)
        if isinstance(record, Run):
            tree = record.queue.tree
            if tree in self.loops:
                return
            self.touched.add(tree)
            self.watches.pop(tree, None)
            self.state.stop(record)
            job.stints += (Stint(job.started, now, record.booking.assignment),)
        elif isinstance(record, Reservation):
            self.state.drop(job.key, record)
            job.stints += (Stint(job.started, now, record.assignment),)
        self.now, self.finished = now, self.finished + 1

    def _settle(self, tree: TreeState, since: float) -> None:
        """Run cycles until none is due."""
        state, jobs, now = self.state, self.jobs, self.now
        while (tree.due or tree.evicted) and tree.tree not in self.loops:
            heads = self.last_heads[tree.tree] = run_cycle(state, tree, since)
            self.heads_tried += len(heads)
            for head in heads:
                if head.outcome == "Admitted":
                    job = jobs[head.entry.key]
                    job.started = now
                    self._set_timer(job, now + job.needs)
            if tree.evicted:
                self._stop_victims(tree, heads)

    def _stop_victims(self, tree: TreeState, heads: list[Head]) -> None:
        now = self.now
        by = {
            run.key: head.entry.key
            for head in heads
            if head.outcome == "Preempting"
            for run, _ in head.victims
        }
        for key, run in list(tree.evicted.items()):
            job = self.jobs[key]
            job.stints += (Stint(job.started, now, run.booking.assignment, by.get(key, "")),)
            self.state.stop(run)
            if self.delay:
                job.away = run
                self._set_timer(job, now + self.delay)
            else:
                job.due = math.inf
                self.state.submit(afresh(run.workload), key, run.created)
        watch = self.watches.get(tree.tree) or self.watches.setdefault(tree.tree, LoopWatch(_PATIENCE))
        if loop := watch.loop(heads, lambda: self._fingerprint(tree)):
            self.loops[tree.tree] = loop

    def _fingerprint(self, tree: TreeState) -> Hashable:
        """With no delay, a loop is within one instant. With one, the timers must repeat too."""
        if not self.delay:
            return fingerprint(tree), self.now
        if self.to_arrive:
            return None
        away = (job for time, jobs in self.timers.items() for job in jobs if job.away and job.due == time)
        jobs = [job for job in away if job.away and job.away.queue.tree is tree.tree]
        jobs += (self.jobs[run.key] for line in tree.lines for run in line.running)
        return fingerprint(tree), frozenset((job.key, round(job.due - self.now, 6)) for job in jobs)

    def endless(self) -> tuple[str, ...]:
        return tuple(sorted(key for loop in self.loops.values() for key in loop))

    def histories(self) -> tuple[JobHistory, ...]:
        find, decisions = self.state.find, self._refusals()
        histories = []
        for key, job in self.jobs.items():
            record = find(key)
            if record is None:
                history = JobHistory(
                    job.workload, job.stints[-1].assignment.queue, job.arrived, job.stints, "finished"
                )
            elif isinstance(record, Entry | Stray):
                queue = record.queue.name if isinstance(record, Entry) else None
                history = JobHistory(job.workload, queue, job.arrived, job.stints, "waiting", decisions[key])
            else:
                history = self._cut_short(
                    job, record.booking.assignment if isinstance(record, Run) else record.assignment
                )
            histories.append(history)
        return tuple(histories)

    def _cut_short(self, job: _Job, assignment: Assignment) -> JobHistory:
        stints = (*job.stints, Stint(job.started, self.now, assignment))
        return JobHistory(job.workload, assignment.queue, job.arrived, stints, "running")

    def _refusals(self) -> dict[str, Wait | Never | Unknown]:
        """Why each job that is left waiting is."""
        state = self.state
        decisions: dict[str, Wait | Never | Unknown] = {}
        for key, record in chain(state.index.items(), state.changes.items()):
            if isinstance(record, Stray):
                decisions[key] = unqueued(state, record)
        for tree, current in state.trees.items():
            entries = [entry for line in current.lines for entry in line.waiting()]
            if entries:
                left = left_waiting(current, entries, self.last_heads.get(tree, []), self.loops.get(tree, ()))
                decisions.update((entry.key, doubted(entry, left[entry.key])) for entry in entries)
        return decisions
