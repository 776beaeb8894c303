"""The engine's records of a waiting and of a running workload. Neither changes once it is made."""

from operator import attrgetter

from accelsched._frozen import EMPTY
from accelsched._memo import remember
from accelsched.quota._engine.hierarchy import Block, Route
from accelsched.quota._engine.plans.booking import Booking, remaining_counts
from accelsched.quota._engine.plans.plan import Plan, plan_for
from accelsched.quota._engine.tree import Queue
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._workload import Assignment, Reservation, Workload

by_order = attrgetter("order")


class Unqueued:
    """A waiting workload that the scheduler never sees."""

    __slots__ = ("block", "workload")

    def __init__(self, workload: Workload, block: Block) -> None:
        self.workload, self.block = workload, block


class Entry:
    """A workload that waits in a cluster queue.

    Attributes:
        order: Higher priority, then earlier queue time, then smaller uid.
        shape: Equal for workloads that are parked together.
        block: Why it is turned away whenever it is the head.
        unselected: Whether the queue's namespace selector keeps it out.
        doubts: What makes its decision unknown.
    """

    __slots__ = (
        "block",
        "created",
        "doubts",
        "key",
        "order",
        "plan",
        "priority",
        "queue",
        "shape",
        "time",
        "unselected",
        "workload",
    )  # fmt: skip

    def __init__(self, workload: Workload, key: str, created: float, queue: Queue, route: Route) -> None:
        self.workload, self.key, self.created, self.queue = workload, key, created, queue
        self.priority = priority = workload.priority
        self.time = time = created if workload.requeued is None else workload.requeued
        self.order = (-priority, time, workload.uid or key, key)
        counts = None if workload.reclaimable is EMPTY else remaining_counts(workload)
        self.plan: Plan = plan_for(queue, workload.gang, counts)
        demand = self.plan.demand
        self.shape = demand.shapes.get(priority) or remember(
            demand.shapes, priority, (priority, demand.shape)
        )
        if workload.replaces:  # It needs less than an equal gang does, so is parked alone.
            self.shape = priority, key
        self.block, self.unselected, self.doubts = route.block, route.unselected, route.doubts
        if workload.checks is not EMPTY or workload.violations or demand.above_limits:
            self.block = _first_block(workload, route, demand.above_limits)
        if self.block:
            self.doubts = ()
        elif workload.unmodelled or workload.gaps or self.plan.doubts:
            self.doubts += _not_modelled(workload) + workload.gaps + self.plan.doubts


def _not_modelled(workload: Workload) -> tuple[Obstacle, ...]:
    return tuple(Obstacle("not-modelled", each, workload.key) for each in workload.unmodelled)


def _first_block(workload: Workload, route: Route, above_limits: tuple[Obstacle, ...]) -> Block | None:
    failed = [name for name, state in workload.checks.items() if state in ("Retry", "Rejected")]
    if failed:
        return Block("FailedChecks", tuple(Obstacle("check-failed", name) for name in failed))
    faults = above_limits + tuple(Obstacle("limit-range", each) for each in workload.violations)
    return route.block or (Block("RequestsAboveLimits", faults) if faults else None)


class Run:
    """A workload that holds quota in a queue.

    Attributes:
        order: Its place among victims: already evicted, then lower priority, then later reservation,
            then smaller uid.
    """

    __slots__ = (
        "admitted", "booking", "created", "evicted", "key", "order", "pods_ready", "priority",
        "queue", "since", "workload",
    )  # fmt: skip

    def __init__(
        self,
        workload: Workload,
        key: str,
        created: float,
        queue: Queue,
        booking: Booking,
        since: float,
        admitted: bool,
        pods_ready: bool = False,
        evicted: bool = False,
    ) -> None:
        self.workload, self.key, self.created = workload, key, created
        self.queue, self.booking, self.since = queue, booking, since
        self.admitted, self.pods_ready, self.evicted = admitted, pods_ready, evicted
        self.priority = priority = workload.priority
        self.order = (not evicted, priority, -since, workload.uid or key, key)

    @property
    def time(self) -> float:
        """The time by which it would be ordered if it waited."""
        return self.created if self.workload.requeued is None else self.workload.requeued

    def as_evicted(self) -> "Run":
        flags = self.admitted, self.pods_ready, True
        return Run(self.workload, self.key, self.created, self.queue, self.booking, self.since, *flags)

    def reservation(self) -> Reservation:
        flags = {"admitted": self.admitted, "pods_ready": self.pods_ready, "evicted": self.evicted}
        return Reservation(self.workload, self.booking.assignment, since=self.since, **flags)


def outstanding_checks(queue: Queue, workload: Workload, assignment: Assignment) -> tuple[str, ...] | None:
    """The queue's checks on the assigned flavors, or `None` if nothing is left to wait for."""
    rules, states = queue.spec.checks, workload.checks
    if not rules and states is EMPTY:
        return None
    flavors = {flavor for group in assignment.groups for flavor in group.flavors.values()}
    names = sorted(
        {rule.name for rule in rules if not rule.on_flavors or flavors.intersection(rule.on_flavors)}
    )
    return tuple(names) if any(states.get(name) != "Ready" for name in (*names, *states)) else None
