"""A Slurm cluster as a value."""

import functools
from collections.abc import Iterator
from typing import Literal

import attrs

from accelsched._checks import check_choice, check_unique, first_few, shown
from accelsched._frozen import EMPTY, FrozenMap, short_repr
from accelsched.errors import Fault, refuse
from accelsched.partitions._fields import MAX_PARTITIONS, as_tuple, check_all
from accelsched.partitions._sbatch.hosts import MAX_HOSTS
from accelsched.partitions._site.index import Index
from accelsched.partitions._site.values import (
    Association,
    Nodes,
    Qos,
    SitePartition,
    check_fields,
    frozen_map,
)

ENFORCED = ("associations", "limits", "qos")


@attrs.frozen
class Site:
    """A cluster's nodes, partitions and accounting. Every node counts as up and idle.

    Attributes:
        whole_cores: Whether jobs get whole cores (`CR_Core`), or single CPUs (`CR_CPU`).
        tracks_memory: Whether `SelectTypeParameters` ends in `_Memory`.
        enforce_part_limits: Whether a job is refused if it breaks the limits of one of its partitions
            (`ALL`), only if it breaks those of every one (`ANY`), or never (`NO`).
        enforce_accounting: Those of `associations`, `limits` and `qos` that `AccountingStorageEnforce` has.
        other_gres: The generic resources besides `gpu` that `--gres` may name.
        unmodelled: The settings, with their values, that could change an answer and are not modelled.
    """

    nodes: tuple[Nodes, ...] = attrs.field(converter=as_tuple, repr=short_repr)
    partitions: tuple[SitePartition, ...] = attrs.field(converter=as_tuple, repr=short_repr)
    default_partition: str | None = attrs.field(default=None, kw_only=True)
    whole_cores: bool = attrs.field(default=True, kw_only=True)
    tracks_memory: bool = attrs.field(default=True, kw_only=True)
    enforce_part_limits: Literal["NO", "ANY", "ALL"] = attrs.field(default="NO", kw_only=True)
    enforce_accounting: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    qos: tuple[Qos, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple, repr=short_repr)
    associations: tuple[Association, ...] = attrs.field(
        default=(), kw_only=True, converter=as_tuple, repr=short_repr
    )
    other_gres: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=as_tuple)
    unmodelled: FrozenMap[str, str] = attrs.field(default=EMPTY, kw_only=True, converter=frozen_map)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults_of_fields())
        refuse(self._faults_of_names())
        _ = self._index  # Made now, so that the first job is judged as quickly as the rest.

    def _faults_of_fields(self) -> Iterator[Fault]:
        parts = {"nodes": Nodes, "partitions": SitePartition, "qos": Qos, "associations": Association}
        for field, kind in parts.items():
            yield from check_all(kind, getattr(self, field), field)
        yield from check_fields(self, "default_partition", "whole_cores", "tracks_memory", "other_gres")
        yield from check_choice(self.enforce_part_limits, ("NO", "ANY", "ALL"), "enforce_part_limits")
        for each in self.enforce_accounting:
            yield from check_choice(each, ENFORCED, "enforce_accounting")

    def _faults_of_names(self) -> Iterator[Fault]:
        if sum(len(each.names) for each in self.nodes) > MAX_HOSTS or len(self.partitions) > MAX_PARTITIONS:
            yield Fault("too-large", f"the limit is {MAX_HOSTS:,} nodes and {MAX_PARTITIONS:,} partitions")
            return
        yield from check_unique((name, "nodes") for each in self.nodes for name in sorted(each.names))
        yield from check_unique((each.name, "partitions") for each in self.partitions)
        yield from check_unique((each.name, "qos") for each in self.qos)
        known = frozenset[str]().union(*(each.names for each in self.nodes))
        for nodes, name in {each.nodes: each.name for each in self.partitions}.items():
            if missing := nodes - known:
                message = f"has nodes that the site lacks: {first_few(map(shown, sorted(missing)))}"
                yield Fault("not-found", message, f"partitions[{name}]")
        if self.default_partition not in (None, *self._partitions):
            yield Fault(
                "not-found", f"{shown(self.default_partition)} is not a partition", "default_partition"
            )

    @functools.cached_property
    def _index(self) -> Index:
        return Index(self.nodes, self.partitions)

    @functools.cached_property
    def _partitions(self) -> dict[str, SitePartition]:
        return {each.name: each for each in self.partitions}

    @functools.cached_property
    def _qos(self) -> dict[str | None, Qos]:
        return {each.name: each for each in self.qos}

    @functools.cached_property
    def _users(self) -> dict[str | None, dict[str, Association]]:
        users: dict[str | None, dict[str, Association]] = {}
        for each in self.associations:
            users.setdefault(each.user, {})[each.account] = each
        return users

    @functools.cached_property
    def _only_user(self) -> str | None:
        """The user, if the site has the associations of just one besides root."""
        users = self._users.keys() - {"root"}
        return users.pop() if len(users) == 1 else None
