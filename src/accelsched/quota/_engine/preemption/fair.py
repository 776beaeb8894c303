"""The fair-sharing search for victims: take from whoever has the highest share, while that is fair."""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias

from accelsched.quota._decisions import VictimReason
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.ledger import (
    Charges,
    Standing,
    charge,
    dominant_share,
    fits,
    is_over,
    share_without,
)
from accelsched.quota._engine.preemption.candidates import (
    Found,
    Needed,
    Snapshot,
    Victims,
    give_back,
    reclaims_below,
)
from accelsched.quota._engine.preemption.reach import reach
from accelsched.quota._engine.topology import NodeTrial
from accelsched.quota._engine.tree import Queue, ResourceNode

_Rank: TypeAlias = tuple[Any, ...]


def search_fair(
    snapshot: Snapshot, entry: Entry, needed: Needed, mask: int, demand: Charges, nodes: NodeTrial | None
) -> Found | None:
    queue = entry.queue
    for cell, amount in demand:
        if cell in needed and amount > reach(snapshot, queue, cell, entry.priority):
            return None
    # Each queue's candidates are kept last first, so that the next is popped from the end.
    candidates: dict[Queue, list[Run]] = {}
    if own := snapshot.own_candidates(entry, mask):
        candidates[queue] = own[::-1]
    if queue.parent is not None and queue.preemption.reclaim_within_cohort != "Never":
        below = reclaims_below(entry)
        for other in snapshot.over_quota(needed, mask):
            if other is not queue and (runs := snapshot.by_queue[other.slot].holding(mask, below)):
                candidates[other] = runs[::-1]
    if not candidates:
        return None
    search = _Search(snapshot, queue, demand, nodes)
    set_aside: dict[Queue, list[Run]] = {}
    entitled = not is_over(search.with_demand, queue, needed)
    if not entitled:
        search.drop_hopeless(candidates)
    by_final_share = snapshot.fair[0] == "LessThanOrEqualToFinalShare"
    if search.first_pass(candidates, set_aside, entitled, by_final_share) or (
        len(snapshot.fair) > 1 and set_aside and search.second_pass(set_aside)
    ):
        return give_back(search.victims, search.usage, demand, nodes)
    return None


