"""Kueue's choice of domains for one unit: find where it starts, then share it out level by level."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from accelsched.gang._placement.branches import Branch
from accelsched.gang._placement.scores import CANNOT_LEAD, Scorer, Spot
from accelsched.gang._placement.units import Unit

Shares: TypeAlias = list[tuple[Spot, int]]
_ROOM, _PODS, _PATH, _SCORE = itemgetter(0), itemgetter(1), itemgetter(2), itemgetter(0, 1)


class Choice(NamedTuple):
    """The domains of one level with the slices that each takes, and the one that takes the leader."""

    shares: Shares
    host: Spot | None = None


def search(root: Branch, levels: Mapping[str, int], scorer: Scorer, unit: Unit) -> Choice | None:
    """The leaves with the pods that each takes, or `None` if the unit does not fit.

    Args:
        root: The tree.
        levels: The depth of each level, from the top down.
        scorer: The unit's scorer.
        unit: What to place. The tree has every level that it names.
    """
    request, need = unit.request, unit.workers.count // unit.slice_size
    start = _start(root, levels, scorer, unit, need) if scorer.tally(root, 0).room >= need else None
    if start is None:
        return None
    choice, depth = start
    fill = _fill_led if unit.leader else _fill_best if request.required or request.preferred else _fill_least
    # What each parent was given is forgotten: their children are pooled, and the whole need is filled again.
    for below in [each for each in levels.values() if depth < each <= scorer.slice_depth]:
        parents = sorted((spot for spot, _ in choice.shares), key=_PATH)
        choice = fill([child for spot in parents for child in _children(scorer, spot, depth, below)], need)
        depth = below
    if not request.slices:
        return choice
    shares = [(spot, slices * unit.slice_size) for spot, slices in choice.shares]
    for below in [each for each in levels.values() if each > depth]:
        step = scorer.steps[below]
        shares = [
            each for spot, n in shares for each in _share(_children(scorer, spot, depth, below), n, step)
        ]
        depth = below
    return Choice(shares)


def _start(
    root: Branch, levels: Mapping[str, int], scorer: Scorer, unit: Unit, need: int
) -> tuple[Choice, int] | None:
    """The domains to descend from, and their depth, given that the whole tree has room enough."""
    request, depths = unit.request, list(levels.values())
    if request.required:
        tried = [levels[request.required]]
    elif request.preferred:
        tried = [depth for depth in reversed(depths) if depth <= levels[request.preferred]]
    else:
        tried = [depths[0] if request.slices else depths[-1]]
    for depth in tried:
        if spot := _tightest(root, depth, scorer, need, led=unit.leader is not None):
            return Choice([(spot, need)], spot if unit.leader else None), depth
    if request.required:
        return None
    if request.preferred:
        top = scorer.spots(root, 0, depth)
        return _fill_led(top, need, at_top=True) if unit.leader else _fill_best(top, need), depth
    # The order of `_fill_least`, without a look at every domain of the level.
    scores = sorted(filter(_ROOM, scorer.distinct(root, 0, depth)))
    return _take((spot for each in scores for spot in scorer.having(root, 0, depth, {each})), need), depth


def _children(scorer: Scorer, spot: Spot, depth: int, below: int) -> Iterable[Spot]:
    return scorer.spots(spot[3], depth, below) if spot[3] else ()


def _tightest(root: Branch, depth: int, scorer: Scorer, need: int, *, led: bool) -> Spot | None:
    """The domain with the least room that is enough, then (without a leader) fewest pods, then path."""
    enough = [score for score in scorer.distinct(root, 0, depth) if score[0] >= need]
    if not enough:
        return None
    least = min(enough)
    tied = {each for each in enough if each[0] == least[0]} if led else {least}
    return next(scorer.having(root, 0, depth, tied))


def _fill_least(spots: Iterable[Spot], need: int) -> Choice:
    """Use up the smallest gaps first: least room, then fewest pods, then path."""
    return _take(sorted(filter(_ROOM, spots), key=_SCORE), need)


def _take(order: Iterable[Spot], need: int) -> Choice:
    shares = []
    for spot in order:
        shares.append((spot, min(spot[0], need)))
        need -= spot[0]
        if need <= 0:
            break
    return Choice(shares)


def _fill_best(spots: Iterable[Spot], need: int) -> Choice:
    """Take whole domains by most room, then fewest pods, then path. The rest goes where it fits tightest."""
    order = sorted(spots, key=_PODS)
    order.sort(key=_ROOM, reverse=True)
    shares = []
    for index, spot in enumerate(order):
        if spot[0] >= need:
            shares.append((min([each for each in order[index:] if each[0] >= need], key=_ROOM), need))
            break
        shares.append((spot, spot[0]))
        need -= spot[0]
    return Choice(shares)


def _fill_led(spots: Iterable[Spot], need: int, *, at_top: bool = False) -> Choice:
    """Host the leader in the first domain that can spare the room, and fit the workers around it."""
    pool = list(spots)
    spare = sum(map(_PODS, pool)) - need
    leading = [spot for spot in sorted(pool, key=_PODS, reverse=True) if spot[0] != CANNOT_LEAD]
    order = sorted(leading, key=lambda spot: (-spot[0], spot[2])) if at_top else leading
    host = next(spot for spot in order if spot[1] - spot[0] <= spare)
    if host[0] >= need:
        host = min([host, *(spot for spot in leading if spot[0] >= need)], key=_ROOM)
        return Choice([(host, need)], host)
    others = [(pods, pods, path, branch) for _, pods, path, branch in pool if path != host[2]]
    return Choice([(host, host[0]), *_fill_best(others, need - host[0]).shares], host)


def _share(spots: Iterable[Spot], pods: int, step: int) -> Iterator[tuple[Spot, int]]:
    """Below the slice level, the children with the fewest pods, then by path, take all that they can."""
    for spot in sorted(spots, key=_PODS):
        if taken := min(spot[1] - spot[1] % step, pods):
            yield spot, taken
            pods -= taken
            if not pods:
                return
