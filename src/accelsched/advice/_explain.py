"""What will happen to the jobs of an inventory."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import attrs

from accelsched import quota
from accelsched._checks import first_few
from accelsched._frozen import EMPTY, FrozenMap, texts
from accelsched.advice._batches import Batch, batches_of, decide_each, submitted
from accelsched.advice._evidence import as_recorded, unless_by_chance
from accelsched.advice._explanation import Explanation, Outcome
from accelsched.advice._warnings.checks import PodChecks, queue_elsewhere
from accelsched.gang import Domain, Placement
from accelsched.gang._internal import HOSTNAME
from accelsched.manifests import FoundJob, Inventory, JobUpdate
from accelsched.manifests._internal import choose
from accelsched.quota._internal import Position, positions

_OUTCOMES: Mapping[object, Outcome] = {
    quota.Admit: "admit",
    quota.Preempt: "preempt",
    quota.Wait: "wait",
    quota.Never: "never",
    quota.Unknown: "unknown",
    "unmanaged": "unmanaged",
    "running": "running",
    "finished": "finished",
}
_NOT_QUEUED = ("OnHold", "NoWorkload", "Refused")


def explain(
    inventory: Inventory, names: Iterable[str] = (), *, together: bool = False, remedies: bool | int = False
) -> tuple[Explanation, ...]:
    """Explain the named jobs or, with no names, every job and Workload that has not started.

    A new job is submitted behind the Workloads that already wait. A job's replicas are submitted in
    sequence. A manifest for a job that the cluster holds is applied to that job.

    Args:
        inventory: What `manifests.read` found.
        names: Each is `namespace/name` or a bare name, of a job or of its Workload.
        together: Submit the new jobs all at once, in order, instead of judging each as the only one.
        remedies: Whether to seek remedies. A number seeks them only if at most so many jobs need them.

    Raises:
        InvalidInputError: If a name means no job, or jobs in several namespaces.
    """
    inventory, *others = inventory._alternatives or [inventory]
    jobs = select(inventory, names)
    cluster, batches = inventory.cluster, batches_of(inventory, jobs)
    decisions: Mapping[str, quota.Decision]
    if together and batches:
        cluster, batches = submitted(cluster, *batches), []
        decisions = quota.forecast(cluster)
    else:
        waiting = [job.workload.key for job in jobs if job.state == "waiting" and job.workload]
        decisions = decide_each(cluster, waiting, batches)
    queued = (job.workload for job in jobs if job.workload and job.state in ("new", "waiting"))
    places = positions(cluster, (each for each in queued if isinstance(decisions[each.key], quota.Wait)))
    levels = _Levels(cluster)
    explanations = [_explanation(job, decisions, places, levels) for job in jobs]
    explanations = _under_every_default(explanations, jobs, inventory, others, together=together)
    checks = PodChecks(cluster, inventory._sources)
    explanations = [
        _warned(each, job, inventory, checks) for job, each in zip(jobs, explanations, strict=True)
    ]
    # Whatever gets the last of a job's replicas in gets them all in.
    kept_out = {
        (each.kind, each.replica_of) if each.replica_of else index: index
        for index, each in enumerate(explanations if remedies else ())
        if may_have_remedies(each)
    }
    if remedies is True or len(kept_out) <= remedies:
        batch_of = {each.key: batch for batch in batches for each in batch.workloads}
        for index in kept_out.values():
            explanations[index] = _remedied(explanations[index], cluster, batch_of, inventory)
    return tuple(
        _with_change(each, job.change, inventory.cluster) if job.change else each
        for job, each in zip(jobs, explanations, strict=True)
    )


def _under_every_default(
    explanations: list[Explanation],
    jobs: Sequence[FoundJob],
    inventory: Inventory,
    others: Sequence[Inventory],
    *,
    together: bool,
) -> list[Explanation]:
    """Of several LimitRanges' defaults, any may win. An answer stands only if it is the same for all."""
    for other in others:
        asked = {(job.kind, job.replica_of or job.key) for job in jobs}
        same = tuple(job for job in other.jobs if (job.kind, job.replica_of or job.key) in asked)
        namespaces = sorted({job.key.partition("/")[0] for job in set(other.jobs) - set(inventory.jobs)})
        theirs = explain(attrs.evolve(other, jobs=same), together=together)
        explanations = unless_by_chance(explanations, theirs, first_few(namespaces))
    return explanations


def may_have_remedies(explanation: Explanation) -> bool:
    """Whether a queue keeps the job out. One that is on hold, or is refused, does not reach a queue."""
    decision = explanation.decision
    return isinstance(decision, quota.Wait | quota.Never) and decision.cause not in _NOT_QUEUED


def _warned(plain: Explanation, job: FoundJob, inventory: Inventory, checks: PodChecks) -> Explanation:
    source = inventory._sources.jobs.get((job.kind, job.replica_of or job.key))
    warnings = source.findings if source else ()
    if job.workload and job.state in ("new", "waiting"):
        warnings += checks.of(job.workload, source, plain.decision, now=True)
        if plain.outcome not in ("wait", "admit", "preempt"):  # With these, its LocalQueue exists.
            warnings += tuple(queue_elsewhere(inventory.cluster, job.workload))
    return attrs.evolve(plain, warnings=warnings) if warnings else plain


