"""Lint: preemption that will not happen when its queue needs it."""

from collections.abc import Iterator

from accelsched import quota
from accelsched.advice._lint.inputs import EVERY_POD, LintInput, ListedQuota, Pool, named
from accelsched.findings import Finding

_BLOCKS = "The job then fails in every cycle, and blocks the queue"


def check_preemption(inputs: LintInput, pools: list[Pool]) -> Iterator[Finding]:
    for pool in pools:
        if isinstance(queue := pool.spec, quota.Cohort) or inputs.why_closed(queue):
            continue
        policy = queue.preemption
        lent = [listed for listed in pool.quotas if listed.figures.is_borrowable]
        reclaims = bool(lent) and policy.reclaim_within_cohort != "Never"
        # Where the input has LocalQueues, a queue with none only lends: it has no jobs that could wait.
        only_lends = inputs.cluster.local_queues and queue.name not in inputs.local_queues_of
        if lent and not reclaims and not (only_lends and inputs.objects):
            yield _unreclaimable(inputs, pool, lent)
        if reclaims and policy.borrow_within_cohort == "Never" and not inputs.cluster.settings.fair_sharing:
            yield from _guarantees_that_cannot_preempt(inputs, pool, lent)
        if policy.within_queue != "Never" or (queue.cohort and policy.reclaim_within_cohort != "Never"):
            yield from _pods_not_searched(inputs, pool)
            yield from _masked(inputs, pool, queue)


def _unreclaimable(inputs: LintInput, pool: Pool, lent: list[ListedQuota]) -> Finding:
    return inputs.find(
        "unreclaimable-quota",
        "warning",
        pool.ref,
        "spec.preemption.reclaimWithinCohort",
        f"other queues can borrow from its {named(map(str, lent))}, and it cannot take that back: "
        "its own jobs wait until theirs end",
        "set it to Any, keep quota back with a lendingLimit, or give the others a borrowingLimit of 0 "
        "(unset is unlimited)",
    )


def _must_borrow(listed: ListedQuota) -> bool:
    """Whether the queue gets the resource only by borrowing, and Kueue would not preempt to get it."""
    return not listed.nominal and listed.figures.most > 0 and not listed.figures.has_inner_lender


def _guarantees_that_cannot_preempt(
    inputs: LintInput, pool: Pool, lent: list[ListedQuota]
) -> Iterator[Finding]:
    """Find quota that cannot be reclaimed, because the jobs must borrow their CPU, memory or pods."""
    for resource in EVERY_POD:
        quotas = {listed.flavor: listed for listed in pool.quotas if listed.resource == resource}
        borrowed = [listed for listed in quotas.values() if _must_borrow(listed)]
        has_none = not any(listed.nominal for listed in quotas.values())
        for listed in borrowed:
            elsewhere = has_none and listed is borrowed[0]
            if affected := [
                e for e in lent if e.flavor == listed.flavor or (elsewhere and e.flavor not in quotas)
            ]:
                yield inputs.find(
                    "guarantee-cannot-preempt",
                    "warning",
                    pool.ref,
                    f"{listed.path}.nominalQuota",
                    f"every job must borrow its {resource}, and cannot preempt for that. While others use "
                    f"the cohort's {resource}, the queue cannot reclaim its {named(map(str, affected))}",
                    f"give the queue enough {resource} of its own, or set preemption.borrowWithinCohort",
                    resource=resource,
                )


def _pods_not_searched(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    if listed := next((listed for listed in pool.quotas if listed.resource == "pods"), None):
        yield inputs.find(
            "pods-not-searched",
            "warning",
            pool.ref,
            listed.path,
            "Kueue ignores the pods quota when it chooses victims, so a job short of it may preempt too "
            f"few. {_BLOCKS}",
            "take pods out of the queue's resources, or turn its preemption off",
            resource="pods",
        )


def _masked(inputs: LintInput, pool: Pool, queue: quota.ClusterQueue) -> Iterator[Finding]:
    if queue.fungibility.preference != "PreemptionOverBorrowing":
        return
    pairs = (
        (borrowed, owned)
        for quotas in pool.flavors.values()
        for borrowed in quotas
        if borrowed.figures.most > borrowed.nominal
        for owned in quotas
        if owned.nominal and owned is not borrowed
    )
    if pair := next(pairs, None):
        borrowed, owned = pair
        yield inputs.find(
            "masked-preemption",
            "warning",
            pool.ref,
            "spec.flavorFungibility.preference",
            f"if a job can borrow {borrowed.resource} on {borrowed.flavor} and must preempt for "
            f"{owned.resource}, Kueue seeks no victims. {_BLOCKS}",
            "use BorrowingOverPreemption, or set the queue's borrowing limits to 0",
        )
