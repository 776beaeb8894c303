"""What Kueue recorded about a job settles some doubts, and what it leaves to chance adds one."""

from collections.abc import Iterable, Sequence

import attrs

from accelsched import quota
from accelsched.advice._explanation import Explanation
from accelsched.manifests import FoundJob
from accelsched.quota._internal import COULD_CHANGE


def as_recorded(job: FoundJob, decision: quota.Decision) -> quota.Decision:
    """Kueue turned a Workload down with the whole cluster in view. No gap matters if we say the same."""
    if not (isinstance(decision, quota.Unknown) and job.state == "waiting" and job.message):
        return decision
    if not all(isinstance(each, quota.Obstacle) and each.kind in COULD_CHANGE for each in decision.reasons):
        return decision
    never_fits = "maximum capacity" in job.message and "unused quota" not in job.message
    known = decision.otherwise
    if isinstance(known, quota.Wait) or (isinstance(known, quota.Never) and never_fits and _on_quota(known)):
        return known
    return decision


def _on_quota(decision: quota.Never) -> bool:
    return any(isinstance(each, quota.Shortage) for each in decision.reasons)


def unless_by_chance(
    answers: Sequence[Explanation], others: Iterable[Explanation], namespaces: str
) -> list[Explanation]:
    """Make unknown each answer that differs when other LimitRanges of these namespaces win."""
    theirs = {(each.kind, each.workload): _essentials(each) for each in others}
    reasons = (quota.Obstacle("random-default", namespaces),)
    return [
        each
        if each.decision is None
        or isinstance(each.decision, quota.Unknown)
        or theirs.get((each.kind, each.workload)) == _essentials(each)
        else attrs.evolve(each, outcome="unknown", decision=quota.Unknown(reasons, otherwise=each.decision))
        for each in answers
    ]


def _essentials(answer: Explanation) -> object:
    """All but the amounts that are charged."""
    decision = answer.decision
    if not isinstance(decision, quota.Admit | quota.Preempt):
        return answer.outcome
    groups = [(each.count, each.flavors, each.placement) for each in decision.assignment.groups]
    return groups, decision.victims if isinstance(decision, quota.Preempt) else ()
