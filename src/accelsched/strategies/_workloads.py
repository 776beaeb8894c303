"""Workloads and traces, sized for the cluster that will take them."""

from collections.abc import Mapping
from functools import partial

import attrs
from hypothesis import strategies as st

from accelsched import quota
from accelsched._checks import check_count
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Gang, PodShape, Toleration
from accelsched.resources import Quantity
from accelsched.strategies._choices import pick
from accelsched.strategies._gang import gangs_of, requests_within

PRIORITIES = pick(0, 1, 2, 3, 3)
_COUNTS = pick(1, 1, 2, 3)


def workloads(cluster: quota.Cluster, name: str = "new") -> st.SearchStrategy[quota.Workload]:
    """Workloads for any of the cluster's queues, of priority 0 to 3, large enough that a few fill it.

    They go through a local queue if there is one, and may tolerate the flavors' taints and ask for the
    levels of their topologies.
    """
    return unnamed(cluster, PRIORITIES).map(lambda each: attrs.evolve(each, name=name))


def traces(cluster: quota.Cluster, *, max_jobs: int = 10) -> st.SearchStrategy[tuple[quota.Arrival, ...]]:
    """Jobs `job-0`, `job-1` and so on, which arrive in the first 6 whole seconds and run for 1 to 8."""
    refuse(check_count(max_jobs, "max_jobs"))
    rows = st.tuples(unnamed(cluster, PRIORITIES), st.integers(0, 6), st.integers(1, 8))
    return st.lists(rows, max_size=max_jobs).map(
        lambda drawn: tuple(
            quota.Arrival(attrs.evolve(workload, name=f"job-{index}"), at, run)
            for index, (workload, at, run) in enumerate(drawn)
        )
    )


def unnamed(cluster: quota.Cluster, priorities: st.SearchStrategy[int]) -> st.SearchStrategy[quota.Workload]:
    """Workloads that the caller has yet to name."""
    if not cluster.queues:
        raise InvalidInputError(Fault("required", "a workload needs a cluster queue to ask", "cluster"))
    largest = _largest_quotas(cluster)
    targets: list[tuple[str, str | None, st.SearchStrategy[Gang]]] = []
    for queue in cluster.queues.values():
        gangs = _gangs(cluster, queue, largest)
        doors = [each for each in cluster.local_queues.values() if each.cluster_queue == queue.name]
        targets += [(each.name, each.namespace, gangs) for each in doors] or [(queue.name, None, gangs)]
    return _workloads(st.sampled_from(targets), priorities)


@st.composite
def _workloads(
    draw: st.DrawFn,
    targets: st.SearchStrategy[tuple[str, str | None, st.SearchStrategy[Gang]]],
    priorities: st.SearchStrategy[int],
) -> quota.Workload:
    queue, namespace, gangs = draw(targets)
    return quota.Workload("", draw(gangs), queue, namespace=namespace, priority=draw(priorities))


def _largest_quotas(cluster: quota.Cluster) -> dict[str, Quantity]:
    largest: dict[str, Quantity] = {}
    owners: list[quota.ClusterQueue | quota.Cohort] = [*cluster.queues.values(), *cluster.cohorts.values()]
    for owner in owners:
        for flavor in (each for group in owner.resource_groups for each in group.flavors):
            for name, given in flavor.resources:
                largest[name] = max(given.nominal, largest.get(name, given.nominal))
    return largest


def _gangs(
    cluster: quota.Cluster, queue: quota.ClusterQueue, largest: Mapping[str, Quantity]
) -> st.SearchStrategy[Gang]:
    flavors = [cluster.flavors[name] for name in queue.flavor_names if name in cluster.flavors]
    topologies = [each for each in cluster.topologies.values() if each.name in {f.topology for f in flavors}]
    room = {name: largest[name] for group in queue.resource_groups for name in group.covered_resources}
    requests = requests_within(room)
    pods = requests.map(PodShape)
    if any(each.node_taints for each in flavors):
        pods |= requests.map(partial(PodShape, tolerations=[Toleration(operator="Exists")]))
    return st.one_of(
        [gangs_of(pods, _COUNTS, levels) for levels in [(), *(each.levels for each in topologies)]]
    )
