"""A manifest applied to a job that the cluster holds: which Workloads stay, which end and which are new."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched import quota
from accelsched._checks import counted
from accelsched.errors import Fault
from accelsched.gang import Gang
from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.found import FoundJob, JobUpdate
from accelsched.manifests._inventory.new_jobs import NewJobs
from accelsched.manifests._inventory.submitted import Submitted, replica_index
from accelsched.manifests._jobs import charged_shape
from accelsched.manifests._kinds.record import JobShape, Rollout, Update, is_elastic, is_suspended
from accelsched.manifests._kinds.registry import JOB_KINDS, observed_state
from accelsched.manifests._kueue.observed import GATED_BY, Observed
from accelsched.manifests._reading.applied import differs
from accelsched.manifests._reading.common_fields import (
    API_SERVER,
    ELASTIC,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    TIME_LIMIT_LABEL,
    WEBHOOK,
    label,
)


def applied(each: Object, family: Sequence[Submitted], new_jobs: NewJobs) -> list[FoundJob]:
    """All the jobs that stand for an object once its manifest is applied.

    Args:
        family: Its Workloads, with the current one last.
    """
    present = [one for one in family if one.job.state != "finished"]
    finished = [one for one in family if one.job.state == "finished"]
    kind, stored = JOB_KINDS[each.version, each.kind], each.applied_to
    state = observed_state(stored.manifest) if stored else None
    update = kind.update(stored.manifest, each.manifest) if stored else Update()
    if refusals := [*update.refusals, *(_refusals(stored, each, present, update) if stored else ())]:
        return [_refused(each, refusals), *_unnamed(each, family)]
    if not present and not kind.workload_per_replica and (state == "finished" or finished):
        change = JobUpdate("a job of this name has ended, and applying its manifest does not run it again")
        return [FoundJob(each.key, each.kind, "finished", change=change), *_unnamed(each, family)]
    return [*_changed(each, present, update, new_jobs), *_unnamed(each, finished)]


def rollout_of(each: Object) -> Rollout | None:
    """How a job's replicas would be replaced, if that needs quota."""
    return _shape(each).rollout if JOB_KINDS[each.version, each.kind].workload_per_replica else None


def _shape(each: Object) -> JobShape:
    """A job as Kueue counts it. Its faults are not noted again."""
    with each.manifest.reading.quietly():
        return charged_shape(JOB_KINDS[each.version, each.kind], each.manifest)


def is_rolled_out(each: Object) -> bool:
    """Whether a manifest is a change that replaces its job's replicas."""
    kind, stored = JOB_KINDS[each.version, each.kind], each.applied_to
    return stored is not None and kind.update(stored.manifest, each.manifest).rollout is not None


def _changed(each: Object, present: Sequence[Submitted], update: Update, new_jobs: NewJobs) -> list[FoundJob]:
    kind, wanted = JOB_KINDS[each.version, each.kind], new_jobs.of(each)
    if any(job.workload is None for job in wanted):
        return [*wanted, *_unnamed(each, present)]
    if not present and each.applied_to and observed_state(each.applied_to.manifest):
        reason = quota.Obstacle("absent", f"the Workload of the running {each.kind} {each.key}")
        return [FoundJob(each.key, each.kind, "unknown", reasons=(reason,))]
    if kind.workload_per_replica or any(job.replica_of for job in (*wanted, *(one.job for one in present))):
        return _scaled(each, present, wanted, update.rollout, new_jobs)
    if not present:
        return wanted or [FoundJob(each.key, each.kind, "unmanaged", note="it has no replicas")]
    if not wanted and each.applied_to and not any(_size(each.applied_to)):
        return _unchanged(present)
    if not wanted:
        return _ended(each, present, "it is scaled to 0, and gives up its quota")
    if update.keeps_workload:
        return _kept_workload(each, present, wanted[0])
    return (
        _resized(each, present, wanted[0])
        if is_elastic(each.manifest)
        else _restarted(each, present, wanted[0])
    )


