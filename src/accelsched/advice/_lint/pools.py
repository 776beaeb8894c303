"""Every configured quota beside the engine's figures for it, and who can borrow it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref, flavor_paths
from accelsched.quota._engine.tree import Cell, Queue, ResourceNode
from accelsched.resources import Quantity

EVERY_POD = ("cpu", "memory", "pods")
"""What nearly every pod is charged, if its queue covers it."""


class ListedQuota(NamedTuple):
    """One resource on one flavor, as a queue or cohort lists it. `nominal` is in the engine's units."""

    flavor: str
    resource: str
    path: str
    spec: quota.Quota
    nominal: int
    cell: Cell

    def quantity(self, amount: int) -> Quantity:
        return Quantity.from_amount(self.resource, amount)

    def __str__(self) -> str:
        return f"{self.spec.nominal} {self.resource} on {self.flavor}"


class Pool(NamedTuple):
    """A queue or cohort, with its lines for each flavor under the flavor's field."""

    ref: Ref
    node: ResourceNode
    flavors: dict[str, list[ListedQuota]]

    @property
    def quotas(self) -> list[ListedQuota]:
        return [listed for quotas in self.flavors.values() for listed in quotas]


def _pool(kind: str, node: ResourceNode, groups: tuple[quota.ResourceGroup, ...]) -> Pool:
    flavors = {
        path: [
            ListedQuota(
                each.name,
                name,
                f"{path}.resources[{index}]",
                spec,
                spec.nominal.amount(name),
                node.cells[each.name, name],
            )
            for index, (name, spec) in enumerate(each.resources)
        ]
        for path, each in flavor_paths(groups)
    }
    return Pool(Ref(kind, node.name), node, flavors)


def _may_borrow(cell: Cell) -> bool:
    return cell.spec is None or cell.spec.borrowing_limit is None or bool(cell.spec.borrowing_limit)


class Pools:
    """The queues and cohorts of a cluster, but for those in or below a cycle.

    Attributes:
        open: The queues that jobs may reach, each with its configuration.
        members_quota: For a cohort's cell, the nominal quota of all that is below it.
    """

    def __init__(self, inputs: LintInput) -> None:
        self.all: list[Pool] = []
        self.open: list[tuple[Pool, quota.ClusterQueue]] = []
        self.members_quota: Counter[Cell] = Counter()
        self._borrowers: defaultdict[Cell, set[Cell]] = defaultdict(set)
        for tree in inputs.cluster._state.trees:
            for cohort in tree.blueprint.cohorts:
                self._add(_pool("Cohort", tree.cohorts[cohort.name], cohort.resource_groups))
            for queue in tree.queues:
                if queue.parent or not queue.spec.cohort:
                    self._add_queue(queue, is_open=not inputs.why_closed(queue.spec))

    def _add(self, pool: Pool) -> None:
        self.all.append(pool)
        for listed in pool.quotas:
            for _, above in _steps(listed.cell):
                self.members_quota[above] += listed.nominal

    def _add_queue(self, queue: Queue, *, is_open: bool) -> None:
        pool = _pool("ClusterQueue", queue, queue.spec.resource_groups)
        self._add(pool)
        if not is_open:
            return
        self.open.append((pool, queue.spec))
        for listed in pool.quotas:
            for cell, above in _steps(listed.cell):
                if not _may_borrow(cell):
                    break
                self._borrowers[above].add(cell)

    def is_borrowable(self, cell: Cell) -> bool:
        """Whether some other open queue can get any of the cell's quota."""
        if cell in self._borrowers:
            return True
        for below, above in _steps(cell):
            if below.quota == below.kept:
                return False
            if any(each is not below for each in self._borrowers.get(above, ())):
                return True
        return False


def _steps(cell: Cell) -> Iterator[tuple[Cell, Cell]]:
    """Each cell with its parent, from this one up."""
    while cell.parent:
        yield cell, cell.parent
        cell = cell.parent
