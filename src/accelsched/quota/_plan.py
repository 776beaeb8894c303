"""A gang laid against one queue: the flavors open to it, and what each choice would book.

All of this follows from the configuration, so workloads of one gang share it, through the queue's memos.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from accelsched.gang import Gang
from accelsched.quota._demand import Counts, Demand, demand_of, mismatch
from accelsched.quota._ledger import Charges
from accelsched.quota._reasons import NotCovered, Reason
from accelsched.quota._tree import Cell, Queue
from accelsched.quota._workload import Assignment, GroupAssignment, Workload
from accelsched.resources import ResourceMap

T = TypeVar("T")
_MAX_MEMO = 1024


def _remember(memo: dict[object, T], key: object, value: T) -> T:
    if len(memo) >= _MAX_MEMO:
        memo.clear()
    memo[key] = value
    return value


class Option:
    """One flavor for one scan.

    Attributes:
        position: Its place among the resource group's flavors.
        following: Where a scan that stops here resumes; 0 after the last flavor.
    """

    __slots__ = ("charges", "flavor", "following", "position")

    def __init__(self, flavor: str, position: int, following: int, charges: Charges) -> None:
        self.flavor, self.position, self.following, self.charges = flavor, position, following, charges


class Scan:
    """The choice of a flavor for one task group's resources of one resource group.

    Attributes:
        group: The index of the task group.
        refusals: Why the flavors that are not among `options` are out of the question.
    """

    __slots__ = ("group", "options", "refusals")

    def __init__(self, group: int, options: Iterable[Option], refusals: Iterable[Reason]) -> None:
        self.group, self.options, self.refusals = group, tuple(options), tuple(refusals)


class Booking:
    """What a workload takes from its queue.

    Attributes:
        demand: What a search for victims must make room for. Kueue leaves `pods` out of it.
        mask: The bits of all pairs assigned, also those with no usage.
    """

    __slots__ = ("assignment", "charges", "demand", "mask")

    def __init__(self, assignment: Assignment, amounts: dict[Cell, int]) -> None:
        self.assignment = assignment
        self.charges: Charges = tuple(amounts.items())
        self.demand: Charges = tuple(each for each in self.charges if each[1] and each[0].pair[1] != "pods")
        self.mask = sum(cell.bit for cell in amounts)


class Plan:
    """The scans that a demand needs in a queue, in order.

    Attributes:
        elastic: The index of the group that may shrink, if any.
        possible: Whether it would be admitted with nothing running; `None` until someone asks.
    """

    __slots__ = ("_amounts", "_bookings", "demand", "elastic", "possible", "queue", "scans")

    def __init__(self, queue: Queue, demand: Demand) -> None:
        self.queue, self.demand = queue, demand
        self._amounts = demand.amounts
        if any("pods" in each.covered_resources for each in queue.spec.resource_groups):
            self._amounts = tuple(
                {**each, "pods": n} for each, n in zip(demand.amounts, demand.counts, strict=True)
            )
        self.scans = tuple(scan for index in range(len(demand.counts)) for scan in self._scans(index))
        self.elastic: int | None = None
        for index, group in enumerate(demand.gang.groups):
            if group.min_count is not None and group.min_count < group.count:
                self.elastic = index
        self.possible: bool | None = None
        self._bookings: dict[object, Booking] = {}

    def _scans(self, index: int) -> Iterator[Scan]:
        queue, group, amounts = self.queue, self.demand.gang.groups[index], dict(self._amounts[index])
        blueprint = queue.tree.blueprint
        for resource_group in queue.spec.resource_groups:
            asked = [
                (name, amounts.pop(name)) for name in resource_group.covered_resources if name in amounts
            ]
            if not asked:
                continue
            options, refusals = [], []
            for position, flavor in enumerate(resource_group.flavors):
                if refusal := mismatch(group, blueprint.flavors[flavor.name]):
                    refusals.append(refusal)
                else:
                    charges = tuple([(queue.cells[flavor.name, name], amount) for name, amount in asked])
                    options.append(
                        Option(flavor.name, position, (position + 1) % len(resource_group.flavors), charges)
                    )
            yield Scan(index, options, refusals)
        if any(amounts.values()) and not blueprint.settings.ignore_undeclared:
            yield Scan(
                index, (), (NotCovered(group.name, name, queue.name) for name in amounts if amounts[name])
            )

    def shrunk(self, cut: int) -> "Plan":
        """The plan with `cut` fewer pods in the elastic group. As in Kueue, finished pods count again."""
        counts = [
            (group.count - cut * (index == self.elastic)) if remaining else 0
            for index, (group, remaining) in enumerate(
                zip(self.demand.gang.groups, self.demand.counts, strict=True)
            )
        ]
        return plan_for(self.queue, self.demand.gang, tuple(counts))

    @property
    def slack(self) -> int:
        """How many pods the elastic group may lose."""
        return sum(group.count - (group.min_count or group.count) for group in self.demand.gang.groups)

    def booking(self, picks: tuple[Option, ...], level: int) -> Booking:
        """The booking for one option of each scan, or of the first scans only."""
        return self._bookings.get((picks, level)) or _remember(
            self._bookings, (picks, level), self._book(picks, level)
        )

    def _book(self, picks: tuple[Option, ...], level: int) -> Booking:
        groups = self.demand.gang.groups
        reached = len(groups) if len(picks) == len(self.scans) else self.scans[len(picks)].group
        flavors: list[dict[str, str]] = [{} for _ in range(reached)]
        totals: dict[Cell, int] = {}
        for scan, option in zip(self.scans, picks, strict=False):
            for cell, amount in option.charges:
                flavors[scan.group][cell.pair[1]] = option.flavor
                totals[cell] = totals.get(cell, 0) + amount
        assigned = [
            GroupAssignment(
                group.name, count, chosen, ResourceMap.from_amounts({name: amounts[name] for name in chosen})
            )
            for group, count, amounts, chosen in zip(
                groups, self.demand.counts, self._amounts, flavors, strict=False
            )
        ]
        return Booking(Assignment(self.queue.name, assigned, level), totals)


def plan_for(queue: Queue, gang: Gang, counts: Counts | None = None) -> Plan:
    key = (gang, counts) if counts else gang
    return queue.plans.get(key) or _remember(
        queue.plans, key, Plan(queue, demand_of(gang, counts, queue.tree.blueprint.settings))
    )


def remaining_counts(workload: Workload) -> Counts:
    return tuple(group.count - workload.reclaimable.get(group.name, 0) for group in workload.gang.groups)


def held_amounts(workload: Workload, assignment: Assignment) -> Iterator[tuple[str, str, int]]:
    """The `(flavor, resource, amount)` that a running workload holds, less that of its finished pods."""
    remaining = dict(
        zip((group.name for group in workload.gang.groups), remaining_counts(workload), strict=True)
    )
    for group in assignment.groups:
        amounts, left = group.usage.amounts(), remaining[group.name]
        for resource, flavor in group.flavors.items():
            amount = amounts.get(resource, 0)
            yield flavor, resource, amount // group.count * left if left < group.count else amount


def booking_for(queue: Queue, workload: Workload, assignment: Assignment) -> Booking:
    """The booking for an assignment that was made elsewhere."""
    key = (assignment, remaining_counts(workload), tuple([group.name for group in workload.gang.groups]))
    if (booking := queue.bookings.get(key)) is None:
        totals: dict[Cell, int] = {}
        for flavor, resource, amount in held_amounts(workload, assignment):
            cell = queue.cells[flavor, resource]
            totals[cell] = totals.get(cell, 0) + amount
        booking = _remember(queue.bookings, key, Booking(assignment, totals))
    return booking
