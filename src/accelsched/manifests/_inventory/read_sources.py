"""What warnings and remedies need from the manifests, beyond what Kueue's decision does.

An inventory keeps no documents, so this is taken from them while they are read. It is only done for jobs
that have not started. A fault that is met here and nowhere else costs a warning, and is not raised.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from accelsched._checks import counted
from accelsched._frozen import FrozenMap
from accelsched.findings import Finding
from accelsched.gang import Node
from accelsched.manifests._documents import LABEL_HOLDERS, Object
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.pod_groups import Member, role_names
from accelsched.manifests._inventory.sources import JobSource, RoleSource, Sources
from accelsched.manifests._jobs import charged_shape, read_pod
from accelsched.manifests._kinds.record import JobKind, Role, Steps
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kinds.trainjob import runtime_of
from accelsched.manifests._kueue.near_misses import near_misses
from accelsched.manifests._kueue.nodes import nodes_with
from accelsched.manifests._kueue.resource_quotas import ResourceQuota, read_resource_quota
from accelsched.manifests._reading.common_fields import KUEUE, QUEUE_LABEL, descend
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import PodResources
from accelsched.resources._internal import TPU


def read_sources(setup: Setup, jobs: Sequence[FoundJob], members: Mapping[str, Sequence[Member]]) -> Sources:
    """Read the manifests of the jobs that have not started, and what could keep their pods from running.

    Args:
        members: The pods of each new pod group, by the group's key.
    """
    reading, objects = setup.reading, setup.objects
    quotas: dict[str, tuple[ResourceQuota, ...]] = {}
    for each in objects.by_kind["ResourceQuota"]:
        quotas[each.namespace] = (*quotas.get(each.namespace, ()), read_resource_quota(each))
    reading.finish()
    pending: dict[tuple[str, str], list[FoundJob]] = {}
    for job in jobs:
        if job.state not in ("running", "finished"):
            pending.setdefault((job.kind, job.replica_of or job.key), []).append(job)
    nodes: Iterable[Node] = setup.nodes
    with reading.quietly():
        sources = {
            (each.kind, each.key): _job(each, family[-1], len(family), setup)
            for each in objects.others
            if (family := pending.get((each.kind, each.key))) and each.is_job
        }
        for key, pods in members.items():
            kind = pods[0].pod.kind
            if (family := pending.get((kind, key))) and family[-1].workload:
                sources[kind, key] = _pod_group(pods, family[-1], setup)
        if pending and not nodes:
            nodes = nodes_with(objects.by_kind["Node"], ())
    return Sources(
        jobs=FrozenMap(sources),
        nodes=tuple(nodes),
        resource_quotas=FrozenMap(quotas),
        has_workload_classes=bool(objects.by_kind["WorkloadPriorityClass"]),
    )


def _job(each: Object, job: FoundJob, replicas: int, setup: Setup) -> JobSource:
    kind, manifest = JOB_KINDS[each.version, each.kind], each.manifest
    shape = charged_shape(kind, manifest)
    written = [role for role in shape.roles if role.is_written and _is_in(role, manifest)]
    templates = [role.template for role in written if role.pod is None]
    findings = list(near_misses(manifest, templates, is_queued=bool(job.workload and job.workload.queue)))
    if job.state != "unmanaged":
        findings += (Finding(trap.code, "warning", *trap[1:]) for trap in shape.traps)
    if job.workload is None:
        return JobSource(findings=tuple(findings))
    if any(TPU in group.pod.requests for group in job.workload.gang.groups):
        findings += _tpu_errors(each)
    made = (shape if kind.real is kind.charged else kind.real(manifest)).roles
    real, charged = ({role.template.path: role for role in each} for each in (made, shape.roles))
    for role in (role for path, role in real.items() if path not in charged and role.count):
        message = (
            f"Kueue charges nothing for its {counted(role.count, 'pod')}, which then run outside the quota"
        )
        fix = "declare them among the job's pod sets, or leave room for them in the queue's quota"
        findings.append(Finding("undercharged", "warning", role.template.path, message, fix))
    roles = {
        role.name: _role(role, real.get(role.template.path, role), role in written, kind, each, setup)
        for role in shape.roles
    }
    named, path = shape.priority_class
    return JobSource(
        findings=tuple(findings),
        roles=FrozenMap(roles),
        replicas=replicas,
        labels=_queue_labels(manifest),
        priority_class=tuple(path.split(".")) if named else (),
    )


def _pod_group(members: Sequence[Member], job: FoundJob, setup: Setup) -> JobSource:
    """The first pod of each role stands for the others, and an edit is made to them all."""
    by_role: dict[str, list[Object]] = {}
    for name, each in zip(role_names(members, setup.context), members, strict=True):
        by_role.setdefault(name, []).append(each.pod)
    roles, findings = {}, dict[Finding, None]()
    for name, pods in by_role.items():
        first = _job(pods[0], job, 1, setup)
        findings |= dict.fromkeys(first.findings)
        for role in first.roles.values():
            roles[name] = attrs.evolve(role, holders=tuple(f"{pod.kind}/{pod.key}" for pod in pods))
    holders = tuple(holder for role in roles.values() for holder in role.holders)
    return JobSource(findings=tuple(findings), roles=FrozenMap(roles), holders=holders)


def _queue_labels(manifest: Fields) -> Steps:
    """The labels that name the job's queue: its own or, failing that, those of its one template."""
    for steps in LABEL_HOLDERS:
        if QUEUE_LABEL in descend(manifest, (*steps, "metadata")).mapping("labels"):
            return (*steps, "metadata", "labels")
    return ("metadata", "labels")


