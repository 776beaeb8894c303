"""Lint: quotas and limits that do not do what they seem to."""

from collections.abc import Iterator

from accelsched.advice._lint.inputs import LintInput, named
from accelsched.advice._lint.pools import EVERY_POD, ListedQuota, Pool
from accelsched.findings import Finding
from accelsched.quota import ClusterQueue


def check_quotas(inputs: LintInput, pools: list[Pool]) -> Iterator[Finding]:
    for pool in pools:
        # In a lone cohort, all of these would only follow from that.
        if pool.parent not in inputs.lone_cohorts:
            yield from _idle_limits(inputs, pool)
            yield from _unusable(inputs, pool)
        if isinstance(pool.spec, ClusterQueue):
            yield from _overdrawn(inputs, pool)
        else:
            yield from _would_be_caps(inputs, pool)


def _idle_limits(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    """Find limits that can never be reached. A limit of zero states an intent, and is not reported."""
    for own in pool.quotas:
        figures, borrowing, lending = own.figures, own.spec.borrowing_limit, own.spec.lending_limit
        if borrowing and figures.on_offer is not None and borrowing.amount(own.resource) >= figures.on_offer:
            yield _idle_limit(inputs, pool, own, "borrow", figures.on_offer)
        if lending and lending.amount(own.resource) >= figures.total:
            yield _idle_limit(inputs, pool, own, "lend", figures.total)


def _idle_limit(inputs: LintInput, pool: Pool, own: ListedQuota, verb: str, amount: int) -> Finding:
    most = own.quantity(amount)
    limit = own.spec.borrowing_limit if verb == "borrow" else own.spec.lending_limit
    return inputs.find(
        "limit-never-binds",
        "warning",
        pool.ref,
        f"{own.path}.{verb}ingLimit",
        f"a limit of {limit} has no effect: there is only {most} {own.resource} on {own.flavor} to {verb}",
        f"set it below {most}, or remove it" if most else "remove it, or have another member lend some",
        resource=own.resource,
        needed=limit,
        given=most,
    )


def _unusable(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    """Find quota that no job can get, with one finding for each flavor."""
    queue = pool.spec if isinstance(pool.spec, ClusterQueue) else None
    closed = inputs.why_closed(queue) if queue else "a cohort runs no jobs"
    for path, quotas in pool.flavors.items():
        kept = [each for each in quotas if each.figures.kept] if closed and queue else []
        own = [each for each in quotas if each.nominal and not each.figures.is_borrowable]
        lacking = [each.resource for each in quotas if each.resource in EVERY_POD and not each.figures.most]
        if own and closed:
            message = f"nobody can use {named(map(str, own))}: {closed}, and no queue can borrow this"
            fix = "list the flavor and resource in a queue that may borrow them, if only with nominalQuota 0"
            if queue:
                fix = f"give it a namespaceSelector and a LocalQueue, or {fix}"
        elif kept:
            what = named(f"{each.quantity(each.figures.kept)} {each.resource}" for each in kept)
            message = f"nobody can use the {what} that the queue does not lend: {closed}"
            fix = "remove the lendingLimit, or give the queue a namespaceSelector and a LocalQueue"
        elif own and lacking:
            message = (
                f"no job that needs {named(lacking)} can use {named(map(str, own))}: "
                "the queue has none of that there, and can borrow none"
            )
            fix = f"raise the nominalQuota of {named(lacking)} on this flavor"
        else:
            continue
        yield inputs.find("unusable-quota", "warning", pool.ref, path, message, fix)


def _would_be_caps(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    """Find a cohort quota that is at least the sum of its members', and so looks meant as a cap."""
    for own in pool.quotas:
        members = own.figures.members
        if 0 < members <= own.nominal:
            total = own.quantity(members + own.nominal)
            yield inputs.find(
                "cohort-quota-adds",
                "warning",
                pool.ref,
                f"{own.path}.nominalQuota",
                f"{own} is no cap: it adds to the members' own {own.quantity(members)}, making {total}",
                f"for a total of {own.spec.nominal}, set it to {own.quantity(own.nominal - members)}",
                resource=own.resource,
                needed=total,
                given=own.spec.nominal,
            )


def _overdrawn(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    for own in pool.quotas:
        if own.figures.used > own.figures.most:
            used, most = own.quantity(own.figures.used), own.quantity(own.figures.most)
            yield inputs.find(
                "usage-above-quota",
                "warning",
                pool.ref,
                f"{own.path}.nominalQuota",
                f"running workloads hold {used} {own.resource} on {own.flavor}, and the queue can get at "
                f"most {most}. Lowering a quota evicts nothing, so new jobs wait",
                "raise the quota, or stop workloads; stopPolicy HoldAndDrain evicts them all",
                resource=own.resource,
                needed=used,
                given=most,
            )
