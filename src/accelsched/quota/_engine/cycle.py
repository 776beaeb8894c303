"""One scheduling cycle in one tree."""

from collections.abc import Sequence

from accelsched.quota._engine.assignment.assign import Head, nominate, nominate_unexplained
from accelsched.quota._engine.entry import Entry, Run, outstanding_checks
from accelsched.quota._engine.ledger import charge
from accelsched.quota._engine.plans.booking import booking_for
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._engine.queue_state import Bookmark, Positions, QueueState
from accelsched.quota._engine.resolve import resolve
from accelsched.quota._engine.state import State, afresh
from accelsched.quota._engine.tree_state import TreeState


def run_cycle(
    state: State,
    tree: TreeState,
    now: float,
    *,
    despite_doubts: bool = False,
    at_once: bool = False,
    hopeless: Sequence[int] | None = None,
) -> list[Head]:
    """Run a cycle, changing the state. The heads that were turned away come first, the rest as handled.

    Args:
        at_once: Whether admission checks pass and pods are ready as soon as quota is reserved.
        hopeless: The slots of queues whose heads are sure to fail. These are tried, and returned, only if
            they could bear on another head. If this is given, the caller must not explain parked heads.
    """
    tree.cycle += 1
    snapshot = tree.current()
    is_unexplained = hopeless is not None and snapshot.fair and not snapshot.free
    try_head = nominate_unexplained if is_unexplained else nominate
    heads, turned_away = [], []
    for slot in tree.offering.difference(hopeless) if hopeless else tree.offering:
        queued = tree.by_queue[slot]
        entry = queued.head()
        if entry.block or (entry.doubts and not despite_doubts):
            turned_away.append(
                Head(entry, entry.plan, entry.block.cause if entry.block else "Doubted", (), 0, (), ())
            )
        else:
            started = _positions(queued, entry, tree.cycle) if queued.bookmarks else ()
            heads.append(try_head(snapshot, entry, entry.plan, started))
    changed = moved = False
    replaced: tuple[str, ...] = ()
    if hopeless:
        if bearing := _bearing_on(heads, hopeless, snapshot):
            entries = (tree.by_queue[slot].head() for slot in bearing)
            heads += [try_head(snapshot, entry, entry.plan, ()) for entry in entries]
            hopeless = list(set(hopeless).difference(bearing))
        tree.park_heads(hopeless)
        changed = not all(tree.tree.queues[slot].strict for slot in hopeless)
    heads = resolve(snapshot, heads, tree.usage)
    if tree.tree.blocks_admission and not at_once:
        _wait_for_pods(tree, heads)
    if turned_away:
        heads = sorted(turned_away, key=lambda head: head.entry.order) + heads
    for head in heads:
        if head.outcome == "Admitted":
            _admit(state, tree, head, now, at_once)
            if head.entry.workload.replaces:
                replaced += (head.entry.workload.replaces,)
            changed = True
        else:
            changed |= _put_back(state, tree, head)
            moved |= head.resume != head.started
    for key in replaced:
        if isinstance(old := state.find(key), Run) and old.queue.tree is tree.tree:
            state.stop(old)
    if changed:
        tree.mark_changed()
    elif moved:
        bookmarks = frozenset((head.entry.key, head.resume) for head in heads if head.resume)
        tree.due = bookmarks not in tree.seen
        tree.seen += (bookmarks,) if tree.due else ()
    else:
        tree.due = False
    return heads


def _bearing_on(heads: list[Head], hopeless: Sequence[int], snapshot: Snapshot) -> Sequence[int]:
    """Those of the hopeless heads that could change what the other heads get.

    One may hold back quota and nodes, unless its queue reclaims from any workload. Under fair sharing it also
    stands for its cohort in the tournament, which changes the order of the others.
    """
    if not heads or not (snapshot.free or any(head.is_granted for head in heads)):
        return ()
    queues = snapshot.tree.queues
    holding = [slot for slot in hopeless if queues[slot].preemption.reclaim_within_cohort != "Any"]
    return hopeless if snapshot.fair and (holding or len(heads) > 1 or snapshot.free) else holding


