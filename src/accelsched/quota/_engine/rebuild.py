"""Make a state from public values, and carry one over to a new configuration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from accelsched.quota._engine.cycle import try_alone
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.hierarchy import Config, Hierarchy
from accelsched.quota._engine.plans.booking import booking_for
from accelsched.quota._engine.plans.open_flavors import RESTARTS
from accelsched.quota._engine.queue_state import Bookmark, Positions, QueueState
from accelsched.quota._engine.state import Index, Record, State
from accelsched.quota._engine.tree import Pair, Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._engine.usage_order import LocalName, UsageOrderedQueue, UsageRecord
from accelsched.quota._workload import Assignment, Reservation, Workload


class Memory(NamedTuple):
    """What a queue remembers between cycles, by workload key so that it can be put into another state.

    Attributes:
        parked: The first workload of each parked shape.
        bookmarks: The key, the positions, whether they are from the last cycle, and whether the queue's
            running workloads are still the same.
        usage: The records of its local queues, under admission fair sharing.
    """

    queue: str
    sticky: str | None
    parked: frozenset[str]
    aside: frozenset[str]
    bookmarks: frozenset[tuple[str, Positions, bool, bool]]
    usage: frozenset[tuple[LocalName, UsageRecord]] = frozenset()

    def woken(self) -> "Memory":
        """What is left after a change of configuration: the sticky head, and the records of usage."""
        return Memory(self.queue, self.sticky, frozenset(), frozenset(), frozenset(), self.usage)


def memories(trees: Iterable[TreeState]) -> frozenset[Memory]:
    return frozenset(
        _memory(queue.name, queued, state.cycle)
        for state in trees
        for queue, queued in zip(state.tree.queues, state.by_queue, strict=True)
        if queued.sticky or queued.first_parked() or queued.aside or queued.bookmarks or _records(queued)
    )


def _records(queued: QueueState) -> frozenset[tuple[LocalName, UsageRecord]]:
    return frozenset(queued.records.items() if isinstance(queued, UsageOrderedQueue) else ())


def _memory(name: str, queued: QueueState, cycle: int) -> Memory:
    sticky = queued.sticky.key if queued.sticky else None
    parked = frozenset(entry.key for entry in queued.first_parked())
    marks = frozenset(
        (key, mark.positions, mark.cycle == cycle, mark.generation == queued.generation)
        for key, mark in queued.bookmarks.items()
    )
    return Memory(name, sticky, parked, frozenset(queued.aside), marks, _records(queued))


def recall(state: State, memory: Memory) -> None:
    """Restore what a queue remembered, for those of its workloads that still wait."""
    queue = state.hierarchy.queues.get(memory.queue)
    if queue is None:
        return
    tree = state.tree(queue.tree)
    queued = tree.edit(queue.slot)
    if isinstance(queued, UsageOrderedQueue):
        queued.restore(memory.usage)
    entries = {entry.key: entry for entry in queued.waiting()}
    for key in memory.aside & entries.keys():
        if entries[key].block or entries[key].doubts:
            queued.set_aside(entries[key])
    for shape in {entries[key].shape for key in memory.parked & entries.keys()} & queued.groups.keys():
        queued.park_shape(shape)
    for key, positions, fresh, unchanged in memory.bookmarks:
        if key in entries:
            queued.bookmarks[key] = Bookmark(
                positions, tree.cycle - (not fresh), queued.generation - (not unchanged)
            )
    if not queue.strict and memory.sticky not in queued.aside:
        queued.sticky = entries.get(memory.sticky or "")
    tree.note_parked(queue.slot)
    tree.mark_changed()


def park(state: State, entry: Entry) -> None:
    """Park a workload that Kueue has turned down, with all of its shape, if Kueue would have."""
    queue, tree = entry.queue, state.tree(entry.queue.tree)
    queued = tree.edit(queue.slot)
    if queue.strict or entry.block or queued.is_parked(entry):
        return
    if any(option.following == RESTARTS for scan in entry.plan.scans for option in scan.options):
        head, _ = try_alone(tree.view(), entry)
        if not head.is_granted and RESTARTS in head.resume:
            return
    queued.park_shape(entry.shape)
    tree.note_parked(queue.slot)
    tree.mark_changed()


ScanProgress: TypeAlias = tuple[str, bool, frozenset[frozenset[tuple[str, Positions]]]]
"""For a tree where only bookmarks still move: one of its queues, and its state's `due` and `seen`."""


