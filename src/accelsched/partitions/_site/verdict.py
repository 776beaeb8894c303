"""slurmctld's decision on one job, alone on an idle cluster: its checks in order, and then each partition."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from accelsched._checks import first_few
from accelsched.partitions._answer import Allocation, Refusal, Verdict
from accelsched.partitions._fields import ceil_div
from accelsched.partitions._site import qos
from accelsched.partitions._site.fit import Fit, Fitter
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import SiteJob, Terms, asks_for_memory, memory_default


class InPartition(NamedTuple):
    """What becomes of an accepted job in one partition.

    Attributes:
        state: The job is `barred` by the partition's own limits, `waits` on something that could be lifted,
            or is `unfit` for the nodes.
        outcomes: The extremes of what it may get, by trackable resource.
        open_limit: A QoS limit that only some of those outcomes break.
    """

    state: Literal["runs", "waits", "barred", "unfit"]
    refusal: Refusal | None = None
    fitter: Fitter | None = None
    fit: Fit | None = None
    outcomes: Sequence[dict[str, int]] = ()
    open_limit: Refusal | None = None

    def allocation(self) -> Allocation:
        """The figures that are the same in every outcome."""
        if not (self.fitter and self.fit and self.fit.settled):
            return Allocation()
        resources = ["node", "cpu", "gres/gpu"] + ["mem"] * self.fitter.site.tracks_memory
        values = ({each[resource] for each in self.outcomes} for resource in resources)
        return Allocation(*(each.pop() if len(each) == 1 else None for each in values))


class Decision(NamedTuple):
    """The verdict, with the code of a refusal. `partitions` is empty if the job is refused before them."""

    verdict: Verdict
    code: str | None
    cause: Refusal | None
    refusals: dict[str, Refusal]
    partitions: dict[str, InPartition]


def refused(code: str, cause: Refusal, *others: Refusal) -> Decision:
    """A refusal at submission."""
    return Decision(
        "refused", code, cause, {each.partition: each for each in (cause, *others) if each.partition}, {}
    )


def decide(site: Site, job: SiteJob, all_terms: Sequence[Terms]) -> Decision:
    """Judge a job in the partitions that take new jobs, of which there is at least one."""
    for refusals in _at_submission(site, job, all_terms):
        if refusals:
            return refused(_code(refusals[0]), *refusals)
    partitions = {each.partition.name: _in_partition(site, job, each) for each in all_terms}
    found = {name: each.refusal for name, each in partitions.items() if each.refusal}

    def in_state(*states: str) -> list[Refusal]:
        return [found[name] for name, each in partitions.items() if each.state in states]

    if barred := _enforced(site, in_state("barred"), all_terms):
        return Decision("refused", "partition-config", barred[0], found, partitions)
    if len(found) < len(partitions):
        return Decision("runs", None, None, found, partitions)
    if waiting := in_state("waits", "barred" if site.enforce_part_limits == "NO" else "waits"):
        return Decision("pends", None, waiting[0], found, partitions)
    return Decision("refused", "node-config", in_state("unfit")[0], found, partitions)


def _code(refusal: Refusal) -> str:
    """The code of a job that is refused for this cause."""
    if refusal.code == "partition-size":
        return "too-many-cpus" if refusal.figure == "cpus" else "node-count"
    faults = {"excluded-node": "invalid-node-name", "bad-constraint": "invalid-feature"}
    return faults.get(refusal.code, refusal.code)


def _enforced(site: Site, refusals: Sequence[Refusal | None], all_terms: Sequence[Terms]) -> list[Refusal]:
    """The refusals, if `EnforcePartLimits` makes them refuse the whole job."""
    found = list(filter(None, refusals))
    mode = site.enforce_part_limits
    return found if mode == "ALL" or (mode == "ANY" and len(found) == len(all_terms)) else []


def _at_submission(site: Site, job: SiteJob, all_terms: Sequence[Terms]) -> Iterator[list[Refusal]]:
    """The refusals of each check in turn. The first check that has any refuses the job."""
    if site.enforce_part_limits != "NO":
        sizes = [_size(site, job, each, job.request.time_limit) or _access(job, each) for each in all_terms]
        yield _enforced(site, sizes, all_terms)
        yield from _beyond_every_partition(job, all_terms)
        if asks_for_memory(job.request):
            yield _enforced(site, [ceiling(job, each) for each in all_terms], all_terms)
    yield list(filter(None, (qos.denied(job, each) for each in all_terms)))
    yield [job.fault] if job.fault else []


def _beyond_every_partition(job: SiteJob, all_terms: Sequence[Terms]) -> Iterator[list[Refusal]]:
    """slurmctld also tests the job against the loosest limits of its partitions, whatever their states."""
    request = job.request
    time = request.time_limit or all_terms[0].partition.default_time
    for refusals in (
        [_above_max_nodes(each, job.nodes) for each in all_terms],
        [_below_min_nodes(each, request.max_nodes) for each in all_terms],
        [_above_max_time(job, each, time) for each in all_terms],
    ):
        yield list(filter(None, refusals)) if all(refusals) else []


def _node_count(terms: Terms, nodes: int, bound: int, setting: str) -> Refusal:
    return Refusal(
        terms.partition.name,
        "node-count",
        nodes,
        bound,
        figure="nodes",
        setting=setting,
        slurm_reason="PartitionNodeLimit",
    )


def _above_max_nodes(terms: Terms, nodes: int | None) -> Refusal | None:
    most = terms.partition.max_nodes
    return _node_count(terms, nodes, most, "MaxNodes") if nodes and most and nodes > most else None


def _below_min_nodes(terms: Terms, nodes: int | None) -> Refusal | None:
    least = terms.partition.min_nodes
    return _node_count(terms, nodes, least, "MinNodes") if nodes and least and nodes < least else None


def _above_max_time(job: SiteJob, terms: Terms, time: float | None) -> Refusal | None:
    if (time or 0) <= (most := terms.partition.max_time or math.inf):
        return None
    default = None if job.request.time_limit else "time"
    return Refusal(
        terms.partition.name,
        "time-limit",
        time,
        most,
        setting="MaxTime",
        default=default,
        slurm_reason="PartitionTimeLimit",
    )


def _size(
    site: Site, job: SiteJob, terms: Terms, time: float | None, *, named: bool = True
) -> Refusal | None:
    """The partition's limits on size and time, which count only while it is up, and its `named` nodes."""
    partition, members, up = terms.partition, terms.members, terms.partition.state == "UP"
    cpus = min(members.cpus, (partition.max_cpus_per_node or members.cpus) * members.size)
    if up and job.cpus > cpus:
        setting = "MaxCPUsPerNode" if cpus < members.cpus else None
        return Refusal(
            partition.name,
            "partition-size",
            job.cpus,
            cpus,
            figure="cpus",
            setting=setting,
            slurm_reason="PartitionConfig",
        )
    if up and job.nodes > members.size:
        return Refusal(
            partition.name,
            "partition-size",
            job.nodes,
            members.size,
            figure="nodes",
            slurm_reason="PartitionNodeLimit",
        )
    if named and (outside := job.required & ~members.nodes):
        return Refusal(partition.name, "nodes-not-in-partition", site._index.name_in(outside))
    if not up:
        return None
    nodes = _below_min_nodes(terms, job.nodes) or _above_max_nodes(terms, job.request.max_nodes)
    return nodes or _above_max_time(job, terms, time)


