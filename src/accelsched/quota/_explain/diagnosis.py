"""Work out the reasons why a head got nothing."""

from collections.abc import Iterator, Sequence

from accelsched.quota._decisions import KueueCode
from accelsched.quota._engine.assignment.assign import Head, assign
from accelsched.quota._engine.assignment.flavor_scan import (
    FIT,
    NO_CANDIDATES,
    choose_flavor,
    may_preempt_for,
    preempting_for,
)
from accelsched.quota._engine.assignment.plan import Scan, totals
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.ledger import charge, room
from accelsched.quota._engine.line import Positions
from accelsched.quota._engine.preemption.candidates import Round, reclaims_below
from accelsched.quota._engine.tree import Cell
from accelsched.quota._explain.shortage import Shortages
from accelsched.quota._reasons import NoPreemption, Obstacle, Reason

_BY_SEVERITY: tuple[KueueCode, ...] = ("WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor")
_MAX_NAMED = 3


class Diagnosis:
    """Finds what fails in `round`, which may be the tree emptied. What is available is read from `actual`."""

    def __init__(self, round: Round, actual: Round) -> None:
        self.round = round
        self._shortages = Shortages(actual.tree, actual.usage)

    def no_fit_code(self, head: Head) -> KueueCode:
        """The worst, over the failed scans, of the mildest over each one's flavors."""
        scans, taken, severity = head.plan.scans, totals(head.picks), 0
        if len(head.picks) == len(scans):
            return "NoMatchingFlavor" if head.booking.faults else "TopologyPlacementFailed"
        for index in range(len(head.picks), len(scans)):
            scan, start = scans[index], head.started[index] if head.started else 0
            if scan.unit != scans[len(head.picks)].unit:
                break
            if choose_flavor(self.round, head.entry, scan, start, taken) is None:
                too_large = [
                    any(amount + taken.get(cell, 0) > cell.potential for cell, amount in option.charges)
                    for option in scan.options
                    if option.position >= start
                ]
                severity = max(severity, min(too_large, default=2))
        return _BY_SEVERITY[severity]

    def reasons(self, entry: Entry) -> tuple[Reason, ...]:
        """What is wrong with each flavor, at the least pod count, over all scans until they start again."""
        plan = entry.plan.smallest()
        reasons: list[Reason] = []
        started: Positions = ()
        seen: set[Positions] = set()
        while started not in seen:
            seen.add(started)
            head = assign(self.round, entry, plan, started)
            reasons += self._of_quota(head)
            reasons += self._of_nodes(head)
            started = head.resume
        return tuple(reasons if len(seen) == 1 else dict.fromkeys(reasons))

    def _of_quota(self, head: Head) -> Iterator[Reason]:
        scans = head.plan.scans
        for index, scan in enumerate(scans):
            if index > len(head.picks) and scan.unit != scans[len(head.picks)].unit:
                return
            taken = totals(
                tuple(pick for pick, each in zip(head.picks, scans, strict=False) if each.unit < scan.unit)
            )
            choice = choose_flavor(
                self.round, head.entry, scan, head.started[index] if head.started else 0, taken
            )
            if choice is None or choice[1] != FIT:
                yield from scan.refusals
                yield from self._lacking(head, scan, taken)

    def _lacking(self, head: Head, scan: Scan, taken: dict[Cell, int]) -> Iterator[Reason]:
        unit = head.plan.demand.units[scan.unit]
        for option in scan.options:
            for cell, amount in option.charges:
                asked = amount + taken.get(cell, 0)
                if asked > max(0, room(self.round.usage, cell)):
                    why = self._why_no_preemption(head.entry, cell, asked)
                    yield self._shortages.of(unit.name, unit.pods, cell, asked, why)

    def _of_nodes(self, head: Head) -> Iterator[Reason]:
        booking, site = head.plan.booking(head.picks, head.level), self.round.tree.site
        yield from booking.faults
        if site and (reason := site.why_not(self.round.floor, booking.wants)):
            yield reason

    def _why_no_preemption(self, entry: Entry, cell: Cell, asked: int) -> NoPreemption | None:
        round, queue, policy = self.round, entry.queue, entry.queue.preemption
        if asked > cell.potential:
            return None
        if policy.within_queue == policy.reclaim_within_cohort == "Never":
            return "disabled"
        if not may_preempt_for(round, entry, cell, asked):
            return "must-borrow"
        if preempting_for(round, entry, cell, asked)[0] != NO_CANDIDATES:
            return "other-resource"
        if policy.reclaim_within_cohort == "Never" or not any(
            other is not queue and round.lines[other.slot].holding(cell.bit, reclaims_below(entry))
            for other in round.over_quota((cell,), cell.bit)
        ):
            return "not-enough" if round.own_candidates(entry, cell.bit) else "no-candidates"
        if round.fair:
            return "fair-shares"
        must_borrow = round.usage[cell.index] + asked > cell.quota and policy.borrow_within_cohort == "Never"
        return "must-borrow" if must_borrow else "not-enough"

    def clash(self, head: Head, rivals: Sequence[Head]) -> tuple[Reason, ...]:
        """Why a head that had its flavors and victims was dropped: an earlier head, or a quirk of Kueue's."""
        if head.outcome == "OverlappingVictims":
            taken = {run for each in rivals if each.outcome == "Preempting" for run, _ in each.victims}
            return tuple(Obstacle("overlapping-victims", run.key) for run, _ in head.victims if run in taken)
        if head.outcome == "NoLongerFits" and (quirks := tuple(self._quirks(head))):
            return quirks
        booked = ("Admitted", "Preempting", "PreemptionNoCandidates")
        bookers = [each.entry.key for each in rivals if each.outcome in booked and _compete(each, head)]
        return (Obstacle("no-longer-fits", ", ".join(bookers[-_MAX_NAMED:]) or "another workload"),)

    def _quirks(self, head: Head) -> Iterator[Reason]:
        """What would not fit even with no other head in the cycle."""
        usage, demand = self.round.usage.copy(), head.plan.demand
        for run, _ in head.victims:
            charge(usage, run.booking.charges, -1)
        name = "+".join(unit.name for unit in demand.units)
        quirk: NoPreemption = "pods-not-searched" if head.victims else "masked"
        for cell, amount in head.booking.charges:
            if amount > max(0, room(usage, cell)):
                yield self._shortages.of(name, sum(demand.counts), cell, amount, quirk)


def _compete(one: Head, other: Head) -> bool:
    """Whether the first has booked quota of the other's pairs, or nodes of its flavors."""
    flavors = {option.flavor for option in other.picks}
    return bool(one.booking.mask & other.booking.mask) or any(
        spot.flavor in flavors for spot in one.booking.spots
    )
