"""Kueue's choice of domains for a pod set group: pick the top ones, then divide the pods level by level."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from accelsched.gang._placement.branches import Branch
from accelsched.gang._placement.groups import PodSetGroup
from accelsched.gang._placement.scores import CANNOT_LEAD, ScoredDomain, Scorer

Shares: TypeAlias = list[tuple[ScoredDomain, int]]
_ROOM, _PODS, _PATH, _SCORE = itemgetter(0), itemgetter(1), itemgetter(2), itemgetter(0, 1)


class Choice(NamedTuple):
    """The domains of one level with the slices that each takes, and the one that takes the leader."""

    shares: Shares
    host: ScoredDomain | None = None


def search(root: Branch, levels: Mapping[str, int], scorer: Scorer, pod_sets: PodSetGroup) -> Choice | None:
    """The leaves with the pods that each takes, or `None` if the pods do not fit.

    Args:
        root: The tree.
        levels: The depth of each level, from the top down.
        scorer: The scorer for its pods.
        pod_sets: What to place. The tree has every level that it names.
    """
    request, need = pod_sets.request, pod_sets.workers.count // pod_sets.slice_size
    start = _start(root, levels, scorer, pod_sets, need) if scorer.tally(root, 0).room >= need else None
    if start is None:
        return None
    choice, depth = start
    fill = (
        _fill_led if pod_sets.leader else _fill_best if request.required or request.preferred else _fill_least
    )
    # As in Kueue, each level divides the whole need afresh among the children of all the chosen domains.
    for below in [each for each in levels.values() if depth < each <= scorer.slice_depth]:
        parents = sorted((domain for domain, _ in choice.shares), key=_PATH)
        choice = fill(
            [child for domain in parents for child in _children(scorer, domain, depth, below)], need
        )
        depth = below
    if not request.slices:
        return choice
    shares = [(domain, slices * pod_sets.slice_size) for domain, slices in choice.shares]
    for below in [each for each in levels.values() if each > depth]:
        step = scorer.steps[below]
        shares = [
            each for domain, n in shares for each in _share(_children(scorer, domain, depth, below), n, step)
        ]
        depth = below
    return Choice(shares)


def _start(
    root: Branch, levels: Mapping[str, int], scorer: Scorer, pod_sets: PodSetGroup, need: int
) -> tuple[Choice, int] | None:
    """The domains to descend from, and their depth, given that the whole tree has room enough."""
    request, depths = pod_sets.request, list(levels.values())
    if request.required:
        tried = [levels[request.required]]
    elif request.preferred:
        tried = [depth for depth in reversed(depths) if depth <= levels[request.preferred]]
    else:
        tried = [depths[0] if request.slices else depths[-1]]
    for depth in tried:
        if domain := _tightest(root, depth, scorer, need, led=pod_sets.leader is not None):
            return Choice([(domain, need)], domain if pod_sets.leader else None), depth
    if request.required:
        return None
    if request.preferred:
        top = scorer.domains(root, 0, depth)
        return _fill_led(top, need, at_top=True) if pod_sets.leader else _fill_best(top, need), depth
    # The order of `_fill_least`, without a look at every domain of the level.
    scores = sorted(filter(_ROOM, scorer.distinct(root, 0, depth)))
    return _take((domain for each in scores for domain in scorer.having(root, 0, depth, {each})), need), depth


def _children(scorer: Scorer, domain: ScoredDomain, depth: int, below: int) -> Iterable[ScoredDomain]:
    return scorer.domains(domain[3], depth, below) if domain[3] else ()


def _tightest(root: Branch, depth: int, scorer: Scorer, need: int, *, led: bool) -> ScoredDomain | None:
    """Pick the domain with the least room that is enough. Ties go to fewer pods unless led, then by path."""
    enough = [score for score in scorer.distinct(root, 0, depth) if score[0] >= need]
    if not enough:
        return None
    least = min(enough)
    tied = {each for each in enough if each[0] == least[0]} if led else {least}
    return next(scorer.having(root, 0, depth, tied))


def _fill_least(domains: Iterable[ScoredDomain], need: int) -> Choice:
    """Fill the domains with the least room first. Ties go to the one that holds fewer pods, then by path."""
    return _take(sorted(filter(_ROOM, domains), key=_SCORE), need)


def _take(order: Iterable[ScoredDomain], need: int) -> Choice:
    shares = []
    for domain in order:
        shares.append((domain, min(domain[0], need)))
        need -= domain[0]
        if need <= 0:
            break
    return Choice(shares)


def _fill_best(domains: Iterable[ScoredDomain], need: int) -> Choice:
    """Fill the domains with the most room first, until one can hold all the rest: then take the tightest."""
    order = sorted(domains, key=_PODS)
    order.sort(key=_ROOM, reverse=True)
    shares = []
    for index, domain in enumerate(order):
        if domain[0] >= need:
            shares.append((min([each for each in order[index:] if each[0] >= need], key=_ROOM), need))
            break
        shares.append((domain, domain[0]))
        need -= domain[0]
    return Choice(shares)


def _fill_led(domains: Iterable[ScoredDomain], need: int, *, at_top: bool = False) -> Choice:
    """Host the leader in the first domain that can spare the room, and fit the workers around it."""
    pool = list(domains)
    spare = sum(map(_PODS, pool)) - need
    leading = [domain for domain in sorted(pool, key=_PODS, reverse=True) if domain[0] != CANNOT_LEAD]
    order = sorted(leading, key=lambda domain: (-domain[0], domain[2])) if at_top else leading
    host = next(domain for domain in order if domain[1] - domain[0] <= spare)
    if host[0] >= need:
        host = min([host, *(domain for domain in leading if domain[0] >= need)], key=_ROOM)
        return Choice([(host, need)], host)
    others = [(pods, pods, path, branch) for _, pods, path, branch in pool if path != host[2]]
    return Choice([(host, host[0]), *_fill_best(others, need - host[0]).shares], host)


def _share(domains: Iterable[ScoredDomain], pods: int, step: int) -> Iterator[tuple[ScoredDomain, int]]:
    """Divide pods below the slice level: fill the children one by one, the one with least room first."""
    for domain in sorted(domains, key=_PODS):
        if taken := min(domain[1] - domain[1] % step, pods):
            yield domain, taken
            pods -= taken
            if not pods:
                return
