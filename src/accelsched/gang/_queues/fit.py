"""The answer to "does this gang fit its queue?", and the arithmetic that both schedulers share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import counted
from accelsched.errors import Fault
from accelsched.gang._model import TaskGroup
from accelsched.gang._placement.nodes import HOSTNAME, Node
from accelsched.gang._placement.room import largest_gangs
from accelsched.gang._placement.tree import NodeTree
from accelsched.resources import Quantity, pod_requests
from accelsched.resources._internal import NO_RESOURCES

Amounts: TypeAlias = Mapping[str, int]
"""By Kubernetes' resource name: CPU in millicores, and the rest in whole units."""

Basis: TypeAlias = Literal[
    "max", "user-limit", "group-limit", "capability", "guarantees", "share", "overcommit", "cluster", "nodes"
]
APPLICATIONS = "applications"
"""The resource of a YuniKorn `maxapplications` ceiling."""

_SCHEDULERS = {"yunikorn": "YuniKorn", "volcano": "Volcano"}
_OWNERS: Mapping[Basis, str] = {
    "max": "queue {queue} allows {limit}",
    "user-limit": "queue {queue} allows this user {limit}",
    "group-limit": "queue {queue} allows this user's group {limit}",
    "capability": "the capability of queue {queue} allows {limit}",
    "guarantees": "the guarantees of other queues leave queue {queue} {limit}",
    "share": "queue {queue} can have {limit} when no other queue wants any",
    "overcommit": "the overcommit plugin allows {limit}",
    "cluster": "the nodes have {limit} in all",
    "nodes": "the nodes that they may use hold {limit}",
}


@attrs.frozen
class Ceiling:
    """A limit that a gang is above, or that has too little free for it now.

    Attributes:
        resource: Its Kubernetes name, or `applications` for YuniKorn's `maxapplications`.
        basis: What sets the limit. For `nodes`, the amounts count the pods of the task group `group`.
        free: How much of the limit other work leaves.
    """

    queue: str
    resource: str
    basis: Basis
    needed: Quantity
    limit: Quantity
    free: Quantity
    group: str | None = None

    def __str__(self) -> str:
        unit = f"pods of {self.group}" if self.group else self.resource
        owner = _OWNERS[self.basis].format(queue=self.queue, limit=self.limit)
        if self.resource == APPLICATIONS:
            return f"as many applications run as maxapplications permits: {owner}"
        if self.needed > self.limit:
            return f"the gang needs {self.needed} {unit}, but {owner}"
        return f"the gang needs {self.needed} {unit} and can get {self.free} now: {owner}"


@attrs.frozen(kw_only=True)
class QueueFit:
    """Whether a gang fits its YuniKorn or Volcano queue. It is true if the gang fits and need not wait.

    Attributes:
        verdict: `fits` if it can start in the empty queue, and `never` if it is too large for that.
            `refused` means an invalid configuration, or another cause than size. It may also be `unknown`.
        queue: The queue that it goes to; empty if none takes it.
        starts_now: Whether it fits beside what runs. `None` if the input does not show what runs.
        ceilings: The limits that it is above, highest queue first; or else those that make it wait.
        reasons: Why it is refused or unknown, or what else makes it wait.
        group: The task group with the most pods, if fewer of them would fit under `ceilings`.
        most: How many pods of that group would fit.
    """

    scheduler: Literal["yunikorn", "volcano"]
    verdict: Literal["fits", "never", "refused", "unknown"]
    queue: str = ""
    starts_now: bool | None = None
    ceilings: tuple[Ceiling, ...] = ()
    reasons: tuple[Fault, ...] = ()
    group: str | None = None
    most: int | None = None

    def __bool__(self) -> bool:
        return self.verdict == "fits" and self.starts_now is not False

    def __str__(self) -> str:
        queue = f"queue {self.queue}" if self.queue else "its queue"
        if self.verdict != "fits":
            heading = {
                "never": f"The gang never fits {queue}.",
                "refused": f"The gang can never start: {_SCHEDULERS[self.scheduler]} will not take it.",
                "unknown": f"It is unknown whether the gang fits {queue}.",
            }[self.verdict]
        elif self.starts_now is None:
            heading = f"The gang fits {queue} when that is empty. The input does not show what runs now."
        else:
            heading = f"The gang fits {queue}{' now' if self.starts_now else ', but must wait'}."
        lines = [heading, *(f"- {each}" for each in (*self.reasons, *self.ceilings))]
        if self.most:
            when = " now" if self.verdict == "fits" else ""
            lines.append(f"With {counted(self.most, 'pod')} of {self.group}, it would fit{when}.")
        return "\n".join(lines)


