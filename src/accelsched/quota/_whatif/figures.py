"""What the cohort tree makes of each configured quota: how much can be lent, borrowed and used."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from accelsched.gang import LabelSelector
from accelsched.quota._cluster import Cluster
from accelsched.quota._config import ClusterQueue, Cohort
from accelsched.quota._engine.tree import Cell, Queue, ResourceNode
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._whatif.trial import upward
from accelsched.quota._workload import Workload


class QuotaFigures(NamedTuple):
    """One resource on one flavor at one cluster queue or cohort, in the units of `Quantity.amount`.

    Attributes:
        total: Its nominal quota, plus what its members lend it.
        kept: The part of `total` that its lending limit keeps from others.
        most: The most that it could use if nothing else ran.
        used: What running workloads hold.
        on_offer: How much it could borrow if it had no borrowing limit; `None` if it has no parent.
        members: The sum of the nominal quotas of all that is below it.
        is_borrowable: Whether a queue that is open to jobs, other than itself, can get any of `total`.
        has_inner_lender: Whether its cohort has some of this resource, and is not the root.
    """

    total: int
    kept: int
    most: int
    used: int
    on_offer: int | None
    members: int
    is_borrowable: bool
    has_inner_lender: bool


class QuotaHolder(NamedTuple):
    """A cluster queue or cohort, with its figures by flavor and resource.

    Attributes:
        provisioned: The flavors whose nodes are created only after it has reserved quota.
    """

    spec: ClusterQueue | Cohort
    parent: str | None
    figures: dict[tuple[str, str], QuotaFigures]
    provisioned: frozenset[str]


def quota_holders(cluster: Cluster, open_queues: Collection[str]) -> Iterator[QuotaHolder]:
    """Every cohort and cluster queue, except those in or below a cycle of cohorts.

    Args:
        open_queues: The cluster queues that jobs can reach. Only these count as borrowers.
    """
    for state in cluster._state.trees.values():
        yield from _holders(state, open_queues)


def _holders(state: TreeState, open_queues: Collection[str]) -> Iterator[QuotaHolder]:
    tree = state.tree
    specs: dict[ResourceNode, ClusterQueue | Cohort] = {
        tree.cohorts[e.name]: e for e in tree.blueprint.cohorts
    }
    specs |= {queue: queue.spec for queue in tree.queues if queue.parent or not queue.spec.cohort}
    members: Counter[Cell] = Counter()
    borrowers: defaultdict[Cell, set[Cell]] = defaultdict(set)  # The children through which each is reached.
    for cell in (cell for node in specs for cell in node.cells.values()):
        borrows = isinstance(cell.node, Queue) and cell.node.name in open_queues
        for below, above in pairwise(upward(cell)) if cell.spec else ():
            members[above] += cell.spec.nominal.amount(cell.pair[1]) if cell.spec else 0
            limit = below.spec.borrowing_limit if below.spec else None
            if borrows := borrows and (limit is None or bool(limit)):
                borrowers[above].add(below)

    def is_borrowable(cell: Cell) -> bool:
        for below, above in () if borrowers[cell] else pairwise(upward(cell)):
            if below.quota == below.kept:
                break
            if any(each is not below for each in borrowers[above]):
                return True
        return bool(borrowers[cell])

    def figures(cell: Cell) -> QuotaFigures:
        parent = cell.parent
        return QuotaFigures(
            total=cell.quota,
            kept=cell.kept,
            most=cell.potential,
            used=state.usage[cell.index],
            on_offer=max(0, cell.kept + parent.potential - cell.quota) if parent else None,
            members=members[cell],
            is_borrowable=is_borrowable(cell),
            has_inner_lender=bool(parent and parent.parent and parent.quota),
        )

    for node, spec in specs.items():
        provisioned = node.delayed_flavors if isinstance(node, Queue) else frozenset()
        own = {pair: figures(cell) for pair, cell in node.cells.items() if cell.spec}
        yield QuotaHolder(spec, node.parent.name if node.parent else None, own, provisioned)


def selects(cluster: Cluster, selector: LabelSelector, namespace: str) -> bool | None:
    """Whether a namespace selector matches; `None` if that depends on labels that the cluster lacks."""
    return cluster._state.hierarchy.selects(selector, namespace)


def queue_name_of(cluster: Cluster, workload: Workload) -> str:
    """The cluster queue that a workload is sent to; empty if its local queue is missing."""
    return cluster._state.hierarchy.config.queue_of(workload)
