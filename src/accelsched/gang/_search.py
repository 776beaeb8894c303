"""Kueue's choice of domains for one unit: find where it starts, then share it out level by level."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from accelsched.gang._branches import Branch
from accelsched.gang._scores import CANNOT_LEAD, Scorer, Spot
from accelsched.gang._units import Unit

Shares: TypeAlias = list[tuple[Spot, int]]
_ROOM, _PODS, _PATH = itemgetter(0), itemgetter(1), itemgetter(2)


class Choice(NamedTuple):
    """The domains of one level with the slices that each takes, and the one that takes the leader."""

    shares: Shares
    host: Spot | None = None


def search(root: Branch, levels: dict[str, int], scorer: Scorer, unit: Unit) -> Choice | None:
    """The leaves with the pods that each takes, or `None` if the unit does not fit.

    Args:
        levels: The depth of each level, from the top down.
    """
    request, depths = unit.request, list(levels.values())
    need = unit.workers.count // unit.slice_size
    if scorer.tally(root, 0).room < need:
        return None
    fill: Callable[[Iterable[Spot], int], Choice]
    if level := request.required or request.preferred:
        fill = _fill_led if unit.leader else _fill_best
        tried = [depth for depth in reversed(depths) if depth <= levels[level]]
    else:
        fill = _fill_least
        tried = [depths[0] if request.slices else depths[-1]]

    for depth in tried:
        if spot := _tightest(root, depth, scorer, need, led=unit.leader is not None):
            choice = Choice([(spot, need)], spot if unit.leader else None)
            break
        if request.required:
            return None
    else:
        everywhere = scorer.spots(root, 0, depth)
        choice = _fill_led(everywhere, need, at_top=True) if unit.leader else fill(everywhere, need)

    # What each parent was given is forgotten: their children are pooled, and the whole need is filled again.
    for below in [each for each in depths if depth < each <= scorer.slice_depth]:
        parents = sorted((spot for spot, _ in choice.shares), key=_PATH)
        choice = fill([child for spot in parents for child in _children(scorer, spot, depth, below)], need)
        depth = below
    if not request.slices:
        return choice
    shares = [(spot, slices * unit.slice_size) for spot, slices in choice.shares]
    for below in [each for each in depths if each > depth]:
        step = scorer.steps[below]
        shares = [
            each for spot, n in shares for each in _share(_children(scorer, spot, depth, below), n, step)
        ]
        depth = below
    return Choice(shares)


def _children(scorer: Scorer, spot: Spot, depth: int, below: int) -> Iterable[Spot]:
    return scorer.spots(spot[3], depth, below) if spot[3] else ()


def _tightest(root: Branch, depth: int, scorer: Scorer, need: int, *, led: bool) -> Spot | None:
    """The domain with the least room that is enough, then (without a leader) fewest pods, then path."""
    enough = [score for score in scorer.distinct(root, 0, depth) if score[0] >= need]
    if not enough:
        return None
    least = min(enough)
    return scorer.first(root, depth, {each for each in enough if each[0] == least[0]} if led else {least})


def _fill_least(spots: Iterable[Spot], need: int) -> Choice:
    """Use up the smallest gaps first: least room, then fewest pods, then path."""
    order = sorted(filter(_ROOM, spots), key=_PODS)
    order.sort(key=_ROOM)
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
