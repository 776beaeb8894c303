"""Work out the reasons why a head got nothing."""

from collections.abc import Iterator, Sequence
from functools import partial

from accelsched.quota._decisions import KueueCode
from accelsched.quota._engine.assignment import flavor_scan
from accelsched.quota._engine.assignment.assign import Head, assign
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.ledger import charge, room
from accelsched.quota._engine.plans.open_flavors import RESTARTS
from accelsched.quota._engine.plans.plan import Scan, totals
from accelsched.quota._engine.preemption.candidates import Snapshot, reclaims_below
from accelsched.quota._engine.queue_state import Positions
from accelsched.quota._engine.tree import Cell
from accelsched.quota._explain.protection import protections
from accelsched.quota._explain.shortage import Shortages
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NoPreemption, Reason

_BY_SEVERITY: tuple[KueueCode, ...] = ("WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor")
_MAX_NAMED = 3


class Diagnosis:
    """Finds what fails in `snapshot`, which may be the emptied tree. Amounts come from `actual`."""

    def __init__(self, snapshot: Snapshot, actual: Snapshot) -> None:
        self.snapshot = snapshot
        self._shortages = Shortages(actual.tree, actual.usage)

    def no_fit_code(self, head: Head) -> KueueCode:
        """Kueue's reason for a NoFit.

        A resource group with no usable flavor gets the mildest reason among its flavors. The workload gets
        the most severe reason among such groups.
        """
        scans, taken, severity = head.plan.scans, totals(head.picks), 0
        if len(head.picks) == len(scans):
            return "NoMatchingFlavor" if head.booking.faults else "TopologyPlacementFailed"
        for index in range(len(head.picks), len(scans)):
            scan, start = scans[index], head.started[index] if head.started else 0
            if scan.pod_set != scans[len(head.picks)].pod_set:
                break
            if flavor_scan.choose_flavor(self.snapshot, head.entry, scan, start, taken) is None:
                too_large = [
                    any(amount + taken.get(cell, 0) > cell.potential for cell, amount in option.charges)
                    for option in scan.options
                    if option.position >= start
                ]
                severity = max(severity, min(too_large, default=2))
        return _BY_SEVERITY[severity]

    def reasons(self, entry: Entry) -> tuple[Reason, ...]:
        """Why each flavor fails the workload at its least size, over as many tries as reach them all."""
        plan = entry.plan.smallest()
        reasons: list[Reason] = []
        started: Positions = ()
        seen: set[Positions] = set()
        while started not in seen:
            seen.add(started)
            head = assign(self.snapshot, entry, plan, started)
            reasons += self._of_quota(head)
            reasons += self._of_nodes(head)
            reasons += _never_moving_on(head)
            started = head.resume
        return tuple(reasons if len(seen) == 1 else dict.fromkeys(reasons))

    def _of_quota(self, head: Head) -> Iterator[Reason]:
        scans = head.plan.scans
        for index, scan in enumerate(scans):
            if index > len(head.picks) and scan.pod_set != scans[len(head.picks)].pod_set:
                return
            earlier = sum(each.pod_set < scan.pod_set for each in scans)
            taken, start = totals(head.picks[:earlier]), head.started[index] if head.started else 0
            choice = flavor_scan.choose_flavor(self.snapshot, head.entry, scan, start, taken)
            if choice is None or choice[1] != flavor_scan.FIT:
                yield from scan.refusals
                yield from self._lacking(head, scan, taken)

    def _lacking(self, head: Head, scan: Scan, taken: dict[Cell, int]) -> Iterator[Reason]:
        pod_set = head.plan.demand.pod_sets[scan.pod_set]
        for option in scan.options:
            for cell, amount in option.charges:
                asked = amount + taken.get(cell, 0)
                if asked > max(0, room(self.snapshot.usage, cell)):
                    why = self._why_no_preemption(head.entry, cell, asked)
                    find = partial(protections, self.snapshot, head.entry, cell, asked, why)
                    yield self._shortages.of(
                        pod_set.name, pod_set.pods, cell, asked, why, earlier=asked - amount, protections=find
                    )

    def _of_nodes(self, head: Head) -> Iterator[Reason]:
        booking, flavor_nodes = head.plan.booking(head.picks, head.level), self.snapshot.tree.flavor_nodes
        yield from booking.faults
        if flavor_nodes and (reason := flavor_nodes.why_not(self.snapshot.free, booking.wants)):
            yield reason

    def _why_no_preemption(self, entry: Entry, cell: Cell, asked: int) -> NoPreemption | None:
        snapshot, queue, policy = self.snapshot, entry.queue, entry.queue.preemption
        if asked > cell.potential:
            return None
        if policy.within_queue == policy.reclaim_within_cohort == "Never":
            return "disabled"
        if not flavor_scan.may_preempt_for(snapshot, entry, cell, asked):
            return "must-borrow"
        if flavor_scan.preempting_for(snapshot, entry, cell, asked)[0] != flavor_scan.NO_CANDIDATES:
            return "other-resource"
        if policy.reclaim_within_cohort == "Never" or not any(
            other is not queue and snapshot.by_queue[other.slot].holding(cell.bit, reclaims_below(entry))
            for other in snapshot.over_quota((cell,), cell.bit)
        ):
            return "not-enough" if snapshot.own_candidates(entry, cell.bit) else "no-candidates"
        if snapshot.fair:
            return "fair-shares"
        must_borrow = (
            snapshot.usage[cell.index] + asked > cell.quota and policy.borrow_within_cohort == "Never"
        )
        return "must-borrow" if must_borrow else "not-enough"

    def clash(self, head: Head, rivals: Sequence[Head]) -> tuple[Reason, ...]:
        """Why a head was dropped after it got flavors and victims: an earlier head, or a Kueue quirk."""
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
        usage, demand = self.snapshot.usage.copy(), head.plan.demand
        for run, _ in head.victims:
            charge(usage, run.booking.charges, -1)
        name = "+".join(pod_set.name for pod_set in demand.pod_sets)
        quirk: NoPreemption = "pods-not-searched" if head.victims else "masked"
        for cell, amount in head.booking.charges:
            if amount > max(0, room(usage, cell)):
                yield self._shortages.of(name, sum(demand.counts), cell, amount, quirk)


def _never_moving_on(head: Head) -> Iterator[Reason]:
    demand = head.plan.demand
    for scan, pick, position in zip(head.plan.scans, head.picks, head.resume, strict=False):
        if position == RESTARTS and not head.is_granted:
            first = demand.gang.groups[demand.pod_sets[scan.pod_set].members[0]]
            yield Obstacle("first-flavor-only", pick.flavor, first.name)


def _compete(one: Head, other: Head) -> bool:
    """Whether the first has booked quota of the other's pairs, or nodes of its flavors."""
    flavors = {option.flavor for option in other.picks}
    return bool(one.booking.mask & other.booking.mask) or any(
        placed.flavor in flavors for placed in one.booking.on_nodes
    )
