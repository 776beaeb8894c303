"""What changes as workloads come and go. It is copied on write: `fork`, change the fork, then `seal` it."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TypeAlias

import attrs

from accelsched.quota._engine.entry import Entry, Run, Unqueued
from accelsched.quota._engine.hierarchy import Block, Hierarchy
from accelsched.quota._engine.ledger import charge
from accelsched.quota._engine.plans.booking import booking_for
from accelsched.quota._engine.tree import Queue, Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._workload import Reservation, Workload

Record: TypeAlias = Entry | Unqueued | Run | Reservation
"""A workload that waits in a queue, waits outside any, runs in a queue, or runs in one that was deleted."""

_SHARDS = 256
_INACTIVE = Block("WorkloadInactive", (Obstacle("workload-inactive"),))
_BACKOFF = Block("Backoff", (Obstacle("backoff"),))


class Index:
    """Every workload's record by key, in shards, so that an update copies only the shards that it touches."""

    __slots__ = ("_shards",)

    def __init__(self, shards: list[dict[str, Record]] | None = None) -> None:
        self._shards = shards or [{}] * _SHARDS

    def get(self, key: str) -> Record | None:
        return self._shards[hash(key) % _SHARDS].get(key)

    def items(self) -> Iterator[tuple[str, Record]]:
        """In no fixed order."""
        return chain.from_iterable(shard.items() for shard in self._shards)

    def updated(self, changes: Mapping[str, Record | None]) -> "Index":
        """A copy with these keys set, or removed where the value is `None`."""
        shards = self._shards.copy()
        for key, value in changes.items():
            number = hash(key) % _SHARDS
            if shards[number] is self._shards[number]:
                shards[number] = shards[number].copy()
            if value is None:
                shards[number].pop(key, None)
            else:
                shards[number][key] = value
        return Index(shards)


