"""Dumps and Git repositories, from manifests to outcomes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "budget"}]}}
CHECK = o.manifest("AdmissionCheck", "budget", {"controllerName": "example.com/budget"})


def read(*documents, queue=None, **options):
    return manifests.read([*o.queues(**queue or {}), *documents], **options)


def outcomes(inventory, *names, **options):
    explained = advice.explain(inventory, names, **options)
    return [(each.workload.removeprefix("default/"), each.outcome) for each in explained]


def states(inventory):
    return [(job.key.removeprefix("default/"), job.state) for job in inventory.jobs]


def test_each_outcome_of_a_new_job():
    urgent = o.job("urgent", 4, pod={"priorityClassName": "system-cluster-critical"})
    inventory = read(
        o.workload("runs", 3, status=o.holding(3)),
        *(o.job("small"), o.job("medium", 2), o.job("large", 5), urgent),
        queue={"preemption": {"withinClusterQueue": "LowerPriority"}},
    )
    assert outcomes(inventory) == [
        ("small", "admit"),
        ("medium", "wait"),
        ("large", "never"),
        ("urgent", "preempt"),
    ]
    assert advice.explain(inventory, ["urgent"])[0].judged.priority == 2_000_000_000


def test_a_running_or_finished_job_is_never_submitted_again():
    inventory = read(
        o.job("a", 4),
        o.workload("job-a-1", 4, status=o.holding(4), **o.owned_by("Job", "a")),
        o.job("b", status={"conditions": [o.condition("Complete")]}),
        o.job("c", suspend=False, status={"active": 1}),
    )
    assert outcomes(inventory) == []
    assert outcomes(inventory, "a", "b", "c") == [("a", "running"), ("b", "finished"), ("c", "running")]
    assert any("no Workload in the input: default/c" in text for text in inventory.assumptions)


def test_a_suspended_job_with_a_status_has_not_started():
    assert outcomes(read(o.job("a", status={"conditions": [o.condition("Suspended")]}))) == [("a", "admit")]


def test_one_that_awaits_a_check_waits_and_keeps_its_quota():
    checks = [{"name": "budget", "state": "Pending", "message": "asking finance"}]
    status = o.holding(4, admitted=False, admissionChecks=checks)
    held, new = advice.explain(read(CHECK, o.workload("a", 4, status=status), o.job("b"), queue=CHECKED))
    assert (held.outcome, held.message, new.outcome) == ("wait", "asking finance", "wait")
    assert [(each.kind, each.subject) for each in held.decision.reasons] == [("check-pending", "budget")]


GATE = {f"{o.KUEUE}admission-gated-by": "example.com/budget"}


@pytest.mark.parametrize(
    ("held", "why"),
    [
        (o.job("a", 4, annotations=GATE), "example.com/budget"),
        (o.workload("a", 4, annotations=GATE), "example.com/budget"),
        (
            o.workload(
                "a", 4, status={"conditions": [o.condition("QuotaReserved", "False", reason="OnHold")]}
            ),
            "hold",
        ),
    ],
)
def test_one_that_is_gated_or_on_hold_waits_outside_the_queue(held, why):
    first, second = advice.explain(read(held, o.job("b", 4)), together=True)
    assert (first.outcome, first.decision.cause, second.outcome) == ("wait", "OnHold", "admit")
    assert why in str(first.decision.reasons[0])


def test_kueues_message_stands_beside_ours():
    said = o.condition("QuotaReserved", "False", message="insufficient quota")
    (found,) = advice.explain(read(o.workload("a", 5, status={"conditions": [said]})))
    assert (found.outcome, found.message) == ("never", "insufficient quota")


def test_a_deactivated_workload_is_never_admitted():
    assert outcomes(read(o.workload("a", spec={"active": False}))) == [("a", "never")]


def test_a_new_job_is_the_newest_in_its_queue():
    inventory = read(o.job("new", 3), o.workload("old", 3, creationTimestamp="2026-01-01T00:00:00Z"))
    assert outcomes(inventory) == [("old", "admit"), ("new", "wait")]


def test_a_check_with_no_status_is_assumed_active():
    assumed = read(CHECK, o.job("a"), queue=CHECKED)
    assert outcomes(assumed) == [("a", "admit")]
    assert any("active: budget" in text for text in assumed.assumptions)
    assert outcomes(read(CHECK, o.job("a"), queue=CHECKED, assume_checks_active=False)) == [("a", "never")]
    inactive = CHECK | {"status": {"conditions": [o.condition("Active", "False")]}}
    assert outcomes(read(inactive, o.job("a"), queue=CHECKED)) == [("a", "never")]


@pytest.mark.parametrize(
    ("labels", "outcome"), [({"kubernetes.io/metadata.name": "default"}, "admit"), ({"team": "a"}, "unknown")]
)
def test_a_missing_namespace_has_only_its_name_label(labels, outcome):
    queue = {"namespaceSelector": {"matchLabels": labels}}
    assert outcomes(read(o.job("a"), queue=queue)) == [("a", outcome)]
    namespace = o.manifest("Namespace", "default", version="v1", labels={"team": "a"})
    assert outcomes(read(namespace, o.job("a"), queue=queue)) == [("a", "admit")]


def test_a_missing_priority_class_spoils_only_its_job():
    inventory = read(o.job("a", pod={"priorityClassName": "high"}), o.job("b"))
    assert outcomes(inventory) == [("a", "unknown"), ("b", "admit")]
    assert "PriorityClass high is not in the input" in str(advice.explain(inventory)[0].decision)


def test_the_default_namespace_can_be_changed():
    assert outcomes(read(o.job("a"), namespace="ml"), "a") == [("ml/a", "admit")]


def test_generated_names_are_kept_distinct():
    generated = o.job(None, generateName="run-")
    assert [key for key, _ in states(read(generated, generated, o.job("run-2")))] == [
        "run-",
        "run-3",
        "run-2",
    ]


def test_jobs_of_different_kinds_may_share_a_name():
    inventory = read(o.job("a", 4), o.pod("a", labels=o.QUEUE))
    assert outcomes(inventory, "a", together=True) == [("a", "admit"), ("a", "wait")]


def test_a_job_with_no_queue():
    bare = o.job("a", labels=None)
    assert outcomes(read(bare)) == [("a", "unmanaged")]
    assert outcomes(read(bare, o.configuration(manageJobsWithoutQueueName=True))) == [("a", "never")]
    assert outcomes(read(bare, o.manifest("LocalQueue", "default", {"clusterQueue": "cq"}))) == [
        ("a", "admit")
    ]


def test_managed_namespaces():
    assert states(read(o.job("a", namespace="kube-system"))) == [("kube-system/a", "unmanaged")]
    settings = o.configuration(managedJobsNamespaceSelector={"matchLabels": {"kueue": "on"}})
    assert states(read(settings, o.job("a"))) == [("a", "unknown")]
    for value, state in (("on", "new"), ("off", "refused")):
        namespace = o.manifest("Namespace", "default", version="v1", labels={"kueue": value})
        assert states(read(settings, namespace, o.job("a"))) == [("a", state)]


def test_only_the_listed_integrations_are_managed():
    settings = o.configuration(integrations={"frameworks": ["batch/job"]})
    assert states(read(settings, o.job("a"), o.lws("b", 1))) == [("a", "new"), ("b", "unmanaged")]


def test_a_job_its_workload_and_its_children_are_one_job():
    inventory = read(
        o.manifest("JobSet", "set", {}, version="jobset.x-k8s.io/v1alpha2", labels=o.QUEUE),
        o.job("set-0", **o.owned_by("JobSet", "set")),
        o.pod("set-0-x", **o.owned_by("Job", "set-0")),
        o.workload("jobset-set-1", **o.owned_by("JobSet", "set")),
    )
    assert [(job.key, job.kind) for job in inventory.jobs] == [("default/set", "JobSet")]
    assert outcomes(inventory, "set", "default/jobset-set-1") == [("set", "admit")]
    assert not inventory.passed_over


def test_the_workload_of_an_earlier_job_of_that_name_is_not_its_own():
    done = o.workload(
        "job-a-1", status={"conditions": [o.condition("Finished")]}, **o.owned_by("Job", "a", "old")
    )
    assert states(read(done, o.job("a", uid="new"))) == [("job-a-1", "finished"), ("a", "new")]


def test_a_child_whose_owner_is_absent_is_unknown():
    assert outcomes(read(o.job("a", **o.owned_by("JobSet", "set")))) == [("a", "unknown")]


def test_a_cron_jobs_job_is_a_job():
    cron = o.manifest("CronJob", "c", {"jobTemplate": {"spec": o.job("a")["spec"]}}, version="batch/v1")
    assert states(read(cron, o.job("a", **o.owned_by("CronJob", "c")))) == [("a", "new")]


def test_a_deployment_is_counted_through_its_pods_workloads():
    inventory = read(
        o.manifest("Deployment", "d", version="apps/v1", labels=o.QUEUE),
        o.manifest("ReplicaSet", "r", version="apps/v1", labels=o.QUEUE, **o.owned_by("Deployment", "d")),
        o.pod("p", labels=o.QUEUE, **o.owned_by("ReplicaSet", "r")),
        o.workload("pod-p-1", **o.owned_by("Pod", "p")),
    )
    assert states(inventory) == [("d", "waiting")]


def test_a_leader_worker_set_gives_a_decision_a_replica_in_sequence():
    inventory = read(o.lws("serve", 3))
    assert outcomes(inventory, "serve") == [("serve-0", "admit"), ("serve-1", "admit"), ("serve-2", "wait")]
    assert outcomes(inventory, "serve-2") == [("serve-2", "wait")]


def test_replicas_keep_their_order_past_ten():
    assert [outcome for _, outcome in outcomes(read(o.lws("s", 12), queue={"cpu": 6}))] == ["admit"] * 3 + [
        "wait"
    ] * 9


def test_a_leader_worker_set_in_a_dump():
    owner = o.owned_by("LeaderWorkerSet", "serve")
    inventory = read(
        o.lws("serve", 2),
        o.workload("leaderworkerset-serve-0-0a1b2", 4, status=o.holding(4), **owner),
        o.workload("leaderworkerset-serve-1-3c4d5", 4, **owner),
    )
    assert outcomes(inventory, "serve") == [("serve-0", "running"), ("serve-1", "wait")]


def test_too_many_replicas_are_refused():
    with pytest.raises(InvalidInputError, match=r"spec\.replicas"):
        read(o.lws("serve", 10**6))


def test_new_jobs_are_judged_one_by_one_unless_asked_together():
    inventory = read(o.job("a", 3), o.job("b", 3))
    assert outcomes(inventory) == [("a", "admit"), ("b", "admit")]
    assert outcomes(inventory, "b", "a", together=True) == [("b", "admit"), ("a", "wait")]


@given(st.permutations([*o.queues(), o.workload("r", 2, status=o.holding(2)), o.job("a", 2), o.job("b", 3)]))
def test_the_order_of_documents_changes_nothing(documents):
    assert dict(outcomes(manifests.read(documents))) == {"a": "admit", "b": "wait"}


def test_other_kinds_are_unknown_with_a_queue_label_and_else_counted():
    inventory = read(
        o.manifest("Notebook", "tf", version="kubeflow.org/v1", labels=o.QUEUE),
        o.manifest("Job", "other", version="batch.volcano.sh/v1alpha1"),
        *(o.manifest("Service", name, version="v1") for name in "ab"),
    )
    assert outcomes(inventory) == [("tf", "unknown")]
    assert inventory.passed_over == {"Job": 1, "Service": 2}


def test_a_pod_group_needs_its_total_count_until_it_has_a_workload():
    pods = [o.pod(name, labels={**o.QUEUE, f"{o.KUEUE}pod-group-name": "g"}) for name in "ab"]
    assert outcomes(read(*pods)) == [("g", "never")]
    assert outcomes(read(*pods, o.workload("g", **o.owned_by("Pod", "a"))), "a", "b", "g") == [("g", "admit")]


def test_a_kustomization_must_be_rendered():
    with pytest.raises(InvalidInputError, match="kubectl kustomize"):
        read({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"})


def test_names():
    inventory = read(
        o.job("train", namespace="a"), o.job("train", namespace="b"), o.job("tune", namespace="b")
    )
    assert [each.workload for each in advice.explain(inventory, ["tune", "a/train"])] == ["b/tune", "a/train"]
    with pytest.raises(InvalidInputError) as caught:
        advice.explain(inventory, ["train", "tuen"])
    assert [fault.code for fault in caught.value.faults] == ["ambiguous", "not-found"]
    assert "did you mean 'tune'" in str(caught.value)
