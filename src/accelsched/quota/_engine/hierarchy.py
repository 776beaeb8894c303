"""A cluster's whole configuration, its division into trees, and the way from a workload to its queue."""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import attrs

from accelsched._frozen import FrozenMap
from accelsched._memo import remember
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import LabelSelector, Node, Topology
from accelsched.quota._config import AdmissionCheck, ClusterQueue, Cohort, Flavor, LocalQueue, Namespace
from accelsched.quota._decisions import Cause
from accelsched.quota._engine.topology import FlavorNodes
from accelsched.quota._engine.tree import MAX_DEPTH, Blueprint, Queue, Tree
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._settings import Settings
from accelsched.quota._workload import Assignment, Workload

NAME_LABEL = "kubernetes.io/metadata.name"
PROVISIONING_CONTROLLER = "kueue.x-k8s.io/provisioning-request"
MULTIKUEUE_CONTROLLER = "kueue.x-k8s.io/multikueue"
_DELAYING = (PROVISIONING_CONTROLLER, MULTIKUEUE_CONTROLLER)
_MAX_ROUTES = 100_000
_Family: TypeAlias = tuple[list[Cohort], list[ClusterQueue]]


@attrs.frozen
class Config:
    """Every configured object, by name."""

    queues: FrozenMap[str, ClusterQueue]
    flavors: FrozenMap[str, Flavor]
    cohorts: FrozenMap[str, Cohort]
    local_queues: FrozenMap[str, LocalQueue]
    checks: FrozenMap[str, AdmissionCheck]
    namespaces: FrozenMap[str, Namespace]
    topologies: FrozenMap[str, Topology]
    nodes: FrozenMap[str, Node]
    settings: Settings

    def flavor_nodes(self) -> FlavorNodes | None:
        known = ((each, self.topologies.get(each.topology or "")) for each in self.flavors.values())
        flavors = [(flavor, topology) for flavor, topology in known if topology]
        are_known = self.nodes or self.settings.without_nodes == "no-room"
        return FlavorNodes(flavors, self.nodes.values()) if flavors and are_known else None

    def has_same_nodes(self, other: "Config") -> bool:
        """Whether `flavor_nodes` would come out the same for both."""
        read = attrgetter("flavors", "topologies", "nodes", "settings.without_nodes")
        return read(self) == read(other)

    def blueprints(
        self, flavor_nodes: FlavorNodes | None, running: Iterable[tuple[Workload, Assignment]]
    ) -> list[Blueprint]:
        """One blueprint for each root cohort or lone queue, but a single one where they affect each other.

        That is so for all that place pods on nodes, and for the queue where a workload runs and the one where
        it would wait after a preemption.
        """
        flavors = flavor_nodes.empty.keys() if flavor_nodes else set()
        on_topology = {
            name for name, each in self.queues.items() if not flavors.isdisjoint(each.flavor_names)
        }
        ties = set()
        for workload, assignment in running:
            if (home := self.queue_of(workload)) != assignment.queue and home in self.queues:
                ties.add((home, assignment.queue))
            if flavor_nodes and any(group.placement for group in assignment.groups):
                on_topology.add(assignment.queue)
        families = list(self._families())
        for names in (self.queues,) if self.settings.block_admission else (*sorted(ties), on_topology):
            families = _joined(families, names)
        return [
            self._blueprint(
                cohorts, queues, flavor_nodes if any(each.name in on_topology for each in queues) else None
            )
            for cohorts, queues in families
        ]

    def queue_of(self, workload: Workload) -> str:
        """The name of the cluster queue that a workload is sent to; empty if its local queue is missing."""
        if workload.namespace is None:
            return workload.queue
        local = self.local_queues.get(f"{workload.namespace}/{workload.queue}")
        return local.cluster_queue if local else ""

    def _families(self) -> Iterator[_Family]:
        """The cohorts and queues under each root. A queue with no cohort, or below a cycle, stands alone."""
        named = {each.cohort for each in self.queues.values()}
        named.update(each.parent for each in self.cohorts.values())
        cohorts = {name: Cohort(name) for name in named if name} | dict(self.cohorts)
        below: dict[str | None, list[Cohort]] = {}
        for name in sorted(cohorts):
            below.setdefault(cohorts[name].parent or None, []).append(cohorts[name])
        members: dict[str | None, list[ClusterQueue]] = {}
        for name in sorted(self.queues):
            members.setdefault(self.queues[name].cohort or None, []).append(self.queues[name])
        for root in below.get(None, ()):
            family = _descendants(root, below)
            yield family, [queue for each in family for queue in members.pop(each.name, ())]
        for queues in members.values():
            yield from (([], [queue]) for queue in queues)

    def _blueprint(
        self, cohorts: list[Cohort], queues: list[ClusterQueue], flavor_nodes: FlavorNodes | None
    ) -> Blueprint:
        rooted = {cohort.name for cohort in cohorts}
        problems = tuple(tuple(self._problems(queue, rooted=queue.cohort in rooted)) for queue in queues)
        flavors = {
            name: self.flavors[name] for each in queues for name in each.flavor_names if name in self.flavors
        }
        checks = (self.checks.get(rule.name) for queue in queues for rule in queue.checks)
        delaying = frozenset(each.name for each in checks if each and each.controller in _DELAYING)
        local_queues = {
            each.name: tuple(
                local for local in self.local_queues.values() if local.cluster_queue == each.name
            )
            for each in queues
            if each.usage_based and self.settings.admission_fair_sharing
        }
        shared = self.topologies, delaying, local_queues, flavor_nodes, self.settings
        return Blueprint(tuple(cohorts), tuple(queues), problems, flavors, *shared)

    def _problems(self, queue: ClusterQueue, *, rooted: bool) -> Iterator[Obstacle]:
        if queue.terminating:
            yield Obstacle("queue-terminating", owner=queue.name)
        if queue.stop_policy != "None":
            yield Obstacle("queue-stopped", queue.stop_policy, queue.name)
        for name in queue.flavor_names:
            if name not in self.flavors:
                yield Obstacle("flavor-missing", name, queue.name)
        for rule in queue.checks:
            if rule.name not in self.checks:
                yield Obstacle("check-missing", rule.name, queue.name)
        for rule in queue.checks:
            if rule.name in self.checks and not self.checks[rule.name].active:
                yield Obstacle("check-inactive", rule.name, queue.name)
        yield from self._multikueue_problems(queue)
        for flavor in map(self.flavors.get, queue.flavor_names):
            if flavor and flavor.topology and flavor.topology not in self.topologies:
                yield Obstacle("topology-missing", flavor.topology, queue.name)
        if queue.inactive:
            yield Obstacle("queue-inactive", queue.inactive, queue.name)
        if queue.cohort and not rooted:
            yield Obstacle("cohort-cycle", queue.cohort, queue.name)

    def _multikueue_problems(self, queue: ClusterQueue) -> Iterator[Obstacle]:
        controllers = {
            rule: self.checks[rule.name].controller for rule in queue.checks if rule.name in self.checks
        }
        remote = [rule for rule, controller in controllers.items() if controller == MULTIKUEUE_CONTROLLER]
        if len(remote) > 1:
            yield Obstacle("several-multikueue-checks", ", ".join(rule.name for rule in remote), queue.name)
        for rule in remote:
            if rule.on_flavors and set(rule.on_flavors) != set(queue.flavor_names):
                yield Obstacle("multikueue-per-flavor", rule.name, queue.name)
        if remote and PROVISIONING_CONTROLLER in controllers.values():
            yield Obstacle("multikueue-with-provisioning", owner=queue.name)


