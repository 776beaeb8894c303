"""Choose flavors, victims and a pod count for one head, against the state at the start of the cycle."""

from typing import Literal, TypeAlias

from accelsched.quota._decisions import Cause
from accelsched.quota._engine.assignment.flavor_scan import FIT, choose_flavor, search
from accelsched.quota._engine.assignment.slices import slice_plan
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.plans.booking import Booking
from accelsched.quota._engine.plans.plan import Option, Plan, totals
from accelsched.quota._engine.preemption.candidates import Needed, Snapshot, Victims
from accelsched.quota._engine.queue_state import Positions
from accelsched.quota._engine.topology import NodeTrial
from accelsched.quota._engine.tree import Cell

HeadOutcome: TypeAlias = Literal["Admitted", "Preempting", "Doubted"] | Cause


class Head:
    """A workload's turn in a cycle.

    Attributes:
        outcome: What it would get alone. `resolve` can change that to `OverlappingVictims` or `NoLongerFits`.
        booking: For `NoFit`, what the groups before the one that failed would get.
        picks: The flavor chosen by each scan.
        started: Where its scans started.
        resume: Where they resume next time.
    """

    __slots__ = ("booking", "entry", "level", "outcome", "picks", "plan", "resume", "started", "victims")

    def __init__(
        self,
        entry: Entry,
        plan: Plan,
        outcome: HeadOutcome,
        picks: tuple[Option, ...],
        level: int,
        started: Positions,
        resume: Positions,
    ) -> None:
        self.entry, self.plan, self.outcome = entry, plan, outcome
        self.picks, self.level, self.started, self.resume = picks, level, started, resume
        self.booking: Booking = plan.booking(picks, level)
        self.victims: Victims | tuple[()] = ()

    @property
    def is_granted(self) -> bool:
        return self.outcome in ("Admitted", "Preempting")


def nominate(snapshot: Snapshot, entry: Entry, plan: Plan, started: Positions) -> Head:
    """Assign the whole gang or, if it can neither fit nor preempt, the most pods that bisection finds."""
    head = assign(snapshot, entry, plan, started)
    if not plan.demand.slack or head.is_granted:
        return head
    low, high = 0, plan.demand.slack + 1
    while low < high:
        cut = (low + high) // 2
        smaller = assign(snapshot, entry, plan.shrunk(cut), started)
        if smaller.is_granted:
            head, high = smaller, cut
        else:
            low = cut + 1
    return head


def nominate_unexplained(snapshot: Snapshot, entry: Entry, plan: Plan, started: Positions) -> Head:
    """As `nominate`, under fair sharing and for a cycle whose parked heads nobody looks at.

    Fair sharing orders heads without their borrowing levels, and a level costs searches for victims. So it is
    not worked out for a head that is about to be parked and holds no quota back.
    """
    queue = entry.queue
    if not (queue.strict or plan.demand.slack) and queue.preemption.reclaim_within_cohort == "Any":
        head = assign(snapshot, entry, plan, started, any_level=True)
        if head.outcome == "Admitted" or not (head.is_granted or head.resume):
            return head
    return nominate(snapshot, entry, plan, started)


def assign(snapshot: Snapshot, entry: Entry, plan: Plan, started: Positions, any_level: bool = False) -> Head:
    """Choose flavors for each pod set in turn, then victims if some flavor lacks room."""
    if entry.workload.replaces:
        plan = slice_plan(snapshot, entry, plan)
    picks: tuple[Option, ...] = ()
    resume: Positions = ()
    needed: Needed = ()
    taken: dict[Cell, int] | None = None
    level = pod_set = done = level_before = has_more = 0
    fit = True
    for scan in plan.scans:
        if scan.pod_set != pod_set:
            pod_set, done, level_before, taken = scan.pod_set, len(picks), level, totals(picks)
        choice = choose_flavor(snapshot, entry, scan, started[len(picks)] if started else 0, taken, any_level)
        if choice is None:
            resume = resume[:done] + (0,) * (len(plan.scans) - done) if any(resume[:done]) else ()
            return Head(entry, plan, "NoFit", picks[:done], level_before, started, resume)
        option, mode, its_level, lacking, following = choice
        picks += (option,)
        resume += (following,)
        has_more |= following
        if its_level > level:
            level = its_level
        if lacking:
            needed += lacking
        if mode != FIT:
            fit = False
    head = Head(entry, plan, "Admitted", picks, level, started, resume if has_more else ())
    if head.booking.wants or head.booking.faults:
        return _place(snapshot, head, fit, needed)
    if not fit:
        found = search(snapshot, entry, needed, head.booking.demand)
        if found is None:
            head.outcome = "PreemptionNoCandidates"
        else:
            head.outcome, head.victims = "Preempting", found.victims
    return head


def _place(snapshot: Snapshot, head: Head, has_quota: bool, needed: Needed) -> Head:
    """Flavors were chosen on quota alone. Now find nodes, preempting for them if need be."""
    flavor_nodes, booking = snapshot.tree.flavor_nodes, head.booking
    if flavor_nodes is None or booking.faults:
        head.outcome = "NoFit"
    elif has_quota and (placements := flavor_nodes.place(snapshot.free, booking.wants)):
        head.booking = booking.placed(placements)
    elif not (if_empty := flavor_nodes.place_if_empty(booking.wants)):
        head.outcome = "NoFit"
    else:
        placed = (group for group in booking.assignment.groups if group.name in if_empty)
        contested = [
            head.entry.queue.cells[flavor, name] for each in placed for name, flavor in each.flavors.items()
        ]
        nodes = NodeTrial(flavor_nodes, snapshot.free, booking.wants)
        found = search(snapshot, head.entry, (*needed, *contested), booking.demand, nodes)
        head.outcome = "Preempting" if found else "PreemptionNoCandidates"
        head.victims = found.victims if found else ()
        head.booking = booking.placed((nodes.placements() if found else None) or if_empty)
    return head
