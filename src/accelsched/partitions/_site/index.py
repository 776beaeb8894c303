"""An index of a site's nodes, so that a job is judged once for each kind of node and not for each node.

A set of nodes is an int with one bit for each node. Nodes of one kind, which have the same CPUs, memory
and GPUs, have neighbouring bits. Features are no part of a kind: a constraint gives a set of nodes.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from accelsched.partitions._site.values import Nodes, SitePartition

_DIGITS = re.compile(r"[0-9]+")
_TOKEN = re.compile(r"[&|,()]|[^&|,()]+")


class Kind(NamedTuple):
    """The hardware that some nodes share. `memory` is what jobs may have of `real_memory`."""

    cpus: int
    cores: int
    real_memory: int
    memory: int
    gpus: Mapping[str | None, int]
    unmodelled: Mapping[str, str]
    first_bit: int
    size: int

    def count_in(self, nodes: int) -> int:
        """How many nodes of a set are of this kind."""
        return ((nodes >> self.first_bit) & ((1 << self.size) - 1)).bit_count()

    def gpus_of(self, gpu_type: str | None) -> int:
        """The GPUs of one type on a node, or those of all types if no type is named."""
        return sum(self.gpus.values()) if gpu_type is None else self.gpus.get(gpu_type, 0)


class Members(NamedTuple):
    """A partition's nodes. Slurm bases its estimates on the `first` of them, by name."""

    nodes: int
    size: int
    cpus: int
    kinds: tuple[Kind, ...]
    first: Kind


_NO_NODE = Kind(0, 0, 0, 0, {}, {}, 0, 0)


class Index:
    """The sets of nodes of one site."""

    def __init__(self, nodes: Iterable[Nodes], partitions: Collection[SitePartition]) -> None:
        alike: dict[object, list[Nodes]] = {}
        for each in nodes:
            hardware = each.cpus, each.cores, each.memory_mib, each.reserved_memory_mib, each.gpus
            alike.setdefault((*hardware, each.unmodelled), []).append(each)
        self.kinds: list[Kind] = []
        self.names: list[str] = []
        self._kind_numbers: list[int] = []
        self._spans: dict[str, list[range]] = {}
        for groups in alike.values():
            self._add_kind(groups)
        self.bits = {name: bit for bit, name in enumerate(self.names)}
        self.everything = (1 << len(self.names)) - 1
        self._features: dict[str, int] = {}
        self._natural = [_DIGITS.sub(lambda digits: digits[0].zfill(20), name) for name in self.names]
        shared = {names: self._members(names) for names in {each.nodes for each in partitions}}
        self.members = {each.name: shared[each.nodes] for each in partitions}

    def _add_kind(self, groups: list[Nodes]) -> None:
        first, one = len(self.names), groups[0]
        for each in groups:
            for feature in each.features:
                span = range(len(self.names), len(self.names) + len(each.names))
                self._spans.setdefault(feature, []).append(span)
            self.names += sorted(each.names)
        size, memory = len(self.names) - first, one.memory_mib - (one.reserved_memory_mib or 0)
        self._kind_numbers += [len(self.kinds)] * size
        self.kinds.append(
            Kind(one.cpus, one.cores, one.memory_mib, memory, dict(one.gpus), one.unmodelled, first, size)
        )

    def _members(self, names: Collection[str]) -> Members:
        bits = [*map(self.bits.__getitem__, names)]
        nodes = self._set(bits)
        kinds = tuple(self.kinds[number] for number in sorted({*map(self._kind_numbers.__getitem__, bits)}))
        cpus = sum(kind.cpus * kind.count_in(nodes) for kind in kinds)
        lowest = min(sorted(bits), key=self._natural.__getitem__, default=None)
        first = _NO_NODE if lowest is None else self.kinds[self._kind_numbers[lowest]]
        return Members(nodes, len(bits), cpus, kinds, first)

    def _set(self, bits: Iterable[int]) -> int:
        digits = bytearray(b"0") * (len(self.names) + 1)
        for bit in bits:
            digits[~bit] = 49  # "1"
        return int(digits, 2)

    def set_of(self, names: Collection[str]) -> int:
        """The set of those of the names that the site has."""
        return self._set(self.bits[name] for name in names if name in self.bits) if names else 0

    def name_in(self, nodes: int) -> str:
        """The name of one node of a set."""
        return self.names[(nodes & -nodes).bit_length() - 1]

    def unknown_feature(self, constraint: str) -> str | None:
        """The first name in a constraint that no node has."""
        names = (token for token in _TOKEN.findall(constraint) if token not in "&|,()")
        return next((name for name in names if name not in self._spans), None)

    def _having(self, feature: str) -> int:
        if feature in self._spans and feature not in self._features:
            digits = bytearray(b"0") * (len(self.names) + 1)
            for span in self._spans[feature]:
                digits[span.start : span.stop] = b"1" * len(span)
            self._features[feature] = int(digits[::-1], 2)
        return self._features.get(feature, 0)

    def meeting(self, constraint: str) -> int | None:
        """The nodes that meet a constraint, or None if it is malformed.

        `&` and `|` have equal rank and go from left to right, and a comma is `&`.
        """
        outer: list[tuple[int, str]] = []
        nodes, operator = 0, "|"
        for token in _TOKEN.findall(constraint):
            if (token in "&|,)") == bool(operator) or (token == ")" and not outer):
                return None
            if token in "&|,":
                operator = token
            elif token == "(":
                outer.append((nodes, operator))
                nodes, operator = 0, "|"
            else:
                operand = nodes if token == ")" else self._having(token)
                nodes, operator = outer.pop() if token == ")" else (nodes, operator)
                nodes, operator = nodes | operand if operator == "|" else nodes & operand, ""
        return None if operator or outer else nodes
