"""A tree of cohorts and queues, with all that follows from its configuration worked out once.

Amounts are ints. Each node has a `Cell` for each (flavor, resource) pair in its subtree. What is used of
a cell is kept apart, in a flat list at the cell's `index`, so that states can share the tree.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from accelsched.gang import Topology
from accelsched.quota._config import ClusterQueue, Cohort, Flavor, LocalQueue, Quota, each_quota
from accelsched.quota._engine.queue_flavors import flavors_of
from accelsched.quota._engine.topology import FlavorNodes
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._settings import Settings

Pair: TypeAlias = tuple[str, str]

MAX_DEPTH = 100
"""How deep cohorts may be nested."""

ZERO_WEIGHT = 2.0**-900
"""Stands for a weight of 0. Dividing by it is exact, and puts a share above every finite one."""


class Blueprint(NamedTuple):
    """All that a tree is made from. A tree whose blueprint is unchanged survives a reconfiguration."""

    cohorts: tuple[Cohort, ...]  # Parents first.
    queues: tuple[ClusterQueue, ...]
    problems: tuple[tuple[Obstacle, ...], ...]  # For each queue.
    flavors: Mapping[str, Flavor]
    topologies: Mapping[str, Topology]
    delaying: frozenset[str]  # The checks that put off placement: they create nodes, or pick a cluster.
    local_queues: Mapping[str, tuple[LocalQueue, ...]]  # For each queue that is ordered by their usage.
    flavor_nodes: FlavorNodes | None
    settings: Settings


class Cell:
    """The quota of one queue or cohort for one pair of a flavor and a resource.

    Attributes:
        quota: The node's nominal quota plus what its children lend.
        kept: The part of `quota` that it does not lend.
        potential: The most that it could ever use.
        named: Whether the subtree has quota for the pair, rather than only workloads left running on it.
        bit: The pair's bit in masks.
    """

    __slots__ = ("bit", "index", "kept", "named", "node", "pair", "parent", "potential", "quota", "spec")

    def __init__(self, node: "ResourceNode", pair: Pair, index: int, bit: int, parent: "Cell | None") -> None:
        self.node, self.pair, self.index, self.bit, self.parent = node, pair, index, bit, parent
        self.spec: Quota | None = None
        self.named = False
        self.quota = self.kept = self.potential = 0


class ResourceNode:
    """A cohort or a queue, as far as quota arithmetic goes. In this module "node" means one of these.

    Attributes:
        lineage: The nodes from the root down to this one.
        children: Those that take part in scheduling; a queue that is not ready only lends.
        lendable: What its fair share is measured by. For each resource: the name, the most that the parent
            could ever get, and the index and quota of each of the node's cells.
    """

    __slots__ = ("cells", "children", "height", "lendable", "lineage", "name", "parent", "weight")

    def __init__(self, name: str, parent: "ResourceNode | None", weight: float) -> None:
        self.name, self.parent = name, parent
        self.weight = weight or ZERO_WEIGHT
        self.lineage: tuple[ResourceNode, ...] = (*parent.lineage, self) if parent else (self,)
        self.children: list[ResourceNode] = []
        self.cells: dict[Pair, Cell] = {}
        self.height = 0
        self.lendable: tuple[tuple[str, float, tuple[tuple[int, int], ...]], ...] = ()


class Queue(ResourceNode):
    """A cluster queue.

    Attributes:
        slot: Its index in the tree's `queues`.
        delayed_flavors: The flavors on which pods are placed only after the admission checks have passed.
        plans, bookings: The memos of `plan_for` and `booking_for`.
    """

    __slots__ = (
        "bookings", "delayed_flavors", "flavors", "plans", "preemption", "preempts_newer", "problems",
        "slot", "spec", "strict", "topology_flavors", "tree",
    )  # fmt: skip

    def __init__(
        self,
        spec: ClusterQueue,
        parent: ResourceNode | None,
        problems: tuple[Obstacle, ...],
        tree: "Tree",
        slot: int,
    ) -> None:
        super().__init__(spec.name, parent, spec.weight)
        self.spec, self.problems, self.tree, self.slot = spec, problems, tree, slot
        self.preemption = spec.preemption
        self.preempts_newer = spec.preemption.within_queue == "LowerOrNewerEqualPriority"
        self.strict = spec.strategy == "StrictFIFO"
        blueprint, names = tree.blueprint, spec.flavor_names
        self.flavors = flavors_of(spec, blueprint.flavors, blueprint.topologies, blueprint.settings)
        self.topology_flavors = self.flavors.topology_flavors
        delaying = [rule for rule in spec.checks if rule.name in blueprint.delaying]
        self.delayed_flavors = frozenset(name for rule in delaying for name in rule.on_flavors or names)
        self.plans: dict[object, Any] = {}
        self.bookings: dict[object, Any] = {}


class Tree:
    """The queues under one root cohort, or one queue that has none. Trees do not affect each other.

    Those that would share machines, or between which a victim would move, are therefore kept as one joint
    tree with several roots. Under blockAdmission, all are.

    Attributes:
        nodes: The cohorts, parents first, and then the queues.
        by_usage: The slots of the queues that are ordered by the usage of their local queues.
    """

    __slots__ = (
        "_bits", "blocks_admission", "blueprint", "by_usage", "cohorts", "fair", "flavor_nodes", "is_joint",
        "nodes", "queues", "size",
    )  # fmt: skip

    def __init__(self, blueprint: Blueprint, used: Mapping[str, Iterable[Pair]]) -> None:
        """`used` has the pairs that each queue's running workloads are on, whether it names them or not."""
        self.blueprint = blueprint
        self.fair = blueprint.settings.fair_sharing
        self.flavor_nodes = blueprint.flavor_nodes
        self.blocks_admission = blueprint.settings.block_admission
        self.by_usage = [
            at for at, each in enumerate(blueprint.queues) if each.name in blueprint.local_queues
        ]
        self.size = 0
        self._bits: dict[Pair, int] = {}
        self.cohorts: dict[str, ResourceNode] = {}
        for cohort in blueprint.cohorts:
            self.cohorts[cohort.name] = ResourceNode(
                cohort.name, self.cohorts.get(cohort.parent or ""), cohort.weight
            )
        self.queues = [
            Queue(spec, self.cohorts.get(spec.cohort or ""), problems, self, slot)
            for slot, (spec, problems) in enumerate(zip(blueprint.queues, blueprint.problems, strict=True))
        ]
        self.nodes = nodes = [*self.cohorts.values(), *self.queues]
        self.is_joint = sum(node.parent is None for node in nodes) > 1
        specs: list[Cohort | ClusterQueue] = [*blueprint.cohorts, *blueprint.queues]
        for node, spec in zip(nodes, specs, strict=True):
            for flavor, resource, quota in each_quota(spec.resource_groups):
                cell = self._cell(node, (flavor, resource))
                cell.spec, cell.named, cell.quota = quota, True, quota.nominal.amount(resource)
        for queue in self.queues:
            for pair in used.get(queue.name, ()):
                self._cell(queue, pair)
        for node in reversed(nodes):
            _lend_upward(node)
        work_out_potentials(nodes)

    def _cell(self, node: ResourceNode, pair: Pair) -> Cell:
        if pair not in node.cells:
            parent = self._cell(node.parent, pair) if node.parent else None
            bit = self._bits.setdefault(pair, 1 << len(self._bits))
            node.cells[pair] = Cell(node, pair, self.size, bit, parent)
            self.size += 1
        return node.cells[pair]


