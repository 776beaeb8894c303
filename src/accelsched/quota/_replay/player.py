"""Play one tree's jobs through time. Trees do not affect each other, so each is played to its end alone."""

import math
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Literal

import attrs

from accelsched.quota._deadlines import admitted_at
from accelsched.quota._decisions import Unknown, Wait
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.assignment.slices import SlicePlan
from accelsched.quota._engine.cycle import run_cycle
from accelsched.quota._engine.entry import Entry, Run, Unqueued
from accelsched.quota._engine.lookahead import Lookahead
from accelsched.quota._engine.loops import LoopWatch, fingerprint
from accelsched.quota._engine.state import State, afresh
from accelsched.quota._engine.tree import Tree
from accelsched.quota._explain.decisions import doubted, unqueued
from accelsched.quota._predict import left_waiting
from accelsched.quota._replay.job import Job
from accelsched.quota._replay.model import Model
from accelsched.quota._replay.repeats import PATIENCE, RepeatWatch
from accelsched.quota._replay.values import Arrival, JobHistory
from accelsched.quota._workload import Workload


class Player:
    """Writes the history of each job that finishes into `histories`.

    Attributes:
        now: When the last thing happened.
        loop: The jobs that preempt each other for ever, which ends the play.
    """

    def __init__(self, state: State, tree: Tree, model: Model, histories: dict[str, JobHistory]) -> None:
        self._state, self._model, self._histories = state.only(tree), model, histories
        self._delay = model.requeue_delay
        self._tree = self._state.tree(tree)
        self._by_usage = bool(tree.by_usage)
        self._lookahead = Lookahead(self._tree, at_once=True)
        self._jobs: dict[str, Job] = {}
        self._times: list[float] = []
        self._timers: dict[float, list[Job]] = {}
        self._arrivals: list[Arrival] = []  # The next one last.
        self._created = state.newest
        # With no requeue delay a loop stays within one instant. With one, it takes time and may end.
        self._watch: LoopWatch | None = None
        self._repeats: RepeatWatch | None = None
        self._victims: list[str] = []  # Of this instant.
        self._heads: list[Head] = []
        self.now: float = 0
        self.loop: tuple[str, ...] = ()

    @property
    def heads_tried(self) -> int:
        return self._lookahead.heads

    def adopt(self, own: Arrival) -> None:
        """Take over a workload that the cluster has already."""
        job = self._jobs[own.workload.key] = Job(own.workload.key, own)
        record, now = self._state.find(job.key), self._model.now
        if isinstance(record, Run):
            if record.admitted:
                job.allowed -= max(0, now - admitted_at(record.reservation()))
            else:
                job.provisioning = self._model.provisioning_of(record.booking.assignment)
            if not (record.admitted and record.pods_ready) and (
                self._by_usage or record.queue.tree.blocks_admission
            ):
                self._state.mark(record, admitted=True, pods_ready=True)
            self._set_timer(job, job.provisioning + max(0, min(job.left, job.allowed)))
        elif own.workload.backoff and (end := own.workload.timers.requeue_at) is not None:
            job.away = attrs.evolve(own.workload, backoff=False), own.workload.created or 0
            self._set_timer(job, max(0, end - now))

    def play(self, arrivals: list[Arrival], on_instant: Callable[[float], None] | None) -> None:
        """`arrivals` are in order of time."""
        self._arrivals = arrivals = arrivals[::-1]
        times, tree, epoch = self._times, self._tree, self._state.now + 1
        now: float = 0
        while now < math.inf and not self.loop:
            if self._by_usage:
                tree.sample_usage(epoch + now)
            if times and times[0] == now:
                for job in self._timers.pop(heappop(times)):
                    if job.due == now:
                        self._on_timer(job, now)
            while arrivals and arrivals[-1].at == now:
                self.now = now
                self._arrive(arrivals.pop())
            while (tree.due or tree.evicted) and not self.loop:
                self._cycle(now, epoch + now)
            if self._victims:
                self._jump_over_repeats(now)
            if on_instant:
                on_instant(self.now)
            now = arrivals[-1].at if arrivals else math.inf
            if times and times[0] <= now:
                now = times[0]
            if self._by_usage:
                for queued in tree.usage_ordered():
                    now = min(now, queued.next_reorder(epoch + self.now, epoch + now) - epoch)
        while arrivals:
            self._arrive(arrivals.pop())

    def _arrive(self, arrival: Arrival) -> None:
        key = arrival.workload.key
        self._jobs[key] = Job(key, arrival)
        self._created += 1
        self._watch = self._repeats = None
        self._state.submit(arrival.workload, key, self._created)

    def _set_timer(self, job: Job, time: float) -> None:
        job.due = time
        if jobs := self._timers.get(time):
            jobs.append(job)
        elif time < math.inf:
            self._timers[time] = [job]
            heappush(self._times, time)

    def _on_timer(self, job: Job, now: float) -> None:
        """A job's timer is up: it comes back, or it ends."""
        job.due, self.now = math.inf, now
        if job.away is not None:
            self._come_back(job, *job.away)
        elif isinstance(run := self._state.find(job.key), Run):
            self._state.stop(run)
            self._end(job, run, now, "finished" if job.left <= job.allowed else "timed-out")

    def _end(self, job: Job, run: Run, now: float, how: Literal["finished", "timed-out"]) -> None:
        self._watch, self._repeats, job.due = None, None, math.inf
        del self._jobs[job.key]
        arrival, stints = job.arrival, job.stints_until(now, run)
        self._histories[job.key] = JobHistory(arrival.workload, run.queue.name, arrival.at, stints, how)

    def _come_back(self, job: Job, workload: Workload, created: float) -> None:
        job.away, job.due = None, math.inf
        self._state.submit(workload, job.key, created)

    def _cycle(self, now: float, since: float) -> None:
        hopeless = self._lookahead.skip()
        self._heads = heads = run_cycle(self._state, self._tree, since, at_once=True, hopeless=hopeless)
        for head in heads:
            if head.outcome == "Admitted":
                job = self._jobs[head.entry.key]
                job.started = self.now = now
                if type(head.plan) is SlicePlan and head.plan.old.key in self._jobs:
                    self._end(self._jobs[head.plan.old.key], head.plan.old, now, "finished")
                if self._model.provisioning:
                    job.provisioning = self._model.provisioning_of(head.booking.assignment)
                runs_for = job.left if job.left <= job.allowed else max(0, job.allowed)
                self._set_timer(job, now + job.provisioning + runs_for)
        if self._tree.evicted:
            self.now = now
            self._stop_victims()

    def _stop_victims(self) -> None:
        preempting = (head for head in self._heads if head.outcome == "Preempting")
        by = {run.key: head.entry.key for head in preempting for run, _ in head.victims}
        for key, run in list(self._tree.evicted.items()):
            job = self._jobs[key]
            job.preempted(self.now, run, by.get(key, ""), self._model.checkpoint)
            self._state.stop(run)
            if self._delay:
                job.away = afresh(run.workload), run.created
                self._set_timer(job, self.now + self._delay)
                self._victims.append(key)
            else:
                self._come_back(job, afresh(run.workload), run.created)
        if not self._delay:
            self._watch = self._watch or LoopWatch(PATIENCE)
            self.loop = self._watch.loop(self._heads, lambda: (fingerprint(self._tree), self.now))

    def _jump_over_repeats(self, now: float) -> None:
        """At the end of an instant with preemptions, see whether a loop is repeating, and skip or end it."""
        self._repeats = self._repeats or RepeatWatch(self._tree, self._jobs, self._delay)
        next_arrival = self._arrivals[-1].at if self._arrivals else math.inf
        repeat = self._repeats.look(now, self._victims, next_arrival, self.heads_tried)
        self._victims = []
        if repeat is None:
            return
        self._repeats = None
        if repeat.until == math.inf:
            self.loop = repeat.keys()
        elif rounds := repeat.jump(now):
            self.now += rounds * repeat.period
            self._lookahead.heads += rounds * repeat.heads
            self._times.clear()
            self._timers.clear()
            for job in self._jobs.values():
                self._set_timer(job, job.due)

    def unfinished(self, end: float) -> Iterator[JobHistory]:
        """The histories of the jobs that still run or wait when the whole replay ends."""
        end = self.now if self.loop else end
        for job in self._jobs.values():
            if job.away is not None:
                self._come_back(job, *job.away)
        entries = [entry for queued in self._tree.by_queue for entry in queued.waiting()]
        decisions = left_waiting(self._tree, entries, self._heads, self.loop)
        for key, job in self._jobs.items():
            record, workload, at = self._state.find(key), job.arrival.workload, job.arrival.at
            if isinstance(record, Run):
                yield JobHistory(workload, record.queue.name, at, job.stints_until(end, record), "running")
            elif isinstance(record, Entry):
                decision = doubted(record, decisions[key])
                if isinstance(decision, Wait) and record.doubts and not record.block:
                    # It waits only because a replay gives no turn to a workload in doubt.
                    decision = Unknown(record.doubts, otherwise=decision)
                yield JobHistory(workload, record.queue.name, at, tuple(job.stints), "waiting", decision)
            elif isinstance(record, Unqueued):
                yield JobHistory(
                    workload, None, at, tuple(job.stints), "waiting", unqueued(self._state, record)
                )
