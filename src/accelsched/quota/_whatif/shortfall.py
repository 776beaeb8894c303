"""What a waiting workload asks of each flavor, and how much of that is not free."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.ledger import room
from accelsched.quota._engine.plans.plan import totals
from accelsched.quota._engine.state import TreeState
from accelsched.quota._engine.tree import Cell

Demand: TypeAlias = Mapping[Cell, int]


def demands(tree: TreeState, entry: Entry) -> list[Demand]:
    """What the workload needs at its minimum size, for each flavor that it may use; nearest fit first."""
    plan = entry.plan.smallest()
    if not all(scan.options for scan in plan.scans):
        return []

    def lack(demand: Demand) -> float:
        return sum(shortfall(tree, cell, amount) / amount for cell, amount in demand.items() if amount)

    choices = dict.fromkeys(
        tuple(
            min(scan.options, key=lambda each: (each.flavor != option.flavor, lack(dict(each.charges))))
            for scan in plan.scans
        )
        for each in plan.scans
        for option in each.options
    )
    return sorted(({cell: n for cell, n in totals(picks).items() if n} for picks in choices), key=lack)


def shortfall(tree: TreeState, cell: Cell, amount: int) -> int:
    return max(0, amount - room(tree.usage, cell))


def upward(cell: Cell | None) -> Iterator[Cell]:
    """The cell, then those of the cohorts above it."""
    while cell is not None:
        yield cell
        cell = cell.parent
