"""A remedy's edits, made to the manifests, give the decision that it promises."""

import pytest
from hypothesis import event, example, given, settings
from hypothesis import strategies as st

from accelsched import advice, manifests, quota
from tests.manifests.objects import (
    KUEUE,
    QUEUE,
    condition,
    configuration,
    holding,
    manifest,
    template,
    workload,
)

FRAMEWORKS = [
    "batch/job",
    "pod",
    "deployment",
    "statefulset",
    "jobset.x-k8s.io/jobset",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "kubeflow.org/pytorchjob",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "kubeflow.org/mpijob",
    "trainer.kubeflow.org/trainjob",
    "workload.codeflare.dev/appwrapper",
    "sparkoperator.k8s.io/sparkapplication",
]
TRAINER = "trainer.kubeflow.org/v1alpha1"
HOST = "kubernetes.io/hostname"
BY_POOL = {"key": "pool", "operator": "In", "values": ["g"]}
OTHER_TEST = {"key": "os", "operator": "Exists"}
PODS = [
    {},
    {"nodeSelector": {"pool": "f"}},
    {"nodeSelector": {"pool": "g"}, "tolerations": [{"key": "other", "operator": "Exists"}]},
    *(
        {
            "affinity": {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {
                        "nodeSelectorTerms": [{"matchExpressions": tests}]
                    }
                }
            }
        }
        for tests in ([BY_POOL], [BY_POOL, OTHER_TEST])
    ),
]
TOPOLOGIES = [
    {},
    {},
    {f"{KUEUE}podset-required-topology": HOST},
    {f"{KUEUE}podset-preferred-topology": "rack"},
]


def always(pod):
    return pod | {"spec": pod["spec"] | {"restartPolicy": "Always"}}


def batch(pod, n, annotations=None, **spec):
    spec = {"parallelism": n, "completions": n, "template": pod, **spec}
    return manifest("Job", "j", spec, version="batch/v1", labels=QUEUE, annotations=annotations or {})


def made(kind, version, spec):
    return manifest(kind, "j", spec, version=version, labels=QUEUE)


def apps(kind, pod, n):
    pod = always(pod) | {"metadata": pod["metadata"] | {"labels": {"app": "j"}}}
    return made(kind, "apps/v1", {"replicas": n, "selector": {"matchLabels": {"app": "j"}}, "template": pod})


def lws(replicas, **group):
    return made(
        "LeaderWorkerSet",
        "leaderworkerset.x-k8s.io/v1",
        {"replicas": replicas, "leaderWorkerTemplate": group},
    )


def jobset(pod, replicas, n):
    inner = {"spec": {"parallelism": n, "completions": n, "template": pod}}
    return made(
        "JobSet",
        "jobset.x-k8s.io/v1alpha2",
        {"replicatedJobs": [{"name": "w", "replicas": replicas, "template": inner}]},
    )


def ray(pod, n):
    group = {"groupName": "w", "replicas": n, "minReplicas": n, "numOfHosts": 2, "template": pod}
    return made("RayCluster", "ray.io/v1", {"headGroupSpec": {"template": pod}, "workerGroupSpecs": [group]})


def pytorch(pod, n):
    pod = pod | {"spec": pod["spec"] | {"containers": [pod["spec"]["containers"][0] | {"name": "pytorch"}]}}
    spec = {
        "pytorchReplicaSpecs": {"Worker": {"replicas": n, "template": pod}},
        "elasticPolicy": {"minReplicas": n},
    }
    return made("PyTorchJob", "kubeflow.org/v1", spec)


def ray_job(pod, n):
    spec = {
        "rayClusterSpec": ray(pod, n)["spec"],
        "shutdownAfterJobFinishes": True,
        "submissionMode": "HTTPMode",
    }
    return made("RayJob", "ray.io/v1", spec)


def mpi(pod, n):
    roles = {"Launcher": {"replicas": 1, "template": pod}, "Worker": {"replicas": n, "template": pod}}
    return made("MPIJob", "kubeflow.org/v2beta1", {"mpiReplicaSpecs": roles})


def cron(pod, n):
    job = {"metadata": {"labels": QUEUE}, "spec": {"parallelism": n, "template": pod}}
    return manifest("CronJob", "j", {"schedule": "@daily", "jobTemplate": job}, version="batch/v1")


def wrapper(pod, n):
    inner = batch(pod, n) | {"metadata": {"name": "inner"}}
    return made("AppWrapper", "workload.codeflare.dev/v1beta2", {"components": [{"template": inner}]})


def spark(pod, n):
    placement = {key: pod["spec"].get(key) for key in ("nodeSelector", "tolerations", "affinity")}
    role = {"coreRequest": "1", "annotations": pod["metadata"]["annotations"]}
    role |= {key: value for key, value in placement.items() if value}
    spec = {"driver": role, "executor": role | {"instances": n}}
    return made("SparkApplication", "sparkoperator.k8s.io/v1beta2", spec)


