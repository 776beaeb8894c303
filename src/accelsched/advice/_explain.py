"""What will happen to the jobs of an inventory."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from accelsched import quota
from accelsched._checks import first_few
from accelsched._frozen import EMPTY, FrozenMap, texts
from accelsched.advice._evidence import as_recorded, unless_by_chance
from accelsched.advice._explanation import Explanation, Outcome
from accelsched.advice._warnings.checks import PodChecks, queue_elsewhere
from accelsched.gang import Domain, Placement
from accelsched.gang._internal import HOSTNAME
from accelsched.manifests import FoundJob, Inventory, JobChange
from accelsched.manifests._internal import choose
from accelsched.quota._internal import Position, positions, predict_each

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


class _Batch(NamedTuple):
    """The workloads that one job submits, and what it first changes."""

    workloads: Sequence[quota.Workload]
    change: JobChange | None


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
    jobs = select(inventory, names)
    cluster = inventory.cluster
    batches = batches_of(inventory, jobs)
    decisions: dict[str, quota.Decision] = {}
    if together and batches:
        cluster = submitted(cluster, *batches)
        decisions.update(quota.forecast(cluster))
    else:
        waiting = [job.workload.key for job in jobs if job.state == "waiting" and job.workload]
        singles = [each.workloads[0] for each in batches if len(each.workloads) == 1 and not each.change]
        decisions.update(predict_each(cluster, waiting, singles))
        for batch in batches:
            if len(batch.workloads) != 1 or batch.change:
                decisions.update(_decide(cluster, batch))
    queued = (job.workload for job in jobs if job.workload and job.state in ("new", "waiting"))
    places = positions(cluster, (each for each in queued if isinstance(decisions[each.key], quota.Wait)))
    levels = _Levels(cluster)
    explanations = [_explanation(job, decisions, places, levels) for job in jobs]
    for other in inventory._alternatives:
        asked = {(job.kind, job.replica_of or job.key) for job in jobs}
        same = tuple(job for job in other.jobs if (job.kind, job.replica_of or job.key) in asked)
        spaces = first_few(
            sorted({job.key.partition("/")[0] for job in set(other.jobs) - set(inventory.jobs)})
        )
        explanations = unless_by_chance(
            explanations, explain(attrs.evolve(other, jobs=same), together=together), spaces
        )
    checks = PodChecks(cluster, inventory._sources)
    explanations = [
        _warned(each, job, inventory, checks) for job, each in zip(jobs, explanations, strict=True)
    ]
    # Whatever gets the last of a job's replicas in gets them all in.
    refused = {
        (each.kind, each.replica_of) if each.replica_of else index: index
        for index, each in enumerate(explanations if remedies else ())
        if each.outcome in ("wait", "never") and jobs[index].state not in ("held", "refused")
    }
    if remedies is True or len(refused) <= remedies:
        batch_of = {each.key: batch for batch in batches if not together for each in batch.workloads}
        for index in refused.values():
            explanations[index] = _remedied(explanations[index], cluster, batch_of, inventory)
    return tuple(
        _with_change(each, job.change, inventory.cluster) if job.change else each
        for job, each in zip(jobs, explanations, strict=True)
    )


def _warned(plain: Explanation, job: FoundJob, inventory: Inventory, checks: PodChecks) -> Explanation:
    source = inventory._sources.jobs.get((job.kind, job.replica_of or job.key))
    warnings = list(source.findings) if source else []
    if job.workload and job.state in ("new", "waiting"):
        warnings += checks.of(job.workload, source, plain.decision, now=True)
        warnings += queue_elsewhere(inventory.cluster, job.workload) if plain.outcome != "wait" else ()
    return attrs.evolve(plain, warnings=tuple(warnings)) if warnings else plain


def _remedied(
    plain: Explanation,
    cluster: quota.Cluster,
    batch_of: Mapping[str, _Batch],
    inventory: Inventory,
) -> Explanation:
    # Imported late, so that a job that is admitted does not wait for it.
    from accelsched.advice._remedies.find import remedies_for
    from accelsched.advice._remedies.manifest_edits import JobManifest, source_of_workload
    from accelsched.advice._remedies.remedy import Case

    assert plain.judged is not None
    assert plain.decision is not None
    batch = batch_of.get(plain.judged.key)
    if batch and (batch.change or len(batch.workloads) > 1):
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


def batches_of(inventory: Inventory, jobs: Iterable[FoundJob]) -> list[_Batch]:
    """What each new or changed job submits. Naming one new replica of a job submits them all."""
    replicas: defaultdict[tuple[str, str], list[FoundJob]] = defaultdict(list)
    for job in inventory.jobs:
        if job.replica_of and (job.state == "new" or job.change):
            replicas[job.kind, job.replica_of].append(job)
    families = (
        replicas.pop((job.kind, job.replica_of), []) if job.replica_of else [job]
        for job in jobs
        if job.state == "new" or job.change
    )
    return [
        _Batch([job.workload for job in family if job.workload and job.state == "new"], family[0].change)
        for family in families
        if family
    ]


def submitted(cluster: quota.Cluster, *batches: _Batch) -> quota.Cluster:
    for batch in batches:
        cluster = batch.change.apply(cluster) if batch.change else cluster
    return cluster.submit(*(each for batch in batches for each in batch.workloads))


def _decide(cluster: quota.Cluster, batch: _Batch) -> dict[str, quota.Decision]:
    if len(batch.workloads) <= 1:
        cluster = batch.change.apply(cluster) if batch.change else cluster
        return {each.key: quota.predict(cluster, each) for each in batch.workloads}
    forecast = quota.forecast(submitted(cluster, batch))
    return {each.key: forecast[each.key] for each in batch.workloads}


def _with_change(plain: Explanation, change: JobChange, cluster: quota.Cluster) -> Explanation:
    """Add what a change ends and, if it only gives up quota, who starts with that."""
    summary = change.summary
    if plain.decision is None and (change.stopped or change.shrunk) and cluster.waiting:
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
        is_held = all(isinstance(each, quota.Rejection) and each.by == "no-workload" for each in job.reasons)
        decision = quota.Never(job.reasons, cause="NoWorkload" if is_held else "Refused")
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
