"""Workloads, and the quota that they are assigned and hold."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, TypeAlias, TypeVar, get_args

import attrs

from accelsched._checks import check_choice, check_count, check_duration, shown
from accelsched._frozen import EMPTY, FrozenMap, text_map, texts
from accelsched.errors import Fault, refuse
from accelsched.gang import Gang, Placement
from accelsched.quota._arguments import OPTIONAL_TEXT, expect, expect_time, wrong_type
from accelsched.quota._obstacles import Obstacle, obstacles
from accelsched.resources import QuantityLike, ResourceMap
from accelsched.resources._internal import NO_RESOURCES, resource_map

T = TypeVar("T")
CheckState: TypeAlias = Literal["Pending", "Ready", "Retry", "Rejected"]


def _gang(value: Gang | Mapping[str, QuantityLike]) -> Gang:
    if isinstance(value, Gang):
        return value
    if not isinstance(value, Mapping):
        raise wrong_type(value, "a Gang, or one pod's requests such as {'cpu': 1}", "gang")
    return Gang.of(value)


def _counts(items: Mapping[str, int]) -> FrozenMap[str, int]:
    return EMPTY if items is EMPTY or not items else _mapping(items, "reclaimable")


def _states(items: Mapping[str, CheckState]) -> FrozenMap[str, CheckState]:
    return EMPTY if items is EMPTY or not items else _mapping(items, "checks")


def _mapping(items: Mapping[str, T], path: str) -> FrozenMap[str, T]:
    expect(items, Mapping, path)
    return FrozenMap(items)


@attrs.frozen(kw_only=True)
class Timers:
    """What Kueue has recorded of a workload for its deadlines. All are in seconds.

    Attributes:
        used: How long it ran before its present admission. That counts against its time limit.
        admitted_at: When it was admitted, if that was later than its quota was reserved.
        unready_at: When its pods stopped being ready, if they have been ready since it was admitted.
        requeues: How often it has been evicted because its pods were not ready.
        requeue_at: When its backoff ends.
    """

    used: float = 0
    admitted_at: float | None = None
    unready_at: float | None = None
    requeues: int = 0
    requeue_at: float | None = None

    def __attrs_post_init__(self) -> None:
        for field in ("admitted_at", "unready_at", "requeue_at"):
            expect_time(getattr(self, field), field)
        refuse([*check_duration(self.used, "used"), *check_count(self.requeues, "requeues")])


NO_TIMERS = Timers()


@attrs.frozen
class Workload:
    """A gang that asks a queue for quota.

    Attributes:
        gang: Its pods. A plain map is the requests of a single pod.
        queue: A cluster queue or, if the workload has a namespace, a local queue in that namespace.
        created: When it was created, in seconds. If unset, a cluster that takes it makes it the newest.
        uid: Orders workloads that are otherwise equal. Without it, the key does.
        requeued: Its queue time, if an eviction has made that differ from `created`.
        reclaimable: For each group, how many pods have finished and need no more quota.
        checks: The state of each admission check that has looked at it.
        active: Whether it may be admitted at all.
        backoff: Whether it is waiting out the requeuing backoff that follows an eviction.
        time_limit: The seconds that it may run in all, after which Kueue deactivates it.
        timers: How much of that it has used, and the times from which its other deadlines count.
        violations: How it breaks its namespace's LimitRanges. With any, it is never admitted.
        unusable_claims: Why Kueue cannot count its resource claims. With any, it is never queued.
        replaces: The key of the running workload that it takes over from, when an elastic job grows. It
            must keep that one's flavors, and needs quota only for the difference.
        terminating: Whether it is being deleted but is kept by a finalizer. It then keeps its quota even
            when it is preempted.
        returns: Whether it waits again once `predict` or `settle` has preempted it. A Pod is deleted instead.
        unmodelled: Features that it uses and this library does not model. Its decision is `Unknown`.
        gaps: What it refers to that the input lacks. A decision that one could change is `Unknown`.
    """

    name: str
    gang: Gang = attrs.field(converter=_gang)
    queue: str
    namespace: str | None = attrs.field(default=None, kw_only=True)
    priority: int = attrs.field(default=0, kw_only=True)
    created: float | None = attrs.field(default=None, kw_only=True)
    uid: str = attrs.field(default="", kw_only=True)
    requeued: float | None = attrs.field(default=None, kw_only=True)
    reclaimable: FrozenMap[str, int] = attrs.field(default=EMPTY, converter=_counts, kw_only=True)
    checks: FrozenMap[str, CheckState] = attrs.field(default=EMPTY, converter=_states, kw_only=True)
    active: bool = attrs.field(default=True, kw_only=True)
    backoff: bool = attrs.field(default=False, kw_only=True)
    time_limit: float | None = attrs.field(default=None, kw_only=True)
    timers: Timers = attrs.field(default=NO_TIMERS, kw_only=True)
    violations: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    unusable_claims: tuple[Obstacle, ...] = attrs.field(default=(), converter=obstacles, kw_only=True)
    replaces: str | None = attrs.field(default=None, kw_only=True)
    terminating: bool = attrs.field(default=False, kw_only=True)
    returns: bool = attrs.field(default=True, kw_only=True)
    unmodelled: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    gaps: tuple[Obstacle, ...] = attrs.field(default=(), converter=obstacles, kw_only=True)

    def __attrs_post_init__(self) -> None:
        expect(self.name, str, "name")
        expect(self.queue, str, "queue")
        expect(self.namespace, OPTIONAL_TEXT, "namespace")
        expect_time(self.created, "created")
        expect_time(self.requeued, "requeued")
        faults, groups = [], self.gang.groups
        if type(self.priority) is not int:
            faults.append(Fault("invalid", f"{shown(self.priority)} is not a whole number", "priority"))
        if self.time_limit is not None:
            faults += check_duration(self.time_limit, "time_limit")
        if len(groups) > 1 and sum(group.min_count is not None for group in groups) > 1:
            faults.append(Fault("invalid", "at most one pod set may have a minimum count", "gang.groups"))
        if self.reclaimable is not EMPTY or self.checks is not EMPTY:
            faults += self._faults_of_status()
        if faults:
            refuse(faults)

    def _faults_of_status(self) -> Iterator[Fault]:
        counts = {group.name: group.count for group in self.gang.groups}
        for name, count in self.reclaimable.items():
            yield from check_choice(name, counts, f"reclaimable[{name}].name")
            yield from check_count(count, f"reclaimable[{name}].count")
            if type(count) is int and count > counts.get(name, count):
                message = f"{count} is above the pod set's count, {counts[name]}"
                yield Fault("invalid", message, f"reclaimable[{name}].count")
        for name, state in self.checks.items():
            yield from check_choice(state, get_args(CheckState), f"checks[{name}]")

    @property
    def key(self) -> str:
        """What a cluster knows it by: `namespace/name`, or just the name."""
        return self.name if self.namespace is None else f"{self.namespace}/{self.name}"


@attrs.frozen(cache_hash=True)
class GroupAssignment:
    """The flavors and quota assigned to one task group, which Kueue calls a pod set.

    Attributes:
        count: How many of its pods are admitted.
        flavors: The flavor of each resource.
        usage: What those pods are charged, in all.
        placement: Where they go, on a topology flavor.
        delayed: Whether they are placed only later, once a provisioning request has created the nodes.
    """

    name: str
    count: int
    flavors: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map)
    usage: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map)
    placement: Placement | None = attrs.field(default=None, kw_only=True)
    delayed: bool = attrs.field(default=False, kw_only=True)


def _assigned(items: Iterable[GroupAssignment]) -> tuple[GroupAssignment, ...]:
    return tuple(items)


@attrs.frozen(cache_hash=True)
class Assignment:
    """The quota that a workload gets from a cluster queue.

    Attributes:
        borrowing: 0 if it fits in the queue's nominal quota. Otherwise the height of the nearest cohort
            that has enough to lend, where a cohort that holds only queues has height 1.
    """

    queue: str
    groups: tuple[GroupAssignment, ...] = attrs.field(converter=_assigned)
    borrowing: int = 0


@attrs.frozen
class Reservation:
    """A workload that holds quota.

    Attributes:
        since: When the quota was reserved, in seconds. Of equal candidates, the latest is preempted first.
        admitted: Whether its admission checks have passed too.
        pods_ready: Whether all its pods are up.
        evicted: Whether it has been told to stop. It keeps its quota until it has.
    """

    workload: Workload
    assignment: Assignment
    since: float = attrs.field(default=0.0, kw_only=True)
    admitted: bool = attrs.field(default=True, kw_only=True)
    pods_ready: bool = attrs.field(default=False, kw_only=True)
    evicted: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        expect(self.workload, Workload, "workload")
        expect(self.assignment, Assignment, "assignment")
        expect_time(self.since, "since")
        faults: list[Fault] = []
        for index, group in enumerate(self.assignment.groups):
            for fault in _faults_of_assigned(group, self.workload.gang):
                faults.append(fault.under(f"assignment.groups[{index}]"))
        refuse(faults)


def _faults_of_assigned(assigned: GroupAssignment, gang: Gang) -> list[Fault]:
    faults, count = [], assigned.count
    for group in gang.groups:
        if group.name == assigned.name:
            break
    else:
        faults.append(Fault("not-found", f"the workload has no pod set {shown(assigned.name)}", "name"))
    faults += check_count(count, "count")
    for name, value in assigned.usage.items():
        if value.nanos < 0:
            faults.append(Fault("invalid", f"{value} is negative", f"usage[{name}]"))
        elif type(count) is int and count > 1 and value.amount(name) % count:
            cause = f"{value} is not a multiple of the count, {count}"
            faults.append(Fault("invalid", cause, f"usage[{name}]"))
    return faults