def _is_in(role: Role, manifest: Fields) -> bool:
    """Whether the role's template is at its own path in the job's manifest, where an edit can reach it."""
    found: Any = manifest.data
    try:
        for step in role.template.steps:
            found = found[step]
    except (LookupError, TypeError):
        return False
    return isinstance(found, Mapping)


def _runtime_to_edit(job: Object) -> str:
    """A TrainJob's runtime, as `Kind/key`, unless patches of the job's own could undo an edit to it."""
    patches, runtime = job.manifest.child("spec").children("runtimePatches"), runtime_of(job.manifest)
    if runtime is None or not all(each.text("manager", "").startswith(KUEUE) for each in patches):
        return ""
    kind, name = runtime.text("kind", ""), runtime.child("metadata").text("name", "")
    return f"{kind}/{name}" if kind.startswith("Cluster") else f"{kind}/{job.namespace}/{name}"


def _tpu_errors(each: Object) -> Iterator[Finding]:
    from accelsched.manifests._tpu.check import check_object  # Most inputs have no TPUs.

    before = len(each.manifest.reading.faults)
    findings = check_object(each).findings
    if len(each.manifest.reading.faults) == before:
        yield from (found for found in findings if found.severity == "error")


def _role(
    charged: Role, real: Role, is_written: bool, kind: JobKind, job: Object, setup: Setup
) -> RoleSource:
    steps, spec = charged.template.steps, charged.template.child("spec")
    resources: PodResources | None = None
    named, runtime_class = spec.text("priorityClassName", ""), spec.text("runtimeClassName", "")
    if real is not charged or real.pod or setup.context.limit_range_of(job.namespace):
        pod = read_pod(real, keep_labels=False)
        resources = setup.context.as_created(pod, job.namespace).shape.resources
        # The init containers that operators add are too small to warn of.
        own = len(read_pod(charged, keep_labels=False).shape.resources.init_containers)
        resources = attrs.evolve(resources, init_containers=resources.init_containers[:own])
        named, runtime_class = pod.priority_class, pod.runtime_class or ""
    default = setup.context.default_priority_class
    runtime = setup.context.runtime_classes.get(runtime_class)
    holder = "" if is_written else _runtime_to_edit(job)
    is_written |= bool(holder)
    return RoleSource(
        holders=(holder,) if holder else (),
        tolerations=runtime.tolerations if runtime else (),
        marks=(*steps, *kind.patch_paths.marks) if is_written else None,
        spec=(*steps, *kind.patch_paths.scheduler) if is_written else None,
        size=charged.size,
        real=resources,
        uncharged=real.count - charged.count,
        is_template=charged.pod is None,
        priority_class=named or (default.name if default else ""),
        has_deadline="activeDeadlineSeconds" in spec.data,
    )
