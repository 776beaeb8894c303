"""Kubernetes' own Job and Pod."""

import attrs

from accelsched._checks import shown
from accelsched.errors import Fault
from accelsched.manifests._kinds.layout import (
    KUEUE,
    Layout,
    Role,
    annotation,
    is_elastic,
    parse_integer,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.resources import PodResources

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_MIN_PARALLELISM = f"{KUEUE}job-min-parallelism"
_POD_GROUP = f"{KUEUE}pod-group-name"
_JOB_SPEC = keys(
    "parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit "
    "backoffLimitPerIndex maxFailedIndexes selector manualSelector template ttlSecondsAfterFinished "
    "completionMode suspend podReplacementPolicy managedBy"
)


def pods_at_once(spec: Fields) -> int:
    """How many pods a Job's spec runs at a time."""
    parallelism = read_count(spec.only(_JOB_SPEC), "parallelism")
    return min(parallelism, read_count(spec, "completions", parallelism))


def job_layout(job: Fields) -> Layout:
    """One role, which may shrink to the job's least parallelism."""
    spec = required_child(job, "spec")
    count = pods_at_once(spec)
    text = annotation(job, _MIN_PARALLELISM)
    least, cause = parse_integer(text or ""), ""
    if text is not None and (least is None or not 0 < least < count):
        least, cause = None, f"{shown(text)} must be a whole number above 0 and below the pod count, {count}"
    elif text is not None and is_elastic(job):
        cause = "an elastic job cannot also be admitted in part"
    refusals = (Fault("bad-min-parallelism", cause, f"metadata.annotations[{_MIN_PARALLELISM}]"),)
    role = Role("main", count, required_child(spec, "template"), least, COMPLETION_INDEX)
    return Layout((role,), refusals=refusals if cause else (), checks_groups=False)


def pod_layout(pod: Fields) -> Layout:
    """The pod is its own template. Kueue sees it after the API server has filled in its defaults."""
    role = Role(
        "main",
        1,
        pod,
        index_label=f"{KUEUE}pod-group-pod-index",
        amend=(PodResources.with_api_defaults,),
        kueue_amend=(_with_requests,),
    )
    grouped = _POD_GROUP in pod.child("metadata").string_map("labels") or annotation(pod, _POD_GROUP)
    unmodelled = ("pod groups",) if grouped else ()
    return Layout((role,), unmodelled=unmodelled, checks_slices=False, checks_groups=False)


def _with_requests(pod: PodResources) -> PodResources:
    """A pod-level limit is a request only if no container names the resource. Nothing is rounded yet."""
    filled = PodResources(pod.containers, pod.init_containers).with_kueue_defaults()
    summed = {name: amount for name, amount in filled.total().items() if name in pod.limits}
    requests = pod.limits | summed | pod.requests
    return attrs.evolve(filled, overhead=pod.overhead, requests=requests, limits=pod.limits)
