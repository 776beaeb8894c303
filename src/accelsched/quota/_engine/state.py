"""The engine's scratch: usage and lines for every tree, copied on write.

A `Cluster` holds a state that nobody changes. To update it, `fork` it, change the fork, and `seal` that.
"""

from bisect import bisect_left, insort
from typing import TYPE_CHECKING, TypeAlias

import attrs

from accelsched.quota._engine.assignment.booking import booking_for
from accelsched.quota._engine.entry import Entry, Run, Stray, by_order
from accelsched.quota._engine.index import Index
from accelsched.quota._engine.layout import Block, Layout
from accelsched.quota._engine.ledger import Usage, charge
from accelsched.quota._engine.line import Line
from accelsched.quota._engine.site import Floor, Spot
from accelsched.quota._engine.tree import Queue, Tree
from accelsched.quota._reasons import Obstacle
from accelsched.quota._workload import Reservation, Workload

if TYPE_CHECKING:
    from accelsched.quota._engine.preemption.candidates import Round

Record: TypeAlias = Entry | Stray | Run | Reservation
"""A workload that waits in a line or outside all lines, or runs in a queue or in one that is gone."""

_INACTIVE = Block("WorkloadInactive", (Obstacle("workload-inactive"),))
_BACKOFF = Block("Backoff", (Obstacle("backoff"),))


class TreeState:
    """What goes on in one tree.

    Attributes:
        floor: What is free on the nodes; empty if the tree has none.
        offering: The slots of the queues that have a head.
        sleeping: The slots of the queues that have something parked.
        evicted: The workloads that have been told to stop.
        round: What searches have worked out since the running workloads last changed.
        due: Whether another cycle could change anything.
        seen: The bookmarks after each cycle since anything else changed. A repeat means rest.
    """

    __slots__ = (
        "cycle",
        "due",
        "evicted",
        "floor",
        "lines",
        "offering",
        "owner",
        "round",
        "seen",
        "sleeping",
        "tree",
        "usage",
    )

    def __init__(self, tree: Tree, owner: object, source: "TreeState | None" = None) -> None:
        self.tree, self.owner = tree, owner
        self.usage: Usage = source.usage.copy() if source else [0] * tree.size
        self.floor: Floor = source.floor if source else tree.site.empty if tree.site else {}
        self.lines: list[Line] = source.lines.copy() if source else [Line(None)] * len(tree.queues)
        self.offering: set[int] = source.offering.copy() if source else set()
        self.sleeping: set[int] = source.sleeping.copy() if source else set()
        self.evicted: dict[str, Run] = source.evicted.copy() if source else {}
        self.round: Round | None = None
        self.cycle: int = source.cycle if source else 0
        self.due: bool = source.due if source else False
        self.seen: tuple[object, ...] = source.seen if source else ()

    def line(self, slot: int) -> Line:
        """A queue's line, to change."""
        line = self.lines[slot]
        if line.owner is not self.owner:
            line = self.lines[slot] = line.copy(self.owner)
        return line

    def stir(self) -> None:
        """Note a change that the next cycle must look at."""
        self.due, self.seen = bool(self.offering), ()

    def push(self, entry: Entry) -> None:
        line = self.line(entry.queue.slot)
        line.push(entry)
        if line.ready:
            self.offering.add(entry.queue.slot)
            self.stir()

    def pull(self, entry: Entry) -> None:
        line = self.line(entry.queue.slot)
        line.pull(entry)
        if not line.ready:
            self.offering.discard(entry.queue.slot)

    def enlist(self, run: Run) -> None:
        """List a running workload, without charging it."""
        line = self.line(run.queue.slot)
        insort(line.running, run, key=by_order)
        line.generation += 1
        line.holders.clear()
        self.round = None
        if run.evicted:
            self.evicted[run.key] = run

    def delist(self, run: Run) -> None:
        line = self.line(run.queue.slot)
        del line.running[bisect_left(line.running, run.order, key=by_order)]
        line.generation += 1
        line.holders.clear()
        self.round = None
        if run.evicted:
            del self.evicted[run.key]

    def move(self, spots: tuple[Spot, ...], sign: int) -> None:
        """Put a workload's pods on the nodes, or with `sign` -1 take them off."""
        if site := self.tree.site:
            self.floor = site.moved(self.floor, spots, sign, shared=True)

    def wake(self, gone: Run) -> None:
        """Offer again what was parked in the queues that share quota or nodes with a workload now gone."""
        slots, site = self.sleeping, self.tree.site
        if self.tree.is_joint:
            root, queues = gone.queue.lineage[0], self.tree.queues
            freed = {name for spot in gone.booking.spots for name in site.touched(spot)} if site else set()
            slots = {
                at for at in slots if queues[at].lineage[0] is root or freed & queues[at].topology_flavors
            }
        if slots:
            for slot in slots:
                line = self.line(slot)
                line.wake()
                if line.ready:
                    self.offering.add(slot)
            self.sleeping = self.sleeping - slots
        self.stir()


