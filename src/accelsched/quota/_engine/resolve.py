"""The second half of a cycle: handle the heads in order, each booking its quota against later ones."""

from accelsched.quota._engine.assignment.assign import Head, nominate
from accelsched.quota._engine.entry import Run
from accelsched.quota._engine.ledger import Charges, Usage, charge, fits
from accelsched.quota._engine.order import in_order
from accelsched.quota._engine.preemption.candidates import Snapshot


def resolve(snapshot: Snapshot, heads: list[Head], usage: Usage) -> list[Head]:
    """Settle each head's outcome, and return them as handled. `usage` gains those that are admitted."""
    handled = []
    undo: list[Charges] = []
    taken: set[Run] = set()
    cleared = usage  # As `usage`, less the victims taken so far.
    nodes = (
        _BookedNodes(snapshot)
        if snapshot.free and (len(heads) > 1 or any(map(_may_shrink_in_place, heads)))
        else None
    )
    for head in in_order(heads, usage, bool(snapshot.fair)):
        if (
            nodes
            and nodes.crowd_out(head, taken)
            and fits(_without(cleared, head, taken), head.booking.charges)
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
    return (
        head.outcome == "PreemptionNoCandidates"
        and head.plan.demand.slack > 0
        and any(len(scan.options) > 1 for scan in head.plan.scans)
    )


def _without(usage: Usage, head: Head, gone: set[Run]) -> Usage:
    """The usage less the head's victims."""
    usage = usage.copy()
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
        if not head.booking.on_nodes or (
            self.booked is self.snapshot.free and not _may_shrink_in_place(head)
        ):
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
