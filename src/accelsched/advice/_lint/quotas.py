"""Lint: quotas and limits that do not do what they seem to, or that the nodes cannot back."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from accelsched import quota
from accelsched.advice._lint.inputs import EVERY_POD, LintInput, ListedQuota, Pool, Ref, named
from accelsched.findings import Finding
from accelsched.gang import Node
from accelsched.quota import ClusterQueue
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import is_in_bytes

_FAR_MORE = 100
"""A resource alone decides the order by usage if its whole quota weighs so many times more than another."""


def check_quotas(inputs: LintInput, pools: list[Pool]) -> Iterator[Finding]:
    for pool in pools:
        # In a lone cohort, all of these would only follow from that.
        if pool.parent not in inputs.lone_cohorts:
            yield from _loose_limits(inputs, pool)
            yield from _unusable(inputs, pool)
        if isinstance(pool.spec, ClusterQueue):
            yield from _overdrawn(inputs, pool)
            yield from _ordered_by_bytes(inputs, pool, pool.spec)
        else:
            yield from _meant_as_caps(inputs, pool)


def _ordered_by_bytes(inputs: LintInput, pool: Pool, queue: ClusterQueue) -> Iterator[Finding]:
    """Under admission fair sharing a byte counts for as much as a device, unless it is given a weight."""
    usage = inputs.cluster.settings.admission_fair_sharing
    if not (queue.usage_based and usage and usage.half_life):
        return
    weighed: defaultdict[str, float] = defaultdict(float)
    for own in pool.quotas:
        weighed[own.resource] += float(own.quantity(own.figures.most)) * usage.resource_weights.get(
            own.resource, 1
        )
    counted = [name for name in weighed if weighed[name] and not is_in_bytes(name)]
    outweighed = max(counted, key=lambda name: ("/" in name, weighed[name]), default=None)
    for name in filter(is_in_bytes, weighed):
        if outweighed and weighed[name] > _FAR_MORE * weighed[outweighed]:
            times = weighed[name] / weighed[outweighed]
            message = (
                f"{name} is counted in bytes, and so weighs {times:.2g} times as much as "
                f"{outweighed}: local queues are ordered by their use of {name} alone"
            )
            fix = f"give {name} a weight of 0, or near it, in Kueue's admissionFairSharing.resourceWeights"
            yield inputs.find(
                "usage-order-in-bytes",
                "warning",
                pool.ref,
                "spec.admissionScope",
                message,
                fix,
                resource=name,
            )


def _loose_limits(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
    """Find limits that can never be reached. A limit of zero states an intent, and is not reported."""
    for own in pool.quotas:
        figures, borrowing, lending = own.figures, own.spec.borrowing_limit, own.spec.lending_limit
        if borrowing and figures.on_offer is not None and borrowing.amount(own.resource) >= figures.on_offer:
            yield _loose_limit(inputs, pool, own, "borrow", figures.on_offer)
        if lending and lending.amount(own.resource) >= figures.total:
            yield _loose_limit(inputs, pool, own, "lend", figures.total)


def _loose_limit(inputs: LintInput, pool: Pool, own: ListedQuota, verb: str, amount: int) -> Finding:
    most = own.quantity(amount)
    limit = own.spec.borrowing_limit if verb == "borrow" else own.spec.lending_limit
    return inputs.find(
        "limit-never-binds",
        "warning",
        pool.ref,
        f"{own.path}.{verb}ingLimit",
        f"a limit of {limit} has no effect: there is only {most} {own.resource} on {own.flavor} to {verb}",
        f"set it below {most}, or remove it"
        if most
        else "remove it, or have another member of the cohort lend some",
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
                "the queue has no quota of that on this flavor, and can borrow none"
            )
            fix = f"raise the nominalQuota of {named(lacking)} on this flavor"
        else:
            continue
        yield inputs.find("unusable-quota", "warning", pool.ref, path, message, fix)


def _meant_as_caps(inputs: LintInput, pool: Pool) -> Iterator[Finding]:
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
                f"{own} is not a cap: it adds to the members' own {own.quantity(members)}, making {total}",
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


def check_nodes(inputs: LintInput, pools: list[Pool], nodes: Sequence[Node]) -> Iterator[Finding]:
    """Compare each flavor's quotas with its nodes, including those that are cordoned or not ready."""
    if not nodes:
        return
    labelled: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for index, node in enumerate(nodes):
        for label in node.labels.items():
            labelled[label].add(index)
    physical = {name for node in nodes for name, amount in node.allocatable.items() if amount}
    for name, promised in _promises(pools).items():
        if (flavor := inputs.cluster.flavors.get(name)) is None:
            continue
        matches = sorted((labelled[label] for label in flavor.node_labels.items()), key=len)
        own = [nodes[index] for index in set.intersection(*matches)] if matches else nodes
        # A resource that no node has, and whose name has no domain, only counts something: credits, say.
        real = {
            resource: each for resource, each in promised.items() if resource in physical or "/" in resource
        }
        if real:
            yield from _compare(inputs, flavor, real, own)


def _promises(pools: list[Pool]) -> dict[str, dict[str, Counter[str]]]:
    """The nominal quotas by flavor, resource and holder, but for flavors whose nodes are made on demand."""
    found: defaultdict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    on_demand: set[str] = set()
    for pool in pools:
        on_demand.update(pool.provisioned)
        for listed in pool.quotas:
            if listed.nominal:
                found[listed.flavor][listed.resource][pool.ref.name] += listed.nominal
    return {name: each for name, each in found.items() if name not in on_demand}


def _compare(
    inputs: LintInput, flavor: quota.Flavor, promised: dict[str, Counter[str]], nodes: Sequence[Node]
) -> Iterator[Finding]:
    code, ref, path = "quota-above-nodes", Ref("ResourceFlavor", flavor.name), "spec.nodeLabels"
    if not nodes:
        message = "it has quota, but no node in the input has its labels"
        yield inputs.find(code, "warning", ref, path, message, "correct the labels, or add the nodes")
        return
    sizes: Counter[ResourceMap] = Counter(node.allocatable for node in nodes)
    for resource, holders in promised.items():
        there = sum(
            size[resource].amount(resource) * count for size, count in sizes.items() if resource in size
        )
        if holders.total() > there:
            needed, given = (Quantity.from_amount(resource, each) for each in (holders.total(), there))
            largest = named(name for name, _ in holders.most_common())
            yield inputs.find(
                code,
                "warning",
                ref,
                path,
                f"its quotas add up to {needed} {resource}, and its nodes have {given}, so jobs can be "
                "admitted that no node has room for",
                f"take {needed - given} from the quotas of {largest}, or add nodes",
                resource=resource,
                needed=needed,
                given=given,
            )
