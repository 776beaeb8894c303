"""How many pods each domain can hold. The counts are kept on the branches of the tree, and reused.

A domain's score is the pair `(room, pods)`. `pods` is how many pods fit. `room` is what the search compares
with its need: the number of whole slices that fit or, for workers with a leader, the number of workers that
fit beside the leader. It is `CANNOT_LEAD` where the leader does not fit.
"""

import functools
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple, TypeAlias

from accelsched._memo import remember
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import SliceLayer
from accelsched.gang._placement.branches import Branch, Columns, Needs
from accelsched.gang._placement.groups import PodSetGroup
from accelsched.gang._placement.leaves import Leaves

CANNOT_LEAD = -1
Score: TypeAlias = tuple[int, int]
ScoredDomain: TypeAlias = tuple[int, int, int, Branch | None]
"""`(room, pods, first leaf, branch)`. The first leaf orders domains by path; a leaf has no branch."""


class Tally(NamedTuple):
    """A branch's own score, its children's scores, and the set of scores found at each depth below it."""

    room: int
    pods: int
    rooms_below: Sequence[int]
    pods_below: Sequence[int]
    distinct: dict[int, set[Score]]


@functools.cache
def _no_room(children: int, depths: int) -> Tally:
    zeros = (0,) * children
    return Tally(0, 0, zeros, zeros, {depth: {(0, 0)} for depth in range(depths)})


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

    def __init__(self, leaves: Leaves, pod_sets: PodSetGroup, tolerations: tuple[Toleration, ...]) -> None:
        pod = pod_sets.workers.pod
        nowhere = bytes(len(leaves.paths))
        self._needs = leaves.needs(pod.requests)
        # As in Kueue, the workers' constraints decide which nodes the leader may use.
        allowed = leaves.access(pod, tolerations).allowed
        self._allowed = nowhere if leaves.lacking(pod.requests) else allowed
        self._leader = pod_sets.leader and leaves.needs(pod_sets.leader.pod.requests)
        self._leader_allowed = (
            nowhere if pod_sets.leader and leaves.lacking(pod_sets.leader.pod.requests) else allowed
        )
        self._most = leaves.most_scorers
        self._scarcest = min(self._needs, key=lambda need: leaves.root.most(need[0]) // need[1])
        self._size = pod_sets.slice_size
        self.slice_depth, self.steps = _slicing(leaves, pod_sets.request.slices)

    def tally(self, branch: Branch, depth: int) -> Tally:
        """The scores of a branch at this depth and of its children."""
        known: Tally | None = branch.memo.get(self)
        if known is None:
            column, amount = self._scarcest
            is_full = branch.most(column) < amount and not self._leader  # As most are in a busy cluster.
            known = _no_room(len(branch.starts), len(self.steps)) if is_full else self._count(branch, depth)
            remember(branch.memo, self, known, self._most)
        return known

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

    def having(self, branch: Branch, depth: int, target: int, scores: set[Score]) -> Iterator[ScoredDomain]:
        """Lazily and by path, the domains at depth `target` below a branch that have one of these scores."""
        if depth + 1 == target:
            yield from [domain for domain in self.domains(branch, depth, target) if domain[:2] in scores]
            return
        for child in branch.children:
            if not scores.isdisjoint(self.distinct(child, depth + 1, target)):
                yield from self.having(child, depth + 1, target, scores)

    def domains(self, branch: Branch, depth: int, target: int) -> Iterator[ScoredDomain]:
        """The domains at depth `target` below a branch, by path."""
        parents = [branch]
        for _ in range(depth + 1, target):
            parents = [child for parent in parents for child in parent.children]
        for parent in parents:
            tally = self.tally(parent, target - 1)
            children = parent.children or repeat(None)
            yield from zip(tally.rooms_below, tally.pods_below, parent.starts, children, strict=False)


def scorer_for(leaves: Leaves, pod_sets: PodSetGroup, tolerations: tuple[Toleration, ...]) -> Scorer:
    """Return the scorer for a pod set group. Groups with the same pods share one, and so share its counts."""
    pod, leader = pod_sets.workers.pod, pod_sets.leader and pod_sets.leader.pod.requests
    key = (
        pod.requests,
        pod.node_selector,
        pod.affinity,
        pod.tolerations + tolerations,
        leader,
        pod_sets.request.slices,
    )
    known: Scorer | None = leaves.scorers.get(key)
    return known or remember(leaves.scorers, key, Scorer(leaves, pod_sets, tolerations), leaves.most_scorers)


def _slicing(leaves: Leaves, layers: tuple[SliceLayer, ...]) -> tuple[int, list[int]]:
    depths = leaves.depths
    steps = [1] * (depths[-1] + 1)
    if not layers:
        return depths[-1], steps
    outermost = leaves.levels.index(layers[0].level)
    for layer in reversed(layers[1:]):
        for depth in depths[outermost + 1 : leaves.levels.index(layer.level) + 1]:
            steps[depth] = layer.size
    return depths[outermost], steps
