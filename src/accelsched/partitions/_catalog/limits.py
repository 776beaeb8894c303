"""A catalog's partitions, and the limits that they set for each GPU count."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import attrs

from accelsched.errors import Fault, refuse
from accelsched.partitions import _fields

Span: TypeAlias = tuple[float, float]
"""A floor and a ceiling, both allowed."""


class Bounds(NamedTuple):
    """What a partition allows at one GPU count."""

    cpus: Span
    memory_mib: Span


def _span(gpus: int, least: Any, least_each: Any, most: Any, most_each: Any) -> tuple[int, float]:
    floor = max(least or 0, (least_each or 0) * gpus)
    return floor, min(math.inf if most is None else most, math.inf if most_each is None else most_each * gpus)


@attrs.frozen
class Limit:
    """What a job may take on each node when it has one of some GPU counts there.

    A bound that is left out does not bind, and where a bound and its ratio are both given, both hold.
    Memory is in MiB, or text as Slurm spells it.

    >>> Limit(2, max_cpus=24, max_memory_mib="300G").max_memory_mib
    307200
    >>> Limit(range(1, 5), max_cpus_per_gpu=12).gpus
    (1, 2, 3, 4)
    """

    gpus: tuple[int, ...] = attrs.field(converter=_fields.as_tuple)
    max_cpus: int | None = attrs.field(default=None, kw_only=True)
    max_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=_fields.as_mib)
    max_cpus_per_gpu: int | None = attrs.field(default=None, kw_only=True)
    max_memory_per_gpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=_fields.as_mib)
    min_cpus: int | None = attrs.field(default=None, kw_only=True)
    min_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=_fields.as_mib)
    min_cpus_per_gpu: int | None = attrs.field(default=None, kw_only=True)
    min_memory_per_gpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=_fields.as_mib)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())
        if self.min_cpus or self.min_memory_mib or self.min_cpus_per_gpu or self.min_memory_per_gpu_mib:
            refuse(self._crossed_bounds())

    def _faults(self) -> Iterator[Fault]:
        if not 0 < len(self.gpus) <= _fields.MAX_GPUS:
            yield Fault("invalid", f"needs 1 to {_fields.MAX_GPUS} GPU counts", "gpus")
            return
        for count in self.gpus:
            yield from _fields.check_whole(count, "gpus", 1, _fields.MAX_GPUS)
        for field in attrs.fields(Limit)[1:]:
            if (value := getattr(self, field.name)) is not None:
                yield from (_fields.check_memory if "memory" in field.name else _fields.check_whole)(
                    value, field.name
                )

    def _at(self, gpus: int) -> Bounds:
        cpus = self.min_cpus, self.min_cpus_per_gpu, self.max_cpus, self.max_cpus_per_gpu
        floors = self.min_memory_mib, self.min_memory_per_gpu_mib
        ceilings = self.max_memory_mib, self.max_memory_per_gpu_mib
        return Bounds(_span(gpus, *cpus), _span(gpus, *floors, *ceilings))

    def _crossed_bounds(self) -> Iterator[Fault]:
        for gpus, (cpus, memory) in bounds_of([self]).items():
            if cpus[0] > cpus[1] or memory[0] > memory[1]:
                what = "CPUs" if cpus[0] > cpus[1] else "memory"
                yield Fault("invalid", f"the floor on {what} is above the ceiling when gpus is {gpus}")
                return


def bounds_of(limits: Iterable[Limit]) -> dict[int, Bounds]:
    """The floors and ceilings at each GPU count, with the ratios multiplied out."""
    return {gpus: row._at(gpus) for row in limits for gpus in row.gpus}


def check_limits(limits: Iterable[Limit], path: str) -> Iterator[Fault]:
    """Refuse a GPU count that has two rows."""
    seen: set[int] = set()
    for position, row in enumerate(limits):
        for gpus in row.gpus:
            if gpus in seen:
                message = f"the count {gpus} is given more than once"
                yield Fault("duplicate", message, f"{path}[{position}].gpus")
                return
            seen.add(gpus)


@attrs.frozen
class Partition:
    """A GPU partition, and which jobs it takes.

    Attributes:
        limits: Its rows. A GPU count that has no row is refused.
        require_gpu_type: Whether it takes only jobs that name its type.
        group: If set, it takes only this group's members.
        account: If set, it takes only this account's jobs.
        max_time: Minutes, or text as Slurm spells it; `min_time` is the same.
    """

    name: str
    gpu_type: str
    limits: tuple[Limit, ...] = attrs.field(converter=_fields.as_tuple)
    require_gpu_type: bool = attrs.field(default=False, kw_only=True)
    group: str | None = attrs.field(default=None, kw_only=True)
    account: str | None = attrs.field(default=None, kw_only=True)
    max_time: float | None = attrs.field(default=None, kw_only=True, converter=_fields.as_minutes)
    min_time: float | None = attrs.field(default=None, kw_only=True, converter=_fields.as_minutes)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        yield from _fields.check_name(self.name, "name")
        yield from _fields.check_name(self.gpu_type, "gpu_type")
        yield from list(_fields.check_all(Limit, self.limits, "limits")) or check_limits(
            self.limits, "limits"
        )
        yield from _fields.check_flag(self.require_gpu_type, "require_gpu_type")
        for path, name in (("group", self.group), ("account", self.account)):
            if name is not None:
                yield from _fields.check_name(name, path)
        if bad := [
            *_fields.check_time(self.max_time, "max_time"),
            *_fields.check_time(self.min_time, "min_time"),
        ]:
            yield from bad
        elif (self.min_time or 0) > (self.max_time or math.inf) or self.min_time == math.inf:
            yield Fault("invalid", "is unlimited, or above max_time", "min_time")


def time_span(partition: Partition) -> Span:
    """The time limits that a partition allows."""
    return partition.min_time or 0, partition.max_time or math.inf