def _remedied(
    plain: Explanation,
    cluster: quota.Cluster,
    batch_of: Mapping[str, Batch],
    inventory: Inventory,
) -> Explanation:
    # Imported late, so that a job that is admitted does not wait for it.
    from accelsched.advice._remedies.find import remedies_for
    from accelsched.advice._remedies.manifest_edits import JobManifest, source_of_workload
    from accelsched.advice._remedies.remedy import Case

    assert plain.judged is not None
    assert plain.decision is not None
    batch = batch_of.get(plain.judged.key)
    if batch is not None and not batch.is_single:
        cluster = submitted(cluster, batch)
    key, sources = plain.replica_of or plain.workload, inventory._sources
    source = (
        source_of_workload(plain.judged) if plain.kind == "Workload" else sources.jobs.get((plain.kind, key))
    )
    family = (job.workload for job in inventory.jobs if (job.kind, job.replica_of) == (plain.kind, key))
    replicas = tuple(each.key for each in family if each and each.key in cluster.waiting)
    case = Case(cluster, plain.judged, plain.decision, replicas=replicas)
    manifest = JobManifest(plain.kind, key, source, sources.has_workload_classes)
    found = remedies_for(case, inventory.priority_classes, source)
    return attrs.evolve(plain, remedies=tuple(manifest.with_edits(each, case) for each in found))


def _with_change(plain: Explanation, change: JobUpdate, cluster: quota.Cluster) -> Explanation:
    """Add what a change ends and, if it only gives up quota, who starts with that."""
    summary = change.summary
    if plain.decision is None and (change.stopped or change.reservation) and cluster.waiting:
        before, after = (
            {key for key, each in quota.forecast(state).items() if isinstance(each, quota.Admit)}
            for state in (cluster, change.apply(cluster))
        )
        if after - before:
            summary += f". The quota that this frees starts {first_few(sorted(after - before))}"
    if change.joined:
        plain = attrs.evolve(plain, outcome="admit", decision=quota.Admit(change.joined))
    return attrs.evolve(plain, change=summary, stopped=change.stopped)


class _Levels:
    """Kueue records a placement on hosts without the levels above them. These come from the nodes."""

    def __init__(self, cluster: quota.Cluster) -> None:
        self._cluster = cluster

    @functools.cached_property
    def _labels(self) -> dict[str, Mapping[str, str]]:
        nodes = self._cluster.nodes.values()
        return {node.labels[HOSTNAME]: node.labels for node in nodes if HOSTNAME in node.labels}

    def of(self, decision: quota.Decision | None) -> FrozenMap[str, Placement]:
        """The placement, with every level, of each group that the decision puts on hosts."""
        if not (self._cluster.nodes and isinstance(decision, quota.Admit | quota.Preempt)):
            return EMPTY
        placements = {}
        for group in decision.assignment.groups:
            if group.placement and group.placement.levels == (HOSTNAME,):
                names = (self._cluster.flavors[each].topology for each in group.flavors.values())
                levels = self._cluster.topologies[next(filter(None, names))].levels
                domains = (
                    Domain([self._labels[each.values[0]][level] for level in levels], each.count)
                    for each in group.placement.domains
                )
                placements[group.name] = Placement(levels, domains)
        return FrozenMap(placements)


def _explanation(
    job: FoundJob, decisions: Mapping[str, quota.Decision], places: Mapping[str, Position], levels: _Levels
) -> Explanation:
    decision: quota.Decision | None = None
    if job.state == "held":
        decision = quota.Wait(job.reasons, cause="OnHold")
    elif job.state == "refused":
        is_created = all(
            isinstance(each, quota.Rejection) and each.by == "no-workload" for each in job.reasons
        )
        decision = quota.Never(job.reasons, cause="NoWorkload" if is_created else "Refused")
    elif job.state == "unknown":
        decision = quota.Unknown(job.reasons)
    elif job.state in ("new", "waiting") and job.workload:
        decision = as_recorded(job, decisions[job.workload.key])
    return Explanation(
        workload=job.key,
        kind=job.kind,
        outcome=_OUTCOMES[job.state if decision is None else type(decision)],
        decision=decision,
        judged=job.workload,
        message=job.message,
        note=job.note,
        replica_of=job.replica_of,
        in_line=places.get(job.workload.key) if job.workload else None,
        placements=levels.of(decision),
    )


def select(inventory: Inventory, names: Iterable[str]) -> list[FoundJob]:
    """The named jobs, each once and in the order asked; with no names, all that have not started."""
    wanted = texts(names)
    if not wanted:
        return [job for job in inventory.jobs if job.state not in ("running", "finished") or job.change]
    named = ((key, job) for job in inventory.jobs for key in (job.key, *job.aliases))
    return choose(named, wanted, inventory.namespace, "job or Workload")
