"""One queue's workloads: those that run, in victim order, and those that wait, grouped by shape."""

from bisect import bisect_left, insort
from typing import Any, NamedTuple, TypeAlias

from accelsched._memo import remember
from accelsched.quota._engine.entry import Entry, Run, by_order
from accelsched.quota._engine.tree import Cell

Positions: TypeAlias = tuple[int, ...]
"""For each scan of a plan, the flavor at which to start. Empty when all start at the first."""


class Bookmark(NamedTuple):
    """Where a workload's flavor scans resume, and the cycle and the queue's generation when they stopped."""

    positions: Positions
    cycle: int
    generation: int


class QueueState:
    """One queue's workloads. Only the state that is its `owner` may change it.

    Attributes:
        groups: The waiting workloads of each shape, in order.
        firsts: The first workload of each group, in order.
        ready: Those of `firsts` whose shape is not parked, in order. It is the same list if none is parked.
        aside: Workloads that are parked on their own.
        sticky: The last workload to preempt, which goes first until it is admitted.
        unselected: How many in `groups` the namespace selector keeps out.
        holders: A memo of `holding` and `held`.
        generation: Counts the changes to `running`.
    """

    __slots__ = (
        "aside", "bookmarks", "firsts", "generation", "groups", "holders", "owner", "ready",
        "running", "sticky", "unselected",
    )  # fmt: skip

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self.running: list[Run] = []
        self.groups: dict[object, list[Entry]] = {}
        self.firsts: list[Entry] = []
        self.ready = self.firsts
        self.aside: dict[str, Entry] = {}
        self.bookmarks: dict[str, Bookmark] = {}
        self.holders: dict[object, Any] = {}
        self.sticky: Entry | None = None
        self.unselected = self.generation = 0

    def copy(self, owner: object) -> "QueueState":
        new = QueueState(owner)
        self._copy_into(new)
        return new

    def _copy_into(self, new: "QueueState") -> None:
        new.running, new.ready = self.running.copy(), self.ready.copy()
        new.groups = {shape: group.copy() for shape, group in self.groups.items()}
        new.firsts, new.aside, new.bookmarks = self.firsts.copy(), self.aside.copy(), self.bookmarks.copy()
        new.sticky, new.unselected, new.generation = self.sticky, self.unselected, self.generation

    def may_hold_below(self, below: float) -> bool:
        """A quick test that is false only if no running workload has a priority under `below`."""
        return bool(self.running) and (self.running[0].priority < below or self.running[0].evicted)

    def holding(self, mask: int, below: float) -> list[Run]:
        """The running workloads that hold a pair of `mask` and have a priority under `below`, in order."""
        runs: list[Run] | None = self.holders.get((mask, below))
        if runs is None:
            first = self.running[: bisect_left(self.running, (True, below), key=by_order)]
            runs = [run for run in first if run.booking.mask & mask and run.priority < below]
            remember(self.holders, (mask, below), runs)
        return runs

    def held(self, cell: Cell, below: float) -> int:
        """How much of a cell the running workloads with a priority under `below` hold."""
        total: int | None = self.holders.get((cell, below))
        if total is None:
            runs = self.holding(cell.bit, below)
            total = sum([amount for run in runs for each, amount in run.booking.charges if each is cell])
            self.holders[cell, below] = total
        return total

    def head(self) -> Entry:
        """The next workload to be tried. `ready` must not be empty."""
        sticky = self.sticky
        return self.ready[0] if sticky is None or self.is_parked(sticky) else sticky

    def rank(self, entry: Entry) -> tuple[object, ...]:
        """What decides a workload's place among those that wait."""
        return entry.order

    def push(self, entry: Entry) -> None:
        """Take a workload in. If its shape is parked, so is it."""
        self.unselected += entry.unselected
        group = self.groups.get(entry.shape)
        if group is None:
            self.groups[entry.shape] = [entry]
            insort(self.firsts, entry, key=by_order)
            if self.ready is not self.firsts:
                insort(self.ready, entry, key=by_order)
        elif group[-1].order < entry.order:
            group.append(entry)
        else:
            if entry.order < group[0].order:
                self._replace_first(group[0], entry)
            insort(group, entry, key=by_order)

    def pull(self, entry: Entry) -> None:
        """Take a workload out, and forget what was remembered of it."""
        if self.sticky is entry:
            self.sticky = None
        if self.bookmarks:
            self.bookmarks.pop(entry.key, None)
        if entry.key in self.aside:
            del self.aside[entry.key]
            return
        self.unselected -= entry.unselected
        group = self.groups[entry.shape]
        if group[0] is not entry:
            del group[_position(group, entry)]
            return
        del group[0]
        if not group:
            del self.groups[entry.shape]
        self._replace_first(entry, group[0] if group else None)

    def _replace_first(self, old: Entry, new: Entry | None) -> None:
        for entries in (self.firsts,) if self.ready is self.firsts else (self.firsts, self.ready):
            if (at := 0 if entries and entries[0] is old else _position(entries, old)) >= 0:
                del entries[at]
                if new is not None:
                    insort(entries, new, key=by_order)

    def park_shape(self, shape: object) -> None:
        ready, first = self.ready, self.groups[shape][0]
        at = 0 if ready[0] is first else _position(ready, first)
        self.ready = ready[:at] + ready[at + 1 :]

    def set_aside(self, entry: Entry) -> None:
        self.pull(entry)
        self.aside[entry.key] = entry

    def wake(self) -> None:
        """Offer the parked workloads again, except those that more quota cannot help."""
        if self.unselected:
            parked = [each for first in self.first_parked() for each in self.groups[first.shape]]
            for entry in [each for each in parked if each.unselected]:
                self.set_aside(entry)
        self.ready = self.firsts
        if self.aside:
            for entry in [each for each in self.aside.values() if each.block and not each.unselected]:
                self.push(self.aside.pop(entry.key))

    def first_parked(self) -> set[Entry]:
        """The first workload of each shape that is not offered until quota is given up."""
        return set(self.firsts).difference(self.ready)

    def is_parked(self, entry: Entry) -> bool:
        return entry.key in self.aside or _position(self.ready, self.groups[entry.shape][0]) < 0

    def waiting(self) -> list[Entry]:
        return [*self.aside.values(), *(entry for group in self.groups.values() for entry in group)]


def _position(entries: list[Entry], entry: Entry) -> int:
    """Where a workload is in an ordered list; -1 if it is not there."""
    at = bisect_left(entries, entry.order, key=by_order)
    return at if at < len(entries) and entries[at] is entry else -1
