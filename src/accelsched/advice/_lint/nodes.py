"""Lint: quota against the nodes that are to back it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref, named
from accelsched.advice._lint.pools import Pool
from accelsched.findings import Finding
from accelsched.gang import Node
from accelsched.resources import Quantity, ResourceMap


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