class _Search:
    """One search. Shares are read from `with_demand`, which counts the preemptor, and room from `usage`."""

    __slots__ = (
        "demand",
        "final_shares",
        "nodes",
        "queue",
        "shares",
        "unchanged",
        "usage",
        "victims",
        "with_demand",
    )

    def __init__(self, snapshot: Snapshot, queue: Queue, demand: Charges, nodes: NodeTrial | None) -> None:
        self.queue, self.demand, self.nodes = queue, demand, nodes
        self.usage, self.with_demand = snapshot.usage.copy(), snapshot.usage.copy()
        charge(self.with_demand, demand)
        self.victims: Victims = []
        # The shares of the nodes that this search has changed, `None` until needed, and those of the rest.
        self.shares: dict[ResourceNode, Standing | None] = dict.fromkeys(queue.lineage)
        self.unchanged, self.final_shares = snapshot.shares, snapshot.final_shares

    def first_pass(
        self,
        candidates: dict[Queue, list[Run]],
        set_aside: dict[Queue, list[Run]],
        entitled: bool,
        by_final_share: bool,
    ) -> bool:
        """Take victims until the demand fits, and say if it did. Note each queue's first one spared."""
        ranks = self._ranks(candidates, candidates)
        while ranks:
            target = heappop(ranks)[-1]
            runs = candidates[target]
            reason: VictimReason = "InClusterQueue" if target is self.queue else "InCohortReclamation"
            if target is not self.queue and not entitled:
                reason, first = "InCohortFairSharing", runs[-1]
                self._skip_unfair(target, runs, by_final_share)
                if not runs or runs[-1] is not first:
                    set_aside.setdefault(target, [first])
            if runs:
                if self._remove(runs.pop(), reason):
                    return True
                self._rerank(ranks, candidates, target)
        return False

    def second_pass(self, candidates: dict[Queue, list[Run]]) -> bool:
        """Give each queue one turn under the test of initial shares."""
        self.drop_hopeless(candidates)
        ranks = self._ranks(candidates, candidates)
        while ranks:
            target = heappop(ranks)[-1]
            runs = candidates[target]
            self._skip_unfair(target, runs, by_final_share=False)
            if runs:
                if self._remove(runs.pop(), "InCohortFairSharing"):
                    return True
                self._rerank(ranks, candidates, target)
        return False

    def _share(self, node: ResourceNode) -> Standing:
        known: dict[ResourceNode, Any] = self.shares if node in self.shares else self.unchanged
        share: Standing | None = known.get(node)
        if share is None:
            share = known[node] = dominant_share(self.with_demand, node)
        return share

    def _side(self, target: Queue) -> int:
        """The depth just below the lowest cohort that the preemptor's queue shares with another."""
        depth = 1
        while self.queue.lineage[depth] is target.lineage[depth]:
            depth += 1
        return depth

    def drop_hopeless(self, candidates: dict[Queue, list[Run]]) -> None:
        """Drop the queues that cannot lose a workload, since their branch's share stays below ours.

        Our share falls only through victims in our own branch. So go outward from the preemptor, and stop at
        the first cohort under which some queue is kept.
        """
        if not candidates or (len(candidates) == 1 and self.queue in candidates):
            return
        least = self.with_demand
        if own := candidates.get(self.queue):
            least = least.copy()
            for run in own:
                charge(least, run.booking.charges, -1)
        by_depth: dict[int, list[Queue]] = {}
        for queue in candidates:
            if queue is not self.queue:
                by_depth.setdefault(self._side(queue), []).append(queue)
        for depth in sorted(by_depth, reverse=True):
            ours = dominant_share(least, self.queue.lineage[depth])[0]
            hopeless = [each for each in by_depth[depth] if self._share(each.lineage[depth])[0] < ours]
            for queue in hopeless:
                del candidates[queue]
            if len(hopeless) < len(by_depth[depth]):
                return

    def _ranks(self, queues: Iterable[Queue], candidates: dict[Queue, list[Run]]) -> list[_Rank]:
        """A heap of the queues that may lose a workload, in the order in which Kueue would come to them.

        Kueue descends from the root to the child with the highest share. In a tie a cohort goes before a
        queue, and then the queue whose next candidate is first in victim order.
        """
        ranks = []
        # Sibling queues share the part of their rank that their cohorts give; `None` if one is left out.
        of_cohort: dict[ResourceNode | None, _Rank | None] = {}
        for queue in queues:
            if not (runs := candidates[queue]):
                continue
            if queue.parent not in of_cohort:
                of_cohort[queue.parent] = self._rank_of_cohorts(queue)
            if (rank := of_cohort[queue.parent]) is not None:
                share, _, borrows = self._share(queue)
                if borrows or queue is self.queue:
                    order = runs[-1].order
                    ranks.append((*rank, -share, True, order[0], queue is self.queue, order, queue))
        heapify(ranks)
        return ranks

    def _rank_of_cohorts(self, queue: Queue) -> _Rank | None:
        rank: _Rank = ()
        for cohort in queue.lineage[1:-1]:
            share, _, borrows = self._share(cohort)
            if not borrows and cohort not in self.queue.lineage:
                return None
            rank += (-share, False, cohort.name)
        return rank

    def _rerank(self, ranks: list[_Rank], candidates: dict[Queue, list[Run]], changed: Queue) -> None:
        """After a queue lost a workload, rank again all queues under the same child of the root."""
        stale = [changed]
        if len(changed.lineage) > 2:
            branch = changed.lineage[1]
            stale += [rank[-1] for rank in ranks if rank[-1].lineage[1] is branch]
            ranks[:] = sorted(rank for rank in ranks if rank[-1].lineage[1] is not branch)
        for rank in self._ranks(stale, candidates):
            heappush(ranks, rank)

    def _skip_unfair(self, target: Queue, runs: list[Run], by_final_share: bool) -> None:
        """Drop candidates until the next one passes, comparing the children of the lowest common cohort."""
        depth = self._side(target)
        side = target.lineage[depth]
        ours, theirs = self._share(self.queue.lineage[depth])[0], self._share(side)[0]
        if ours > theirs or (ours == theirs and not by_final_share):
            runs.clear()
        # Until this search takes a victim on their side, the answers hold for every search of the snapshot.
        known = {} if side in self.shares else self.final_shares
        while runs and by_final_share:
            booking = runs[-1].booking
            final = known.get((side, booking))
            if final is None:
                final = known[side, booking] = share_without(self.with_demand, side, booking.charges)
            if ours <= final:
                return
            runs.pop()

    def _remove(self, run: Run, reason: VictimReason) -> bool:
        """Take a victim, and say whether the demand fits now."""
        charge(self.usage, run.booking.charges, -1)
        charge(self.with_demand, run.booking.charges, -1)
        self.victims.append((run, reason))
        for node in run.queue.lineage:
            self.shares[node] = None
        if self.nodes is not None:
            self.nodes.remove(run.booking.on_nodes)
        return fits(self.usage, self.demand) and (self.nodes is None or self.nodes.placements() is not None)
