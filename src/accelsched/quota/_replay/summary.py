"""The figures of a replay, queue by queue."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import attrs

from accelsched._checks import check_duration, counted
from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, refuse
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Admit, Preempt
from accelsched.quota._engine.tree import Pair
from accelsched.quota._explain.gaps import COULD_CHANGE
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._replay import timeline
from accelsched.quota._replay.storms import Storm, storms
from accelsched.quota._replay.values import JobHistory, Replay


@attrs.frozen
class Waits:
    """How long jobs waited, in seconds. A job that is stuck counts as `math.inf`.

    A percentile is the nearest rank: the least wait that so many in a hundred did not exceed.
    """

    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


@attrs.frozen
class ResourceUse:
    """The use of one resource on one flavor. Amounts are in cores, bytes or devices.

    Attributes:
        nominal: The nominal quota.
        used: Amount held, times seconds.
        borrowed: The part of `used` that was above `nominal` at the time.
        lost: The part of `used` that went to stints which ended in preemption, and that no checkpoint saved.
        utilisation: `used` over `nominal` times the whole time. It is above 1 for a steady borrower,
            and `None` with no quota or no time.
        peak: The most that was held at once.
    """

    flavor: str
    resource: str
    nominal: float
    used: float
    borrowed: float
    lost: float
    utilisation: float | None
    peak: float = 0


@attrs.frozen
class Figures:
    """What became of the jobs of one cluster queue, or of all.

    Attributes:
        jobs: How many there were, with those that the cluster began with.
        timed_out: How many were stopped at their time limits.
        stuck: How many were left waiting, or kept preempting each other.
        never_started: How many of those never held quota.
        preemptions: How many stints ended in preemption.
        waits: Over the jobs that held no quota at the start; `None` if there is none.
    """

    jobs: int
    finished: int
    stuck: int
    never_started: int
    preemptions: int
    waits: Waits | None
    usage: tuple[ResourceUse, ...]
    timed_out: int = 0


@attrs.frozen(repr=False)
class Summary:
    """The result of `summarize`.

    Attributes:
        end: The time up to which usage is counted.
        queues: By name, also those that are asked for but do not exist.
        total: Over all jobs, also those whose local queue is missing. Its quota includes that of cohorts.
        storms: Where jobs were preempted over and over.
        gaps: What the input lacks that could change these figures.
    """

    end: float
    queues: FrozenMap[str, Figures]
    total: Figures
    storms: tuple[Storm, ...] = ()
    gaps: tuple[Obstacle, ...] = ()

    def __repr__(self) -> str:
        return f"<Summary: {counted(self.total.jobs, 'job')} in {counted(len(self.queues), 'queue')}>"

    def records(self) -> list[dict[str, Any]]:
        """One flat dict for each queue, flavor and resource. The queue's own figures are repeated in each."""
        records = []
        for name, figures in self.queues.items():
            own = attrs.asdict(figures)
            waits, usage = own.pop("waits") or dict.fromkeys(attrs.fields_dict(Waits)), own.pop("usage")
            own |= {f"wait_{statistic}": value for statistic, value in waits.items()}
            unused = dict.fromkeys(attrs.fields_dict(ResourceUse))
            records += [{"queue": name, **use, **own} for use in usage or [unused]]
        return records


def is_stuck(job: JobHistory, endless: Collection[str]) -> bool:
    """Whether it would never run to its end, however long the replay went on."""
    return job.fate == "waiting" or (job.fate == "running" and job.workload.key in endless)


def summarize(replay: Replay, *, until: float | None = None) -> Summary:
    """Waits, utilisation, borrowing and lost work, for each cluster queue and in all.

    Args:
        until: Count usage up to this time, which is at or after the replay's end, to compare two replays.
    """
    expect(replay, Replay, "replay")
    end = replay.end if until is None else until
    refuse(check_duration(end, "until"))
    if end < replay.end:
        refuse([Fault("invalid", f"{end} is before the end of the replay, {replay.end}", "until")])
    return summary_of(replay, timeline.holdings(replay), end)


