"""Turn the engine's outcomes into decisions with reasons. Nothing here runs unless someone asks why."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import attrs

from accelsched.quota._decisions import Admit, Cause, KueueCode, Never, Preempt, Unknown, Victim, Wait
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import try_alone
from accelsched.quota._engine.entry import Entry, Unqueued, outstanding_checks
from accelsched.quota._engine.hierarchy import Block
from accelsched.quota._engine.ledger import fits
from accelsched.quota._engine.state import State, TreeState
from accelsched.quota._explain.diagnosis import Diagnosis
from accelsched.quota._reasons import Obstacle

Known = Admit | Preempt | Wait | Never
K = TypeVar("K", bound=Known)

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
        checks = outstanding_checks(head.entry.queue, head.entry.workload, assignment)
        return Admit(assignment, checks=checks, attempts=attempts)
    victims = tuple(Victim(run.key, run.queue.name, reason) for run, reason in head.victims)
    return Preempt(assignment, victims, attempts=attempts)


def blocked(block: Block, passes: bool = False) -> Wait | Never:
    """The decision for a workload that is turned away. `passes` says whether that ends by itself."""
    return (Wait if passes else Never)(block.reasons, cause=block.cause, code=_BLOCK_CODES.get(block.cause))


def unqueued(state: State, record: Unqueued) -> Wait | Never:
    """A workload in backoff only has to wait, unless it would never be admitted anyway."""
    if record.block.cause != "Backoff":
        return blocked(record.block)
    entry = state.entry(attrs.evolve(record.workload, backoff=False), record.workload.key, 0.0)
    if isinstance(entry, Entry):
        later = Explainer(state.trees[entry.queue.tree]).alone(entry)
        if isinstance(later, Never):
            return Never(record.block.reasons + later.reasons, cause="Backoff")
    return blocked(record.block, passes=True)


def doubted(entry: Entry, decision: K) -> K | Unknown:
    """Make a decision unknown if it is in doubt. Unknown nodes do not matter if quota never admits it."""
    if not entry.doubts or (isinstance(decision, Never) and entry.doubts == entry.plan.doubts):
        return decision
    return Unknown(entry.doubts, otherwise=decision)


class Explainer:
    """Explains outcomes against a tree that does not change meanwhile."""

    def __init__(self, state: TreeState) -> None:
        self._snapshot = state.view()

    @cached_property
    def _now(self) -> Diagnosis:
        return Diagnosis(self._snapshot, self._snapshot)

    @cached_property
    def _emptied(self) -> Diagnosis:
        return Diagnosis(TreeState(self._snapshot.tree, None).view(), self._snapshot)

    def alone(self, entry: Entry, most: int | None = None) -> Known:
        """The decision if this were the only head, whatever doubts there are about it."""
        if entry.block:
            retries = entry.block.cause == "FailedChecks" and "Rejected" not in entry.workload.checks.values()
            return blocked(entry.block, retries)
        head, attempts = try_alone(self._snapshot, entry, most)
        return self.of(head, attempts=attempts)

    def of(self, head: Head, earlier: Sequence[Head] = (), attempts: int = 1) -> Known:
        """The decision for a head. `earlier` begins with those handled before it in its cycle."""
        entry, outcome = head.entry, head.outcome
        if outcome == "Admitted" or outcome == "Preempting":
            return granted(head, attempts)
        if outcome == "Doubted" or entry.block:
            return self.alone(entry)
        tried = head.plan.booking(head.picks, head.level)
        code = self._now.no_fit_code(head) if outcome == "NoFit" else "WaitingForQuota"
        assignment = None if outcome == "NoFit" else tried.assignment
        cause: Cause = outcome
        if outcome == "PreemptionNoCandidates" and tried.wants and fits(self._snapshot.usage, tried.charges):
            cause = "NoRoomOnNodes"
        if not self._is_possible(entry):
            reasons = self._emptied.reasons(entry)
            return Never(reasons, cause=cause, code=code, assignment=assignment, attempts=attempts)
        if outcome in ("OverlappingVictims", "NoLongerFits") or head.plan.pins is not None:
            reasons = self._now.clash(head, earlier[: earlier.index(head)] if earlier else ())
        else:
            reasons = self._now.reasons(entry) or (Obstacle("flavor-skipped"),)
        return Wait(reasons, cause=cause, code=code, assignment=assignment, attempts=attempts)

    def _is_possible(self, entry: Entry) -> bool:
        if entry.plan.possible is None:
            entry.plan.possible = try_alone(self._emptied.snapshot, entry)[0].outcome == "Admitted"
        return entry.plan.possible
