"""Nodes, the levels that group them, and where a task group's pods go."""

from collections.abc import Iterable, Iterator
from typing import Final

import attrs

from accelsched._checks import check_count, check_qualified_name, check_unique, shown
from accelsched._frozen import EMPTY, FrozenMap, short_repr, text_map, texts
from accelsched.errors import Fault, refuse
from accelsched.gang._constraints import Taint, taints
from accelsched.resources import ResourceMap
from accelsched.resources._internal import NO_RESOURCES, check_not_negative, resource_map

HOSTNAME: Final = "kubernetes.io/hostname"
MAX_LEVELS: Final = 16


def check_levels(levels: tuple[str, ...]) -> Iterator[Fault]:
    """What Kueue asks of a Topology's levels."""
    if not 1 <= len(levels) <= MAX_LEVELS:
        yield Fault("invalid", f"give 1 to {MAX_LEVELS} levels, not {len(levels)}", "levels")
        return
    for index, level in enumerate(levels):
        yield from check_qualified_name(level, f"levels[{index}]")
        if level == HOSTNAME and index < len(levels) - 1:
            yield Fault("invalid", f"{HOSTNAME} can only be the lowest level", f"levels[{index}]")
    yield from check_unique((level, f"levels[{index}]") for index, level in enumerate(levels))


@attrs.frozen
class Topology:
    """A named list of node label keys, from the widest grouping of nodes to the narrowest."""

    name: str
    levels: tuple[str, ...] = attrs.field(converter=texts)

    def __attrs_post_init__(self) -> None:
        refuse(check_levels(self.levels))


@attrs.frozen
class Node:
    """A machine.

    Attributes:
        allocatable: What it offers. It has none of an unlisted resource, but without `pods` no limit on pods.
        used: What pods that are not placed through this library take of it, their `pods` slots included.
        schedulable: Whether it is ready and not cordoned.
        not_ready: For one that is not schedulable, whether that is the cause. Only reasons depend on it.
    """

    name: str
    allocatable: ResourceMap = attrs.field(converter=resource_map)
    labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map, kw_only=True)
    taints: tuple[Taint, ...] = attrs.field(default=(), converter=taints, kw_only=True)
    used: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)
    schedulable: bool = attrs.field(default=True, kw_only=True)
    not_ready: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        if not isinstance(self.name, str) or not self.name:
            yield Fault("invalid", f"{shown(self.name)} cannot name a node", "name")
        yield from check_not_negative(self.allocatable, "allocatable")
        yield from check_not_negative(self.used, "used")
        for key, value in self.labels.items():
            if not isinstance(value, str):
                yield Fault("invalid", f"{shown(value)} is not text", f"labels[{key}]")


@attrs.frozen
class Domain:
    """So many pods on the nodes that have these label values, one for each level of the placement."""

    values: tuple[str, ...] = attrs.field(converter=texts)
    count: int


def _domains(items: Iterable[Domain]) -> tuple[Domain, ...]:
    return tuple(items)


@attrs.frozen
class Placement:
    """Where the pods of one task group go.

    Attributes:
        levels: Only the hostname, if the topology ends in it; otherwise all of the topology's levels.
        domains: The lowest-level domains that get pods, in the order of their paths from the top level.
    """

    levels: tuple[str, ...] = attrs.field(converter=texts)
    domains: tuple[Domain, ...] = attrs.field(converter=_domains, repr=short_repr)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        width = len(self.levels)
        if not width:
            yield Fault("required", "give at least one level", "levels")
        for index, domain in enumerate(self.domains):
            if len(domain.values) != width:
                message = f"has {len(domain.values)} values for {width} levels"
                yield Fault("invalid", message, f"domains[{index}].values")
            if type(domain.count) is not int or domain.count < 0:
                yield from check_count(domain.count, f"domains[{index}].count")

    @property
    def count(self) -> int:
        """How many pods it places."""
        return sum(domain.count for domain in self.domains)
