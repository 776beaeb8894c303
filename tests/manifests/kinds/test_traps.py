"""What is valid in a TrainJob, an AppWrapper and others, and does not do what it seems to."""

import copy
import random

import pytest

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from tests.live import cases
from tests.manifests import objects as o
from tests.manifests.damage import damaged
from tests.running import accelsched

TRAINER = "trainer.kubeflow.org/v1alpha1"


def replicated(name, ancestor=None):
    container = {"name": "node", "resources": {"requests": {"cpu": 1}, "limits": {"memory": "1Gi"}}}
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": ancestor}
    return {
        "name": name,
        "template": {
            "metadata": {"labels": labels},
            "spec": {"template": {"spec": {"containers": [container]}}},
        },
    }


def runtime(*jobs, kind="ClusterTrainingRuntime", **policy):
    spec = {
        "mlPolicy": policy,
        "template": {"spec": {"replicatedJobs": list(jobs or [replicated("node", "trainer")])}},
    }
    return o.manifest(kind, "r", spec, version=TRAINER)


def train_job(kind=None, **resources):
    spec = {
        "runtimeRef": {"name": "r", "kind": kind},
        "trainer": {"numNodes": 2, "resourcesPerNode": resources or None},
    }
    return o.manifest("TrainJob", "a", spec, version=TRAINER, labels=o.QUEUE)


def kubeflow(role):
    roles = {"Chief": {"template": o.template()}, role: {"template": o.template()}}
    return o.manifest("TFJob", "a", {"tfReplicaSpecs": roles}, version="kubeflow.org/v1", labels=o.QUEUE)


def wrapper(*wrapped):
    spec = {"components": [{"template": each} for each in wrapped]}
    return o.manifest("AppWrapper", "a", spec, version="workload.codeflare.dev/v1beta2", labels=o.QUEUE)


def ray(hosts):
    spec = {
        "headGroupSpec": {"template": o.template()},
        "workerGroupSpecs": [
            {"groupName": "w", "replicas": 1, "numOfHosts": hosts, "template": o.template()}
        ],
    }
    return o.manifest("RayCluster", "a", spec, version="ray.io/v1")


def notebook(queue):
    return o.manifest("Notebook", "a", version="kubeflow.org/v1", labels={f"{o.KUEUE}queue-name": queue})


WHOLE = {"requests": {"cpu": 1, "memory": "1Gi"}}
MPI = (replicated("launcher", "trainer"), replicated("node"))
SIDECAR = {"name": "s", "image": "i", "restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}}
# A code, input that gets it, and a near miss.
TRAPS = [
    ("resources-replaced", [runtime(), train_job(requests={"cpu": 2})], [runtime(), train_job(**WHOLE)]),
    (
        "resources-to-launcher",
        [runtime(*MPI, mpi={}), train_job(**WHOLE)],
        [runtime(*MPI, mpi={"runLauncherAsNode": True}), train_job(**WHOLE)],
    ),
    ("admitted-but-suspended", [runtime(), train_job(limits={}, **WHOLE)], [runtime(), train_job()]),
    ("role-not-charged", [kubeflow("worker")], [kubeflow("Worker")]),
    ("undercharged", [wrapper(o.pod("p"), kubeflow("Worker"))], [wrapper(o.pod("p"), o.job("j"))]),
    ("undercharged", [wrapper(ray(2))], [wrapper(ray(1))]),
    ("undercharged", [wrapper(o.job("j", pod={"initContainers": [SIDECAR]}))], [wrapper(o.job("j"))]),
    ("missing-local-queue", [notebook("other")], [notebook("lq")]),
]


@pytest.mark.parametrize(("code", "bad", "good"), TRAPS, ids=[each[0] for each in TRAPS])
def test_lint_warns_of_each_trap_and_not_of_a_near_miss(code, bad, good):
    found = [{each.code for each in advice.lint([*o.queues(8), *given]).findings} for given in (bad, good)]
    assert [code in codes for codes in found] == [True, False]


def test_a_runtime_that_is_absent_is_unknown_until_the_input_is_complete():
    found = [
        advice.explain(manifests.read([*o.queues(), train_job()], complete=complete))[0]
        for complete in (False, True)
    ]
    assert [each.outcome for each in found] == ["unknown", "never"]
    assert all("ClusterTrainingRuntime" in str(each) for each in found)


def test_a_runtime_is_found_in_the_default_namespace():
    job, local = train_job("TrainingRuntime"), runtime(kind="TrainingRuntime")
    job["metadata"]["namespace"] = "ml"
    assert manifests.read_job(job, [local], namespace="ml").gang.groups[0].count == 2
    with pytest.raises(InvalidInputError, match="there is no TrainingRuntime"):
        manifests.read_job(job, [local])


def test_a_train_job_is_cut_by_its_num_nodes():
    job = train_job(requests={"cpu": 3})
    [found] = advice.explain(manifests.read([*o.queues(), runtime(), job]), remedies=True)
    assert any(
        edit.path == ("spec", "trainer", "numNodes") and edit.value == 1
        for each in found.remedies
        for edit in each.edits
    )


def test_gang_sends_a_train_job_to_its_runtime():
    code, _, err = accelsched("gang", "--for", "volcano", "-f", "-", given=[runtime(), train_job()])
    assert code == 2
    assert "podGroupPolicy" in err


def test_a_damaged_submission_is_answered_or_refused():
    rng, answered = random.Random(16), 0
    for case in rng.sample(cases("kinds"), 120):
        documents = [*case["input"]["cluster"], *damaged(copy.deepcopy(case["input"]["submit"]), rng)]
        try:
            answered += bool(advice.explain(manifests.read(documents)))
        except InvalidInputError:
            continue
    assert answered > 10
