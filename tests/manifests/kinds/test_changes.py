"""Jobs of many Workloads, and manifests for jobs that the cluster holds."""

import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from tests.live import cases
from tests.manifests import objects as o
from tests.running import accelsched


def deployment(replicas, cpu=1, name="web", **spec):
    template = o.template(cpu, restartPolicy="Always")
    return o.manifest(
        "Deployment",
        name,
        {"replicas": replicas, "template": template, **spec},
        version="apps/v1",
        labels=o.QUEUE,
    )


def stored(given, **status):
    return {**copy.deepcopy(given), "metadata": {**given["metadata"], "uid": "1"}, "status": status}


def serving(running, waiting=0, **spec):
    """A dump of a Deployment that has neither its ReplicaSet nor its Pods."""
    pods = [f"web-5d8c7b9f6-k2x4{letter}" for letter in "bcdfghjklmnpq"[: running + waiting]]
    return [
        stored(deployment(len(pods), **spec), readyReplicas=running),
        *(
            o.workload(
                f"pod-{pod}", status=o.holding() if index < running else None, **o.owned_by("Pod", pod)
            )
            for index, pod in enumerate(pods)
        ),
    ]


def explain(*documents, name="web", cpu=4, **options):
    return advice.explain(manifests.read([*o.queues(cpu), *documents]), [name] if name else [], **options)


def outcomes(found):
    return [each.outcome for each in found]


@given(st.integers(1, 4), st.integers(0, 9), st.booleans())
def test_scaling_adds_or_ends_just_the_difference_in_either_order_of_files(before, after, dump_first):
    files = [serving(before), [deployment(after)]][:: 1 if dump_first else -1]
    found = explain(*files[0], *files[1])
    assert len(found[0].stopped) == max(0, before - after)
    starting = max(0, min(after, 4) - before)
    new = [each for each in outcomes(found) if each in ("admit", "wait")]
    assert new == ["admit"] * starting + ["wait"] * max(0, after - 4)


def test_the_quota_that_a_change_frees_is_not_given_to_a_job_that_is_judged_alone():
    documents = (*serving(4), deployment(1), o.job("other", 2))
    assert outcomes(explain(*documents, name=None)) == ["running", "wait"]
    assert outcomes(explain(*documents, name=None, together=True)) == ["running", "admit"]


def test_a_scale_down_names_who_starts_and_ends_waiting_replicas_first():
    [found] = explain(*serving(4), o.workload("next", 2), deployment(2))
    assert found.change.endswith("The quota that this frees starts default/next")
    [found] = explain(*serving(4, 2), deployment(4))
    assert found.stopped == ("default/pod-web-5d8c7b9f6-k2x4g", "default/pod-web-5d8c7b9f6-k2x4h")


@pytest.mark.parametrize(
    ("new", "ended", "cpus"),
    [
        (deployment(4, 2), 1, [2, 2]),
        (deployment(4, 2, strategy={"type": "Recreate"}), 4, [2, 2, 2, 2]),
        (deployment(4, 2, strategy={"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": 0}}), 0, [2, 2]),
        (deployment(8, 2), 0, [1, 1, 2, 2, 2, 2]),
        (deployment(4, 2, paused=True), 0, []),
        (deployment(4, "1000m"), 0, []),
    ],
)
def test_the_first_step_of_a_rollout(new, ended, cpus):
    found = explain(*serving(4), new, cpu=100)
    assert len(found[0].stopped) == ended
    assert [int(each.judged.gang.total()["cpu"]) for each in found if each.judged] == cpus


def test_a_change_is_unknown_if_the_workloads_of_the_running_job_are_absent():
    assert outcomes(explain(serving(2)[0], deployment(3))) == ["unknown"]


def test_a_job_that_has_ended_is_not_run_again():
    done = stored(o.job("a"), conditions=[o.condition("Complete")])
    assert outcomes(explain(done, o.job("a"), name="a")) == ["finished"]
    assert outcomes(explain(done, o.job("a", 2), name="a")) == ["never"]


def last_applied(copy, manifest):
    marks = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(manifest)}
    return copy | {"metadata": copy["metadata"] | {"annotations": marks}}


def test_replicas_that_a_manifest_leaves_to_an_autoscaler_stay():
    held, *workloads = serving(3)
    [found] = explain(held, *workloads, deployment(None))
    assert (found.outcome, found.stopped) == ("running", ())
    [found] = explain(last_applied(held, deployment(3)), *workloads, deployment(None))
    assert len(found.stopped) == 2


def test_the_default_queue_is_not_removed_by_a_manifest_that_never_named_it():
    held, *workloads = serving(2)
    held["metadata"]["labels"] = {f"{o.KUEUE}queue-name": "default"}
    default = o.manifest("LocalQueue", "default", {"clusterQueue": "cq"})
    found = explain(default, held, *workloads, deployment(3) | {"metadata": {"name": "web"}})
    assert outcomes(found) == ["admit"]


