"""Mend what keeps a workload out whatever the quota: a stop, a selector, a taint, an uncovered resource."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import attrs

from accelsched import quota
from accelsched._checks import check_label_value, check_qualified_name
from accelsched.advice._remedies.cluster_changes import CoverResource, LabelNamespace, Resume, SelectNamespace
from accelsched.advice._remedies.job_changes import Activate, DropSelector, SetTopology, Tolerate
from accelsched.advice._remedies.remedy import Case, Change
from accelsched.gang import LabelSelector, Requirement
from accelsched.quota._internal import NAME_LABEL, flavor_refusals, on_quota
from accelsched.resources._internal import TPU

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
    for flavor in dict.fromkeys(each.flavor for each in _ways_in(case)):
        trial = _onto(case, flavor)
        # Another task group, or another resource group, may be shut out too.
        while standing(trial) == SHUT_OUT and (more := _shut_out_of(trial)):
            trial = _onto(trial, more)
        changes = _needed(case, trial)
        unpins_tpu = any(isinstance(e, DropSelector) and e.key.startswith(_TPU_LABELS) for e in changes)
        if changes and not unpins_tpu and frozenset(changes) not in seen:
            seen.add(frozenset(changes))
            yield trial if case.changes + changes == trial.changes else case.after(*changes)


class _WayIn(NamedTuple):
    """A reason why pods are kept off a flavor, and the change that removes it."""

    reason: quota.Reason
    flavor: str
    change: Tolerate | DropSelector | SetTopology


def _ways_in(case: Case) -> Iterator[_WayIn]:
    groups = case.workload.gang.groups
    slices = {each.name for each in groups if TPU in each.pod.requests}
    for reason in _refusals(case):
        match reason:
            case quota.Untolerated(group, flavor, taint):
                yield _WayIn(reason, flavor, Tolerate(group, taint))
            case quota.SelectorConflict(group, flavor, requirement):
                yield _WayIn(reason, flavor, DropSelector(group, requirement.key))
            case quota.Obstacle("topology-not-asked", flavor, group):
                yield _WayIn(reason, flavor, SetTopology(group, placed=True))
            case quota.Obstacle("no-topology", flavor, group) if group not in slices:
                yield _WayIn(reason, flavor, SetTopology(group, placed=False))
            case quota.Obstacle("level-missing", level, flavor):
                for each in groups:
                    request = each.topology
                    named = (
                        (request.required, request.preferred, *(s.level for s in request.slices))
                        if request
                        else ()
                    )
                    if level in named and each.name not in slices:
                        yield _WayIn(reason, flavor, SetTopology(each.name, placed=True))


def _shut_out_of(case: Case) -> str | None:
    reasons = case.decision.reasons if isinstance(case.decision, quota.Never) else ()
    ways = (
        each for each in _ways_in(case) if each.reason in reasons and not _undoes(each.change, case.changes)
    )
    return next((each.flavor for each in ways), None)


def _undoes(change: Change, earlier: Iterable[Change]) -> bool:
    """One flavor may need a topology annotation that another forbids, so a group's is set only once."""
    return isinstance(change, SetTopology) and any(
        isinstance(each, SetTopology) and each.group == change.group for each in earlier
    )


def _onto(case: Case, flavor: str) -> Case:
    """The case with all the changes that let the pods onto one flavor."""
    changes: list[Change] = []
    workload = case.workload
    while True:
        ways = (each.change for each in _ways_in(case._replace(workload=workload)) if each.flavor == flavor)
        change = next((each for each in ways if not _undoes(each, (*case.changes, *changes))), None)
        if change is None:
            return case.after(*changes)
        changes.append(change)
        workload = change.apply(workload)


def _needed(case: Case, trial: Case) -> tuple[Change, ...]:
    """The changes that the trial added, leaving out any that make no difference."""
    changes, goal = trial.changes[len(case.changes) :], standing(trial)
    for change in changes if goal > standing(case) and len(changes) > 1 else ():
        rest = tuple(each for each in changes if each != change)
        if rest and standing(case.after(*rest)) >= goal:
            changes = rest
    return changes
