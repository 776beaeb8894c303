"""Reasons name their cause, and `str` puts the one that matters first."""

import pytest

from accelsched import quota
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, Node, PodShape, Taint, TaskGroup, Topology
from accelsched.quota import Cluster, ClusterQueue, Flavor, Preemption, Protection, Quota, Workload, decide
from tests.quota.building import job, queue, running

ANY = {"reclaim_within_cohort": "Any"}
BORROW = ANY | {"borrow_within_cohort": "LowerPriority"}


@pytest.mark.parametrize(
    ("policy", "holder", "asked", "protection", "named"),
    [
        ({}, ("a", 8), 1, Protection("within-queue-never", ("a",)), "withinClusterQueue is Never"),
        (
            {"within_queue": "LowerPriority"},
            ("a", 8),
            1,
            Protection("within-queue-priority", ("a",), 5),
            "below priority 5",
        ),
        ({}, ("b", 8), 4, Protection("reclaim-never", ("b",)), "reclaimWithinCohort is Never"),
        (
            {"reclaim_within_cohort": "LowerPriority"},
            ("b", 8),
            4,
            Protection("reclaim-priority", ("b",), 5),
            "below priority 5",
        ),
        (ANY, ("b", 8), 5, Protection("borrow-never", ("b",)), "borrowWithinCohort.policy is Never"),
        (
            BORROW,
            ("b", 8),
            5,
            Protection("borrow-priority", ("b",), 5),
            "below priority 5 (borrowWithinCohort)",
        ),
        (
            BORROW | {"max_priority_threshold": 2},
            ("b", 8),
            5,
            Protection("borrow-priority", ("b",), 3),
            "below priority 3",
        ),
        (BORROW, ("b", 4), 6, Protection("not-borrowing", ("b",)), "not borrowing: b"),
    ],
)
def test_a_shortage_names_what_forbids_preemption(policy, holder, asked, protection, named):
    cluster = Cluster([queue("a", 4, cohort="c", preemption=Preemption(**policy)), queue("b", 4, cohort="c")])
    decision = decide(running(cluster, job("old", *holder, priority=5)), job("new", "a", asked, priority=5))
    assert decision.reasons[0].protections == (protection,)
    assert named in str(decision)


def test_other_queues_are_not_blamed_for_a_borrowing_limit():
    cluster = Cluster(
        [
            queue("a", Quota(4, borrowing_limit=0), cohort="c"),
            queue("b", 0, cohort="c"),
            queue("d", 9, cohort="c"),
        ]
    )
    (short,) = decide(running(cluster, job("x", "a", 4), job("y", "b", 2)), job("new", "a", 1)).reasons
    assert [each.kind for each in short.protections] == ["within-queue-never"]


@pytest.mark.parametrize(
    ("node", "said"),
    [
        ({"schedulable": False}, "node n2 is cordoned"),
        ({"schedulable": False, "not_ready": True}, "node n2 is not ready"),
        ({"labels": {"pool": "gpu"}}, "node n2 lacks the topology label rack"),
    ],
)
@pytest.mark.parametrize("has_other", [True, False])
def test_nodes_that_are_not_counted_are_named(node, said, has_other):
    labels = {"pool": "gpu", "rack": "r"}
    nodes = [
        Node("n2", {"gpu": 1}, **{"labels": labels} | node),
        *[Node("n1", {"gpu": 1}, labels=labels)] * has_other,
    ]
    assert said in str(decide(on_racks(nodes), Workload("w", Gang.of({"gpu": 1}, 2), "a")))


def on_racks(nodes):
    flavor = Flavor("gpu", node_labels={"pool": "gpu"}, topology="t")
    return Cluster([queue("a", 8)], flavors=[flavor], topologies=[Topology("t", ["rack"])], nodes=nodes)


def test_a_flavor_that_matches_no_node_says_so():
    assert "no node has the flavor's labels, pool=gpu" in str(
        decide(on_racks([Node("n", {})]), job("w", "a", 1))
    )


def test_the_cause_comes_first_and_unwanted_flavors_share_a_line():
    names = ["t4", "l4", "v100", "a10", "a100", "h100"]
    flavors = [
        Flavor(each, node_labels={"gpu": each}, node_taints=[Taint("spot")] * (each == "t4"))
        for each in names
    ]
    cluster = Cluster([ClusterQueue("a", {each: {"cpu": 8, "gpu": 8} for each in names})], flavors=flavors)
    pod = PodShape({"cpu": 8, "gpu": 8}, node_selector={"gpu": "h100"})
    outcome, cause, rest = str(
        decide(running(cluster, Workload("old", Gang.of(pod), "a")), Workload("new", Gang.of(pod), "a"))
    ).splitlines()
    assert outcome == "wait"
    assert cause.startswith("  Why: main (1 pod) asks for 8 gpu on h100")
    assert cause.endswith("It is also short of cpu (8 asked, 0 free).")
    assert rest == "  Also: it selects nodes by gpu=h100, which rules out flavors t4, l4, v100, a10, a100."


def test_what_earlier_groups_take_is_said():
    gang = Gang([TaskGroup("head", 1, {"gpu": 1}), TaskGroup("w", 12, {"gpu": 1})])
    assert "13 gpu on gpu (with 1 for the job's other pods)" in str(
        decide(Cluster([queue("a", 8)]), Workload("x", gang, "a"))
    )


def test_a_status_can_be_limited_and_leaves_out_rows_of_zeros():
    cluster = Cluster(
        [
            ClusterQueue("a", {"x": {"gpu": 4}, "empty": {"gpu": 0}}, cohort="left"),
            queue("b", 1, cohort="right"),
            queue("alone", 1),
        ],
        cohorts=[quota.Cohort(each, parent="root") for each in ("left", "right")],
        local_queues=[quota.LocalQueue("main", "b", namespace="ml")],
    )
    status = cluster.status()
    assert "empty" not in str(status)
    assert status.only() == status
    for part, queues, cohorts in (
        (status.only(queues=["a"]), ["a"], ["left", "root"]),
        (status.only(cohorts=["root"]), ["a", "b"], ["left", "right", "root"]),
        (status.only(namespaces=["ml"]), ["b"], ["right", "root"]),
    ):
        assert (list(part.queues), list(part.cohorts)) == (queues, cohorts)
        assert "alone" not in str(part)
    assert "local queue ml/main: 0 admitted, 0 pending" in str(status.only(namespaces=["ml"]))
    with pytest.raises(InvalidInputError, match="did you mean 'left'"):
        status.only(cohorts=["lefd"])


def test_a_reason_that_two_containers_share_is_told_once():
    twice = (quota.Obstacle("request-above-limit", "cpu", "main"),) * 2
    assert str(quota.Never(twice, cause="RequestsAboveLimits")) == f"never\n  Why: {twice[0]}."


def test_equal_assignments_are_each_written_as_they_were_given():
    def text(memory):
        group = quota.GroupAssignment("main", 1, {"memory": "f"}, {"memory": memory})
        return str(quota.Admit(quota.Assignment("q", [group])))

    assert text("1Ki").endswith("1Ki memory on f")
    assert text("1024").endswith("1024 memory on f")
