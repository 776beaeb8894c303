"""Lint: preemption that will not happen when its queue needs it."""

from collections.abc import Iterator

from accelsched import quota
from accelsched.advice._lint.pools import EVERY_POD, Line, Pool, Pools
from accelsched.advice._lint.scope import Scope, named
from accelsched.findings import Finding

_BLOCKS = "The job then fails in every cycle, and blocks the queue"


def check_preemption(scope: Scope, pools: Pools) -> Iterator[Finding]:
    for pool, queue in pools.open:
        policy = queue.preemption
        lent = [line for line in pool.lines if pools.is_borrowable(line.cell)]
        reclaims = bool(lent) and policy.reclaim_within_cohort != "Never"
        if lent and not reclaims:
            yield _unreclaimable(scope, pool, lent)
        if reclaims and policy.borrow_within_cohort == "Never" and not scope.cluster.settings.fair_sharing:
            yield from _hollow_guarantees(scope, pool, lent)
        if policy.within_queue != "Never" or (queue.cohort and policy.reclaim_within_cohort != "Never"):
            yield from _pods_not_searched(scope, pool)
            yield from _masked(scope, pool, queue)


def _unreclaimable(scope: Scope, pool: Pool, lent: list[Line]) -> Finding:
    return scope.find(
        "unreclaimable-quota",
        "warning",
        pool.ref,
        "spec.preemption.reclaimWithinCohort",
        f"other queues can borrow from its {named(map(str, lent))}, and it cannot take that back: "
        "its own jobs wait until theirs end",
        "set it to Any, keep quota back with a lendingLimit, or give the others a borrowingLimit of 0 "
        "(unset is unlimited)",
    )


def _must_borrow(line: Line) -> bool:
    """Kueue does preempt for an amount that a cohort below the root could hold."""
    cohort = line.cell.parent
    return not line.nominal and line.cell.potential > 0 and not (cohort and cohort.parent and cohort.quota)


def _hollow_guarantees(scope: Scope, pool: Pool, lent: list[Line]) -> Iterator[Finding]:
    """A guarantee needs its pods' other resources, on its own flavor or from another resource group."""
    for resource in EVERY_POD:
        lines = {line.flavor: line for line in pool.lines if line.resource == resource}
        borrowed = [line for line in lines.values() if _must_borrow(line)]
        has_none = not any(line.nominal for line in lines.values())
        for line in borrowed:
            elsewhere = has_none and line is borrowed[0]
            if hollow := [
                e for e in lent if e.flavor == line.flavor or (elsewhere and e.flavor not in lines)
            ]:
                yield scope.find(
                    "guarantee-cannot-preempt",
                    "warning",
                    pool.ref,
                    f"{line.path}.nominalQuota",
                    f"every job must borrow its {resource}, and cannot preempt for that. While others use "
                    f"the cohort's {resource}, the queue cannot reclaim its {named(map(str, hollow))}",
                    f"give the queue enough {resource} of its own, or set preemption.borrowWithinCohort",
                    resource=resource,
                )


def _pods_not_searched(scope: Scope, pool: Pool) -> Iterator[Finding]:
    if line := next((line for line in pool.lines if line.resource == "pods"), None):
        yield scope.find(
            "pods-not-searched",
            "warning",
            pool.ref,
            line.path,
            "Kueue leaves pods out of its search for victims, so a job that is short of pods can get too "
            f"few. {_BLOCKS}",
            "take pods out of the queue's resources, or turn its preemption off",
            resource="pods",
        )


def _masked(scope: Scope, pool: Pool, queue: quota.ClusterQueue) -> Iterator[Finding]:
    if queue.fungibility.preference != "PreemptionOverBorrowing":
        return
    pairs = (
        (borrowed, owned)
        for lines in pool.flavors.values()
        for borrowed in lines
        if borrowed.cell.potential > borrowed.nominal
        for owned in lines
        if owned.nominal and owned is not borrowed
    )
    if pair := next(pairs, None):
        borrowed, owned = pair
        yield scope.find(
            "masked-preemption",
            "warning",
            pool.ref,
            "spec.flavorFungibility.preference",
            f"if a job can borrow {borrowed.resource} on {borrowed.flavor} and must preempt for "
            f"{owned.resource}, Kueue seeks no victims. {_BLOCKS}",
            "use BorrowingOverPreemption, or set the queue's borrowing limits to 0",
        )
