"""Clusters, and workloads and traces for them. Quotas are a few units, so that a few workloads fill them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Any, TypeVar

import attrs
from hypothesis import strategies as st

from accelsched import quota
from accelsched._checks import check_count
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Gang, PodShape, Toleration, Topology
from accelsched.resources import Quantity
from accelsched.strategies._gang import GPU, gangs_of, node_trees, requests_within
from accelsched.strategies._resources import pick

Owner = TypeVar("Owner", quota.ClusterQueue, quota.Cohort)

_PRIORITIES = pick(0, 1, 2, 3, 3)
_COUNTS = pick(1, 1, 2, 3)
_NEARLY_ALWAYS = pick(False, *[True] * 19)
_MOSTLY = pick(False, *[True] * 6)
_RUNNING_PRIORITIES = pick(0, 0, 0, 1, 1, 2, 3)
_PARTS = "queues flavors cohorts local_queues checks namespaces topologies nodes running waiting"
_RESOURCES = pick(("cpu",), ("cpu",), ("cpu", GPU))
_FLAVORS = pick(("on-demand",), ("on-demand",), ("on-demand", "spot"))
_NOMINALS = pick(4, 4, 4, 2, 2, 6, 8, 0)
_BORROWING = pick(None, None, None, None, 0, 2, 4)
_HALVES_LENT = pick(None, None, None, None, 0, 1)
_WITHIN_QUEUE: st.SearchStrategy[Any] = pick(
    "Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"
)
_RECLAIM: st.SearchStrategy[Any] = pick("Never", "Any", "Any", "Any", "LowerPriority")
_STRATEGIES: st.SearchStrategy[Any] = pick("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO")
_WEIGHTS = pick(1, 1, 1, 2, 0)
_FUNGIBILITIES = pick(
    quota.Fungibility(),
    quota.Fungibility(when_can_preempt="MayStopSearch"),
    quota.Fungibility(when_can_borrow="TryNextFlavor"),
    quota.Fungibility(when_can_borrow="TryNextFlavor", preference="PreemptionOverBorrowing"),
)


def cohort_trees(
    *, max_queues: int = 4, max_cohorts: int = 3, topology: bool = False, usage_order: bool = False
) -> st.SearchStrategy[quota.Cluster]:
    """Clusters with no workloads: a tree of cohorts, and queues in or outside it, under every policy.

    Args:
        topology: Whether the first flavor places its pods on `node_trees`.
        usage_order: Whether admission fair sharing is on, with two or three local queues for each queue.
    """
    refuse([*check_count(max_queues, "max_queues", 1), *check_count(max_cohorts, "max_cohorts", 1)])
    trees = _trees(max_queues, max_cohorts)
    trees = trees.flatmap(_by_usage) if usage_order else trees
    return (trees.flatmap(_on_nodes) if topology else trees).flatmap(_printable)


def _printable(cluster: quota.Cluster) -> st.SearchStrategy[quota.Cluster]:
    """The same cluster, rebuilt by `st.builds` so that Hypothesis prints all of it when a test fails."""
    parts = {name: st.just([*held.values()]) for name in _PARTS.split() if (held := getattr(cluster, name))}
    return st.builds(quota.Cluster, settings=st.just(cluster.settings), **{"flavors": st.just([]), **parts})


@st.composite
def _trees(draw: st.DrawFn, max_queues: int, max_cohorts: int) -> quota.Cluster:
    flavors, resources = draw(_FLAVORS), draw(_RESOURCES)
    cohorts: list[quota.Cohort] = []
    while not cohorts or (len(cohorts) < max_cohorts and draw(st.booleans())):
        parent = draw(st.sampled_from(cohorts)).name if cohorts else None
        own = draw(_quotas(flavors, resources, bool(parent))) if draw(pick(False, False, False, True)) else {}
        cohorts.append(quota.Cohort(f"cohort-{len(cohorts)}", own, parent=parent, weight=draw(_WEIGHTS)))
    homes = pick(*[each.name for each in cohorts] * 8, None)
    queues: list[quota.ClusterQueue] = []
    # A flag before each item, rather than a count, lets shrinking delete any one of them.
    while not queues or (
        len(queues) < max_queues and draw(_NEARLY_ALWAYS if len(queues) == 1 else st.booleans())
    ):
        cohort = draw(homes)
        queue = quota.ClusterQueue(
            f"queue-{len(queues)}",
            draw(_quotas(flavors, resources, bool(cohort))),
            cohort=cohort,
            strategy=draw(_STRATEGIES),
            preemption=draw(_preemptions()),
            fungibility=draw(_FUNGIBILITIES),
            weight=draw(_WEIGHTS),
        )
        queues.append(queue)
    return quota.Cluster(queues, cohorts=cohorts, settings=quota.Settings(fair_sharing=draw(st.booleans())))


@st.composite
def _quotas(
    draw: st.DrawFn, flavors: Sequence[str], resources: Sequence[str], shares: bool
) -> dict[str, dict[str, quota.Quota]]:
    def one() -> quota.Quota:
        nominal = draw(_NOMINALS)
        borrowing, halves = (draw(_BORROWING), draw(_HALVES_LENT)) if shares else (None, None)
        lending = None if halves is None else nominal * halves // 2
        return quota.Quota(nominal, borrowing_limit=borrowing, lending_limit=lending)

    return {flavor: {name: one() for name in resources} for flavor in flavors}


@st.composite
def _preemptions(draw: st.DrawFn) -> quota.Preemption:
    within, reclaim = draw(_WITHIN_QUEUE), draw(_RECLAIM)
    borrows = reclaim != "Never" and draw(st.booleans())
    return quota.Preemption(
        within_queue=within,
        reclaim_within_cohort=reclaim,
        borrow_within_cohort="LowerPriority" if borrows else "Never",
        max_priority_threshold=draw(pick(None, None, 0, 1, 2)) if borrows else None,
    )


@st.composite
def _on_nodes(draw: st.DrawFn, cluster: quota.Cluster) -> quota.Cluster:
    tree = draw(node_trees(max_nodes=6))
    flavor = quota.Flavor("on-demand", node_labels={"example.com/pool": "main"}, topology="racks")
    return cluster.add(Topology("racks", tree.levels), *tree.nodes).replace(flavor)


@st.composite
def _by_usage(draw: st.DrawFn, cluster: quota.Cluster) -> quota.Cluster:
    local_queues = [
        quota.LocalQueue(
            f"{queue}-{index}", queue, weight=draw(_WEIGHTS), consumed={"cpu": draw(pick(0, 0, 1, 4))}
        )
        for queue in cluster.queues
        for index in range(draw(pick(2, 2, 3)))
    ]
    queues = [attrs.evolve(each, usage_based=draw(_NEARLY_ALWAYS)) for each in cluster.queues.values()]
    usage = quota.AdmissionFairSharing(draw(pick(3600, 3600, 3600, 0)), 3600)
    settings = attrs.evolve(cluster.settings, admission_fair_sharing=usage)
    return cluster.add(*local_queues).replace(*queues, settings)


def workloads(cluster: quota.Cluster, name: str = "new") -> st.SearchStrategy[quota.Workload]:
    """Workloads for any of the cluster's queues, of priority 0 to 3, large enough that a few fill it.

    They go through a local queue if there is one, and may tolerate the flavors' taints and ask for the
    levels of their topologies.
    """
    return _unnamed(cluster, _PRIORITIES).map(lambda each: attrs.evolve(each, name=name))


def traces(cluster: quota.Cluster, *, max_jobs: int = 10) -> st.SearchStrategy[tuple[quota.Arrival, ...]]:
    """Jobs `job-0`, `job-1` and so on, which arrive in the first 6 whole seconds and run for 1 to 8."""
    refuse(check_count(max_jobs, "max_jobs"))
    rows = st.tuples(_unnamed(cluster, _PRIORITIES), st.integers(0, 6), st.integers(1, 8))
    return st.lists(rows, max_size=max_jobs).map(
        lambda drawn: tuple(
            quota.Arrival(attrs.evolve(workload, name=f"job-{index}"), at, run)
            for index, (workload, at, run) in enumerate(drawn)
        )
    )


def _unnamed(cluster: quota.Cluster, priorities: st.SearchStrategy[int]) -> st.SearchStrategy[quota.Workload]:
    """Workloads that the caller has yet to name."""
    if not cluster.queues:
        raise InvalidInputError(Fault("required", "a workload needs a cluster queue to ask", "cluster"))
    largest = _largest_quotas(cluster)
    targets: list[tuple[str, str | None, st.SearchStrategy[Gang]]] = []
    for queue in cluster.queues.values():
        gangs = _gangs(cluster, queue, largest)
        local_queues = [each for each in cluster.local_queues.values() if each.cluster_queue == queue.name]
        targets += [(each.name, each.namespace, gangs) for each in local_queues] or [
            (queue.name, None, gangs)
        ]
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
    room = tuple((name, largest[name]) for group in queue.resource_groups for name in group.covered_resources)
    return _gangs_within(room, tuple(topologies), any(each.node_taints for each in flavors))


@lru_cache(maxsize=256)  # Hypothesis validates each new strategy, which costs more than a draw from it.
def _gangs_within(
    room: tuple[tuple[str, Quantity], ...], topologies: tuple[Topology, ...], has_taints: bool
) -> st.SearchStrategy[Gang]:
    requests = requests_within(dict(room))
    pods = requests.map(PodShape)
    if has_taints:
        pods |= requests.map(partial(PodShape, tolerations=[Toleration(operator="Exists")]))
    return st.one_of(
        [gangs_of(pods, _COUNTS, levels) for levels in [(), *(each.levels for each in topologies)]]
    )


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
    waiting = draw(st.lists(_unnamed(cluster, _PRIORITIES), max_size=max_waiting))
    running, names, room = (_unnamed(cluster, _RUNNING_PRIORITIES), _names(cluster, "running"), max_running)
    for _ in range(2 * len(cluster.queues) + 1):
        if not (room and draw(_NEARLY_ALWAYS)):
            break
        # Copies fill a queue with few draws. Each costs one, so that shrinking prefers fewer of them.
        workload = draw(running)
        while room and isinstance(decision := quota.decide(cluster, workload), quota.Admit):
            cluster = cluster.reserve(attrs.evolve(workload, name=next(names)), decision.assignment)
            room -= 1
            if not draw(_MOSTLY):
                break
    names = _names(cluster, "waiting")
    cluster = cluster.submit(*(attrs.evolve(each, name=next(names)) for each in waiting))
    if allow_overcommit and draw(pick(False, True, True, True)):
        queues = [_lowered(each, draw(pick(2, 4, 1))) for each in cluster.queues.values()]
        cluster = cluster.replace(*queues, *(_lowered(each, 2) for each in cluster.cohorts.values()))
    return draw(_printable(cluster))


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
