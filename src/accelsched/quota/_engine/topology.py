"""The nodes behind topology flavors. A cluster without such flavors, or without nodes, has none of this."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

from accelsched._memo import remember
from accelsched.gang import Node, NodeTree, Placement, PodShape, TaskGroup, Topology
from accelsched.gang._internal import HOSTNAME, try_place, why_unplaced
from accelsched.quota._config import Flavor
from accelsched.quota._reasons import LeftOut, NoRoom

FreeNodes: TypeAlias = Mapping[str, NodeTree]
"""What is free on each topology flavor's nodes. It is replaced, never changed."""

_UNREADY_TAINTS = tuple(
    f"node.kubernetes.io/{each}" for each in ("not-ready", "unreachable", "unschedulable")
)


class Want(NamedTuple):
    """Groups to be placed on one flavor."""

    flavor: Flavor
    groups: tuple[TaskGroup, ...]


class PlacedPods(NamedTuple):
    """Where one group's pods are."""

    flavor: str
    pod: PodShape
    placement: Placement


class FlavorNodes:
    """Each topology flavor's nodes, and which flavors share hosts.

    Attributes:
        empty: What is free with no workload running.
        with_unready: All the nodes of each flavor that has one that is not ready or is cordoned.
    """

    __slots__ = ("_by_host", "_if_empty", "_left_out", "_on_host", "_restored", "empty", "with_unready")

    def __init__(self, flavors: Iterable[tuple[Flavor, Topology]], nodes: Iterable[Node]) -> None:
        self.empty: dict[str, NodeTree] = {}
        self.with_unready: dict[str, list[Node]] = {}
        self._restored: FreeNodes | None = None
        self._if_empty: dict[tuple[Want, ...], Mapping[str, Placement]] = {}
        self._by_host: set[str] = set()
        self._left_out: dict[str, tuple[LeftOut, ...]] = {}
        self._on_host: dict[str, tuple[str, ...]] = {}
        for flavor, topology in flavors:
            own = [node for node in nodes if flavor.node_labels.items() <= node.labels.items()]
            self.empty[flavor.name] = NodeTree(topology.levels, own)
            if not all(node.schedulable for node in own):
                self.with_unready[flavor.name] = own
            self._left_out[flavor.name] = tuple(_left_out(flavor, topology, own))
            if topology.levels[-1] == HOSTNAME:
                self._by_host.add(flavor.name)
                for host in {node.labels[HOSTNAME] for node in own if HOSTNAME in node.labels}:
                    self._on_host[host] = (*self._on_host.get(host, ()), flavor.name)

    def restored(self) -> FreeNodes:
        """What would be free with no workload running, and every node ready and uncordoned."""
        if self._restored is None:
            self._restored = self.empty | {
                name: NodeTree(self.empty[name].levels, map(_ready, own))
                for name, own in self.with_unready.items()
            }
        return self._restored

    def touched(self, placed: PlacedPods) -> set[str]:
        """The flavors on which these pods take room: their own, and any other that has one of their hosts."""
        names = {placed.flavor}
        if len(self._by_host) > 1 and placed.flavor in self._by_host:
            names.update(*{self._on_host.get(each.values[-1], ()) for each in placed.placement.domains})
        return names

    def moved(self, free: FreeNodes, on_nodes: Iterable[PlacedPods], sign: int, *, shared: bool) -> FreeNodes:
        """Put pods on the nodes, or with `sign` -1 take them off.

        Unless `shared`, they count only on their own flavor, as in a cycle or a victim search of Kueue's.
        """
        changed = dict(free)
        for placed in on_nodes:
            for name in self.touched(placed) if shared else (placed.flavor,):
                move = changed[name].occupy if sign > 0 else changed[name].free
                changed[name] = move(placed.pod, placed.placement)
        return changed

    def place(self, free: FreeNodes, wants: tuple[Want, ...]) -> dict[str, Placement] | None:
        """Every group's placement, or `None` if some group has none."""
        placements, _, failed = self._place(free, wants)
        return None if failed else placements

    def place_if_empty(self, wants: tuple[Want, ...]) -> Mapping[str, Placement]:
        """Every group's placement with no workload running; empty if some group has none."""
        if (known := self._if_empty.get(wants)) is not None:
            return known
        return remember(self._if_empty, wants, self.place(self.empty, wants) or {}, 1024)

    def why_not(self, free: FreeNodes, wants: tuple[Want, ...]) -> NoRoom | None:
        _, free, failed = self._place(free, wants)
        if failed is None:
            return None
        flavor, groups = failed
        unplaced = why_unplaced(free[flavor.name], groups, flavor.tolerations)
        return NoRoom(flavor.name, unplaced, left_out=self._left_out[flavor.name])

    def _place(
        self, free: FreeNodes, wants: tuple[Want, ...]
    ) -> tuple[dict[str, Placement], FreeNodes, Want | None]:
        placements: dict[str, Placement] = {}
        for want in wants:
            placed = try_place(free[want.flavor.name], want.groups, want.flavor.tolerations)
            if placed is None:
                return placements, free, want
            placements |= placed
            if want is not wants[-1]:
                free = self.moved(free, placed_pods((want,), placed), 1, shared=True)
        return placements, free, None


