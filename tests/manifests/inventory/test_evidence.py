"""What an answer rests on: the status that the cluster recorded, and the objects that the input lacks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import advice, manifests, quota
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

FLAVOR, QUEUE, LOCAL = o.queues()
PREEMPTS = {"withinClusterQueue": "LowerPriority"}
TURNED_DOWN = "couldn't assign flavors to pod set main: "
TOPOLOGY = o.manifest("Topology", "t", {"levels": [{"nodeLabel": "kubernetes.io/hostname"}]})
PLACED = o.manifest("ResourceFlavor", "f", {"nodeLabels": {"a": "b"}, "topologyName": "t"})
NODE = o.manifest(
    "Node",
    "n",
    version="v1",
    uid="1",
    labels={"a": "b", "kubernetes.io/hostname": "n"},
    status={"allocatable": {"cpu": 4, "pods": 9}, "conditions": [o.condition("Ready")]},
)


def reporting(reserved=0, *, cpu=4, active=None, pending=0, **spec):
    rows = [{"name": "f", "resources": [{"name": "cpu", "total": reserved}]}]
    status = {
        "flavorsReservation": rows,
        "pendingWorkloads": pending,
        "conditions": [active or o.condition("Active")],
    }
    return o.cluster_queue(cpu, **spec) | {"status": status}


def dump(*kinds, version="accelsched/v1", **more):
    return o.manifest("Dump", "d", version=version) | {"complete": list(kinds), **more}


def defaulting(name, cpu):
    limits = [{"type": "Container", "defaultRequest": {"cpu": cpu}}]
    return o.manifest("LimitRange", name, {"limits": limits}, version="v1")


def said(*documents, **options):
    """Each outcome or, for an unknown one, the kind of its first reason."""
    found = advice.explain(manifests.read(documents, **options))
    return [each.decision.reasons[0].kind if each.outcome == "unknown" else each.outcome for each in found]


LONE = o.cluster_queue(cohortName="org")
CAPPED = o.cluster_queue(cohortName="org")
CAPPED["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = 2
CHECKED = o.cluster_queue(admissionChecksStrategy={"admissionChecks": [{"name": "c"}]})
RUNTIME, PRIORITY = {"runtimeClassName": "kata"}, {"priorityClassName": "high"}
ABSENT = [
    ([QUEUE, LOCAL, o.job("a")], "flavor-absent", "never"),
    ([QUEUE, LOCAL, o.job("a", 5)], "never", "never"),
    ([FLAVOR, CHECKED, LOCAL, o.job("a")], "check-absent", "never"),
    ([o.job("a")], "queue-absent", "never"),
    ([LOCAL, o.job("a")], "queue-absent", "never"),
    ([o.configuration(manageJobsWithoutQueueName=True), o.job("a", labels={})], "queue-absent", "never"),
    ([*o.queues(), o.job("a", labels={f"{o.KUEUE}queue-name": "lqq"})], "never", "never"),
    ([PLACED, QUEUE, LOCAL, o.job("a")], "queue-absent", "never"),
    ([FLAVOR, LONE, LOCAL, o.job("a", 5)], "cohort-absent", "never"),
    ([FLAVOR, LONE, LOCAL, o.job("a", 4)], "admit", "admit"),
    ([FLAVOR, CAPPED, LOCAL, o.job("a", 6)], "cohort-absent", "never"),
    ([FLAVOR, CAPPED, LOCAL, o.job("a", 7)], "never", "never"),
    ([*o.queues(), o.job("a", pod=RUNTIME)], "runtime-class-absent", "admit"),
    ([*o.queues(), o.job("a", 5, pod=RUNTIME)], "never", "never"),
    ([*o.queues(), o.job("a", pod=PRIORITY)], "priority-class-absent", "never"),
    ([*o.queues(), o.job("a", 5, pod=PRIORITY)], "never", "never"),
    ([TOPOLOGY, PLACED, QUEUE, LOCAL, o.job("a")], "nodes-unknown", "never"),
    ([TOPOLOGY, PLACED, QUEUE, LOCAL, NODE, o.job("a")], "pods-absent", "admit"),
]


@pytest.mark.parametrize(("documents", "partial", "whole"), ABSENT)
def test_what_is_absent_makes_unknown_only_what_it_could_change(documents, partial, whole):
    assert (said(*documents), said(*documents, complete=True)) == ([partial], [whole])


def test_the_library_gives_the_same_doubt_and_the_decision_without_it():
    decision = quota.decide(manifests.read_cluster([QUEUE]), quota.Workload("a", {"cpu": 1}, "cq"))
    assert isinstance(decision, quota.Unknown)
    assert isinstance(decision.otherwise, quota.Admit)


def test_input_can_be_complete_for_some_kinds():
    given = [QUEUE, LOCAL, o.job("a")]
    assert said(*given, complete=["Node"]) == said(*given, dump("Node")) == ["flavor-absent"]
    assert said(*given, complete="ResourceFlavor") == said(*given, dump("ResourceFlavor")) == ["never"]
    assert said(o.job("a"), dump(completeIn={"default": ["LocalQueue"]})) == ["never"]
    assert said(o.job("a"), dump(completeIn={"other": ["LocalQueue"]})) == ["queue-absent"]
    with pytest.raises(InvalidInputError, match="newer release"):
        said(dump(version="accelsched/v2"))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 3), st.integers(-1, 1), st.booleans()), max_size=4),
    st.integers(1, 9),
    st.booleans(),
)
def test_leaving_workloads_out_of_a_dump_never_gives_another_outcome(held, asked, preempts):
    queue = reporting(sum(cpu for cpu, _, _ in held), cpu=8, preemption=PREEMPTS if preempts else None)
    running = [
        (o.workload(f"w{index}", cpu, spec={"priority": priority}, status=o.holding(cpu)), is_kept)
        for index, (cpu, priority, is_kept) in enumerate(held)
    ]
    around = [FLAVOR, queue, LOCAL, o.job("a", asked)]
    whole = said(*around, *(each for each, _ in running))
    partial = said(*around, *(each for each, is_kept in running if is_kept))
    assert partial == whole or (preempts and partial == ["victims-absent"])


def test_usage_that_only_a_status_shows_is_counted_and_reported():
    inventory = manifests.read([FLAVOR, reporting(3), LOCAL])
    assert str(inventory.cluster.status().queues["cq"].usage[0].available) == "1"
    assert inventory.discrepancies == (
        "Cluster queue cq reports 3 cpu reserved on f, where the input shows 0",
    )


def test_a_local_queues_status_counts_when_its_cluster_queue_has_none():
    local = LOCAL | {"status": reporting(3)["status"]}
    assert said(FLAVOR, QUEUE, local, o.job("a", 1), o.job("b", 2)) == ["admit", "wait"]


def test_room_that_absent_victims_would_leave_is_not_promised_to_others():
    queue = reporting(4, preemption=PREEMPTS)
    found = advice.explain(manifests.read([FLAVOR, queue, LOCAL, o.job("a"), o.job("b")]), together=True)
    assert [each.outcome for each in found] == ["unknown", "unknown"]


def test_no_remedy_rests_on_preempting_absent_workloads():
    inventory = manifests.read([FLAVOR, reporting(4), LOCAL, o.job("a")])
    [answer] = advice.explain(inventory, remedies=True)
    assert answer.remedies
    assert all(isinstance(each.decision, quota.Admit) for each in answer.remedies)


def test_more_usage_than_the_status_shows_puts_a_wait_in_doubt():
    around = [FLAVOR, reporting(1), LOCAL, o.workload("w", 3, status=o.holding(3))]
    assert said(*around, o.job("a", 1), o.job("b", 2), o.job("c", 5)) == ["admit", "status-differs", "never"]


@pytest.mark.parametrize(
    ("strategy", "outcome"), [("BestEffortFIFO", "admit"), ("StrictFIFO", "pending-absent")]
)
def test_absent_pending_workloads_matter_only_in_a_strict_queue(strategy, outcome):
    assert said(FLAVOR, reporting(pending=2, queueingStrategy=strategy), LOCAL, o.job("a")) == [outcome]


def test_the_absent_head_of_a_strict_queue_may_keep_others_from_borrowing():
    strict = reporting(pending=1, name="other", cohortName="org", queueingStrategy="StrictFIFO")
    assert said(FLAVOR, strict, LONE, LOCAL, o.job("a", 4), o.job("b", 5)) == ["admit", "pending-absent"]


def test_a_queue_that_reports_itself_inactive_admits_nothing_unless_that_is_stale():
    queue = reporting(active=o.condition("Active", "False", message="odd", observedGeneration=1))
    assert said(FLAVOR, queue, LOCAL, o.job("a")) == ["never"]
    queue["metadata"]["generation"] = 2
    assert said(FLAVOR, queue, LOCAL, o.job("a")) == ["admit"]


def test_a_queue_that_reports_a_missing_flavor_settles_it():
    inactive = o.condition("Active", "False", message="references missing ResourceFlavor(s): f.")
    assert said(reporting(active=inactive), LOCAL, o.job("a")) == ["never"]


def test_a_running_job_with_no_workload_holds_quota():
    running = o.job("r", 3, suspend=False, status={"active": 1})
    assert said(*o.queues(), running, o.job("a", 1), o.job("b", 2)) == ["admit", "wait"]
    queue = o.cluster_queue()
    flavors = queue["spec"]["resourceGroups"][0]["flavors"]
    flavors.append(flavors[0] | {"name": "g"})
    around = [FLAVOR, o.manifest("ResourceFlavor", "g"), queue, LOCAL, running]
    assert said(*around, o.job("a", 2), o.job("b", 5)) == ["workload-absent", "never"]


@pytest.mark.parametrize(
    ("around", "message", "outcome"),
    [
        ([FLAVOR, LONE, LOCAL], "request (5) > maximum capacity (4)", "never"),
        ([FLAVOR, LONE, LOCAL], "insufficient unused quota for cpu", "wait"),
        ([LOCAL], "insufficient unused quota for cpu", "wait"),
        ([LOCAL], "untolerated taint", "queue-absent"),
    ],
)
def test_what_kueue_said_of_a_workload_settles_a_gap(around, message, outcome):
    condition = o.condition("QuotaReserved", "False", reason="Pending", message=TURNED_DOWN + message)
    assert said(*around, o.workload("w", 5, status={"conditions": [condition]})) == [outcome]


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [(1, 2, "admit"), (1, 5, "random-default"), (5, 1, "random-default"), (5, 6, "never")],
)
def test_an_answer_that_depends_on_which_limit_range_wins_is_unknown(first, second, outcome):
    around = [*o.queues(), defaulting("x", first), defaulting("y", second)]
    assert said(*around, o.job("a", None), o.job("b", 1)) == [outcome, "admit"]
    assert said(*around, o.workload("w", None)) == [outcome]


@pytest.mark.parametrize(
    ("own", "lent", "reserved", "outcome"),
    [(4, 1, 5, "wait"), (4, 1, 6, "cohort-absent"), (0, 0, 0, "cohort-absent")],
)
def test_a_cohort_that_cannot_have_only_the_quota_given_is_partly_absent(own, lent, reserved, outcome):
    members = [
        reporting(reserved, cpu=own, cohortName="org"),
        o.cluster_queue(lent, "peer", cohortName="org"),
    ]
    assert said(FLAVOR, *members, LOCAL, o.job("a")) == [outcome]
    assert said(FLAVOR, *members, LOCAL, o.job("a"), complete=True) in (["wait"], ["never"])


def test_absent_workloads_may_hold_a_flavor_that_their_queue_no_longer_has():
    peer = reporting(name="peer", cohortName="org")
    peer["status"]["reservingWorkloads"] = 1
    assert said(FLAVOR, LONE, peer, LOCAL, o.job("a")) == ["workload-absent"]


@pytest.mark.parametrize(("priority", "cause"), [(0, "PreemptionNoCandidates"), (1, "PendingPreemption")])
def test_an_evicted_workload_keeps_its_quota_while_its_pods_stop(priority, cause):
    evicted = o.workload("old", 4, status=o.holding(4, o.condition("Evicted", reason="Preempted")))
    new = o.workload("new", spec={"priority": priority})
    inventory = manifests.read([*o.queues(preemption=PREEMPTS), evicted, new])
    [answer] = advice.explain(inventory, ["new"])
    assert (answer.outcome, answer.decision.cause) == ("wait", cause)
    assert quota.start_times(inventory.cluster)["default/new"].expected == 0


@pytest.mark.parametrize(("owner", "waiting"), [("Job", ["default/old"]), ("Pod", [])])
def test_a_pod_that_is_preempted_does_not_wait_again(owner, waiting):
    old = o.workload("old", 4, status=o.holding(4), **o.owned_by(owner, "a"))
    cluster = manifests.read_cluster(
        [*o.queues(preemption=PREEMPTS), old, o.workload("new", spec={"priority": 1})]
    )
    assert list(quota.settle(cluster).cluster.waiting) == waiting


def test_the_library_and_lint_do_not_take_the_first_limit_range_for_certain():
    around = [*o.queues(), defaulting("x", 5), defaulting("y", 1)]
    inventory = manifests.read([*around, o.job("a", None), o.job("b", 1)])
    found = [type(quota.decide(inventory.cluster, job.workload)) for job in inventory.jobs]
    assert found == [quota.Unknown, quota.Admit]
    assert (
        type(quota.forecast(manifests.read_cluster([*around, o.workload("w", None)]))["default/w"])
        is quota.Unknown
    )
    assert "never-admitted" not in {each.code for each in advice.lint([*around, o.job("a", None)]).findings}


def test_a_verdict_on_quota_alone_needs_no_nodes():
    around = [TOPOLOGY, PLACED, o.cluster_queue(8), LOCAL, o.job("a", 8), o.job("b", 9)]
    assert said(*around, quota_only=True) == said(*around, NODE, quota_only=True) == ["admit", "never"]
    assert said(*around, quota_only=True, complete=True) == ["admit", "never"]


def test_a_changed_cluster_lacks_only_what_the_change_prunes():
    def is_ready(**options):
        return manifests.read_changed([QUEUE], [o.cluster_queue(8)], **options).status().queues["cq"].ready

    assert (is_ready(), is_ready(prune=True), is_ready(complete=True)) == (True, False, False)
