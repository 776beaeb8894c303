"""Usage that is above a limit at the start of a replay, and when it has drained."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal

import attrs

from accelsched.quota._cluster import Cluster
from accelsched.quota._engine.ledger import charge, room
from accelsched.quota._engine.tree import Cell, Pair, Queue, Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._replay.timeline import Holdings
from accelsched.resources import Quantity


@attrs.frozen
class Overrun:
    """A queue or cohort that starts with more than it may have. A lower limit evicts nobody.

    Attributes:
        excess: How much more it holds than the most that it could now be given.
        until: When it is first within that; `None` if it never is.
        lenders: The queues of its tree that cannot get all their nominal quota at the start without
            preempting. By `until` they have the excess back.
    """

    kind: Literal["queue", "cohort"]
    name: str
    flavor: str
    resource: str
    excess: Quantity
    until: float | None
    lenders: tuple[str, ...]


def overruns(cluster: Cluster, held: Holdings) -> Iterator[Overrun]:
    """Every overrun of the cluster. `held` is the usage over time in a replay that starts from it."""
    for tree, state in cluster._state.trees.items():
        over: dict[Pair, list[Cell]] = {}
        for node in (*tree.queues, *reversed(tree.cohorts.values())):
            for pair, cell in node.cells.items():
                if state.usage[cell.index] > cell.potential:
                    over.setdefault(pair, []).append(cell)
        for pair, cells in over.items():
            yield from _of_pair(state, pair, cells, _ends(tree, pair, cells, held))


def _of_pair(state: TreeState, pair: Pair, cells: list[Cell], ends: dict[Cell, float]) -> Iterator[Overrun]:
    """The overruns of `cells`, children first. A cohort's is left out if it equals that of a member."""
    usage = state.usage
    lenders = tuple(
        cell.node.name
        for cell in _queue_cells(state.tree, pair)
        if max(room(usage, cell), 0) < cell.quota - usage[cell.index]
    )
    told = set()
    for cell in cells:
        excess, until = usage[cell.index] - cell.potential, ends.get(cell)
        if (cell, excess, until) not in told:
            kind: Literal["queue", "cohort"] = "queue" if isinstance(cell.node, Queue) else "cohort"
            yield Overrun(kind, cell.node.name, *pair, Quantity.from_amount(pair[1], excess), until, lenders)
        told.add((cell.parent, excess, until))


def _queue_cells(tree: Tree, pair: Pair) -> list[Cell]:
    return [queue.cells[pair] for queue in tree.queues if pair in queue.cells]


def _ends(tree: Tree, pair: Pair, cells: list[Cell], held: Holdings) -> dict[Cell, float]:
    """When each of the cells is first within its limit."""
    events = [
        (time, cell, change)
        for cell in _queue_cells(tree, pair)
        if pair in held[cell.node.name]
        for time, change in held[cell.node.name][pair].changes.items()
        if time < math.inf
    ]
    usage, left = [0] * tree.size, set(cells)
    ends: dict[Cell, float] = {}
    for time, group in groupby(sorted(events, key=itemgetter(0)), itemgetter(0)):
        charges = tuple((cell, change) for _, cell, change in group)
        charge(usage, charges)
        for changed, _ in charges:
            for cell in left.intersection(node.cells[pair] for node in changed.node.lineage):
                if usage[cell.index] <= cell.potential:
                    ends[cell] = time
                    left.remove(cell)
        if not left:
            break
    return ends
