import json
import pickle

import jsonschema
import pytest
import yaml

from accelsched import manifests
from accelsched.gang import Gang, TaskGroup, spark_gang
from accelsched.resources import ResourceMap
from tests.manifests.gangs import GROUP_NAME, TASK_GROUPS, batch_job, manifest, refusal, spark, template

APP_ID = "yunikorn.apache.org/app-id"
QUEUE = "yunikorn.apache.org/queue"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
POLICY = "yunikorn.apache.org/schedulingPolicyParameters"


def listed(job):
    pods = manifests.for_yunikorn(job).pods
    (text,) = {pod.annotations[TASK_GROUPS] for pod in pods if TASK_GROUPS in pod.annotations}
    return json.loads(text)


@pytest.fixture(scope="module")
def sample_jobs(samples):
    paths = [*samples.glob("jobs/*.yaml"), *samples.glob("gang/examples/*.yaml")]
    documents = [each for path in paths for each in yaml.safe_load_all(path.read_text()) if each]
    kinds = ("Job", "JobSet", "Pod", "LeaderWorkerSet", "RayCluster", "RayJob", "PyTorchJob", "MPIJob")
    jobs = [each for each in documents if each["kind"] in (*kinds, "SparkApplication")]
    assert len(jobs) >= len(paths)
    return jobs


@pytest.mark.parametrize(
    ("write", "group"),
    [(manifests.for_volcano, "scheduling.volcano.sh"), (manifests.for_coscheduling, "scheduling.x-k8s.io")],
)
def test_pod_groups_of_the_samples_fit_the_crds(samples, sample_jobs, write, group):
    version = yaml.safe_load((samples / f"gang/crds/{group}_podgroups.yaml").read_text())["spec"]["versions"][
        0
    ]
    schema = version["schema"]["openAPIV3Schema"]
    for job in sample_jobs:
        pod_group = write(job).pod_group
        jsonschema.Draft4Validator(schema).validate(pod_group)
        assert pod_group["apiVersion"] == f"{group}/{version['name']}"
        assert pod_group["spec"].keys() <= schema["properties"]["spec"]["properties"].keys()


def test_task_groups_of_the_samples_pass_the_check(sample_jobs):
    for job in sample_jobs:
        assert manifests.check_task_groups(manifests.for_yunikorn(job).apply(job)) == ()


def test_a_driver_does_not_wait_for_its_executors():
    role = {"memory": "512m"}
    options = {"queue": "etl", "priorityClassName": "high"}
    job = spark(driver=role, executor={**role, "instances": 2}, batchSchedulerOptions=options)
    resources = {"cpu": "3", "memory": "2688Mi"}
    assert manifests.for_volcano(job, namespace="data").pod_group == {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": {"name": "spark-a-pg", "namespace": "data"},
        "spec": {"minMember": 1, "minTaskMember": {"spark-driver": 1}, "minResources": resources, **options},
    }
    plan = manifests.for_coscheduling(job, timeout=30)
    assert plan.pod_group["spec"] == {"minMember": 1, "minResources": resources, "scheduleTimeoutSeconds": 30}
    assert [pod.labels for pod in plan.pods] == [{"scheduling.x-k8s.io/pod-group": "a-pg"}] * 2
    assert {pickle.loads(pickle.dumps(plan))} == {plan}


def annotated(job, *keys):
    return {**job, "metadata": {"name": "a", "annotations": dict.fromkeys(keys, "pool")}}


def lws(leader=None, **spec):
    group = {"size": 4, "leaderTemplate": leader, "workerTemplate": template()}
    return manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", {"leaderWorkerTemplate": group, **spec})


def jobset(second=(), **spec):
    job = {"template": {"spec": {"parallelism": 2, "template": template()}}}
    jobs = [{"name": "one", **job}, {"name": "two", **job, **dict(second)}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": jobs, **spec})


def mpi(**spec):
    roles = {"Launcher": {"template": template()}, "Worker": {"replicas": 3, "template": template()}}
    return manifest("kubeflow.org/v2beta1", "MPIJob", {"mpiReplicaSpecs": roles, **spec})


def ray_job(**spec):
    idle = {"groupName": "idle", "replicas": 0, "template": template()}
    cluster = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [idle]}
    return manifest("ray.io/v1", "RayJob", {"rayClusterSpec": cluster, **spec})


