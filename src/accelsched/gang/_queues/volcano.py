"""Whether a PodGroup fits its Volcano queue."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from accelsched._frozen import EMPTY
from accelsched.errors import Fault
from accelsched.gang._model import TaskGroup
from accelsched.gang._placement.nodes import Node
from accelsched.gang._queues import fit
from accelsched.gang._queues.fit import Amounts, Basis, Ceiling, QueueFit, total
from accelsched.gang._queues.volcano_config import ROOT, Queue, Settings, children_of, lineage

_Limits = dict[str, tuple[int, Basis]]
"""The most that a queue can have of each resource that is limited, with what sets it."""


class PodGroup(NamedTuple):
    """The group that is to start.

    Attributes:
        tasks: Its pods, by task. With none, they are taken to add up to `min_resources`.
    """

    queue: str
    min_member: int
    min_task_member: Mapping[str, int]
    min_resources: Amounts
    tasks: Sequence[TaskGroup]


class Holder(NamedTuple):
    """Another group.

    Attributes:
        is_promised: Whether the queue keeps its `min_resources` for it: it is enqueued, or runs as a whole.
        allocated: What its pods on the nodes request. `requested` counts its waiting pods too.
    """

    queue: str
    min_resources: Amounts
    is_promised: bool
    allocated: Amounts = EMPTY
    requested: Amounts = EMPTY

    def counted_at_enqueue(self) -> Amounts:
        """What it holds or is promised, less what it holds above its minimum and could give back."""
        return {
            name: least if self.is_promised else min(least, self.allocated.get(name, 0))
            for name, least in self.min_resources.items()
        }

    def promised(self) -> Amounts:
        """What the queue keeps for pods of it that have no node yet."""
        wanted = self.min_resources.items() if self.is_promised else ()
        return {name: max(least - self.allocated.get(name, 0), 0) for name, least in wanted}


def volcano_fit(
    settings: Settings,
    queues: Mapping[str, Queue],
    group: PodGroup,
    nodes: Sequence[Node],
    holders: Sequence[Holder] | None,
) -> QueueFit:
    """Hold a group against valid queues: first its `minResources`, and then the pods that must start.

    `nodes` are the ready ones; with none the cluster is unbounded.
    `holders` is `None` if it is not known what runs.
    """
    children = children_of(queues)
    if reasons := tuple(_refusals(settings, queues, children, group)):
        return QueueFit(scheduler="volcano", verdict="refused", queue=group.queue, reasons=reasons)
    reserved = {name: amount for name, amount in group.min_resources.items() if name != "pods"}
    real = _least_requests(group) if group.tasks else reserved
    names = {*reserved, *real}
    size = total([dict.fromkeys(names, 0), *(node.allocatable.amounts() for node in nodes)]) if nodes else {}
    below: defaultdict[str, list[Holder]] = defaultdict(list)
    for each in holders or ():
        for queue in lineage(queues, each.queue)[: None if settings.hierarchy else 1]:
            below[queue.name].append(each)
    ceilings: list[Ceiling] = []
    for name, limits in _limits_on_path(settings, queues, children, group.queue, size, names):
        if settings.plugin in settings.voters:
            ceilings += _under(
                name, limits, reserved, total(each.counted_at_enqueue() for each in below[name])
            )
        allocated = total(each.allocated for each in below[name])
        ceilings += _under(name, limits, real, allocated)
        if settings.plugin == "proportion" and size:
            ceilings += _share_ceilings(queues, below, group, real, size, allocated)
    top, used = ROOT if settings.hierarchy else group.queue, total(node.used.amounts() for node in nodes)
    ceilings += fit.too_low(top, "cluster", real, size, used)
    if "overcommit" in settings.voters:
        stretched = {
            name: int(amount * Fraction(str(settings.overcommit_factor))) for name, amount in size.items()
        }
        taken = total([used, *(each.promised() for each in holders or ())])
        ceilings += fit.too_low(top, "overcommit", reserved, stretched, taken)
    ceilings += fit.too_few_nodes(top, _required_pods(group), nodes)
    blocked = {each.queue for each in holders or () if settings.hierarchy and children[each.queue]}
    cause = "has children and a PodGroup of its own, and while that exists Volcano enqueues nothing"
    reasons = tuple(Fault("blocked", f"queue {name} {cause}") for name in sorted(blocked))
    answer = QueueFit(scheduler="volcano", verdict="fits", queue=group.queue, reasons=reasons)
    return fit.judged(answer, ceilings, _shrinkable(group, reserved), shows_usage=holders is not None)


def _refusals(
    settings: Settings, queues: Mapping[str, Queue], children: Mapping[str, list[Queue]], group: PodGroup
) -> Iterator[Fault]:
    name = group.queue
    if name not in queues:
        yield Fault("no-queue", f"there is no Queue {name}")
    elif queues[name].state != "Open":
        yield Fault("no-queue", f"queue {name} is {queues[name].state}, not Open")
    elif settings.hierarchy and children.get(name):
        yield Fault("no-queue", f"queue {name} has children, and only a leaf runs groups")
    counts = {task.name: task.count for task in group.tasks if task.from_start}
    wanted = [("minMember", group.min_member, sum(counts.values()))]
    wanted += ((f"task {task}", least, counts.get(task, 0)) for task, least in _task_minimums(group).items())
    for what, least, there in wanted if group.tasks else ():
        if least > there:
            yield Fault(
                "too-few-pods", f"{what} waits for {least} pods, but only {there} exist from the start"
            )
            break


def _task_minimums(group: PodGroup) -> Mapping[str, int]:
    """Volcano passes over `minTaskMember` if it adds up to more than `minMember`."""
    return group.min_task_member if sum(group.min_task_member.values()) <= group.min_member else {}


def _required_pods(group: PodGroup) -> Iterator[TaskGroup]:
    """The pods of each task that the group cannot start without."""
    starting = [task for task in group.tasks if task.from_start]
    spare = sum(task.count for task in starting) - group.min_member
    for task in starting:
        least = min(task.count, _task_minimums(group).get(task.name, 0))
        yield TaskGroup(task.name, max(least, task.count - spare), task.pod)


def _least_requests(group: PodGroup) -> Amounts:
    """The least of each resource that any `minMember` pods which may start the group can request."""
    starting, required = [task for task in group.tasks if task.from_start], list(_required_pods(group))
    least = total(fit.pod_amounts(task, task.count) for task in required)
    least.pop("pods", None)
    for name in least:
        more = group.min_member - sum(task.count for task in required)
        spare = (
            (fit.pod_amounts(t).get(name, 0), t.count - r.count)
            for t, r in zip(starting, required, strict=True)
        )
        for amount, count in sorted(spare):
            least[name] += amount * max(min(count, more), 0)
            more -= count
    return least


def _shrinkable(group: PodGroup, reserved: Amounts) -> Sequence[TaskGroup]:
    """The tasks, if `minResources` is their sum, so that fewer pods would lower it by their requests."""
    summed = total(fit.pod_amounts(task, task.count) for task in group.tasks)
    is_whole = group.min_member == sum(task.count for task in group.tasks if task.from_start)
    return (
        group.tasks if is_whole and all(summed.get(name) == each for name, each in reserved.items()) else ()
    )


def _under(queue: str, limits: _Limits, needed: Amounts, used: Amounts) -> Iterator[Ceiling]:
    for name, (limit, basis) in sorted(limits.items()):
        yield from fit.too_low(queue, basis, needed, {name: limit}, used)


def _limits_on_path(
    settings: Settings,
    queues: Mapping[str, Queue],
    children: Mapping[str, list[Queue]],
    leaf: str,
    size: Amounts,
    names: set[str],
) -> Iterator[tuple[str, _Limits]]:
    """Each queue that limits the group, from the top down."""
    if not settings.hierarchy:
        if settings.plugin:
            yield leaf, _flat_limits(queues[leaf], total(each.guarantee for each in queues.values()), size)
        return
    root, *rest = reversed(lineage(queues, leaf))
    limits: _Limits = {name: (0, "cluster") for name in names - {"cpu", "memory"} if size.get(name) == 0}
    if any(root.capability.values()):
        limits = {name: (root.capability.get(name, 0), "capability") for name in names}
    yield ROOT, limits
    for queue in rest:
        limits = _child_limits(queue, total(each.guarantee for each in children[queue.parent]), limits)
        yield queue.name, limits


def _flat_limits(queue: Queue, guaranteed: Amounts, size: Amounts) -> _Limits:
    return _child_limits(queue, guaranteed, {name: (amount, "cluster") for name, amount in size.items()})


def _child_limits(queue: Queue, guaranteed: Amounts, above: _Limits) -> _Limits:
    """What is above the queue, less all guarantees, plus its own, and at most its capability."""
    limits: _Limits = {}
    for name, (amount, basis) in above.items():
        left = max(amount - guaranteed.get(name, 0), 0) + queue.guarantee.get(name, 0)
        limits[name] = left, "guarantees" if left < amount else basis
    for name, amount in queue.capability.items():
        is_set = amount > 0 or name not in ("cpu", "memory")
        if is_set and (name not in limits or amount <= limits[name][0]):
            limits[name] = amount, "capability"
    return limits


def _share_ceilings(
    queues: Mapping[str, Queue],
    holders: Mapping[str, list[Holder]],
    group: PodGroup,
    needed: Amounts,
    size: Amounts,
    allocated: Amounts,
) -> Iterator[Ceiling]:
    """Under `proportion`, a queue gets only its share of what the busy queues want between them."""
    guaranteed = total(each.guarantee for each in queues.values())
    wanted = {name: [each.requested for each in found] for name, found in holders.items() if found}
    wanted.setdefault(group.queue, []).append(
        total(fit.pod_amounts(t, t.count) for t in group.tasks) or needed
    )
    requests = {name: total(parts) for name, parts in wanted.items()}
    limits = {name: _flat_limits(queues[name], guaranteed, size) for name in wanted}
    for resource in sorted(needed):
        caps = [(queues[n], min(limits[n][resource][0], requests[n].get(resource, 0))) for n in wanted]
        limit, share = limits[group.queue][resource][0], _deal(size[resource], resource, caps)[group.queue]
        if needed[resource] <= limit:
            used = {resource: limit - share + allocated.get(resource, 0)}
            yield from fit.too_low(group.queue, "share", needed, {resource: limit}, used)


def _deal(amount: int, resource: str, caps: Sequence[tuple[Queue, int]]) -> dict[str, int]:
    """Deal one resource out by weight, in rounds. A queue gets its guarantee, or else at most its cap."""
    shares = {queue.name: Fraction(0) for queue, _ in caps}
    hungry = list(caps)
    while hungry and (left := amount - sum(shares.values())) > 0:
        weights = sum(queue.weight for queue, _ in hungry)
        for queue, cap in hungry:
            share = min(shares[queue.name] + Fraction(left * queue.weight, weights), Fraction(cap))
            shares[queue.name] = max(share, Fraction(queue.guarantee.get(resource, 0)))
        hungry = [(queue, cap) for queue, cap in hungry if shares[queue.name] < cap]
    return {name: int(share) for name, share in shares.items()}
