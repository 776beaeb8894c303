"""Queues and cohorts, with quotas of a few units so that a few workloads fill them."""

from collections.abc import Sequence

from hypothesis import strategies as st

from accelsched import quota
from accelsched._checks import check_count
from accelsched.errors import refuse
from accelsched.gang import Topology
from accelsched.quota._config import QueueingStrategy, Reclaim, WithinQueue
from accelsched.strategies._choices import pick
from accelsched.strategies._gang import GPU, node_trees

_PARTS = (
    "queues",
    "flavors",
    "cohorts",
    "local_queues",
    "checks",
    "namespaces",
    "topologies",
    "nodes",
    "running",
    "waiting",
)
_SECOND = pick(False, *[True] * 19)
_RESOURCES = pick(("cpu",), ("cpu",), ("cpu", GPU))
_FLAVORS = pick(("on-demand",), ("on-demand",), ("on-demand", "spot"))
_NOMINALS = pick(4, 4, 4, 2, 2, 6, 8, 0)
_BORROWING = pick(None, None, None, None, 0, 2, 4)
_HALVES_LENT = pick(None, None, None, None, 0, 1)
_WITHIN_QUEUE: st.SearchStrategy[WithinQueue] = pick(
    "Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"
)
_RECLAIM: st.SearchStrategy[Reclaim] = pick("Never", "Any", "Any", "Any", "LowerPriority")
_STRATEGIES: st.SearchStrategy[QueueingStrategy] = pick("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO")
_WEIGHTS = pick(1, 1, 1, 2, 0)
_FUNGIBILITIES = pick(
    quota.Fungibility(),
    quota.Fungibility(when_can_preempt="MayStopSearch"),
    quota.Fungibility(when_can_borrow="TryNextFlavor"),
    quota.Fungibility(when_can_borrow="TryNextFlavor", preference="PreemptionOverBorrowing"),
)


def cohort_trees(
    *, max_queues: int = 4, max_cohorts: int = 3, topology: bool = False
) -> st.SearchStrategy[quota.Cluster]:
    """Clusters with no workloads: a tree of cohorts, and queues in or outside it, under every policy.

    Args:
        topology: Whether the first flavor places its pods on `node_trees`.
    """
    refuse([*check_count(max_queues, "max_queues", 1), *check_count(max_cohorts, "max_cohorts", 1)])
    trees = _trees(max_queues, max_cohorts)
    return (trees.flatmap(_on_nodes) if topology else trees).flatmap(spelled_out)


def spelled_out(cluster: quota.Cluster) -> st.SearchStrategy[quota.Cluster]:
    """The cluster, made by a call that Hypothesis prints in full when a test fails."""
    parts = {name: st.just(values) for name in _PARTS if (values := list(getattr(cluster, name).values()))}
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
    while not queues or (len(queues) < max_queues and draw(_SECOND if len(queues) == 1 else st.booleans())):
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
