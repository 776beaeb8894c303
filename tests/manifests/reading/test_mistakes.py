"""Slips that would change a decision if they were passed over."""

import copy

import pytest

from accelsched import manifests
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

RAY = {"headGroupSpec": {"template": o.template()}}
KINDS = {
    "Job": ("batch/v1", {"template": o.template()}),
    "Pod": ("v1", o.template()["spec"]),
    "JobSet": (
        "jobset.x-k8s.io/v1alpha2",
        {"replicatedJobs": [{"name": "a", "template": {"spec": {"template": o.template()}}}]},
    ),
    "LeaderWorkerSet": ("leaderworkerset.x-k8s.io/v1", o.lws("a", 1)["spec"]),
    "PyTorchJob": ("kubeflow.org/v1", {"pytorchReplicaSpecs": {"Worker": {"template": o.template()}}}),
    "MPIJob": ("kubeflow.org/v2beta1", {"mpiReplicaSpecs": {"Worker": {"template": o.template()}}}),
    "RayCluster": ("ray.io/v1", RAY | {"workerGroupSpecs": [{"groupName": "a", "template": o.template()}]}),
    "RayJob": ("ray.io/v1", {"rayClusterSpec": RAY, "shutdownAfterJobFinishes": True}),
    "SparkApplication": ("sparkoperator.k8s.io/v1beta2", {"driver": {}, "executor": {}}),
}


def sound(kind, **rest):
    if kind == "Workload":
        return o.workload("a", status=o.holding())
    version, spec = KINDS[kind]
    return o.manifest(kind, "a", copy.deepcopy(spec), version=version, labels=dict(o.QUEUE), **rest)


def with_key(kind, path, value=1):
    inner = given = sound(kind)
    *steps, key = path.replace("[0]", ".0").split(".")
    for step in steps:
        inner = inner[0] if step == "0" else inner.setdefault(step, {})
    inner[key] = value
    return given


def faults(read, *arguments, **options):
    with pytest.raises(InvalidInputError) as caught:
        read(*arguments, **options)
    return [(each.path, each.code) for each in caught.value.faults]


@pytest.mark.parametrize("kind", ["LIST", "list", "List.", "Lsit", "\uff2cist"])
def test_a_mistyped_list_is_refused(kind):
    listing = {"apiVersion": "v1", "kind": kind, "items": [o.workload("a")]}
    assert faults(manifests.read, [listing]) == [("kind", "not-supported")]
    assert faults(manifests.read_job, o.job("a"), [listing]) == [("kind", "not-supported")]


def test_a_list_needs_its_items_spelt_right():
    assert faults(manifests.read, [{"kind": "List", "Items": []}]) == [("Items", "unknown-field")]


@pytest.mark.parametrize(
    ("version", "kind", "path"),
    [
        ("batch/v1", "job", "kind"),
        ("batch/v1", "Jobs", "kind"),
        ("v1", "Limitrange", "kind"),
        ("ray.io/v1", "Rayjob", "kind"),
        ("a.example/v1", "Thing.", "kind"),
        ("v1", "Job", "apiVersion"),
        ("batch", "Job", "apiVersion"),
        ("batch/V1", "Job", "apiVersion"),
        ("apps/v1", "Pod", "apiVersion"),
        ("jobset.k8s.io/v1alpha2", "JobSet", "apiVersion"),
        ("keueu.x-k8s.io/v1beta2", "Workload", "apiVersion"),
        ("\uff4b\uff55eue.x-k8s.io/v1beta2", "ClusterQueue", "apiVersion"),
        ("scheduling.k8s.io/v1.", "PriorityClass", "apiVersion"),
    ],
)
def test_a_near_miss_of_a_kind_is_refused(version, kind, path):
    assert [found for found, _ in faults(manifests.read, [o.manifest(kind, "a", version=version)])] == [path]


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        ("batch.volcano.sh/v1alpha1", "Job"),
        ("kubeflow.org/v1", "MPIJob"),
        ("kubeflow.org/v1", "MXJob"),
        ("scheduling.k8s.io/v1alpha1", "Workload"),
        ("config.openshift.io/v1", "Node"),
        ("serving.knative.dev/v1", "Configuration"),
        ("kueue.x-k8s.io/v1beta2", "MultiKueueCluster"),
    ],
)
def test_other_projects_kinds_are_passed_over(version, kind):
    assert manifests.read([o.manifest(kind, "a", version=version)]).passed_over == {kind: 1}


