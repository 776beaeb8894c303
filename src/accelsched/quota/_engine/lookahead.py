"""Pass over the heads that are sure to fail, so that a backlog costs what happens and not what waits.

Whenever quota is given up, Kueue tries every parked shape again, and nearly all fail as before. A workload is
*hopeless* if each of its flavors asks more of some cell than is within `reach`. It stays hopeless until the
reach of one of those cells grows to that amount, so only these few thresholds are watched. A cycle in which
every head is hopeless does nothing but park them, and a run of such cycles is done in one step.
"""

import math
import sys
from bisect import insort
from collections.abc import Container

from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.plans.plan import Option
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.preemption.reach import reach
from accelsched.quota._engine.queue_state import QueueState
from accelsched.quota._engine.tree import Cell, Queue
from accelsched.quota._engine.tree_state import TreeState

_ALL = -1
"""The mask of every pair."""
WORTHWHILE = 3
"""Proofs begin once there have been so many heads for each admission. With fewer they save nothing."""
_EVER = sys.maxsize // 2


class _Watch:
    """What is within reach of one cell at one priority, and the amounts that were found to be beyond it.

    Attributes:
        reach: Exact for `snapshot`. While there are amounts, reviews keep it an upper bound.
        amounts: In order, one for each workload.
    """

    __slots__ = ("amounts", "cell", "priority", "reach", "snapshot")

    def __init__(self, cell: Cell, priority: int) -> None:
        self.cell, self.priority = cell, priority
        self.amounts: list[int] = []
        self.reach: float = math.inf
        self.snapshot: Snapshot | None = None


class _Backlog:
    """One queue's workloads that have been found hopeless.

    Attributes:
        asks: For each, the amount that rules out each of its flavors.
        in_doubt: Whether some of those amounts are within reach now.
        generation: That of the queue when it was last looked at.
        reviewed: The number of the last change that it has been told of.
    """

    __slots__ = (
        "_active",
        "_by_usage",
        "_followed",
        "_queue",
        "_watches",
        "asks",
        "generation",
        "in_doubt",
        "reviewed",
    )

    def __init__(self, queue: Queue, followed: Container[Entry]) -> None:
        self._followed = followed
        self._queue, self._by_usage = queue, queue.slot in queue.tree.by_usage
        self._watches: dict[tuple[Cell, int], _Watch] = {}
        self._active: list[_Watch] = []  # Those with amounts. Only these are reviewed.
        self.asks: dict[Entry, list[tuple[_Watch, int]]] = {}
        self.in_doubt, self.reviewed, self.generation = False, 0, -1

    def review(self, snapshot: Snapshot, grown: int) -> None:
        """Measure the reach again where it may have grown, in the pairs of this mask, or fallen back."""
        self.in_doubt = False
        for watch in self._active:
            if watch.cell.bit & grown or watch.reach >= watch.amounts[0]:
                if watch.snapshot is not snapshot:
                    watch.reach = reach(snapshot, self._queue, watch.cell, watch.priority)
                    watch.snapshot = snapshot
                if watch.reach >= watch.amounts[0]:
                    self.in_doubt = True

    def hopeless_heads(self, snapshot: Snapshot, queued: QueueState, most: int) -> int:
        """For how many cycles the queue's head is hopeless. Counting may stop at `most`."""
        ready = queued.ready
        if self._by_usage:
            return 0
        if queued.sticky is not None and (head := queued.head()) is not ready[0]:
            if head in self.asks:
                self._forget(head)
            return 0
        if self._queue.strict:
            return _EVER * self._leading(snapshot, queued, 1)
        if not self.in_doubt and not queued.bookmarks and all(map(self.asks.__contains__, ready)):
            return len(ready)
        return self._leading(snapshot, queued, most)

    def _leading(self, snapshot: Snapshot, queued: QueueState, most: int) -> int:
        count = 0
        for entry in queued.ready[:most]:
            asks = self.asks.get(entry)
            if asks is not None and self.in_doubt:
                for watch, amount in asks:
                    if amount <= watch.reach:
                        self._forget(entry)
                        asks = None
                        break
            if entry.key in queued.bookmarks or (asks is None and not self._prove(snapshot, entry)):
                break
            count += 1
        return count

    def _forget(self, entry: Entry) -> None:
        for watch, amount in self.asks.pop(entry):
            watch.amounts.remove(amount)
            if not watch.amounts:
                self._active.remove(watch)

    def _prove(self, snapshot: Snapshot, entry: Entry) -> bool:
        """Whether a workload is sure to get no quota and to leave no bookmark. If so, watch it."""
        plan = entry.plan
        if entry.block or entry.doubts or entry.workload.replaces or entry in self._followed:
            return False
        if plan.demand.slack:
            plan = plan.smallest()
            if plan is entry.plan:
                return False
        asks, fails = [], False
        for scan in plan.scans:
            for option in scan.options:
                if ask := self._out_of_reach(snapshot, option, entry.priority):
                    asks.append(ask)
                elif option.following:
                    return False  # The scan might stop at this flavor, and resume in the next cycle.
                else:
                    break
            else:
                fails = True
        if fails:
            self.asks[entry] = asks
            for watch, amount in asks:
                if not watch.amounts:
                    self._active.append(watch)
                insort(watch.amounts, amount)
        return fails

    def _out_of_reach(self, snapshot: Snapshot, option: Option, priority: int) -> tuple[_Watch, int] | None:
        for cell, amount in option.charges:
            watch = self._watches.get((cell, priority))
            if watch is None:
                watch = self._watches[cell, priority] = _Watch(cell, priority)
            if watch.snapshot is not snapshot and (amount <= watch.reach or not watch.amounts):
                watch.reach, watch.snapshot = reach(snapshot, self._queue, cell, priority), snapshot
            # Kueue seeks no victims for `pods`, so a head may preempt however many of them it lacks.
            if amount > watch.reach and amount > 0 and cell.pair[1] != "pods":
                return watch, amount
        return None


