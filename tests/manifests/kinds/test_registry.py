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
    "SparkApplication": (spark(), 2, "executor"),
}
every_kind = pytest.mark.parametrize("kind", KINDS_BY_NAME)


@every_kind
def test_kueue_charges_its_pods(kind):
    given, pods, _ = EXAMPLES[kind]
    assert sum(group.count for group in manifests.read_job(given).gang.groups) == pods


@every_kind
def test_a_gang_patch_is_complete_after_one_application(kind):
    given = copy.deepcopy(EXAMPLES[kind][0])
    plan = manifests.for_volcano(given)
    assert plan.patch(given)
    assert not plan.patch(plan.apply(given))


@pytest.mark.parametrize("kind", sorted(KINDS_BY_NAME.keys() - {"SparkApplication"}))
def test_its_tpus_are_checked_and_a_mistyped_key_is_refused(kind):
    given, _, key = EXAMPLES[kind]
    (report,) = manifests.check_tpus(given)
    assert (report.outcome, [use.count for use in report.slices]) == ("ok", [1])
    typo = key[:3] + key[4:]
    for read in (manifests.check_tpus, manifests.read_job, manifests.read_gang):
        with pytest.raises(InvalidInputError, match=typo):
            read(with_spec(given, **{typo: 2}))
