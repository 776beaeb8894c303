"""The flavors that are open to a gang, and what each would assign, in any queue with the same flavors."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from accelsched._memo import remember
from accelsched.gang import Gang
from accelsched.quota._engine.plans.demand import Counts, PodSetGroup, demand_of
from accelsched.quota._engine.plans.eligibility import is_placed, mismatch
from accelsched.quota._engine.queue_flavors import QueueFlavors
from accelsched.quota._engine.tree import Pair
from accelsched.quota._reasons import Reason
from accelsched.quota._workload import GroupAssignment
from accelsched.resources import ResourceMap

RESTARTS = -1
"""Where a scan resumes if Kueue cannot find its place: at the first flavor, yet with flavors left to try."""


class OpenFlavor(NamedTuple):
    """A flavor that a pod set may use, with the amount of each pair that it would take. See `Option`."""

    name: str
    position: int
    following: int
    amounts: tuple[tuple[Pair, int], ...]


class Request(NamedTuple):
    """One pod set's resources of one resource group or, if not `is_covered`, those of none.

    Attributes:
        refusals: Why the group's other flavors are out of the question.
    """

    pod_set: int
    resources: tuple[str, ...]
    flavors: tuple[OpenFlavor, ...]
    refusals: tuple[Reason, ...]
    is_covered: bool


class OpenFlavors:
    """A gang's requests, in the order in which Kueue finds flavors for them.

    Attributes:
        undeclared: Under IgnoreUndeclared, the first pod set that asks only for uncovered resources.
            Kueue's assignment ends with it, and so places no pod set on nodes.
        incomplete: Whether pod sets follow that one, so that the API server rejects the admission.
        is_placed: Whether some pod set goes on a topology.
    """

    __slots__ = ("_assigned", "_queue", "demand", "incomplete", "is_placed", "requests", "undeclared")

    def __init__(self, queue: QueueFlavors, gang: Gang, counts: Counts | None) -> None:
        self._queue, self.demand = queue, demand_of(gang, counts, queue.settings)
        indexes = range(len(self.demand.pod_sets))
        self.requests = tuple([each for index in indexes for each in self._requests(index)])
        self.undeclared, self.incomplete = "", False
        if queue.settings.ignore_undeclared and not queue.counts_pods:
            self.undeclared, self.incomplete = self._first_undeclared()
        self.is_placed = not self.undeclared and any(is_placed(group, queue) for group in gang.groups)
        self._assigned: dict[tuple[str, ...], tuple[GroupAssignment, ...]] = {}

    def _first_undeclared(self) -> tuple[str, bool]:
        demand = self.demand
        covered = {name for group in self._queue.groups for name in group.covered_resources}
        for pod_set in demand.pod_sets:
            for member in pod_set.members:
                if demand.amounts[member] and covered.isdisjoint(demand.amounts[member]):
                    return demand.gang.groups[member].name, pod_set is not demand.pod_sets[-1]
        return "", False

    def _requests(self, index: int) -> Iterator[Request]:
        queue, pod_set = self._queue, self.demand.pod_sets[index]
        amounts = pod_set.amounts | {"pods": pod_set.pods} if queue.counts_pods else pod_set.amounts.copy()
        for resource_group in queue.groups:
            asked = {name: amounts.pop(name) for name in resource_group.covered_resources if name in amounts}
            if not asked:
                continue
            flavors, refusals = [], []
            for position, flavor in enumerate(resource_group.flavors):
                for member in pod_set.members:
                    if refusal := mismatch(self.demand.gang.groups[member], flavor, resource_group, queue):
                        refusals.append(refusal)
                        break
                else:
                    following = (position + 1) % len(resource_group.flavors)
                    if following and len(pod_set.members) > 1 and self._loses_its_place(pod_set, asked):
                        following = RESTARTS
                    taken = tuple([((flavor.name, name), amount) for name, amount in asked.items()])
                    flavors.append(OpenFlavor(flavor.name, position, following, taken))
            yield Request(index, tuple(asked), tuple(flavors), tuple(refusals), True)
        uncovered = sorted(name for name in amounts if amounts[name])  # Equal gangs may differ in order.
        if uncovered and not queue.settings.ignore_undeclared:
            yield Request(index, tuple(uncovered), (), (), False)

    def _loses_its_place(self, pod_set: PodSetGroup, asked: dict[str, int]) -> bool:
        """Whether Kueue cannot find where a group's scan of these resources stopped.

        It looks under the resource that it visits first, in the group's first pod set alone.
        """
        first = self.demand.amounts[pod_set.members[0]]
        if self._queue.counts_pods:
            first = first | {"pods": 1}
        return bool(first) and min(asked, key=_fnv1a) not in first

    def assigned(self, flavors: tuple[str, ...]) -> tuple[GroupAssignment, ...]:
        """What the groups get with one flavor for each request, or for the first pod sets' requests only."""
        if known := self._assigned.get(flavors):
            return known
        chosen: list[dict[str, str]] = [{} for _ in self.demand.pod_sets]
        for request, flavor in zip(self.requests, flavors, strict=False):
            chosen[request.pod_set] |= dict.fromkeys(request.resources, flavor)
        groups = {
            member: self._assigned_to(member, by_resource)
            for pod_set, by_resource in zip(self.demand.pod_sets, chosen, strict=True)
            for member in pod_set.members
        }
        return remember(self._assigned, flavors, tuple([groups[index] for index in sorted(groups)]))

    def _assigned_to(self, member: int, flavors: dict[str, str]) -> GroupAssignment:
        demand, queue = self.demand, self._queue
        name, count, amounts = demand.gang.groups[member].name, demand.counts[member], demand.amounts[member]
        if queue.counts_pods:
            amounts = amounts | {"pods": count}
        if not amounts:  # A leader that asks for nothing still goes on its workers' nodes.
            placing = {resource: each for resource, each in flavors.items() if each in queue.topology_flavors}
            return GroupAssignment(name, count, placing)
        own = {resource: flavor for resource, flavor in flavors.items() if resource in amounts}
        return GroupAssignment(name, count, own, ResourceMap.from_amounts({key: amounts[key] for key in own}))


open_flavors = functools.lru_cache(maxsize=4096)(OpenFlavors)


def _fnv1a(name: str) -> int:
    """The hash by which Kueue orders the resources of a request."""
    value = 0xCBF29CE484222325
    for byte in name.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value
