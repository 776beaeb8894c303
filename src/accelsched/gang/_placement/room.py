"""How much room a tree has for a shape of pod, and what takes away the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping

from accelsched._memo import remember
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import PodShape, TaskGroup
from accelsched.gang._placement.branches import Branch, Needs
from accelsched.gang._placement.fleet import Fleet
from accelsched.gang._placement.results import Exclusion, Room, Unplaced
from accelsched.gang._placement.scores import CANNOT_LEAD, Scorer, scorer_for
from accelsched.gang._placement.tree import NodeTree
from accelsched.gang._placement.units import Unit
from accelsched.resources import QuantityLike


def largest_gangs(
    tree: NodeTree, pod: PodShape | Mapping[str, QuantityLike], *, tolerations: Iterable[Toleration] = ()
) -> tuple[Room, ...]:
    """The most pods of a shape that fit now: on all the nodes, then in one domain of each level in turn."""
    levels = (None, *tree.levels)
    unit = Unit(TaskGroup("main", 1, pod))
    if not tree.nodes:
        return tuple(Room(level, 0) for level in levels)
    scorer = scorer_for(tree._fleet, unit, tuple(tolerations))
    return tuple(_most(tree, scorer, level) for level in levels)


def shortfall(tree: NodeTree, unit: Unit, tolerations: tuple[Toleration, ...]) -> Unplaced:
    """Describe a unit that the tree cannot take."""
    names, count, size = tuple(group.name for group in unit.groups), unit.workers.count, unit.slice_size
    level = unit.request.required
    if misfit := unit.misfit(tree.levels):
        return Unplaced(names, *misfit, count, slice_size=size, nodes=len(tree.nodes))
    if not tree.nodes:
        return Unplaced(names, "no-nodes", level, count, slice_size=size)
    scorer = scorer_for(tree._fleet, unit, tolerations)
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
        leader_fits=anywhere.count != CANNOT_LEAD if unit.leader else None,
        nodes=len(tree.nodes),
        excluded=_excluded(tree, unit.workers.pod, tolerations),
    )


def _most(tree: NodeTree, scorer: Scorer, level: str | None) -> Room:
    fleet, root = tree._fleet, tree._root
    if level is None:
        return Room(None, scorer.tally(root, 0).room)
    index = fleet.levels.index(level)
    scores = scorer.distinct(root, 0, fleet.depths[index])
    most = max(scores)[0]
    if most <= 0:
        return Room(level, most)
    spot = next(scorer.having(root, 0, fleet.depths[index], {score for score in scores if score[0] == most}))
    return Room(level, most, fleet.paths[spot[2]][: index + 1])


def _excluded(tree: NodeTree, pod: PodShape, tolerations: tuple[Toleration, ...]) -> tuple[Exclusion, ...]:
    fleet = tree._fleet
    allowed, barred = fleet.access(pod, tolerations)
    if name := fleet.lacking(pod.requests):
        short = Counter({name: len(fleet.nodes) - sum(each.nodes for each in barred)})
    else:
        short = _short(fleet, tree._root, fleet.needs(pod.requests), allowed)
    return (*barred, *(Exclusion("resource", name, nodes) for name, nodes in short.most_common() if nodes))


def _short(fleet: Fleet, branch: Branch, needs: Needs, allowed: bytes) -> Counter[str]:
    """The allowed nodes without room for one pod, by the first resource that they lack."""
    short: Counter[str] | None = branch.memo.get((needs, allowed))
    if short is not None:
        return short
    short = Counter()
    for child in branch.children:
        if below := _short(fleet, child, needs, allowed):
            short.update(below)
    if not branch.children:
        first, names = branch.starts[0], list(fleet.columns)
        leaves = [leaf for leaf in branch.starts if allowed[leaf]]
        for index, amount in needs:
            free = branch.free[index]
            if min(free) < amount:
                short[names[index]] = sum([len(fleet.leaves[n]) for n in leaves if free[n - first] < amount])
                leaves = [leaf for leaf in leaves if free[leaf - first] >= amount]
    return remember(branch.memo, (needs, allowed), short)
