"""Mend what keeps a workload out whatever the quota: a stop, a selector, a taint, an uncovered resource."""

from collections.abc import Iterator

import attrs

from accelsched import quota
from accelsched._checks import check_label_value, check_qualified_name
from accelsched.advice._remedies.cluster_changes import CoverResource, LabelNamespace, Resume, SelectNamespace
from accelsched.advice._remedies.job_changes import Activate, DropSelector, Tolerate
from accelsched.advice._remedies.remedy import Case, Change
from accelsched.gang import LabelSelector, Requirement
from accelsched.quota._internal import NAME_LABEL, flavor_refusals, on_quota

SHUT_OUT, TOO_LARGE, WAITS, STARTS = range(4)
_TPU_LABELS = "cloud.google.com/gke-tpu-"
"""Starts the labels that every TPU pod must select."""


def standing(case: Case) -> int:
    """How near the workload is to starting."""
    match on_quota(case.decision):
        case quota.Admit() | quota.Preempt():
            return STARTS
        case quota.Wait():
            return WAITS
        case quota.Never(reasons) if any(isinstance(each, quota.Shortage | quota.NoRoom) for each in reasons):
            return TOO_LARGE
    return SHUT_OUT


def _refusals(case: Case) -> list[quota.Reason]:
    """The reasons that no amount of quota would remove."""
    if (refusals := flavor_refusals(case.cluster, case.workload)) is not None:
        return refusals
    return list(case.decision.reasons) if isinstance(case.decision, quota.Never) else []


def unblocked(case: Case) -> Case:
    """Mend everything that bars the workload from the whole queue."""
    while changes := dict.fromkeys(each for reason in _refusals(case) for each in _mend(case, reason)):
        case = case.after(*changes)
    return case


def _mend(case: Case, reason: quota.Reason) -> Iterator[Change]:
    match reason:
        case quota.Obstacle("namespace-selector-missing" | "namespace-mismatch", name) if any(
            check_label_value(name, "")
        ):
            return  # No selector can name it.
        case quota.Obstacle("workload-inactive"):
            yield Activate()
        case quota.Obstacle("local-queue-stopped", key):
            yield Resume(key, is_local=True)
        case quota.Obstacle("queue-stopped", owner=queue):
            yield Resume(queue)
        case quota.Obstacle("namespace-selector-missing", owner=queue):
            namespace = case.workload.namespace
            yield SelectNamespace(
                queue, namespace, LabelSelector({NAME_LABEL: namespace} if namespace else {})
            )
        case quota.Obstacle("namespace-mismatch", namespace, queue) if namespace:
            yield from _let_in(case, namespace, queue)
        case quota.NotCovered(_, resource, queue) if not any(check_qualified_name(resource, "")):
            asked = {name for group in case.workload.gang.groups for name in group.pod.requests}
            groups = case.cluster.queues[queue].resource_groups
            used = [index for index, each in enumerate(groups) if asked.intersection(each.covered_resources)]
            if groups:
                yield CoverResource(queue, resource, min(used, default=0))


def _let_in(case: Case, namespace: str, queue: str) -> Iterator[Change]:
    """Add the namespace to a list of names, and give it the labels that it lacks. An exclusion stays."""
    selector, known = case.cluster.queues[queue].namespace_selector, case.cluster.namespaces.get(namespace)
    tests = selector.requirements if selector else ()
    labels = {**(known.labels if known else {}), NAME_LABEL: namespace}
    failed = [each for each in tests if not each.matches(labels)]
    lists = [each for each in failed if each.key == NAME_LABEL and each.operator == "In"]
    if lists:
        wider = [attrs.evolve(e, values=(*e.values, namespace)) if e in lists else e for e in tests]
        yield SelectNamespace(queue, namespace, LabelSelector(match_expressions=wider))
    lacking = {each.key: _value(each) for each in failed if each.key != NAME_LABEL}
    if known and lacking and all(each.matches(lacking) for each in tests if each.key in lacking):
        yield LabelNamespace(namespace, lacking)


def _value(test: Requirement) -> str:
    return test.values[0] if test.values else "true"


def opened(case: Case) -> Iterator[Case]:
    """For each flavor that the pods are kept off, the case with them let on."""
    seen = set()
    for flavor in dict.fromkeys(each.flavor for each in _kept_off(case)):
        trial = _onto(case, flavor)
        # Another task group, or another resource group, may be shut out too.
        while standing(trial) == SHUT_OUT and (more := _shut_out_of(trial)):
            trial = _onto(trial, more)
        changes = _needed(case, trial)
        unpins_tpu = any(isinstance(e, DropSelector) and e.key.startswith(_TPU_LABELS) for e in changes)
        if changes and not unpins_tpu and frozenset(changes) not in seen:
            seen.add(frozenset(changes))
            yield trial if case.changes + changes == trial.changes else case.after(*changes)


def _kept_off(case: Case) -> list[quota.Untolerated | quota.SelectorConflict]:
    return [each for each in _refusals(case) if isinstance(each, quota.Untolerated | quota.SelectorConflict)]


def _shut_out_of(case: Case) -> str | None:
    reasons = case.decision.reasons if isinstance(case.decision, quota.Never) else ()
    return next((each.flavor for each in _kept_off(case) if each in reasons), None)


def _onto(case: Case, flavor: str) -> Case:
    changes: list[Tolerate | DropSelector] = []
    workload = case.workload
    while reasons := [each for each in _kept_off(case._replace(workload=workload)) if each.flavor == flavor]:
        match reasons[0]:
            case quota.Untolerated(group, _, taint):
                changes.append(Tolerate(group, taint))
            case quota.SelectorConflict(group, _, requirement):
                changes.append(DropSelector(group, requirement.key))
        workload = changes[-1].apply(workload)
    return case.after(*changes)


def _needed(case: Case, trial: Case) -> tuple[Change, ...]:
    """The changes that the trial added, leaving out any that make no difference."""
    changes, goal = trial.changes[len(case.changes) :], standing(trial)
    for change in changes if goal > standing(case) and len(changes) > 1 else ():
        rest = tuple(each for each in changes if each != change)
        if rest and standing(case.after(*rest)) >= goal:
            changes = rest
    return changes
