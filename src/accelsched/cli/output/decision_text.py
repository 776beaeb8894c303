"""A decision of the quota engine, in words."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched.gang import Placement
from accelsched.gang._internal import HOSTNAME

if TYPE_CHECKING:
    from accelsched.advice import Remedy

_ACTORS = {"owner": "The job's owner can:", "administrator": "An administrator can:"}
_VICTIM_REASONS = {
    "InClusterQueue": "it is in the same queue",
    "InCohortReclamation": "its queue has borrowed quota, which is taken back",
    "InCohortReclaimWhileBorrowing": "its queue has borrowed quota, and it has a lower priority",
    "InCohortFairSharing": "its queue has more than its fair share",
}
_NAMED = 6


def describe(decision: quota.Decision, placements: "PlacementText") -> Iterator[tuple[str, str]]:
    """The decision as paragraphs: pairs of a bullet, which may be empty, and a text."""
    if isinstance(decision, quota.Admit):
        yield "", f"Gets quota now in {_queue(decision.assignment)}:"
        yield from _groups(decision.assignment, placements)
        if decision.checks:
            yield "", f"Starts once these admission checks pass: {', '.join(decision.checks)}."
    elif isinstance(decision, quota.Preempt):
        yield "", f"Gets quota in {_queue(decision.assignment)}:"
        yield from _groups(decision.assignment, placements)
        yield "", f"First stops {counted(len(decision.victims), 'workload')}:"
        for victim in decision.victims:
            yield "- ", f"{victim.workload}: {_VICTIM_REASONS[victim.reason]} ({victim.reason})"
    else:
        if isinstance(decision, quota.Unknown):
            yield "", "Cannot be decided from this input:"
        elif isinstance(decision, quota.Wait):
            yield "", "Cannot start yet:"
        else:
            yield "", "Cannot start until the job or the configuration changes:"
        yield from (("- ", str(reason)) for reason in decision.reasons)
        if isinstance(decision, quota.Unknown) and decision.otherwise is not None:
            yield (
                "",
                f"{_proviso(decision)}, the outcome would be {type(decision.otherwise).__name__.lower()}.",
            )
            yield from describe(decision.otherwise, placements)


def describe_remedies(remedies: "Iterable[Remedy]") -> Iterator[tuple[str, str]]:
    """The remedies as paragraphs, grouped by who can carry them out."""
    for actor, own in groupby(remedies, key=lambda each: each.actor):
        yield "", _ACTORS[actor]
        yield from (("- ", f"{each}. {_then(each.decision)}.") for each in own)


def _then(decision: quota.Decision) -> str:
    match decision:
        case quota.Admit(assignment):
            flavors = dict.fromkeys(name for group in assignment.groups for name in group.flavors.values())
            return "It then gets quota now" + (f", on {' and '.join(flavors)}" if flavors else "")
        case quota.Preempt(_, victims):
            return f"It then preempts {first_few(each.workload for each in victims)}"
        case quota.Unknown(otherwise=otherwise) if otherwise is not None:
            return f"{_then(otherwise)}, if the nodes have room"
    return "It then waits its turn"


def _proviso(decision: quota.Unknown) -> str:
    only_nodes = all(
        isinstance(each, quota.Obstacle) and each.kind == "nodes-unknown" for each in decision.reasons
    )
    return "On quota alone" if only_nodes else "If that made no difference"


def _queue(assignment: quota.Assignment) -> str:
    return f"cluster queue {assignment.queue}" + (", by borrowing" if assignment.borrowing else "")


def _groups(assignment: quota.Assignment, placements: "PlacementText") -> Iterator[tuple[str, str]]:
    for group in assignment.groups:
        by_flavor: dict[str, list[str]] = {}
        for resource, amount in group.usage.items():
            by_flavor.setdefault(group.flavors.get(resource, "no flavor"), []).append(f"{amount} {resource}")
        usage = "; ".join(f"{', '.join(amounts)} on {flavor}" for flavor, amounts in by_flavor.items())
        yield "- ", f"{group.name}, {counted(group.count, 'pod')}: {usage or 'needs no quota'}"
        yield from (("    ", line) for line in placements.lines(group))


class PlacementText:
    """Describes placements. Where Kueue records only hostnames, racks and blocks come from node labels."""

    def __init__(self, cluster: quota.Cluster) -> None:
        self._cluster = cluster

    def lines(self, group: quota.GroupAssignment) -> Iterator[str]:
        """One line for each level, from the top down; none if the group is not placed on a topology."""
        if group.delayed:
            yield "placement is delayed until its nodes are provisioned"
        if group.placement is None:
            return
        for level, counts in self._by_level(group, group.placement):
            yield f"{level}: {_spread(counts)}"

    @functools.cached_property
    def _labels(self) -> dict[str, Mapping[str, str]]:
        nodes = self._cluster.nodes.values()
        return {node.labels[HOSTNAME]: node.labels for node in nodes if HOSTNAME in node.labels}

    def _by_level(
        self, group: quota.GroupAssignment, placement: Placement
    ) -> Iterator[tuple[str, Counter[str]]]:
        levels, paths = placement.levels, [domain.values for domain in placement.domains]
        if levels == (HOSTNAME,):
            levels = self._levels(group) or levels
            paths = [
                tuple(self._labels.get(host, {}).get(level, "?") for level in levels) for (host,) in paths
            ]
        for index, level in enumerate(levels):
            counts: Counter[str] = Counter()
            for path, domain in zip(paths, placement.domains, strict=True):
                counts[domain.values[-1] if level == HOSTNAME else "/".join(path[: index + 1])] += (
                    domain.count
                )
            yield level, counts

    def _levels(self, group: quota.GroupAssignment) -> tuple[str, ...]:
        cluster = self._cluster
        for name in group.flavors.values():
            flavor = cluster.flavors.get(name)
            if flavor and flavor.topology and flavor.topology in cluster.topologies:
                return cluster.topologies[flavor.topology].levels
        return ()


def _spread(counts: Counter[str]) -> str:
    """The fullest few domains by name, and the rest in sum.

    >>> _spread(Counter({f"n{i}": 8 for i in range(100)}))
    'n0 (8), n1 (8), n2 (8), n3 (8), n4 (8), and 760 pods in 95 more'
    """
    named = counts.most_common(_NAMED if len(counts) <= _NAMED else _NAMED - 1)
    text = ", ".join(f"{name} ({count})" for name, count in named)
    if rest := len(counts) - len(named):
        text += f", and {counted(counts.total() - sum(count for _, count in named), 'pod')} in {rest} more"
    return text
