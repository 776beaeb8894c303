"""Lint: jobs that would not be admitted however long they waited."""

from collections.abc import Iterable, Iterator

import attrs

from accelsched import quota
from accelsched._checks import first_few
from accelsched.advice._lint.inputs import LintInput, Ref
from accelsched.advice._lint.references import MULTIKUEUE_PROBLEMS
from accelsched.advice._warnings.checks import PodChecks, queue_elsewhere
from accelsched.findings import Finding
from accelsched.manifests._internal import QUEUE_LABEL, Completeness, Sources
from accelsched.quota._internal import queue_name_of

_FOUND_AT_THE_QUEUE = frozenset(
    {
        "queue-missing",
        "flavor-missing",
        "topology-missing",
        "check-missing",
        "check-inactive",
        "cohort-cycle",
        "namespace-selector-missing",
        "namespace-mismatch",
        *MULTIKUEUE_PROBLEMS,
    }
)
"""Obstacles that are reported once, at the queue, and not again for each of its jobs."""
_DELIBERATE = frozenset({"local-queue-stopped", "queue-stopped", "queue-terminating"})
_FIXES = {
    "request-above-limit": "correct the pods' requests and limits",
    "limit-range": "correct the pods' requests and limits",
    "no-resource-groups": "give the queue some quota",
    "only-undeclared": "have every pod set request a resource that the queue covers",
    "first-flavor-only": "have all pod sets of the group request the same resources",
    "claim-template-missing": "correct the name, or add the ResourceClaimTemplate or its ComputeDomain",
    "device-class-unmapped": "add the class to deviceClassMappings",
    "claim-unsupported": "claim an exact count of devices, through a ResourceClaimTemplate",
}


def check_jobs(
    inputs: LintInput, jobs: Iterable[tuple[Ref, quota.Workload]], configured: bool, sources: Sources
) -> Iterator[Finding]:
    """Put each job to an emptied cluster. `configured` says whether the input has Kueue's Configuration."""
    emptied: quota.Cluster | None = None
    decisions: dict[object, quota.Decision] = {}
    unknown, checks = [], PodChecks(inputs.cluster, sources)
    for ref, each in jobs:
        if not each.active:
            continue
        emptied = emptied or inputs.cluster.emptied()
        shape = (
            each.namespace,
            each.queue,
            each.gang,
            each.reclaimable,
            each.violations,
            each.unmodelled,
            each.unusable_claims,
        )
        if shape not in decisions:
            decisions[shape] = _decide(emptied, each)
            if isinstance(decisions[shape], quota.Never) and each.key not in inputs.cluster.running:
                # What runs can steer a job's first pod set out of the way of a later one.
                decisions[shape] = _decide(inputs.cluster, each)
        decision = decisions[shape]
        warnings = checks.of(each, sources.jobs.get(ref), decision, now=False)
        yield from (inputs.place(ref, found) for found in (*warnings, *queue_elsewhere(inputs.cluster, each)))
        if isinstance(decision, quota.Never):
            yield from _never(inputs, ref, each, decision.reasons, configured)
        elif isinstance(decision, quota.Unknown):
            unknown.append(str(ref))
    inputs.assume("Whether these can be admitted is unknown (`accelsched explain` says why)", unknown)


def _decide(cluster: quota.Cluster, workload: quota.Workload) -> quota.Decision:
    """Decide without the workload's backoff and check results, and as if its namespace were selected."""
    if workload.checks or workload.backoff:
        workload = attrs.evolve(workload, checks={}, backoff=False)
    decision = quota.decide(cluster, workload)
    if not isinstance(decision, quota.Unknown) or decision.otherwise is None:
        return decision
    is_namespace_alone = set(map(_kind, decision.reasons)) == {"namespace-unknown"}
    return decision.otherwise if is_namespace_alone or workload.unusable_claims else decision


def _kind(reason: quota.Reason) -> str:
    return reason.kind if isinstance(reason, quota.Obstacle) else ""


