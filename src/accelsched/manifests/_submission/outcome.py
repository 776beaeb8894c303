"""Submitting one job: it becomes a Workload, is left alone, is refused, or is held for good."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from accelsched import quota
from accelsched._checks import is_dns_label, shown
from accelsched.errors import Fault
from accelsched.manifests._documents import Object
from accelsched.manifests._jobs import KUEUE_REFUSALS, Job, charged_shape, job_from, read_pod
from accelsched.manifests._kinds.pod import is_pod
from accelsched.manifests._kinds.record import JobKind, JobShape, Update
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._reading.common_fields import API_SERVER, NO_WORKLOAD, WEBHOOK, set_aside
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.known_kinds import RUNTIME_KINDS
from accelsched.manifests._submission.api_server import check_object, check_resources
from accelsched.manifests._submission.plain_pod import as_created
from accelsched.manifests._submission.scope import Scope
from accelsched.manifests._submission.webhooks import check_marks

_ABSENT_OBJECTS = {"priority-class-absent": "priority-class-not-found"}
"""The kind of a gap, and the fault that counts in its place once the input is known to be complete."""
_TOPOLOGY_FAULTS = ("bad-topology-annotation", "slice-larger-than-pod-set", "bad-pod-set-group")
_CHECKED_WITH_NO_QUEUE = ("bad-queue-name", "bad-min-parallelism", *_TOPOLOGY_FAULTS)

_Verdict = Literal["api-server", "kueue-webhook", "no-workload", "odd", "bad-input"]


class Submission(NamedTuple):
    """What becomes of a job. With no job, rejection or doubt, it is bad input or Kueue leaves it alone.

    Attributes:
        job: The job as Kueue sees it, if it gets a Workload.
        doubts: Why what becomes of it cannot be said.
    """

    job: Job | None = None
    rejections: tuple[quota.Rejection, ...] = ()
    doubts: tuple[quota.Obstacle, ...] = ()


def submit(each: Object, scope: Scope, context: JobContext) -> Submission:
    """Put a job through the cluster's checks. One that the cluster has stored has passed them already."""
    kind, manifest = JOB_KINDS[each.version, each.kind], each.manifest
    is_bound = is_pod(kind.name) and manifest.child("spec").has("nodeName")
    if (each.is_stored or is_bound) and not scope.is_managed:
        return Submission(rejections=rejections(scope.faults, kind))
    with set_aside(manifest) as faults:
        shape = charged_shape(kind, manifest)
        if each.applied_to:
            shape = _as_update(shape, kind.update(each.applied_to.manifest, manifest))
        job = job_from(manifest, kind, shape, context, keep_labels=False)
        _check_workload(manifest, shape)
        if not each.is_stored:
            job = _create(manifest, kind, shape, job, context)
            check_marks(
                manifest,
                kind,
                changed_gates=scope.changed_gates,
                has_queue=scope.is_managed and bool(job.queue),
            )
            if is_bound:
                manifest.fault("spec.nodeName", API_SERVER, "cannot be set on a Pod that Kueue gates")
    if absent := next((fault for fault in faults if fault.code == "runtime-not-found"), None):
        return _without_runtime(each, absent, scope, context)
    may_exist = {_ABSENT_OBJECTS.get(gap.kind) for gap in job.gaps}
    counted = [fault for fault in faults if fault.code not in may_exist and _counts(fault, kind, scope)]
    verdicts = {fault: _verdict(fault, kind) for fault in counted}
    if each.is_stored:
        odd = [fault for fault, verdict in verdicts.items() if verdict != "no-workload"]
    elif "bad-input" in verdicts.values():
        manifest.reading.faults += (f for f in counted if f.code not in (API_SERVER, WEBHOOK, NO_WORKLOAD))
        return Submission()
    else:
        odd = [fault for fault, verdict in verdicts.items() if verdict == "odd"]
    found = rejections([*scope.faults, *(fault for fault in verdicts if fault not in odd)], kind)
    if found and not (odd and each.is_stored):
        return Submission(rejections=found)
    return (
        Submission(doubts=unreadable(odd, each.key)) if odd else Submission(job if scope.is_managed else None)
    )


def _as_update(shape: JobShape, update: Update) -> JobShape:
    """A job that exists has passed the checks at creation, and may repeat what the cluster set in it."""
    refusals = tuple(fault for fault in shape.refusals if fault.code not in update.unchecked)
    return shape._replace(refusals=refusals, at_creation=())


