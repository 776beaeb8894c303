"""Every kind of job goes through Kueue's reading, the gang writers and the TPU checks."""

import copy

import pytest

from accelsched import manifests
from accelsched.errors import InvalidInputError
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from tests.manifests.gangs import spark
from tests.manifests.tpu_objects import job, jobset, lws, manifest, pod, ray, template


def kubeflow(version, kind, key):
    return manifest(version, kind, "a", None, {key: {"Worker": {"replicas": 4, "template": template()}}})


def with_spec(given, **more):
    return {**given, "spec": {**given["spec"], **more}}


def apps(kind, pod=None):
    return manifest("apps/v1", kind, "a", None, {"replicas": 4, "template": pod or template()})


def train_job():
    return manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", "a", None, {"runtimeRef": {"name": "r"}})


RUNTIME = manifest(
    "trainer.kubeflow.org/v1alpha1",
    "ClusterTrainingRuntime",
    "r",
    None,
    {"template": {"spec": jobset()["spec"]}},
)
ONE_HOST = template(topology="2x2")

# A sound manifest of each kind, how many pods Kueue charges for, and a key of its spec.
EXAMPLES = {
    "Job": (job(), 4, "parallelism"),
    "Pod": (pod(), 1, "containers"),
    "JobSet": (jobset(), 4, "startupPolicy"),
    "LeaderWorkerSet": (lws(), 4, "replicas"),
    "PyTorchJob": (kubeflow("kubeflow.org/v1", "PyTorchJob", "pytorchReplicaSpecs"), 4, "runPolicy"),
    "MPIJob": (kubeflow("kubeflow.org/v2beta1", "MPIJob", "mpiReplicaSpecs"), 4, "runPolicy"),
    "RayCluster": (ray(), 5, "workerGroupSpecs"),
    "RayJob": (with_spec(ray(kind="RayJob"), shutdownAfterJobFinishes=True), 6, "submissionMode"),
    "RayService": (ray(kind="RayService"), 5, "rayClusterConfig"),
    "TFJob": (kubeflow("kubeflow.org/v1", "TFJob", "tfReplicaSpecs"), 4, "runPolicy"),
    "JAXJob": (kubeflow("kubeflow.org/v1", "JAXJob", "jaxReplicaSpecs"), 4, "runPolicy"),
    "XGBoostJob": (kubeflow("kubeflow.org/v1", "XGBoostJob", "xgbReplicaSpecs"), 4, "runPolicy"),
    "PaddleJob": (kubeflow("kubeflow.org/v1", "PaddleJob", "paddleReplicaSpecs"), 4, "runPolicy"),
    "CronJob": (
        manifest("batch/v1", "CronJob", "a", None, {"jobTemplate": {"spec": job()["spec"]}}),
        4,
        "schedule",
    ),
    "Deployment": (with_spec(apps("Deployment", ONE_HOST), replicas=1), 1, "strategy"),
    "ReplicaSet": (with_spec(apps("ReplicaSet", ONE_HOST), replicas=1), 1, "selector"),
    "StatefulSet": (apps("StatefulSet"), 4, "podManagementPolicy"),
    "TrainJob": (train_job(), 4, "trainer"),
    "AppWrapper": (
        manifest(
            "workload.codeflare.dev/v1beta2", "AppWrapper", "a", None, {"components": [{"template": job()}]}
        ),
        4,
        "components",
    ),
    "SparkApplication": (spark(), 2, "executor"),
    "ScheduledSparkApplication": (
        spark() | {"kind": "ScheduledSparkApplication", "spec": {"template": spark()["spec"]}},
        2,
        "schedule",
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS_BY_NAME)


@every_kind
def test_kueue_charges_its_pods(kind):
    given, pods, _ = EXAMPLES[kind]
    assert sum(group.count for group in manifests.read_job(given, [RUNTIME]).gang.groups) == pods


@pytest.mark.parametrize("kind", sorted(KINDS_BY_NAME.keys() - {"TrainJob"}))
def test_a_gang_patch_is_complete_after_one_application(kind):
    given = copy.deepcopy(EXAMPLES[kind][0])
    plan = manifests.for_volcano(given)
    assert plan.patch(given)
    assert not plan.patch(plan.apply(given))


@pytest.mark.parametrize(
    "kind", sorted(KINDS_BY_NAME.keys() - {"SparkApplication", "ScheduledSparkApplication"})
)
def test_its_tpus_are_checked_and_a_mistyped_key_is_refused(kind):
    given, _, key = EXAMPLES[kind]
    (report,) = manifests.check_tpus([given, RUNTIME])
    assert (report.outcome, [use.count for use in report.slices]) == ("ok", [1])
    typo = key[:3] + key[4:]
    for read in (lambda *given: manifests.check_tpus(given), manifests.read_job, manifests.read_gang):
        with pytest.raises(InvalidInputError, match=typo):
            read(with_spec(given, **{typo: 2}), [RUNTIME])
