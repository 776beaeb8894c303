"""Choose flavors, victims and a pod count for one head, against the state at the start of the cycle."""

from typing import Literal, TypeAlias

from accelsched.quota._booking import Booking
from accelsched.quota._candidates import Found, Needed, Round, Victims
from accelsched.quota._classical import search_classical
from accelsched.quota._decisions import Cause
from accelsched.quota._entry import Entry
from accelsched.quota._fair import search_fair
from accelsched.quota._ledger import Charges, lender, room
from accelsched.quota._line import Positions
from accelsched.quota._plan import Option, Plan, Scan, totals
from accelsched.quota._site import Clearing
from accelsched.quota._tree import MAX_DEPTH, Cell

Outcome: TypeAlias = Literal["Admitted", "Preempting", "Doubted"] | Cause

NO_FIT, NO_CANDIDATES, PREEMPT, RECLAIM, FIT = range(5)

# A (mode, level) ranks as its mode's worth less the level times a cost; the higher the better. No
# candidates is always worst. Above that, either the mode or the level comes first.
_STEP = 4 * MAX_DEPTH
_WORTH = (0, -(_STEP**3), 0, _STEP, 2 * _STEP)
_LEVEL_COST = {None: 1, "BorrowingOverPreemption": 1, "PreemptionOverBorrowing": 3 * _STEP}

Choice: TypeAlias = tuple[Option, int, int, Needed, int]
"""The flavor, its mode, its resources' greatest level, the cells that lack room, and where to resume."""


class Head:
    """A workload's turn in a cycle.

    Attributes:
        outcome: What it is in for. The cycle can still change that to `OverlappingVictims` or `NoLongerFits`.
        booking: For `NoFit`, what the groups before the one that failed would get.
        picks: The options behind the booking.
        started: Where its scans started.
        resume: Where they resume next time.
    """

    __slots__ = ("booking", "entry", "level", "outcome", "picks", "plan", "resume", "started", "victims")

    def __init__(
        self,
        entry: Entry,
        plan: Plan,
        outcome: Outcome,
        picks: tuple[Option, ...],
        level: int,
        started: Positions,
        resume: Positions,
    ) -> None:
        self.entry, self.plan, self.outcome = entry, plan, outcome
        self.picks, self.level, self.started, self.resume = picks, level, started, resume
        self.booking: Booking = plan.booking(picks, level)
        self.victims: Victims | tuple[()] = ()

    @property
    def is_granted(self) -> bool:
        return self.outcome in ("Admitted", "Preempting")


def nominate(round: Round, entry: Entry, plan: Plan, started: Positions) -> Head:
    """The full size if it fits or can preempt; else the largest size that bisection finds."""
    head = assign(round, entry, plan, started)
    if not plan.demand.slack or head.is_granted:
        return head
    low, high = 0, plan.demand.slack + 1
    while low < high:
        cut = (low + high) // 2
        smaller = assign(round, entry, plan.shrunk(cut), started)
        if smaller.is_granted:
            head, high = smaller, cut
        else:
            low = cut + 1
    return head


def assign(round: Round, entry: Entry, plan: Plan, started: Positions) -> Head:
    """One pass over the task groups, at the plan's size."""
    scans = plan.scans
    picks: tuple[Option, ...] = ()
    resume: Positions = ()
    needed: Needed = ()
    taken: dict[Cell, int] = {}
    level, fit, unit, before = 0, True, 0, (0, 0)
    for scan in scans:
        if scan.unit != unit:
            unit, before = scan.unit, (len(picks), level)
            taken = totals(picks)
        choice = choose_flavor(round, entry, scan, started[len(picks)] if started else 0, taken)
        if choice is None:
            done, level = before
            resume = resume[:done] + (0,) * (len(scans) - done) if any(resume[:done]) else ()
            return Head(entry, plan, "NoFit", picks[:done], level, started, resume)
        option, mode, its_level, lacking, following = choice
        picks += (option,)
        resume += (following,)
        needed += lacking
        if its_level > level:
            level = its_level
        if mode != FIT:
            fit = False
    head = Head(entry, plan, "Admitted", picks, level, started, resume if any(resume) else ())
    if head.booking.wants or head.booking.faults:
        return _place(round, head, fit, needed)
    if not fit:
        found = search(round, entry, needed, head.booking.demand)
        if found is None:
            head.outcome = "PreemptionNoCandidates"
        else:
            head.outcome, head.victims = "Preempting", found.victims
    return head


