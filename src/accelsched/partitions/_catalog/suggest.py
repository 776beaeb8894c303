"""The smallest changes that make a job valid."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from accelsched._checks import MAX_COUNT
from accelsched.partitions._answer import Suggestion
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.index import TESTS
from accelsched.partitions._catalog.limits import Partition, Span, time_span
from accelsched.partitions._catalog.route import Rule, objection, route
from accelsched.partitions._job import Figure, Job, Share


class _Candidate(NamedTuple):
    """The fields of a job that a suggestion may change."""

    gpus: int
    gpu_type: str | None
    cpus: int
    memory_mib: int
    time_limit: float | None
    partitions: tuple[str, ...]
    unsettled: tuple[Figure, ...]
    shares: tuple[Share, ...] = ()


_WISHES = _Candidate._fields[:-2]


def suggest(catalog: Catalog, job: Job, rules: Sequence[Rule] = ()) -> tuple[Suggestion, ...]:
    """Return the smallest changes that make the job valid, best first; none if it is valid already.

    There is one suggestion for each set of fields that is enough and has no smaller such set within it.
    Fewer fields come first, then the least change by ratio, then the order of the job's route. Each has been
    checked by routing it, with `rules`. The user, account and QoS are never changed.
    """
    routing = route(catalog, job, rules)
    if routing.valid:
        return ()
    targets: dict[_Candidate, list[Partition]] = {}
    kept = [name for name in job.partitions if name not in routing.refusals]
    for partitions, asked in _targets(catalog, job, kept):
        for candidate in _candidates(catalog, job, partitions, asked):
            targets.setdefault(candidate, []).append(partitions[0])
    changes = {candidate: _changed(job, candidate) for candidate in targets}
    found: list[Suggestion] = []
    for candidate in sorted(targets, key=lambda each: (len(changes[each]), _distance(job, each))):
        changed = changes[candidate]
        if any(set(each.changed).issubset(changed) for each in found):
            continue
        other = attrs.evolve(job, **candidate._asdict())
        # This spares routing each of the candidates that the rules are bound to refuse.
        if all(objection(rules, other, each) for each in targets[candidate]):
            continue
        if (answer := route(catalog, other, rules)).valid:
            found.append(Suggestion(other, changed, other.partitions or answer.partitions))
    return tuple(found)


def _targets(
    catalog: Catalog, job: Job, kept: list[str]
) -> Iterator[tuple[list[Partition], tuple[str, ...]]]:
    """The groups of partitions that a changed job could aim at, each with the `--partition` it would need."""
    index = catalog._index
    for names in (job.partitions, tuple(kept)):
        if names and all(name in index.partitions for name in names):
            yield [index.partitions[name] for name in dict.fromkeys(names)], names
    sets = dict(zip(TESTS, index.passing(job), strict=True))
    permitted = sets["account-route"] & sets["qos-route"] & sets["user"] & sets["account"]
    ranks = index.route_of(job).ranks
    for name in dict.fromkeys([*job.partitions, *ranks, *index.partitions]):
        if index.bits.get(name, 0) & permitted:
            yield [index.partitions[name]], (name,) if job.partitions or name not in ranks else ()


def _candidates(
    catalog: Catalog, job: Job, partitions: list[Partition], asked: tuple[str, ...]
) -> Iterator[_Candidate]:
    """For each GPU count that the partitions share, the nearest job within all their bounds."""
    gpu_type = _gpu_type(catalog, job, partitions)
    time, usual = job.time_limit, job.time_limit or catalog.default_time
    if usual and (nearest := _nearest(usual, [time_span(each) for each in partitions])) != usual:
        time = nearest
    if job.unsettled:  # The figures may fit however they turn out, and need no settling.
        yield _Candidate(job.gpus, gpu_type, job.cpus, job.memory_mib, time, asked, job.unsettled, job.shares)
    tables = [catalog._index.bounds[each.name] for each in partitions]
    for gpus in sorted(set(tables[0]).intersection(*tables[1:])):
        rows = [table[gpus] for table in tables]
        cpus = _amount(job, "cpus", [row.cpus for row in rows], gpus * catalog.require_cpu_per_gpu)
        memory = _amount(job, "memory_mib", [row.memory_mib for row in rows])
        # Memory that is still zero was not bounded, and stays unsettled.
        unsettled: tuple[Figure, ...] = (
            ("memory_mib",) if not memory and "memory_mib" in job.unsettled else ()
        )
        if max(cpus, memory) <= MAX_COUNT:
            yield _Candidate(gpus, gpu_type, int(cpus), int(memory), time, asked, unsettled)


def _wants_all(job: Job, figure: Figure) -> bool:
    """Whether the job names no amount, and takes what the node has."""
    return job.most(figure) == math.inf and getattr(job, figure) <= 1


def _amount(job: Job, figure: Figure, spans: list[Span], least: int = 0) -> float:
    if _wants_all(job, figure) and (most := _nearest(math.inf, spans)) < math.inf:
        return most
    return _nearest(max(getattr(job, figure), least), spans)


def _gpu_type(catalog: Catalog, job: Job, partitions: list[Partition]) -> str | None:
    types = {each.gpu_type for each in partitions}
    wanted = job.gpu_type is not None or any(each.require_gpu_type for each in partitions)
    return types.pop() if wanted and len(types) == 1 and partitions[0].gpu_type in catalog.gpu_types else None


def _nearest(amount: float, spans: list[Span]) -> float:
    for floor, ceiling in spans:
        amount = min(max(amount, floor), ceiling)
    return amount


def _changed(job: Job, candidate: _Candidate) -> tuple[str, ...]:
    return tuple(
        field
        for field in _WISHES
        if getattr(candidate, field) != getattr(job, field)
        or (field in job.unsettled and field not in candidate.unsettled)
    )


def _distance(job: Job, candidate: _Candidate) -> float:
    """How far a candidate is from the job: the product of the ratios by which its figures change.

    A change of GPU type counts as a ratio of 4.
    """
    # Where the job asks for all of the GPUs, CPUs, memory or time, more is nearer.
    pairs = (
        (job.gpus or (MAX_COUNT if "gpus" in job.unsettled else 0), candidate.gpus),
        (MAX_COUNT if _wants_all(job, "cpus") else job.cpus, candidate.cpus),
        (MAX_COUNT if _wants_all(job, "memory_mib") else job.memory_mib, candidate.memory_mib),
        (min(job.time_limit or 0, MAX_COUNT), min(candidate.time_limit or 0, MAX_COUNT)),
    )
    other_hardware = 4 if job.gpu_type != candidate.gpu_type else 1
    return other_hardware * math.prod(max(old, new, 1) / max(min(old, new), 1) for old, new in pairs)