def scan_progress(trees: Iterable[TreeState]) -> frozenset[ScanProgress]:
    return frozenset(
        (each.tree.queues[0].name, each.due, frozenset(each.seen)) for each in trees if each.seen
    )


def _pairs_in_use(assignments: Iterable[Assignment]) -> dict[str, list[Pair]]:
    used: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for assignment in assignments:
        for group in assignment.groups:
            used[assignment.queue].update(group.flavors.items())
    return {queue: sorted((flavor, name) for name, flavor in given) for queue, given in used.items()}


def build(
    config: Config,
    running: Sequence[Reservation],
    waiting: Sequence[Workload],
    remembered: Iterable[Memory] = (),
    progress: Iterable[ScanProgress] = (),
) -> State:
    used = _pairs_in_use(each.assignment for each in running)
    flavor_nodes = config.flavor_nodes()
    holders = ((each.workload, each.assignment) for each in running)
    trees = [Tree(blueprint, used) for blueprint in config.blueprints(flavor_nodes, holders)]
    workloads = [*waiting, *[each.workload for each in running]]
    newest = max([each.created for each in workloads if each.created is not None], default=0.0)
    states = {tree: TreeState(tree, None) for tree in trees}
    state = State(Hierarchy(config, flavor_nodes, trees), states, Index(), newest, 0.0)
    for reservation in running:
        state.hold(reservation)
    for workload in waiting:
        state.take(workload)
    for memory in remembered:
        recall(state, memory)
    for name, due, seen in progress:
        tree = state.tree(state.hierarchy.queues[name].tree)
        tree.due, tree.seen = due, tuple(seen)
    return state.seal()


def reconfigure(old: State, config: Config) -> State:
    """Count the workloads again under `config`. Trees that it leaves as they were are shared.

    As in Kueue, a tree that has changed offers its parked workloads again.
    """
    before = old.hierarchy.config
    same_routes = (config.local_queues, config.namespaces) == (before.local_queues, before.namespaces)
    flavor_nodes = old.hierarchy.flavor_nodes if config.has_same_nodes(before) else config.flavor_nodes()
    by_root = {(tree.blueprint.cohorts or tree.blueprint.queues)[0]: tree for tree in old.trees}
    holders = ((r.workload, assignment) for _, r in old.index.items() if (assignment := _assignment(r)))
    wanted = config.blueprints(flavor_nodes, holders)
    blueprints = [(each, by_root.get((each.cohorts or each.queues)[0])) for each in wanted]
    unchanged = {tree for each, tree in blueprints if tree and tree.blueprint == each}
    shared = unchanged if same_routes else set()
    moving = [
        (k, r) for k, r in old.index.items() if not (isinstance(r, Entry | Run) and r.queue.tree in shared)
    ]

    used = _pairs_in_use(assignment for _, record in moving if (assignment := _assignment(record)))
    trees = [tree if tree and tree in unchanged else Tree(each, used) for each, tree in blueprints]
    states = {tree: old.trees[tree] if tree in shared else TreeState(tree, None) for tree in trees}
    state = State(Hierarchy(config, flavor_nodes, trees), states, old.index, old.newest, old.now)
    for key, record in moving:
        _carry_over(state, key, record)
    for tree in old.trees.keys() - shared:
        for memory in memories([old.trees[tree]]):
            recall(state, memory if tree in unchanged else memory.woken())
    return state.seal()


def _assignment(record: Record) -> Assignment | None:
    if isinstance(record, Run):
        return record.booking.assignment
    return record.assignment if isinstance(record, Reservation) else None


def _carry_over(state: State, key: str, record: Record) -> None:
    if not isinstance(record, Run | Reservation):
        state.take(record.workload)
    elif isinstance(record, Run) and (queue := state.hierarchy.queues.get(record.queue.name)):
        booking = booking_for(queue, record.workload, record.booking.assignment)
        flags = record.admitted, record.pods_ready, record.evicted
        state.start(Run(record.workload, key, record.created, queue, booking, record.since, *flags))
    else:
        state.hold(record.reservation() if isinstance(record, Run) else record)