def _joined(families: list[_Family], names: Collection[str]) -> list[_Family]:
    """Merge the families that have one of the named queues into one, and put it last."""
    apart: list[_Family] = []
    joint: _Family = [], []
    for cohorts, queues in families:
        if any(queue.name in names for queue in queues):
            joint[0].extend(cohorts)
            joint[1].extend(queues)
        else:
            apart.append((cohorts, queues))
    return [*apart, joint] if joint[1] else apart


def _descendants(root: Cohort, below: dict[str | None, list[Cohort]]) -> list[Cohort]:
    family, level = [], [root]
    for _ in range(MAX_DEPTH):
        family += level
        level = [child for each in level for child in below.get(each.name, ())]
        if not level:
            return family
    message = f"cohorts are nested more than {MAX_DEPTH} deep"
    raise InvalidInputError(Fault("too-deep", message, "parent", f"Cohort {level[0].name}"))


class Block(NamedTuple):
    """Why a workload is turned away before any flavor is looked at."""

    cause: Cause
    reasons: tuple[Obstacle, ...]


class Route(NamedTuple):
    """Where the workloads of one namespace and queue name go.

    Attributes:
        queue: `None` if they never reach the scheduler.
        unselected: Whether the queue's namespace selector keeps them out.
        doubts: What makes their decisions unknown.
    """

    queue: Queue | None
    block: Block | None = None
    unselected: bool = False
    doubts: tuple[Obstacle, ...] = ()


