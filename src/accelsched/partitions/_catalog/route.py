"""Where a job may go, and whether it is valid as asked."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from accelsched._frozen import FrozenMap
from accelsched.partitions._answer import Refusal, Routing
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.index import TESTS
from accelsched.partitions._catalog.limits import Partition, Span, time_span
from accelsched.partitions._job import Job

Rule: TypeAlias = Callable[[Job, Partition], str | None]
"""A site's own test, run where the catalog has no objection. It returns why it refuses, or None."""


def objection(rules: Iterable[Rule], job: Job, partition: Partition) -> str | None:
    """The words of the first rule that refuses."""
    return next(filter(None, (rule(job, partition) for rule in rules)), None)


def eligible(catalog: Catalog, job: Job, rules: Sequence[Rule] = ()) -> tuple[str, ...]:
    """Return `route(...).partitions` alone, which spares the work of giving reasons."""
    if not job.gpus and catalog.cpu_partitions:
        return catalog.cpu_partitions
    index = catalog._index
    names = index.names(index.fitting(job), index.route_of(job))
    if rules:
        names = [name for name in names if not objection(rules, job, index.partitions[name])]
    return tuple(names)


def route(catalog: Catalog, job: Job, rules: Sequence[Rule] = ()) -> Routing:
    """Say where the job may go, whether it is valid as asked, and why each other partition refuses."""
    index = catalog._index
    sets = index.possibly_passing(job)
    refusals, not_refusing = _refusals(catalog, job, sets, rules)
    sure = index.fitting(job) & not_refusing
    its_route = index.route_of(job)
    partitions = index.names(sure, its_route)
    undecided = index.names(not_refusing ^ sure, its_route)
    if without_gpus := not job.gpus and catalog.cpu_partitions:
        partitions, undecided = list(without_gpus), []
    asked_undecided = [name for name in job.partitions if index.bits.get(name, 0) & (not_refusing ^ sure)]
    bad = next((name for name in job.partitions if name in refusals), None)
    short_of_cpus = catalog.require_cpu_per_gpu and (
        job.cpus < job.gpus or (job.unsettled and any(cpus < gpus for gpus, cpus, _ in job.shares))
    )
    reason = None
    if job.gpu_type is not None and job.gpu_type not in catalog.gpu_types:
        reason = "unknown-gpu-type"
    elif short_of_cpus and job.most("cpus") < job.gpus:
        reason = "fewer-cpus-than-gpus"
    elif not (job.partitions or partitions or undecided):
        reason = "no-partition"
    elif bad is not None:
        reason = "bad-partition"
    bad = bad if reason == "bad-partition" else None
    in_doubt = short_of_cpus or (asked_undecided if job.partitions else not partitions)
    return Routing(
        "invalid" if reason else "unknown" if in_doubt else "valid",
        reason,
        bad,
        tuple(partitions),
        tuple(dict.fromkeys(undecided + asked_undecided)),
        FrozenMap(refusals),
        candidates=tuple(dict.fromkeys(job.partitions or without_gpus or _open_to(catalog, job, sets))),
        cause=refusals[bad] if bad is not None else _fault_of(job, reason) if reason else None,
    )


def _open_to(catalog: Catalog, job: Job, sets: Sequence[int]) -> list[str]:
    """The partitions on the job's route that some job of its user, account, QoS and GPU type could use."""
    index = catalog._index
    account_route, qos_route, gpu_type, user, _, account, *_ = sets
    names = index.names(account_route & qos_route & gpu_type & user & account, index.route_of(job))
    return names or index.names(index.everything, index.route_of(job))


def _fault_of(job: Job, reason: str) -> Refusal:
    if reason == "no-partition" and not job.most("gpus"):
        return Refusal("", "no-gpu")
    return Refusal("", reason, job.gpu_type if reason == "unknown-gpu-type" else None)


def _refusals(
    catalog: Catalog, job: Job, sets: Sequence[int], rules: Sequence[Rule]
) -> tuple[dict[str, Refusal], int]:
    """The refusals by name, in the catalog's order, and the set of partitions that do not refuse."""
    index, refusals = catalog._index, {}
    passing = functools.reduce(operator.and_, sets)
    tests = [
        (test, members) for test, members in zip(TESTS, sets, strict=True) if members != index.everything
    ]
    for name, partition in index.partitions.items():
        bit = index.bits[name]
        if not bit & passing:
            for test, members in tests:
                if not bit & members:
                    refusals[name] = _refusal(test, catalog, job, partition)
                    break
        elif rules and (words := objection(rules, job, partition)):
            refusals[name] = Refusal(name, "rule", allowed=words)
            passing ^= bit
    for name in job.partitions:
        if name not in index.bits and name not in catalog.cpu_partitions:
            refusals[name] = _missing(catalog, job, name)
        elif name not in index.bits and job.gpus:
            refusals[name] = Refusal(name, "gpu-count", job.gpus, ())
    return refusals, passing


def _missing(catalog: Catalog, job: Job, name: str) -> Refusal:
    """The refusal for a name that the catalog lacks. A route that omits the name is the first cause."""
    account, qos = catalog._index.accounts.get(job.account), catalog._index.qoses.get(job.qos)
    if account and name not in account.ranks:
        return Refusal(name, "account-route", job.account)
    if qos and name not in qos.ranks:
        return Refusal(name, "qos-route", job.qos)
    return Refusal(name, "unknown-partition")


def _refusal(test: str, catalog: Catalog, job: Job, partition: Partition) -> Refusal:
    """The refusal, with its names and numbers, for a test of the index that the partition fails."""
    name = partition.name
    match test:
        case "account-route":
            return Refusal(name, "account-route", job.account)
        case "qos-route":
            return Refusal(name, "qos-route", job.qos)
        case "gpu-type":
            code = "gpu-type-required" if job.gpu_type is None else "gpu-type"
            return Refusal(name, code, job.gpu_type, partition.gpu_type)
        case "user":
            return Refusal(name, "user", job.user, partition.group)
        case "account":
            return Refusal(name, "account", job.account, partition.account)
        case "time-limit":
            time = job.time_limit or catalog.default_time or 0
            return _outside(name, ("time-floor", "time-limit"), time, time_span(partition))
    table = catalog._index.bounds[name]
    if test == "gpu-count":
        return Refusal(name, "gpu-count", job.gpus, tuple(sorted(table)))
    place, asked = (0, job.cpus) if test == "cpus" else (1, job.memory_mib)
    gpus = job.gpus
    if job.unsettled:
        spans = ((count, table[count][place]) for count in catalog._index.counts_for(job, table))
        gpus = max(count for count, (floor, ceiling) in spans if not floor <= asked <= ceiling)
    return _outside(name, (f"{test}-floor", test), asked, table[gpus][place], gpus)


def _outside(name: str, codes: tuple[str, str], asked: float, span: Span, gpus: int | None = None) -> Refusal:
    """The refusal of an amount that is below the floor or above the ceiling."""
    above = asked > span[1]
    return Refusal(name, codes[above], asked, span[above], gpus)
