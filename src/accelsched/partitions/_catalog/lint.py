"""What is legal in a catalog, but unlikely to be meant."""

import itertools
import math
from collections.abc import Iterator

from accelsched._checks import first_few, shown
from accelsched.findings import Finding
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.limits import Partition
from accelsched.partitions._fields import amount_text

_LIST_IT = "list it there, or correct the name"


def lint(catalog: Catalog) -> tuple[Finding, ...]:
    """Find unreachable partitions, broken routes and ceilings that shrink. Errors come first."""
    routes = {
        "default_route": catalog.default_route,
        **{f"account_routes[{name}]": names for name, names in catalog.account_routes.items()},
        **{f"qos_routes[{name}]": names for name, names in catalog.qos_routes.items()},
    }
    routed = set[str]().union(*routes.values())
    found = [each for path, names in routes.items() for each in _of_route(catalog, path, names)]
    for partition in catalog.partitions:
        found += _of_partition(catalog, partition, routed=partition.name in routed)
        found += _of_ceilings(catalog, partition)
    offered = {each.gpu_type for each in catalog.partitions}
    found += (
        Finding("unused-gpu-type", "warning", "gpu_types", f"no partition has {shown(name)}", "remove it")
        for name in catalog.gpu_types
        if name not in offered
    )
    found += _of_route_pairs(catalog)
    return tuple(sorted(found, key=lambda each: each.severity))


def _of_route(catalog: Catalog, path: str, names: tuple[str, ...]) -> Iterator[Finding]:
    if not names:
        yield Finding(
            "empty-route",
            "warning",
            path,
            "is empty, so the jobs that take this route can use no partition",
            "add a partition",
        )
    for name in names:
        if name not in catalog._index.partitions:
            fix = "correct the name, or take it off the route"
            yield Finding("missing-partition", "error", path, f"{shown(name)} is not a partition", fix)


def _of_route_pairs(catalog: Catalog) -> Iterator[Finding]:
    qoses = [(name, route.members) for name, route in catalog._index.qoses.items() if route.members]
    for account, route in catalog._index.accounts.items():
        apart = [name for name, members in qoses if not members & route.members]
        if route.members and apart:
            names = first_few(map(shown, apart))
            message = f"shares no partition with QoS {names}, so a job with both can go nowhere"
            fix = "put a partition on both routes"
            yield Finding("disjoint-routes", "warning", f"account_routes[{account}]", message, fix)


def _why_unreachable(catalog: Catalog, partition: Partition) -> tuple[str, str] | None:
    """Why no job can use the partition, and how to fix that; or None if some job can."""
    table = catalog._index.bounds[partition.name]
    own_route = catalog._index.accounts.get(partition.account)
    if not table:
        return "it has no limits, so it takes no GPU count", "give it a row of limits"
    if partition.require_gpu_type and partition.gpu_type not in catalog.gpu_types:
        return f"jobs must name {shown(partition.gpu_type)}, which is not in gpu_types", _LIST_IT
    if own_route and partition.name not in own_route.ranks:
        why = f"it is for account {shown(partition.account)}, whose route leaves it out"
        return why, "add it to that route"
    if catalog.require_cpu_per_gpu and all(row.cpus[1] < gpus for gpus, row in table.items()):
        return "it allows fewer CPUs than GPUs, and require_cpu_per_gpu is set", "raise its CPU ceilings"
    return None


def _of_partition(catalog: Catalog, partition: Partition, *, routed: bool) -> Iterator[Finding]:
    path = f"partitions[{partition.name}]"
    if why := _why_unreachable(catalog, partition):
        yield Finding("unreachable", "error", path, f"no job can use it: {why[0]}", why[1])
        return
    if not routed:
        message = "is on no route, so only a job that names it gets there"
        yield Finding("unrouted", "warning", path, message, "add it to a route")
    if partition.gpu_type not in catalog.gpu_types:
        message = f"{shown(partition.gpu_type)} is not in gpu_types, so no job can ask for it"
        yield Finding("unlisted-gpu-type", "warning", f"{path}.gpu_type", message, _LIST_IT)
    if partition.group is not None and partition.group not in catalog.groups:
        message = f"{shown(partition.group)} is not in groups"
        yield Finding("unlisted-group", "warning", f"{path}.group", message, _LIST_IT)


def _of_ceilings(catalog: Catalog, partition: Partition) -> Iterator[Finding]:
    rows = sorted(catalog._index.bounds[partition.name].items())
    for (fewer, before), (more, after) in itertools.pairwise(rows):
        for field, (_, high), (_, low) in zip(before._fields, before, after, strict=True):
            if low < high:
                earlier = "any amount" if high == math.inf else amount_text(field, high)
                message = (
                    f"allows {amount_text(field, low)} with {amount_text('gpus', more)}, "
                    f"but {earlier} with {amount_text('gpus', fewer)}"
                )
                path = f"partitions[{partition.name}].limits"
                yield Finding("shrinking-ceiling", "warning", path, message, "raise the later ceiling")