def test_a_deployment_with_ready_pods_cannot_be_given_a_queue():
    held = stored(deployment(2) | {"metadata": {"name": "web"}}, readyReplicas=2)
    assert outcomes(explain(held, deployment(2))) == ["never"]


def ray(cpu=1, image="i", suspend=None, marks=None, **labels):
    template = o.template(cpu)
    template["spec"]["containers"][0]["image"] = image
    labels = o.QUEUE | {o.KUEUE + key.replace("_", "-"): value for key, value in labels.items()}
    spec = {"headGroupSpec": {"template": template}, "suspend": suspend}
    return o.manifest("RayCluster", "web", spec, version="ray.io/v1", labels=labels, annotations=marks)


def with_workload(job, *, runs=True):
    status, sets = o.holding(), [{"name": "head", "template": o.template()}]
    status["admission"]["podSetAssignments"][0]["name"] = "head"
    classes = [o.manifest("WorkloadPriorityClass", name) | {"value": len(name)} for name in ("x", "xx")]
    workload = o.workload(
        "w",
        spec={
            "podSets": sets,
            "priority": len(job["metadata"]["labels"].get(f"{o.KUEUE}priority-class", "")),
        },
        status=status if runs else None,
        creationTimestamp="1970-01-01T00:00:01Z",
        annotations=job["metadata"]["annotations"],
        **o.owned_by("RayCluster", "web"),
    )
    return [*classes, stored(job), workload]


@pytest.mark.parametrize(
    ("before", "after", "outcome", "stopped"),
    [
        (ray(), ray(), "running", ()),
        (ray(), ray(image="j"), "admit", ("default/w",)),
        (ray(), ray(priority_class="x"), "never", ()),
        (ray(), ray(priority_class="x", suspend=True), "running", ()),
        (ray(priority_class="x"), ray(), "never", ()),
        (ray(), ray(max_exec_time_seconds="60"), "never", ()),
    ],
)
def test_what_a_running_job_may_change(before, after, outcome, stopped):
    [found] = explain(*with_workload(before), after)
    assert (found.outcome, found.stopped) == (outcome, stopped)


def test_a_running_job_that_is_given_a_higher_class_is_no_longer_a_victim():
    rival = o.job("rival", labels=o.QUEUE | {f"{o.KUEUE}priority-class": "xx"})
    queues = o.queues(1, preemption={"withinClusterQueue": "LowerPriority"})
    for new, outcome in (("x", "preempt"), ("xx", "wait")):
        documents = [*queues, *with_workload(ray(priority_class="x")), ray(priority_class=new), rival]
        assert advice.explain(manifests.read(documents), together=True)[-1].outcome == outcome


def test_a_waiting_job_that_changes_keeps_its_place():
    later = o.workload("later", 4, creationTimestamp="1970-01-01T00:00:02Z")
    assert outcomes(explain(*with_workload(ray(), runs=False), later, ray(2))) == ["admit"]


def test_a_job_that_loses_its_admission_gate_is_decided():
    gated = with_workload(ray(marks={f"{o.KUEUE}admission-gated-by": "example.com/a"}), runs=False)
    assert [outcomes(explain(*gated, *new)) for new in ([], [ray()])] == [["wait"], ["admit"]]


def test_a_job_that_was_admitted_in_part_cannot_be_applied_at_its_full_size():
    job = o.job("a", suspend=False, annotations={f"{o.KUEUE}job-min-parallelism": "1"})
    before, after = (job | {"spec": job["spec"] | {"parallelism": count}} for count in (2, 4))
    [found] = explain(stored(before), after, name="a")
    assert [each.path for each in found.decision.reasons] == ["spec.parallelism"]


@pytest.mark.parametrize(("least", "outcome"), [("2", "running"), ("3", "never")])
def test_a_job_that_was_cut_to_its_minimum_is_refused_only_for_a_new_minimum(least, outcome):
    before, after = (
        o.job("a", suspend=False, annotations={f"{o.KUEUE}job-min-parallelism": text})
        for text in ("2", least)
    )
    for each in (before, after):
        each["spec"]["parallelism"] = 2
    asked = {"podSets": [{"template": o.template(), "count": 4, "minCount": 2}]}
    held = o.workload("job-a", spec=asked, status=o.holding(2), **o.owned_by("Job", "a"))
    held["status"]["admission"]["podSetAssignments"][0]["count"] = 2
    assert outcomes(explain(stored(before), held, after, name="a")) == [outcome]


def test_two_different_manifests_of_one_name_are_still_an_error():
    with pytest.raises(InvalidInputError, match="another, different Deployment"):
        explain(deployment(1), deployment(2))
    with pytest.raises(InvalidInputError, match="another, different Deployment"):
        explain(*serving(1), deployment(1), deployment(2))