def _refusals(stored: Object, new: Object, present: Sequence[Submitted], update: Update) -> Iterator[Fault]:
    """The changes that Kueue refuses in a job of any kind."""
    if is_elastic(stored.manifest) != is_elastic(new.manifest):
        yield Fault(WEBHOOK, "cannot be added or removed", f"metadata.annotations[{ELASTIC}]")
    if update.keeps_workload or JOB_KINDS[new.version, new.kind].workload_per_replica or not present:
        return
    runs = any(each.job.state == "running" for each in present)
    spec = new.manifest.child("spec")
    goes_on = runs and not any(
        map(is_suspended, (spec, spec.child("runPolicy"), spec.child("rayClusterConfig")))
    )
    for key, is_fixed in ((QUEUE_LABEL, goes_on), (PRIORITY_LABEL, goes_on), (TIME_LIMIT_LABEL, runs)):
        before, after = (label(each.manifest, key) or "" for each in (stored, new))
        if key == PRIORITY_LABEL and before:
            if not after:
                yield Fault(WEBHOOK, "cannot be removed", f"metadata.labels[{key}]")
        elif is_fixed and before != after:
            yield Fault(WEBHOOK, "cannot be changed while the job runs", f"metadata.labels[{key}]")


def _refused(each: Object, faults: Sequence[Fault]) -> FoundJob:
    reasons = tuple(
        quota.Rejection(
            "api-server" if one.code == API_SERVER else "kueue-webhook", one.path, one.message, "immutable"
        )
        for one in faults
    )
    return FoundJob(
        each.key, each.kind, "refused", reasons=reasons, note="the cluster keeps the job as it is"
    )


def _unnamed(each: Object, present: Sequence[Submitted]) -> list[FoundJob]:
    """Workloads that stay as they are, which the job's name no longer selects: it now means the change."""
    return [
        attrs.evolve(job, key=observed.source.key, kind="Workload", aliases=())
        if job.key == each.key
        else attrs.evolve(job, aliases=tuple(key for key in job.aliases if key != each.key))
        for job, observed in present
    ]


def _keys(present: Sequence[Submitted]) -> tuple[str, ...]:
    return tuple(each.observed.source.key for each in present)


def _ended(each: Object, present: Sequence[Submitted], summary: str) -> list[FoundJob]:
    change = JobUpdate(summary, _keys(present))
    return [FoundJob(each.key, each.kind, "unmanaged", change=change), *_unnamed(each, present)]


def _replaced(
    each: Object, present: Sequence[Submitted], job: FoundJob, change: JobUpdate, **fields: object
) -> list[FoundJob]:
    """The job with one new Workload, which has these fields."""
    workload = job.workload and attrs.evolve(job.workload, **fields)  # type: ignore[arg-type]
    return [attrs.evolve(job, workload=workload, change=change), *_unnamed(each, present)]


def _in_place(present: Sequence[Submitted], change: JobUpdate) -> list[FoundJob]:
    return [*(each.job for each in present[:-1]), attrs.evolve(present[-1].job, change=change)]


def _unchanged(present: Sequence[Submitted]) -> list[FoundJob]:
    return _in_place(present, JobUpdate("nothing changes for Kueue"))


def _counts(gang: Gang) -> dict[str, int]:
    return {group.name: group.count for group in gang.groups}


