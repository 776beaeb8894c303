"""Gangs that must really start: what each operator does decides whom a gang may wait for."""

import json

import pytest
import yaml

from accelsched import manifests
from accelsched.errors import InvalidInputError
from tests.reports import CASES

GROUP = "scheduling.k8s.io/group-name"
APP_ID = "yunikorn.apache.org/app-id"


def report(name):
    return yaml.safe_load((CASES / "gangs" / f"{name}.yaml").read_text())


def jobset(*jobs):
    def replicated(name, pods, **awaited):
        pod = {"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}}
        return {
            "name": name,
            "dependsOn": [{"name": other, "status": status} for other, status in awaited.items()],
            "template": {"spec": {"parallelism": pods, "template": pod}},
        }

    spec = {"replicatedJobs": [replicated(name, pods, **awaited) for name, pods, awaited in jobs]}
    return report("jobset-stages") | {"spec": spec}


def codes(job):
    return [each.code for each in manifests.check_task_groups(job)]


@pytest.mark.parametrize(("least", "hosts", "members"), [(0, 1, 1), (2, 1, 3), (1, 4, 5)])
def test_an_autoscaling_cluster_waits_for_its_head_and_least_replicas(least, hosts, members):
    cluster = report("ray-autoscaling")
    cluster["spec"]["workerGroupSpecs"][0] |= {"minReplicas": least, "numOfHosts": hosts}
    spec = manifests.for_volcano(cluster).pod_group["spec"]
    assert spec["minMember"] == members
    assert spec["minResources"].get("nvidia.com/gpu", "0") == str(members - 1)
    listed = manifests.for_yunikorn(cluster).pods[0].annotations["yunikorn.apache.org/task-groups"]
    assert sum(each["minMember"] for each in json.loads(listed)) == members


def test_the_redis_clean_up_pod_can_start_alone():
    cluster = report("ray-redis-cleanup")
    assert str(manifests.read_gang(cluster).groups[0].pod.requests["cpu"]) == "100m"
    for write in (manifests.for_volcano, manifests.for_coscheduling):
        plan = write(cluster)
        head = plan.pods[0]
        assert (head.labels, head.annotations, plan.pod_group["spec"]["minMember"]) == ({}, {}, 2)
    assert codes(cluster) == ["not-one-gang"]
    parted = manifests.for_yunikorn(cluster)
    assert [each.labels[APP_ID] for each in parted.pods] == ["ft-head", "ft-w"]
    assert codes(parted.apply(cluster)) == []
    cluster["spec"]["gcsFaultToleranceOptions"] = {"backend": "rocksdb"}
    assert manifests.for_volcano(cluster).pod_group["spec"]["minMember"] == 3


def test_each_stage_is_a_gang_of_its_own():
    job = jobset(
        ("fetch", 1, {}),
        ("train", 4, {"fetch": "Complete"}),
        ("launch", 1, {"train": "Ready"}),
        ("score", 2, {"launch": "Complete"}),
    )
    plan = manifests.for_volcano(job, queue="q")
    assert [
        (g["metadata"]["name"], g["spec"]["minMember"], g["spec"]["minResources"]) for g in plan.pod_groups
    ] == [
        ("stages-train-pg", 4, {"cpu": "5"}),
        ("stages-score-pg", 2, {"cpu": "2"}),
    ]
    assert [each.annotations.get(GROUP) for each in plan.pods] == [
        None,
        *["stages-train-pg"] * 2,
        "stages-score-pg",
    ]
    assert plan.pods[0].annotations == {"scheduling.volcano.sh/queue-name": "q"}
    assert [group.name for group in manifests.read_gang(job).groups] == ["train", "launch"]
    marked = manifests.for_yunikorn(job).apply(job)
    assert codes(marked) == []
    assert manifests.for_yunikorn(marked).patch(marked) == []
    assert len(manifests.check_queue(marked)) == 3


def test_a_value_that_no_label_can_hold_loses_the_gang():
    job = report("yunikorn-labels")
    assert codes(job) == ["placeholder-label"]
    for options in ({}, {"queue": "root.a#b"}, {"queue": "root.a", "app_id": "a" * 64}):
        with pytest.raises(InvalidInputError, match="placeholders' labels"):
            manifests.for_yunikorn(job, **options)
    assert codes(manifests.for_yunikorn(job, queue="root.a").apply(job)) == []


def test_roles_with_two_application_ids_are_reported_and_mended():
    job = report("mixed-app-ids")
    assert "several-application-ids" in codes(job)
    assert codes(manifests.for_yunikorn(job).apply(job)) == []


def test_a_kubeflow_jobs_own_policy_is_followed():
    job = report("kubeflow-policy")
    plan = manifests.for_volcano(job)
    assert plan.pod_group["spec"] == {
        "minMember": 2,
        "minTaskMember": {"worker": 2},
        "minResources": {"cpu": "2"},
        "queue": "research",
        "priorityClassName": "high",
    }
    assert "overwrites" in plan.notes[0]
    assert manifests.for_coscheduling(job).pod_group["spec"]["scheduleTimeoutSeconds"] == 600
    assert manifests.for_volcano(job, queue="other").pod_group["spec"]["queue"] == "other"
    job["spec"]["runPolicy"]["schedulingPolicy"]["minAvailable"] = 5
    with pytest.raises(InvalidInputError, match="minAvailable: is above the job's 4 pods"):
        manifests.for_volcano(job)


def test_kuberays_own_gang_label_is_pointed_out():
    cluster = report("ray-autoscaling")
    cluster["metadata"]["labels"] = {"ray.io/gang-scheduling-enabled": "true"}
    assert codes(manifests.for_yunikorn(cluster).apply(cluster)) == ["operator-writes-gang"]


def test_a_scheduled_spark_application_is_marked_in_its_template():
    plain = report("spark")
    scheduled = plain | {"kind": "ScheduledSparkApplication"}
    scheduled["spec"] = {"schedule": "@daily", "template": plain["spec"] | {"batchScheduler": "yunikorn"}}
    marked = manifests.for_yunikorn(scheduled).apply(scheduled)
    assert marked["spec"]["template"] == manifests.for_yunikorn(plain).apply(plain)["spec"]
    assert codes(marked) == []
