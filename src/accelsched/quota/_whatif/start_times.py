"""When waiting workloads will start, found by replaying the cluster with what is known of run times."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal, TypeAlias, Unpack

import attrs

from accelsched._checks import counted, shown
from accelsched._frozen import EMPTY, FrozenMap
from accelsched._text import Paragraph, span
from accelsched.errors import Fault, refuse
from accelsched.quota._arguments import listed, listed_names
from accelsched.quota._cluster import Cluster
from accelsched.quota._deadlines import admitted_at, deadline
from accelsched.quota._decisions import Never, Unknown
from accelsched.quota._explain.gaps import stand_in_name
from accelsched.quota._explain.position import positions
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._replay.model import Model, ReplayOptions
from accelsched.quota._replay.simulate import by_tree, own_jobs, play, remaining_by_key
from accelsched.quota._replay.summary import gaps_of
from accelsched.quota._replay.values import Arrival, JobHistory, Stint
from accelsched.quota._workload import Workload

Basis: TypeAlias = Literal["given", "same-size", "same-queue", "time-limit", "none", "absent", "undecided"]

_MAX_AWAITED, _AWAITED_SHOWN = 10, 3
_LEAST_OF_ANY_SIZE = 5


@attrs.frozen
class Awaited:
    """A workload whose quota another one waits for. Times are in seconds from now.

    Attributes:
        ends: When it is expected to end; `None` if nothing says.
        basis: What that rests on: a time that was `given`; the history of jobs of the `same-size` in its
            queue, or of any in the `same-queue`; its `time-limit`; or `none`. One that is `undecided` is
            ahead in line, and whether it is admitted is unknown. One that is `absent` stands for usage that
            only a queue's status shows.
        samples: How many jobs of the history the time is the median of.
        evicted_unless_ready: If its pods are not ready, when Kueue evicts it for that.
    """

    workload: str
    ends: float | None
    basis: Basis
    samples: int = 0
    evicted_unless_ready: float | None = None

    def __str__(self) -> str:
        ends = "ends now" if self.ends == 0 else f"ends in {span(self.ends or 0)}"
        median = f"the median of {counted(self.samples, 'job')}"
        text = {
            "given": "is said to run for ever" if self.ends is None else f"{ends}, as given",
            "same-size": f"probably {ends}, going by {median} of its size in its queue",
            "same-queue": f"probably {ends}, going by {median} of any size in its queue",
            "time-limit": f"{ends} at the latest, at its time limit",
            "none": "has no time limit, and no history to go by",
            "absent": "must be added to the input",
            "undecided": "is ahead in line, and cannot be decided from this input",
        }[self.basis]
        if self.evicted_unless_ready is not None:
            text += ". Its pods are not recorded as ready; unless they become so, Kueue evicts it"
            text += f" in {span(self.evicted_unless_ready)}"
        return f"{self.workload}, which {text}"


@attrs.frozen
class StartTime:
    """When a waiting workload starts, if nothing else arrives. Times are in seconds from now.

    Attributes:
        position: Its place in its cluster queue, from 1; `None` if it is not in one.
        expected: If each workload runs as long as its `Awaited.basis` says; `None` if it does not start then.
        latest: If each runs to its time limit, or for the time that was given; `None` if one has neither.
        waits_for: Up to ten of the workloads that hold its flavors until it starts, the last to end first.
        backoff_ends: When it is queued again, if it is sitting out a backoff.
        gaps: What the input lacks that could change the times, which are then not given.
        may_be_overtaken: Whether a workload behind it could get in first, and so delay it past `latest`, if
            one of those that it waits for ends early.
    """

    position: int | None
    expected: float | None = None
    latest: float | None = None
    waits_for: tuple[Awaited, ...] = ()
    backoff_ends: float | None = None
    gaps: tuple[Obstacle, ...] = ()
    may_be_overtaken: bool = False

    def _paragraphs(self, verbose: bool) -> Iterator[Paragraph]:
        if self.gaps:
            text = f"unknown, since {self.gaps[0]}"
        elif self.expected is None:
            text = "unknown, since what it waits for has no known end" if self.waits_for else "unknown"
        elif self.latest is None:
            text = (
                f"probably {_after(self.expected)}; there is no latest time, since not all that it "
                "waits for has a limit"
            )
        elif self.latest == 0:
            text = "now, if nothing else arrives"
        elif self.latest == self.expected:
            text = f"{_after(self.latest)} at the latest, if nothing else arrives"
        else:
            text = (
                f"probably {_after(self.expected)}, and {_after(self.latest)} at the latest if "
                "nothing else arrives"
            )
        if self.may_be_overtaken:
            text += (
                ". If one of those that it waits for ends early, a smaller job could get in first "
                "and delay it"
            )
        yield Paragraph(f"{text}.", "Starts: ")
        if self.backoff_ends is not None:
            yield Paragraph(f"the end of its backoff, {_after(self.backoff_ends)}.", "Waits for: ")
        listed = self.waits_for if verbose else self.waits_for[:_AWAITED_SHOWN]
        for each in listed:
            more = len(self.waits_for) - len(listed) if each is listed[-1] else 0
            yield Paragraph(f"{each}." + f" (-v shows {more} more.)" * bool(more), "Waits for: ")


def _after(seconds: float) -> str:
    return f"in {span(seconds)}" if seconds else "now"


def start_times(
    cluster: Cluster,
    keys: Iterable[str] | None = None,
    *,
    remaining: Mapping[str, float] | float = EMPTY,
    history: Iterable[Arrival] = (),
    **options: Unpack[ReplayOptions],
) -> FrozenMap[str, StartTime]:
    """When each waiting workload will first start, by key. The other keywords are those of `simulate`.

    >>> from accelsched.quota import ClusterQueue, settle
    >>> jobs = [Workload(name, {"gpu": 8}, "ml", time_limit=3600, created=0) for name in "abc"]
    >>> cluster = settle(Cluster([ClusterQueue("ml", {"a100": {"gpu": 8}})], waiting=jobs), now=0).cluster
    >>> [(key, each.position, each.latest) for key, each in start_times(cluster, now=600).items()]
    [('b', 1, 3000), ('c', 2, 6600)]

    Args:
        keys: The workloads to answer for; by default all that wait.
        remaining: How long workloads have yet to run, where that is known: by key, or one figure for all.
        history: Jobs that ran before. A workload is expected to run for the median time of those like it
            that ran longer than it has so far.
    """
    model, waiting = Model.of(cluster, **options), cluster.waiting
    wanted = list(waiting) if keys is None else listed_names(keys, "keys")
    refuse(
        Fault("not-found", f"no workload {shown(key)} is waiting", "keys")
        for key in wanted
        if key not in waiting
    )
    unbounded = dict.fromkeys([*cluster.running, *waiting], math.inf)
    remaining, history = remaining_by_key(remaining, unbounded), listed(history, Arrival, "history")
    run_times, asked = _RunTimes(cluster, history, remaining, model.now), set(wanted)
    found: dict[str, StartTime] = {}
    for longest in by_tree(cluster._state, own_jobs(cluster, unbounded | remaining), present=True).values():
        if own := [each.workload.key for each in longest if each.workload.key in asked]:
            likely = [run_times.likely(each) for each in longest]
            jobs = _replayed(cluster, likely, model)
            slowest = jobs if likely == longest else _replayed(cluster, longest, model)
            answers = _Answers(cluster, jobs, run_times, model.now)
            found.update((key, answers.of(jobs[key], slowest[key])) for key in own)
    return FrozenMap((key, found[key]) for key in wanted)


def _replayed(cluster: Cluster, own: list[Arrival], model: Model) -> dict[str, JobHistory]:
    return {job.workload.key: job for job in play(cluster, [], own, model).jobs}


def _first_stint(job: JobHistory) -> Stint | None:
    """The first in which it got to run."""
    return next((e for e in job.stints if e.preempted_by is None or e.end > e.start + e.provisioning), None)


class _RunTimes:
    """How long workloads are likely to run, and on what grounds."""

    def __init__(
        self, cluster: Cluster, history: Iterable[Arrival], given: Mapping[str, float], now: float
    ) -> None:
        self._running, self._given, self._now = cluster.running, given, now
        self._lengths: defaultdict[object, list[float]] = defaultdict(list)
        self._sizes: dict[object, object] = {}
        self.grounds: dict[str, tuple[Basis, int]] = {}
        for job in sorted((each for each in history if each.run < math.inf), key=lambda each: each.run):
            for _, likeness, _ in self._likenesses(job.workload):
                self._lengths[likeness].append(job.run)

    def _likenesses(self, workload: Workload) -> Iterator[tuple[Basis, object, int]]:
        """What makes jobs alike, closest first, and how many such jobs it takes to say anything."""
        gang, queue = workload.gang, (workload.namespace, workload.queue)
        size = self._sizes.get(gang) or self._sizes.setdefault(gang, gang.total())
        yield "same-size", (queue, size), 1
        yield "same-queue", queue, _LEAST_OF_ANY_SIZE

    def likely(self, job: Arrival) -> Arrival:
        workload, key = job.workload, job.workload.key
        if key in self._given:
            self.grounds[key] = "given", 0
            return job
        held = self._running.get(key) if self._lengths else None
        so_far = max(0, self._now - admitted_at(held)) if held and held.admitted else 0
        for basis, likeness, least in self._likenesses(workload) if self._lengths else ():
            lengths = self._lengths.get(likeness, [])
            shorter = bisect_right(lengths, so_far)
            if (longer := len(lengths) - shorter) >= least:
                self.grounds[key] = basis, longer
                return Arrival(workload, 0, lengths[shorter + longer // 2] - so_far)
        return job


class _Answers:
    """Reads start times off the replay of one cohort tree."""

    def __init__(
        self,
        cluster: Cluster,
        jobs: Mapping[str, JobHistory],
        run_times: _RunTimes,
        now: float,
    ) -> None:
        self._cluster, self._grounds, self._now = cluster, run_times.grounds, now
        self._positions = positions(cluster, (job.workload for job in jobs.values()))
        self._undecided: dict[str, tuple[int, str]] = {}  # The first such of each queue, with its place.
        for key, (queue, place, _) in self._positions.items():
            if isinstance(jobs[key].decision, Unknown):
                self._undecided[queue] = min(self._undecided.get(queue, (place, key)), (place, key))
        self._last_starts: dict[str, list[tuple[float, str]]] = {}  # The two latest of each queue.
        for key, (queue, _, _) in self._positions.items():
            stint = _first_stint(jobs[key])
            if not isinstance(jobs[key].decision, Never):
                latest = [*self._last_starts.get(queue, ()), (stint.start if stint else math.inf, key)]
                self._last_starts[queue] = sorted(latest)[-2:]
        self._holders: defaultdict[str, list[JobHistory]] = defaultdict(list)  # By flavor, in order of end.
        for job in sorted((each for each in jobs.values() if each.fate != "waiting"), key=_end):
            for flavor in _flavors(job.stints[-1]):
                self._holders[flavor].append(job)

    def of(self, job: JobHistory, slowest: JobHistory) -> StartTime:
        workload, key = job.workload, job.workload.key
        position = self._positions[key].place if key in self._positions else None
        requeue_at = workload.timers.requeue_at
        backoff = max(0, requeue_at - self._now) if workload.backoff and requeue_at is not None else None
        stint, late = _first_stint(job), _first_stint(slowest)
        if isinstance(job.decision, Never | Unknown) or job.queue is None:
            return StartTime(position, backoff_ends=backoff)
        place, undecided = self._undecided.get(job.queue, (math.inf, ""))
        if place < (position or 0) and not (stint and late and stint.start == late.start == 0):
            return StartTime(position, None, None, (Awaited(undecided, None, "undecided"),), backoff)
        if stint is None:
            flavors = self._cluster.queues[job.queue].flavor_names
            return StartTime(position, None, None, self._awaited(job, flavors, math.inf), backoff)
        if gaps := gaps_of(job, self._cluster):
            return StartTime(position, backoff_ends=backoff, gaps=gaps)
        expected = stint.start + stint.provisioning
        # Workloads that end sooner can let a long one in first, so the likely start may be the later one.
        latest = max(expected, late.start + late.provisioning) if late else None
        awaited = self._awaited(job, _flavors(stint), stint.start) if stint.start > (backoff or 0) else ()
        overtaken = latest is not None and len(awaited) > 1 and self._has_rival(job, stint.start)
        return StartTime(position, expected, latest, awaited, backoff, may_be_overtaken=overtaken)

    def _has_rival(self, job: JobHistory, start: float) -> bool:
        """Whether another workload still waits when this one starts, and need not wait behind it."""
        return any(
            time >= start and key != job.workload.key
            for queue, starts in self._last_starts.items()
            if queue != job.queue or self._cluster.queues[queue].strategy != "StrictFIFO"
            for time, key in starts
        )

    def _awaited(self, job: JobHistory, flavors: Iterable[str], until: float) -> tuple[Awaited, ...]:
        """The last to end by then. If the job never starts, those that never end, of its own queue first."""
        found: dict[str, JobHistory] = {}
        for flavor in flavors:
            holders = self._holders[flavor]
            last = (holders[index] for index in reversed(range(bisect_right(holders, until, key=_end))))
            if until == math.inf:
                endless = [each for each in last if each.fate == "running"]
                last = (each for each in sorted(endless, key=lambda each: each.queue != job.queue))
            found.update((each.workload.key, each) for each in islice(last, _MAX_AWAITED) if each is not job)
        ordered = sorted(found.values(), key=lambda e: (-_end(e), e.queue != job.queue, e.workload.key))
        return tuple(map(self._describe, ordered[:_MAX_AWAITED]))

    def _describe(self, job: JobHistory) -> Awaited:
        key, end = job.workload.key, _end(job)
        grounds: tuple[Basis, int] = (
            ("time-limit", 0) if job.fate == "timed-out" else self._grounds.get(key, ("none", 0))
        )
        if end == math.inf and key == stand_in_name(job.queue or ""):
            return Awaited(key, None, "absent")
        held = self._cluster.running.get(key)
        due = deadline(held, self._cluster.settings) if held else None
        # A timeout that has passed with no eviction shows that the input does not record readiness.
        unready = (
            due.at - self._now
            if due and due.cause != "MaximumExecutionTimeExceeded" and due.at > self._now
            else None
        )
        return Awaited(key, end if end < math.inf else None, *grounds, unready)


def _end(job: JobHistory) -> float:
    return math.inf if job.fate == "running" else job.stints[-1].end


def _flavors(stint: Stint) -> set[str]:
    return {flavor for group in stint.assignment.groups for flavor in group.flavors.values()}
