"""Turn the engine's outcomes into decisions with reasons. Nothing here runs unless someone asks why."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import attrs

from accelsched._checks import first_few
from accelsched.quota._decisions import Admit, Cause, Known, KueueCode, Never, Preempt, Unknown, Victim, Wait
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import try_alone
from accelsched.quota._engine.entry import Entry, Unqueued, outstanding_checks
from accelsched.quota._engine.hierarchy import Block
from accelsched.quota._engine.ledger import fits
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._explain.diagnosis import Diagnosis
from accelsched.quota._explain.gaps import COULD_CHANGE, absent_victims
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NotCovered, Reason, Shortage
from accelsched.quota._unmodelled import EFFECTS, Effect
from accelsched.quota._workload import Assignment

K = TypeVar("K", bound=Known)

_MISSING = ("local-queue-missing", "queue-missing", "topology-missing")
_BLOCK_CODES: dict[Cause, KueueCode] = {
    "FailedChecks": "PendingEvaluation",
    "CohortCycle": "Suspended",
    "NamespaceMismatch": "Misconfigured",
    "RequestsAboveLimits": "Misconfigured",
}
_EFFECT_OF_ABSENT: dict[str, Effect] = {
    "nodes-unknown": "stricter",
    "namespace-unknown": "stricter",
    "usage-settings-absent": "order",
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


def unqueued(state: State, record: Unqueued) -> Wait | Never | Unknown:
    """The decision for a workload that is in no queue. It is unknown if that may be for a gap alone."""
    decision, config = _turned_away(state, record), state.hierarchy.config
    queue = config.queues.get(config.queue_of(record.workload))
    gaps = [
        each
        for each in (*record.workload.gaps, *(queue.gaps if queue else ()))
        if each.kind == "queue-absent"
    ]
    if gaps and all(each.kind in _MISSING for each in record.block.reasons):
        return Unknown(tuple(gaps), otherwise=decision)
    return decision


def _turned_away(state: State, record: Unqueued) -> Wait | Never:
    """A workload in backoff only has to wait, unless it would never be admitted anyway."""
    if record.block.cause != "Backoff":
        return blocked(record.block)
    entry = state.entry(attrs.evolve(record.workload, backoff=False), record.workload.key, 0.0)
    if isinstance(entry, Entry):
        later = Explainer(state.trees[entry.queue.tree]).alone(entry)
        if isinstance(later, Never):
            return Never(record.block.reasons + later.reasons, cause="Backoff")
    return blocked(record.block, passes=True)


def doubted(entry: Entry, decision: K, *, has_rivals: bool = True) -> K | Unknown:
    """Make a decision unknown if some doubt about the workload could change it.

    Args:
        has_rivals: Whether other workloads may take their turns before it.
    """
    possible = entry.doubts if entry.block else entry.doubts + entry.queue.spec.gaps
    doubts = [each for each in possible if _could_change(each, entry, decision, has_rivals)]
    doubts += absent_victims(decision)
    if doubts and (unusable := entry.workload.unusable_claims):
        # It was queued in case the absent objects exist. If they do not, it never is.
        return Unknown(tuple(doubts), otherwise=Never(unusable, cause="UnusableClaims"))
    return Unknown(tuple(doubts), otherwise=decision) if doubts else decision


def _could_change(doubt: Obstacle, entry: Entry, decision: Known, has_rivals: bool) -> bool:
    if doubt.kind in COULD_CHANGE:
        return COULD_CHANGE[doubt.kind](doubt, entry.queue.spec, decision)
    effect = EFFECTS.get(doubt.subject) if doubt.kind == "not-modelled" else _EFFECT_OF_ABSENT.get(doubt.kind)
    if isinstance(decision, Never):
        on_quota = all(isinstance(each, Shortage | NotCovered) for each in decision.reasons)
        return effect is None or (effect == "placement" and not on_quota)
    if effect == "order" and not has_rivals:
        policy = entry.queue.preemption
        may_preempt = policy.within_queue != "Never" or policy.reclaim_within_cohort != "Never"
        return may_preempt and not isinstance(decision, Admit)
    return True


class Explainer:
    """Explains outcomes against a tree that does not change meanwhile.

    Args:
        start: The tree as the caller gave it, if cycles have changed it since.
        defers: Whether to work out reasons only when they are read. The state must then never change.
    """

    def __init__(self, state: TreeState, start: TreeState | None = None, *, defers: bool = False) -> None:
        self._defers = defers
        self._snapshot = state.view()
        self._start = start.view() if start else self._snapshot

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
        if head.is_granted and self._snapshot.tree.blocks_admission:
            victims = {run.key for run, _ in head.victims}
            if unready := [key for key in self._unready if key not in victims]:
                return _waiting_for_pods(unready, head.booking.assignment)
        return self.of(head, attempts=attempts)

    @cached_property
    def _unready(self) -> list[str]:
        return sorted(
            run.key for each in self._snapshot.by_queue for run in each.running if not run.pods_ready
        )

    def of(self, head: Head, earlier: Sequence[Head] = (), attempts: int = 1) -> Known:
        """The decision for a head. `earlier` begins with those handled before it in its cycle."""
        entry, outcome = head.entry, head.outcome
        if outcome == "Admitted" or outcome == "Preempting":
            return granted(head, attempts)
        if outcome == "Doubted" or entry.block:
            return self.alone(entry)
        if outcome == "WaitingForPodsReady":
            alone = self.alone(entry)
            admitted = [each.entry.key for each in earlier if each.outcome == "Admitted"]
            is_held = isinstance(alone, Admit | Preempt)
            return _waiting_for_pods(self._unready + admitted, alone.assignment) if is_held else alone
        tried = head.plan.booking(head.picks, head.level)
        code = self._now.no_fit_code(head) if outcome == "NoFit" else "WaitingForQuota"
        assignment = None if outcome == "NoFit" else tried.assignment
        cause: Cause = outcome
        if outcome == "PreemptionNoCandidates" and tried.wants and fits(self._snapshot.usage, tried.charges):
            cause = "NoRoomOnNodes"
        is_possible = self._is_possible(entry)
        lacks_nodes = not is_possible and self._fits_with_every_node(entry)

        def reasons() -> tuple[Reason, ...]:
            if not is_possible:
                return self._emptied.reasons(entry) + ((Obstacle("nodes-not-ready"),) if lacks_nodes else ())
            if outcome in ("OverlappingVictims", "NoLongerFits") or head.plan.pins is not None:
                return self._now.clash(head, earlier[: earlier.index(head)] if earlier else ())
            return self._now.reasons(entry) or (Obstacle("flavor-skipped"),)

        verdict = Wait if is_possible or lacks_nodes else Never
        given = () if self._defers else reasons()
        decision = verdict(given, cause=cause, code=code, assignment=assignment, attempts=attempts)
        return decision._deferring(reasons) if self._defers else decision

    def _is_possible(self, entry: Entry) -> bool:
        """Whether the workload is admitted with nothing running, or else as the cluster stands.

        The second can hold without the first: a full flavor or node can steer its first pod set out of the
        way of a later one.
        """
        if entry.plan.possible is None:
            entry.plan.possible = try_alone(self._emptied.snapshot, entry)[0].outcome == "Admitted"
        if entry.plan.possible or (len(entry.plan.scans) < 2 and not entry.queue.topology_flavors):
            return entry.plan.possible
        return any(try_alone(each, entry)[0].is_granted for each in {self._snapshot, self._start})

    def _fits_with_every_node(self, entry: Entry) -> bool:
        """Whether it would be admitted with nothing running, if no node were down or cordoned."""
        empty = self._emptied.snapshot
        nodes = empty.tree.flavor_nodes
        if nodes is None or entry.queue.topology_flavors.isdisjoint(nodes.with_unready):
            return False
        restored = Snapshot(empty.tree, empty.by_queue, empty.usage, nodes.restored())
        return try_alone(restored, entry)[0].is_granted


def _waiting_for_pods(unready: Sequence[str], assignment: Assignment | None) -> Wait:
    reason = Obstacle("pods-not-ready", first_few(unready))
    return Wait((reason,), cause="WaitingForPodsReady", code="WaitingForPodsReady", assignment=assignment)
