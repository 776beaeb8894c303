"""Turn the engine's outcomes into decisions with reasons. Nothing here runs unless someone asks why."""

from collections.abc import Iterator, Sequence
from typing import TypeVar, get_args

import attrs

from accelsched.quota._assign import (
    FIT,
    NO_CANDIDATES,
    NO_FIT,
    Head,
    assign,
    choose_flavor,
    totals,
    without_room,
)
from accelsched.quota._candidates import Round, holding, reclaims_below
from accelsched.quota._cycle import try_alone
from accelsched.quota._decisions import Admit, Cause, KueueCode, Never, Preempt, Unknown, Victim, Wait
from accelsched.quota._entry import Entry, Stray, outstanding_checks
from accelsched.quota._layout import Block
from accelsched.quota._ledger import charge, room
from accelsched.quota._plan import Scan
from accelsched.quota._reasons import NoPreemption, Obstacle, Reason
from accelsched.quota._shortage import Shortages
from accelsched.quota._state import State, TreeState
from accelsched.quota._tree import Cell

Known = Admit | Preempt | Wait | Never
K = TypeVar("K", bound=Known)

_BY_SEVERITY: tuple[KueueCode, ...] = get_args(KueueCode)[:3]
_BLOCK_CODES: dict[Cause, KueueCode] = {
    "FailedChecks": "PendingEvaluation",
    "CohortCycle": "Suspended",
    "NamespaceMismatch": "Misconfigured",
    "RequestsAboveLimits": "Misconfigured",
}


def granted(head: Head, attempts: int = 1) -> Admit | Preempt:
    """The decision for a head that is admitted or preempting."""
    assignment = head.booking.assignment
    if head.outcome == "Admitted":
        return Admit(
            assignment,
            checks=outstanding_checks(head.entry.queue, head.entry.workload, assignment),
            attempts=attempts,
        )
    victims = tuple(Victim(run.key, run.queue.name, reason) for run, reason in head.victims)
    return Preempt(assignment, victims, attempts=attempts)


def blocked(block: Block, passes: bool = False) -> Wait | Never:
    """`passes` says whether the block goes away of its own accord."""
    return (Wait if passes else Never)(block.reasons, cause=block.cause, code=_BLOCK_CODES.get(block.cause))


def unqueued(state: State, stray: Stray) -> Wait | Never:
    """A workload in backoff only has to wait, unless it would never be admitted anyway."""
    if stray.block.cause != "Backoff":
        return blocked(stray.block)
    entry = state.entry(attrs.evolve(stray.workload, backoff=False), stray.workload.key, 0.0)
    if isinstance(entry, Entry):
        later = Explainer(state.trees[entry.queue.tree]).alone(entry)
        if isinstance(later, Never):
            return Never(stray.block.reasons + later.reasons, cause="Backoff")
    return blocked(stray.block, passes=True)


def doubted(entry: Entry, decision: K) -> K | Unknown:
    return Unknown(entry.doubts, otherwise=decision) if entry.doubts and not entry.block else decision