def summary_of(replay: Replay, held: timeline.Holdings, end: float) -> Summary:
    began_running, endless = frozenset(replay.cluster.running), frozenset(replay.endless)
    queues = {}
    waits: dict[int, float] = {}
    for job in replay.jobs:
        if not began_running or job.workload.key not in began_running:
            waits[id(job)] = math.inf if is_stuck(job, endless) else max(job.wait or 0, 0)
    for name, jobs in timeline.jobs_by_queue(replay, held).items():
        usage = tuple(_use(pair, holding, end) for pair, holding in held.get(name, {}).items())
        queues[name] = _figures(jobs, [waits[id(job)] for job in jobs if id(job) in waits], endless, usage)
    uses = [use for each in queues.values() for use in each.usage]
    for cohort in replay.cluster.cohorts.values():
        unused = timeline.unused_quota(cohort.resource_groups)
        uses += (_use(pair, each, end) for pair, each in unused.items())
    total = _figures(replay.jobs, waits.values(), endless, _sums(uses, held, end))
    gaps = dict.fromkeys(gap for job in replay.jobs for gap in gaps_of(job, replay.cluster))
    return Summary(end, FrozenMap(queues), total, storms(replay), tuple(gaps))


def gaps_of(job: JobHistory, cluster: Cluster) -> tuple[Obstacle, ...]:
    """The gaps in the input that could change when a job started. A replay takes no notice of them."""
    queue = cluster.queues.get(job.queue or "")
    if queue is None or not queue.gaps or not job.stints or job.workload.key in cluster.running:
        return ()
    # Like a preemptor, a job that waited both lacked quota and got it.
    assignment = job.stints[-1].assignment
    decision = Preempt(assignment, ()) if job.wait else Admit(assignment)
    return tuple(
        gap
        for gap in queue.gaps
        if gap.kind not in COULD_CHANGE or COULD_CHANGE[gap.kind](gap, queue, decision)
    )


def _figures(
    jobs: Sequence[JobHistory],
    waits: Iterable[float],
    endless: Collection[str],
    usage: tuple[ResourceUse, ...],
) -> Figures:
    unfinished = [job for job in jobs if job.fate != "finished"]
    return Figures(
        jobs=len(jobs),
        finished=len(jobs) - len(unfinished),
        stuck=sum(is_stuck(job, endless) for job in unfinished),
        never_started=sum(not job.stints for job in unfinished),
        preemptions=sum(stint.preempted_by is not None for job in jobs for stint in job.stints),
        waits=_waits(sorted(waits)),
        usage=usage,
        timed_out=sum(job.fate == "timed-out" for job in unfinished),
    )


def _waits(ordered: list[float]) -> Waits | None:
    if not (count := len(ordered)):
        return None
    ranks = (-(-percent * count // 100) for percent in (50, 90, 95, 99, 100))
    return Waits(sum(ordered) / count, *(ordered[rank - 1] for rank in ranks))


def _use(pair: Pair, holding: timeline.Holding, end: float) -> ResourceUse:
    series, nominal = timeline.steps(holding.changes), holding.nominal
    used = borrowed = 0.0
    for start, stop, amount in zip(series.times, (*series.times[1:], end), series.values, strict=True):
        used += amount * (stop - start)
        if amount > nominal:
            borrowed += (amount - nominal) * (stop - start)
    unit = timeline.per_unit(pair[1])
    figures = [each / unit for each in (nominal, used, borrowed, holding.lost)]
    return _rated(pair, figures, end, max(series.values) / unit)


def _rated(pair: Pair, figures: Sequence[float], end: float, peak: float) -> ResourceUse:
    nominal, used, borrowed, lost = figures
    return ResourceUse(
        *pair, nominal, used, borrowed, lost, used / nominal / end if nominal and end else None, peak
    )


def _sums(uses: Iterable[ResourceUse], held: timeline.Holdings, end: float) -> tuple[ResourceUse, ...]:
    rows: dict[Pair, list[tuple[float, ...]]] = {}
    for use in uses:
        rows.setdefault((use.flavor, use.resource), []).append(
            (use.nominal, use.used, use.borrowed, use.lost)
        )
    sums = {pair: list(map(sum, zip(*each, strict=True))) for pair, each in rows.items()}
    return tuple(_rated(pair, each, end, _peak(held, pair)) for pair, each in sums.items())


def _peak(held: timeline.Holdings, pair: Pair) -> float:
    changes: Counter[float] = Counter()
    for pairs in held.values():
        changes.update(pairs[pair].changes if pair in pairs else {})
    return max(timeline.steps(changes).values) / timeline.per_unit(pair[1])
