"""A site's GPU policy as a value."""

import functools
from collections.abc import Iterable, Iterator, Mapping

import attrs

from accelsched._checks import check_unique
from accelsched._frozen import EMPTY, FrozenMap, short_repr
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.partitions import _fields
from accelsched.partitions._catalog.index import Index
from accelsched.partitions._catalog.limits import Partition
from accelsched.partitions._fields import MAX_PARTITIONS


def _check_route(names: tuple[str, ...], path: str) -> Iterable[Fault]:
    return list(_fields.check_names(names, path)) or check_unique((name, path) for name in names)


def _name_lists(lists: Mapping[str, Iterable[str]]) -> FrozenMap[str, tuple[str, ...]]:
    if not isinstance(lists, Mapping):
        raise InvalidInputError(Fault("invalid", "groups and routes are mappings from a name to names"))
    return FrozenMap({key: _fields.as_tuple(names) for key, names in lists.items()})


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
        cpu_partitions: Those that take any job with no GPU, in order. Without them such a job is invalid.
    """

    gpu_types: tuple[str, ...] = attrs.field(converter=_fields.as_tuple)
    partitions: tuple[Partition, ...] = attrs.field(converter=_fields.as_tuple, repr=short_repr)
    default_route: tuple[str, ...] = attrs.field(converter=_fields.as_tuple)
    account_routes: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    qos_routes: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    groups: FrozenMap[str, tuple[str, ...]] = attrs.field(default=EMPTY, converter=_name_lists)
    require_cpu_per_gpu: bool = False
    default_time: float | None = attrs.field(default=None, converter=_fields.as_minutes)
    default_memory_mib: int | None = attrs.field(default=None, converter=_fields.as_mib)
    default_memory_per_cpu_mib: int | None = attrs.field(default=None, converter=_fields.as_mib)
    other_gres: tuple[str, ...] = attrs.field(default=(), converter=_fields.as_tuple)
    cpu_partitions: tuple[str, ...] = attrs.field(default=(), converter=_fields.as_tuple)

    def __attrs_post_init__(self) -> None:
        refuse([*self._faults_of_names(), *self._faults_of_settings()])

    def _faults_of_names(self) -> Iterator[Fault]:
        yield from _fields.check_names(self.gpu_types, "gpu_types")
        yield from _fields.check_names(self.other_gres, "other_gres")
        yield from check_size(len(self.partitions), "partitions")
        faults = [*_fields.check_all(Partition, self.partitions, "partitions")]
        faults += _fields.check_names(self.cpu_partitions, "cpu_partitions")
        names = [] if faults else [(each.name, "partitions") for each in self.partitions]
        yield from faults or check_unique(
            [*names, *((each, "cpu_partitions") for each in self.cpu_partitions)]
        )
        yield from _check_route(self.default_route, "default_route")
        for field in ("account_routes", "qos_routes", "groups"):
            for key, listed in getattr(self, field).items():
                check = _fields.check_names if field == "groups" else _check_route
                yield from list(_fields.check_name(key, field)) or check(listed, f"{field}[{key}]")

    def _faults_of_settings(self) -> Iterator[Fault]:
        yield from _fields.check_flag(self.require_cpu_per_gpu, "require_cpu_per_gpu")
        yield from _fields.check_time(self.default_time, "default_time")
        fields = ("default_memory_mib", "default_memory_per_cpu_mib")
        given = [field for field in fields if getattr(self, field) is not None]
        for field in given:
            yield from _fields.check_memory(getattr(self, field), field, 1)
        if len(given) > 1:
            yield Fault("invalid", "the default memory is for a node or for a CPU, not both", given[1])

    def with_members(self, groups: Mapping[str, Iterable[str]]) -> "Catalog":
        """Return the catalog with these as the members of the given groups."""
        return attrs.evolve(self, groups={**self.groups, **_name_lists(groups)})

    @functools.cached_property
    def _index(self) -> Index:
        routes = self.default_route, self.account_routes, self.qos_routes
        return Index(self.partitions, *routes, self.groups, self.default_time)


def check_size(count: int, path: str) -> Iterator[Fault]:
    """Refuse a count of partitions or of shared tables that is above the limit."""
    if count > MAX_PARTITIONS:
        yield Fault("too-large", f"there are more than {MAX_PARTITIONS}, the limit", path)