class Hierarchy:
    """A configuration with its trees."""

    __slots__ = ("_routes", "config", "flavor_nodes", "queues")

    def __init__(self, config: Config, flavor_nodes: FlavorNodes | None, trees: list[Tree]) -> None:
        self.config, self.flavor_nodes = config, flavor_nodes
        self.queues = {queue.name: queue for tree in trees for queue in tree.queues}
        self._routes: dict[tuple[str | None, str], Route] = {}

    def route(self, namespace: str | None, name: str) -> Route:
        key = (namespace, name)
        return self._routes.get(key) or remember(self._routes, key, self._find_route(*key), _MAX_ROUTES)

    def _find_route(self, namespace: str | None, name: str) -> Route:
        if namespace is not None:
            key = f"{namespace}/{name}"
            local = self.config.local_queues.get(key)
            if local is None or local.stop_policy != "None":
                obstacle = Obstacle("local-queue-stopped" if local else "local-queue-missing", key)
                return Route(None, Block("LocalQueueMissingOrStopped", (obstacle,)))
            name = local.cluster_queue
        queue = self.queues.get(name)
        if queue is None:
            return Route(None, Block("ClusterQueueMissing", (Obstacle("queue-missing", name),)))
        if queue.problems and queue.problems[0].kind == "cohort-cycle":
            return Route(queue, Block("CohortCycle", queue.problems))
        if queue.problems:
            return Route(None, Block("ClusterQueueInactive", queue.problems))
        doubts = [Obstacle("not-modelled", each, "Kueue") for each in self.config.settings.unmodelled]
        doubts += (Obstacle("not-modelled", each, f"cluster queue {name}") for each in queue.spec.unmodelled)
        selector = queue.spec.namespace_selector
        selected = selector is not None and self.selects(selector, namespace)
        if selected is None:
            doubts.append(Obstacle("namespace-unknown", namespace or "", name))
        elif not selected:
            obstacle = Obstacle(
                "namespace-mismatch" if selector else "namespace-selector-missing", namespace or "", name
            )
            return Route(queue, Block("NamespaceMismatch", (obstacle,)), unselected=True)
        return Route(queue, doubts=tuple(doubts))

    def selects(self, selector: LabelSelector, namespace: str | None) -> bool | None:
        """Whether a selector matches a namespace; `None` if that depends on labels that are not given."""
        if namespace is None:
            return selector.matches({})
        if namespace in self.config.namespaces:
            return selector.matches({**self.config.namespaces[namespace].labels, NAME_LABEL: namespace})
        by_name = [each for each in selector.requirements if each.key == NAME_LABEL]
        if not all(each.matches({NAME_LABEL: namespace}) for each in by_name):
            return False
        return True if len(by_name) == len(selector.requirements) else None
