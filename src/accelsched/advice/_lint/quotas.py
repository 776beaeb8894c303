"""Lint: quotas and limits that do not do what they seem to."""

from collections.abc import Iterator

from accelsched.advice._lint.pools import EVERY_POD, Line, Pool, Pools
from accelsched.advice._lint.scope import Scope, named
from accelsched.findings import Finding
from accelsched.quota._engine.tree import Queue


def check_quotas(scope: Scope, pools: Pools) -> Iterator[Finding]:
    for pool in pools.all:
        parent = pool.node.parent
        # In a lone cohort, all of these would only follow from that.
        if parent is None or parent.name not in scope.lone_cohorts:
            yield from _idle_limits(scope, pool)
            yield from _unusable(scope, pools, pool)
        if isinstance(pool.node, Queue):
            yield from _overdrawn(scope, pool, pool.node)
        else:
            yield from _would_be_caps(scope, pools, pool)


def _idle_limits(scope: Scope, pool: Pool) -> Iterator[Finding]:
    """A limit of zero says what is wanted, even while nothing tests it."""
    for line in pool.lines:
        cell, borrowing, lending = line.cell, line.spec.borrowing_limit, line.spec.lending_limit
        if borrowing and cell.parent:
            most = max(0, cell.kept + cell.parent.potential - cell.quota)
            if borrowing.amount(line.resource) >= most:
                yield _idle_limit(scope, pool, line, "borrow", most)
        if lending and lending.amount(line.resource) >= cell.quota:
            yield _idle_limit(scope, pool, line, "lend", cell.quota)


def _idle_limit(scope: Scope, pool: Pool, line: Line, verb: str, amount: int) -> Finding:
    most = line.quantity(amount)
    limit = line.spec.borrowing_limit if verb == "borrow" else line.spec.lending_limit
    return scope.find(
        "limit-never-binds",
        "warning",
        pool.ref,
        f"{line.path}.{verb}ingLimit",
        f"a limit of {limit} has no effect: there is only {most} {line.resource} on {line.flavor} to {verb}",
        f"set it below {most}, or remove it" if most else "remove it, or have another member lend some",
        resource=line.resource,
        needed=limit,
        given=most,
    )


def _unusable(scope: Scope, pools: Pools, pool: Pool) -> Iterator[Finding]:
    """One finding for each flavor."""
    node = pool.node
    closed = scope.why_closed(node.spec) if isinstance(node, Queue) else "a cohort runs no jobs"
    for path, lines in pool.flavors.items():
        kept = [each for each in lines if each.cell.kept] if closed and isinstance(node, Queue) else []
        own = [each for each in lines if each.nominal and not pools.is_borrowable(each.cell)]
        lacking = [each.resource for each in lines if each.resource in EVERY_POD and not each.cell.potential]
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
        yield scope.find("unusable-quota", "warning", pool.ref, path, message, fix)


def _would_be_caps(scope: Scope, pools: Pools, pool: Pool) -> Iterator[Finding]:
    """A cohort's quota that would hold all its members' is what a cap would look like."""
    for line in pool.lines:
        members = pools.members_quota[line.cell]
        if 0 < members <= line.nominal:
            total = line.quantity(members + line.nominal)
            yield scope.find(
                "cohort-quota-adds",
                "warning",
                pool.ref,
                f"{line.path}.nominalQuota",
                f"{line} is no cap: it adds to the members' own {line.quantity(members)}, making {total}",
                f"for a total of {line.spec.nominal}, set it to {line.quantity(line.nominal - members)}",
                resource=line.resource,
                needed=total,
                given=line.spec.nominal,
            )


def _overdrawn(scope: Scope, pool: Pool, queue: Queue) -> Iterator[Finding]:
    usage = scope.cluster._state.trees[queue.tree].usage
    for line in pool.lines:
        if usage[line.cell.index] > line.cell.potential:
            used, most = line.quantity(usage[line.cell.index]), line.quantity(line.cell.potential)
            yield scope.find(
                "usage-above-quota",
                "warning",
                pool.ref,
                f"{line.path}.nominalQuota",
                f"running workloads hold {used} {line.resource} on {line.flavor}, and the queue can get at "
                f"most {most}. Lowering a quota evicts nothing, so new jobs wait",
                "raise the quota, or stop workloads; stopPolicy HoldAndDrain evicts them all",
                resource=line.resource,
                needed=used,
                given=most,
            )