@pytest.mark.parametrize(
    ("job", "waited_for", "pods"),
    [
        (lws(replicas=2), 8, 8),
        (lws(replicas=2, startupPolicy="LeaderReady"), 2, 8),
        (lws(template(), startupPolicy="LeaderReady"), 1, 4),
        (annotated(lws(), "leaderworkerset.sigs.k8s.io/exclusive-topology"), 1, 4),
        (jobset(), 4, 4),
        (annotated(jobset({"replicas": 3}), EXCLUSIVE), 4, 8),
        (annotated(jobset(), EXCLUSIVE, "alpha.jobset.sigs.k8s.io/node-selector"), 4, 4),
        (
            jobset({"template": annotated({"spec": {"parallelism": 5, "template": template()}}, EXCLUSIVE)}),
            3,
            7,
        ),
        (annotated(jobset(startupPolicy={"startupPolicyOrder": "InOrder"}), EXCLUSIVE), 1, 4),
        (jobset(startupPolicy={"startupPolicyOrder": "InOrder"}), 2, 4),
        (jobset({"dependsOn": [{"name": "one", "status": "Ready"}]}), 2, 4),
        (mpi(), 4, 4),
        (mpi(launcherCreationPolicy="WaitForWorkersReady"), 3, 4),
        (ray_job(), 1, 1),
        (ray_job(submitterPodTemplate=template()), 1, 2),
    ],
)
def test_a_pod_group_waits_only_for_pods_that_exist(job, waited_for, pods):
    plan = manifests.for_volcano(job)
    spec = plan.pod_group["spec"]
    assert any("minMember leaves out" in note for note in plan.notes) == (waited_for < pods)
    assert spec["minMember"] == sum(spec["minTaskMember"].values()) == waited_for
    assert spec["minResources"] == {"cpu": str(2 * pods)}
    assert sum(group["minMember"] for group in listed(job)) == pods
    assert manifests.check_task_groups(manifests.for_yunikorn(job).apply(job)) == ()


def ray_cluster(group=(), **spec):
    workers = [{"groupName": "gpu", "replicas": 3, "template": template(), **dict(group)}]
    cluster = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": workers, **spec}
    return manifest("ray.io/v1", "RayCluster", cluster)


@pytest.mark.parametrize(
    ("group", "workers"),
    [
        ({"replicas": None, "minReplicas": 2, "numOfHosts": 4}, 8),
        ({"maxReplicas": 2}, 2),
        ({"minReplicas": 1, "maxReplicas": 9}, 3),
        ({"suspend": True}, 0),
    ],
)
def test_a_ray_gang_has_the_workers_that_kuberay_makes(group, workers):
    assert manifests.for_volcano(ray_cluster(group)).pod_group["spec"]["minMember"] == 1 + workers


def pytorch(*roles):
    specs = {role: {"template": template()} for role in roles}
    return manifest("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": specs})


RAY_WORKER = {"cpu": "2", "memory": "256Mi"}


@pytest.mark.parametrize(
    ("job", "sizes"),
    [
        (ray_cluster(), [{"cpu": "2"}, RAY_WORKER]),
        (ray_cluster(enableInTreeAutoscaling=True), [{"cpu": "2500m", "memory": "512Mi"}]),
        (
            ray_cluster(
                enableInTreeAutoscaling=True, autoscalerOptions={"resources": {"limits": {"cpu": 1}}}
            ),
            [{"cpu": "3"}],
        ),
        (pytorch("Master", "Worker"), [{"cpu": "2"}, {"cpu": "2", "memory": "10Mi"}]),
        (pytorch("Worker"), [{"cpu": "2"}]),
    ],
)
def test_placeholders_have_room_for_the_containers_that_operators_add(job, sizes):
    assert [group["minResource"] for group in listed(job)] == sizes


def test_a_manifest_too_deep_to_copy_is_refused():
    job = batch_job()
    plan, job["status"] = manifests.for_volcano(job), job
    assert refusal(plan.apply, job).code == "too-large"


def test_yunikorn_marks_for_a_bare_gang():
    plan = manifests.for_yunikorn(spark_gang({}), app_id="run-1", queue="root.a", timeout=60, style="Hard")
    driver, executor = plan.pods
    assert driver.labels == executor.labels == {APP_ID: "run-1", QUEUE: "root.a"}
    assert driver.annotations[POLICY] == "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"
    assert executor.annotations == {GROUP_NAME: "spark-executor"}
    assert refusal(plan.apply, spark()).code == "invalid"


def test_what_is_asked_for_wins_over_what_the_pods_have():
    driver = {"labels": {QUEUE: "old"}, "annotations": {POLICY: "placeholderTimeoutInSeconds=5 other=1"}}
    pod = manifests.for_yunikorn(spark(driver=driver), queue="new", timeout=9).pods[0]
    assert pod.labels == {QUEUE: "new", "queue": "new"}
    assert pod.annotations[POLICY] == "other=1 placeholderTimeoutInSeconds=9"
    assert refusal(manifests.for_yunikorn, spark(), queue="root.a:b").code == "bad-name"


def test_application_ids():
    def app_id(job):
        return manifests.for_yunikorn(job, namespace="ml").pods[0].labels[APP_ID]

    assert app_id(batch_job()) == "ml-a"
    mine = {"labels": {"applicationId": "mine"}}
    assert manifests.for_yunikorn(batch_job(**mine)).pods[0].labels == {}
    assert manifests.for_yunikorn(spark(driver=mine)).pods[1].labels[APP_ID] == "mine"
    long = {app_id(batch_job() | {"metadata": {"name": "a" * 80 + end}}) for end in "xy"}
    assert [len(each) for each in long] == [63, 63]