def runtime(pod):
    pod = pod | {"spec": pod["spec"] | {"containers": [pod["spec"]["containers"][0] | {"name": "node"}]}}
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    job = {"name": "node", "template": {"metadata": {"labels": labels}, "spec": {"template": pod}}}
    spec = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [job]}}}
    return manifest("ClusterTrainingRuntime", "r", spec, version=TRAINER)


def train_job(pod, n):
    """Its pods are those of `runtime`."""
    return made("TrainJob", TRAINER, {"runtimeRef": {"name": "r"}, "trainer": {"numNodes": n}})


JOBS = {
    "spark": spark,
    "train-job": train_job,
    "ray-job": ray_job,
    "mpi": mpi,
    "cron": cron,
    "wrapper": wrapper,
    "pod": lambda pod, n: (
        made("Pod", "v1", pod["spec"]) | {"metadata": pod["metadata"] | {"name": "j", "labels": QUEUE}}
    ),
    "job": batch,
    "indexed": lambda pod, n: batch(pod, n, completionMode="Indexed"),
    "partial": lambda pod, n: batch(pod, n + 1, {f"{KUEUE}job-min-parallelism": str(n)}),
    "jobset": lambda pod, n: jobset(pod, n, 2),
    "jobset-of-one": lambda pod, n: jobset(pod, 1, n),
    "ray": ray,
    "pytorch": pytorch,
    "lws": lambda pod, n: lws(2, size=n, workerTemplate=always(pod)),
    "lws-leader": lambda pod, n: lws(
        1,
        size=2 * n + 1,
        workerTemplate=always(pod),
        leaderTemplate=always(pod),
        subGroupPolicy={"subGroupSize": 2},
    ),
    "deployment": lambda pod, n: apps("Deployment", pod, n),
    "statefulset": lambda pod, n: apps("StatefulSet", pod, n),
    "workload": lambda pod, n: workload(
        "j", spec={"podSets": [{"name": "main", "count": n, "template": {"spec": pod["spec"]}}]}
    ),
}


def queue(name, cpu, **spec):
    flavors = [{"name": each, "resources": [{"name": "cpu", "nominalQuota": cpu}]} for each in "fg"]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    return manifest(
        "ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, "cohortName": "c", **spec}
    )


def node(name):
    status = {"allocatable": {"cpu": 3, "memory": "1Gi", "pods": 9}, "conditions": [condition("Ready")]}
    return manifest(
        "Node", name, {}, version="v1", status=status, labels={"pool": "g", "os": "linux", HOST: name}
    )


def cluster(*, cpu=4, spec=(), second=(), holder=None, classes="WorkloadPriorityClass"):
    version = "scheduling.k8s.io/v1" if classes == "PriorityClass" else f"{KUEUE}v1beta2"
    documents = [
        configuration(integrations={"frameworks": FRAMEWORKS}),
        manifest("Namespace", "default", version="v1"),
        manifest(classes, "high", version=version) | {"value": 10},
        manifest("Topology", "t", {"levels": [{"nodeLabel": HOST}]}),
        manifest("ResourceFlavor", "f", {"nodeLabels": {"pool": "f"}}),
        manifest("ResourceFlavor", "g", {"nodeLabels": {"pool": "g"}, **dict(second)}),
        *map(node, "xyz"),
        queue("cq", cpu, **dict(spec)),
        queue("other", 2),
        manifest("LocalQueue", "lq", {"clusterQueue": "cq"}),
        manifest("LocalQueue", "lq2", {"clusterQueue": "other"}),
    ]
    if holder:
        status = holding(cpu + 2)
        status["admission"]["clusterQueue"] = holder
        documents.append(workload("old", cpu + 2, spec={"priority": -1}, status=status))
    return documents


def pod_of(spec=(), annotations=(), memory=False):
    pod = template(**dict(spec)) | {"metadata": {"annotations": dict(annotations)}}
    if memory:
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1Mi"
    return pod


clusters = st.builds(
    cluster,
    cpu=st.integers(1, 4),
    spec=st.sampled_from(
        [
            {},
            {"preemption": {"withinClusterQueue": "LowerPriority"}},
            {"preemption": {"reclaimWithinCohort": "Any"}},
            {"stopPolicy": "Hold"},
            {"namespaceSelector": {"matchLabels": {"team": "a"}}},
            {"namespaceSelector": None},
        ]
    ),
    second=st.sampled_from(
        [{}, {"topologyName": "t"}, {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}]
    ),
    holder=st.sampled_from([None, "cq", "other"]),
    classes=st.sampled_from(["WorkloadPriorityClass", "PriorityClass"]),
)
pods = st.builds(
    pod_of, st.sampled_from(PODS), st.sampled_from(TOPOLOGIES), st.sampled_from([False, False, True])
)


def name_of(document):
    kind, name = document["kind"], document.get("metadata", {}).get("name")
    return {f"{kind}/{name}", f"{kind}/default/{name}"}