def _lend_upward(node: ResourceNode) -> None:
    """Add what a node lends to its parent's quota. Its own children have been added before."""
    if node.parent and not (isinstance(node, Queue) and node.problems):
        node.parent.children.append(node)
        node.parent.height = max(node.parent.height, node.height + 1)
    for (_, resource), cell in node.cells.items():
        if cell.parent:
            if cell.spec and cell.spec.lending_limit is not None:
                cell.kept = max(0, cell.quota - cell.spec.lending_limit.amount(resource))
            cell.parent.quota += cell.quota - cell.kept
            cell.parent.named |= cell.named


def work_out_potentials(nodes: list[ResourceNode]) -> None:
    """Work out, from the root down, what each node could ever get and what its share is measured by."""
    most: dict[ResourceNode | None, dict[str, int]] = {None: {}}
    for node in nodes:
        above = most[node.parent]
        own = dict(above)
        named: dict[str, list[tuple[int, int]]] = {}
        for (_, resource), cell in node.cells.items():
            inherited = cell.parent.potential if cell.parent else 0
            cell.potential = cell.kept + inherited if cell.parent else cell.quota
            if cell.spec and cell.spec.borrowing_limit is not None:
                cell.potential = min(cell.potential, cell.quota + cell.spec.borrowing_limit.amount(resource))
            own[resource] = own.get(resource, 0) + cell.potential - inherited
            if cell.named and cell.parent:
                named.setdefault(resource, []).append((cell.index, cell.quota))
        most[node] = own
        node.lendable = tuple((name, float(above[name]), tuple(named[name])) for name in sorted(named))