class State:
    """The whole cluster.

    Attributes:
        changes: The records that differ from `index`; `None` for one that is gone.
        newest: The latest creation time seen.
        now: The latest reservation time seen.
    """

    __slots__ = ("changes", "index", "layout", "newest", "now", "owner", "trees")

    def __init__(
        self, layout: Layout, trees: dict[Tree, TreeState], index: Index[Record], newest: float, now: float
    ) -> None:
        self.layout, self.trees, self.index, self.newest, self.now = layout, trees, index, newest, now
        self.owner = object()
        self.changes: dict[str, Record | None] = {}

    def fork(self) -> "State":
        return State(self.layout, self.trees.copy(), self.index, self.newest, self.now)

    def only(self, tree: Tree) -> "State":
        """A fork for work on one tree, which is not to be sealed."""
        return State(self.layout, {tree: self.trees[tree]}, self.index, self.newest, self.now)

    def seal(self) -> "State":
        self.index, self.changes = self.index.updated(self.changes), {}
        return self

    def find(self, key: str) -> Record | None:
        return self.changes[key] if key in self.changes else self.index.get(key)

    def tree(self, tree: Tree) -> TreeState:
        """A tree's state, to change."""
        state = self.trees[tree]
        if state.owner is not self.owner:
            state = self.trees[tree] = TreeState(tree, self.owner, state)
        return state

    def dated(self, workload: Workload) -> Workload:
        """A workload with no creation time gets that of the one with its key, if that is waiting."""
        record = self.find(workload.key) if workload.created is None else None
        if isinstance(record, Entry | Stray):
            return attrs.evolve(workload, created=record.workload.created)
        return workload

    def stamped(self, workload: Workload) -> tuple[Workload, float]:
        """A workload with its creation time, which is a second after the newest if it has none."""
        if workload.created is None:
            return attrs.evolve(workload, created=self.newest + 1), self.newest + 1
        return workload, workload.created

    def entry(self, workload: Workload, key: str, created: float) -> Entry | Stray:
        """The record that a workload would have while it waits."""
        if not workload.active:
            return Stray(workload, _INACTIVE)
        route = self.layout.route(workload.namespace, workload.queue)
        if route.queue is None or workload.backoff:
            return Stray(workload, route.block if route.queue is None and route.block else _BACKOFF)
        return Entry(workload, key, created, route.queue, route)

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
        queue = self.layout.queues.get(reservation.assignment.queue)
        if queue is None:
            self.changes[workload.key] = attrs.evolve(reservation, workload=workload)
        else:
            self.start(run_for(reservation, workload, created, queue))

    def start(self, run: Run) -> None:
        self.changes[run.key] = run
        tree = self.tree(run.queue.tree)
        charge(tree.usage, run.booking.charges)
        tree.enlist(run)
        if run.booking.spots:
            tree.move(run.booking.spots, 1)
        tree.stir()

    def restate(self, old: Run, new: Run) -> None:
        """Change a running workload's flags, which is neither a loss nor a gain to its queue."""
        self.changes[new.key] = new
        tree = self.tree(new.queue.tree)
        tree.delist(old)
        tree.enlist(new)
        tree.lines[new.queue.slot].generation -= 2

    def stop(self, run: Run) -> None:
        """Give up a running workload's quota."""
        self.changes[run.key] = None
        tree = self.tree(run.queue.tree)
        charge(tree.usage, run.booking.charges, -1)
        tree.delist(run)
        if run.booking.spots:
            tree.move(run.booking.spots, -1)
        tree.wake(run)

    def drop(self, key: str, record: Record) -> None:
        """Forget a workload, wherever it is."""
        self.changes[key] = None
        if isinstance(record, Run):
            self.stop(record)
        elif isinstance(record, Entry):
            tree = self.tree(record.queue.tree)
            tree.pull(record)
            tree.stir()


def run_for(reservation: Reservation, workload: Workload, created: float, queue: Queue) -> Run:
    booking = booking_for(queue, workload, reservation.assignment)
    flags = reservation.admitted, reservation.pods_ready, reservation.evicted
    return Run(workload, workload.key, created, queue, booking, reservation.since, *flags)


def afresh(workload: Workload) -> Workload:
    """A workload whose creation time is its queue time again, as it is once admitted or preempted."""
    return workload if workload.requeued is None else attrs.evolve(workload, requeued=None)
