"""The nodes behind topology flavors. A cluster without such flavors, or without nodes, has no site."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from accelsched.gang import Node, NodeTree, Placement, PodShape, TaskGroup, Topology
from accelsched.gang._placement.nodes import HOSTNAME
from accelsched.gang._placement.place import try_place, why_unplaced
from accelsched.quota._config import Flavor
from accelsched.quota._reasons import NoRoom

Floor: TypeAlias = Mapping[str, NodeTree]
"""What is free on each topology flavor's nodes. It is replaced, never changed."""


class Want(NamedTuple):
    """Groups to be placed on one flavor."""

    flavor: Flavor
    groups: tuple[TaskGroup, ...]


class Spot(NamedTuple):
    """Where one group's pods are."""

    flavor: str
    pod: PodShape
    placement: Placement


class Site:
    """Each topology flavor's nodes, and which flavors share hosts.

    Attributes:
        empty: The floor with no workload on it.
    """

    __slots__ = ("_by_host", "_on_host", "empty")

    def __init__(self, flavors: Iterable[tuple[Flavor, Topology]], nodes: Iterable[Node]) -> None:
        self.empty: dict[str, NodeTree] = {}
        self._by_host: set[str] = set()
        self._on_host: dict[str, tuple[str, ...]] = {}
        for flavor, topology in flavors:
            own = [node for node in nodes if flavor.node_labels.items() <= node.labels.items()]
            self.empty[flavor.name] = NodeTree(topology.levels, own)
            if topology.levels[-1] == HOSTNAME:
                self._by_host.add(flavor.name)
                for host in {node.labels[HOSTNAME] for node in own if HOSTNAME in node.labels}:
                    self._on_host[host] = (*self._on_host.get(host, ()), flavor.name)

    def touched(self, spot: Spot) -> set[str]:
        """The flavors on which pods take room: their own, and all that have one of their hosts now."""
        names = {spot.flavor}
        if len(self._by_host) > 1 and spot.flavor in self._by_host:
            names.update(*{self._on_host.get(each.values[-1], ()) for each in spot.placement.domains})
        return names

    def moved(self, floor: Floor, spots: Iterable[Spot], sign: int, *, shared: bool) -> Floor:
        """Put pods on the floor, or with `sign` -1 take them off.

        Within a cycle and in a search for victims, Kueue counts pods only on their own flavor.
        """
        changed = dict(floor)
        for spot in spots:
            for name in self.touched(spot) if shared else (spot.flavor,):
                move = changed[name].occupy if sign > 0 else changed[name].free
                changed[name] = move(spot.pod, spot.placement)
        return changed

    def place(self, floor: Floor, wants: tuple[Want, ...]) -> dict[str, Placement] | None:
        """Every group's placement, or `None` if some group has none."""
        placements, _, failed = self._place(floor, wants)
        return None if failed else placements

    def why_not(self, floor: Floor, wants: tuple[Want, ...]) -> NoRoom | None:
        _, floor, failed = self._place(floor, wants)
        if failed is None:
            return None
        flavor, groups = failed
        return NoRoom(flavor.name, why_unplaced(floor[flavor.name], groups, flavor.tolerations))

    def _place(
        self, floor: Floor, wants: tuple[Want, ...]
    ) -> tuple[dict[str, Placement], Floor, Want | None]:
        placements: dict[str, Placement] = {}
        for want in wants:
            placed = try_place(floor[want.flavor.name], want.groups, want.flavor.tolerations)
            if placed is None:
                return placements, floor, want
            placements |= placed
            if want is not wants[-1]:
                floor = self.moved(floor, spots_of((want,), placed), 1, shared=True)
        return placements, floor, None


def spots_of(wants: Iterable[Want], placements: Mapping[str, Placement]) -> tuple[Spot, ...]:
    return tuple(
        Spot(flavor.name, each.pod, placements[each.name]) for flavor, groups in wants for each in groups
    )


class Clearing:
    """The floor during a search for victims, which must make room for `wants`."""

    __slots__ = ("_site", "_start", "_wants", "floor")

    def __init__(self, site: Site, floor: Floor, wants: tuple[Want, ...]) -> None:
        self._site, self._start, self._wants = site, floor, wants
        self.floor = floor

    def restart(self) -> None:
        self.floor = self._start

    def remove(self, spots: tuple[Spot, ...]) -> None:
        self.floor = self._site.moved(self.floor, spots, -1, shared=False)

    def spare(self, spots: tuple[Spot, ...]) -> bool:
        """Put pods back if there is still room then, and say whether there is."""
        floor = self._site.moved(self.floor, spots, 1, shared=False)
        if self._site.place(floor, self._wants) is None:
            return False
        self.floor = floor
        return True

    def placements(self) -> dict[str, Placement] | None:
        return self._site.place(self.floor, self._wants)

    def fits(self) -> bool:
        return self.placements() is not None