def _never(
    inputs: LintInput, ref: Ref, workload: quota.Workload, reasons: tuple[quota.Reason, ...], configured: bool
) -> Iterator[Finding]:
    kinds = set(map(_kind, reasons))
    path = "spec.queueName" if ref.kind == "Workload" else f"metadata.labels[{QUEUE_LABEL}]"
    so = "the job is never admitted"
    if "local-queue-missing" in kinds and not workload.queue and ref.kind == "Workload":
        message = f"it names no LocalQueue, so {so}"
        yield inputs.find("missing-local-queue", "error", ref, path, message, "name one in its namespace")
    elif "local-queue-missing" in kinds:
        absent = Ref("LocalQueue", f"{workload.namespace}/{workload.queue or 'default'}")
        yield inputs.missing("missing-local-queue", ref, path, absent, inputs.cluster.local_queues, so)
    elif "queue-missing" in kinds and workload.namespace is None:
        absent = Ref("ClusterQueue", workload.queue)
        yield inputs.missing("missing-cluster-queue", ref, path, absent, inputs.cluster.queues, so)
    elif not kinds or not kinds <= _FOUND_AT_THE_QUEUE:
        yield _refused(inputs, ref, path if kinds & _DELIBERATE else "spec", workload, reasons, configured)


def _refused(
    inputs: LintInput,
    ref: Ref,
    path: str,
    workload: quota.Workload,
    reasons: tuple[quota.Reason, ...],
    configured: bool,
) -> Finding:
    queue = inputs.cluster.queues.get(queue_name_of(inputs.cluster, workload))
    doubts = [d for each in reasons if (d := _doubt(each, queue, configured, inputs.complete))]
    unless = f", unless {' or '.join(dict.fromkeys(doubts))}" if doubts else ""
    is_fault = not doubts and _DELIBERATE.isdisjoint(map(_kind, reasons))
    needs_all = all(isinstance(each, quota.NotCovered | quota.Obstacle) for each in reasons)
    short = next((each for each in reasons if isinstance(each, quota.Shortage)), None)
    return inputs.find(
        "never-admitted",
        "error" if is_fault else "warning",
        ref,
        path,
        f"it is not admitted even on an empty cluster{unless}: {_few(map(str, reasons), '; ')}",
        _few(map(_fix, reasons), "; and " if needs_all else "; or ") or "run `accelsched explain` on it",
        group=short and short.group,
        resource=short and short.resource,
        needed=short and short.asked,
        given=short and short.potential,
    )


def _few(sentences: Iterable[str], between: str) -> str:
    return first_few(dict.fromkeys(sentences), 3, between)


def _doubt(
    reason: quota.Reason, queue: quota.ClusterQueue | None, configured: bool, complete: Completeness
) -> str:
    """What, in the part of the cluster that was not given, could remove the reason; empty if nothing."""
    configured = configured or complete.has("ConfigMap")
    match reason:
        case quota.Shortage() if queue and queue.cohort and not _is_above_own_limit(reason, queue):
            is_whole = complete.has("ClusterQueue") and complete.has("Cohort")
            return "" if is_whole else "the cohort has more members than the input"
        case quota.NotCovered() if not configured:
            return "Kueue's Configuration excludes the resource"
        case quota.Obstacle("device-class-unmapped") if not configured:
            return "Kueue's Configuration maps the device class"
        case quota.Obstacle("claim-template-missing") if not complete.has("ResourceClaimTemplate"):
            return "the template exists elsewhere"
        case quota.NoRoom() if not complete.has("Node"):
            return "there are more nodes than the input has"
    return ""


def _is_above_own_limit(short: quota.Shortage, queue: quota.ClusterQueue) -> bool:
    own = queue.quota_of(short.flavor, short.resource)
    return own.borrowing_limit is not None and short.asked > own.nominal + own.borrowing_limit


def _fix(reason: quota.Reason) -> str:
    match reason:
        case quota.Shortage(resource=resource, flavor=flavor, limit=limit):
            what = "quota" if limit.kind in ("nominal", "cohort-total") else limit.kind.replace("-", " ")
            less = f"ask for at most {reason.potential} {resource}"
            return f"{less}, or raise the {what} of {limit.owner} on {flavor}"
        case quota.NotCovered(resource=resource):
            return f"add {resource} to the queue's coveredResources, or to Kueue's excludeResourcePrefixes"
        case quota.Untolerated():
            return f"tolerate {reason.taint}"
        case quota.SelectorConflict():
            return f"stop selecting nodes by {reason.requirement.as_selector()}"
        case quota.NoRoom():
            return "ask for fewer or smaller pods, or for a wider topology level"
        case quota.Rejection():
            return "correct that field"
    if reason.kind in _DELIBERATE:
        return "send it to another queue, or reopen this one"
    if reason.kind in _FOUND_AT_THE_QUEUE:
        return "see the queue's own finding"
    return _FIXES.get(reason.kind, "make the pods' topology annotations and the queue's flavors agree")
