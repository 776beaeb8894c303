"""Choose among the flavors of one resource group."""

import math
from typing import Literal, TypeAlias

from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.ledger import Charges, lender, room
from accelsched.quota._engine.plans.plan import Option, Scan
from accelsched.quota._engine.preemption.candidates import Found, Needed, Snapshot
from accelsched.quota._engine.preemption.classical import is_futile, search_classical, without_ample
from accelsched.quota._engine.preemption.fair import search_fair
from accelsched.quota._engine.topology import NodeTrial
from accelsched.quota._engine.tree import MAX_DEPTH, Cell

NO_CANDIDATES, PREEMPT, RECLAIM, FIT = range(4)

# A (mode, level) ranks as its mode's worth less the level times a cost; the higher the better. No
# candidates is always worst. Above that, either the mode or the level comes first.
_STEP = 4 * MAX_DEPTH
_WORTH = (-(_STEP**3), 0, _STEP, 2 * _STEP)
_LEVEL_COST = {None: 1, "BorrowingOverPreemption": 1, "PreemptionOverBorrowing": 3 * _STEP}

Choice: TypeAlias = tuple[Option, int, int, Needed, int]
"""The flavor, its mode, its resources' greatest level, the cells that lack room, and where to resume.

Callers can rely only on whether the mode is `FIT`.
"""


def choose_flavor(
    snapshot: Snapshot,
    entry: Entry,
    scan: Scan,
    start: int,
    taken: dict[Cell, int] | None,
    any_level: bool = False,
) -> Choice | None:
    """The first flavor from `start` that the fungibility policy stops at, or else the first of the best.

    `taken` has what earlier pod sets took. With `any_level`, the borrowing level of a flavor that lacks
    room may come out too low.
    """
    usage, policy = snapshot.usage, entry.queue.spec.fungibility
    contenders: list[tuple[Option, int, Charges]] = []
    for option in scan.options:
        if option.position < start:
            continue
        level = 0
        lacking: Charges = ()
        for cell, amount in option.charges:
            if taken:
                amount += taken.get(cell, 0)
            if amount > room(usage, cell) and amount:
                if not may_preempt_for(snapshot, entry, cell, amount):
                    break
                lacking += ((cell, amount),)
            elif usage[cell.index] + amount > cell.quota:
                height = lender(usage, cell, amount).node.height
                if height > level:
                    level = height
        else:
            if not lacking:
                if not level or policy.when_can_borrow == "MayStopSearch":
                    return option, FIT, level, (), option.following
            elif policy.when_can_preempt == "MayStopSearch":
                _, mode, its_level, level = _ranked(snapshot, entry, level, lacking, -math.inf)
                if mode != NO_CANDIDATES and (not its_level or policy.when_can_borrow == "MayStopSearch"):
                    return option, mode, level, _cells(lacking), option.following
            contenders.append((option, level, lacking))
    if len(contenders) == 1 and policy.preference != "PreemptionOverBorrowing":
        # There is nothing to rank. Victims are sought only where they might lower the borrowing level.
        [(option, level, lacking)] = contenders
        for cell, amount in () if any_level else lacking:
            if lender(usage, cell, amount).node.height > level:
                level = max(level, preempting_for(snapshot, entry, cell, amount)[1])
        return option, PREEMPT if lacking else FIT, level, _cells(lacking), 0
    # Victims are sought only now, since a later flavor with room would have made that needless.
    best, best_rank = None, 0
    for option, level, lacking in contenders:
        if lacking and best and best_rank >= _WORTH[RECLAIM]:
            continue  # No flavor that lacks room can rank higher.
        rank, mode, _, level = _ranked(snapshot, entry, level, lacking, best_rank if best else -math.inf)
        if best is None or rank > best_rank:
            best, best_rank = (option, mode, level, _cells(lacking), 0), rank
    return best


def _cells(charges: Charges) -> Needed:
    cells: Needed = ()
    for cell, _ in charges:  # There are so few that a comprehension is slower.
        cells += (cell,)
    return cells


def _ranked(
    snapshot: Snapshot, entry: Entry, level: int, lacking: Charges, to_beat: float
) -> tuple[int, int, int, int]:
    """A flavor's rank, the mode and level of its worst resource, and the greatest level of any.

    `level` is the greatest borrowing level among the resources that have room. No more victims are sought
    once the rank cannot exceed `to_beat`.
    """
    cost = _LEVEL_COST[entry.queue.spec.fungibility.preference]
    rank, mode, greatest = _WORTH[FIT] - level * cost, FIT, level
    for cell, amount in lacking:
        if rank <= to_beat:
            break
        if mode == NO_CANDIDATES and lender(snapshot.usage, cell, amount).node.height <= level:
            continue  # Victims could only lower its level, so it cannot make the flavor worse.
        its_mode, its_level = preempting_for(snapshot, entry, cell, amount)
        if its_level > greatest:
            greatest = its_level
        if (its_rank := _WORTH[its_mode] - its_level * cost) < rank:
            rank, mode, level = its_rank, its_mode, its_level
    return rank, mode, level, greatest


def may_preempt_for(snapshot: Snapshot, entry: Entry, cell: Cell, amount: int) -> bool:
    """Whether Kueue looks for victims at all, for an amount that lacks room."""
    if amount <= cell.quota:
        return True
    policy = entry.queue.preemption
    return amount <= cell.potential and (
        policy.borrow_within_cohort != "Never"
        or (bool(snapshot.fair) and policy.reclaim_within_cohort != "Never")
        or lender(snapshot.usage, cell, amount).parent is not None
    )


def preempting_for(snapshot: Snapshot, entry: Entry, cell: Cell, amount: int) -> tuple[int, int]:
    """Seek victims for one resource alone. Return the mode, and the borrowing level once they are gone."""
    found = search(snapshot, entry, (cell,), ((cell, amount),))
    if found is None:
        return NO_CANDIDATES, lender(snapshot.usage, cell, amount).node.height
    level = lender(found.usage, cell, amount).node.height
    for run, _ in found.victims:
        if run.queue is entry.queue:
            return PREEMPT, level
    return RECLAIM, level


def search(
    snapshot: Snapshot, entry: Entry, needed: Needed, demand: Charges, nodes: NodeTrial | None = None
) -> Found | None:
    """Victims that hold a needed pair and whose going makes room for the demand, on the nodes too."""
    if not snapshot.fair:
        if is_futile(snapshot, entry, demand):
            return None
        if len(demand) > 1:
            demand = without_ample(snapshot.usage, demand)
    key = (entry.priority, entry.queue.preempts_newer and entry.time, needed, demand, nodes)
    found: Found | Literal[False] | None = snapshot.found.get(key, False)
    if found is False:
        mask = 0
        for cell in needed:
            mask |= cell.bit
        method = search_fair if snapshot.fair else search_classical
        found = snapshot.found[key] = method(snapshot, entry, needed, mask, demand, nodes)
    return found
