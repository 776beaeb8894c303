"""One queue's workloads: those that run, in victim order, and those that wait, grouped by shape."""

from bisect import bisect_left, insort
from typing import NamedTuple, TypeAlias

from accelsched._memo import remember
from accelsched.quota._engine.entry import Entry, Run, by_order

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
        ready: The first of each group that is not parked, in order.
        parked: The shapes that are not offered until quota is given up.
        aside: Workloads that are parked on their own.
        sticky: The last workload to preempt, which goes first until it is admitted.
        unselected: How many in `groups` the namespace selector keeps out.
        holders: A memo of `holding`.
        generation: Counts the changes to `running`.
    """

    __slots__ = (
        "aside", "bookmarks", "generation", "groups", "holders", "owner", "parked", "ready",
        "running", "sticky", "unselected",
    )  # fmt: skip

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self.running: list[Run] = []
        self.groups: dict[object, list[Entry]] = {}
        self.ready: list[Entry] = []
        self.parked: set[object] = set()
        self.aside: dict[str, Entry] = {}
        self.bookmarks: dict[str, Bookmark] = {}
        self.holders: dict[object, list[Run]] = {}
        self.sticky: Entry | None = None
        self.unselected = self.generation = 0

    def copy(self, owner: object) -> "QueueState":
        new = QueueState(owner)
        self._copy_into(new)
        return new

    def _copy_into(self, new: "QueueState") -> None:
        new.running, new.ready = self.running.copy(), self.ready.copy()
        new.groups = {shape: group.copy() for shape, group in self.groups.items()}
        new.parked, new.aside, new.bookmarks = self.parked.copy(), self.aside.copy(), self.bookmarks.copy()
        new.sticky, new.unselected, new.generation = self.sticky, self.unselected, self.generation

    def holding(self, mask: int, below: float) -> list[Run]:
        """The running workloads that hold a pair of `mask` and have a priority under `below`, in order."""
        runs = self.holders.get((mask, below))
        if runs is None:
            first = self.running[: bisect_left(self.running, (True, below), key=by_order)]
            runs = [run for run in first if run.booking.mask & mask and run.priority < below]
            remember(self.holders, (mask, below), runs)
        return runs

    def head(self) -> Entry:
        """The next workload to be tried. `ready` must not be empty."""
        sticky = self.sticky
        return self.ready[0] if sticky is None or sticky.shape in self.parked else sticky

    def rank(self, entry: Entry) -> tuple[object, ...]:
        """What decides a workload's place among those that wait."""
        return entry.order

    def push(self, entry: Entry) -> None:
        """Take a workload in. If its shape is parked, so is it."""
        self.unselected += entry.unselected
        group = self.groups.get(entry.shape)
        if group is None:
            self.groups[entry.shape] = [entry]
            insort(self.ready, entry, key=by_order)
        elif group[-1].order < entry.order:
            group.append(entry)
        else:
            if entry.order < group[0].order and entry.shape not in self.parked:
                self._unready(group[0])
                insort(self.ready, entry, key=by_order)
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
        shape = entry.shape
        group = self.groups[shape]
        if group[0] is not entry:
            del group[bisect_left(group, entry.order, key=by_order)]
            return
        del group[0]
        if shape not in self.parked:
            self._unready(entry)
            if group:
                insort(self.ready, group[0], key=by_order)
        if not group:
            del self.groups[shape]
            self.parked.discard(shape)

    def _unready(self, entry: Entry) -> None:
        ready = self.ready
        del ready[0 if ready[0] is entry else bisect_left(ready, entry.order, key=by_order)]

    def park_shape(self, shape: object) -> None:
        self.parked.add(shape)
        self._unready(self.groups[shape][0])

    def set_aside(self, entry: Entry) -> None:
        self.pull(entry)
        self.aside[entry.key] = entry

    def wake(self) -> None:
        """Offer the parked workloads again, except those that more quota cannot help."""
        if self.unselected:
            for entry in [each for shape in self.parked for each in self.groups[shape] if each.unselected]:
                self.set_aside(entry)
        for shape in self.parked:
            self.ready.append(self.groups[shape][0])
        self.ready.sort(key=by_order)
        self.parked.clear()
        if self.aside:
            for entry in [each for each in self.aside.values() if each.block and not each.unselected]:
                self.push(self.aside.pop(entry.key))

    def is_parked(self, entry: Entry) -> bool:
        return entry.shape in self.parked or entry.key in self.aside

    def waiting(self) -> list[Entry]:
        return [*self.aside.values(), *(entry for group in self.groups.values() for entry in group)]
