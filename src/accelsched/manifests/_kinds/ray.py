"""KubeRay's RayCluster, RayJob and RayService."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched._checks import MAX_COUNT
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._pods.spec import read_resources
from accelsched.manifests._reading.common_fields import (
    ELASTIC,
    WEBHOOK,
    annotation,
    descend,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, is_true, keys
from accelsched.resources import Container, PodResources, ResourceMap

_JOB = keys(
    "rayClusterSpec clusterSelector submissionMode submitterPodTemplate shutdownAfterJobFinishes "
    "suspend managedBy"
)
_CLUSTER = keys("headGroupSpec workerGroupSpecs gcsFaultToleranceOptions enableInTreeAutoscaling")
_GROUP = keys("groupName replicas numOfHosts template resources labels")
_SERVICE_CLUSTER = ("spec", "rayClusterConfig")
_BATCH_LABELS = ("ray.io/gang-scheduling-enabled", "ray.io/scheduler-name", "volcano.sh/queue-name")
_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_SUBMITTER_TEMPLATE = {"spec": {"containers": [{"name": "ray-job-submitter", "resources": _SUBMITTER}]}}
_REDIS_CLEANUP = ResourceMap({"cpu": "200m", "memory": "256Mi"})
_AUTOSCALER = Container({"cpu": "500m", "memory": "512Mi"})
_WAIT_FOR_HEAD = Container({"cpu": "200m", "memory": "256Mi"})


def _cluster_shape(cluster: Fields) -> record.JobShape:
    spec = required_child(cluster, "spec")
    return record.JobShape(tuple(cluster_roles(cluster, spec)), refusals=tuple(_refusals(cluster, spec)))


def _job_shape(job: Fields) -> record.JobShape:
    """The job's own cluster, and whatever submits the job to it."""
    spec = required_child(job, "spec").no_typos(_JOB, _CLUSTER)
    selects = bool(spec.string_map("clusterSelector"))
    if selects and not spec.has("rayClusterSpec"):
        return record.JobShape((), managed=False)
    cluster = required_child(spec, "rayClusterSpec")
    head, *others = cluster_roles(job, cluster)
    mode = spec.choice("submissionMode", _MODES, "K8sJobMode")
    if mode == "SidecarMode":
        head = head.adding(running=(Container(_SUBMITTER["requests"], _SUBMITTER["limits"]),))
    elif mode == "K8sJobMode":
        key = "submitterPodTemplate"
        template = spec.child(key) or Fields(job.reading, _SUBMITTER_TEMPLATE, spec, key)
        others.append(record.Role("submitter", 1, template, is_written=spec.has(key)))
    refusals = list(_refusals(job, cluster))
    if selects:
        cause = "Kueue cannot admit a job that both selects a cluster and has its own; remove one"
        refusals.append(Fault("ray-cluster-selector", cause, "spec.clusterSelector"))
    if not spec.boolean("shutdownAfterJobFinishes", False):
        cause = "must be true, or the cluster would outlive its quota"
        refusals.append(Fault("ray-no-shutdown", cause, "spec.shutdownAfterJobFinishes"))
    return record.JobShape((head, *others), refusals=tuple(refusals))


def cluster_roles(owner: Fields, cluster: Fields) -> Iterator[record.Role]:
    """The head, then each worker group."""
    amend = (_with_room_for_cleanup,) if _is_fault_tolerant(owner, cluster) else ()
    head = required_child(cluster.no_typos(_CLUSTER), "headGroupSpec").no_typos(_GROUP, _CLUSTER)
    role = record.Role("head", 1, required_child(head, "template"), amend=amend)
    autoscales = cluster.boolean("enableInTreeAutoscaling", False)
    yield role.adding(running=_autoscaler(cluster.child("autoscalerOptions"))) if autoscales else role
    for group in cluster.children("workerGroupSpecs"):
        replicas, hosts = (
            read_count(group.no_typos(_GROUP), "replicas", 0),
            max(1, read_count(group, "numOfHosts")),
        )
        size = record.Size(
            (*group.steps, "replicas"), hosts, bounded=record.given_counts(group, "minReplicas")
        )
        name = group.require("groupName").text("groupName", "")
        yield record.Role(name.lower(), replicas * hosts, required_child(group, "template"), size=size)


def _is_fault_tolerant(owner: Fields, cluster: Fields) -> bool:
    annotated = (annotation(owner, "ray.io/ft-enabled") or "").lower() == "true"
    return annotated or bool(cluster.child("gcsFaultToleranceOptions"))


def _refusals(owner: Fields, cluster: Fields) -> Iterator[Fault]:
    if cluster.boolean("enableInTreeAutoscaling", False) and not record.is_elastic(owner):
        cause = "Kueue allows autoscaling only in an elastic job"
        yield Fault("ray-autoscaling", cause, f"{cluster.path}.enableInTreeAutoscaling")
    for group in cluster.children("workerGroupSpecs"):
        if group.text("groupName", "") == "head":
            yield Fault("ray-reserved-group-name", "'head' names the head group", f"{group.path}.groupName")


def _with_room_for_cleanup(pod: PodResources) -> PodResources:
    """The job that clears Redis afterwards runs on the head's quota.

    Kueue overlooks a head that has only limits here, and so counts less than the pod will request.
    """
    raised = [
        attrs.evolve(ray, requests=(ray.limits | ray.requests).maximum(_REDIS_CLEANUP))
        for ray in pod.containers[:1]
    ]
    return attrs.evolve(pod, containers=(*raised, *pod.containers[1:]))


