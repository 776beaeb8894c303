"""The flavors that are open to a gang in one queue, and what each choice would book.

All of this follows from the configuration, so workloads of one gang share it, through the queue's memos.
"""

import functools
from collections.abc import Iterator
from operator import le
from typing import TypeAlias

import attrs

from accelsched._memo import remember
from accelsched.gang import Gang
from accelsched.gang._internal import check_placeable
from accelsched.quota._engine.ledger import Charges
from accelsched.quota._engine.plans.booking import Booking
from accelsched.quota._engine.plans.demand import Counts, Demand, PodSetGroup, demand_of
from accelsched.quota._engine.plans.eligibility import is_placed, mismatch
from accelsched.quota._engine.topology import Want
from accelsched.quota._engine.tree import Cell, Queue
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NotCovered, Reason
from accelsched.quota._workload import Assignment, GroupAssignment
from accelsched.resources import ResourceMap

Pins: TypeAlias = frozenset[tuple[int, str]]
"""The only choices allowed, each the index of a pod set and a flavor."""

RESTARTS = -1
"""Where a scan resumes if Kueue cannot find its place: at the first flavor, yet with flavors left to try."""


class Option:
    """A flavor that a scan may choose, and what that would charge.

    Attributes:
        position: Its place among the resource group's flavors.
        following: Where a scan that stops here resumes; 0 after the last flavor. See also `RESTARTS`.
    """

    __slots__ = ("charges", "flavor", "following", "position")

    def __init__(self, flavor: str, position: int, following: int, charges: Charges) -> None:
        self.flavor, self.position, self.following, self.charges = flavor, position, following, charges


class Scan:
    """The choice of a flavor for one pod set's resources of one resource group.

    Attributes:
        refusals: Why the flavors that are not among `options` are out of the question.
    """

    __slots__ = ("options", "pod_set", "refusals")

    def __init__(self, pod_set: int, options: tuple[Option, ...], refusals: tuple[Reason, ...]) -> None:
        self.pod_set, self.options, self.refusals = pod_set, options, refusals


def _fnv1a(name: str) -> int:
    """The hash by which Kueue orders the resources of a request."""
    value = 0xCBF29CE484222325
    for byte in name.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def totals(picks: tuple[Option, ...]) -> dict[Cell, int]:
    taken: dict[Cell, int] = {}
    for option in picks:
        for cell, amount in option.charges:
            taken[cell] = taken.get(cell, 0) + amount
    return taken