def _positions(queued: QueueState, entry: Entry, cycle: int) -> Positions:
    """Where a head's scans start. A bookmark from before the last cycle lapses if its queue has changed."""
    mark = queued.bookmarks.get(entry.key)
    lapsed = mark is None or (cycle - mark.cycle > 1 and mark.generation != queued.generation)
    return () if mark is None or lapsed else mark.positions


def _wait_for_pods(tree: TreeState, heads: list[Head]) -> None:
    """Under blockAdmission, end the cycle at the first head that fits while some workload is not ready."""
    all_ready = all(run.pods_ready for queued in tree.by_queue for run in queued.running)
    stalled = False
    for head in heads:
        if head.outcome == "Admitted":
            stalled, all_ready = not all_ready, False
            if stalled:
                charge(tree.usage, head.booking.charges, -1)
        if stalled:
            head.outcome, head.resume = "WaitingForPodsReady", head.started


def _admit(state: State, tree: TreeState, head: Head, now: float, at_once: bool) -> None:
    entry, booking = head.entry, head.booking
    if head.plan is not entry.plan and (entry.workload.reclaimable or entry.workload.replaces):
        # The cycle has booked a shrunk gang's finished pods too, and for a new slice only the difference.
        booking = booking_for(entry.queue, entry.workload, booking.assignment)
        charge(tree.usage, head.booking.charges, -1)
        charge(tree.usage, booking.charges)
    admitted = at_once or outstanding_checks(entry.queue, entry.workload, booking.assignment) is None
    run = Run(afresh(entry.workload), entry.key, entry.created, entry.queue, booking, now, admitted, at_once)
    state.changes[entry.key] = run
    tree.admitted += 1
    tree.pull(entry)
    tree.enlist(run)
    if booking.on_nodes:
        tree.move(run, 1)
    if admitted and tree.tree.by_usage:
        tree.note_admitted(run, now)


def _put_back(state: State, tree: TreeState, head: Head) -> bool:
    """Leave a head in its queue or park it. Return whether anything but its bookmark changed."""
    entry, outcome = head.entry, head.outcome
    queue = entry.queue
    queued = tree.edit(queue.slot)
    if outcome == "Preempting":
        head.resume = ()
    if head.resume:
        queued.bookmarks[entry.key] = Bookmark(head.resume, tree.cycle, queued.generation)
    elif queued.bookmarks:
        queued.bookmarks.pop(entry.key, None)

    if outcome in ("NoFit", "PreemptionNoCandidates"):
        if queue.strict or head.resume:
            return False
        queued.park_shape(entry.shape)
    elif outcome == "Preempting":
        return _evict(state, queued, head)
    elif outcome in ("OverlappingVictims", "NoLongerFits", "WaitingForPodsReady"):
        return False
    elif outcome in ("NamespaceMismatch", "Doubted") or not queue.strict:
        queued.set_aside(entry)
    else:
        return False
    tree.note_parked(queue.slot)
    return True


def _evict(state: State, queued: QueueState, head: Head) -> bool:
    changed = False
    if not head.entry.queue.strict:
        changed, queued.sticky = queued.sticky is not head.entry, head.entry
    for run, _ in head.victims:
        if not run.evicted:
            state.restate(run, run.as_evicted())
            changed = True
    return changed


def try_alone(snapshot: Snapshot, entry: Entry, most: int | None = None) -> tuple[Head, int]:
    """Try a head alone until it succeeds or has scanned every flavor. Return it and the number of tries."""
    started: Positions = ()
    tried = {started}
    while True:
        [head] = resolve(snapshot, [nominate(snapshot, entry, entry.plan, started)], snapshot.usage.copy())
        started = head.resume
        if head.is_granted or started in tried or len(tried) == most:
            return head, len(tried)
        tried.add(started)