def test_a_manifest_for_a_stored_queue_takes_its_place():
    flavor, queue, local = o.queues(4)
    documents = [flavor, stored(queue), local, o.cluster_queue(8), o.job("a", 6)]
    assert outcomes(advice.explain(manifests.read(documents))) == ["admit"]


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (None, "wait"),
        (o.cluster_queue(9, "far"), "wait"),
        (o.cluster_queue(9, "near", cohortName="org"), "admit"),
        (o.cluster_queue(9, "new", cohortName="org"), "admit"),
        (o.manifest("Cohort", "org", {}), "admit"),
        (o.manifest("ResourceFlavor", "f", {"nodeLabels": {"a": "b"}}), "admit"),
    ],
)
def test_a_change_wakes_the_parked_workloads_of_its_own_cohort_alone(change, outcome):
    flavor, own, local = o.queues(cohortName="org")
    queues = own, o.cluster_queue(4, "near", cohortName="org"), o.cluster_queue(4, "far")
    held = [stored(each, conditions=[o.condition("Active")]) for each in queues]
    refusal = o.condition("QuotaReserved", "False", reason="Pending", message="couldn't assign flavors")
    documents = [stored(flavor), *held, local, o.workload("w", status={"conditions": [refusal]}), change]
    assert outcomes(advice.explain(manifests.read(documents))) == [outcome]


def test_moving_the_waiting_groups_of_a_leader_worker_set_is_not_modelled():
    held = o.lws("web", 1)
    moved = held | {"metadata": {"name": "web", "labels": {f"{o.KUEUE}queue-name": "other"}}}
    waiting = o.workload("w", **o.owned_by("LeaderWorkerSet", "web"))
    assert outcomes(explain(stored(held), waiting, moved)) == ["unknown"]


def test_an_inventory_with_a_change_is_a_value():
    inventory = manifests.read([*o.queues(), *serving(2), deployment(1)])
    assert pickle.loads(pickle.dumps(inventory.jobs)) == inventory.jobs
    assert hash(inventory.jobs)


def test_replicas_are_one_answer_in_text_and_one_each_in_json():
    given = [*o.queues(), deployment(6)]
    code, out, _ = accelsched("explain", "-f", "-", given=given)
    assert code == 1
    assert out.startswith("Deployment default/web: 4 of 6 replicas start\n")
    assert "cpu from 4 to 6" in " ".join(out.split())
    assert (
        accelsched("explain", "-f", "-", "-o", "json", given=given)[1].count('"replica_of": "default/web"')
        == 6
    )


def test_the_raise_for_many_replicas_is_the_least_even_when_few_trials_can_be_made(monkeypatch):
    monkeypatch.setattr("accelsched.quota._whatif.trial.BUDGET", 2000)
    found = explain(deployment(100), cpu=60, remedies=True)
    assert any("cpu from 60 to 100 " in str(each) for each in found[-1].remedies)


def test_gang_passes_over_a_deployment_beside_a_job():
    _, out, _ = accelsched("gang", "--for", "volcano", "-f", "-", given=[deployment(2), o.job("a")])
    assert "Job default/a" in out
    assert "Deployment" not in out


@pytest.mark.parametrize(
    ("documents", "is_stuck"),
    [
        ([deployment(2, 2)], True),
        ([deployment(3)], False),
        ([deployment(4)], False),
        ([deployment(4, strategy={"rollingUpdate": {"maxUnavailable": 0}})], True),
        ([deployment(2, 2, strategy={"type": "Recreate"})], False),
        ([*serving(3), o.workload("other", status=o.holding())], True),
        (serving(3), False),
        ([*serving(3), deployment(3, 2)], True),
    ],
)
def test_lint_finds_a_rollout_that_cannot_move(documents, is_stuck):
    assert (
        "stuck-rollout" in {each.code for each in advice.lint([*o.queues(), *documents]).findings}
    ) == is_stuck


def test_a_deployment_that_names_no_queue_is_passed_over_whatever_is_wrong_with_it():
    base = {**deployment(2), "metadata": {"name": "web", "namespace": "${NAMESPACE}"}}
    overlay, old = {**base, "spec": {"replicas": 3}}, {**base, "apiVersion": "apps/v1beta1"}
    documents = [*o.queues(), base, overlay, old, o.job("a")]
    inventory = manifests.read(documents)
    assert ([job.key for job in inventory.jobs], inventory.passed_over) == (["default/a"], {"Deployment": 3})
    assert not advice.lint(documents).errors


def test_a_recorded_job_applied_again_as_the_cluster_holds_it_changes_nothing():
    kinds = set()
    for case in cases("kinds")[::4]:
        cluster = case["input"]["cluster"]
        for each in cluster:
            if (
                each["kind"] in KINDS_BY_NAME.keys() - {"CronJob"}
                and "ownerReferences" not in each["metadata"]
            ):
                metadata = {
                    key: each["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")
                }
                jobs = manifests.read([*cluster, {**each, "metadata": metadata, "status": None}]).jobs
                assert not [job for job in jobs if job.state in ("new", "refused")], case["id"]
                assert not any(job.change.stopped or job.change.reservation for job in jobs if job.change), (
                    case["id"]
                )
                kinds.add(each["kind"])
    assert len(kinds) > 6
