"""A site's GPU policy as a value."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from accelsched._checks import check_unique
from accelsched._frozen import EMPTY, FrozenMap
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.partitions._catalog.index import Bounds, Index
from accelsched.partitions._fields import (
    MAX_GPUS,
    as_mib,
    as_minutes,
    as_tuple,
    check_all,
    check_flag,
    check_memory,
    check_name,
    check_names,
    check_time,
    check_whole,
)

MAX_PARTITIONS = 10_000


def _check_route(names: tuple[str, ...], path: str) -> Iterable[Fault]:
    return list(check_names(names, path)) or check_unique((name, path) for name in names)


def _name_lists(lists: Mapping[str, Iterable[str]]) -> FrozenMap[str, tuple[str, ...]]:
    if not isinstance(lists, Mapping):
        raise InvalidInputError(Fault("invalid", "groups and routes are mappings from a name to names"))
    return FrozenMap({key: as_tuple(names) for key, names in lists.items()})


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

    gpus: tuple[int, ...] = attrs.field(converter=as_tuple)
    max_cpus: int | None = attrs.field(default=None, kw_only=True)
    max_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    max_cpus_per_gpu: int | None = attrs.field(default=None, kw_only=True)
    max_memory_per_gpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    min_cpus: int | None = attrs.field(default=None, kw_only=True)
    min_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    min_cpus_per_gpu: int | None = attrs.field(default=None, kw_only=True)
    min_memory_per_gpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())
        if self.min_cpus or self.min_memory_mib or self.min_cpus_per_gpu or self.min_memory_per_gpu_mib:
            refuse(self._crossed_bounds())

    def _faults(self) -> Iterator[Fault]:
        if not 0 < len(self.gpus) <= MAX_GPUS:
            yield Fault("invalid", f"needs 1 to {MAX_GPUS} GPU counts", "gpus")
            return
        for count in self.gpus:
            yield from check_whole(count, "gpus", 1, MAX_GPUS)
        for field in attrs.fields(Limit)[1:]:
            if (value := getattr(self, field.name)) is not None:
                yield from (check_memory if "memory" in field.name else check_whole)(value, field.name)

    def _crossed_bounds(self) -> Iterator[Fault]:
        for gpus, (cpus, memory) in _bounds_of([self]).items():
            if cpus[0] > cpus[1] or memory[0] > memory[1]:
                what = "CPUs" if cpus[0] > cpus[1] else "memory"
                yield Fault("invalid", f"the floor on {what} is above the ceiling when gpus is {gpus}")
                return


def _bounds_of(limits: Iterable[Limit]) -> dict[int, Bounds]:
    return {
        gpus: Bounds(
            _span(gpus, row.min_cpus, row.min_cpus_per_gpu, row.max_cpus, row.max_cpus_per_gpu),
            _span(
                gpus,
                row.min_memory_mib,
                row.min_memory_per_gpu_mib,
                row.max_memory_mib,
                row.max_memory_per_gpu_mib,
            ),
        )
        for row in limits
        for gpus in row.gpus
    }


def check_limits(limits: Iterable[Limit], path: str) -> Iterator[Fault]:
    """No GPU count has two rows."""
    seen: set[int] = set()
    for position, row in enumerate(limits):
        for gpus in row.gpus:
            if gpus in seen:
                yield Fault(
                    "duplicate", f"the count {gpus} is given more than once", f"{path}[{position}].gpus"
                )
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
    limits: tuple[Limit, ...] = attrs.field(converter=as_tuple)
    require_gpu_type: bool = attrs.field(default=False, kw_only=True)
    group: str | None = attrs.field(default=None, kw_only=True)
    account: str | None = attrs.field(default=None, kw_only=True)
    max_time: float | None = attrs.field(default=None, kw_only=True, converter=as_minutes)
    min_time: float | None = attrs.field(default=None, kw_only=True, converter=as_minutes)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        yield from check_name(self.name, "name")
        yield from check_name(self.gpu_type, "gpu_type")
        yield from list(check_all(Limit, self.limits, "limits")) or check_limits(self.limits, "limits")
        yield from check_flag(self.require_gpu_type, "require_gpu_type")
        for path, name in (("group", self.group), ("account", self.account)):
            if name is not None:
                yield from check_name(name, path)
        if bad := [*check_time(self.max_time, "max_time"), *check_time(self.min_time, "min_time")]:
            yield from bad
        elif (self.min_time or 0) > (self.max_time or math.inf) or self.min_time == math.inf:
            yield Fault("invalid", "is unlimited, or above max_time", "min_time")


@attrs.frozen(kw_only=True)
class Catalog:
    """A site's GPU partitions, and the routes that lead to them.

    Attributes:
        gpu_types: The types that a job may name.
        default_route: Partition names, in order of preference.
        account_routes: For an account, the only partitions that its jobs may use, in order.
        qos_routes: The same for a QoS. A job with both routes gets what they share, in the QoS's order.
        groups: Each group's members. A job can also bring its user's groups with it.
        require_cpu_per_gpu: Whether a job with fewer CPUs than GPUs is invalid.
        default_time: What a job gets that gives no time. If unset, such a job's time is taken to fit.
        default_memory_mib: What a script gets on each node if it asks for no memory.
        default_memory_per_cpu_mib: The same for each CPU. At most one of the two is set.
        other_gres: The site's generic resources besides `gpu`, which `--gres` may name.
    """

    gpu_types: tuple[str, ...] = attrs.field(converter=as_tuple)
    partitions: tuple[Partition, ...] = attrs.field(converter=as_tuple)
    default_route: tuple[str, ...] = attrs.field(converter=as_tuple)
    account_routes: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    qos_routes: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    groups: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    require_cpu_per_gpu: bool = False
    default_time: float | None = attrs.field(default=None, converter=as_minutes)
    default_memory_mib: int | None = attrs.field(default=None, converter=as_mib)
    default_memory_per_cpu_mib: int | None = attrs.field(default=None, converter=as_mib)
    other_gres: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)

    def __attrs_post_init__(self) -> None:
        refuse([*self._faults_of_names(), *self._faults_of_settings()])

    def _faults_of_names(self) -> Iterator[Fault]:
        yield from check_names(self.gpu_types, "gpu_types")
        yield from check_names(self.other_gres, "other_gres")
        yield from check_size(len(self.partitions), "partitions")
        yield from list(check_all(Partition, self.partitions, "partitions")) or check_unique(
            (each.name, "partitions") for each in self.partitions
        )
        yield from _check_route(self.default_route, "default_route")
        for field in ("account_routes", "qos_routes", "groups"):
            for key, names in getattr(self, field).items():
                check = check_names if field == "groups" else _check_route
                yield from list(check_name(key, field)) or check(names, f"{field}[{key}]")

    def _faults_of_settings(self) -> Iterator[Fault]:
        yield from check_flag(self.require_cpu_per_gpu, "require_cpu_per_gpu")
        yield from check_time(self.default_time, "default_time")
        fields = ("default_memory_mib", "default_memory_per_cpu_mib")
        given = [field for field in fields if getattr(self, field) is not None]
        for field in given:
            yield from check_memory(getattr(self, field), field, 1)
        if len(given) > 1:
            yield Fault("invalid", "the default memory is for a node or for a CPU, not both", given[1])

    def with_members(self, groups: Mapping[str, Iterable[str]]) -> "Catalog":
        """Return the catalog with these as the members of the given groups."""
        return attrs.evolve(self, groups={**self.groups, **_name_lists(groups)})

    @functools.cached_property
    def _index(self) -> Index:
        # Partitions mostly share their tables, and telling so by identity spares hashing each row.
        tables = {id(each.limits): each.limits for each in self.partitions}
        bounds = {key: _bounds_of(limits) for key, limits in tables.items()}
        return Index(self, {each.name: bounds[id(each.limits)] for each in self.partitions})


def check_size(count: int, path: str) -> Iterator[Fault]:
    """At most `MAX_PARTITIONS`."""
    if count > MAX_PARTITIONS:
        yield Fault("too-large", f"there are more than {MAX_PARTITIONS}, the limit", path)
