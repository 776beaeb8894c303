"""Play one tree's jobs through time. Trees do not affect each other, so each is played to its end alone."""

import math
from collections.abc import Callable, Hashable, Iterator
from heapq import heappop, heappush

from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import run_cycle
from accelsched.quota._engine.entry import Entry, Run, Unqueued
from accelsched.quota._engine.loops import LoopWatch, fingerprint
from accelsched.quota._engine.state import State, afresh
from accelsched.quota._engine.tree import Tree
from accelsched.quota._explain.decisions import doubted, unqueued
from accelsched.quota._predict import left_waiting
from accelsched.quota._replay.values import Arrival, JobHistory, Stint

_PATIENCE = 10_000


class _Job:
    """A job that has arrived and not finished.

    Attributes:
        away: Its last record as a running workload, while it sits out the delay after a preemption.
        due: When it finishes or, if it is away, when it is queued again.
    """

    __slots__ = ("arrival", "away", "due", "key", "started", "stints")

    def __init__(self, key: str, arrival: Arrival) -> None:
        self.key, self.arrival = key, arrival
        self.stints: tuple[Stint, ...] = ()
        self.started: float = 0
        self.due = math.inf
        self.away: Run | None = None


class Player:
    """Writes the history of each job that finishes into `histories`.

    Attributes:
        now: When the last thing happened.
        loop: The jobs that preempt each other for ever, which ends the play.
    """

    def __init__(self, state: State, tree: Tree, delay: float, histories: dict[str, JobHistory]) -> None:
        self._state, self._delay, self._histories = state.only(tree), delay, histories
        self._tree = self._state.tree(tree)
        self._by_usage = bool(tree.by_usage)
        self._jobs: dict[str, _Job] = {}
        self._times: list[float] = []
        self._timers: dict[float, list[_Job]] = {}
        self._arrivals: list[Arrival] = []  # The next one last.
        self._created = state.newest
        self._watch: LoopWatch | None = None
        self._heads: list[Head] = []
        self.now: float = 0
        self.loop: tuple[str, ...] = ()
        self.heads_tried = 0

    def adopt(self, own: Arrival) -> None:
        """Take over a workload that the cluster has already."""
        job = self._jobs[own.workload.key] = _Job(own.workload.key, own)
        if isinstance(run := self._state.find(job.key), Run):
            if not (run.admitted and run.pods_ready) and (self._by_usage or run.queue.tree.blocks_admission):
                self._state.mark(run, admitted=True, pods_ready=True)
            self._set_timer(job, own.run)

    def play(self, arrivals: list[Arrival], on_instant: Callable[[], None] | None) -> None:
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
            if on_instant:
                on_instant()
            now = min(times[0] if times else math.inf, arrivals[-1].at if arrivals else math.inf)
            for queued in tree.usage_ordered() if self._by_usage else ():
                now = min(now, queued.next_reorder(epoch + self.now, epoch + now) - epoch)
        while arrivals:
            self._arrive(arrivals.pop())

    def _arrive(self, arrival: Arrival) -> None:
        key = arrival.workload.key
        self._jobs[key] = _Job(key, arrival)
        self._created += 1
        self._watch = None
        self._state.submit(arrival.workload, key, self._created)

    def _set_timer(self, job: _Job, time: float) -> None:
        job.due = time
        if time in self._timers:
            self._timers[time].append(job)
        elif time < math.inf:
            self._timers[time] = [job]
            heappush(self._times, time)

    def _on_timer(self, job: _Job, now: float) -> None:
        """A job's timer is up: it comes back, or it finishes."""
        job.due, self.now = math.inf, now
        if job.away is not None:
            self._come_back(job, job.away)
        elif isinstance(run := self._state.find(job.key), Run):
            self._state.stop(run)
            self._watch = None
            del self._jobs[job.key]
            stints = (*job.stints, Stint(job.started, now, run.booking.assignment))
            arrival = job.arrival
            self._histories[job.key] = JobHistory(
                arrival.workload, run.queue.name, arrival.at, stints, "finished"
            )

    def _come_back(self, job: _Job, victim: Run) -> None:
        job.away, job.due = None, math.inf
        self._state.submit(afresh(victim.workload), job.key, victim.created)

    def _cycle(self, now: float, since: float) -> None:
        self._heads = heads = run_cycle(self._state, self._tree, since, at_once=True)
        self.heads_tried += len(heads)
        for head in heads:
            if head.outcome == "Admitted":
                job = self._jobs[head.entry.key]
                job.started = self.now = now
                self._set_timer(job, now + job.arrival.run)
        if self._tree.evicted:
            self.now = now
            self._stop_victims()

    def _stop_victims(self) -> None:
        preempting = (head for head in self._heads if head.outcome == "Preempting")
        by = {run.key: head.entry.key for head in preempting for run, _ in head.victims}
        for key, run in list(self._tree.evicted.items()):
            job = self._jobs[key]
            job.stints += (Stint(job.started, self.now, run.booking.assignment, by.get(key, "")),)
            self._state.stop(run)
            if self._delay:
                job.away = run
                self._set_timer(job, self.now + self._delay)
            else:
                self._come_back(job, run)
        self._watch = self._watch or LoopWatch(_PATIENCE)
        self.loop = self._watch.loop(self._heads, self._fingerprint)

    def _fingerprint(self) -> Hashable:
        """The state that must repeat for a loop to be certain. With a requeue delay, it includes timers."""
        if not self._delay:
            return fingerprint(self._tree), self.now
        if self._arrivals:
            return None
        timers = frozenset((key, round(job.due - self.now, 6)) for key, job in self._jobs.items())
        return fingerprint(self._tree), timers

    def unfinished(self, end: float) -> Iterator[JobHistory]:
        """The histories of the jobs that still run or wait when the whole replay ends."""
        end = self.now if self.loop else end
        for job in self._jobs.values():
            if job.away is not None:
                self._come_back(job, job.away)
        entries = [entry for queued in self._tree.by_queue for entry in queued.waiting()]
        decisions = left_waiting(self._tree, entries, self._heads, self.loop)
        for key, job in self._jobs.items():
            record, workload, at = self._state.find(key), job.arrival.workload, job.arrival.at
            if isinstance(record, Run):
                stints = (*job.stints, Stint(job.started, end, record.booking.assignment))
                yield JobHistory(workload, record.queue.name, at, stints, "running")
            elif isinstance(record, Entry):
                decision = doubted(record, decisions[key])
                yield JobHistory(workload, record.queue.name, at, job.stints, "waiting", decision)
            elif isinstance(record, Unqueued):
                yield JobHistory(workload, None, at, job.stints, "waiting", unqueued(self._state, record))