@pytest.mark.parametrize(
    ("write", "gang", "options", "code"),
    [
        (manifests.for_yunikorn, Gang.of({}), {}, "required"),
        (manifests.for_yunikorn, Gang.of({}), {"app_id": "My_App"}, "bad-name"),
        (manifests.for_yunikorn, Gang([TaskGroup("Big", 1, {})]), {"app_id": "a"}, "bad-name"),
        (manifests.for_yunikorn, Gang([TaskGroup("a", 1, {}), TaskGroup("b", 0, {})]), {}, "no-members"),
        (manifests.for_yunikorn, batch_job(0), {}, "no-members"),
        (manifests.for_yunikorn, batch_job(), {"timeout": 0}, "invalid"),
        (manifests.for_yunikorn, batch_job(), {"style": "hard"}, "not-supported"),
        (manifests.for_yunikorn, batch_job(), {"queue": "root..a"}, "bad-name"),
        (manifests.for_yunikorn, jobset({"name": "one"}), {}, "duplicate"),
        (manifests.for_yunikorn, batch_job(topologySpreadConstraints=[{"maxSkew": "1"}]), {}, "wrong-type"),
        (manifests.for_yunikorn, batch_job(tolerations=[{"key": "k" * 2**18}]), {}, "too-large"),
        (manifests.for_volcano, batch_job(), {"queue": "Team"}, "bad-name"),
        (manifests.for_volcano, Gang([TaskGroup("a", 1, {}, from_start=False)]), {"name": "a"}, "no-members"),
        (manifests.for_coscheduling, batch_job(), {"name": "a" * 64}, "bad-name"),
    ],
)
def test_what_a_scheduler_would_drop_is_refused(write, gang, options, code):
    assert refusal(write, gang, **options).code == code


def test_placeholders_get_labels_only_for_placement():
    labels = {"app": "web", "kueue.x-k8s.io/queue-name": "q"}
    assert "labels" not in listed(batch_job(labels=labels))[0]
    spread = [{"maxSkew": 1, "topologyKey": "zone", "labelSelector": {}}]
    (group,) = listed(batch_job(labels=labels, topologySpreadConstraints=spread))
    assert (group["labels"], group["topologySpreadConstraints"]) == ({"app": "web"}, spread)


def test_runtime_classes_and_limit_ranges_count_as_the_api_server_applies_them():
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", None) | {"overhead": {"podFixed": {"cpu": "250m"}}}
    defaults = {"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "1Gi"}}
    objects = [runtime, manifest("v1", "LimitRange", {"limits": [defaults]})]
    job = batch_job(1, runtimeClassName="a")
    assert manifests.read_gang(job, objects).total() == ResourceMap({"cpu": "2250m", "memory": "1Gi"})
    assert "RuntimeClass 'a' is absent" in manifests.for_yunikorn(job).notes[0]


def test_applying_keeps_apart_what_an_anchor_shares():
    role = {"annotations": {"note": "kept"}}
    job = spark(driver=role, executor=role, batchScheduler="yunikorn")
    spec = manifests.for_yunikorn(job).apply(job)["spec"]
    assert spec["executor"]["annotations"] == {"note": "kept", GROUP_NAME: "spark-executor"}
    assert spec["driver"]["annotations"][GROUP_NAME] == "spark-driver"
    assert "batchScheduler" not in spec
    assert refusal(manifests.for_yunikorn(job).apply, batch_job() | {"spec": {}}).code == "invalid"


def test_the_patch_adds_only_what_is_missing():
    job = batch_job(labels={"app": "web"}, schedulerName="mine")
    assert manifests.for_coscheduling(job, scheduler_name="mine").patch(job) == [
        {
            "op": "add",
            "path": "/spec/template/metadata/labels/scheduling.x-k8s.io~1pod-group",
            "value": "a-pg",
        }
    ]


def test_data_that_is_passed_on_has_limits():
    deep, wide, loop = {}, [1], {}
    for _ in range(5000):
        deep = {"a": deep}
    for _ in range(6):
        wide = [wide] * 10
    loop["a"] = loop
    for data, code in (
        (deep, "too-deep"),
        (loop, "too-deep"),
        ({"a": wide}, "too-large"),
        ({"a": {1}}, "wrong-type"),
    ):
        assert refusal(manifests.read_job, batch_job(affinity={"podAffinity": data})).code == code
        assert refusal(manifests.read_job, batch_job(topologySpreadConstraints=[data])).code == code
        assert refusal(manifests.read_gang, spark(driver={"affinity": {"podAffinity": data}})).code == code