def edited(documents, remedy):
    ended = {
        f"Workload/{key}"
        for each in remedy.changes
        if isinstance(each, advice.Finish)
        for key in each.workloads
    }
    documents = [each for each in documents if not ended & name_of(each)]
    for edit in remedy.edits:
        (index,) = (index for index, each in enumerate(documents) if edit.object in name_of(each))
        documents[index] = edit.apply(documents[index])
    return documents


def explained(documents, **options):
    return advice.explain(manifests.read(documents, complete=True), ["j"], **options)


def essentials(decision):
    if isinstance(decision, quota.Admit | quota.Preempt):
        return type(decision), decision.assignment, getattr(decision, "victims", ())
    return type(decision)


@settings(max_examples=150)
@given(clusters, st.sampled_from(list(JOBS)), pods, st.integers(1, 8))
@example(cluster(second={"topologyName": "t"}), "job", pod_of(PODS[2], TOPOLOGIES[2]), 4)
def test_every_remedy_can_be_applied(around, kind, pod, count):
    documents = [*around, runtime(pod), JOBS[kind](pod, count)]
    for each in explained(documents, remedies=True):
        for remedy in each.remedies or ():
            event(type(remedy.changes[-1]).__name__)
            (after,) = (one for one in explained(edited(documents, remedy)) if one.workload == each.workload)
            assert essentials(after.decision) == essentials(remedy.decision), str(remedy)


@settings(max_examples=40)
@given(clusters, pods, st.integers(1, 6))
def test_every_remedy_of_a_pod_group_can_be_applied(around, pod, count):
    def member(index):
        marks = {f"{KUEUE}pod-group-name": "j", f"{KUEUE}pod-group-total-count": str(count)}
        marks |= {f"{KUEUE}role-hash": "main", **pod.get("metadata", {}).get("annotations", {})}
        return manifest("Pod", f"p{index}", pod["spec"], version="v1", labels=QUEUE, annotations=marks)

    documents = [*around, *map(member, range(count))]
    (found,) = explained(documents, remedies=True)
    for remedy in found.remedies or ():
        event(type(remedy.changes[-1]).__name__)
        (after,) = explained(edited(documents, remedy))
        assert essentials(after.decision) == essentials(remedy.decision), str(remedy)


def remedies(around, job):
    return [each for one in explained([*around, job], remedies=True) for each in one.remedies or ()]


@pytest.mark.parametrize(
    ("kind", "edits"),
    [
        ("job", ["spec.parallelism: 6"]),
        ("indexed", ["spec.parallelism: 6", "spec.completions: 6"]),
        ("partial", ["spec.parallelism: 6", f"remove metadata.annotations[{KUEUE}job-min-parallelism]"]),
        ("jobset", ["spec.replicatedJobs[0].replicas: 3"]),
        ("ray", ["spec.workerGroupSpecs[0].replicas: 2", "spec.workerGroupSpecs[0].minReplicas: 2"]),
        ("pytorch", ["spec.pytorchReplicaSpecs.Worker.replicas: 6", "spec.elasticPolicy.minReplicas: 6"]),
        ("lws-leader", ["spec.leaderWorkerTemplate.size: 5"]),
    ],
)
def test_a_cut_names_its_field_and_what_must_change_with_it(kind, edits):
    cut = remedies(cluster(), JOBS[kind](pod_of(PODS[1]), 9))[0]
    assert list(map(str, cut.edits)) == edits
    assert edits[0] in str(cut)


def test_an_edit_to_a_train_jobs_runtime_says_where_it_goes():
    around = [*cluster(second={"topologyName": "t"}), runtime(pod_of(PODS[2]))]
    assert "(in ClusterTrainingRuntime/r: spec.template." in str(remedies(around, train_job(None, 2))[0])


def test_a_topology_annotation_is_offered_before_other_hardware():
    found = remedies(cluster(second={"topologyName": "t"}), batch(pod_of(PODS[2]), 2))
    assert found[0].changes == (advice.SetTopology("main", placed=True),)
    assert found[-1].changes == (advice.DropSelector("main", "pool"),)


def test_the_job_keeps_its_hardware_even_if_that_takes_an_administrator():
    found = remedies(cluster(holder="cq"), batch(pod_of(PODS[1]), 1))
    assert [each.actor for each in found[-2:]] == ["administrator", "owner"]
    assert isinstance(found[-1].changes[0], advice.DropSelector)


@pytest.mark.parametrize(
    ("holder", "count", "fields"),
    [
        ("cq", 1, {"withinClusterQueue": "LowerPriority"}),
        ("other", 1, {"reclaimWithinCohort": "LowerPriority"}),
        ("other", 5, {"reclaimWithinCohort": "LowerPriority", "borrowWithinCohort.policy": "LowerPriority"}),
    ],
)
def test_the_mildest_preemption_policy_is_offered(holder, count, fields):
    found = remedies(cluster(holder=holder), batch(pod_of(PODS[1]), count))
    (change,) = (each.changes[0] for each in found if isinstance(each.changes[0], advice.AllowPreemption))
    assert dict(change.fields) == fields