class State:
    """The whole cluster.

    Attributes:
        changes: The records that differ from `index`; `None` for one that is gone.
        newest: The latest creation time seen.
        now: The latest reservation time seen.
    """

    __slots__ = ("changes", "hierarchy", "index", "newest", "now", "owner", "trees")

    def __init__(
        self,
        hierarchy: Hierarchy,
        trees: dict[Tree, TreeState],
        index: Index,
        newest: float,
        now: float,
    ) -> None:
        self.hierarchy, self.trees, self.index, self.newest, self.now = hierarchy, trees, index, newest, now
        self.owner = object()
        self.changes: dict[str, Record | None] = {}

    def fork(self) -> "State":
        return State(self.hierarchy, self.trees.copy(), self.index, self.newest, self.now)

    def only(self, tree: Tree) -> "State":
        """A fork for work on one tree, which is not to be sealed."""
        return State(self.hierarchy, {tree: self.trees[tree]}, self.index, self.newest, self.now)

    def seal(self) -> "State":
        self.index, self.changes = self.index.updated(self.changes), {}
        return self

    def find(self, key: str) -> Record | None:
        return self.changes[key] if key in self.changes else self.index.get(key)

    def tree(self, tree: Tree) -> TreeState:
        """A tree's state, copied first if another state shares it."""
        state = self.trees[tree]
        if state.owner is not self.owner:
            state = self.trees[tree] = TreeState(tree, self.owner, state)
        return state

    def dated(self, workload: Workload) -> Workload:
        """If the workload has no creation time and is already waiting, give it the one on record."""
        record = self.find(workload.key) if workload.created is None else None
        if isinstance(record, Entry | Unqueued):
            return attrs.evolve(workload, created=record.workload.created)
        return workload

    def stamped(self, workload: Workload) -> tuple[Workload, float]:
        """A workload with its creation time, which is a second after the newest if it has none."""
        if workload.created is None:
            return attrs.evolve(workload, created=self.newest + 1), self.newest + 1
        return workload, workload.created

    def entry(self, workload: Workload, key: str, created: float) -> Entry | Unqueued:
        """The record that a workload would have while it waits."""
        if not workload.active:
            return Unqueued(workload, _INACTIVE)
        route = self.hierarchy.route(workload.namespace, workload.queue)
        if route.queue is None or workload.backoff:
            return Unqueued(workload, route.block if route.queue is None and route.block else _BACKOFF)
        if workload.unusable_claims and not any(each.kind == "claims-absent" for each in workload.gaps):
            return Unqueued(workload, Block("UnusableClaims", workload.unusable_claims))
        entry = Entry(workload, key, created, route.queue, route)
        if entry.plan.open.incomplete and not entry.block:
            # Kueue tries it again and again, but meanwhile goes on to the workloads behind it.
            obstacle = Obstacle("only-undeclared", entry.plan.open.undeclared, route.queue.name)
            return Unqueued(workload, Block("IncompleteAdmission", (obstacle,)))
        return entry

    def submit(self, workload: Workload, key: str, created: float) -> None:
        record = self.changes[key] = self.entry(workload, key, created)
        if isinstance(record, Entry):
            self.tree(record.queue.tree).push(record)

    def take(self, workload: Workload) -> None:
        """Submit a workload that comes from the caller."""
        workload, created = self.stamped(workload)
        self.newest = max(self.newest, created, workload.requeued or created)
        self.submit(workload, workload.key, created)

    def hold(self, reservation: Reservation) -> None:
        """Count a running workload that comes from the caller."""
        workload, created = self.stamped(reservation.workload)
        self.newest, self.now = max(self.newest, created), max(self.now, reservation.since)
        queue = self.hierarchy.queues.get(reservation.assignment.queue)
        if queue is None:
            self.changes[workload.key] = attrs.evolve(reservation, workload=workload)
        else:
            self.start(run_for(reservation, workload, created, queue))

    def start(self, run: Run) -> None:
        self.changes[run.key] = run
        tree = self.tree(run.queue.tree)
        charge(tree.usage, run.booking.charges)
        tree.enlist(run)
        if run.booking.on_nodes:
            tree.move(run, 1)
        tree.mark_changed()

    def restate(self, old: Run, new: Run) -> None:
        """Change a running workload's flags. Unlike a start or a stop, this lets no bookmark lapse."""
        self.changes[new.key] = new
        tree = self.tree(new.queue.tree)
        tree.delist(old)
        tree.enlist(new)
        tree.by_queue[new.queue.slot].generation -= 2

    def mark(self, run: Run, *, admitted: bool = False, pods_ready: bool = False) -> None:
        """Record that a running workload's checks have passed, or that its pods are up."""
        flags = run.admitted or admitted, run.pods_ready or pods_ready, run.evicted
        marked = Run(run.workload, run.key, run.created, run.queue, run.booking, run.since, *flags)
        self.restate(run, marked)
        tree = self.tree(run.queue.tree)
        if admitted and not run.admitted:
            tree.note_admitted(marked, self.now)
        if tree.tree.blocks_admission or tree.tree.by_usage:
            tree.mark_changed()

    def stop(self, run: Run) -> None:
        """Give up a running workload's quota."""
        self.changes[run.key] = None
        tree = self.tree(run.queue.tree)
        charge(tree.usage, run.booking.charges, -1)
        tree.delist(run)
        if run.booking.on_nodes:
            tree.move(run, -1)
        tree.wake(run)

    def drop(self, key: str, record: Record) -> None:
        """Forget a workload, wherever it is."""
        self.changes[key] = None
        if isinstance(record, Run):
            self.stop(record)
        elif isinstance(record, Entry):
            tree = self.tree(record.queue.tree)
            tree.pull(record)
            tree.mark_changed()


def run_for(reservation: Reservation, workload: Workload, created: float, queue: Queue) -> Run:
    booking = booking_for(queue, workload, reservation.assignment)
    flags = reservation.admitted, reservation.pods_ready, reservation.evicted
    return Run(workload, workload.key, created, queue, booking, reservation.since, *flags)


def afresh(workload: Workload) -> Workload:
    """The workload without its requeue time, which Kueue forgets once it is admitted or preempted."""
    return workload if workload.requeued is None else attrs.evolve(workload, requeued=None)
