"""A copy of one cohort tree on which a search tries other quotas cheaply."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from accelsched.quota._cluster import Cluster, sealed
from accelsched.quota._config import Quota
from accelsched.quota._engine.entry import Run
from accelsched.quota._engine.hierarchy import Hierarchy
from accelsched.quota._engine.ledger import is_over
from accelsched.quota._engine.plans.booking import Booking, charges_in
from accelsched.quota._engine.rebuild import memories, recall
from accelsched.quota._engine.state import Index, State
from accelsched.quota._engine.tree import Cell, Queue, Tree, work_out_potentials
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._workload import Workload


class Place(NamedTuple):
    """Where a quota is configured."""

    owner: str
    is_cohort: bool
    flavor: str
    resource: str

    @staticmethod
    def of(cell: Cell) -> "Place":
        return Place(cell.node.name, not isinstance(cell.node, Queue), *cell.pair)


class Sandbox:
    """A private copy of one tree, whose quotas are raised in place, for one workload.

    It gives the answer of `predict` after `Cluster.replace`, without counting every running workload again.
    A queue that borrows nothing and has nothing waiting cannot be preempted, so only its usage is copied.
    """

    def __init__(self, cluster: Cluster, workload: Workload, queue: str) -> None:
        old = cluster._state
        source = old.trees[old.hierarchy.queues[queue].tree]
        tree = Tree(source.tree.blueprint, {each.name: each.cells for each in source.tree.queues})
        hierarchy = Hierarchy(old.hierarchy.config, old.hierarchy.flavor_nodes, [tree])
        state = State(hierarchy, {tree: TreeState(tree, None)}, Index(), old.newest, old.now)
        asking = {slot for slot, queued in enumerate(source.by_queue) if queued.groups or queued.aside}
        asking.add(hierarchy.queues[queue].slot)
        asking.update(run.queue.slot for run in source.evicted.values())
        borrowers = {
            each.slot for each in source.tree.queues if is_over(source.usage, each, each.cells.values())
        }
        if tree.blocks_admission:  # Any workload that is not ready counts, wherever it runs.
            asking.update(range(len(tree.queues)))
        active = _with_requeue_targets(asking | borrowers, source, hierarchy)
        _copy_running(source, state.tree(tree), active)
        waiting = [entry for slot in asking for entry in source.by_queue[slot].waiting()]
        for entry in waiting:
            state.take(entry.workload)
        for memory in memories([source]):
            recall(state, memory.woken())
        self._cluster, self._tree, self._usage = sealed(state), tree, state.trees[tree].usage
        # Other borrowers' limits matter only under fair sharing, or if they may be preempted and retried.
        reclaims = hierarchy.queues[queue].preemption.reclaim_within_cohort != "Never"
        alone = not (tree.fair or source.evicted or reclaims) and all(
            each.key == workload.key for each in waiting
        )
        self._nodes = [*tree.cohorts.values(), *(tree.queues[slot] for slot in (asking if alone else active))]
        self.workload = workload
        self._original: dict[Cell, Quota | None] = {}

    def with_quotas(self, quotas: Mapping[Place, Quota]) -> Cluster:
        """The copy with these quotas in place of the cluster's. It is good until the next call."""
        wanted = dict(self._original)
        for (owner, is_cohort, flavor, resource), quota in quotas.items():
            nodes = self._tree.cohorts if is_cohort else self._cluster._state.hierarchy.queues
            cell = nodes[owner].cells[flavor, resource]
            self._original.setdefault(cell, cell.spec)
            wanted[cell] = quota
        changed = {cell: quota for cell, quota in wanted.items() if quota and quota != cell.spec}
        for cell, quota in changed.items():
            _set_quota(cell, quota, self._usage)
        if changed:
            work_out_potentials(self._nodes)
        return self._cluster


def _with_requeue_targets(slots: set[int], source: TreeState, hierarchy: Hierarchy) -> set[int]:
    """Add the queues in which their victims would wait. These differ if a local queue was repointed."""
    found, new = set(slots), slots
    while new:
        names = {
            (run.workload.namespace, run.workload.queue) for at in new for run in source.by_queue[at].running
        }
        new = {home.slot for each in names if (home := hierarchy.route(*each).queue)} - found
        found |= new
    return found


def _copy_running(source: TreeState, copy: TreeState, slots: Iterable[int]) -> None:
    for old, new in zip(source.tree.nodes, copy.tree.nodes, strict=True):
        for pair, cell in old.cells.items():
            copy.usage[new.cells[pair].index] = source.usage[cell.index]
    for slot in slots:
        copy.edit(slot).running = _moved(source.by_queue[slot].running, copy.tree.queues[slot])
    copy.evicted = {
        run.key: run for queued in copy.by_queue for run in queued.running if run.key in source.evicted
    }
    copy.free = source.free


def _moved(runs: Iterable[Run], queue: Queue) -> list[Run]:
    bookings: dict[Booking, Booking] = {}
    moved = []
    for run in runs:
        old = run.booking
        if old not in bookings:
            charges = charges_in(queue, [(cell.pair, amount) for cell, amount in old.charges])
            bookings[old] = Booking(old.assignment, charges, on_nodes=old.on_nodes)
        flags = run.admitted, run.pods_ready, run.evicted
        moved.append(Run(run.workload, run.key, run.created, queue, bookings[old], run.since, *flags))
    return moved


def _set_quota(first: Cell, quota: Quota, usage: list[int]) -> None:
    """Give a cell a new quota, and correct the quota and usage of every cohort above it."""
    assert first.spec is not None
    resource = first.pair[1]
    more, used_more = quota.nominal.amount(resource) - first.spec.nominal.amount(resource), 0
    first.spec = quota
    cell: Cell | None = first
    while cell is not None:
        lent, used = cell.quota - cell.kept, max(0, usage[cell.index] - cell.kept)
        cell.quota += more
        usage[cell.index] += used_more
        if cell.spec and cell.spec.lending_limit is not None:
            cell.kept = max(0, cell.quota - cell.spec.lending_limit.amount(resource))
        more, used_more = cell.quota - cell.kept - lent, max(0, usage[cell.index] - cell.kept) - used
        cell = cell.parent
