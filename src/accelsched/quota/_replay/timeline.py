"""What each queue held, and how many of its jobs waited, at every moment of a replay."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, TypeAlias

import attrs

from accelsched._frozen import FrozenMap, short_repr
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster
from accelsched.quota._config import ResourceGroup, each_quota
from accelsched.quota._engine.plans.booking import held_amounts
from accelsched.quota._engine.tree import Pair
from accelsched.quota._replay.values import JobHistory, Replay
from accelsched.quota._workload import Assignment, Workload
from accelsched.resources import Quantity

Changes: TypeAlias = defaultdict[float, int]
"""By how much a count goes up at each time."""


@attrs.frozen
class Series:
    """A figure over time. It is `values[i]` from `times[i]` until the next time, and the first time is 0."""

    times: tuple[float, ...] = attrs.field(repr=short_repr)
    values: tuple[float, ...] = attrs.field(repr=short_repr)

    @staticmethod
    def total(parts: Iterable["Series"]) -> "Series":
        """The sum of several.

        >>> Series.total([Series((0, 5), (1, 0)), Series((0, 2), (0, 3))])
        Series(times=(0, 2, 5), values=(1, 4, 3))
        """
        changes: defaultdict[float, float] = defaultdict(int)
        for part in parts:
            for time, value, before in zip(part.times, part.values, (0, *part.values), strict=False):
                changes[time] += value - before
        return steps(changes)


@attrs.frozen
class Timeline:
    """One cluster queue over time.

    Attributes:
        usage: What its jobs held of each `(flavor, resource)`, in cores, bytes or devices.
        nominal: Its nominal quota of the same, in the same units.
        waiting: How many of its jobs had arrived, and had neither ended nor started.
    """

    usage: FrozenMap[tuple[str, str], Series]
    nominal: FrozenMap[tuple[str, str], float]
    waiting: Series

    def records(self) -> list[dict[str, Any]]:
        """One flat dict for each change in the usage of a resource on a flavor."""
        return [
            {
                "time": time,
                "flavor": pair[0],
                "resource": pair[1],
                "used": used,
                "nominal": self.nominal[pair],
            }
            for pair, series in self.usage.items()
            for time, used in zip(series.times, series.values, strict=True)
        ]


def steps(changes: Mapping[float, float], unit: int = 1) -> Series:
    times = [0, *sorted(time for time, change in changes.items() if change and 0 < time < math.inf)]
    values = accumulate(changes.get(time, 0) for time in times)
    return Series(tuple(times), tuple(values if unit == 1 else (each / unit for each in values)))


def per_unit(resource: str) -> int:
    """How many of the integers that the engine counts make one core, byte or device."""
    return Quantity.of(1).amount(resource)


class Holding:
    """One queue's use of one resource on one flavor, in the units of `Quantity.amount`.

    Attributes:
        lost: Amount times seconds, over the stints that ended in preemption, less what checkpoints saved.
    """

    __slots__ = ("changes", "lost", "nominal")

    def __init__(self, nominal: int = 0) -> None:
        self.nominal = nominal
        self.changes: Changes = defaultdict(int)
        self.lost = 0.0


Holdings: TypeAlias = dict[str, dict[Pair, Holding]]


def unused_quota(groups: Iterable[ResourceGroup]) -> dict[Pair, Holding]:
    return {(flavor, name): Holding(quota.nominal.amount(name)) for flavor, name, quota in each_quota(groups)}


def holdings(replay: Replay) -> Holdings:
    """Usage over time, by queue, flavor and resource. A job that runs at the end keeps its quota."""
    held = {name: unused_quota(queue.resource_groups) for name, queue in replay.cluster.queues.items()}
    charges: dict[object, list[tuple[Holding, int]]] = {}
    for job in replay.jobs:
        workload = job.workload
        shrunk = (workload.gang, workload.reclaimable) if workload.reclaimable else None
        for stint in job.stints:
            key = stint.assignment, shrunk
            if (charged := charges.get(key)) is None:
                charged = charges[key] = list(_charges(held, workload, stint.assignment))
            start, preempted = stint.start, stint.preempted_by is not None
            end = stint.end if preempted or job.fate != "running" else math.inf
            for holding, amount in charged:
                holding.changes[start] += amount
                holding.changes[end] -= amount
                if preempted:
                    holding.lost += amount * (end - start - stint.saved)
    return held


def _charges(held: Holdings, workload: Workload, assignment: Assignment) -> Iterator[tuple[Holding, int]]:
    pairs = held.setdefault(assignment.queue, {})
    for pair, amount in held_amounts(workload, assignment.groups):
        yield pairs.get(pair) or pairs.setdefault(pair, Holding()), amount


def queue_of(job: JobHistory, cluster: Cluster) -> str | None:
    """The cluster queue that a job is meant for, even if that is stopped or missing."""
    return job.queue or cluster._state.hierarchy.config.queue_of(job.workload) or None


def jobs_by_queue(replay: Replay, held: Holdings) -> dict[str, list[JobHistory]]:
    """The jobs of every queue that is configured, was used or was asked for, in order of name."""
    jobs: dict[str, list[JobHistory]] = {name: [] for name in held}
    for job in replay.jobs:
        if (name := queue_of(job, replay.cluster)) is not None:
            jobs.setdefault(name, []).append(job)
    return dict(sorted(jobs.items()))


def _waiting(jobs: Iterable[JobHistory]) -> Series:
    changes: Changes = defaultdict(int)
    for job in jobs:
        changes[job.arrived] += 1
        for stint in job.stints:
            changes[stint.start + stint.provisioning] -= 1
            if stint.preempted_by is not None:
                changes[stint.end] += 1
    return steps(changes)


def timelines(replay: Replay) -> FrozenMap[str, Timeline]:
    """Usage, quota and waiting jobs over time, for each cluster queue by name."""
    expect(replay, Replay, "replay")
    held = holdings(replay)
    lines = {}
    for name, jobs in jobs_by_queue(replay, held).items():
        pairs = held.get(name, {}).items()
        lines[name] = Timeline(
            FrozenMap((pair, steps(each.changes, per_unit(pair[1]))) for pair, each in pairs),
            FrozenMap((pair, each.nominal / per_unit(pair[1])) for pair, each in pairs),
            _waiting(jobs),
        )
    return FrozenMap(lines)