def ray_replicas(group: Fields) -> int:
    """The replicas that KubeRay makes of a worker group."""
    wanted = max(read_count(group, "replicas", 0), read_count(group, "minReplicas", 0))
    return 0 if record.is_suspended(group) else min(wanted, read_count(group, "maxReplicas", MAX_COUNT))


def _real(owner: Fields, shape: record.JobShape, cluster: Fields) -> record.JobShape:
    """KubeRay keeps each group within its bounds, and adds containers that Kueue does not count."""
    roles, least = list(shape.roles), {}
    if roles:  # The room for the clean-up job is only in Kueue's charge.
        roles[0] = attrs.evolve(
            roles[0], amend=tuple(f for f in roles[0].amend if f is not _with_room_for_cleanup)
        )
    autoscales = cluster.boolean("enableInTreeAutoscaling", False)
    for index, group in enumerate(cluster.children("workerGroupSpecs"), 1):
        hosts = max(1, read_count(group, "numOfHosts"))
        pods = ray_replicas(group) * hosts
        if autoscales:
            least[roles[index].name] = min(pods, read_count(group, "minReplicas", 0) * hosts)
        roles[index] = attrs.evolve(roles[index], count=pods).adding(initial=(_WAIT_FOR_HEAD,))
    return shape._replace(roles=tuple(roles), gang_policy=_gang_policy(owner, cluster)._replace(least=least))


def _gang_policy(owner: Fields, cluster: Fields) -> record.GangPolicy:
    """Keep the head out of the workers' gang if a clean-up pod will be made from the head's template."""
    policy = record.GangPolicy()
    if _is_fault_tolerant(owner, cluster) and cluster.child("gcsFaultToleranceOptions").text(
        "backend", ""
    ) in ("", "redis"):
        why = (
            "the pod that clears Redis when the cluster is deleted has the head's labels and annotations, "
            "and must start alone"
        )
        policy = policy._replace(alone="head", why_parted=why)
    labels = owner.child("metadata").string_map("labels")
    if label := next((each for each in _BATCH_LABELS if each in labels), None):
        words = f"If KubeRay runs with --batch-scheduler, as {label} suggests, it overwrites these settings"
        policy = policy._replace(overwritten=(f"metadata.labels[{label}]", words))
    return policy


def _autoscaler(options: Fields) -> tuple[Container, ...]:
    if not options.has("resources"):
        return (_AUTOSCALER,)
    return read_resources(options.reading.open({}), [options], ()).containers


def _submitter_last(job: Fields, roles: Sequence[record.Role]) -> dict[str, int]:
    return {role.name: 0 for role in roles if role.template.path == "spec.submitterPodTemplate"}


def _cluster_progress(cluster: Fields) -> record.Progress:
    status = cluster.child("status")
    started = bool(status.text("state", "") or status.items("conditions"))
    return record.Progress(False, started and not record.is_suspended(cluster.child("spec")))


def _job_progress(job: Fields) -> record.Progress:
    phase = job.child("status").text("jobDeploymentStatus", "")
    started = phase not in ("", "Suspended")
    return record.Progress(
        phase in ("Complete", "Failed"), started and not record.is_suspended(job.child("spec"))
    )


def _service_shape(service: Fields) -> record.JobShape:
    spec = required_child(service, "spec").no_typos(keys("rayClusterConfig"), _CLUSTER)
    cluster = required_child(spec, "rayClusterConfig")
    return record.JobShape(
        tuple(cluster_roles(service, cluster)), refusals=tuple(_refusals(service, cluster))
    )


def _service_progress(service: Fields) -> record.Progress:
    is_ready = is_true(conditions(service.child("status")).get("Ready"))
    return record.Progress(False, is_ready and not record.is_suspended(descend(service, _SERVICE_CLUSTER)))


def _cluster_update(old: Fields, new: Fields) -> record.Update:
    """Kueue gates an elastic cluster's pods only at creation, and a change replaces the list of groups."""
    gate, refusals = ELASTIC, []
    for group in new.child("spec").children("workerGroupSpecs") if record.is_elastic(old) else ():
        spec = descend(group, ("template", "spec"))
        if gate not in [each.text("name", "") for each in spec.children("schedulingGates")]:
            cause = f"in a change to an elastic RayCluster, each worker template must have the gate {gate}"
            refusals.append(Fault(WEBHOOK, cause, f"{spec.path}.schedulingGates"))
    return record.Update(tuple(refusals))


RAY_CLUSTER = record.JobKind(
    version="ray.io/v1",
    name="RayCluster",
    framework="ray.io/raycluster",
    charged=_cluster_shape,
    real=lambda cluster: _real(cluster, _cluster_shape(cluster), cluster.child("spec")),
    queued_as=record.itself,
    update=_cluster_update,
    start_order=record.all_at_once,
    progress=_cluster_progress,
    checks=("topology", "slice-size", "pod-set-groups", "max-exec-time"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("ray-groups"),
)
RAY_JOB = attrs.evolve(
    RAY_CLUSTER,
    name="RayJob",
    framework="ray.io/rayjob",
    charged=_job_shape,
    real=lambda job: _real(job, _job_shape(job), job.child("spec").child("rayClusterSpec")),
    start_order=_submitter_last,
    update=record.any_update,
    progress=_job_progress,
    tpu_hosts=record.TpuHosts("ray-groups", ("spec", "rayClusterSpec")),
)
RAY_SERVICE = attrs.evolve(
    RAY_CLUSTER,
    name="RayService",
    framework="ray.io/rayservice",
    charged=_service_shape,
    real=lambda service: _real(service, _service_shape(service), descend(service, _SERVICE_CLUSTER)),
    update=record.any_update,
    progress=_service_progress,
    tpu_hosts=record.TpuHosts("ray-groups", _SERVICE_CLUSTER),
)
