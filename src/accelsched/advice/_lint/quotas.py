"""Lint: quotas and limits that do not do what they seem to."""

from collections.abc import Iterator

from accelsched.advice._lint.inputs import LintInput, named
from accelsched.advice._lint.pools import EVERY_POD, ListedQuota, Pool, Pools
from accelsched.findings import Finding
from accelsched.quota._engine.tree import Queue


def check_quotas(inputs: LintInput, pools: Pools) -> Iterator[Finding]:
    for pool in pools.all:
        parent = pool.node.parent
        # In a lone cohort, all of these would only follow from that.
        if parent is None or parent.name not in inputs.lone_cohorts:
            yield from _idle_limits(inputs, pool)
            yield from _unusable(inputs, pools, pool)
        if isinstance(pool.node, Queue):
            yield from _overdrawn(inputs, pool, pool.node)
        else:
            yield from _would_be_caps(inputs, pools, pool)


def _idle_limits(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    """Find limits that can never be reached. A limit of zero states an intent, and is not reported."""
    for own in pool.quotas:
        cell, borrowing, lending = own.cell, own.spec.borrowing_limit, own.spec.lending_limit
        if borrowing and cell.parent:
            most = max(0, cell.kept + cell.parent.potential - cell.quota)
            if borrowing.amount(own.resource) >= most:
                yield _idle_limit(inputs, pool, own, "borrow", most)
        if lending and lending.amount(own.resource) >= cell.quota:
            yield _idle_limit(inputs, pool, own, "lend", cell.quota)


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


def _unusable(inputs: LintInput, pools: Pools, pool: Pool) -> Iterator[Finding]:
    """Find quota that no job can get, with one finding for each flavor."""
    node = pool.node
    closed = inputs.why_closed(node.spec) if isinstance(node, Queue) else "a cohort runs no jobs"
    for path, quotas in pool.flavors.items():
        kept = [each for each in quotas if each.cell.kept] if closed and isinstance(node, Queue) else []
        own = [each for each in quotas if each.nominal and not pools.is_borrowable(each.cell)]
        lacking = [each.resource for each in quotas if each.resource in EVERY_POD and not each.cell.potential]
        if own and closed:
            message = f"nobody can use {named(map(str, own))}: {closed}, and no queue can borrow this"
            fix = "list the flavor and resource in a queue that may borrow them, if only with nominalQuota 0"
            if isinstance(node, Queue):
                fix = f"give it a namespaceSelector and a LocalQueue, or {fix}"
        elif kept:
            what = named(f"{each.quantity(each.cell.kept)} {each.resource}" for each in kept)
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


def _would_be_caps(inputs: LintInput, pools: Pools, pool: Pool) -> Iterator[Finding]:
    """Find a cohort quota that is at least the sum of its members', and so looks meant as a cap."""
    for own in pool.quotas:
        members = pools.members_quota[own.cell]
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


def _overdrawn(inputs: LintInput, pool: Pool, queue: Queue) -> Iterator[Finding]:
    usage = inputs.cluster._state.trees[queue.tree].usage
    for own in pool.quotas:
        if usage[own.cell.index] > own.cell.potential:
            used, most = own.quantity(usage[own.cell.index]), own.quantity(own.cell.potential)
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
