"""How much of a unit each domain can hold, memoised on the branches of the tree.

A domain's score is a pair. The second number is the pods that fit. The first is what a search compares
with its need: whole slices or, for workers with a leader, the workers that fit beside the leader, which is
`CANNOT_LEAD` where the leader does not fit.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple, TypeAlias

from accelsched._memo import remember
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import SliceLayer
from accelsched.gang._placement.branches import Branch, Columns, Needs
from accelsched.gang._placement.fleet import Fleet
from accelsched.gang._placement.units import Unit

CANNOT_LEAD = -1
Score: TypeAlias = tuple[int, int]
Spot: TypeAlias = tuple[int, int, int, Branch | None]
"""A domain: its score, the number of its first leaf (which orders paths), and its branch unless a leaf."""


class Tally(NamedTuple):
    """A branch's score, its children's in two lists, and the distinct scores at each depth asked for."""

    room: int
    pods: int
    rooms_below: Sequence[int]
    pods_below: Sequence[int]
    distinct: dict[int, set[Score]]


def fitting(free: Columns, needs: Needs, allowed: bytes) -> list[int]:
    """How many pods fit each leaf."""
    counts = [slots if may else 0 for slots, may in zip(free[0], allowed, strict=True)]
    for index, amount in needs:
        if index:
            counts = [
                n if n * amount <= left else left // amount
                for n, left in zip(counts, free[index], strict=True)
            ]
    return counts if min(counts, default=0) >= 0 else [max(n, 0) for n in counts]


class Scorer:
    """Scores domains for one shape of pod, with its slices or its leader.

    Attributes:
        slice_depth: The depth of the slice level; without slices, that of the leaves.
        steps: For each depth, the number of which a domain's share of the pods must be a multiple.
    """

    def __init__(self, fleet: Fleet, unit: Unit, tolerations: tuple[Toleration, ...]) -> None:
        pod = unit.workers.pod
        nowhere = bytes(len(fleet.paths))
        self._needs = fleet.needs(pod.requests)
        # As in Kueue, the workers' constraints decide which nodes the leader may use.
        allowed = fleet.access(pod, tolerations).allowed
        self._allowed = nowhere if fleet.lacking(pod.requests) else allowed
        self._leader = unit.leader and fleet.needs(unit.leader.pod.requests)
        self._leader_allowed = nowhere if unit.leader and fleet.lacking(unit.leader.pod.requests) else allowed
        self._size = unit.slice_size
        self.slice_depth, self.steps = _slicing(fleet, unit.request.slices)

    def tally(self, branch: Branch, depth: int) -> Tally:
        """The scores of a branch at this depth and of its children."""
        known: Tally | None = branch.memo.get(self)
        return known or remember(branch.memo, self, self._count(branch, depth))

    def _count(self, branch: Branch, depth: int) -> Tally:
        rooms: Sequence[int]
        pods: Sequence[int]
        if branch.children:
            below = [child.memo.get(self) or self.tally(child, depth + 1) for child in branch.children]
            rooms, pods, *_ = zip(*below, strict=True)
        else:
            rooms, pods = self._count_leaves(branch)
        step = self.steps[depth + 1]
        total = sum(pods) if step == 1 else sum([n - n % step for n in pods])
        if self._leader:
            costs = [n - room for room, n in zip(rooms, pods, strict=True) if room != CANNOT_LEAD]
            room = total - min(costs) if costs else CANNOT_LEAD
        else:
            room = sum(rooms) if depth < self.slice_depth else total // self._size
        return Tally(room, total, rooms, pods, {})

    def _count_leaves(self, branch: Branch) -> tuple[list[int], list[int]]:
        run = slice(branch.starts[0], branch.starts[-1] + 1)
        pods = fitting(branch.free, self._needs, self._allowed[run])
        if not self._leader:
            return pods if self._size == 1 else [n // self._size for n in pods], pods
        leads = fitting(branch.free, self._leader, self._leader_allowed[run])
        led = branch.taking(self._leader, branch.starts, [1] * len(pods))
        beside = fitting(led.free, self._needs, self._allowed[run])
        return [n if can else CANNOT_LEAD for n, can in zip(beside, leads, strict=True)], pods

    def distinct(self, branch: Branch, depth: int, target: int) -> set[Score]:
        """The distinct scores of the domains at depth `target` below a branch."""
        tally = self.tally(branch, depth)
        found = tally.distinct.get(target)
        if found is None:
            if depth + 1 == target:
                found = set(zip(tally.rooms_below, tally.pods_below, strict=True))
            else:
                found = set().union(*[self.distinct(child, depth + 1, target) for child in branch.children])
            tally.distinct[target] = found
        return found

    def having(self, branch: Branch, depth: int, target: int, scores: set[Score]) -> Iterator[Spot]:
        """Lazily and by path, the domains at depth `target` below a branch that have one of these scores."""
        if depth + 1 == target:
            yield from [spot for spot in self.spots(branch, depth, target) if spot[:2] in scores]
            return
        for child in branch.children:
            if not scores.isdisjoint(self.distinct(child, depth + 1, target)):
                yield from self.having(child, depth + 1, target, scores)

    def spots(self, branch: Branch, depth: int, target: int) -> Iterator[Spot]:
        """The domains at depth `target` below a branch, by path."""
        parents = [branch]
        for _ in range(depth + 1, target):
            parents = [child for parent in parents for child in parent.children]
        for parent in parents:
            tally = self.tally(parent, target - 1)
            children = parent.children or repeat(None)
            yield from zip(tally.rooms_below, tally.pods_below, parent.starts, children, strict=False)


def scorer_for(fleet: Fleet, unit: Unit, tolerations: tuple[Toleration, ...]) -> Scorer:
    """The one scorer of all the units that score alike, so that they share its memos."""
    pod, leader = unit.workers.pod, unit.leader and unit.leader.pod.requests
    key = (
        pod.requests,
        pod.node_selector,
        pod.affinity,
        pod.tolerations + tolerations,
        leader,
        unit.request.slices,
    )
    known: Scorer | None = fleet.scorers.get(key)
    return known or remember(fleet.scorers, key, Scorer(fleet, unit, tolerations))


def _slicing(fleet: Fleet, layers: tuple[SliceLayer, ...]) -> tuple[int, list[int]]:
    depths = fleet.depths
    steps = [1] * (depths[-1] + 1)
    if not layers:
        return depths[-1], steps
    outermost = fleet.levels.index(layers[0].level)
    for layer in reversed(layers[1:]):
        for depth in depths[outermost + 1 : fleet.levels.index(layer.level) + 1]:
            steps[depth] = layer.size
    return depths[outermost], steps