@pytest.mark.parametrize("name", ["ML", "a.b", "a b", "a" * 64])
def test_a_namespace_must_have_a_legal_name(name):
    expected = [("metadata.namespace", "invalid")]
    assert faults(manifests.read, [o.job("a", namespace=name)]) == expected
    assert faults(manifests.read_job, o.job("a"), namespace=name) == expected


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("Job", "metadata.lables"),
        ("Job", "labels"),
        ("Job", "spec.paralellism"),
        ("Job", "spec.anything"),
        ("Job", "spec.template.nodeSelector"),
        ("Job", "spec.template.metadata.annotation"),
        ("Job", "spec.template.spec.nodeselector"),
        ("Job", "spec.template.spec.toleration"),
        ("Job", "spec.template.spec.containers[0].limits"),
        ("Pod", "spec.containers[0].anything"),
        ("JobSet", "spec.replicatedJobs[0].replica"),
        ("JobSet", "spec.replicatedJobs[0].parallelism"),
        ("JobSet", "spec.replicatedJobs[0].template.spec.completion"),
        ("LeaderWorkerSet", "spec.size"),
        ("LeaderWorkerSet", "spec.leaderWorkerTemplate.leadertemplate"),
        ("PyTorchJob", "spec.pytorchReplicaSpecs.Worker.replcas"),
        ("MPIJob", "spec.runPolicy.schedulingPolicy.priorityClassName"),
        ("RayCluster", "spec.workerGroupSpecs[0].numOfHost"),
        ("RayJob", "spec.workerGroupSpecs"),
        ("SparkApplication", "spec.executors"),
        ("Workload", "spec.podSets[0].template.spec.nodeselector"),
        ("Workload", "status.condition"),
        ("Workload", "status.admission.podSetAssignment"),
    ],
)
def test_a_mistyped_key_is_refused_unless_ignored(kind, path):
    given = [sound(kind) | {"metadata": {"name": "b", "labels": o.QUEUE}}, with_key(kind, path)]
    assert faults(manifests.read, given) == [(path, "unknown-field")]
    assert len(manifests.read(given, ignore_keys=[path.rpartition(".")[2]]).jobs) == 2


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("JobSet", "spec.somethingNew"),
        ("RayCluster", "spec.workerGroupSpecs[0].minReplicas"),
        ("RayCluster", "spec.workerGroupSpecs[0].resources"),
        ("Workload", "spec.podSets[0].template.spec.somethingNew"),
    ],
)
def test_a_newer_versions_field_passes(kind, path):
    assert len(manifests.read([with_key(kind, path)]).jobs) == 1


def test_a_whole_pod_cannot_ask_for_gpus():
    given = with_key("Pod", "spec.resources.limits", {"cpu": 1, "a.io/gpu": 8})
    assert faults(manifests.read_job, given) == [("spec.resources.limits[a.io/gpu]", "not-supported")]


def test_mistyped_settings_are_refused():
    limits = o.manifest("LimitRange", "a", {"limits": [{"type": "container"}]}, version="v1")
    settings = o.configuration(
        featureGates={"PriorityBost": True}, integrations={"frameworks": ["batch/Job"]}
    )
    assert {path for path, _ in faults(manifests.read, [limits, settings])} == {
        "spec.limits[0].type",
        "featureGates.PriorityBost",
        "integrations.frameworks[0]",
    }


