"""Clusters in use."""

from collections.abc import Iterator
from itertools import count
from typing import TypeVar

import attrs
from hypothesis import strategies as st

from accelsched import quota
from accelsched._checks import check_count
from accelsched.errors import refuse
from accelsched.strategies._choices import pick
from accelsched.strategies._cohorts import cohort_trees, spelled_out
from accelsched.strategies._workloads import PRIORITIES, unnamed

Owner = TypeVar("Owner", quota.ClusterQueue, quota.Cohort)

_ANOTHER = pick(False, *[True] * 19)
_COPY = pick(False, *[True] * 6)
_RUNNING_PRIORITIES = pick(0, 0, 0, 1, 1, 2, 3)


def clusters(
    base: quota.Cluster | st.SearchStrategy[quota.Cluster] | None = None,
    /,
    *,
    max_running: int = 16,
    max_waiting: int = 3,
    allow_overcommit: bool = False,
) -> st.SearchStrategy[quota.Cluster]:
    """Clusters with workloads `running-N`, each admitted by `decide`, and `waiting-N`, not yet tried.

    Args:
        base: The cluster to add them to, or a strategy for it. The default is `cohort_trees()`.
        allow_overcommit: Whether quotas may then be lowered, so that more runs than they allow.
    """
    refuse([*check_count(max_running, "max_running"), *check_count(max_waiting, "max_waiting")])
    bases = cohort_trees() if base is None else st.just(base) if isinstance(base, quota.Cluster) else base
    return _clusters(bases, max_running, max_waiting, allow_overcommit)


@st.composite
def _clusters(
    draw: st.DrawFn,
    bases: st.SearchStrategy[quota.Cluster],
    max_running: int,
    max_waiting: int,
    allow_overcommit: bool,
) -> quota.Cluster:
    cluster = draw(bases)
    waiting = draw(st.lists(unnamed(cluster, PRIORITIES), max_size=max_waiting))
    running, names, room = unnamed(cluster, _RUNNING_PRIORITIES), _names(cluster, "running"), max_running
    for _ in range(2 * len(cluster.queues) + 1):
        if not (room and draw(_ANOTHER)):
            break
        # Copies fill a queue with few draws. Each costs one, so that shrinking prefers fewer of them.
        workload = draw(running)
        while room and isinstance(decision := quota.decide(cluster, workload), quota.Admit):
            cluster = cluster.reserve(attrs.evolve(workload, name=next(names)), decision.assignment)
            room -= 1
            if not draw(_COPY):
                break
    names = _names(cluster, "waiting")
    cluster = cluster.submit(*(attrs.evolve(each, name=next(names)) for each in waiting))
    if allow_overcommit and draw(pick(False, True, True, True)):
        queues = [_lowered(each, draw(pick(2, 4, 1))) for each in cluster.queues.values()]
        cluster = cluster.replace(*queues, *(_lowered(each, 2) for each in cluster.cohorts.values()))
    return draw(spelled_out(cluster))


def _names(cluster: quota.Cluster, prefix: str) -> Iterator[str]:
    taken = {each.workload.name for each in cluster.running.values()}
    taken.update(each.name for each in cluster.waiting.values())
    return (name for index in count() if (name := f"{prefix}-{index}") not in taken)


def _lowered(owner: Owner, divisor: int) -> Owner:
    def lower(given: quota.Quota) -> quota.Quota:
        lending = given.lending_limit and given.lending_limit.units // divisor
        return attrs.evolve(given, nominal=given.nominal.units // divisor, lending_limit=lending)

    quotas = {
        flavor.name: {name: lower(given) for name, given in flavor.resources}
        for group in owner.resource_groups
        for flavor in group.flavors
    }
    return attrs.evolve(owner, resource_groups=quotas)