def _in_words(before: Gang, after: Gang) -> str:
    old, new = _counts(before), _counts(after)
    changes = [
        f"{name} goes from {old.get(name, 0)} to {counted(new.get(name, 0), 'pod')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    return ", and ".join(changes) or "its containers change"


def _requeued(each: Object, present: Sequence[Submitted], job: FoundJob) -> list[FoundJob]:
    """A Workload follows its job's priority and, while it waits, its queue and admission gates."""
    old, new = present[-1].observed, job.workload
    assert new is not None
    # With the same label, the Workload's own priority stands, though it may have been set by hand.
    stored = each.applied_to or each
    is_reranked = old.workload.priority != new.priority and (
        stored is each or label(stored.manifest, PRIORITY_LABEL) != label(each.manifest, PRIORITY_LABEL)
    )
    if old.reservation and is_reranked:
        held = attrs.evolve(old.reservation, workload=attrs.evolve(old.workload, priority=new.priority))
        return _in_place(
            present, JobUpdate(f"it keeps its quota, at priority {new.priority}", reservation=held)
        )
    is_let_go = bool(old.source.marked(GATED_BY)) and job.state == "new"
    if old.reservation or not (is_reranked or is_let_go or old.workload.queue != new.queue):
        return _unchanged(present)
    change = JobUpdate(f"its Workload now waits in {new.queue} at priority {new.priority}", _keys(present))
    return _replaced(each, present, job, change, gang=old.workload.gang, created=old.workload.created)


def _restarted(each: Object, present: Sequence[Submitted], job: FoundJob) -> list[FoundJob]:
    """A job that no longer matches its Workload is queued as a new job, unless that Workload still waits."""
    assert job.workload is not None
    old = present[-1].observed
    before, after = old.workload.gang, job.workload.gang
    sizes = [_counts(before)]
    if old.reservation and any(group.min_count for group in before.groups):  # It may be admitted in part.
        sizes.append({group.name: group.count for group in old.reservation.assignment.groups})
    if _counts(after) in sizes and not _has_other_pods(each, old, after):
        return _requeued(each, present, job)
    if old.reservation is None:
        change = JobUpdate(f"{_in_words(before, after)}, in the Workload that waits", _keys(present))
        return _replaced(each, present, job, change, created=old.workload.created)
    summary = f"{_in_words(before, after)}. It is stopped, gives up its quota, and is queued as a new job"
    return _replaced(each, present, job, JobUpdate(summary, _keys(present)))


def _has_other_pods(each: Object, old: Observed, after: Gang) -> bool:
    """Kueue compares every field of the containers, and the tolerations of a job that has not started."""
    pairs = zip(old.workload.gang.groups, after.groups, strict=True)
    is_resized = any(one.pod.requests != other.pod.requests for one, other in pairs)
    if is_resized or each.applied_to is None:
        return is_resized
    keys = ["containers", "initContainers", *([] if old.state == "running" else ["tolerations"])]
    return any(
        differs(each.applied_to.manifest, each.manifest, (*role.template.steps, "spec", key))
        for role in _shape(each).roles
        if role.is_written
        for key in keys
    )


def _kept_workload(each: Object, present: Sequence[Submitted], job: FoundJob) -> list[FoundJob]:
    """A job that was scaled to 0 gets its old Workload back, at the old size."""
    assert job.workload is not None
    old = present[-1].observed.workload
    if not (each.applied_to and each.applied_to.manifest.child("spec").integer("replicas", 1) == 0):
        return _requeued(each, present, job)
    before, after = (sum(_counts(gang).values()) for gang in (old.gang, job.workload.gang))
    if after > before:
        cause = f"its Workload keeps its count of {before}, and ends if there are more; create the job anew"
        reason = quota.Rejection("no-workload", "spec.replicas", cause)
        return [FoundJob(each.key, each.kind, "refused", reasons=(reason,)), *_unnamed(each, present)]
    change = JobUpdate(f"it is scaled up from 0, and its Workload keeps its count of {before}")
    return _replaced(each, present, job, change, gang=old.gang, created=old.created)


def _resized(each: Object, present: Sequence[Submitted], job: FoundJob) -> list[FoundJob]:
    """An elastic job is judged by the names and counts of its pod sets alone."""
    assert job.workload is not None
    newest = present[-1].observed
    before, after = _counts(newest.workload.gang), _counts(job.workload.gang)
    if before.keys() != after.keys():
        return _restarted(each, present, job)
    if before == after:
        return _unchanged(present)
    words = _in_words(newest.workload.gang, job.workload.gang)
    gang = Gang(attrs.evolve(group, count=after[group.name]) for group in newest.workload.gang.groups)
    if newest.reservation is None:
        change = JobUpdate(f"{words}, in the Workload that waits", _keys(present[-1:]))
        old = newest.workload
        return _replaced(each, present, job, change, gang=gang, created=old.created, replaces=old.replaces)
    if all(after[name] <= before[name] for name in before):
        shrunk = attrs.evolve(
            newest.reservation, workload=attrs.evolve(newest.workload, gang=gang, reclaimable={})
        )
        change = JobUpdate(
            f"{words}. It keeps running, and frees the rest of its quota at once", reservation=shrunk
        )
        return _in_place(present, change)
    change = JobUpdate(f"{words}. It needs quota only for the difference, and keeps what it has meanwhile")
    return _replaced(each, present, job, change, replaces=newest.source.key)


def _scaled(
    each: Object,
    present: Sequence[Submitted],
    wanted: Sequence[FoundJob],
    rollout: Rollout | None,
    new_jobs: NewJobs,
) -> list[FoundJob]:
    """A job with a Workload for each replica keeps as many as it may, and gets new ones for the rest."""
    total, stored = len(wanted), each.applied_to or each
    is_relabelled = any(
        label(stored.manifest, k) != label(each.manifest, k) for k in (QUEUE_LABEL, PRIORITY_LABEL)
    )
    if is_relabelled and rollout is None and any(one.job.state == "waiting" for one in present):
        return _not_modelled(each, present, "another queue or priority for replicas that wait")
    if rollout is None and each.applied_to and _size(each.applied_to) == _size(each) and present:
        total = len(present)  # It may be paused, or partway through an earlier change.
    elif present and not wanted and any(_size(each)):
        return _not_modelled(each, present, "scaling while it is paused")
    # Replicas with an index go from the highest down. Of others, those that wait go first, then the newest.
    order = sorted(
        present, key=lambda one: (replica_index(one.observed.source) or 0, one.job.state != "running")
    )
    staying = max(0, total - rollout.unavailable) if rollout else total
    kept, ended = order[:staying], order[staying:]
    models = [*wanted[:1]] * (staying - len(kept))
    if rollout:
        # The old pods are scaled first, and the rollout starts from there.
        if kept and wanted and wanted[0].workload:
            old = attrs.evolve(wanted[0].workload, gang=kept[0].observed.workload.gang)
            models = [attrs.evolve(wanted[0], workload=old)] * len(models)
        surge = min(total, total + rollout.surge - staying) if kept else total - len(models)
        summary = _rollout_words(rollout, len(models) * bool(kept), surge, len(ended), kept)
        models += [*wanted[:1]] * surge
    else:
        summary = _scaling_words(len(present), total, kept)
    change = JobUpdate(summary, _keys(ended))
    new_jobs.forget(wanted)
    if added := [
        job for index, model in enumerate(models, len(kept)) for job in new_jobs.replicas(model, [index])
    ]:
        return [attrs.evolve(added[0], change=change), *added[1:], *_unnamed(each, present)]
    if kept and not any(one.job.state == "running" for one in kept):
        return [
            attrs.evolve(kept[0].job, change=change),
            *(one.job for one in kept[1:]),
            *_unnamed(each, ended),
        ]
    return [
        FoundJob(each.key, each.kind, "running" if kept else "unmanaged", change=change),
        *_unnamed(each, present),
    ]


def _not_modelled(each: Object, present: Sequence[Submitted], what: str) -> list[FoundJob]:
    reason = quota.Obstacle("not-modelled", what, each.key)
    return [FoundJob(each.key, each.kind, "unknown", reasons=(reason,)), *_unnamed(each, present)]


def _size(each: Object) -> list[int]:
    """How many pods of each role a manifest asks for."""
    shape = _shape(each)
    return [role.count * shape.replicas for role in shape.roles]


def _staying(kept: Sequence[Submitted]) -> str:
    running = sum(each.job.state == "running" for each in kept)
    states = {"running": running, "waiting": len(kept) - running}
    return " and ".join(
        f"{count} {'keeps' if count == 1 else 'keep'} {state}" for state, count in states.items() if count
    )


def _scaling_words(before: int, after: int, kept: Sequence[Submitted]) -> str:
    scaling = f"it goes from {before} to" if before != after else "it still has"
    return f"{scaling} {counted(after, 'replica')}" + (f"; {_staying(kept)}" if kept else "")


def _rollout_words(rollout: Rollout, older: int, newer: int, ended: int, kept: Sequence[Submitted]) -> str:
    if not kept:
        return "all its pods are replaced"
    steps = [f"ends {counted(ended, 'old pod')}"] * bool(ended)
    steps += [f"adds {counted(older, 'pod')} of the old template"] * bool(older)
    steps.append(f"makes {counted(newer, 'new pod')}")
    words = f"its pods are replaced. The first step {' and '.join(steps)}, while {_staying(kept)}"
    return words if rollout.unavailable else f"{words}. No old pod may go until a new one is ready"
