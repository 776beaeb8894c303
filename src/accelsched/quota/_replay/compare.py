"""One state and one trace under two configurations."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, Unpack

import attrs

from accelsched._frozen import FrozenMap
from accelsched.quota._arguments import expect, listed
from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Admit, Decision, Preempt, Unknown
from accelsched.quota._predict import forecast
from accelsched.quota._replay.model import ReplayOptions
from accelsched.quota._replay.overruns import Overrun, overruns
from accelsched.quota._replay.simulate import simulate
from accelsched.quota._replay.summary import Summary, is_stuck, summary_of
from accelsched.quota._replay.timeline import holdings, queue_of
from accelsched.quota._replay.values import Arrival, JobHistory, Replay


@attrs.frozen
class JobChange:
    """A job whose last start, and so its finish, comes sooner or later after the change.

    Attributes:
        workload: Its key.
        queue: Its cluster queue before the change or, if it had none, after.
        delay: How many seconds later; negative if sooner. It is `math.inf` if the change leaves it stuck,
            and `-math.inf` if it was stuck before.
    """

    workload: str
    queue: str | None
    delay: float
    before: JobHistory = attrs.field(repr=False)
    after: JobHistory = attrs.field(repr=False)


@attrs.frozen
class QueueChange:
    """How the jobs of one cluster queue fare.

    Attributes:
        sooner: How many start sooner.
        later: How many start later.
        freed: How many are stuck only before the change.
        stranded: How many are stuck only after it.
        delay: The sum of the delays of `sooner` and `later`, in seconds.
    """

    sooner: int
    later: int
    freed: int
    stranded: int
    delay: float

    @property
    def verdict(self) -> Literal["gains", "loses", "even"]:
        """By the number of stuck jobs and, if that is the same, by `delay`."""
        worse = self.stranded - self.freed or self.delay
        return "loses" if worse > 0 else "gains" if worse < 0 else "even"


@attrs.frozen
class OutcomeChange:
    """A workload that waits now, and gets another outcome, other flavors or counts, or other victims."""

    workload: str
    before: Decision
    after: Decision


@attrs.frozen
class Comparison:
    """The result of `compare`.

    Attributes:
        before: The replay under the present configuration.
        after: The replay under the changed one.
        summaries: The figures of both, over the same length of time.
        queues: Every queue of either, by name.
        jobs: Those that gain or lose, the worst loss first. One whose decision is `Unknown` is left out.
        outcomes: What `forecast` says differently, by key.
        overruns: Who starts above the changed limits, and when the lenders have their quota back.
    """

    before: Replay
    after: Replay
    summaries: tuple[Summary, Summary] = attrs.field(repr=False)
    queues: FrozenMap[str, QueueChange]
    jobs: tuple[JobChange, ...] = attrs.field(repr=False)
    outcomes: tuple[OutcomeChange, ...] = attrs.field(repr=False)
    overruns: tuple[Overrun, ...]

    def records(self) -> list[dict[str, Any]]:
        """The records of both replays' jobs, each with its `side`: `before` or `after`."""
        sides = {"before": self.before, "after": self.after}
        return [{"side": side, **each} for side, replay in sides.items() for each in replay.records()]


def compare(
    cluster: Cluster,
    changed: Cluster,
    trace: Iterable[Arrival] = (),
    *,
    remaining: Mapping[str, float] | float | None = None,
    progress: Callable[[int, int], None] | None = None,
    on_time: Callable[[float], None] | None = None,
    **options: Unpack[ReplayOptions],
) -> Comparison:
    """Replay a cluster's workloads and a trace under its own configuration, and under that of `changed`.

    The workloads of `changed` are ignored. The other arguments are those of `simulate`, except that with
    neither a trace nor `remaining` only time limits end workloads, which shows what the change does at once.
    """
    expect(cluster, Cluster, "cluster")
    expect(changed, Cluster, "changed")
    arrivals = listed(trace, Arrival, "trace")
    if remaining is None and not arrivals:
        remaining = math.inf
    carried = cluster.reconfigured(changed)
    carried = carried.requeue(*sorted(_drained(carried) - _drained(cluster)))
    before, after = (
        simulate(each, arrivals, remaining=remaining, progress=_half(progress, n), on_time=on_time, **options)
        for n, each in enumerate((cluster, carried))
    )
    end, held = max(before.end, after.end), holdings(after)
    summaries = summary_of(before, holdings(before), end), summary_of(after, held, end)
    jobs = tuple(sorted(_job_changes(before, after), key=lambda each: -each.delay))
    delays: dict[str, list[float]] = {name: [] for each in summaries for name in each.queues}
    for job in jobs:
        if job.queue is not None:
            delays[job.queue].append(job.delay)
    return Comparison(
        before,
        after,
        summaries,
        FrozenMap((name, _queue_change(delays[name])) for name in sorted(delays)),
        jobs,
        tuple(_outcome_changes(forecast(cluster), forecast(carried))),
        tuple(overruns(carried, held)),
    )


def _drained(cluster: Cluster) -> set[str]:
    """The running workloads that Kueue evicts because their cluster queue or local queue is to be drained."""
    queues = {name for name, each in cluster.queues.items() if each.stop_policy == "HoldAndDrain"}
    local = {key for key, each in cluster.local_queues.items() if each.stop_policy == "HoldAndDrain"}
    return {
        key
        for key, held in (cluster.running.items() if queues or local else ())
        if held.assignment.queue in queues or f"{held.workload.namespace}/{held.workload.queue}" in local
    }


def _half(progress: Callable[[int, int], None] | None, index: int) -> Callable[[int, int], None] | None:
    """The progress of one of the two replays, as part of the whole."""
    return (lambda done, total: progress(index * total + done, 2 * total)) if progress else None


def _last_start(job: JobHistory, endless: Collection[str]) -> float:
    return math.inf if is_stuck(job, endless) or job.started is None else job.started


def _job_changes(before: Replay, after: Replay) -> Iterator[JobChange]:
    loops = frozenset(before.endless), frozenset(after.endless)
    for old, new in zip(before.jobs, after.jobs, strict=True):
        was, now = _last_start(old, loops[0]), _last_start(new, loops[1])
        if was == now or isinstance(old.decision, Unknown) or isinstance(new.decision, Unknown):
            continue
        # The same times, summed in another order, may differ in the last bit.
        if delay := round(now - was, 6):
            queue = queue_of(old, before.cluster) or queue_of(new, after.cluster)
            yield JobChange(old.workload.key, queue, delay, old, new)


def _queue_change(delays: list[float]) -> QueueChange:
    finite = [each for each in delays if math.isfinite(each)]
    later = sum(each > 0 for each in finite)
    stuck = delays.count(-math.inf), delays.count(math.inf)
    return QueueChange(len(finite) - later, later, *stuck, round(sum(finite), 6))


def _outcome(decision: Decision) -> object:
    if isinstance(decision, Admit | Preempt):
        victims = {each.workload for each in decision.victims} if isinstance(decision, Preempt) else None
        return decision.assignment.queue, decision.assignment.groups, victims
    return type(decision)


def _outcome_changes(
    before: Mapping[str, Decision], after: Mapping[str, Decision]
) -> Iterator[OutcomeChange]:
    for key, decision in before.items():
        if _outcome(decision) != _outcome(after[key]):
            yield OutcomeChange(key, decision, after[key])
