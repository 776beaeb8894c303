"""What a workload takes from its queue and from the nodes."""

import functools
from collections.abc import Iterable, Iterator, Mapping

import attrs

from accelsched._frozen import FrozenMap
from accelsched._memo import remember
from accelsched.gang import Gang, Placement
from accelsched.quota._engine.ledger import Charges
from accelsched.quota._engine.plans.demand import Counts
from accelsched.quota._engine.topology import PlacedPods, Want, placed_pods
from accelsched.quota._engine.tree import Pair, Queue
from accelsched.quota._reasons import Reason
from accelsched.quota._workload import Assignment, GroupAssignment, Workload


class Booking:
    """An assignment in the engine's terms.

    Attributes:
        demand: What a search for victims must make room for. Kueue leaves `pods` out of it.
        mask: The bits of all pairs assigned, also those with no usage.
        wants: What has yet to be placed on nodes.
        faults: Why that cannot even be tried.
        on_nodes: What has been placed.
    """

    __slots__ = ("assignment", "charges", "demand", "faults", "mask", "on_nodes", "wants")

    def __init__(
        self,
        assignment: Assignment,
        charges: Charges,
        *,
        wants: tuple[Want, ...] = (),
        faults: tuple[Reason, ...] = (),
        on_nodes: tuple[PlacedPods, ...] = (),
    ) -> None:
        self.assignment, self.charges = assignment, charges
        self.wants, self.faults, self.on_nodes = wants, faults, on_nodes
        self.demand, self.mask = charges, 0
        for cell, amount in charges:
            self.mask |= cell.bit
            if not amount or cell.pair[1] == "pods":
                self.demand = tuple(each for each in self.demand if each[0] is not cell)

    def placed(self, placements: Mapping[str, Placement]) -> "Booking":
        groups = [attrs.evolve(each, placement=placements.get(each.name)) for each in self.assignment.groups]
        assignment = attrs.evolve(self.assignment, groups=groups)
        return Booking(assignment, self.charges, on_nodes=placed_pods(self.wants, placements))


def remaining_counts(workload: Workload) -> Counts:
    return tuple(group.count - workload.reclaimable.get(group.name, 0) for group in workload.gang.groups)


def charges_in(queue: Queue, amounts: Iterable[tuple[Pair, int]]) -> Charges:
    """The amounts of some pairs, as charges on a queue's cells."""
    charges: Charges = ()
    for pair, amount in amounts:  # There are so few that a comprehension is slower.
        charges += ((queue.cells[pair], amount),)
    return charges


def held_amounts(workload: Workload, groups: tuple[GroupAssignment, ...]) -> tuple[tuple[Pair, int], ...]:
    """The amount of each pair that a running workload holds, less that of its finished pods."""
    return _held(workload.gang, groups, workload.reclaimable)


@functools.lru_cache(maxsize=4096)
def _held(
    gang: Gang, groups: tuple[GroupAssignment, ...], reclaimable: FrozenMap[str, int]
) -> tuple[tuple[Pair, int], ...]:
    counts = {group.name: group.count - reclaimable.get(group.name, 0) for group in gang.groups}
    totals: dict[Pair, int] = {}
    for group in groups:
        amounts, left = group.usage.amounts(), counts[group.name]
        for resource, flavor in group.flavors.items():
            amount = amounts.get(resource, 0)
            held = amount // group.count * left if left < group.count else amount
            totals[flavor, resource] = totals.get((flavor, resource), 0) + held
    return tuple(sorted(totals.items()))  # Equal groups may differ in order.


def booking_for(queue: Queue, workload: Workload, assignment: Assignment) -> Booking:
    """The booking for an assignment in this queue that was made elsewhere."""
    key = assignment.groups, assignment.borrowing, workload.gang, workload.reclaimable
    memo: dict[object, Booking] = queue.bookings
    if (booking := memo.get(key)) is not None:
        return booking
    charges = charges_in(queue, held_amounts(workload, assignment.groups))
    on_nodes = tuple(_placed_pods(queue, workload, assignment)) if queue.tree.flavor_nodes else ()
    return remember(memo, key, Booking(assignment, charges, on_nodes=on_nodes))


def _placed_pods(queue: Queue, workload: Workload, assignment: Assignment) -> Iterator[PlacedPods]:
    if flavor_nodes := queue.tree.flavor_nodes:
        pods = {group.name: group.pod for group in workload.gang.groups}
        for group in assignment.groups:
            flavor = next((name for name in group.flavors.values() if name in flavor_nodes.empty), None)
            if flavor is not None and group.placement is not None:
                yield PlacedPods(flavor, pods[group.name], group.placement)
