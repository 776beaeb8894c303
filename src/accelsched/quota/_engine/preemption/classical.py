"""The classical search for victims.

Candidates come in three classes, tried in this order, the already evicted of each class before all others:

1. other queues' workloads, under ancestors at which the preemptor has the *advantage*: its side could hold
   the demand within its own quota;
2. other queues' workloads under the remaining, nearer ancestors;
3. the queue's own workloads.
"""

import math
from itertools import groupby
from typing import TypeAlias

from accelsched.quota._decisions import VictimReason
from accelsched.quota._engine.entry import Entry, Run, by_order
from accelsched.quota._engine.ledger import Charges, Usage, charge, fits, is_over, lender
from accelsched.quota._engine.preemption.candidates import (
    Found,
    Needed,
    Snapshot,
    Victims,
    give_back,
    preempts_while_borrowing_below,
    reclaims_below,
    within_nominal,
)
from accelsched.quota._engine.topology import NodeTrial
from accelsched.quota._engine.tree import Cell, Queue, ResourceNode

_Class: TypeAlias = tuple[list[Run], int]
_ADVANTAGE, _NO_ADVANTAGE, _OWN = range(3)


def is_futile(snapshot: Snapshot, entry: Entry, demand: Charges) -> bool:
    """A quick test for the usual reason why a search fails.

    The head has nothing to preempt in its own queue, and must borrow from the whole tree, which it may not
    do by preempting.
    """
    queue = entry.queue
    has_own = snapshot.by_queue[queue.slot].may_hold_below(entry.priority + queue.preempts_newer)
    if has_own or queue.preemption.borrow_within_cohort != "Never":
        return False
    for cell, amount in demand:  # noqa: SIM110 (a generator would double the cost of a hot test)
        if lender(snapshot.usage, cell, amount).parent is None:
            return True
    return False


def without_ample(usage: Usage, demand: Charges) -> Charges:
    """A demand, less what is within quota all the way up. That bears on no step of a search.

    What is left is often the one resource for which victims were sought to rank its flavor.
    """
    scarce: Charges = ()
    cell: Cell | None
    for each in demand:
        cell, amount = each
        while cell is not None and usage[cell.index] + amount <= cell.quota:
            cell = cell.parent
        if cell is not None:
            scarce += (each,)
    return scarce


def search_classical(
    snapshot: Snapshot, entry: Entry, needed: Needed, mask: int, demand: Charges, nodes: NodeTrial | None
) -> Found | None:
    queue, usage = entry.queue, snapshot.usage
    own = snapshot.own_candidates(entry, mask)
    if queue.parent is None or queue.preemption.reclaim_within_cohort == "Never":
        return _attempt(usage, queue, [(own, _OWN)], needed, demand, nodes, -math.inf, True) if own else None

    below = preempts_while_borrowing_below(entry)
    restricted = below == -math.inf
    depth = _advantage_depth(usage, queue, demand)
    far = _pool(snapshot, entry, needed, mask, 0, depth) if depth else []
    near: list[Run] = []
    orders: tuple[bool, ...] = (True,)
    # Only the queue's own workloads can make way within its nominal quota.
    could_avoid_borrowing = bool(own) or depth == len(queue.lineage) - 1
    if not restricted or (could_avoid_borrowing and not _at_nominal(usage, needed)):
        near = _pool(snapshot, entry, needed, mask, depth, len(queue.lineage) - 1)
        if could_avoid_borrowing and far and any(run.queue is not queue for run in far):
            orders = (True, False)
        elif could_avoid_borrowing and near and any(run.queue is not queue for run in near):
            orders = (False, True) if restricted else (True, False)
    if not (far or near or own):
        return None
    classes = [each for each in ((far, _ADVANTAGE), (near, _NO_ADVANTAGE), (own, _OWN)) if each[0]]
    if any(runs[0].evicted for runs, _ in classes):
        classes = [
            ([r for r in runs if r.evicted is flag], kind) for flag in (True, False) for runs, kind in classes
        ]
    for may_borrow in orders:
        if found := _attempt(usage, queue, classes, needed, demand, nodes, below, may_borrow):
            return found
    return None


