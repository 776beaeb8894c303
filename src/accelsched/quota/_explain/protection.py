"""Name the field, or the fact, that keeps running workloads from being preempted."""

from collections.abc import Iterator

from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.preemption.candidates import (
    Snapshot,
    preempts_while_borrowing_below,
    reclaims_below,
)
from accelsched.quota._engine.tree import Cell, Queue
from accelsched.quota._reasons import Holder, Limit, NoPreemption, Protection

_MAX_NAMED = 5


def protections(
    snapshot: Snapshot,
    entry: Entry,
    cell: Cell,
    asked: int,
    why: NoPreemption | None,
    limit: Limit,
    holders: tuple[Holder, ...],
) -> Iterator[Protection]:
    """What protects the holders of a cell's quota: first those in other queues, then the queue's own."""
    if why in (None, "other-resource"):
        return
    queue, policy = entry.queue, entry.queue.preemption
    borrowers = [each for each in snapshot.over_quota((cell,), cell.bit) if each is not queue]
    others = tuple(each.queue for each in holders if each.queue != queue.name and not each.borrowed)
    if limit.kind == "borrowing-limit" and limit.owner == queue.name:
        borrowers = []  # Nothing that other queues give up would lift this limit.
    elif borrowers:
        yield from _of_borrowers(snapshot, entry, cell, asked, borrowers)
    elif others and (policy.reclaim_within_cohort != "Never" or not snapshot.usage[cell.index]):
        yield Protection("not-borrowing", others)
    if not snapshot.usage[cell.index]:
        return
    if policy.within_queue == "Never":
        yield Protection("within-queue-never", (queue.name,))
    elif not snapshot.own_candidates(entry, cell.bit):
        yield Protection("within-queue-priority", (queue.name,), entry.priority)
    elif why == "must-borrow" and not borrowers:
        yield Protection("borrow-never", (queue.name,))


def _of_borrowers(
    snapshot: Snapshot, entry: Entry, cell: Cell, asked: int, borrowers: list[Queue]
) -> Iterator[Protection]:
    policy, names = entry.queue.preemption, tuple(each.name for each in borrowers[:_MAX_NAMED])

    def has_any(below: float) -> bool:
        return any(snapshot.by_queue[each.slot].holding(cell.bit, below) for each in borrowers)

    if policy.reclaim_within_cohort == "Never":
        yield Protection("reclaim-never", names)
    elif not has_any(reclaims_below(entry)):
        yield Protection("reclaim-priority", names, entry.priority)
    if snapshot.fair or snapshot.usage[cell.index] + asked <= cell.quota:
        return
    below = preempts_while_borrowing_below(entry)
    if policy.borrow_within_cohort == "Never":
        yield Protection("borrow-never", names)
    elif has_any(reclaims_below(entry)) and not has_any(below):
        yield Protection("borrow-priority", names, int(below))
