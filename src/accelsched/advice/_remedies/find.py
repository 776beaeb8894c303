"""What would get a workload in. Each remedy is found by predicting again with its changes made."""

import difflib
import functools
import math
from collections.abc import Iterator, Mapping
from itertools import islice, product

import attrs

from accelsched._frozen import EMPTY
from accelsched.advice._remedies import mistakes
from accelsched.advice._remedies.cluster_changes import AllowPreemption, Finish, RaiseQuota
from accelsched.advice._remedies.job_changes import (
    DropSelector,
    MoveQueue,
    PreferTopology,
    RaisePriority,
    Shrink,
)
from accelsched.advice._remedies.remedy import Case, Change, Remedy
from accelsched.gang import TaskGroup
from accelsched.manifests._internal import JobSource, Size
from accelsched.quota import Cluster, Never, NoRoom, Shortage, Wait, Workload, predict
from accelsched.quota._internal import (
    Raise,
    Trials,
    blockers,
    is_possible,
    least,
    least_raises,
    on_quota,
    queue_name_of,
)
from accelsched.resources._internal import TPU

_QUEUES_TRIED, _QUEUES_OFFERED = 16, 3


def remedies(
    cluster: Cluster, workload: Workload, *, priority_classes: Mapping[str, int] = EMPTY
) -> tuple[Remedy, ...]:
    """What would get in a workload that `quota.predict` says must wait, or can never start.

    The remedies are alternatives: the owner's first, and of each actor's those that start it now. Those
    that give up the hardware that the job selects come last. There are none for any other decision.

    >>> from accelsched import quota
    >>> cluster = quota.Cluster([quota.ClusterQueue("ml", {"a100": {"gpu": 8}})])
    >>> print(*remedies(cluster, quota.Workload("train", {"gpu": 12}, "ml")))
    raise the nominal quota of cluster queue ml on a100: gpu from 8 to 12

    Args:
        workload: New to the cluster, or waiting in it.
        priority_classes: The value of each class that the job could be given.
    """
    return remedies_for(Case(cluster, workload, predict(cluster, workload)), priority_classes)


def remedies_for(
    case: Case, priority_classes: Mapping[str, int], source: JobSource | None = None
) -> tuple[Remedy, ...]:
    """With the job's `source`, only the cuts that its manifest can express are offered."""
    if not isinstance(case.decision, Wait | Never):
        return ()

    def rank(remedy: Remedy) -> tuple[bool, bool, int]:
        return (
            _gives_up_hardware(remedy.changes),
            remedy.actor != "owner",
            -mistakes.standing(case._replace(decision=remedy.decision)),
        )

    found = (*_in_its_queue(case, priority_classes, source), *islice(_other_queues(case), _QUEUES_OFFERED))
    return tuple(sorted(found, key=rank))


def _gives_up_hardware(changes: tuple[Change, ...]) -> bool:
    """Whether the job would give up the hardware that it selects."""
    return any(isinstance(each, DropSelector) for each in changes)


def _helps(case: Case, trial: Case) -> bool:
    return mistakes.standing(trial) > max(mistakes.standing(case), mistakes.TOO_LARGE)


def _in_its_queue(
    original: Case, priority_classes: Mapping[str, int], source: JobSource | None
) -> Iterator[Remedy]:
    """Mend the mistakes first. Whatever is still lacking then is made up on top of that."""
    case = mistakes.unblocked(original)
    if _helps(original, case):
        yield case.remedy()
    if mistakes.standing(case) == mistakes.STARTS:
        return
    trials = list(mistakes.opened(case))
    yield from (each.remedy() for each in trials if _helps(case, each))
    if mistakes.standing(case) == mistakes.SHUT_OUT:
        case = max(trials, key=_rank_as_base, default=case)
    if mistakes.standing(case) in (mistakes.TOO_LARGE, mistakes.WAITS):
        for group in case.workload.gang.groups:
            role = source.roles.get(group.name) if source else None
            if role is None or role.size:
                yield from _shrink(case, group, role.size if role else None)
        yield from _prefer_topology(case)
        if mistakes.standing(case) == mistakes.WAITS:
            yield from islice(_priorities(case, priority_classes), 1)
            yield from islice(_policies(case), 1)
            if found := blockers(case.cluster, case.workload):
                yield Remedy((*case.changes, Finish(found[0])), found[1])
        yield from _raise_quotas(case)


def _rank_as_base(trial: Case) -> tuple[bool, int]:
    """Further remedies build on a trial that keeps the job's hardware, if any such gets it onto a flavor."""
    standing = mistakes.standing(trial)
    return standing > mistakes.SHUT_OUT and not _gives_up_hardware(trial.changes), standing