def _at_nominal(usage: Usage, needed: Needed) -> bool:
    for cell in needed:  # noqa: SIM110 (a generator would double the cost of a hot test)
        if usage[cell.index] >= cell.quota:
            return True
    return False


def _advantage_depth(usage: Usage, queue: Queue, demand: Charges) -> int:
    """The depth of the lowest node, from the queue up, that holds the whole demand; the root's is 0."""
    lowest = 1 << (len(queue.lineage) - 1)
    depths = 2 * lowest - 1  # A bit for each depth that may hold it.
    for cell, amount in demand:
        bit = lowest
        while (parent := cell.parent) is not None:
            used = usage[cell.index]
            if used + amount > cell.quota:
                depths &= ~bit
            if cell.kept > used:
                amount = max(0, amount - (cell.kept - used))
            cell, bit = parent, bit >> 1
    return depths.bit_length() - 1


def _pool(snapshot: Snapshot, entry: Entry, needed: Needed, mask: int, start: int, stop: int) -> list[Run]:
    """The candidates, in order, in the other branches of the ancestors at depths `start` up to `stop`.

    Sibling queues share a pool, so it can include workloads of the preemptor's own queue.
    """
    queue, below = entry.queue, reclaims_below(entry)
    key = (queue.parent, start, stop, mask, below)
    pool = snapshot.pools.get(key)
    if pool is None:
        pool = snapshot.pools[key] = []
        for depth in range(start, stop):
            branch: ResourceNode | None = queue.lineage[depth + 1]
            without = None if branch is queue else branch
            for each in snapshot.borrowers(queue.lineage[depth], needed, without=without):
                pool += snapshot.by_queue[each.slot].holding(mask, below)
        if snapshot.tree.by_usage:
            # Usage orders only the workloads of one queue. They share out the places that they have anyway.
            places = sorted(pool, key=by_order)
            turns = {each: iter(list(runs)) for each, runs in groupby(pool, lambda run: run.queue)}
            pool[:] = [next(turns[run.queue]) for run in places]
        else:
            pool.sort(key=by_order)
    return pool


def _attempt(
    start: Usage,
    queue: Queue,
    classes: list[_Class],
    needed: Needed,
    demand: Charges,
    nodes: NodeTrial | None,
    below: float,
    may_borrow: bool,
) -> Found | None:
    """Remove candidates in order until the demand fits."""
    usage = start.copy()
    victims: Victims = []
    has_room = False
    if nodes is not None:
        nodes.restart()
    for runs, kind in classes:
        for run in runs:
            reason: VictimReason = "InClusterQueue"
            if kind != _OWN:
                while_borrowing = kind == _NO_ADVANTAGE and run.priority < below
                # Once only the queue's own nominal quota is in the way, any further victim from
                # another queue would be given back. A class is in order of priority, so the first
                # candidate that is barred to a borrower is followed by no other kind.
                barred = may_borrow and kind == _NO_ADVANTAGE and not while_borrowing
                if barred and queue.tree.by_usage:  # Then usage comes before priority.
                    continue
                if barred or (has_room and nodes is None):
                    break
                if run.queue is queue or not _still_borrows(usage, run.queue, queue.lineage, needed):
                    continue
                reason = "InCohortReclaimWhileBorrowing" if while_borrowing else "InCohortReclamation"
            charge(usage, run.booking.charges, -1)
            victims.append((run, reason))
            if nodes is not None:
                nodes.remove(run.booking.on_nodes)
            has_room = has_room or fits(usage, demand)
            has_quota = has_room and (may_borrow or within_nominal(usage, demand))
            if has_quota and (nodes is None or nodes.placements() is not None):
                return give_back(victims, usage, demand, nodes, may_borrow=may_borrow)
    return None


def _still_borrows(
    usage: Usage, node: ResourceNode | None, lineage: tuple[ResourceNode, ...], needed: Needed
) -> bool:
    """Whether a queue, and each cohort above it that the preemptor is not in, borrows a needed pair."""
    while node is not None and node not in lineage:
        if not is_over(usage, node, needed):
            return False
        node = node.parent
    return True
