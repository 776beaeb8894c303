import pytest

from accelsched.gang import Gang, LabelSelector, PodShape, Taint, TaskGroup
from accelsched.quota import (
    Admit,
    Cluster,
    ClusterQueue,
    Cohort,
    Flavor,
    Fungibility,
    Holder,
    Limit,
    LocalQueue,
    Namespace,
    Never,
    NotCovered,
    Obstacle,
    Preempt,
    Preemption,
    Quota,
    SelectorConflict,
    Settings,
    Transformation,
    Unknown,
    Untolerated,
    Victim,
    Wait,
    Workload,
    decide,
)
from accelsched.resources import Quantity, ResourceMap
from tests.conformance import assert_conforms
from tests.quota.building import job, queue, running

q = Quantity.of
RECLAIM = Preemption(reclaim_within_cohort="Any")


@pytest.mark.parametrize("kind", ["admit", "cycle"])
def test_kueues_own_suite(samples, kind):
    assert_conforms(f"quota/{kind}", samples / "quota" / f"kueue-suite-{kind}.jsonl.gz")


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


def test_the_latest_borrower_is_reclaimed():
    cluster = Cluster([queue("a", 4, cohort="c", preemption=RECLAIM), queue("b", 4, cohort="c")])
    decision = decide(running(cluster, job("x", "b", 4), job("y", "b", 4)), job("new", "a", 2))
    assert isinstance(decision, Preempt)
    assert decision.victims == (Victim("y", "b", "InCohortReclamation"),)


def test_each_flavor_has_its_reason():
    taint = Taint("spot")
    flavors = [Flavor("spot", node_taints=[taint]), Flavor("t4", node_labels={"type": "t4"}), Flavor("a100")]
    cluster = Cluster([ClusterQueue("a", {each.name: {"gpu": 1} for each in flavors})], flavors=flavors)
    pod = PodShape({"gpu": 2, "fpga": 1}, node_selector={"type": "a100"})
    untolerated, conflict, shortage, uncovered = decide(cluster, Workload("new", Gang.of(pod), "a")).reasons
    assert untolerated == Untolerated("main", "spot", taint)
    assert isinstance(conflict, SelectorConflict)
    assert str(conflict) == "main needs type In a100, but t4 has t4"
    assert (shortage.flavor, shortage.potential) == ("a100", q(1))
    assert uncovered == NotCovered("main", "fpga", "a")


def test_an_elastic_job_is_explained_at_its_least_size():
    gang = Gang([TaskGroup("main", 9, {"gpu": 1}, min_count=3)])
    cluster = Cluster([queue("a", 4)])
    assert decide(cluster, Workload("new", gang, "a")).assignment.groups[0].count == 4
    decision = decide(running(cluster, job("old", "a", 2)), Workload("new", gang, "a"))
    assert isinstance(decision, Wait)
    assert (decision.code, decision.reasons[0].count) == ("ExceedsMaxQuota", 3)


def test_a_scan_resumes_after_the_flavor_that_stopped_it():
    # The search leaves pods out, so the first flavor promises a preemption that does not make room.
    grid = {"first": {"gpu": 2, "pods": 2}, "second": {"gpu": 2, "pods": 2}}
    stops = {
        "preemption": Preemption(within_queue="LowerPriority"),
        "fungibility": Fungibility(when_can_preempt="MayStopSearch"),
    }
    cluster = running(Cluster([ClusterQueue("a", grid, **stops)]), job("x", "a", 0), job("y", "a", 0))
    workload = Workload("new", Gang.of({"gpu": 1}, 2), "a", priority=1)
    first = decide(cluster, workload, max_attempts=1)
    assert (first.cause, first.reasons[0].preemption) == ("NoLongerFits", "pods-not-searched")
    last = decide(cluster, workload)
    assert isinstance(last, Admit)
    assert (last.attempts, last.assignment.groups[0].flavors["gpu"]) == (2, "second")


def test_a_selector_on_a_namespace_that_is_not_given_is_unknown():
    picky = queue("a", 4, namespace_selector=LabelSelector({"team": "ml"}))
    cluster = Cluster([picky], local_queues=[LocalQueue("main", "a", namespace="ml")])
    workload = job("new", "main", 1, namespace="ml")
    decision = decide(cluster, workload)
    assert isinstance(decision, Unknown)
    assert decision.reasons == (Obstacle("namespace-unknown", "ml", "a"),)
    assert decide(cluster.add(Namespace("ml", {"team": "ml"})), workload) == decision.otherwise
    assert decide(cluster.add(Namespace("ml")), workload).cause == "NamespaceMismatch"


def test_backoff_waits_unless_the_job_is_too_large():
    cluster = Cluster([queue("a", 4)])
    assert isinstance(decide(cluster, job("new", "a", 4, backoff=True)), Wait)
    assert isinstance(decide(cluster, job("new", "a", 5, backoff=True)), Never)


def test_settings_change_what_is_charged():
    rule = Transformation("mig", {"gpu": 2}, replace=True, multiply_by="slots")
    settings = Settings(transformations=[rule], excluded_prefixes=["hugepages-"])
    asked = ResourceMap({"mig": 1, "slots": 2, "hugepages-2Mi": "2Mi"})
    assert settings.charged(asked) == ResourceMap({"gpu": 4, "slots": 2})
    workload = Workload("new", {"gpu": 1, "fpga": 1}, "a")
    assert isinstance(decide(Cluster([queue("a", 4)]), workload), Never)
    lenient = decide(Cluster([queue("a", 4)], settings=Settings(ignore_undeclared=True)), workload)
    assert lenient.assignment.groups[0].usage == ResourceMap({"gpu": 1})
