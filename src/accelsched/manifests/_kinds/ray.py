"""KubeRay's RayCluster and RayJob."""

from collections.abc import Iterator

import attrs

from accelsched.errors import Fault
from accelsched.manifests._kinds.layout import (
    Layout,
    Role,
    annotation,
    is_elastic,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.resources import Container, PodResources, ResourceMap

_JOB = keys(
    "rayClusterSpec clusterSelector submissionMode submitterPodTemplate shutdownAfterJobFinishes "
    "suspend managedBy"
)
_CLUSTER = keys("headGroupSpec workerGroupSpecs gcsFaultToleranceOptions enableInTreeAutoscaling")
_GROUP = keys("groupName replicas numOfHosts template resources labels")
_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_SUBMITTER_TEMPLATE = {"spec": {"containers": [{"name": "ray-job-submitter", "resources": _SUBMITTER}]}}
_REDIS_CLEANUP = ResourceMap({"cpu": "200m", "memory": "256Mi"})


def ray_cluster_layout(cluster: Fields) -> Layout:
    """The head, then each worker group."""
    spec = required_child(cluster, "spec")
    return Layout(tuple(_roles(cluster, spec)), refusals=tuple(_refusals(cluster, spec)))


def ray_job_layout(job: Fields) -> Layout:
    """The job's own cluster, and whatever submits the job to it."""
    spec = required_child(job, "spec").spelt(_JOB, _CLUSTER)
    selects = bool(spec.string_map("clusterSelector"))
    if selects and not spec.has("rayClusterSpec"):
        return Layout((), managed=False)
    cluster = required_child(spec, "rayClusterSpec")
    head, *others = _roles(job, cluster)
    mode = spec.choice("submissionMode", _MODES, "K8sJobMode")
    if mode == "SidecarMode":
        head = attrs.evolve(head, amend=(*head.amend, _with_submitter))
    elif mode == "K8sJobMode":
        key = "submitterPodTemplate"
        others.append(
            Role("submitter", 1, spec.child(key) or Fields(job.reading, _SUBMITTER_TEMPLATE, spec, key))
        )
    refusals = list(_refusals(job, cluster))
    if selects:
        cause = "Kueue cannot admit a job that both selects a cluster and has its own; remove one"
        refusals.append(Fault("ray-cluster-selector", cause, "spec.clusterSelector"))
    if not spec.boolean("shutdownAfterJobFinishes", False):
        cause = "must be true, or the cluster would outlive its quota"
        refusals.append(Fault("ray-no-shutdown", cause, "spec.shutdownAfterJobFinishes"))
    return Layout((head, *others), refusals=tuple(refusals))


def _roles(owner: Fields, cluster: Fields) -> Iterator[Role]:
    tolerant = (annotation(owner, "ray.io/ft-enabled") or "").lower() == "true"
    amend = (_with_room_for_cleanup,) if tolerant or cluster.child("gcsFaultToleranceOptions") else ()
    head = required_child(cluster.spelt(_CLUSTER), "headGroupSpec").spelt(_GROUP, _CLUSTER)
    yield Role("head", 1, required_child(head, "template"), amend=amend)
    for group in cluster.children("workerGroupSpecs"):
        count = read_count(group.spelt(_GROUP), "replicas", 0) * max(1, read_count(group, "numOfHosts"))
        name = group.require("groupName").text("groupName", "")
        yield Role(name.lower(), count, required_child(group, "template"))


def _refusals(owner: Fields, cluster: Fields) -> Iterator[Fault]:
    if cluster.boolean("enableInTreeAutoscaling", False) and not is_elastic(owner):
        cause = "Kueue allows autoscaling only in an elastic job"
        yield Fault("ray-autoscaling", cause, f"{cluster.path}.enableInTreeAutoscaling")
    for group in cluster.children("workerGroupSpecs"):
        if group.text("groupName", "") == "head":
            yield Fault("ray-reserved-group-name", "'head' names the head group", f"{group.path}.groupName")


def _with_submitter(pod: PodResources) -> PodResources:
    submitter = Container(_SUBMITTER["requests"], _SUBMITTER["limits"])
    return attrs.evolve(pod, containers=(*pod.containers, submitter))


def _with_room_for_cleanup(pod: PodResources) -> PodResources:
    """The job that clears Redis afterwards runs on the head's quota.

    Kueue overlooks a head that has only limits here, and so counts less than the pod will request.
    """
    raised = [
        attrs.evolve(ray, requests=(ray.limits | ray.requests).maximum(_REDIS_CLEANUP))
        for ray in pod.containers[:1]
    ]
    return attrs.evolve(pod, containers=(*raised, *pod.containers[1:]))
