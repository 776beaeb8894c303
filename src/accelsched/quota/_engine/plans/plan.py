"""The scans that a gang needs in one queue, and what each choice of flavors would book there.

All of this follows from the configuration, so workloads of one gang share it, through the queue's memos.
"""

from operator import le
from typing import TypeAlias

import attrs

from accelsched._memo import remember
from accelsched.gang import Gang
from accelsched.gang._internal import check_placeable
from accelsched.quota._engine.ledger import Charges
from accelsched.quota._engine.plans.booking import Booking, charges_in
from accelsched.quota._engine.plans.demand import Counts
from accelsched.quota._engine.plans.eligibility import is_placed
from accelsched.quota._engine.plans.open_flavors import OpenFlavors, open_flavors
from accelsched.quota._engine.topology import Want
from accelsched.quota._engine.tree import Cell, Queue
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NotCovered, Reason
from accelsched.quota._workload import Assignment

Pins: TypeAlias = frozenset[tuple[int, str]]
"""The only choices allowed, each the index of a pod set and a flavor."""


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
        possible: Whether it would be admitted with nothing running; `None` until someone asks.
    """

    __slots__ = ("_bookings", "_pinned", "demand", "doubts", "open", "pins", "possible", "queue", "scans")

    def __init__(self, queue: Queue, open_to_it: OpenFlavors, pins: Pins | None = None) -> None:
        self.queue, self.open, self.demand, self.pins = queue, open_to_it, open_to_it.demand, pins
        self.scans: tuple[Scan, ...] = ()
        for index, resources, flavors, refusals, is_covered in open_to_it.requests:
            options: tuple[Option, ...] = ()
            for flavor, position, following, amounts in flavors:
                if pins is None or (index, flavor) in pins:
                    options += (Option(flavor, position, following, charges_in(queue, amounts)),)
            if not is_covered:
                pod_set = self.demand.pod_sets[index].name
                refusals = tuple(NotCovered(pod_set, name, queue.name) for name in resources)
            self.scans += (Scan(index, options, refusals),)
        self.doubts = self._lacking_nodes() if queue.topology_flavors else ()
        self.possible: bool | None = None
        self._pinned: dict[Pins, Plan] = {}
        self._bookings: dict[object, Booking] = {}

    def _lacking_nodes(self) -> tuple[Obstacle, ...]:
        queue, tree = self.queue, self.queue.tree
        if (
            tree.flavor_nodes is not None
            or self.open.undeclared
            or tree.blueprint.settings.without_nodes != "unknown"
        ):
            return ()
        flavors = {option.flavor for scan in self.scans for option in scan.options}
        placed_now = sorted(flavors & queue.topology_flavors - queue.delayed_flavors)
        return tuple(Obstacle("nodes-unknown", name) for name in placed_now)

    def shrunk(self, cut: int) -> "Plan":
        """The plan with `cut` fewer pods."""
        plan = plan_for(self.queue, self.demand.gang, self.demand.less(cut))
        return plan if self.pins is None else Plan(self.queue, plan.open, self.pins)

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
        return self._pinned.get(pins) or remember(self._pinned, pins, Plan(self.queue, self.open, pins))

    def booking(self, picks: tuple[Option, ...], level: int) -> Booking:
        """The booking for one option of each scan, or of the first pod sets' scans only."""
        key = (picks, level)
        return self._bookings.get(key) or remember(self._bookings, key, self._book(picks, level))

    def _book(self, picks: tuple[Option, ...], level: int) -> Booking:
        groups = self.open.assigned(tuple([option.flavor for option in picks]))
        assignment = Assignment(self.queue.name, groups, level)
        charges = picks[0].charges if len(picks) == 1 else tuple(totals(picks).items())
        if self.open.is_placed and len(picks) == len(self.scans):
            return self._with_wants(assignment, charges)
        return Booking(assignment, charges)

    def _with_wants(self, assignment: Assignment, charges: Charges) -> Booking:
        """Each group that is placed must have ended up with exactly one topology flavor."""
        queue, groups = self.queue, list(assignment.groups)
        wanted: dict[str, Want] = {}
        faults: list[Reason] = []
        for index, (group, given) in enumerate(zip(self.demand.gang.groups, assignment.groups, strict=True)):
            if not given.count or not is_placed(group, queue.flavors):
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


def plan_for(queue: Queue, gang: Gang, counts: Counts | None = None) -> Plan:
    key = (gang, counts) if counts else gang
    plan: Plan | None = queue.plans.get(key)
    if plan is None:
        plan = remember(queue.plans, key, Plan(queue, open_flavors(queue.flavors, gang, counts)))
    return plan
