"""Which resource a flavor is about, quick changes to its quota, and the nodes behind it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from accelsched._checks import check_choice, first_few, shown
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Node
from accelsched.quota import Cluster, ClusterQueue, Cohort, Flavor
from accelsched.quota._internal import QUOTA_FIELDS, QuotaField, each_quota
from accelsched.resources import Quantity, ResourceMap

_ABOUT_WORKLOADS = ("workload-absent", "pending-absent", "status-differs")
_GENERAL = ("cpu", "memory", "ephemeral-storage", "pods", "hugepages-")


def devices(resources: Iterable[str]) -> list[str]:
    """The resources that are accelerators or the like. If there are none, all of them."""
    names = list(dict.fromkeys(resources))
    return [name for name in names if "/" in name or not name.startswith(_GENERAL)] or names


def resources_on(owner: ClusterQueue | Cohort, flavor: str) -> list[str]:
    """The resources of which a queue or cohort has quota on a flavor."""
    return [resource for name, resource, _ in each_quota(owner.resource_groups) if name == flavor]


def set_quota(
    cluster: Cluster,
    owner: str,
    flavor: str,
    resource: str | None,
    field: QuotaField,
    amount: Quantity | None,
    is_step: bool = False,
) -> Cluster:
    """Change one figure of a queue or cohort: to `amount` or, if that is a step, by it.

    With no `resource`, the flavor's one device is meant.
    """
    owners: dict[str, ClusterQueue | Cohort] = {**cluster.cohorts, **cluster.queues}
    refuse(check_choice(owner, owners, ""))
    flavors = dict.fromkeys(name for name, _, _ in each_quota(owners[owner].resource_groups))
    refuse(check_choice(flavor, flavors, owner))
    covered = resources_on(owners[owner], flavor)
    meant = devices(covered) if resource is None else [resource]
    if len(meant) > 1:
        message = f"{shown(flavor)} has {', '.join(meant)}; say which, as in {owner}/{flavor}/{meant[0]}"
        raise InvalidInputError(Fault("ambiguous", message))
    refuse(check_choice(meant[0], covered, f"{owner}/{flavor}"))
    if is_step:
        if (present := getattr(owners[owner].quota_of(flavor, meant[0]), field)) is None:
            message = f"{owner}/{flavor} has no such limit yet, so give the amount with no sign"
            raise InvalidInputError(Fault("invalid", message))
        amount = present + amount
    change: dict[str, Any] = {field: amount}
    try:
        return cluster.replace(owners[owner].with_quota(flavor, meant[0], **change))
    except InvalidInputError as error:
        fault = error.faults[0]
        at = next((name for ours, name in QUOTA_FIELDS.items() if fault.path.endswith(ours)), "")
        raise InvalidInputError(
            attrs.evolve(fault, path=f"{owner}/{flavor}/{meant[0]}:{at}".rstrip(":"))
        ) from None


def without_workloads(cluster: Cluster) -> Cluster:
    """The cluster with nothing running or waiting, so that Workloads which the input lacks do not matter."""
    queues = (
        attrs.evolve(queue, gaps=[gap for gap in queue.gaps if gap.kind not in _ABOUT_WORKLOADS])
        for queue in cluster.queues.values()
        if queue.gaps
    )
    return cluster.emptied().replace(*queues)


def nodes_of(flavor: Flavor, nodes: Iterable[Node]) -> list[Node]:
    """The nodes that have a flavor's labels."""
    return [each for each in nodes if flavor.node_labels.items() <= each.labels.items()]


def unseen_node_changes(cluster: Cluster, before: Sequence[Node], changes: Sequence[Node]) -> Iterator[str]:
    """A sentence for each flavor with no topology whose nodes change. Kueue admits to it by quota alone."""
    after = {each.name: each for each in (*before, *changes)}.values()
    for flavor in cluster.flavors.values():
        old, new = (
            {e.name: e.allocatable for e in nodes_of(flavor, each) if e.schedulable}
            for each in (before, after)
        )
        touched = [
            each.name for each in nodes_of(flavor, changes) if not each.schedulable or each.name not in old
        ]
        touched = sorted({*touched, *(name for name in old if old[name] != new.get(name))})
        owners = [*cluster.queues.values(), *cluster.cohorts.values()]
        quotas = [
            (resource, each.nominal)
            for owner in owners
            for name, resource, each in each_quota(owner.resource_groups)
            if name == flavor.name
        ]
        if flavor.topology or not touched or not quotas:
            continue
        resource = devices(name for name, _ in quotas)[0]
        promised = sum((amount for name, amount in quotas if name == resource), Quantity(0))
        usable = sum(new.values(), ResourceMap()).get(resource, Quantity(0))
        text = (
            f"Flavor {flavor.name} has no topology, so Kueue admits by quota alone, and cordoning, draining "
            f"or adding its nodes ({first_few(touched)}) changes no admission. Its quotas add up to "
            f"{promised} {resource}, and its schedulable nodes in the input then have {usable}"
        )
        if usable < promised:
            text += ", so the pods of admitted jobs can stay Pending. Lower the quota to match"
        yield text
