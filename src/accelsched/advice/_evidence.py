"""What Kueue recorded about a job settles some doubts, and what it leaves to chance adds one."""

from collections.abc import Iterable, Sequence

import attrs

from accelsched import quota
from accelsched.advice._explanation import Explanation
from accelsched.manifests import FoundJob
from accelsched.quota._internal import COULD_CHANGE


def as_recorded(job: FoundJob, decision: quota.Decision) -> quota.Decision:
    """Kueue turned a Workload down with the whole cluster in view. That settles what a gap leaves open.

    Its message tells a lack of "unused quota" from a request above the "maximum capacity".
    """
    if not (isinstance(decision, quota.Unknown) and job.state == "waiting" and job.message):
        return decision
    if not all(isinstance(each, quota.Obstacle) and each.kind in COULD_CHANGE for each in decision.reasons):
        return decision
    known, lacks_quota = decision.otherwise, "unused quota" in job.message
    if isinstance(known, quota.Wait):
        return known
    if "maximum capacity" in job.message and not lacks_quota:
        is_explained = isinstance(known, quota.Never) and any(
            isinstance(r, quota.Shortage) for r in known.reasons
        )
        return known if known is not None and is_explained else decision
    if lacks_quota and "maximum capacity" not in job.message and isinstance(known, quota.Never):
        return quota.Wait((quota.Obstacle("recorded"), *decision.reasons), cause="NoFit")
    return decision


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
