"""Jobs of every kind as gangs, with the queue and priority that Kueue gives them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from accelsched._checks import is_dns_subdomain, shown, suggestion
from accelsched.errors import Fault
from accelsched.gang import Gang, TaskGroup, TopologyRequest
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.record import JobKind, JobShape, Role
from accelsched.manifests._kinds.registry import read_kind
from accelsched.manifests._kueue.context import JobContext, PriorityClassRef
from accelsched.manifests._kueue.topology_annotations import check_groups, check_slices, read_topology
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._pods.templates import read_template
from accelsched.manifests._reading import common_fields
from accelsched.manifests._reading.common_fields import PREBUILT, PRIORITY_LABEL
from accelsched.manifests._reading.fields import Fields, Reading, present
from accelsched.manifests._reading.known_kinds import open_objects
from accelsched.quota import Obstacle

T = TypeVar("T")

KUEUE_REFUSALS = (
    "ray-cluster-selector",
    "bad-topology-annotation",
    "slice-larger-than-pod-set",
    "bad-pod-set-group",
    "bad-min-parallelism",
    "bad-queue-name",
    "ray-autoscaling",
    "ray-no-shutdown",
    "ray-reserved-group-name",
    "spark-client-mode",
    "spark-dynamic-allocation",
    "priority-class-not-found",
)


@attrs.frozen(kw_only=True)
class Job:
    """A job as Kueue sees it.

    Attributes:
        name: Its name, or else its `generateName`.
        gang: Its pod sets, with RuntimeClass overhead and LimitRange defaults filled in.
        queue: The name of its LocalQueue, which need not exist.
        replicas: How many identical Workloads it makes: one, except for such kinds as Deployment.
        managed: False for a RayJob on an existing cluster, which Kueue passes over. Its gang is empty.
        violations: The LimitRange bounds that its pods break. With any, Kueue never admits it.
        unmodelled: The features it uses that could change a decision and are not modelled.
        assumptions: What had to be assumed because an object is absent.
        gaps: The absent objects that could change a decision, for `quota.Workload`.
        unusable_claims: Why its resource claims cannot be charged, likewise.
    """

    kind: str
    namespace: str
    name: str
    gang: Gang
    queue: str | None = None
    priority: int = 0
    priority_class: PriorityClassRef | None = None
    replicas: int = 1
    managed: bool = True
    violations: tuple[Fault, ...] = ()
    unmodelled: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    gaps: tuple[Obstacle, ...] = ()
    unusable_claims: tuple[Obstacle, ...] = ()


def read_job(
    manifest: Mapping[str, Any],
    objects: Iterable[Mapping[str, Any]] = (),
    *,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
) -> Job:
    """Read a job of any kind that is supported. A Deployment or CronJob is read as the Pods or Job it makes.

    >>> spec = {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 8}}}]}
    >>> job = read_job({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
    >>> job.gang.groups[0].pod.requests
    ResourceMap({'nvidia.com/gpu': '8'})

    Args:
        manifest: The job, as loaded from YAML or JSON.
        objects: The cluster's priority classes, RuntimeClasses, LimitRanges, LocalQueues and runtimes.
            They may be inside a `List`. Other kinds, and empty documents, are passed over.
        namespace: The namespace of whatever names none.
        ignore_keys: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: With every fault found, and each reason for which Kueue would refuse the job.
    """
    reading = Reading(ignore_keys)
    reading.namespace = namespace
    context = JobContext(open_objects(objects, reading), namespace)
    opened, before = reading.open(manifest), len(reading.faults)
    kind = read_kind(opened)
    job = None if kind is None else _as_queued(opened, kind, context)
    reading.faults[before:] = sorted(reading.faults[before:], key=_rank)
    reading.finish()
    assert job is not None  # There would have been a fault.
    # Claims are charged by the mappings of Kueue's Configuration, which only `read` takes in.
    return attrs.evolve(job, unmodelled=("resource claims", *job.unmodelled)) if job.unusable_claims else job


def _as_queued(manifest: Fields, kind: JobKind, context: JobContext) -> Job:
    """The job as if Kueue managed it, or else the Pods or the Job that Kueue queues in its place."""
    children = kind.queued_as(manifest, context.queue_of(manifest) or "")
    if children is None or (child := read_kind(children.manifest)) is None:
        job = job_from(manifest, kind, kind.charged(manifest), context)
        is_member = is_pod(kind.name) and (
            common_fields.annotation(manifest, POD_GROUP) or common_fields.label(manifest, POD_GROUP)
        )
        return attrs.evolve(job, unmodelled=(*job.unmodelled, "pod groups")) if is_member else job
    job, metadata = _as_queued(children.manifest, child, context), manifest.child("metadata")
    name = metadata.text("name", "") or metadata.text("generateName", "")
    return attrs.evolve(job, kind=kind.name, name=name, replicas=children.number * job.replicas)


def _rank(fault: Fault) -> int:
    """Malformed fields first, then Kueue's refusals in the order in which it meets them."""
    return KUEUE_REFUSALS.index(fault.code) if fault.code in KUEUE_REFUSALS else -1


def _once(reading: Reading, key: object, read: Callable[[], T]) -> T:
    """Read something only once, unless it has faults: those are noted each time."""
    value: T | None = reading.memo.get(key)
    if value is None:
        before, value = len(reading.faults), read()
        if len(reading.faults) == before:
            reading.memo[key] = value
    return value


def charged_shape(kind: JobKind, manifest: Fields) -> JobShape:
    """A job's roles as Kueue counts them."""
    return _once(manifest.reading, ("charged", manifest), lambda: kind.charged(manifest))


def job_from(
    manifest: Fields, kind: JobKind, shape: JobShape, context: JobContext, *, keep_labels: bool = True
) -> Job:
    """Read one job, as if Kueue managed it. After a fault, the result holds only what could be read."""
    manifest.report(shape.refusals)
    metadata, namespace = manifest.child("metadata"), context.namespace_of(manifest)
    pods = [read_pod(role, keep_labels=keep_labels) for role in shape.roles]
    adjusted = [context.adjust(pod, namespace) for pod in pods]
    at_start = kind.start_order(manifest, shape.roles)
    groups = present(
        role.template.build(
            TaskGroup,
            role.name,
            role.count,
            pod.shape,
            min_count=role.min_count,
            topology=topology,
            from_start=at_start.get(role.name) != 0,
        )
        for role, pod, topology in zip(shape.roles, adjusted, _read_topologies(kind, shape), strict=True)
    )
    priority_class, priority = _read_priority(manifest, shape, pods, context)
    if is_pod(kind.name) and context.limit_range_of(namespace):  # The API server writes its defaults in.
        pods = [attrs.evolve(pod, shape=each.shape) for pod, each in zip(pods, adjusted, strict=True)]
    charged = context.devices.charge(_build_gang(manifest, shape, groups), pods, namespace)
    return Job(
        kind=manifest.text("kind", ""),
        namespace=namespace,
        name=metadata.text("name", "") or metadata.text("generateName", ""),
        gang=charged.gang,
        queue=_read_queue(manifest, context),
        priority=priority,
        priority_class=priority_class,
        replicas=shape.replicas,
        managed=shape.managed,
        violations=tuple(
            fault.under(role.template.path)
            for role, pod in zip(shape.roles, adjusted, strict=True)
            for fault in pod.violations
        ),
        unmodelled=(*shape.unmodelled, *charged.unmodelled, *_unmodelled(manifest)),
        unusable_claims=charged.unusable_claims,
        assumptions=(
            *shape.assumptions,
            *dict.fromkeys(text for pod in adjusted for text in pod.assumptions),
        ),
        gaps=(
            *_absent_class(priority_class, context),
            *dict.fromkeys(each for pod in adjusted for each in pod.gaps),
            *charged.gaps,
        ),
    )


def read_pod(role: Role, *, keep_labels: bool = True) -> Pod:
    """A role's pod, with what its operator adds."""
    if role.pod is not None:
        return role.pod
    key = "role", role.template, role.amend, keep_labels
    return _once(role.template.reading, key, lambda: _read_pod(role, keep_labels))


def _read_pod(role: Role, keep_labels: bool) -> Pod:
    spec = common_fields.required_child(role.template, "spec").require("containers")
    if spec.data.get("containers") in ([], ()):
        spec.fault("containers", "required", "needs at least one container")
    pod = read_template(role.template, keep_labels=keep_labels)
    for amend in role.amend:
        memo = role.template.reading.memo
        if (pod, amend) not in memo:
            amended = attrs.evolve(pod.shape, resources=amend(pod.shape.resources))
            memo[pod, amend] = attrs.evolve(pod, shape=amended)
        pod = memo[pod, amend]
    return pod


def _read_topologies(kind: JobKind, shape: JobShape) -> list[TopologyRequest | None]:
    requests = [read_topology(role) for role in shape.roles]
    given = [(role, request) for role, request in zip(shape.roles, requests, strict=True) if request]
    if "slice-size" in kind.checks:
        for role, request in given:
            check_slices(role, request)
    if "pod-set-groups" in kind.checks:
        check_groups(given)
    return requests


def _build_gang(manifest: Fields, shape: JobShape, groups: Sequence[TaskGroup]) -> Gang:
    count = len(shape.roles)
    if shape.managed and not 0 < count <= common_fields.MAX_POD_SETS:
        manifest.fault(
            "spec", "invalid", f"makes {count} pod sets, where Kueue takes 1 to {common_fields.MAX_POD_SETS}"
        )
    if shape.refusals:  # A reserved name would be reported again as a repeated one.
        return Gang(())
    renames = {f"groups[{index}].name": "spec" for index in range(count)}
    return manifest.build(Gang, groups, renames=renames) or Gang(())


def _read_queue(manifest: Fields, context: JobContext) -> str | None:
    queue = context.queue_of(manifest)
    if queue is not None and not is_dns_subdomain(queue):
        cause = f"{shown(queue)} cannot name a queue: use lower-case letters, digits, '-' and '.'"
        manifest.fault(f"metadata.labels[{common_fields.QUEUE_LABEL}]", "bad-queue-name", cause)
    return queue


def _read_priority(
    manifest: Fields, shape: JobShape, pods: Sequence[Pod], context: JobContext
) -> tuple[PriorityClassRef | None, int]:
    chosen, path = _choose_priority_class(manifest, shape, pods) or (context.default_priority_class, "")
    if chosen is None:
        return None, 0
    value = context.priority_of(chosen.kind, chosen.name)
    if value is None:
        hint = suggestion(chosen.name, context.class_names(chosen.kind))
        cause = f"there is no {chosen.kind} {shown(chosen.name)} in the input{hint}"
        manifest.fault(path, "priority-class-not-found", cause)
    return chosen, value or 0


def _absent_class(chosen: PriorityClassRef | None, context: JobContext) -> list[Obstacle]:
    if not chosen or context.priority_of(chosen.kind, chosen.name) is not None:
        return []
    return (
        []
        if context.complete.has(chosen.kind)
        else [Obstacle("priority-class-absent", chosen.name, chosen.kind)]
    )


def named_priority_class(manifest: Fields) -> tuple[PriorityClassRef, str] | None:
    """The class that a job names, whether it exists or not, and the path at which it does."""
    kind = read_kind(manifest)
    if kind is None:
        return None
    if children := kind.queued_as(manifest, ""):
        return named_priority_class(children.manifest)
    shape = charged_shape(kind, manifest)
    return _choose_priority_class(manifest, shape, [read_pod(role) for role in shape.roles])


def _choose_priority_class(
    manifest: Fields, shape: JobShape, pods: Sequence[Pod]
) -> tuple[PriorityClassRef, str] | None:
    """The first class that the job names, and the path at which it does."""
    if name := common_fields.label(manifest, PRIORITY_LABEL):
        return PriorityClassRef("WorkloadPriorityClass", name), f"metadata.labels[{PRIORITY_LABEL}]"
    name, path = shape.priority_class
    if name:
        return PriorityClassRef("PriorityClass", name), path
    for role, pod in zip(shape.roles, pods, strict=True):
        if name := pod.priority_class:
            spec = role.template if role.pod else role.template.child("spec")
            return PriorityClassRef("PriorityClass", name), f"{spec.path}.priorityClassName"
    return None


def _unmodelled(manifest: Fields) -> list[str]:
    is_prebuilt = common_fields.label(manifest, PREBUILT) or common_fields.annotation(manifest, PREBUILT)
    return ["prebuilt Workloads"] if is_prebuilt else []
