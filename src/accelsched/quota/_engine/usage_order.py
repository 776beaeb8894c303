"""Admission fair sharing: a queue that orders its heads and its victims by the usage of their local queues.

Each local queue has a *record* of what it has consumed, which every sample moves toward what it uses now.
A workload that reserves quota also costs its local queue an *entry penalty*. The penalty is *open* while
admission checks are outstanding, and is then added to the record. The local queue's *usage* is the weighted
sum of its record and its open penalties.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cmp_to_key
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from accelsched._frozen import FrozenMap
from accelsched._memo import remember
from accelsched.quota._config import LocalQueue
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.plans.booking import remaining_counts
from accelsched.quota._engine.plans.demand import demand_of
from accelsched.quota._engine.queue_state import QueueState
from accelsched.quota._engine.tree import Queue
from accelsched.resources import ResourceMap

LocalName: TypeAlias = tuple[str | None, str]
"""A local queue's namespace and name."""

_local_name = attrgetter("workload.namespace", "workload.queue")
_SLACK = 1e-5
"""Seconds by which a sample may come early, since sums of times are rounded."""
_HALF_LIVES = 40
"""After so many with no event, the records have stopped changing."""


class UsageRecord(NamedTuple):
    """What a local queue has consumed.

    Attributes:
        amounts: In cores, bytes and devices.
        sampled: The time of the last sample; `None` until a time is first given.
        given: The `LocalQueue.consumed` from which it has developed.
    """

    amounts: FrozenMap[str, float]
    sampled: float | None
    given: ResourceMap


