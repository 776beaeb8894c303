"""What changes as workloads come and go. It is copied on write: `fork`, change the fork, then `seal` it."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TypeAlias

import attrs

from accelsched.quota._engine.entry import Entry, Run, Unqueued, by_order
from accelsched.quota._engine.hierarchy import Block, Hierarchy
from accelsched.quota._engine.ledger import Standing, Usage, charge
from accelsched.quota._engine.plans.booking import booking_for
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.queue_state import Positions, QueueState
from accelsched.quota._engine.topology import FreeNodes
from accelsched.quota._engine.tree import Queue, ResourceNode, Tree
from accelsched.quota._engine.usage_order import UsageOrderedQueue
from accelsched.quota._reasons import Obstacle
from accelsched.quota._workload import Reservation, Workload

Record: TypeAlias = Entry | Unqueued | Run | Reservation
"""A workload that waits in a queue, waits outside any, runs in a queue, or runs in one that was deleted."""

_SHARDS = 256
_EMPTY = QueueState(None)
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


class TreeState:
    """The usage and the workloads of one tree.

    Attributes:
        free: What is free on the nodes; empty if the tree has none.
        offering: The slots of the queues that have a head.
        sleeping: The slots of the queues that have something parked.
        evicted: The workloads that have been told to stop, and will.
        snapshot: What searches have worked out since the running workloads last changed.
        shares: A memo of fair shares, which outlasts the snapshot but for the path on which usage changes.
        freed: The bits of the pairs in which quota was given up since `Lookahead` last looked.
        admitted: How many workloads cycles have admitted since this copy was made.
        due: Whether another cycle could change anything.
        seen: The bookmarks left by each cycle that moved only bookmarks. Once they repeat, no cycle is due.
    """

    __slots__ = (
        "admitted", "by_queue", "cycle", "due", "evicted", "free", "freed", "offering", "owner", "seen",
        "shares", "sleeping", "snapshot", "tree", "usage",
    )  # fmt: skip

    def __init__(self, tree: Tree, owner: object, source: "TreeState | None" = None) -> None:
        self.tree, self.owner = tree, owner
        self.usage: Usage = source.usage.copy() if source else [0] * tree.size
        self.free: FreeNodes = source.free if source else tree.flavor_nodes.empty if tree.flavor_nodes else {}
        self.by_queue: list[QueueState] = source.by_queue.copy() if source else [_EMPTY] * len(tree.queues)
        for slot in () if source else tree.by_usage:
            self.by_queue[slot] = UsageOrderedQueue(None, tree.queues[slot])
        self.offering: set[int] = source.offering.copy() if source else set()
        self.sleeping: set[int] = source.sleeping.copy() if source else set()
        self.evicted: dict[str, Run] = source.evicted.copy() if source else {}
        self.snapshot: Snapshot | None = None
        self.shares: dict[ResourceNode, Standing] = {}
        self.freed = self.admitted = 0
        self.cycle: int = source.cycle if source else 0
        self.due: bool = source.due if source else False
        self.seen: tuple[frozenset[tuple[str, Positions]], ...] = source.seen if source else ()

    def view(self) -> Snapshot:
        """A snapshot with memos of its own, which is safe to use on a sealed state."""
        return Snapshot(self.tree, self.by_queue, self.usage, self.free)

    def current(self) -> Snapshot:
        """The snapshot that cycles share. Only the state's owner may use it."""
        if self.snapshot is None:
            self.snapshot = Snapshot(self.tree, self.by_queue, self.usage, self.free, self.shares)
        return self.snapshot

    def edit(self, slot: int) -> QueueState:
        """A queue's state, copied first if another state shares it."""
        queued = self.by_queue[slot]
        if queued.owner is not self.owner:
            queued = self.by_queue[slot] = queued.copy(self.owner)
        return queued

    def mark_changed(self) -> None:
        """Note a change that the next cycle must look at."""
        self.due, self.seen = bool(self.offering), ()

    def push(self, entry: Entry) -> None:
        queued = self.edit(entry.queue.slot)
        queued.push(entry)
        if queued.ready:
            self.offering.add(entry.queue.slot)
            self.due, self.seen = True, ()

    def pull(self, entry: Entry) -> None:
        queued = self.edit(entry.queue.slot)
        queued.pull(entry)
        if not queued.ready:
            self.offering.discard(entry.queue.slot)

    def park_heads(self, slots: Iterable[int], cycles: int = 1) -> int:
        """Do what so many cycles do to queues whose heads all fail. Return how many heads that is."""
        heads, queues = 0, self.tree.queues
        for slot in slots:
            if queues[slot].strict:
                heads += cycles
                continue
            queued = self.edit(slot)
            ready = queued.ready
            self.sleeping.add(slot)
            if len(ready) > cycles:
                heads += cycles
            else:
                heads += len(ready)
                self.offering.discard(slot)
            queued.ready = ready[cycles:]
            self.seen = ()
        return heads

    def enlist(self, run: Run) -> None:
        """List a running workload, without charging it."""
        queued = self.edit(run.queue.slot)
        insort(queued.running, run, key=by_order)
        queued.generation += 1
        queued.holders.clear()
        self.snapshot = None
        if self.shares:
            self._forget_shares(run.queue)
        if run.evicted and not run.workload.terminating:
            self.evicted[run.key] = run

    def delist(self, run: Run) -> None:
        queued = self.edit(run.queue.slot)
        del queued.running[bisect_left(queued.running, run.order, key=by_order)]
        queued.generation += 1
        queued.holders.clear()
        self.snapshot = None
        if self.shares:
            self._forget_shares(run.queue)
        if run.evicted:
            self.evicted.pop(run.key, None)

    def _forget_shares(self, queue: Queue) -> None:
        for node in queue.lineage:
            self.shares.pop(node, None)

    def note_admitted(self, run: Run, now: float) -> None:
        """Record the usage of a workload whose admission checks have passed."""
        if isinstance(queued := self.edit(run.queue.slot), UsageOrderedQueue):
            queued.note_admitted(run, now)

    def usage_ordered(self) -> list[UsageOrderedQueue]:
        return [each for at in self.tree.by_usage if isinstance(each := self.by_queue[at], UsageOrderedQueue)]

    def sample_usage(self, now: float) -> None:
        """Take the samples of the local queues' usage that are due by `now`."""
        for slot, shared in zip(self.tree.by_usage, self.usage_ordered(), strict=True):
            if shared.next_sample() <= now and isinstance(queued := self.edit(slot), UsageOrderedQueue):
                head = queued.head() if queued.ready else None
                queued.sample(now)
                self.snapshot = None
                if head and head is not queued.head():
                    self.mark_changed()

    def move(self, run: Run, sign: int) -> None:
        """Put a workload's pods on the nodes, or with `sign` -1 take them off."""
        if nodes := self.tree.flavor_nodes:
            self.free = nodes.moved(self.free, run.booking.on_nodes, sign, shared=True)

    def wake(self, gone: Run) -> None:
        """Offer again what was parked in the queues that share quota or nodes with a workload now gone."""
        self.freed |= gone.booking.mask
        slots = self.sleeping
        if slots and self.tree.is_joint:
            root, queues, nodes = gone.queue.lineage[0], self.tree.queues, self.tree.flavor_nodes
            freed = {name for pods in gone.booking.on_nodes if nodes for name in nodes.touched(pods)}
            slots = {
                at for at in slots if queues[at].lineage[0] is root or freed & queues[at].topology_flavors
            }
        if slots:
            for slot in slots:
                queued = self.edit(slot)
                queued.wake()
                if queued.ready:
                    self.offering.add(slot)
            self.sleeping = self.sleeping - slots
        self.mark_changed()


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
        if entry.plan.incomplete and not entry.block:
            # Kueue tries it again and again, but meanwhile goes on to the workloads behind it.
            obstacle = Obstacle("only-undeclared", entry.plan.undeclared, route.queue.name)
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