def _left_out(flavor: Flavor, topology: Topology, nodes: list[Node]) -> Iterator[LeftOut]:
    """The flavor's nodes that are in no tree, by cause."""
    if not nodes:
        yield LeftOut("no-match", (), 0, ", ".join(map("=".join, flavor.node_labels.items())))
    causes: dict[tuple[Any, str], list[str]] = {}
    for node in nodes:
        if not node.schedulable:
            causes.setdefault(("not-ready" if node.not_ready else "cordoned", ""), []).append(node.name)
        elif lacked := [level for level in topology.levels if level not in node.labels]:
            causes.setdefault(("lacks-label", lacked[0]), []).append(node.name)
    for (kind, label), names in sorted(causes.items()):
        yield LeftOut(kind, tuple(sorted(names)[:5]), len(names), label)


def _ready(node: Node) -> Node:
    if node.schedulable:
        return node
    taints = [each for each in node.taints if each.key not in _UNREADY_TAINTS]
    return attrs.evolve(node, schedulable=True, not_ready=False, taints=taints)


def placed_pods(wants: Iterable[Want], placements: Mapping[str, Placement]) -> tuple[PlacedPods, ...]:
    groups = ((flavor.name, each) for flavor, groups in wants for each in groups)
    return tuple(PlacedPods(flavor, each.pod, placements[each.name]) for flavor, each in groups)


class NodeTrial:
    """What is free on the nodes while a search removes victims to make room for `wants`."""

    __slots__ = ("_flavor_nodes", "_free", "_in_use", "_moves", "_start", "_wants")

    def __init__(self, flavor_nodes: FlavorNodes, free: FreeNodes, wants: tuple[Want, ...]) -> None:
        self._flavor_nodes, self._start, self._wants = flavor_nodes, free, wants
        self.restart()

    def restart(self) -> None:
        self._free = self._start
        # Most searches end without a look at the nodes, so pods are moved only when there is one.
        self._moves: dict[int, tuple[tuple[PlacedPods, ...], int]] = {}
        self._in_use: set[str] | None = None

    def remove(self, on_nodes: tuple[PlacedPods, ...]) -> None:
        self._move(on_nodes, -1)

    def _move(self, on_nodes: tuple[PlacedPods, ...], sign: int) -> None:
        self._moves[id(on_nodes)] = on_nodes, self._moves.get(id(on_nodes), ((), 0))[1] + sign

    def spare(self, on_nodes: tuple[PlacedPods, ...]) -> bool:
        """Put pods back if there is still room then, and say whether there is."""
        self._move(on_nodes, 1)
        apart = self._in_use is not None and self._in_use.isdisjoint(_domains(on_nodes))
        if apart or self.placements() is not None:
            return True
        self._move(on_nodes, -1)
        return False

    def _has_slices(self) -> bool:
        return any(each.topology and each.topology.slices for want in self._wants for each in want.groups)

    def placements(self) -> dict[str, Placement] | None:
        for on_nodes, times in self._moves.values():
            self._free = self._flavor_nodes.moved(self._free, on_nodes * abs(times), times, shared=False)
        self._moves.clear()
        found = self._flavor_nodes.place(self._free, self._wants)
        # One plain group is placed whenever it can be, so it has room while these domains are left alone.
        # That is not so for several, which are placed greedily.
        if found is not None and len(found) == 1 and not self._has_slices():
            self._in_use = {each.values[-1] for placement in found.values() for each in placement.domains}
        return found


def _domains(on_nodes: tuple[PlacedPods, ...]) -> list[str]:
    return [each.values[-1] for placed in on_nodes for each in placed.placement.domains]
