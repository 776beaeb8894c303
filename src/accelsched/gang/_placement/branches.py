"""The persistent tree of free capacity.

Leaves are numbered in path order, and a branch covers a run of them. An update copies only the branches
above the leaves that it touches, so whatever the other branches have memoised stays valid and shared.
A very wide level is cut into runs by an extra layer of branches that no topology level names: that keeps
an update, and the recount after it, from costing as much as the level is wide.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias

Path: TypeAlias = tuple[str, ...]
Columns: TypeAlias = tuple[tuple[int, ...], ...]
Needs: TypeAlias = tuple[tuple[int, int], ...]
"""What one pod takes, as pairs of a column and an amount above zero."""

_WIDEST = 128


class Branch:
    """A domain above the leaves. Only its `memo` ever changes.

    Attributes:
        starts: The number of each child's first leaf.
        children: The branches below; none if the children are leaves.
        free: If the children are leaves, a column of their free amounts for each resource.
    """

    __slots__ = ("children", "free", "memo", "starts")

    def __init__(self, starts: Sequence[int], children: tuple["Branch", ...], free: Columns) -> None:
        self.starts = starts
        self.children = children
        self.free = free
        self.memo: dict[object, Any] = {}

    def lowest(self) -> Iterator["Branch"]:
        """The branches, at or below this one, whose children are leaves."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.lowest()

    def most(self, column: int) -> int:
        """The most that any one leaf below has free of a resource."""
        most: int | None = self.memo.get(column)
        if most is None:
            amounts = [each.most(column) for each in self.children] if self.children else self.free[column]
            most = self.memo[column] = max(amounts, default=0)
        return most

    def has_room(self, needs: Needs, leaf: int, count: int) -> bool:
        """Whether so many pods fit one leaf."""
        if self.children:
            return self.children[bisect_right(self.starts, leaf) - 1].has_room(needs, leaf, count)
        return all(self.free[index][leaf - self.starts[0]] >= amount * count for index, amount in needs)

    def taking(self, needs: Needs, leaves: Sequence[int], counts: Sequence[int]) -> "Branch":
        """The branch after each of the sorted `leaves` takes its count of pods; below zero gives back."""
        if not self.children:
            return Branch(self.starts, (), self._columns_taking(needs, leaves, counts))
        children, starts, begin = list(self.children), self.starts, 0
        while begin < len(leaves):
            after = bisect_right(starts, leaves[begin])
            end = bisect_left(leaves, starts[after], begin) if after < len(starts) else len(leaves)
            children[after - 1] = children[after - 1].taking(needs, leaves[begin:end], counts[begin:end])
            begin = end
        return Branch(starts, tuple(children), ())

    def _columns_taking(self, needs: Needs, leaves: Sequence[int], counts: Sequence[int]) -> Columns:
        free, first = list(self.free), self.starts[0]
        taken = [(leaf - first, count) for leaf, count in zip(leaves, counts, strict=True)]
        for index, amount in needs:
            column = list(free[index])
            for position, count in taken:
                column[position] -= amount * count
            free[index] = tuple(column)
        return tuple(free)


def grow(paths: Sequence[Path], free: Columns, levels: int) -> tuple[Branch, tuple[int, ...]]:
    """Build the tree over sorted paths. Returns its root and each level's depth, the root's being 0."""
    if not paths:
        return Branch(range(0), (), free), (1,) * levels
    starts: Sequence[int] = range(len(paths))
    branches: tuple[Branch, ...] = ()
    heights: list[int] = []
    height = 0
    for level in reversed(range(levels)):
        heights.append(height)
        while True:
            sizes = [len(list(run)) for _, run in groupby([paths[start][:level] for start in starts])]
            branches = tuple(
                Branch(starts[run], branches[run], () if branches else tuple(each[run] for each in free))
                for run in _runs(sizes)
            )
            starts = tuple(branch.starts[0] for branch in branches)
            height += 1
            if len(branches) == len(sizes):
                break
    return branches[0], tuple(height - each for each in reversed(heights))


def _runs(sizes: Sequence[int]) -> Iterator[slice]:
    begin = 0
    for size in sizes:
        end = begin + size
        yield from (slice(start, min(start + _WIDEST, end)) for start in range(begin, end, _WIDEST))
        begin = end
