"""Volcano's queues and scheduler settings as values, and the checks that its webhook makes on a Queue."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from accelsched._frozen import EMPTY
from accelsched.errors import Fault
from accelsched.gang._queues.fit import Amounts, total
from accelsched.resources import Quantity

ROOT = "root"
_DEEPEST = 5


class Queue(NamedTuple):
    """A Queue. Only `root` has no parent."""

    name: str
    parent: str = ROOT
    weight: int = 1
    state: str = "Open"
    capability: Amounts = EMPTY
    deserved: Amounts = EMPTY
    guarantee: Amounts = EMPTY


class Settings(NamedTuple):
    """What volcano-scheduler.conf decides about queues. The defaults are Volcano's.

    Attributes:
        plugin: `proportion` or `capacity`; empty if there is neither, and so no queue has a ceiling.
        voters: The plugins that are asked whether a group may be enqueued.
    """

    plugin: str = "proportion"
    hierarchy: bool = False
    voters: frozenset[str] = frozenset({"overcommit", "proportion"})
    overcommit_factor: float = 1.2


def lineage(queues: Mapping[str, Queue], name: str) -> list[Queue]:
    """A queue and its ancestors, nearest first. The list ends early at a missing parent or a loop."""
    found: dict[str, Queue] = {}
    while name in queues and name not in found:
        found[name] = queues[name]
        name = queues[name].parent
    return list(found.values())


def children_of(queues: Mapping[str, Queue]) -> defaultdict[str, list[Queue]]:
    """The queues by the names of their parents."""
    children = defaultdict(list)
    for queue in queues.values():
        children[queue.parent].append(queue)
    return children


def check_queues(queues: Mapping[str, Queue]) -> Iterator[Fault]:
    """Why Volcano would refuse some of the Queues, whatever its plugins."""
    children = children_of(queues)
    for queue in queues.values():
        for field, cause in (*_own_faults(queue), *_tree_faults(queue, queues, children[queue.name])):
            yield Fault("invalid", cause, f"spec.{field}", f"Queue {queue.name}")


def _above(
    amounts: Amounts, bounds: Amounts, missing: int | None
) -> Iterator[tuple[str, Quantity, Quantity]]:
    """The amounts above their bounds. One with no bound is held against `missing`, unless that is `None`."""
    for name, amount in amounts.items():
        if (bound := bounds.get(name, missing)) is not None and amount > bound:
            yield name, Quantity.from_amount(name, amount), Quantity.from_amount(name, bound)


def _own_faults(queue: Queue) -> Iterator[tuple[str, str]]:
    for field in ("capability", "deserved", "guarantee"):
        yield from (
            (field, f"{name} is negative") for name, each in getattr(queue, field).items() if each < 0
        )
    for name, ours, theirs in _above(queue.guarantee, queue.deserved, 0):
        yield "guarantee", f"{ours} {name} is above what the queue deserves, {theirs}"
    for name, ours, theirs in _above(queue.deserved, queue.capability, None):
        yield "deserved", f"{ours} {name} is above the queue's capability, {theirs}"


def _tree_faults(
    queue: Queue, queues: Mapping[str, Queue], children: list[Queue]
) -> Iterator[tuple[str, str]]:
    if queue.name == ROOT:
        return
    _, *ancestors = lineage(queues, queue.name)
    if queue.parent not in queues:
        yield "parent", f"there is no queue {queue.parent}"
    elif not ancestors or ancestors[-1].parent == queue.name:
        yield "parent", "the queue is its own ancestor"
    elif len(ancestors) > _DEEPEST:
        yield "parent", f"the queue is more than {_DEEPEST} levels below root"
    nearest = {
        name: amount
        for each in reversed(ancestors)
        for name, amount in each.capability.items()
        if amount > 0 and each.name != ROOT
    }
    for name, ours, theirs in _above(queue.capability, nearest, None):
        yield "capability", f"{ours} {name} is above an ancestor's capability, {theirs}"
    for field in ("guarantee", "deserved"):
        for name, theirs, ours in _above(
            total(getattr(each, field) for each in children), getattr(queue, field), 0
        ):
            yield field, f"its children have {theirs} {name} in all, which is above its own {ours}"
