"""The part of a node tree that never changes: its lowest-level domains, and which of them a pod may use."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from accelsched._checks import MAX_COUNT, check_unique
from accelsched._memo import remember
from accelsched.errors import refuse
from accelsched.gang._constraints import NodeTerm, Requirement, Toleration, label_requirements, untolerated
from accelsched.gang._model import PodShape
from accelsched.gang._placement.branches import Branch, Needs, Path, grow
from accelsched.gang._placement.nodes import HOSTNAME, Node, check_levels
from accelsched.gang._placement.results import Exclusion, ExclusionKind
from accelsched.resources import ResourceMap


class Access(NamedTuple):
    """For each leaf, whether a pod may use it; and why it may not use the others."""

    allowed: bytes
    exclusions: tuple[Exclusion, ...]


class Leaves:
    """The usable nodes, gathered into leaves: the lowest-level domains, in the order of their paths.

    Attributes:
        keys: How a placement names each leaf.
        columns: The column of each resource. That of `pods` is 0.
        depths: The depth in the tree of each level.
        root: The tree before anything is placed on it.
        scorers: The scorers made so far for these nodes, by the shape of pod that they count.
        most_scorers: How many are remembered. Each takes memory in proportion to the number of leaves.
    """

    def __init__(self, levels: tuple[str, ...], nodes: Iterable[Node]) -> None:
        refuse(check_levels(levels))
        given = tuple(nodes)
        if len({node.name for node in given}) < len(given):
            refuse(check_unique((node.name, f"nodes[{i}].name") for i, node in enumerate(given)))
        self.levels = levels
        self.by_host = levels[-1] == HOSTNAME
        self.paths, self.members = _leaves(levels, given)
        self.nodes = tuple(node for leaf in self.members for node in leaf)
        self.keys = [path[-1:] for path in self.paths] if self.by_host else self.paths
        self.numbers = {key: number for number, key in enumerate(self.keys)}
        rows = _rows(self.members, with_used=True)
        names = {name for row in {id(row): row for row in rows}.values() for name in row}
        self.columns = {name: index for index, name in enumerate(["pods", *sorted(names - {"pods"})])}
        self.root, self.depths = self._grow(rows)
        self.scorers: dict[object, Any] = {}
        self.most_scorers = max(128, 2**18 // max(256, len(self.paths)))
        self._needs: dict[ResourceMap, Needs] = {}
        self._taints = {taint for node in self.nodes for taint in node.taints}
        self._access: dict[object, Access] = {}

    def _grow(self, rows: list[dict[str, int]]) -> tuple[Branch, tuple[int, ...]]:
        free = tuple(tuple([row.get(name, 0) for row in rows]) for name in self.columns)
        return grow(self.paths, free, len(self.levels))

    @functools.cached_property
    def bare(self) -> Branch:
        """The tree if no node had anything `used`."""
        return self._grow(_rows(self.members, with_used=False))[0]

    def needs(self, requests: ResourceMap) -> Needs:
        """What one pod takes of each resource that some node has, including one of `pods`."""
        if (known := self._needs.get(requests)) is not None:
            return known
        columns, amounts = self.columns, {**requests.amounts(), "pods": 1}
        needs = tuple((columns[name], each) for name, each in amounts.items() if each > 0 and name in columns)
        return remember(self._needs, requests, needs, 1024)

    def lacking(self, requests: ResourceMap) -> str | None:
        """A requested resource that no node has."""
        return next((name for name, each in requests.items() if each and name not in self.columns), None)

    def access(self, pod: PodShape, tolerations: tuple[Toleration, ...]) -> Access:
        """Apply taints, selector and affinity. As in Kueue, they count only where a leaf is one host."""
        terms = pod.affinity.node_terms if pod.affinity else ()
        key = (pod.node_selector, terms, pod.tolerations + tolerations)
        return self._access.get(key) or remember(self._access, key, self._check_access(*key))

    def _check_access(
        self, selector: Mapping[str, str], terms: tuple[NodeTerm, ...], tolerations: tuple[Toleration, ...]
    ) -> Access:
        is_open = not (selector or terms or untolerated(self._taints, tolerations))
        if is_open or not self.by_host:
            return Access(b"\1" * len(self.members), ())
        tests = tuple(label_requirements(selector))
        nodes = [leaf[0] for leaf in self.members]
        # Nodes that agree in all that is tested get one verdict.
        tested = {each.key for each in tests} | {
            each.key for term in terms for each in term.match_expressions
        }
        aspects: list[list[object]] = [[node.labels.get(key) for node in nodes] for key in tested]
        if any(term.match_fields for term in terms):
            aspects.append([node.name for node in nodes])
        kinds = list(zip([node.taints for node in nodes], *aspects, strict=True))
        examples = dict(zip(kinds, nodes, strict=True))
        bars = {kind: _exclusion(node, tests, terms, tolerations) for kind, node in examples.items()}
        found = list(map(bars.__getitem__, kinds))
        counts = Counter(filter(None, found)).most_common()
        return Access(bytes([bar is None for bar in found]), tuple(Exclusion(*bar, n) for bar, n in counts))


def _exclusion(
    node: Node,
    tests: tuple[Requirement, ...],
    terms: tuple[NodeTerm, ...],
    tolerations: tuple[Toleration, ...],
) -> tuple[ExclusionKind, str] | None:
    if taint := untolerated(node.taints, tolerations):
        return "taint", str(taint)
    for test in tests:
        if not test.matches(node.labels):
            return "selector", f"{test.key}={test.values[0]}"
    if terms and not any(term.matches(node.labels, node.name) for term in terms):
        return "affinity", ""
    return None


def _leaves(levels: tuple[str, ...], nodes: Iterable[Node]) -> tuple[list[Path], list[list[Node]]]:
    """Gather nodes into leaves. Nodes that share a hostname label make one leaf, at the first one's path."""
    start = -1 if levels[-1] == HOSTNAME else 0
    first_paths: dict[Path, Path] = {}
    leaves: dict[Path, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: node.name):
        if node.schedulable:
            try:
                path = tuple(map(node.labels.__getitem__, levels))
            except KeyError:
                continue
            leaves.setdefault(first_paths.setdefault(path[start:], path), []).append(node)
    paths = sorted(leaves)
    return paths, [leaves[path] for path in paths]


def _rows(leaves: list[list[Node]], *, with_used: bool) -> list[dict[str, int]]:
    """What is free on each leaf. Nodes tend to share their maps, and identity is the cheapest way to tell."""
    kinds = [tuple([(id(node.allocatable), with_used and id(node.used)) for node in leaf]) for leaf in leaves]
    free = {kind: _free(leaf, with_used) for kind, leaf in dict(zip(kinds, leaves, strict=True)).items()}
    return list(map(free.__getitem__, kinds))


def _free(nodes: list[Node], with_used: bool) -> dict[str, int]:
    free: dict[str, int] = {}
    for node in nodes:
        for name, amount in {"pods": MAX_COUNT, **node.allocatable.amounts()}.items():
            free[name] = free.get(name, 0) + amount
        for name, amount in node.used.amounts().items() if with_used else ():
            free[name] = free.get(name, 0) - amount
    return free