def _place(round: Round, head: Head, has_quota: bool, needed: Needed) -> Head:
    """Flavors were chosen on quota alone. Now find nodes, preempting for them if need be."""
    site, booking = round.tree.site, head.booking
    if site is None or booking.faults:
        head.outcome = "NoFit"
    elif has_quota and (placements := site.place(round.floor, booking.wants)):
        head.booking = booking.placed(placements)
    elif not (placements := site.place(site.empty, booking.wants)):
        head.outcome = "NoFit"
    else:
        placed = (group for group in booking.assignment.groups if group.name in placements)
        contested = [
            head.entry.queue.cells[flavor, name] for each in placed for name, flavor in each.flavors.items()
        ]
        nodes = Clearing(site, round.floor, booking.wants)
        found = search(round, head.entry, (*needed, *contested), booking.demand, nodes)
        head.outcome = "Preempting" if found else "PreemptionNoCandidates"
        head.victims = found.victims if found else ()
        head.booking = booking.placed((nodes.placements() if found else None) or placements)
    return head


def choose_flavor(
    round: Round, entry: Entry, scan: Scan, start: int, taken: dict[Cell, int]
) -> Choice | None:
    """The flavor that stops the scan; failing that, the best, the earliest among equals."""
    usage, policy = round.usage, entry.queue.spec.fungibility
    level_cost = _LEVEL_COST[policy.preference]
    best, best_rank = None, 0
    for option in scan.options:
        if option.position < start:
            continue
        rank, mode, level, top_level = _WORTH[FIT], FIT, 0, 0
        lacking: Needed = ()
        for cell, amount in option.charges:
            if taken:
                amount += taken.get(cell, 0)
            if amount and amount > room(usage, cell):
                its_mode, its_level = without_room(round, entry, cell, amount)
                if its_mode == NO_FIT:
                    break
                lacking += (cell,)
            elif usage[cell.index] + amount <= cell.quota:
                continue
            else:
                its_mode, its_level = FIT, lender(usage, cell, amount).node.height
            if its_level > top_level:
                top_level = its_level
            if (its_rank := _WORTH[its_mode] - its_level * level_cost) < rank:
                rank, mode, level = its_rank, its_mode, its_level
        else:
            if (mode == FIT or (mode != NO_CANDIDATES and policy.when_can_preempt == "MayStopSearch")) and (
                not level or policy.when_can_borrow == "MayStopSearch"
            ):
                return option, mode, top_level, lacking, option.following
            if best is None or rank > best_rank:
                best, best_rank = (option, mode, top_level, lacking, 0), rank
    return best


def without_room(round: Round, entry: Entry, cell: Cell, amount: int) -> tuple[int, int]:
    """The mode and level of an amount that does not fit as things stand."""
    if amount > cell.potential:
        return NO_FIT, 0
    queue = entry.queue
    source = lender(round.usage, cell, amount)
    if amount > cell.quota and source.parent is None:
        policy = queue.preemption
        if policy.borrow_within_cohort == "Never" and not (
            round.fair and policy.reclaim_within_cohort != "Never"
        ):
            return NO_FIT, 0
    found = search(round, entry, (cell,), ((cell, amount),))
    if found is None:
        return NO_CANDIDATES, source.node.height
    level = lender(found.usage, cell, amount).node.height
    for run, _ in found.victims:
        if run.queue is queue:
            return PREEMPT, level
    return RECLAIM, level


def search(
    round: Round, entry: Entry, needed: Needed, demand: Charges, nodes: Clearing | None = None
) -> Found | None:
    """Victims that hold a needed pair and whose going makes room for the demand, on the nodes too."""
    key = (entry, needed, demand, nodes)
    if key not in round.found:
        mask = 0
        for cell in needed:
            mask |= cell.bit
        method = search_fair if round.fair else search_classical
        round.found[key] = method(round, entry, needed, mask, demand, nodes)
    return round.found[key]
