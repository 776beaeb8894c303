"""How much room a tree has for a shape of pod, and what takes away the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping

from accelsched._memo import remember
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import PodShape, TaskGroup
from accelsched.gang._placement.branches import Branch, Needs
from accelsched.gang._placement.groups import PodSetGroup
from accelsched.gang._placement.leaves import Leaves
from accelsched.gang._placement.results import Exclusion, Room, Unplaced
from accelsched.gang._placement.scores import CANNOT_LEAD, Scorer, scorer_for
from accelsched.gang._placement.tree import NodeTree
from accelsched.resources import QuantityLike


def largest_gangs(
    tree: NodeTree, pod: PodShape | Mapping[str, QuantityLike], *, tolerations: Iterable[Toleration] = ()
) -> tuple[Room, ...]:
    """The most pods of a shape that fit now: on all the nodes, then in one domain of each level in turn."""
    levels = (None, *tree.levels)
    pod_sets = PodSetGroup(TaskGroup("main", 1, pod))
    if not tree.nodes:
        return tuple(Room(level, 0) for level in levels)
    scorer = scorer_for(tree._leaves, pod_sets, tuple(tolerations))
    return tuple(_most(tree, scorer, level) for level in levels)


def shortfall(tree: NodeTree, pod_sets: PodSetGroup, tolerations: tuple[Toleration, ...]) -> Unplaced:
    """Describe a pod set group that the tree cannot take."""
    names, count, size = (
        tuple(group.name for group in pod_sets.groups),
        pod_sets.workers.count,
        pod_sets.slice_size,
    )
    level = pod_sets.request.required
    if fault := pod_sets.level_fault(tree.levels):
        return Unplaced(names, *fault, count, slice_size=size, nodes=len(tree.nodes))
    if not tree.nodes:
        return Unplaced(names, "no-nodes", level, count, slice_size=size)
    scorer = scorer_for(tree._leaves, pod_sets, tolerations)
    best, anywhere = _most(tree, scorer, level), _most(tree, scorer, None)
    return Unplaced(
        names,
        "no-room",
        level,
        count,
        fit=max(best.count, 0) * size,
        best=best.domain,
        fit_anywhere=max(anywhere.count, 0) * size,
        slice_size=size,
        leader_fits=anywhere.count != CANNOT_LEAD if pod_sets.leader else None,
        nodes=len(tree.nodes),
        excluded=_excluded(tree, pod_sets.workers.pod, tolerations),
    )


def _most(tree: NodeTree, scorer: Scorer, level: str | None) -> Room:
    leaves, root = tree._leaves, tree._root
    if level is None:
        return Room(None, scorer.tally(root, 0).room)
    index = leaves.levels.index(level)
    scores = scorer.distinct(root, 0, leaves.depths[index])
    most = max(scores)[0]
    if most <= 0:
        return Room(level, most)
    domain = next(
        scorer.having(root, 0, leaves.depths[index], {score for score in scores if score[0] == most})
    )
    return Room(level, most, leaves.paths[domain[2]][: index + 1])


def _excluded(tree: NodeTree, pod: PodShape, tolerations: tuple[Toleration, ...]) -> tuple[Exclusion, ...]:
    leaves = tree._leaves
    allowed, barred = leaves.access(pod, tolerations)
    if name := leaves.lacking(pod.requests):
        short = Counter({name: len(leaves.nodes) - sum(each.nodes for each in barred)})
    else:
        short = _short(leaves, tree._root, leaves.needs(pod.requests), allowed)
    most_first = sorted(short.items(), key=lambda item: (-item[1], item[0]))
    return (*barred, *(Exclusion("resource", name, nodes) for name, nodes in most_first if nodes))


def _short(leaves: Leaves, branch: Branch, needs: Needs, allowed: bytes) -> Counter[str]:
    """The allowed nodes without room for one pod, by the first resource that they lack."""
    short: Counter[str] | None = branch.memo.get((needs, allowed))
    if short is not None:
        return short
    short = Counter()
    for child in branch.children:
        if below := _short(leaves, child, needs, allowed):
            short.update(below)
    if not branch.children:
        first, names = branch.starts[0], list(leaves.columns)
        left = [leaf for leaf in branch.starts if allowed[leaf]]
        for index, amount in needs:
            free = branch.free[index]
            if min(free) < amount:
                short[names[index]] = sum([len(leaves.members[n]) for n in left if free[n - first] < amount])
                left = [leaf for leaf in left if free[leaf - first] >= amount]
    return remember(branch.memo, (needs, allowed), short)
