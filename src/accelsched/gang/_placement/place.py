"""All-or-nothing placement of a gang, as Kueue's topology-aware scheduling decides it."""

from collections.abc import Iterable, Sequence

import attrs

from accelsched.errors import refuse
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import Gang, TaskGroup
from accelsched.gang._placement.nodes import HOSTNAME, Domain, Placement
from accelsched.gang._placement.results import Placed, Unplaced
from accelsched.gang._placement.room import shortfall
from accelsched.gang._placement.scores import scorer_for
from accelsched.gang._placement.search import search
from accelsched.gang._placement.tree import NodeTree
from accelsched.gang._placement.units import Unit, check_placeable, units


def place(tree: NodeTree, gang: Gang, *, tolerations: Iterable[Toleration] = ()) -> Placed | Unplaced:
    """Find nodes for every pod of the gang, or say why there are none. The tree does not change.

    Task groups are placed in order, each beside those before it, and as in Kueue none is moved to make
    room for a later one. A group with no topology request may go anywhere.

    >>> from accelsched.gang import Node
    >>> tree = NodeTree(["rack"], [Node("a", {"cpu": 4}, labels={"rack": "r1"})])
    >>> place(tree, Gang.of({"cpu": 2}, 2)).placements["main"].domains
    (Domain(values=('r1',), count=2),)
    >>> print(place(tree, Gang.of({"cpu": 2}, 3)))
    main needs room for 3 pods, but the nodes hold 2. It would not fit even on empty nodes

    Args:
        tree: The nodes.
        gang: The pods, at their full counts.
        tolerations: Added to those of every pod, as a ResourceFlavor's are.

    Raises:
        InvalidInputError: A slice size does not divide its count, or a leader's group is ill formed.
    """
    refuse(check_placeable(gang.groups))
    extra = tuple(tolerations)
    placements = try_place(tree, gang.groups, extra)
    return why_unplaced(tree, gang.groups, extra) if placements is None else Placed(placements, gang)


def try_place(
    tree: NodeTree, groups: Sequence[TaskGroup], tolerations: tuple[Toleration, ...] = ()
) -> dict[str, Placement] | None:
    """Place groups that pass `check_placeable`, and spend nothing on reasons. Empty groups get no entry."""
    placements, _, failed = _place_units(tree, groups, tolerations)
    return None if failed else placements


def why_unplaced(
    tree: NodeTree, groups: Sequence[TaskGroup], tolerations: tuple[Toleration, ...] = ()
) -> Unplaced:
    """Explain the groups that `try_place` could not place."""
    _, beside, failed = _place_units(tree, groups, tolerations)
    assert failed
    emptied = try_place(tree.emptied(), groups, tolerations) is not None
    bare = emptied or try_place(tree._bare(), groups, tolerations) is not None
    return attrs.evolve(shortfall(beside, failed, tolerations), fits_if_emptied=emptied, fits_if_bare=bare)


def _place_units(
    tree: NodeTree, groups: Sequence[TaskGroup], tolerations: tuple[Toleration, ...]
) -> tuple[dict[str, Placement], NodeTree, Unit | None]:
    """The placements made, the tree that the last unit saw, and that unit if it failed."""
    placements: dict[str, Placement] = {}
    earlier: tuple[TaskGroup, ...] = ()
    for unit in units(groups):
        for group in earlier:
            tree = tree.occupy(group.pod, placements[group.name])
        found = _place_unit(tree, unit, tolerations)
        if found is None:
            return placements, tree, unit
        placements |= found
        earlier = unit.groups
    return placements, tree, None


def _place_unit(
    tree: NodeTree, unit: Unit, tolerations: tuple[Toleration, ...]
) -> dict[str, Placement] | None:
    fleet = tree._fleet
    if not fleet.nodes or unit.misfit(fleet.levels):
        return None
    depths = dict(zip(fleet.levels, fleet.depths, strict=True))
    choice = search(tree._root, depths, scorer_for(fleet, unit, tolerations), unit)
    if choice is None:
        return None
    levels, keys = (HOSTNAME,) if fleet.by_host else fleet.levels, fleet.keys
    found = {}
    if unit.leader and choice.host:
        found[unit.leader.name] = Placement(levels, [Domain(keys[choice.host[2]], 1)])
    taken = sorted([(spot[2], count) for spot, count in choice.shares if count])
    found[unit.workers.name] = Placement(levels, [Domain(keys[leaf], count) for leaf, count in taken])
    return found
