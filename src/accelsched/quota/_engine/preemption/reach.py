"""An upper bound on what a head can get of one pair, by room or by preemption, found without a search.

The bound may be too high, which only costs a search. It must never be too low.
"""

import math

from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.tree import Cell, Queue

_ROUNDING = 1e-9
"""Shares are floats, so a bound that comes from them is rounded up generously."""


def reach(snapshot: Snapshot, queue: Queue, cell: Cell, priority: int) -> float:
    """The most of a queue's cell that a head of this priority could get, in any search for victims.

    Without fair sharing, no admission raises it. Only quota that is given up does.
    """
    usage, policy = snapshot.usage, queue.preemption
    queued = snapshot.by_queue[queue.slot]
    below = -math.inf if policy.within_queue == "Never" else priority + queue.preempts_newer
    has_own = queued.may_hold_below(below)
    own = queued.held(cell, below) if has_own else 0
    used = usage[cell.index]
    room = cell.potential - used  # Each cohort on the way up can only lower this.
    reclaims = policy.reclaim_within_cohort != "Never"
    fair = reclaims and snapshot.fair
    if not snapshot.fair and policy.borrow_within_cohort != "Never":
        return room + own

    reclaimed: float = cell.quota - used + own if reclaims and used < cell.quota else 0
    searched_for = cell.quota  # See `may_preempt_for`.
    kept, level = 0, cell
    while (parent := level.parent) is not None:
        # To take from outside a queue or cohort, the head must fit within its quota or, under fair sharing,
        # leave it with no greater share than the branch that it takes from.
        spare = kept + level.quota - used
        if spare > searched_for:
            searched_for = spare
        if reclaims and room + own > reclaimed:
            most: float = spare
            if fair:
                if (allowed := snapshot.fair_borrowing.get((level, has_own))) is None:
                    allowed = _fair_borrowing(snapshot, level, has_own)
                    snapshot.fair_borrowing[level, has_own] = allowed
                most += own + allowed
            if most > reclaimed:
                reclaimed = min(most, room + own)
        if level.kept > used:
            kept += level.kept - used
        level, used = parent, usage[parent.index]
        if kept + level.potential - used < room:
            room = kept + level.potential - used
    most = room + own if room + own > reclaimed else reclaimed
    return most if fair or most <= searched_for else max(room, searched_for)


def _fair_borrowing(snapshot: Snapshot, cell: Cell, has_own: bool) -> float:
    """How much of a cell its queue or cohort may borrow before its share passes those of all its siblings.

    What it borrows of other pairs counts, unless the head has victims of its own that might lower that.
    """
    node, usage = cell.node, snapshot.usage
    rival = snapshot.rival_share(node)
    if rival is None or (not has_own and snapshot.share(node)[0] > rival):
        return -math.inf
    for resource, lendable, quotas in node.lendable:
        if resource == cell.pair[1] and lendable:
            allowed = rival * node.weight * lendable / 1000 * (1 + _ROUNDING) + cell.potential * _ROUNDING
            for index, quota in () if has_own else quotas:
                if index != cell.index and usage[index] > quota:
                    allowed -= usage[index] - quota
            return allowed
    return math.inf
