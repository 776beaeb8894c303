"""Nodes by topology level, with what is free on each."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from accelsched._frozen import FrozenMap, texts
from accelsched.gang._model import Gang, PodShape
from accelsched.gang._placement.branches import Branch, Columns, grow
from accelsched.gang._placement.leaves import Leaves
from accelsched.gang._placement.nodes import HOSTNAME, Node, Placement
from accelsched.gang._placement.results import Placed
from accelsched.resources import QuantityLike, ResourceMap
from accelsched.resources._internal import resource_map


class NodeTree:
    """An immutable tree of the schedulable nodes that have a label for every level.

    An update returns a new tree that shares all that it does not touch, so it costs as much as the
    placement is large. Two trees are equal if they have the same levels, nodes and free amounts.

    Args:
        levels: Node label keys, from the widest grouping to the narrowest.
        nodes: The nodes, in any order.
    """

    __slots__ = ("_leaves", "_root")

    def __init__(self, levels: Iterable[str], nodes: Iterable[Node]) -> None:
        self._leaves = Leaves(texts(levels), nodes)
        self._root = self._leaves.root

    @property
    def levels(self) -> tuple[str, ...]:
        """The label keys, widest first."""
        return self._leaves.levels

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes that it kept, as they were given, in the order of their paths."""
        return self._leaves.nodes

    def occupy(self, pod: PodShape | Mapping[str, QuantityLike], placement: Placement) -> "NodeTree":
        """The tree with these pods on it, whether or not they fit. Domains that it lacks are passed over.

        Args:
            pod: The shape of each pod, or just its requests.
            placement: Where they are. One by hostname suits any tree whose lowest level is the hostname.
        """
        return self._taking(pod, placement, 1)

    def free(self, pod: PodShape | Mapping[str, QuantityLike], placement: Placement) -> "NodeTree":
        """Undo an `occupy` of the same pods."""
        return self._taking(pod, placement, -1)

    def occupy_gang(self, placed: Placed) -> "NodeTree":
        """The tree with every task group of a placed gang on it."""
        return self._taking_gang(placed.gang, placed.placements, 1)

    def free_gang(self, placed: Placed) -> "NodeTree":
        """Undo an `occupy_gang`."""
        return self._taking_gang(placed.gang, placed.placements, -1)

    def emptied(self) -> "NodeTree":
        """The tree with every `occupy` undone. What each node lists as `used` stays."""
        return _tree(self._leaves, self._leaves.root)

    def available(self) -> FrozenMap[tuple[str, ...], ResourceMap]:
        """What is free in each lowest-level domain, by its path; below zero where it is over-committed.

        A node with no limit on pods starts with 2**31 - 1 of them.
        """
        rows = zip(*self._free(), strict=True)
        free = (ResourceMap.from_amounts(dict(zip(self._leaves.columns, row, strict=True))) for row in rows)
        return FrozenMap(zip(self._leaves.paths, free, strict=True))

    def _holds(self, pod: PodShape, placement: Placement) -> bool:
        """Whether a placement that was made on these nodes still fits them."""
        needs, numbers = self._leaves.needs(pod.requests), self._leaves.numbers
        return all(self._root.has_room(needs, numbers[each.values], each.count) for each in placement.domains)

    def _bare(self) -> "NodeTree":
        return _tree(self._leaves, self._leaves.bare)

    def _taking_gang(self, gang: Gang, placements: Mapping[str, Placement], sign: int) -> "NodeTree":
        tree = self
        for group in gang.groups:
            if group.name in placements:
                tree = tree._taking(group.pod, placements[group.name], sign)
        return tree

    def _taking(
        self, pod: PodShape | Mapping[str, QuantityLike], placement: Placement, sign: int
    ) -> "NodeTree":
        leaves = self._leaves
        needs = leaves.needs(pod.requests if isinstance(pod, PodShape) else resource_map(pod))
        by_host = leaves.by_host and placement.levels[-1] == HOSTNAME
        if not by_host and placement.levels != leaves.levels:
            return self
        number, start = leaves.numbers.get, -1 if by_host else 0
        taken = [
            (leaf, domain.count * sign)
            for domain in placement.domains
            if (leaf := number(domain.values[start:])) is not None
        ]
        if not taken:
            return self
        numbers, counts = zip(*sorted(taken), strict=True)
        return _tree(leaves, self._root.taking(needs, numbers, counts))

    def _free(self) -> Columns:
        parts = zip(*(branch.free for branch in self._root.lowest()), strict=True)
        return tuple(tuple(chain.from_iterable(column)) for column in parts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NodeTree):
            return NotImplemented
        alike = (self.levels, self.nodes) == (other.levels, other.nodes)
        return alike and (self._root is other._root or self._free() == other._free())

    def __hash__(self) -> int:
        return hash((self.levels, self._free()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.levels, self.nodes, self._free())

    def __repr__(self) -> str:
        return f"<NodeTree of {len(self.nodes)} nodes by {', '.join(self.levels)}>"


def _tree(leaves: Leaves, root: Branch) -> NodeTree:
    tree = object.__new__(NodeTree)
    tree._leaves, tree._root = leaves, root
    return tree


def _restored(levels: tuple[str, ...], nodes: tuple[Node, ...], free: Columns) -> NodeTree:
    leaves = Leaves(levels, nodes)
    return _tree(leaves, grow(leaves.paths, free, len(levels))[0])
