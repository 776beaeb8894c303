"""The usage and the workloads of one tree. A queue's part is copied when it is first changed."""

from bisect import bisect_left, insort
from collections.abc import Iterable

from accelsched.quota._engine.entry import Entry, Run, by_order
from accelsched.quota._engine.ledger import Standing, Usage
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.queue_state import Positions, QueueState
from accelsched.quota._engine.topology import FreeNodes
from accelsched.quota._engine.tree import Queue, ResourceNode, Tree
from accelsched.quota._engine.usage_order import UsageOrderedQueue

_EMPTY = QueueState(None)


class TreeState:
    """The usage and the workloads of one tree.

    Attributes:
        free: What is free on the nodes; empty if the tree has none.
        offering: The slots of the queues that have a head.
        with_parked: The slots of the queues that have something parked.
        evicted: The workloads that have been told to stop, and will.
        cycle: How many cycles have run.
        snapshot: What searches have worked out since the running workloads last changed.
        shares: A memo of fair shares, which outlasts the snapshot but for the path on which usage changes.
        freed: The bits of the pairs in which quota was given up since `Lookahead` last looked.
        admitted: How many workloads cycles have admitted since this copy was made.
        due: Whether another cycle could change anything.
        seen: The bookmarks left by each cycle that moved only bookmarks. Once they repeat, no cycle is due.
    """

    __slots__ = (
        "admitted",
        "by_queue",
        "cycle",
        "due",
        "evicted",
        "free",
        "freed",
        "offering",
        "owner",
        "seen",
        "shares",
        "snapshot",
        "tree",
        "usage",
        "with_parked",
    )  # fmt: skip

    def __init__(self, tree: Tree, owner: object, source: "TreeState | None" = None) -> None:
        self.tree, self.owner = tree, owner
        self.usage: Usage = source.usage.copy() if source else [0] * tree.size
        self.free: FreeNodes = source.free if source else tree.flavor_nodes.empty if tree.flavor_nodes else {}
        self.by_queue: list[QueueState] = source.by_queue.copy() if source else [_EMPTY] * len(tree.queues)
        for slot in () if source else tree.by_usage:
            self.by_queue[slot] = UsageOrderedQueue(None, tree.queues[slot])
        self.offering: set[int] = source.offering.copy() if source else set()
        self.with_parked: set[int] = source.with_parked.copy() if source else set()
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

    def note_parked(self, slot: int) -> None:
        """Note that workloads of a queue were parked, which may leave it with no head."""
        self.with_parked.add(slot)
        if not self.by_queue[slot].ready:
            self.offering.discard(slot)

    def park_heads(self, slots: Iterable[int], cycles: int = 1) -> int:
        """Do what so many cycles do to queues whose heads all fail. Return how many heads that is."""
        heads, queues = 0, self.tree.queues
        for slot in slots:
            if queues[slot].strict:
                heads += cycles
                continue
            queued = self.edit(slot)
            ready = queued.ready
            self.with_parked.add(slot)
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
        insort(self._running_of(run.queue), run, key=by_order)
        if run.evicted and not run.workload.terminating:
            self.evicted[run.key] = run

    def delist(self, run: Run) -> None:
        running = self._running_of(run.queue)
        # Jobs tend to finish in the order in which they started, and the oldest is listed last.
        del running[-1 if running[-1] is run else bisect_left(running, run.order, key=by_order)]
        if run.evicted:
            self.evicted.pop(run.key, None)

    def _running_of(self, queue: Queue) -> list[Run]:
        """A queue's running workloads, to be changed. All that was worked out from them is forgotten."""
        queued = self.edit(queue.slot)
        queued.generation += 1
        queued.holders.clear()
        self.snapshot = None
        if self.shares:
            for node in queue.lineage:
                self.shares.pop(node, None)
        return queued.running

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
        if slots := self.with_parked:
            if self.tree.is_joint:
                slots = self._sharing_with(gone, slots)
            for slot in slots:
                queued = self.edit(slot)
                queued.wake()
                if queued.ready:
                    self.offering.add(slot)
            self.with_parked = self.with_parked - slots
        self.mark_changed()

    def _sharing_with(self, run: Run, slots: set[int]) -> set[int]:
        """Those of the queues that are under a workload's root cohort, or have a flavor on its nodes."""
        root, queues, nodes = run.queue.lineage[0], self.tree.queues, self.tree.flavor_nodes
        touched = {name for pods in run.booking.on_nodes if nodes for name in nodes.touched(pods)}
        return {at for at in slots if queues[at].lineage[0] is root or touched & queues[at].topology_flavors}
