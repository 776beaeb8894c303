"""Clusters and workloads, small enough to collide: they borrow, preempt and over-commit often."""

from collections.abc import Sequence

import attrs
from hypothesis import strategies as st

from accelsched import quota
from accelsched.gang import Gang, TaskGroup

_RESOURCES = ("cpu", "example.com/gpu")
_FLAVORS = ("on-demand", "spot")


@st.composite
def _quotas(draw: st.DrawFn, shares: bool) -> quota.Quota:
    nominal = draw(st.sampled_from((4, 0, 2, 6, 8)))
    if not shares:
        return quota.Quota(nominal)
    borrowing = draw(st.sampled_from((None, None, 0, 2, 4)))
    lending = draw(st.sampled_from((None, None, 0, nominal // 2)))
    return quota.Quota(nominal, borrowing_limit=borrowing, lending_limit=lending)


@st.composite
def _preemptions(draw: st.DrawFn) -> quota.Preemption:
    policy = quota.Preemption(
        within_queue=draw(st.sampled_from(("Never", "LowerPriority", "LowerOrNewerEqualPriority"))),
        reclaim_within_cohort=draw(st.sampled_from(("Never", "Any", "LowerPriority"))),
    )
    if policy.reclaim_within_cohort != "Never" and draw(st.booleans()):
        threshold = draw(st.none() | st.integers(0, 2))
        return attrs.evolve(policy, borrow_within_cohort="LowerPriority", max_priority_threshold=threshold)
    return policy


_FUNGIBILITIES = (
    quota.Fungibility(),
    quota.Fungibility(when_can_preempt="MayStopSearch"),
    quota.Fungibility(when_can_borrow="TryNextFlavor"),
    quota.Fungibility(when_can_borrow="TryNextFlavor", preference="PreemptionOverBorrowing"),
)


@st.composite
def _configurations(draw: st.DrawFn, max_queues: int, max_cohorts: int) -> quota.Cluster:
    resources, flavors = _RESOURCES[: draw(st.integers(1, 2))], _FLAVORS[: draw(st.integers(1, 2))]

    def grid(shares: bool) -> dict[str, dict[str, quota.Quota]]:
        return {flavor: {name: draw(_quotas(shares)) for name in resources} for flavor in flavors}

    cohorts: list[quota.Cohort] = []
    for index in range(draw(st.integers(1, max_cohorts))):
        parent = draw(st.sampled_from(cohorts)).name if cohorts else None
        own = grid(parent is not None) if draw(st.integers(0, 3)) == 3 else {}
        cohorts.append(quota.Cohort(f"cohort-{index}", own, parent=parent))
    queues = []
    for index in range(draw(st.integers(1, max_queues))):
        cohort = draw(st.sampled_from([*(each.name for each in cohorts * 3), None]))
        queue = quota.ClusterQueue(
            f"queue-{index}",
            grid(cohort is not None),
            cohort=cohort,
            strategy=draw(st.sampled_from(("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"))),
            preemption=draw(_preemptions()),
            fungibility=draw(st.sampled_from(_FUNGIBILITIES)),
            weight=draw(st.sampled_from((1, 1, 2, 0))),
        )
        queues.append(queue)
    return quota.Cluster(queues, cohorts=cohorts, settings=quota.Settings(fair_sharing=draw(st.booleans())))


@st.composite
def _gangs(draw: st.DrawFn, resources: Sequence[str]) -> Gang:
    groups = []
    for name in ("main", "helper")[: draw(st.sampled_from((1, 1, 1, 2)))]:
        count = draw(st.sampled_from((1, 1, 2, 3)))
        shrinks = name == "main" and count > 1 and draw(st.booleans())
        requests = {each: draw(st.sampled_from((1, 1, 2, 0, 4))) for each in resources}
        groups.append(TaskGroup(name, count, requests, min_count=1 if shrinks else None))
    return Gang(groups)


@st.composite
def workloads(draw: st.DrawFn, cluster: quota.Cluster, name: str = "new") -> quota.Workload:
    """Workloads for one of the cluster's queues, which ask for a few units of what it covers."""
    queue = draw(st.sampled_from(list(cluster.queues.values())))
    covered = [each for group in queue.resource_groups for each in group.covered_resources if each != "pods"]
    return quota.Workload(name, draw(_gangs(covered)), queue.name, priority=draw(st.integers(0, 3)))


@st.composite
def clusters(
    draw: st.DrawFn, *, max_queues: int = 4, max_cohorts: int = 3, max_running: int = 10, max_waiting: int = 3
) -> quota.Cluster:
    """Clusters whose running workloads were each admitted by `decide`."""
    cluster = draw(_configurations(max_queues, max_cohorts))
    for index in range(draw(st.integers(0, max_running))):
        workload = draw(workloads(cluster, f"running-{index}"))
        if isinstance(decision := quota.decide(cluster, workload), quota.Admit):
            cluster = cluster.reserve(workload, decision.assignment)
    for index in range(draw(st.integers(0, max_waiting))):
        cluster = cluster.submit(draw(workloads(cluster, f"waiting-{index}")))
    return cluster
