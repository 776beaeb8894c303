"""All-or-nothing placement of a gang, as Kueue's topology-aware scheduling decides it."""

from collections.abc import Iterable, Sequence

import attrs

from accelsched.errors import refuse
from accelsched.gang._constraints import Toleration
from accelsched.gang._model import Gang, TaskGroup
from accelsched.gang._placement.groups import PodSetGroup, check_placeable, pod_set_groups
from accelsched.gang._placement.nodes import HOSTNAME, Domain, Placement
from accelsched.gang._placement.results import Placed, Unplaced
from accelsched.gang._placement.room import shortfall
from accelsched.gang._placement.scores import scorer_for
from accelsched.gang._placement.search import search
from accelsched.gang._placement.tree import NodeTree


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
    placements, _, failed = _place_in_order(tree, groups, tolerations)
    return None if failed else placements


def why_unplaced(
    tree: NodeTree, groups: Sequence[TaskGroup], tolerations: tuple[Toleration, ...] = ()
) -> Unplaced:
    """Explain the groups that `try_place` could not place."""
    _, beside, failed = _place_in_order(tree, groups, tolerations)
    assert failed
    emptied = try_place(tree.emptied(), groups, tolerations) is not None
    bare = emptied or try_place(tree._bare(), groups, tolerations) is not None
    return attrs.evolve(shortfall(beside, failed, tolerations), fits_if_emptied=emptied, fits_if_bare=bare)


def _place_in_order(
    tree: NodeTree, groups: Sequence[TaskGroup], tolerations: tuple[Toleration, ...]
) -> tuple[dict[str, Placement], NodeTree, PodSetGroup | None]:
    """Return the placements made, the tree as the last pod set group saw it, and that group if it failed."""
    placements: dict[str, Placement] = {}
    earlier: tuple[TaskGroup, ...] = ()
    for pod_sets in pod_set_groups(groups):
        for group in earlier:
            tree = tree.occupy(group.pod, placements[group.name])
        found = _place_group(tree, pod_sets, tolerations)
        if found is None:
            return placements, tree, pod_sets
        placements |= found
        earlier = pod_sets.groups
    return placements, tree, None


def _place_group(
    tree: NodeTree, pod_sets: PodSetGroup, tolerations: tuple[Toleration, ...]
) -> dict[str, Placement] | None:
    leaves = tree._leaves
    if not leaves.nodes or pod_sets.level_fault(leaves.levels):
        return None
    depths = dict(zip(leaves.levels, leaves.depths, strict=True))
    choice = search(tree._root, depths, scorer_for(leaves, pod_sets, tolerations), pod_sets)
    if choice is None:
        return None
    levels, keys = (HOSTNAME,) if leaves.by_host else leaves.levels, leaves.keys
    found = {}
    if pod_sets.leader and choice.host:
        found[pod_sets.leader.name] = Placement(levels, [Domain(keys[choice.host[2]], 1)])
    taken = sorted([(domain[2], count) for domain, count in choice.shares if count])
    found[pod_sets.workers.name] = Placement(levels, [Domain(keys[leaf], count) for leaf, count in taken])
    return found
