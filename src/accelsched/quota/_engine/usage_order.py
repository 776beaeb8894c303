"""Admission fair sharing: a queue that orders its heads and its victims by the usage of their local queues.

Each local queue has a *record* of what it has consumed, which every sample moves toward what it uses now.
A workload that reserves quota also costs its local queue an *entry penalty*. The penalty is *open* while
admission checks are outstanding, and is then added to the record. The local queue's *usage* is the weighted
sum of its record and its open penalties.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cmp_to_key, reduce
from itertools import repeat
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
_is_admitted = attrgetter("admitted")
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
    total: dict[str, float] = {}
    for name, amount in amounts:
        total[name] = total.get(name, 0.0) + (amount / 1000 if name == "cpu" else amount)
    return total


def _blend(
    old: Mapping[str, float], kept: float, new: Mapping[str, float], added: float
) -> FrozenMap[str, float]:
    total = {name: amount * kept for name, amount in old.items()}
    for name, amount in new.items():
        total[name] = total.get(name, 0.0) + amount * added
    return FrozenMap(total)


class UsageOrderedQueue(QueueState):
    """The workloads of a queue that has opted in to admission fair sharing.

    Attributes:
        records: Those that differ from what the local queues were given.
    """

    __slots__ = (
        "_clocks", "_generation", "_in_use", "_locals", "_queue", "_recorded", "_runs", "_settings", "_turns",
        "_usage", "records",
    )  # fmt: skip

    def __init__(self, owner: object, queue: Queue) -> None:
        super().__init__(owner)
        blueprint = queue.tree.blueprint
        assert blueprint.settings.admission_fair_sharing is not None
        self._queue, self._settings = queue, blueprint.settings.admission_fair_sharing
        self._locals: dict[LocalName, LocalQueue] = {
            (each.namespace, each.name): each for each in blueprint.local_queues[queue.name]
        }
        self.records: dict[LocalName, UsageRecord] = {}
        self._recorded = {name: self._weighed(name, self.record(name).amounts) for name in self._locals}
        # When each was last sampled. Nothing is while the local queue or the cluster queue is inactive.
        is_sampled = self._settings.half_life and not queue.problems
        self._clocks = {
            name: -math.inf
            for name, each in self._locals.items()
            if is_sampled and each.stop_policy == "None"
        }
        # Memos that hold for one generation of `running`.
        self._generation: int | None = None
        self._runs: dict[LocalName, list[Run]] = {}
        self._in_use: dict[LocalName, dict[str, float]] = {}
        self._usage: Mapping[LocalName, float] | None = None
        self._turns: list[Entry] | None = None  # The next head of each shape, last first.

    def copy(self, owner: object) -> "UsageOrderedQueue":
        new = copy.copy(self)
        QueueState.__init__(new, owner)
        self._copy_into(new)
        new._generation = None
        new.records, new._recorded, new._clocks = (
            self.records.copy(),
            self._recorded.copy(),
            self._clocks.copy(),
        )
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
        self.records[name], self._recorded[name] = record, self._weighed(name, record.amounts)
        if record.sampled is not None and name in self._clocks:
            self._clocks[name] = record.sampled
        self._usage = None
        self.holders.clear()

    def _weighed(self, name: LocalName, amounts: Mapping[str, float]) -> float:
        weights, weight = self._settings.resource_weights, self._locals[name].weight
        total = math.fsum([weights[key] * each if key in weights else each for key, each in amounts.items()])
        return total / weight if weight else math.inf

    def _kept(self, seconds: float) -> float:
        """The part of a record that is left after so long."""
        return math.pow(0.5, seconds / self._settings.half_life) if self._settings.half_life else 1.0

    def _runs_by_local(self) -> dict[LocalName, list[Run]]:
        if self._generation != self.generation:
            self._generation, self._runs, self._in_use, self._usage = self.generation, {}, {}, None
            for run in self.running:
                self._runs.setdefault(_local_name(run), []).append(run)
        return self._runs

    def _admitted_use(self, name: LocalName) -> dict[str, float]:
        runs = self._runs_by_local().get(name, ())
        if name not in self._in_use:
            held = [
                (cell.pair[1], amount) for run in runs if run.admitted for cell, amount in run.booking.charges
            ]
            self._in_use[name] = _in_units(held)
        return self._in_use[name]

    def _sampled(self, name: LocalName, now: float) -> UsageRecord:
        amounts, sampled, given = record = self.record(name)
        if sampled is None or now <= sampled:
            return record
        kept = self._kept(now - sampled)
        return UsageRecord(_blend(amounts, kept, self._admitted_use(name), 1 - kept), now, given)

    def _with_penalty(self, amounts: Mapping[str, float], run: Run) -> FrozenMap[str, float]:
        """The penalty is for the workload at full size, even if it was admitted in part."""
        settings, workload = self._queue.tree.blueprint.settings, run.workload
        covered = {resource for _, resource in self._queue.cells}
        asked = demand_of(workload.gang, remaining_counts(workload), settings).amounts
        requests = _in_units(item for each in asked for item in each.items() if item[0] in covered)
        return _blend(amounts, 1, requests, 1 - self._kept(self._settings.sampling_interval))

    def note_admitted(self, run: Run, now: float) -> None:
        """Take the sample that an admission brings, and add the workload's penalty to the record."""
        self._generation = None  # A change of flags leaves the generation as it is.
        if (name := _local_name(run)) in self._locals and self._settings.half_life:
            record = self._sampled(name, now)
            self._write(name, record._replace(amounts=self._with_penalty(record.amounts, run)))

    def next_sample(self) -> float:
        """When the next periodic sample is due. That is at once if some record has no time yet."""
        return min(self._clocks.values(), default=math.inf) + self._settings.sampling_interval - _SLACK

    def _last_samples(self, now: float) -> Iterator[tuple[LocalName, float]]:
        """The local queues that have a periodic sample due by `now`, each with the time of the latest."""
        interval = self._settings.sampling_interval
        for name, sampled in list(self._clocks.items()):
            if (passed := now + 2 * _SLACK - sampled) >= interval:
                yield name, now if sampled == -math.inf else sampled + passed // interval * interval

    def sample(self, now: float) -> None:
        """Take the periodic samples up to `now`, as if the present workloads had run since the last."""
        for name, time in self._last_samples(now):
            self._write(name, self._sampled(name, time)._replace(sampled=time))

    def next_reorder(self, last_event: float, until: float) -> float:
        """A time before `until` at which to look again, since samples may then have changed the head.

        It is no later than the first sample that does, if nothing else happens, and infinite if none can.
        """
        first, end = (
            self.next_sample() + _SLACK,
            min(until, last_event + _HALF_LIVES * self._settings.half_life),
        )
        if not self.ready or first >= end or self._keeps_head(end):
            return math.inf
        while (end := (first + end) / 2) - first > self._settings.sampling_interval:
            if self._keeps_head(end):
                return end
        return first

    def _keeps_head(self, time: float) -> bool:
        """Whether the head stays the same at every sample up to `time`.

        Each usage moves steadily toward a limit, so it is enough to try the head's highest against the
        lowest of the others.
        """
        head, usage = self.head(), dict(self.usage())
        for name, sampled in self._last_samples(time):
            if usage[name] < math.inf:
                limit = self._weighed(name, self._admitted_use(name))
                change = (limit - self._recorded[name]) * (1 - self._kept(sampled - self._clocks[name]))
                usage[name] += max(change, 0) if name == _local_name(head) else min(change, 0)
        return self._first(self._in_turn(usage)[-1], usage) is head

    def usage(self) -> Mapping[LocalName, float]:
        runs = self._runs_by_local()
        if self._usage is None:
            usage = self._recorded.copy()
            for name in runs.keys() & usage.keys() if not all(map(_is_admitted, self.running)) else ():
                waiting = (run for run in runs[name] if not run.admitted)
                usage[name] = self._weighed(
                    name, reduce(self._with_penalty, waiting, self.record(name).amounts)
                )
            self._usage, self._turns = usage, None
        return self._usage

    def rank(self, entry: Entry) -> tuple[object, ...]:
        return self.usage().get(_local_name(entry), 0.0), entry.order

    def _in_turn(self, usage: Mapping[LocalName, float]) -> list[Entry]:
        """The first of each shape that is not parked, in reverse order."""
        firsts = []
        for each in self.ready:
            group = self.groups[each.shape]
            used = list(map(usage.get, map(_local_name, group), repeat(0.0)))
            entry = group[used.index(least := min(used))]
            firsts.append((least, entry.order, entry))
        return [entry for _, _, entry in sorted(firsts, reverse=True)]

    def _first(self, entry: Entry, usage: Mapping[LocalName, float]) -> Entry:
        """The sticky workload goes before another only if its usage is no higher."""
        sticky = self.sticky
        if sticky is None or self.is_parked(sticky):
            return entry
        return sticky if usage.get(_local_name(sticky), 0.0) <= usage.get(_local_name(entry), 0.0) else entry

    def head(self) -> Entry:
        usage = self.usage()
        if self._turns is None:
            self._turns = self._in_turn(usage)
        while self.is_parked(self._turns[-1]):
            self._turns.pop()
        return self._first(self._turns[-1], usage)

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
        runs: list[Run] | None = self.holders.get((mask, below))
        if runs is not None:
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