def _policies(case: Case) -> Iterator[Remedy]:
    """Preemption policies under which the job starts, with the fewest and mildest changes first."""
    reasons = getattr(on_quota(case.decision), "reasons", ())
    kinds = {each.kind for short in reasons if isinstance(short, Shortage) for each in short.protections}
    if any(isinstance(each, NoRoom) for each in reasons):
        kinds.add("within-queue-never")
    queue = case.cluster.queues[queue_name_of(case.cluster, case.workload)]
    was = queue.preemption
    own, reclaim, borrow = [was.within_queue], [was.reclaim_within_cohort], [was.borrow_within_cohort]
    if "within-queue-never" in kinds and was.within_queue == "Never":
        own.append("LowerPriority")
    if "reclaim-never" in kinds:
        reclaim.append("LowerPriority")
    if kinds & {"reclaim-never", "reclaim-priority"}:
        reclaim.append("Any")
    if "borrow-never" in kinds:
        borrow.append("LowerPriority")
    changes = [
        AllowPreemption(
            queue.name,
            attrs.evolve(was, within_queue=a, reclaim_within_cohort=b, borrow_within_cohort=c),
            was,
        )
        for a, b, c in product(own, reclaim, borrow)
        if b != "Never" or c == "Never"
    ]
    trials, mildest = Trials(), sorted(changes, key=lambda each: len(each.fields))[1:]
    yield from filter(None, (case.started_by(each, trials) for each in mildest))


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


def _shrink(case: Case, group: TaskGroup, size: Size | None) -> Iterator[Remedy]:
    """The most pods that start now and, for a job that is too large, the most that ever can."""
    multiple, remainder = size.multiple if size else (1, 0)
    step = math.lcm(step_of(group), multiple, size.pods_each if size else 1)
    if remainder and step != multiple:
        return
    most = (group.least - 1 - remainder) // step * step + remainder
    sizes = range(most, case.workload.reclaimable.get(group.name, 0), -step)
    if TPU in group.pod.requests:  # A slice has as many hosts as its topology says.
        return

    def cut(index: int) -> Shrink:
        return Shrink(group.name, sizes[index], group.count)

    ever = 0
    if mistakes.standing(case) == mistakes.TOO_LARGE:
        ever = least(lambda at: is_possible(case.cluster, cut(at).apply(case.workload)), len(sizes))
        if ever < len(sizes) and mistakes.standing(trial := case.after(cut(ever))) == mistakes.WAITS:
            yield trial.remedy()
    trials = Trials()
    started = functools.cache(lambda at: case.started_by(cut(at), trials))
    now = ever + least(lambda at: started(ever + at) is not None, len(sizes) - ever)
    if now < len(sizes) and (remedy := started(now)):
        yield remedy


def step_of(group: TaskGroup) -> int:
    """Pods go in whole slices, or else in whole sub-groups, such as a JobSet's Jobs."""
    request = group.topology
    if request is not None and request.slices:
        return request.slices[0].size
    parts = (request and request.sub_group_count) or 1
    return max(1, group.count // parts) if parts > 1 else 1


def _prefer_topology(case: Case) -> Iterator[Remedy]:
    levels: dict[str, tuple[str, ...]] = {}
    for group in case.workload.gang.groups:
        if TPU not in group.pod.requests and (level := group.topology and group.topology.required):
            levels[level] = (*levels.get(level, ()), group.name)
    for level, names in levels.items():
        if _helps(case, trial := case.after(PreferTopology(names, level))):
            yield trial.remedy()


def _priorities(case: Case, classes: Mapping[str, int]) -> Iterator[Remedy]:
    trials = Trials()
    for value, name in sorted((value, name) for name, value in classes.items()):
        if value > case.workload.priority and (remedy := case.started_by(RaisePriority(name, value), trials)):
            yield remedy


def _other_queues(case: Case) -> Iterator[Remedy]:
    """The likeliest names first, since a queue that is missing was often mistyped."""
    workload = case.workload
    names = [
        each.name
        for each in case.cluster.local_queues.values()
        if each.namespace == workload.namespace and each.name != workload.queue
    ]
    later, trials = [], Trials()
    for name in difflib.get_close_matches(workload.queue, names, _QUEUES_TRIED, cutoff=0):
        change = MoveQueue(name)
        if remedy := case.started_by(change, trials):
            yield remedy
        elif mistakes.standing(case) < mistakes.WAITS and is_possible(case.cluster, change.apply(workload)):
            later.append(change)
    yield from (trial.remedy() for trial in map(case.after, later) if _helps(case, trial))