@pytest.mark.parametrize(
    ("kind", "status", "state"),
    [
        *(
            ("SparkApplication", {"applicationState": {"state": state}}, "finished")
            for state in ("COMPLETED", "FAILED", "SUBMISSION_FAILED")
        ),
        ("SparkApplication", {"applicationState": {"state": "RUNNING"}}, "running"),
        ("SparkApplication", {"applicationState": {"state": ""}, "driverInfo": {}}, "new"),
        ("RayJob", {"jobDeploymentStatus": "Complete"}, "finished"),
        ("RayJob", {"jobDeploymentStatus": "Running", "jobStatus": "FAILED"}, "running"),
        ("RayJob", {"rayClusterStatus": {"desiredCPU": "0"}}, "new"),
        ("RayCluster", {"state": "failed"}, "running"),
        ("RayCluster", {"desiredCPU": "0", "head": {}}, "new"),
        ("Job", {"conditions": [o.condition("Complete")]}, "finished"),
        ("Job", {"conditions": [o.condition("FailureTarget")]}, "running"),
        ("JobSet", {"conditions": [o.condition("Completed")]}, "finished"),
        ("PyTorchJob", {"conditions": [o.condition("Succeeded")]}, "finished"),
        ("MPIJob", {"conditions": [o.condition("Failed")]}, "finished"),
        ("MPIJob", {"conditions": None}, "new"),
        ("Pod", {"phase": "Succeeded"}, "finished"),
        ("LeaderWorkerSet", {"readyReplicas": 1}, "running"),
    ],
)
def test_each_kind_tells_its_own_state(kind, status, state):
    assert [each.state for each in manifests.read([sound(kind, status=status)]).jobs] == [state]


def test_a_plain_pod_is_rounded_once_and_keeps_its_containers_hugepages():
    container = {"resources": {"requests": {"cpu": "400u"}, "limits": {"hugepages-2Mi": "2Mi"}}}
    given = with_key("Pod", "spec.containers", [container] * 2)
    given["spec"]["resources"] = {"limits": {"hugepages-2Mi": "8Mi", "memory": 5}}
    amounts = manifests.read_job(given).gang.groups[0].pod.requests.amounts()
    assert amounts == {"cpu": 1, "hugepages-2Mi": 4 * 2**20, "memory": 5}


@pytest.mark.parametrize(
    ("framework", "state"), [("pod", "new"), ("deployment", "refused"), ("batch/job", "unmanaged")]
)
def test_a_plain_pod_needs_the_pod_integration_itself(framework, state):
    given = [o.configuration(integrations={"frameworks": [framework]}), sound("Pod")]
    assert manifests.read(given).jobs[0].state == state


def test_a_gate_switches_off_waiting_for_pods():
    given = o.configuration(waitForPodsReady={"blockAdmission": True})
    assert manifests.read_cluster([given]).settings.block_admission
    given["featureGates"] = {"DisableWaitForPodsReady": True}
    assert not manifests.read_cluster([given]).settings.block_admission


@pytest.mark.parametrize(("key", "value"), [("type", "quotaReserved"), ("status", "true")])
def test_a_mistyped_condition_is_refused(key, value):
    path = f"status.conditions[0].{key}"
    assert faults(manifests.read, [with_key("Workload", path, value)]) == [(path, "not-supported")]


def test_a_repeated_mistake_is_reported_for_each_object():
    path = "spec.podSets[0].template.spec.toleration"
    with pytest.raises(InvalidInputError) as caught:
        manifests.read([with_key("Workload", path) | {"metadata": {"name": name}} for name in "abc"])
    found = [(each.source, each.path) for each in caught.value.faults]
    assert found == [(f"Workload {name}", path) for name in "abc"]


def test_kueue_cannot_manage_the_systems_namespaces():
    given = o.configuration(managedJobsNamespaceSelector={})
    assert faults(manifests.read, [given]) == [("managedJobsNamespaceSelector", "invalid")]
