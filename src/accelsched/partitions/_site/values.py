"""The parts of a site. Each keeps, in `unmodelled`, the settings that could matter and are not modelled."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, get_args

import attrs

from accelsched._checks import check_choice
from accelsched._frozen import EMPTY, FrozenMap, short_repr
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.partitions._fields import (
    as_mib,
    as_minutes,
    as_tuple,
    check_flag,
    check_memory,
    check_name,
    check_names,
    check_time,
    check_whole,
    described,
)
from accelsched.partitions._sbatch.hosts import HOSTS_FORM, expand_hosts

State: TypeAlias = Literal["UP", "DOWN", "DRAIN", "INACTIVE"]

RESOURCE = re.compile(r"cpu|mem|node|gres/gpu(?::.+)?")
"""The trackable resources (TRES) whose limits are followed."""


def _hosts(hosts: str | Iterable[str]) -> frozenset[str]:
    if isinstance(hosts, frozenset):
        return hosts
    names = expand_hosts(hosts) if isinstance(hosts, str) else as_tuple(hosts)
    if names is None or not all(isinstance(name, str) for name in names):
        raise InvalidInputError(Fault("bad-nodes", f"{described(hosts)} is not {HOSTS_FORM}"))
    return frozenset(names)


def frozen_map(items: Mapping[Any, Any]) -> FrozenMap[Any, Any]:
    """Freeze a field that must be a mapping."""
    if not isinstance(items, Mapping):
        raise InvalidInputError(Fault("invalid", f"{described(items)} is not a mapping"))
    return items if isinstance(items, FrozenMap) else FrozenMap(items)


def _limits(limits: Mapping[str, int | str]) -> FrozenMap[str, int]:
    return FrozenMap(
        {key: as_mib(most) if key == "mem" else most for key, most in frozen_map(limits).items()}
    )


def check_fields(value: Any, *names: str) -> Iterator[Fault]:
    """Check those of the named fields that are set, each as its name and annotation say."""
    for name in names:
        field, kind = getattr(value, name), getattr(attrs.fields(type(value)), name).type
        if kind is bool:
            yield from check_flag(field, name)
        elif field is None:
            continue
        elif name.endswith("_mib"):
            yield from check_memory(field, name, 1)
        elif name.endswith("_time"):
            yield from check_time(field, name)
        elif kind in (int, int | None):
            yield from check_whole(field, name, 1)
        else:
            yield from (check_name if kind in (str, str | None) else check_names)(field, name)


@attrs.frozen
class Nodes:
    """Nodes that are alike, as on one `NodeName` line.

    >>> Nodes("gpu[01-16]", cpus=64, memory_mib="500G", gpus={"h100": 4}).cores
    64

    Attributes:
        names: A host list, or the names themselves.
        cores: Fewer than `cpus` if each core has several threads.
        memory_mib: `RealMemory`.
        reserved_memory_mib: `MemSpecLimit`, which jobs cannot have.
        gpus: The count of each type or MIG profile. GPUs with no type are under None.
    """

    names: frozenset[str] = attrs.field(converter=_hosts, repr=short_repr)
    cpus: int = attrs.field(kw_only=True)
    memory_mib: int = attrs.field(kw_only=True, converter=as_mib)
    cores: int = attrs.field(kw_only=True, default=attrs.Factory(lambda self: self.cpus, takes_self=True))
    reserved_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    gpus: FrozenMap[str | None, int] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)
    features: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    unmodelled: FrozenMap[str, str] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)

    def __attrs_post_init__(self) -> None:
        faults = [*check_whole(self.cpus, "cpus", 1), *check_memory(self.memory_mib, "memory_mib", 1)]
        faults += check_whole(self.cores, "cores", 1) if self.cores is not self.cpus else ()
        faults += check_fields(self, "reserved_memory_mib", "features")
        for kind, count in self.gpus.items():
            faults += (*(() if kind is None else check_name(kind, "gpus")), *check_whole(count, "gpus", 1))
        refuse(faults)
        if (self.reserved_memory_mib or 0) >= self.memory_mib:
            raise InvalidInputError(Fault("invalid", "leaves no memory for jobs", "reserved_memory_mib"))


@attrs.frozen
class SitePartition:
    """A partition of a site, as on one `PartitionName` line. A limit or default that is None is not set.

    A site's own defaults for memory and GPUs are filled in here when it is read.

    Attributes:
        nodes: A host list, or the names themselves.
        exclusive: `OverSubscribe=EXCLUSIVE`: every job gets whole nodes.
        default_memory_mib: `DefMemPerNode`. It goes before `default_memory_per_cpu_mib`.
        max_memory_mib: `MaxMemPerNode`. It goes before `max_memory_per_cpu_mib`.
        allow_accounts: If there are any, only these are admitted, and `deny_accounts` has no effect.
        allow_qos: The same for QoS, with `deny_qos`.
        qos: The QoS whose limits apply to every job in the partition.
    """

    name: str
    nodes: frozenset[str] = attrs.field(converter=_hosts, repr=short_repr)
    state: State = attrs.field(default="UP", kw_only=True)
    min_nodes: int | None = attrs.field(default=None, kw_only=True)
    max_nodes: int | None = attrs.field(default=None, kw_only=True)
    max_cpus_per_node: int | None = attrs.field(default=None, kw_only=True)
    default_time: float | None = attrs.field(default=None, kw_only=True, converter=as_minutes)
    max_time: float | None = attrs.field(default=None, kw_only=True, converter=as_minutes)
    exclusive: bool = attrs.field(default=False, kw_only=True)
    default_cpus_per_gpu: int | None = attrs.field(default=None, kw_only=True)
    default_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    default_memory_per_cpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    default_memory_per_gpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    max_memory_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    max_memory_per_cpu_mib: int | None = attrs.field(default=None, kw_only=True, converter=as_mib)
    allow_accounts: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    deny_accounts: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    allow_qos: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    deny_qos: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    qos: str | None = attrs.field(default=None, kw_only=True)
    unmodelled: FrozenMap[str, str] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)

    def __attrs_post_init__(self) -> None:
        settings = (each.name for each in attrs.fields(SitePartition)[3:-1])
        state = check_choice(self.state, get_args(State), "state")
        refuse([*check_name(self.name, "name"), *state, *check_fields(self, *settings)])


@attrs.frozen
class Qos:
    """A QoS. Its limits are keyed by `cpu`, `mem` (MiB), `node`, `gres/gpu` or `gres/gpu:TYPE`.

    Attributes:
        deny_on_limit: A job that breaks a limit is refused. Without this it is accepted, and never starts.
        over_partition_qos: As the job's QoS, it goes before the partition's.
        max_time: `MaxWall`.
    """

    name: str
    deny_on_limit: bool = attrs.field(default=False, kw_only=True)
    over_partition_qos: bool = attrs.field(default=False, kw_only=True)
    max_time: float | None = attrs.field(default=None, kw_only=True, converter=as_minutes)
    max_per_job: FrozenMap[str, int] = attrs.field(default=EMPTY, kw_only=True, converter=_limits)
    max_per_node: FrozenMap[str, int] = attrs.field(default=EMPTY, kw_only=True, converter=_limits)
    max_per_user: FrozenMap[str, int] = attrs.field(default=EMPTY, kw_only=True, converter=_limits)
    min_per_job: FrozenMap[str, int] = attrs.field(default=EMPTY, kw_only=True, converter=_limits)
    unmodelled: FrozenMap[str, str] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)

    def __attrs_post_init__(self) -> None:
        faults = [*check_name(self.name, "name")]
        faults += check_fields(self, "deny_on_limit", "over_partition_qos", "max_time")
        for field in ("max_per_job", "max_per_node", "max_per_user", "min_per_job"):
            for resource, amount in getattr(self, field).items():
                if not (isinstance(resource, str) and RESOURCE.fullmatch(resource)):
                    message = f"{described(resource)} is not cpu, mem, node, gres/gpu or gres/gpu:TYPE"
                    faults.append(Fault("invalid", message, field))
                faults += check_whole(amount, f"{field}[{resource}]", most=2**62)
        refuse(faults)


@attrs.frozen
class Association:
    """A user's right to submit under an account.

    Attributes:
        qos: Those that its jobs may ask for.
        default_qos: If None, it is the only one of `qos`, or else `normal`.
        default: Whether this is the user's default account.
        parents: The accounts above this one, where they are known.
    """

    user: str
    account: str
    qos: tuple[str, ...] = attrs.field(default=("normal",), converter=as_tuple)
    default_qos: str | None = attrs.field(default=None, kw_only=True)
    default: bool = attrs.field(default=False, kw_only=True)
    parents: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    unmodelled: FrozenMap[str, str] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)

    def __attrs_post_init__(self) -> None:
        faults = [*check_name(self.user, "user"), *check_name(self.account, "account")]
        refuse([*faults, *check_fields(self, "qos", "default_qos", "default", "parents")])