def total(parts: Iterable[Amounts]) -> dict[str, int]:
    """The sum, resource by resource."""
    found: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            found[name] = found.get(name, 0) + amount
    return found


def pod_amounts(group: TaskGroup, count: int = 1) -> dict[str, int]:
    """What so many pods of a group request, with one of `pods` for each."""
    amounts = {**pod_requests(group.pod.resources).amounts(), "pods": 1}
    return {name: amount * count for name, amount in amounts.items()}


def too_low(queue: str, basis: Basis, needed: Amounts, limits: Amounts, used: Amounts) -> Iterator[Ceiling]:
    """The limits that have less free than is needed. A resource that `limits` lacks is unlimited."""
    for name, amount in sorted(needed.items()):
        if amount > 0 and name in limits and amount > (free := limits[name] - used.get(name, 0)):
            amounts = (Quantity.from_amount(name, each) for each in (amount, limits[name], max(free, 0)))
            needs, limit, left = amounts
            yield Ceiling(queue, name, basis, needs, limit, left)


def too_few_nodes(queue: str, groups: Iterable[TaskGroup], nodes: Sequence[Node]) -> Iterator[Ceiling]:
    """The groups whose pods the nodes cannot hold, even with no pods of the gang's other groups."""
    named = [attrs.evolve(node, labels={HOSTNAME: node.name, **node.labels}) for node in nodes]
    now = NodeTree([HOSTNAME], named)
    empty = NodeTree([HOSTNAME], (attrs.evolve(node, used=NO_RESOURCES, schedulable=True) for node in named))
    for group in groups if nodes else ():
        limit, free = (largest_gangs(tree, group.pod)[0].count for tree in (empty, now))
        if group.count > free:
            needed = Quantity.of(group.count)
            yield Ceiling(queue, "pods", "nodes", needed, Quantity.of(limit), Quantity.of(free), group.name)


def judged(
    answer: QueueFit, ceilings: Iterable[Ceiling], groups: Sequence[TaskGroup], *, shows_usage: bool
) -> QueueFit:
    """Complete an answer from the ceilings that are too low. Only the tightest of each resource is listed."""
    found = list(ceilings)
    passed = [each for each in found if each.needed > each.limit]
    if answer.verdict != "fits" or passed:
        verdict = "never" if answer.verdict == "fits" else answer.verdict
        reasons = () if answer.verdict == "fits" else answer.reasons
        answer, found = attrs.evolve(answer, verdict=verdict, reasons=reasons), passed
    elif shows_usage:
        answer = attrs.evolve(answer, starts_now=not (found or answer.reasons))
    group = max(groups, key=lambda each: each.count, default=None)
    if group and found and not answer.reasons and (most := _most(group, found)) > 0:
        answer = attrs.evolve(answer, group=group.name, most=most)
    return attrs.evolve(answer, ceilings=tuple(_without_repeats(found)))


def _without_repeats(ceilings: Sequence[Ceiling]) -> Iterator[Ceiling]:
    """Leave out a ceiling if one before it is as tight, and the nodes' if a total already says why."""
    kept: list[Ceiling] = []
    for each in ceilings:
        if not any(
            (other.resource == each.resource and other.group == each.group and _room(other) <= _room(each))
            or (each.basis == "nodes" and other.basis == "cluster")
            for other in kept
        ):
            kept.append(each)
            yield each


def _room(ceiling: Ceiling) -> Quantity:
    return ceiling.limit if ceiling.needed > ceiling.limit else ceiling.free


def _most(group: TaskGroup, ceilings: Iterable[Ceiling]) -> int:
    """How many pods the group may keep if the gang is to come under every one of the ceilings."""
    each_pod, most = pod_amounts(group), group.count
    for ceiling in ceilings:
        takes = each_pod.get(ceiling.resource, 0) if ceiling.group in (None, group.name) else 0
        excess = (ceiling.needed - _room(ceiling)).amount(ceiling.resource)
        most = min(most, group.count + -excess // takes if takes else 0)
    return most
