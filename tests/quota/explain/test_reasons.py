import pytest

from accelsched.gang import Gang, PodShape, Taint, TaskGroup
from accelsched.quota import (
    Cluster,
    ClusterQueue,
    Cohort,
    Flavor,
    Holder,
    Limit,
    Never,
    NotCovered,
    Preemption,
    Quota,
    SelectorConflict,
    Untolerated,
    Wait,
    Workload,
    decide,
)
from accelsched.resources import Quantity
from tests.quota.building import job, queue, running

q = Quantity.of
RECLAIM = Preemption(reclaim_within_cohort="Any")


@pytest.mark.parametrize(
    ("queues", "verdict", "limit"),
    [
        ([queue("a", 4)], Never, Limit("nominal", "a", q(4))),
        ([queue("a", 8)], Wait, Limit("nominal", "a", q(8))),
        (
            [queue("a", Quota(4, borrowing_limit=3), cohort="c"), queue("b", 20, cohort="c")],
            Wait,
            Limit("borrowing-limit", "a", q(3)),
        ),
        (
            [queue("a", 4, cohort="c"), queue("b", Quota(20, lending_limit=1), cohort="c")],
            Never,
            Limit("lending-limit", "b", q(1)),
        ),
        ([queue("a", 4, cohort="c"), queue("b", 3, cohort="c")], Wait, Limit("cohort-total", "c", q(7))),
    ],
)
def test_the_limit_that_binds(queues, verdict, limit):
    decision = decide(running(Cluster(queues), job("old", "a", 3)), job("new", "a", 6))
    assert type(decision) is verdict
    (reason,) = decision.reasons
    assert (reason.limit, reason.asked) == (limit, q(6))
    assert reason.holders == ((Holder("a", q(3), q(0)),) if verdict is Wait else ())


def test_a_cohorts_borrowing_limit_is_named():
    cohort = Cohort("team", {"gpu": {"gpu": Quota(0, borrowing_limit=1)}}, parent="org")
    cluster = Cluster([queue("a", 4, cohort="team"), queue("b", 20, cohort="org")], cohorts=[cohort])
    assert decide(cluster, job("new", "a", 6)).reasons[0].limit == Limit("borrowing-limit", "team", q(1))


def test_of_nested_lending_limits_the_outer_one_is_named():
    keeps = ClusterQueue("b", {"gpu": {"gpu": Quota(8, lending_limit=1)}}, cohort="side")
    side = Cohort("side", {"gpu": {"gpu": Quota(0, lending_limit=0)}}, parent="org")
    [reason] = decide(
        Cluster([queue("a", 1, cohort="org"), keeps], cohorts=[side]), job("new", "a", 2)
    ).reasons
    assert (reason.limit.kind, reason.limit.owner) == ("lending-limit", "side")


@pytest.mark.parametrize(
    ("policy", "gpus", "priority", "why"),
    [
        (Preemption(), 4, 9, "disabled"),
        (RECLAIM, 5, 9, "must-borrow"),
        (Preemption(reclaim_within_cohort="LowerPriority"), 4, 0, "no-candidates"),
        (Preemption(reclaim_within_cohort="LowerPriority"), 4, 3, "not-enough"),
    ],
)
def test_why_preemption_is_ruled_out(policy, gpus, priority, why):
    cluster = Cluster([queue("a", 4, cohort="c", preemption=policy), queue("b", 4, cohort="c")])
    cluster = running(cluster, job("big", "b", 7, priority=5), job("small", "b", 1, priority=1))
    (reason,) = decide(cluster, job("new", "a", gpus, priority=priority)).reasons
    assert (reason.preemption, reason.available, reason.holders) == (why, q(0), (Holder("b", q(8), q(4)),))


def test_each_flavor_has_its_reason():
    taint = Taint("spot")
    flavors = [Flavor("spot", node_taints=[taint]), Flavor("t4", node_labels={"type": "t4"}), Flavor("a100")]
    cluster = Cluster([ClusterQueue("a", {each.name: {"gpu": 1} for each in flavors})], flavors=flavors)
    pod = PodShape({"gpu": 2, "fpga": 1}, node_selector={"type": "a100"})
    untolerated, conflict, shortage, uncovered = decide(cluster, Workload("new", Gang.of(pod), "a")).reasons
    assert untolerated == Untolerated("main", "spot", taint)
    assert isinstance(conflict, SelectorConflict)
    assert str(conflict) == "main selects nodes by type=a100, but those of flavor t4 have type=t4"
    assert (shortage.flavor, shortage.potential) == ("a100", q(1))
    assert uncovered == NotCovered("main", "fpga", "a")


def test_an_elastic_job_is_explained_at_its_least_size():
    gang = Gang([TaskGroup("main", 9, {"gpu": 1}, min_count=3)])
    cluster = Cluster([queue("a", 4)])
    assert decide(cluster, Workload("new", gang, "a")).assignment.groups[0].count == 4
    decision = decide(running(cluster, job("old", "a", 2)), Workload("new", gang, "a"))
    assert isinstance(decision, Wait)
    assert (decision.code, decision.reasons[0].count) == ("ExceedsMaxQuota", 3)


def test_a_shortage_counts_no_finished_pods():
    cluster = running(Cluster([queue("a", 4)]), job("old", "a", 4))
    gang = Gang([TaskGroup("main", 8, {"gpu": 1}, min_count=6)])
    [reason] = decide(cluster, Workload("new", gang, "a", reclaimable={"main": 5})).reasons
    assert (reason.count, reason.preemption) == (3, "disabled")


@pytest.mark.parametrize("first", ["ab", "ba"])
def test_reasons_do_not_follow_the_order_in_which_an_equal_gang_was_first_written(first):
    names = [f"{first}.io/{each}" for each in first]  # No other case has cached these.
    flavor = Flavor("gpu", node_labels=dict.fromkeys(names, "x"))
    cluster = Cluster([queue("q", 8)], flavors=[flavor])
    for order in (names, names[::-1]):
        pod = PodShape({"gpu": 1} | dict.fromkeys(order, 1), node_selector=dict.fromkeys(order, "y"))
        conflict, *uncovered = decide(cluster, Workload("w", Gang([TaskGroup("main", 1, pod)]), "q")).reasons
        assert conflict.requirement.key == min(names)
        assert [each.resource for each in uncovered] == sorted(names)