class Explainer:
    """Explains outcomes against a tree that does not change meanwhile."""

    def __init__(self, state: TreeState) -> None:
        self._round = Round(state)
        self._shortages = Shortages(state.tree, state.usage)
        self._emptied = Round(TreeState(state.tree, None))

    def alone(self, entry: Entry, most: int | None = None) -> Known:
        """The decision if this were the only head, whatever doubts there are about it."""
        if entry.block:
            retries = entry.block.cause == "FailedChecks" and "Rejected" not in entry.workload.checks.values()
            return blocked(entry.block, retries)
        head, attempts = try_alone(self._round, entry, most)
        return self.of(head, attempts=attempts)

    def of(self, head: Head, earlier: Sequence[Head] = (), attempts: int = 1) -> Known:
        """The decision for a head. `earlier` begins with those handled before it in its cycle."""
        entry, outcome = head.entry, head.outcome
        if outcome == "Admitted" or outcome == "Preempting":
            return granted(head, attempts)
        if outcome == "Doubted" or entry.block:
            return self.alone(entry)
        code = self._no_fit_code(head) if outcome == "NoFit" else "WaitingForQuota"
        assignment = None if outcome == "NoFit" else head.booking.assignment
        if not self._is_possible(entry):
            reasons = self._flavor_reasons(self._emptied, head)
            return Never(reasons, cause=outcome, code=code, assignment=assignment, attempts=attempts)
        if outcome in ("OverlappingVictims", "NoLongerFits"):
            reasons = self._clash(head, earlier)
        else:
            reasons = self._flavor_reasons(self._round, head) or (Obstacle("flavor-skipped"),)
        return Wait(reasons, cause=outcome, code=code, assignment=assignment, attempts=attempts)

    def _is_possible(self, entry: Entry) -> bool:
        if entry.plan.possible is None:
            entry.plan.possible = try_alone(self._emptied, entry)[0].outcome == "Admitted"
        return entry.plan.possible

    def _no_fit_code(self, head: Head) -> KueueCode:
        """The worst, over the failed scans, of the mildest over each one's flavors."""
        taken, severity = totals(head.picks), 0
        for scan, start in self._failed_scans(self._round, head):
            too_large = [
                any(amount + taken.get(cell, 0) > cell.potential for cell, amount in option.charges)
                for option in scan.options
                if option.position >= start
            ]
            severity = max(severity, min(too_large, default=2))
        return _BY_SEVERITY[severity]

    def _failed_scans(self, round: Round, head: Head) -> Iterator[tuple[Scan, int]]:
        scans, taken = head.plan.scans, totals(head.picks)
        for index in range(len(head.picks), len(scans)):
            scan, start = scans[index], head.started[index] if head.started else 0
            if scan.group == scans[len(head.picks)].group and not choose_flavor(
                round, head.entry, scan, start, taken
            ):
                yield scan, start

    def _flavor_reasons(self, round: Round, head: Head) -> tuple[Reason, ...]:
        """What is wrong with each flavor of each scan in which none has room, at the least pod count."""
        entry, plan = head.entry, head.entry.plan
        if plan.elastic is not None:
            plan = plan.shrunk(plan.slack)
        tried = assign(round, entry, plan, ())
        last_group = (
            plan.scans[len(tried.picks)].group if tried.outcome == "NoFit" else len(plan.demand.counts)
        )
        reasons: list[Reason] = []
        for scan in plan.scans:
            if scan.group > last_group:
                break
            taken = totals(
                tuple(p for p, s in zip(tried.picks, plan.scans, strict=False) if s.group < scan.group)
            )
            choice = choose_flavor(round, entry, scan, 0, taken)
            if choice is None or choice[1] != FIT:
                reasons += scan.refusals
                name, count = plan.demand.gang.groups[scan.group].name, plan.demand.counts[scan.group]
                for cell, amount in (each for option in scan.options for each in option.charges):
                    asked = amount + taken.get(cell, 0)
                    if asked > max(0, room(round.usage, cell)):
                        why = self._why_no_preemption(entry, cell, asked)
                        reasons.append(self._shortages.of(name, count, cell, asked, why))
        return tuple(reasons)

    def _why_no_preemption(self, entry: Entry, cell: Cell, asked: int) -> NoPreemption | None:
        round, queue = self._round, entry.queue
        if asked > cell.potential:
            return None
        reclaims = queue.parent is not None and queue.preemption.reclaim_within_cohort != "Never"
        if queue.preemption.within_queue == queue.preemption.reclaim_within_cohort == "Never":
            return "disabled"
        mode, _ = without_room(round, entry, cell, asked)
        if mode != NO_CANDIDATES:
            return "must-borrow" if mode == NO_FIT else "other-resource"
        if reclaims and any(
            other is not queue and holding(round.lines[other.slot].running, cell.bit, reclaims_below(entry))
            for other in round.over_quota((cell,), cell.bit)
        ):
            if round.fair:
                return "fair-shares"
            must_borrow = round.usage[cell.index] + asked > cell.quota
            return (
                "must-borrow"
                if must_borrow and queue.preemption.borrow_within_cohort == "Never"
                else "not-enough"
            )
        return "not-enough" if round.own_candidates(entry, cell.bit) else "no-candidates"

    def _clash(self, head: Head, earlier: Sequence[Head]) -> tuple[Reason, ...]:
        """Why a head that had its flavors and victims was dropped: an earlier head, or a quirk of Kueue's."""
        rivals = earlier[: earlier.index(head)] if earlier else ()
        if head.outcome == "OverlappingVictims":
            taken = {run for each in rivals if each.outcome == "Preempting" for run, _ in each.victims}
            return tuple(Obstacle("overlapping-victims", run.key) for run, _ in head.victims if run in taken)
        usage = self._round.usage.copy()
        for run, _ in head.victims:
            charge(usage, run.booking.charges, -1)
        name, count = (
            "+".join(group.name for group in head.plan.demand.gang.groups),
            sum(head.plan.demand.counts),
        )
        quirk: NoPreemption = "pods-not-searched" if head.victims else "masked"
        short = [
            (cell, amount) for cell, amount in head.booking.charges if amount > max(0, room(usage, cell))
        ]
        if short:
            return tuple(self._shortages.of(name, count, cell, amount, quirk) for cell, amount in short)
        bookers = [
            each.entry.key
            for each in rivals
            if each.booking.mask & head.booking.mask
            and each.outcome in ("Admitted", "Preempting", "PreemptionNoCandidates")
        ]
        return (Obstacle("no-longer-fits", ", ".join(bookers[-3:])),)
