"""The second half of a cycle: handle the heads in order, each booking its quota against later ones."""

from collections.abc import Iterator
from operator import attrgetter

from accelsched.quota._engine.assignment.assign import Head, nominate
from accelsched.quota._engine.entry import Run
from accelsched.quota._engine.ledger import Charges, Usage, charge, dominant_share, fits, is_over
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.tree import ResourceNode

_by_level, _by_order = attrgetter("level"), attrgetter("entry.order")
_Rank = tuple[bool, float, tuple[int, float, str, str]]


def resolve(snapshot: Snapshot, heads: list[Head], usage: Usage) -> list[Head]:
    """Settle each head's outcome, and return them as handled. `usage` gains those that are admitted."""
    handled = []
    undo: list[Charges] = []
    taken: set[Run] = set()
    cleared = usage  # As `usage`, less the victims taken so far.
    crowded = snapshot.free and (len(heads) > 1 or any(map(_may_shrink_in_place, heads)))
    nodes = _BookedNodes(snapshot) if crowded else None
    if len(heads) > 1 and not snapshot.fair:
        heads.sort(key=_by_order)  # Two sorts are quicker than one by a nested key.
        heads.sort(key=_by_level)
    for head in _tournament(heads, usage) if len(heads) > 1 and snapshot.fair else heads:
        if (
            nodes
            and fits(_without(cleared, head, taken), head.booking.charges)
            and nodes.crowd_out(head, taken)
        ):
            head = nodes.renominate(head, usage)
        handled.append(head)
        outcome, charges = head.outcome, head.booking.charges
        if outcome == "NoFit":
            continue
        if outcome == "Admitted":
            if not fits(cleared, charges):
                head.outcome = "NoLongerFits"
                continue
        elif outcome == "Preempting":
            victims = [run for run, _ in head.victims]
            if not taken.isdisjoint(victims):
                head.outcome = "OverlappingVictims"
                continue
            trial = _without(cleared, head, taken)
            if not fits(trial, charges):
                head.outcome = "NoLongerFits"
                continue
            cleared = trial
            taken.update(victims)
            undo.append(charges)
        elif head.entry.queue.preemption.reclaim_within_cohort == "Any":
            continue
        else:
            charges = _held_back(head, usage)
            undo.append(charges)
        charge(usage, charges)
        if cleared is not usage:
            charge(cleared, charges)
        if nodes:
            nodes.book(head)
    for charges in undo:
        charge(usage, charges, -1)
    return handled


def _may_shrink_in_place(head: Head) -> bool:
    """Whether a head without nodes might get them at a smaller size, once it is held to its flavors."""
    may_shrink = head.outcome == "PreemptionNoCandidates" and head.plan.demand.slack > 0
    return may_shrink and any(len(scan.options) > 1 for scan in head.plan.scans)


def _without(usage: Usage, head: Head, gone: set[Run]) -> Usage:
    """The usage less the head's victims."""
    usage = usage.copy() if head.victims else usage
    for run, _ in head.victims:
        if run not in gone:
            charge(usage, run.booking.charges, -1)
    return usage


def _held_back(head: Head, usage: Usage) -> Charges:
    """The quota that a head with no victims books, lest later heads borrow what it could not take back."""
    charges = []
    for cell, amount in head.booking.charges:
        limit = cell.spec.borrowing_limit if cell.spec else None
        if not head.level:
            amount = min(amount, cell.quota - usage[cell.index])
        elif limit is not None:
            amount = min(amount, cell.quota + limit.amount(cell.pair[1]) - usage[cell.index])
        charges.append((cell, max(0, amount)))
    return tuple(charges)


class _BookedNodes:
    """What is free on the nodes as heads book them: `booked` before their victims go, `cleared` after."""

    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.tree.flavor_nodes is not None
        self.snapshot, self.flavor_nodes = snapshot, snapshot.tree.flavor_nodes
        self.booked = self.cleared = snapshot.free

    def book(self, head: Head) -> None:
        freed = [placed for run, _ in head.victims for placed in run.booking.on_nodes]
        self.booked = self.flavor_nodes.moved(self.booked, head.booking.on_nodes, 1, shared=False)
        self.cleared = self.flavor_nodes.moved(self.cleared, freed, -1, shared=False)
        self.cleared = self.flavor_nodes.moved(self.cleared, head.booking.on_nodes, 1, shared=False)

    def crowd_out(self, head: Head, gone: set[Run]) -> bool:
        """Whether the nodes chosen for this head lack room, so that it should look for nodes again."""
        untouched = self.booked is self.snapshot.free
        if not head.booking.on_nodes or (untouched and not _may_shrink_in_place(head)):
            return False
        freed = [placed for run, _ in head.victims if run not in gone for placed in run.booking.on_nodes]
        free = self.flavor_nodes.moved(self.cleared, freed, -1, shared=False)
        for placed in head.booking.on_nodes:
            if not free[placed.flavor]._holds(placed.pod, placed.placement):
                return True
            free = self.flavor_nodes.moved(free, [placed], 1, shared=False)
        return False

    def renominate(self, head: Head, usage: Usage) -> Head:
        """Keep the flavors, but look for nodes and victims again."""
        now = Snapshot(self.snapshot.tree, self.snapshot.by_queue, usage, self.booked)
        again = nominate(now, head.entry, head.entry.plan.pinned(head.picks), ())
        again.started = head.started
        if again.outcome == head.outcome == "PreemptionNoCandidates":
            again.plan = head.plan  # It lost nothing to an earlier head, so its own reasons stand.
        return again


def _tournament(heads: list[Head], usage: Usage) -> Iterator[Head]:
    """Pick each next head afresh: every cohort passes up the best of those that its children offer.

    A queue's own usage does not change before its head is handled, so queues are ranked only once.
    """
    offers: dict[ResourceNode, list[tuple[_Rank, Head]]] = {}
    for head in heads:
        queue = head.entry.queue
        offers.setdefault(queue.parent or queue, []).append((_rank(head, queue, usage), head))
    for ranked in offers.values():
        ranked.sort(reverse=True)
    while offers:
        best = {node: ranked[-1] for node, ranked in offers.items()}
        while len(best) > 1:
            node = max(best, key=lambda each: len(each.lineage))
            if node.parent is None:
                break
            head = best.pop(node)[1]
            offer = (_rank(head, node, usage), head)
            best[node.parent] = min(offer, best.get(node.parent, offer))
        head = min(best.values())[1]
        node = head.entry.queue.parent or head.entry.queue
        offers[node].pop()
        if not offers[node]:
            del offers[node]
        yield head


def _rank(head: Head, node: ResourceNode, usage: Usage) -> _Rank:
    """Rank a queue or cohort as if the head ran: first if it need not borrow, then by the lower share."""
    charges = head.booking.charges
    charge(usage, charges)
    over = is_over(usage, node, [cell for cell, amount in charges if amount])
    share = dominant_share(usage, node)[0]
    charge(usage, charges, -1)
    return over, share, head.entry.order
