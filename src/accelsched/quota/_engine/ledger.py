"""The quota arithmetic, for queues and cohorts alike, on a tree's flat list of usage."""

from collections.abc import Iterable
from typing import TypeAlias

from accelsched.quota._engine.tree import Cell, ResourceNode

Usage: TypeAlias = list[int]
Charges: TypeAlias = tuple[tuple[Cell, int], ...]
Standing: TypeAlias = tuple[float, str | None, bool]  # See `dominant_share`.


def charge(usage: Usage, charges: Charges, sign: int = 1) -> None:
    """Add usage to a queue, or with `sign` -1 take it away. What a node keeps does not reach its parent."""
    cell: Cell | None
    for cell, amount in charges:
        amount *= sign
        while cell is not None:
            usage[cell.index] += amount
            if cell.kept:
                after, kept = usage[cell.index], cell.kept
                before = after - amount
                amount = (after if after > kept else kept) - (before if before > kept else kept)
            cell = cell.parent


def room(usage: Usage, cell: Cell) -> int:
    """How much more a node can get. It is negative if the node or a cohort above it is over-committed."""
    used = usage[cell.index]
    least = cell.potential - used
    free = 0
    while (parent := cell.parent) is not None:
        if cell.kept > used:
            free += cell.kept - used
        cell = parent
        used = usage[cell.index]
        if (there := free + cell.potential - used) < least:
            least = there
    return least


def fits(usage: Usage, charges: Charges) -> bool:
    """Whether there is room for all of these."""
    for cell, amount in charges:  # noqa: SIM110 (a generator would double the cost of a hot test)
        if amount and amount > room(usage, cell):
            return False
    return True


def lender(usage: Usage, cell: Cell, amount: int) -> Cell:
    """The lowest cell, from this one up, whose own quota holds `amount` more; failing that, the root's.

    The height of that cell's queue or cohort is what Kueue calls the borrowing level.
    """
    while (used := usage[cell.index]) + amount > cell.quota and cell.parent is not None:
        if cell.kept > used:
            amount -= cell.kept - used
        cell = cell.parent
    return cell


def is_over(usage: Usage, node: ResourceNode, needed: Iterable[Cell]) -> bool:
    """Whether a node uses more than its quota in the pair of any of these cells."""
    for each in needed:
        cell = node.cells.get(each.pair)
        if cell is not None and usage[cell.index] > cell.quota:
            return True
    return False


def dominant_share(usage: Usage, node: ResourceNode) -> Standing:
    """A node's weighted share, the resource that sets it, and whether the node borrows at all."""
    greatest, dominant, borrows = 0.0, None, False
    for resource, lendable, quotas in node.lendable:
        borrowed = 0
        for index, quota in quotas:
            if usage[index] > quota:
                borrowed += usage[index] - quota
        if borrowed:
            borrows = True
            if lendable and (ratio := borrowed * 1000.0 / lendable) > greatest:
                greatest, dominant = ratio, resource
    return greatest / node.weight, dominant, borrows


def share_without(usage: Usage, node: ResourceNode, charges: Charges) -> float:
    """The share that a node would have without these charges of a queue at or below it."""
    before = []
    for cell, amount in charges:
        while cell.node is not node and cell.parent is not None:
            if kept := cell.kept:
                amount = max(usage[cell.index], kept) - max(usage[cell.index] - amount, kept)
            cell = cell.parent
        usage[cell.index] -= amount
        before.append((cell.index, amount))
    share = dominant_share(usage, node)[0]
    for index, amount in before:
        usage[index] += amount
    return share