def _access(job: SiteJob, terms: Terms) -> Refusal | None:
    """The partition's lists of accounts and of QoS. Without accounting they are not tested."""
    partition = terms.partition
    if job.association is None or job.qos is None:
        return None
    accounts = job.association.account, partition.allow_accounts, partition.deny_accounts
    for (name, allowed, denied), code, key, reason in (
        (accounts, "invalid-account", "Accounts", "AccountNotAllowed"),
        ((job.qos.name, partition.allow_qos, partition.deny_qos), "invalid-qos", "Qos", "QOSNotAllowed"),
    ):
        if name not in allowed if allowed else name in denied:
            setting = f"{'Allow' if allowed else 'Deny'}{key}={first_few(allowed or denied)}"
            return Refusal(partition.name, code, name, allowed, setting=setting, slurm_reason=reason)
    return None


def ceiling(job: SiteJob, terms: Terms) -> Refusal | None:
    """`MaxMemPerNode`, against slurmctld's estimate of the job's memory on a node."""
    if not (most := terms.partition.max_memory_mib):
        return None
    request, memory = job.request, terms.node_memory
    if terms.per_cpu:
        spread = ceil_div(request.tasks, request.max_nodes) if request.tasks and request.max_nodes else 1
        cpus = (request.cpus_per_task or 1) * max(request.tasks_per_node or 1, spread)
        memory *= terms.members.first.cpus if terms.whole else cpus
    if memory <= most:
        return None
    return Refusal(
        terms.partition.name,
        "memory-limit",
        memory,
        most,
        setting="MaxMemPerNode",
        default=memory_default(job, terms),
        slurm_reason="MaxMemPerLimit",
    )


def _in_partition(site: Site, job: SiteJob, terms: Terms) -> InPartition:
    name = terms.partition.name
    if terms.partition.state == "DOWN":
        return InPartition("waits", Refusal(name, "partition-down", slurm_reason="PartitionDown"))
    if refusal := _size(site, job, terms, terms.time, named=False) or ceiling(job, terms):
        return InPartition("barred", refusal)
    if refusal := qos.over_max_wall(terms):
        return InPartition("waits", refusal)
    if refusal := _access(job, terms):
        return InPartition("barred", refusal)
    if (cap := qos.node_cap(terms)) and job.nodes > cap.bound:
        return InPartition("waits", cap.refusal(name, job.nodes))
    fitter = Fitter(site, job, terms)
    if isinstance(fit := fitter.fit(), Refusal):
        return InPartition("unfit", fit, fitter)
    outcomes = fitter.outcomes(fit)
    broken = [qos.broken_at_start(site, terms, each) for each in outcomes] if terms.qos_list else [None]
    if all(broken):
        return InPartition("waits", broken[0], fitter, fit, outcomes)
    return InPartition("runs", None, fitter, fit, outcomes, next(filter(None, broken), None))