class Lookahead:
    """Serves one run of cycles on one tree, whose state it changes.

    Attributes:
        heads: How many heads Kueue would have tried in the cycles so far and in the next one.
    """

    __slots__ = ("_backlogs", "_changes", "_followed", "_is_allowed", "_is_on", "_snapshot", "_tree", "heads")

    def __init__(self, tree: TreeState, *, at_once: bool = False, followed: Container[Entry] = ()) -> None:
        """The `followed` workloads are never taken to be hopeless."""
        self._tree, self._followed = tree, followed
        self._backlogs: dict[int, _Backlog] = {}
        self._snapshot: Snapshot | None = None
        self._changes = self.heads = 0
        # A cycle that waits for pods to be ready ends before its later heads are parked.
        self._is_allowed = at_once or not tree.tree.blocks_admission
        self._is_on = False

    def skip(self) -> list[int]:
        """Skip the cycles in which all heads are hopeless, short of the last cycle that is due.

        Return the slots of the queues whose heads in the next cycle are hopeless.
        """
        tree = self._tree
        if not self._is_on:
            self._is_on = self._is_allowed and self.heads >= WORTHWHILE * (tree.admitted + 1)
            if not self._is_on:
                self.heads += len(tree.offering)
                return []
        cycles, counts = self._survey()
        if cycles:
            self.heads += tree.park_heads(list(tree.offering), cycles)
            tree.cycle += cycles
        self.heads += len(tree.offering)
        return [slot for slot, count in counts if count > cycles] if counts else []

    def _survey(self) -> tuple[int, list[tuple[int, int]]]:
        """How many cycles can be skipped, and for how many each queue's head is hopeless, if for any."""
        tree = self._tree
        snapshot, freed = tree.current(), tree.freed
        # Under fair sharing, any start or stop moves shares.
        grown = _ALL if snapshot.fair and snapshot is not self._snapshot else freed
        self._snapshot, tree.freed = snapshot, 0
        if grown:
            self._changes += 1
        cycles, longest, counts = 0 if tree.evicted else _EVER, 1, []
        for slot in tree.offering:
            queued, backlog = tree.by_queue[slot], self._backlogs.get(slot)
            ready = queued.ready
            if backlog is None:
                backlog = self._backlogs[slot] = _Backlog(tree.tree.queues[slot], self._followed)
            if backlog.generation != queued.generation:
                backlog.generation = queued.generation
                if ready[0] not in backlog.asks and queued.sticky is None:
                    cycles = 0  # A new head of a queue that moves most likely fits, and is not worth a proof.
                    continue
            if (missed := self._changes - backlog.reviewed) or backlog.in_doubt:
                backlog.review(snapshot, 0 if not missed else grown if missed == 1 and grown else _ALL)
                backlog.reviewed = self._changes
            if count := backlog.hopeless_heads(snapshot, queued, cycles + 1):
                counts.append((slot, count))
            if count < len(ready):
                if count < cycles:
                    cycles = count
            elif longest < count < _EVER:
                longest = count
        return longest - 1 if cycles == _EVER else cycles, counts
