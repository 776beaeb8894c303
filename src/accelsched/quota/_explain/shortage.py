"""Explain one resource that lacks room: which limit binds, and who holds the quota."""

import heapq
from collections.abc import Callable, Iterable

from accelsched.quota._engine.ledger import Usage, room
from accelsched.quota._engine.tree import Cell, Tree
from accelsched.quota._reasons import Holder, Limit, LimitKind, NoPreemption, Protection, Shortage
from accelsched.resources import Quantity

_MAX_HOLDERS = 5


class Shortages:
    """Builds the shortages of one tree at one moment. What holds for a cell is worked out once."""

    def __init__(self, tree: Tree, usage: Usage) -> None:
        self._tree, self._usage = tree, usage
        self._holders: dict[Cell, tuple[Holder, ...]] = {}
        self._keepers: dict[tuple[Cell, bool], list[tuple[int, Cell]]] = {}
        self._nothing = [0] * tree.size

    def of(
        self,
        group: str,
        count: int,
        cell: Cell,
        asked: int,
        preemption: NoPreemption | None,
        *,
        earlier: int = 0,
        protections: Callable[[Limit, tuple[Holder, ...]], Iterable[Protection]] | None = None,
    ) -> Shortage:
        """`protections` finds what protects the holders of the quota under the limit that binds."""
        flavor, resource = cell.pair
        ever = asked > cell.potential
        limit, limited = self._limit(cell, asked, ever)
        holders = () if ever else self._holders_under(limited)
        return Shortage(
            group,
            flavor,
            resource,
            count,
            Quantity.from_amount(resource, asked),
            Quantity.from_amount(resource, max(0, room(self._usage, cell))),
            Quantity.from_amount(resource, cell.potential),
            limit,
            holders,
            preemption,
            protections=tuple(protections(limit, holders)) if protections else (),
            earlier=Quantity.from_amount(resource, earlier) if earlier else None,
        )

    def _limit(self, cell: Cell, asked: int, ever: bool) -> tuple[Limit, Cell]:
        """The limit that binds, and the cell that it is set on. Of equally tight ones, the nearest wins."""
        usage, resource = self._nothing if ever else self._usage, cell.pair[1]
        least, free, path = room(usage, cell), 0, set()
        while cell.parent is not None:
            limit = cell.spec.borrowing_limit if cell.spec else None
            if limit is not None and free + cell.quota + limit.amount(resource) - usage[cell.index] == least:
                return Limit("borrowing-limit", cell.node.name, limit), cell
            free += max(0, cell.kept - usage[cell.index])
            path.add(cell)
            cell = cell.parent
        keepers = [each for each in self._idle_and_kept(cell, ever) if each[1] not in path]
        if sum(idle for idle, _ in keepers) >= asked - least:
            # What a node keeps below another that keeps would not get out if it were lent.
            lineage = keepers[0][1].node.lineage
            keeper = min(
                (each for _, each in keepers if each.node in lineage), key=lambda each: len(each.node.lineage)
            )
            lent = Quantity.from_amount(resource, keeper.quota - keeper.kept)
            return Limit("lending-limit", keeper.node.name, lent), cell
        kind: LimitKind = "cohort-total" if path else "nominal"
        return Limit(kind, cell.node.name, Quantity.from_amount(resource, cell.quota)), cell

    def _idle_and_kept(self, root: Cell, ever: bool) -> list[tuple[int, Cell]]:
        """The quota that lending limits keep idle, the most first."""
        if (root, ever) not in self._keepers:
            usage = self._nothing if ever else self._usage
            cells = (node.cells.get(root.pair) for node in self._tree.nodes if node.lineage[0] is root.node)
            unused = ((cell.kept - usage[cell.index], cell) for cell in cells if cell)
            idle = [each for each in unused if each[0] > 0]
            self._keepers[root, ever] = sorted(idle, key=lambda each: -each[0])
        return self._keepers[root, ever]

    def _holders_under(self, limited: Cell) -> tuple[Holder, ...]:
        if limited not in self._holders:
            usage, resource = self._usage, limited.pair[1]
            cells = (
                queue.cells.get(limited.pair) for queue in self._tree.queues if limited.node in queue.lineage
            )
            using = (cell for cell in cells if cell and usage[cell.index])
            holders = []
            for cell in heapq.nlargest(_MAX_HOLDERS, using, key=lambda cell: usage[cell.index]):
                amounts = usage[cell.index], max(0, usage[cell.index] - cell.quota) if cell.parent else 0
                holders.append(Holder(cell.node.name, *(Quantity.from_amount(resource, n) for n in amounts)))
            self._holders[limited] = tuple(holders)
        return self._holders[limited]