def _in_units(amounts: Iterable[tuple[str, int]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for name, amount in amounts:
        total[name] += amount
    return {name: amount / 1000 if name == "cpu" else float(amount) for name, amount in total.items()}


def _blend(
    old: Mapping[str, float], kept: float, new: Mapping[str, float], added: float
) -> FrozenMap[str, float]:
    return FrozenMap(
        {name: old.get(name, 0) * kept + new.get(name, 0) * added for name in sorted({*old, *new})}
    )


class UsageOrderedQueue(QueueState):
    """The workloads of a queue that has opted in to admission fair sharing.

    Attributes:
        records: Those that differ from what the local queues were given.
    """

    __slots__ = ("_generation", "_locals", "_queue", "_settings", "_turns", "_usage", "records")

    def __init__(self, owner: object, queue: Queue) -> None:
        super().__init__(owner)
        blueprint = queue.tree.blueprint
        assert blueprint.settings.admission_fair_sharing
        self._queue, self._settings = queue, blueprint.settings.admission_fair_sharing
        self._locals: dict[LocalName, LocalQueue] = {
            (each.namespace, each.name): each for each in blueprint.local_queues[queue.name]
        }
        self.records: dict[LocalName, UsageRecord] = {}
        # Memos: each local queue's usage, the generation that it is for, and the next heads, last first.
        self._usage: dict[LocalName, float] = {}
        self._generation: int | None = None
        self._turns: list[Entry] | None = None

    def copy(self, owner: object) -> "UsageOrderedQueue":
        new = UsageOrderedQueue(owner, self._queue)
        self._copy_into(new)
        new.records = self.records.copy()
        return new

    def record(self, name: LocalName) -> UsageRecord:
        if name in self.records:
            return self.records[name]
        given = self._locals[name].consumed
        amounts = {key: float(each) for key, each in given.items()} if self._settings.half_life else {}
        return UsageRecord(FrozenMap(amounts), None, given)

    def restore(self, records: Iterable[tuple[LocalName, UsageRecord]]) -> None:
        """Take over the records of the local queues that are still there, with the same `consumed`."""
        for name, record in records if self._settings.half_life else ():
            if name in self._locals and self._locals[name].consumed == record.given:
                self._write(name, record)

    def _write(self, name: LocalName, record: UsageRecord) -> None:
        self.records[name], self._generation = record, None
        self.holders.clear()

    def _kept(self, seconds: float) -> float:
        """The part of a record that is left after so long."""
        return math.pow(0.5, seconds / self._settings.half_life) if self._settings.half_life else 1.0

    def _sampled(self, name: LocalName, now: float) -> UsageRecord:
        amounts, sampled, given = record = self.record(name)
        if sampled is None or now <= sampled:
            return record
        runs = (run for run in self.running if run.admitted and _local_name(run) == name)
        in_use = _in_units((cell.pair[1], amount) for run in runs for cell, amount in run.booking.charges)
        kept = self._kept(now - sampled)
        return UsageRecord(_blend(amounts, kept, in_use, 1 - kept), now, given)

    def _with_penalty(self, amounts: Mapping[str, float], run: Run) -> FrozenMap[str, float]:
        """The penalty is for the workload at full size, even if it was admitted in part."""
        settings, workload = self._queue.tree.blueprint.settings, run.workload
        covered = {resource for _, resource in self._queue.cells}
        asked = demand_of(workload.gang, remaining_counts(workload), settings).amounts
        requests = _in_units(item for each in asked for item in each.items() if item[0] in covered)
        return _blend(amounts, 1, requests, 1 - self._kept(self._settings.sampling_interval))

    def note_admitted(self, run: Run, now: float) -> None:
        """Take the sample that an admission brings, and add the workload's penalty to the record."""
        if (name := _local_name(run)) in self._locals and self._settings.half_life:
            record = self._sampled(name, now)
            self._write(name, record._replace(amounts=self._with_penalty(record.amounts, run)))

    def _clocks(self) -> dict[LocalName, float | None]:
        """When each local queue was last sampled. None is while it or its cluster queue is inactive."""
        if self._queue.problems or not self._settings.half_life:
            return {}
        active = (name for name, each in self._locals.items() if each.stop_policy == "None")
        return {name: self.records[name].sampled if name in self.records else None for name in active}

    def next_sample(self) -> float:
        """When the next periodic sample is due. It is due at once if some record has no time yet."""
        times = [-math.inf if each is None else each for each in self._clocks().values()]
        return min(times, default=math.inf) + self._settings.sampling_interval - _SLACK

    def sample(self, now: float) -> None:
        """Take the periodic samples up to `now`, as if the present workloads had run since the last."""
        interval = self._settings.sampling_interval
        for name, sampled in self._clocks().items():
            if sampled is None:
                self._write(name, self.record(name)._replace(sampled=now))
            elif (count := (now + 2 * _SLACK - sampled) // interval) > 0:
                self._write(name, self._sampled(name, sampled + count * interval))

    def next_reorder(self, last_event: float, until: float) -> float:
        """The first sample before `until` that gives the queue another head, if nothing else happens.

        Each usage moves steadily toward a limit, so a head that is overtaken stays so, and bisection will do.
        """

        def at(time: float) -> UsageOrderedQueue:
            trial = self.copy(None)
            trial.sample(time)
            return trial

        low, high = self.next_sample(), min(until, last_event + _HALF_LIVES * self._settings.half_life)
        if not self.ready or low >= high or at(high).head() is self.head():
            return math.inf
        before = self
        while (low := before.next_sample() + _SLACK) < high and at(low).head() is self.head():
            middle = at(time := (low + high) / 2)
            before, high = (middle, high) if middle.head() is self.head() else (at(low), time)
        return low

    def usage(self) -> Mapping[LocalName, float]:
        if self._generation != self.generation:
            totals = {name: self.record(name).amounts for name in self._locals}
            for run in self.running:
                if not run.admitted and (name := _local_name(run)) in totals:
                    totals[name] = self._with_penalty(totals[name], run)
            weights = self._settings.resource_weights
            self._usage, self._turns = {}, None
            for name, amounts in totals.items():
                total, weight = (
                    sum(weights.get(k, 1) * v for k, v in amounts.items()),
                    self._locals[name].weight,
                )
                self._usage[name] = total / weight if weight else math.inf
            self._generation = self.generation
        return self._usage

    def rank(self, entry: Entry) -> tuple[object, ...]:
        return self.usage().get(_local_name(entry), 0.0), entry.order

    def head(self) -> Entry:
        """Lowest usage first, then the sticky workload, then the usual order."""
        usage = self.usage()

        def usage_of(entry: Entry) -> float:
            return usage.get(_local_name(entry), 0.0)

        if self._turns is None:
            firsts = [min(self.groups[each.shape], key=usage_of) for each in self.ready]
            self._turns = sorted(firsts, key=self.rank, reverse=True)
        while self._turns[-1].shape in self.parked:
            self._turns.pop()
        first, sticky = self._turns[-1], self.sticky
        return (
            sticky
            if sticky and sticky.shape not in self.parked and usage_of(sticky) <= usage_of(first)
            else first
        )

    def push(self, entry: Entry) -> None:
        super().push(entry)
        self._turns = None

    def pull(self, entry: Entry) -> None:
        super().pull(entry)
        self._turns = None

    def wake(self) -> None:
        super().wake()
        self._turns = None

    def holding(self, mask: int, below: float) -> list[Run]:
        """Those already evicted first, then the highest usage, then the usual order.

        Kueue skips the usage of two local queues that have the same name, even in different namespaces.
        """
        if (runs := self.holders.get((mask, below))) is not None:
            return runs
        usage = self.usage()

        def compare(one: Run, other: Run) -> int:
            if one.evicted == other.evicted and one.workload.queue != other.workload.queue:
                ours, theirs = usage.get(_local_name(one), 0.0), usage.get(_local_name(other), 0.0)
                if ours != theirs:
                    return -1 if ours > theirs else 1
            return -1 if one.order < other.order else 1

        return remember(
            self.holders, (mask, below), sorted(super().holding(mask, below), key=cmp_to_key(compare))
        )
