"""What would get a workload in. Each remedy is found by predicting again with its changes made."""

import difflib
from collections.abc import Iterator, Mapping
from itertools import islice

from accelsched._frozen import EMPTY
from accelsched.advice._remedies import mistakes
from accelsched.advice._remedies.cluster_changes import Finish, RaiseQuota
from accelsched.advice._remedies.job_changes import MoveQueue, PreferTopology, RaisePriority, Shrink
from accelsched.advice._remedies.remedy import Case, Remedy
from accelsched.gang import TaskGroup
from accelsched.quota import Cluster, Never, Wait, Workload, predict
from accelsched.quota._internal import Raise, blockers, is_possible, least, least_raises

_TPU = "google.com/tpu"
_QUEUES_TRIED, _QUEUES_OFFERED = 16, 3


def remedies(
    cluster: Cluster, workload: Workload, *, priority_classes: Mapping[str, int] = EMPTY
) -> tuple[Remedy, ...]:
    """What would get in a workload that `quota.predict` says must wait, or can never start.

    The remedies are alternatives: the owner's first, and of each actor's those that start it now. There are
    none for any other decision.

    >>> from accelsched import quota
    >>> cluster = quota.Cluster([quota.ClusterQueue("ml", {"a100": {"gpu": 8}})])
    >>> print(*remedies(cluster, quota.Workload("train", {"gpu": 12}, "ml")))
    raise the nominal quota of cluster queue ml on a100: gpu from 8 to 12

    Args:
        workload: New to the cluster, or waiting in it.
        priority_classes: The value of each class that the job could be given.
    """
    return remedies_for(Case(cluster, workload, predict(cluster, workload)), priority_classes)


def remedies_for(case: Case, priority_classes: Mapping[str, int]) -> tuple[Remedy, ...]:
    if not isinstance(case.decision, Wait | Never):
        return ()

    def rank(remedy: Remedy) -> tuple[bool, int]:
        return remedy.actor != "owner", -mistakes.standing(case._replace(decision=remedy.decision))

    found = (*_in_its_queue(case, priority_classes), *islice(_other_queues(case), _QUEUES_OFFERED))
    return tuple(sorted(found, key=rank))


def _helps(case: Case, trial: Case) -> bool:
    return mistakes.standing(trial) > max(mistakes.standing(case), mistakes.TOO_LARGE)


def _in_its_queue(original: Case, priority_classes: Mapping[str, int]) -> Iterator[Remedy]:
    """Mend the mistakes first. Whatever is still lacking then is made up on top of that."""
    case = mistakes.unblocked(original)
    if _helps(original, case):
        yield case.remedy()
    if mistakes.standing(case) == mistakes.STARTS:
        return
    trials = list(mistakes.opened(case))
    yield from (each.remedy() for each in trials if _helps(case, each))
    if mistakes.standing(case) == mistakes.SHUT_OUT:
        case = max(trials, key=mistakes.standing, default=case)
    if mistakes.standing(case) in (mistakes.TOO_LARGE, mistakes.WAITS):
        for group in case.workload.gang.groups:
            yield from _shrink(case, group)
        yield from _prefer_topology(case)
        if mistakes.standing(case) == mistakes.WAITS:
            yield from islice(_priorities(case, priority_classes), 1)
            if found := blockers(case.cluster, case.workload):
                yield Remedy((*case.changes, Finish(found[0])), found[1])
        yield from _raise_quotas(case)


def _raise_quotas(case: Case) -> Iterator[Remedy]:
    for field, raises, decision in least_raises(case.cluster, case.workload):
        by_flavor: dict[tuple[str, bool, str], list[Raise]] = {}
        for each in raises:
            by_flavor.setdefault(each.place[:3], []).append(each)
        changes = list(case.changes)
        for (owner, is_cohort, flavor), group in by_flavor.items():
            to = {each.place.resource: each.to for each in group}
            was = {each.place.resource: each.was for each in group}
            unit = {each.place.resource: each.unit for each in group}
            changes.append(RaiseQuota(field, owner, flavor, to, was, unit=unit, is_cohort=is_cohort))
        yield Remedy(tuple(changes), decision)


def _shrink(case: Case, group: TaskGroup) -> Iterator[Remedy]:
    """The most pods that start now and, for a job that is too large, the most that ever can."""
    step = _step(group)
    sizes = range((group.least - 1) // step * step, case.workload.reclaimable.get(group.name, 0), -step)
    if _TPU in group.pod.requests:  # A slice has as many hosts as its topology says.
        return

    def cut(index: int) -> Shrink:
        return Shrink(group.name, sizes[index], group.count)

    ever = 0
    if mistakes.standing(case) == mistakes.TOO_LARGE:
        ever = least(lambda at: is_possible(case.cluster, cut(at).apply(case.workload)), len(sizes))
        if ever < len(sizes) and mistakes.standing(trial := case.after(cut(ever))) == mistakes.WAITS:
            yield trial.remedy()
    now = ever + least(lambda at: case.started_by(cut(ever + at)), len(sizes) - ever)
    if now < len(sizes) and (remedy := case.started_by(cut(now))):
        yield remedy


def _step(group: TaskGroup) -> int:
    """Pods go in whole slices, or else in whole sub-groups, such as a JobSet's Jobs."""
    request = group.topology
    if request is not None and request.slices:
        return request.slices[0].size
    parts = (request and request.sub_group_count) or 1
    return max(1, group.count // parts) if parts > 1 else 1


def _prefer_topology(case: Case) -> Iterator[Remedy]:
    levels: dict[str, tuple[str, ...]] = {}
    for group in case.workload.gang.groups:
        if _TPU not in group.pod.requests and (level := group.topology and group.topology.required):
            levels[level] = (*levels.get(level, ()), group.name)
    for level, names in levels.items():
        if _helps(case, trial := case.after(PreferTopology(names, level))):
            yield trial.remedy()


def _priorities(case: Case, classes: Mapping[str, int]) -> Iterator[Remedy]:
    for value, name in sorted((value, name) for name, value in classes.items()):
        if value > case.workload.priority and (remedy := case.started_by(RaisePriority(name, value))):
            yield remedy


def _other_queues(case: Case) -> Iterator[Remedy]:
    """The likeliest names first, since a queue that is missing was often mistyped."""
    workload = case.workload
    names = [
        each.name
        for each in case.cluster.local_queues.values()
        if each.namespace == workload.namespace and each.name != workload.queue
    ]
    later = []
    for name in difflib.get_close_matches(workload.queue, names, _QUEUES_TRIED, cutoff=0):
        change = MoveQueue(name)
        if remedy := case.started_by(change):
            yield remedy
        elif mistakes.standing(case) < mistakes.WAITS and is_possible(case.cluster, change.apply(workload)):
            later.append(change)
    yield from (trial.remedy() for trial in map(case.after, later) if _helps(case, trial))