class Plan:
    """The scans that a demand needs in a queue, in order.

    Attributes:
        doubts: The flavors on which it would have to be placed, if the cluster's nodes are not known.
        undeclared: Under IgnoreUndeclared, the first pod set that asks only for uncovered resources.
            Kueue's assignment ends with it, and so places no pod set on nodes.
        incomplete: Whether pod sets follow that one, so that the API server rejects the admission.
        possible: Whether it would be admitted with nothing running; `None` until someone asks.
    """

    __slots__ = (
        "_bookings", "_pinned", "demand", "doubts", "incomplete", "pins", "possible", "queue", "scans",
        "undeclared",
    )  # fmt: skip

    def __init__(self, queue: Queue, demand: Demand, pins: Pins | None = None) -> None:
        self.queue, self.demand, self.pins = queue, demand, pins
        self.scans = tuple([scan for index in range(len(demand.pod_sets)) for scan in self._scans(index)])
        self.doubts: tuple[Obstacle, ...] = ()
        self.undeclared, self.incomplete = "", False
        if queue.tree.blueprint.settings.ignore_undeclared and not queue.counts_pods:
            self.undeclared, self.incomplete = self._first_undeclared()
        if queue.topology_flavors and queue.tree.flavor_nodes is None and not self.undeclared:
            open_to_it = {option.flavor for scan in self.scans for option in scan.options}
            placed_now = sorted(open_to_it & queue.topology_flavors - queue.delayed_flavors)
            if queue.tree.blueprint.settings.without_nodes == "unknown":
                self.doubts = tuple(Obstacle("nodes-unknown", name) for name in placed_now)
        self.possible: bool | None = None
        self._pinned: dict[Pins, Plan] = {}
        self._bookings: dict[object, Booking] = {}

    def _first_undeclared(self) -> tuple[str, bool]:
        demand = self.demand
        covered = {name for group in self.queue.spec.resource_groups for name in group.covered_resources}
        for pod_set in demand.pod_sets:
            for member in pod_set.members:
                if demand.amounts[member] and covered.isdisjoint(demand.amounts[member]):
                    return demand.gang.groups[member].name, pod_set is not demand.pod_sets[-1]
        return "", False

    def _loses_its_place(self, pod_set: PodSetGroup, asked: list[tuple[str, int]]) -> bool:
        """Whether Kueue cannot find where a group's scan of these resources stopped.

        It looks under the resource that it visits first, in the group's first pod set alone.
        """
        first = self.demand.amounts[pod_set.members[0]]
        if self.queue.counts_pods:
            first = first | {"pods": 1}
        return bool(first) and min((name for name, _ in asked), key=_fnv1a) not in first

    def _scans(self, index: int) -> Iterator[Scan]:
        queue, pod_set, blueprint = self.queue, self.demand.pod_sets[index], self.queue.tree.blueprint
        amounts = pod_set.amounts | {"pods": pod_set.pods} if queue.counts_pods else pod_set.amounts.copy()
        for resource_group in queue.spec.resource_groups:
            asked = [
                (name, amounts.pop(name)) for name in resource_group.covered_resources if name in amounts
            ]
            options, refusals = [], []
            for position, each in enumerate(resource_group.flavors if asked else ()):
                flavor = blueprint.flavors[each.name]
                for member in pod_set.members:
                    if refusal := mismatch(self.demand.gang.groups[member], flavor, resource_group, queue):
                        refusals.append(refusal)
                        break
                else:
                    if self.pins is None or (index, each.name) in self.pins:
                        charges = tuple([(queue.cells[each.name, name], amount) for name, amount in asked])
                        following = (position + 1) % len(resource_group.flavors)
                        if following and len(pod_set.members) > 1 and self._loses_its_place(pod_set, asked):
                            following = RESTARTS
                        options.append(Option(each.name, position, following, charges))
            if asked:
                yield Scan(index, tuple(options), tuple(refusals))
        uncovered = sorted(name for name in amounts if amounts[name])  # Equal gangs may differ in order.
        if uncovered and not blueprint.settings.ignore_undeclared:
            yield Scan(index, (), tuple(NotCovered(pod_set.name, name, queue.name) for name in uncovered))

    def shrunk(self, cut: int) -> "Plan":
        """The plan with `cut` fewer pods."""
        plan = plan_for(self.queue, self.demand.gang, self.demand.less(cut))
        return plan if self.pins is None else Plan(self.queue, plan.demand, self.pins)

    def smallest(self) -> "Plan":
        """The plan at the least pod count. That is this one if shrinking would count finished pods again."""
        demand = self.demand
        shrinks = demand.slack and all(map(le, demand.less(demand.slack), demand.counts))
        return self.shrunk(demand.slack) if shrinks else self

    def pinned(self, picks: tuple[Option, ...]) -> "Plan":
        """The plan with no choice of flavors but these."""
        pins = frozenset(
            (scan.pod_set, option.flavor) for scan, option in zip(self.scans, picks, strict=True)
        )
        return self._pinned.get(pins) or remember(self._pinned, pins, Plan(self.queue, self.demand, pins))

    def booking(self, picks: tuple[Option, ...], level: int) -> Booking:
        """The booking for one option of each scan, or of the first pod sets' scans only."""
        key = (picks, level)
        return self._bookings.get(key) or remember(self._bookings, key, self._book(picks, level))

    def _book(self, picks: tuple[Option, ...], level: int) -> Booking:
        queue, demand = self.queue, self.demand
        chosen: list[dict[str, str]] = [{} for _ in demand.pod_sets]
        for scan, option in zip(self.scans, picks, strict=False):
            for cell, _ in option.charges:
                chosen[scan.pod_set][cell.pair[1]] = option.flavor
        groups = {
            member: self._assigned(member, flavors)
            for pod_set, flavors in zip(demand.pod_sets, chosen, strict=True)
            for member in pod_set.members
        }
        assignment = Assignment(queue.name, [groups[index] for index in sorted(groups)], level)
        charges = picks[0].charges if len(picks) == 1 else tuple(totals(picks).items())
        is_whole = len(picks) == len(self.scans) and not self.undeclared
        if is_whole and any(is_placed(group, queue) for group in demand.gang.groups):
            return self._with_wants(assignment, charges)
        return Booking(assignment, charges)

    def _assigned(self, member: int, flavors: dict[str, str]) -> GroupAssignment:
        demand = self.demand
        name, count, amounts = demand.gang.groups[member].name, demand.counts[member], demand.amounts[member]
        if self.queue.counts_pods:
            amounts = amounts | {"pods": count}
        if not amounts:  # A leader that asks for nothing still goes on its workers' nodes.
            return GroupAssignment(
                name, count, {k: v for k, v in flavors.items() if v in self.queue.topology_flavors}
            )
        return _group_assignment(
            name, count, tuple([(k, v, amounts[k]) for k, v in flavors.items() if k in amounts])
        )

    def _with_wants(self, assignment: Assignment, charges: Charges) -> Booking:
        """Each group that is placed must have ended up with exactly one topology flavor."""
        queue, groups = self.queue, list(assignment.groups)
        wanted: dict[str, Want] = {}
        faults: list[Reason] = []
        for index, (group, given) in enumerate(zip(self.demand.gang.groups, assignment.groups, strict=True)):
            if not given.count or not is_placed(group, queue):
                continue
            names = sorted(queue.topology_flavors.intersection(given.flavors.values()))
            sized = attrs.evolve(group, count=given.count, min_count=None)
            if not queue.spec.resource_groups:
                faults = [Obstacle("no-resource-groups", owner=queue.name)]
            elif len(names) != 1:
                faults.append(Obstacle("not-one-topology", ", ".join(names) or "none", group.name))
            elif names[0] in queue.delayed_flavors:
                groups[index] = attrs.evolve(given, delayed=True)
            else:
                flavor, earlier = wanted.get(names[0], (queue.tree.blueprint.flavors[names[0]], ()))
                wanted[names[0]] = Want(flavor, (*earlier, sized))
        wants = tuple(wanted[name] for name in sorted(wanted))
        for fault in (fault for want in wants for fault in check_placeable(want.groups)):
            faults.append(
                Obstacle("bad-group" if fault.code == "invalid" else "slice-remainder", fault.message)
            )
        wants = wants if queue.tree.flavor_nodes and not faults else ()
        return Booking(attrs.evolve(assignment, groups=groups), charges, wants=wants, faults=tuple(faults))


@functools.lru_cache(maxsize=4096)
def _group_assignment(name: str, count: int, given: tuple[tuple[str, str, int], ...]) -> GroupAssignment:
    """Many queues give a gang the same thing."""
    flavors = {resource: flavor for resource, flavor, _ in given}
    usage = ResourceMap.from_amounts({resource: amount for resource, _, amount in given})
    return GroupAssignment(name, count, flavors, usage)


def plan_for(queue: Queue, gang: Gang, counts: Counts | None = None) -> Plan:
    key = (gang, counts) if counts else gang
    plan: Plan | None = queue.plans.get(key)
    if plan is None:
        plan = remember(queue.plans, key, Plan(queue, demand_of(gang, counts, queue.tree.blueprint.settings)))
    return plan