def _without_runtime(each: Object, fault: Fault, scope: Scope, context: JobContext) -> Submission:
    """Kueue refuses a job whose runtime does not exist, even if the job has no queue."""
    reference = each.manifest.child("spec").child("runtimeRef")
    kind = reference.text("kind", RUNTIME_KINDS[0])
    is_certain = kind not in RUNTIME_KINDS or context.complete.has(kind, each.namespace)
    if is_certain and scope.has_webhook and not each.is_stored:
        return Submission(
            rejections=(quota.Rejection("kueue-webhook", fault.path, fault.message, fault.code),)
        )
    doubt = quota.Obstacle("absent", f"{kind} {reference.text('name', '')}")
    return Submission(
        doubts=(doubt,) if scope.is_managed or (scope.has_webhook and not each.is_stored) else ()
    )


def _create(manifest: Fields, kind: JobKind, shape: JobShape, job: Job, context: JobContext) -> Job:
    check_object(manifest, kind, shape)
    manifest.report(shape.at_creation)
    if is_pod(kind.name) and job.gang.groups:
        job = as_created(manifest, job, context)
        check_resources(manifest.child("spec"), job.gang.groups[0].pod.resources)
    elif "built-in" in kind.checks:
        for role in shape.roles:
            check_resources(role.template.child("spec"), read_pod(role, keep_labels=False).shape.resources)
    return job


def _check_workload(manifest: Fields, shape: JobShape) -> None:
    """The Workload would be refused in its turn, and so is never made."""
    if not shape.managed:
        cause = "Kueue suspends a RayJob that has a queue and runs on an existing cluster; remove its queue"
        manifest.fault("spec.clusterSelector", NO_WORKLOAD, cause)
    for role in shape.roles:
        if not is_dns_label(role.name):
            rule = "use at most 63 letters, digits and '-', with a letter or digit at both ends"
            path = role.template.path.removeprefix(manifest.path).lstrip(".").partition(".template")[0]
            manifest.fault(path, NO_WORKLOAD, f"{shown(role.name)} cannot name a pod set: {rule}")


def _counts(fault: Fault, kind: JobKind, scope: Scope) -> bool:
    """Most faults of a job that Kueue leaves alone are none of its business."""
    if fault.code == WEBHOOK:
        return scope.has_webhook
    if scope.is_managed:
        return True
    if fault.code in _CHECKED_WITH_NO_QUEUE:
        return scope.has_webhook and _verdict(fault, kind) == "kueue-webhook"
    return _verdict(fault, kind) == "api-server"


def _verdict(fault: Fault, kind: JobKind) -> _Verdict:
    """Who objects to a fault. A custom resource's templates reach the Workload unchecked."""
    if fault.code == NO_WORKLOAD or fault.code in _ABSENT_OBJECTS.values():
        return "no-workload"
    if fault.code in _TOPOLOGY_FAULTS and "topology" not in kind.checks:
        return "no-workload"
    if fault.code == WEBHOOK or fault.code in KUEUE_REFUSALS:
        return "kueue-webhook"
    if fault.code == API_SERVER:
        return "api-server"
    is_in_affinity = ".affinity." in fault.path
    if fault.code not in ("invalid", "duplicate") and not (is_in_affinity and fault.code == "required"):
        return "bad-input"
    if "built-in" in kind.checks or fault.path.startswith("metadata"):
        return "api-server"
    return "odd" if is_in_affinity else "no-workload"


def rejections(faults: Iterable[Fault], kind: JobKind) -> tuple[quota.Rejection, ...]:
    """The faults as reasons for a `Never`. A job that is refused is not also said to be held."""
    found = {
        (fault.path, fault.message): quota.Rejection(by, fault.path, fault.message, fault.code)
        for fault in faults
        if (by := _verdict(fault, kind)) != "odd" and by != "bad-input"
    }.values()
    return tuple(each for each in found if each.by != "no-workload") or tuple(found)


def unreadable(faults: Iterable[Fault], key: str) -> tuple[quota.Obstacle, ...]:
    """The doubts about an object that the cluster accepts although it has these faults."""
    return tuple(quota.Obstacle("unreadable", f"{each.path}: {each.message}", key) for each in faults)
