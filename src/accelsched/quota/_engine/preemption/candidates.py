"""A tree at the start of a cycle, and who may be preempted in it."""

import math
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from accelsched.quota._decisions import VictimReason
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.ledger import Charges, Standing, Usage, charge, dominant_share, fits, is_over
from accelsched.quota._engine.queue_state import QueueState
from accelsched.quota._engine.topology import FreeNodes, NodeTrial
from accelsched.quota._engine.tree import Cell, Queue, ResourceNode, Tree

Victims: TypeAlias = list[tuple[Run, VictimReason]]
Needed: TypeAlias = tuple[Cell, ...]
"""The cells in which a head lacks room. A victim must hold one of their pairs."""


class Found(NamedTuple):
    """The victims of a search, and the usage once they are gone."""

    victims: Victims
    usage: Usage


class Snapshot:
    """A view of a tree, valid until a workload starts or stops, with memos that all heads share.

    Attributes:
        fair: The strategies of fair sharing; empty for classical preemption.
        found: The result of each search for victims.
        pools: The candidates of classical searches.
        shares, final_shares: Fair shares as they are, and without one running workload.
        fair_borrowing: How much of a cell may be borrowed fairly, for `reach`.
    """

    __slots__ = (
        "_over", "_rivals", "by_queue", "fair", "fair_borrowing", "final_shares", "found", "free", "pools",
        "shares", "tree", "usage",
    )  # fmt: skip

    def __init__(
        self,
        tree: Tree,
        by_queue: list[QueueState],
        usage: Usage,
        free: FreeNodes,
        shares: dict[ResourceNode, Standing] | None = None,
    ) -> None:
        self.tree, self.by_queue, self.usage, self.free, self.fair = tree, by_queue, usage, free, tree.fair
        self.pools: dict[object, list[Run]] = {}
        self._over: dict[object, list[Queue]] = {}
        self.shares = {} if shares is None else shares
        self.fair_borrowing: dict[tuple[Cell, bool], float] = {}
        self.final_shares: dict[object, float] = {}
        self._rivals: dict[ResourceNode, list[tuple[float, ResourceNode]]] = {}
        self.found: dict[object, Found | None] = {}

    def share(self, node: ResourceNode) -> Standing:
        share = self.shares.get(node)
        if share is None:
            share = self.shares[node] = dominant_share(self.usage, node)
        return share

    def rival_share(self, node: ResourceNode) -> float | None:
        """The highest share among a node's siblings that borrow; `None` if none does."""
        assert node.parent is not None
        highest = self._rivals.get(node.parent)
        if highest is None:
            known = self.shares
            shares = [(known.get(each) or self.share(each), each) for each in node.parent.children]
            highest = [(share, each) for (share, _, borrows), each in shares if borrows]
            highest.sort(key=itemgetter(0), reverse=True)
            self._rivals[node.parent] = highest
        for share, each in highest:
            if each is not node:
                return share
        return None

    def own_candidates(self, entry: Entry, mask: int) -> list[Run]:
        """The workloads of the preemptor's queue that hold a needed pair and that it may preempt."""
        policy = entry.queue.preemption.within_queue
        queued = self.by_queue[entry.queue.slot]
        if policy == "Never" or not queued.running:
            return []
        if policy == "LowerPriority":
            return queued.holding(mask, entry.priority)
        lower_or_equal = queued.holding(mask, entry.priority + 1)
        return [run for run in lower_or_equal if run.priority < entry.priority or run.time > entry.time]

    def over_quota(self, needed: Needed, mask: int) -> list[Queue]:
        """The ready queues under the same root that use more than their quota of a needed pair."""
        root = needed[0].node.lineage[0]
        if (root, mask) not in self._over:
            over = [queue for queue in self.tree.queues if is_over(self.usage, queue, needed)]
            self._over[root, mask] = [each for each in over if each.lineage[0] is root and not each.problems]
        return self._over[root, mask]

    def borrowers(
        self, cohort: ResourceNode, needed: Needed, *, without: ResourceNode | None = None
    ) -> list[Queue]:
        """The queues below a cohort that borrow a needed pair, with every cohort between borrowing too."""
        queues = []
        for child in cohort.children:
            if child is not without and is_over(self.usage, child, needed):
                queues += [child] if isinstance(child, Queue) else self.borrowers(child, needed)
        return queues


def reclaims_below(entry: Entry) -> float:
    """The priority under which other queues' workloads are candidates."""
    return math.inf if entry.queue.preemption.reclaim_within_cohort == "Any" else entry.priority


def preempts_while_borrowing_below(entry: Entry) -> float:
    """The priority under which other queues' workloads may be preempted by one that itself borrows."""
    policy = entry.queue.preemption
    if policy.borrow_within_cohort == "Never":
        return -math.inf
    threshold = policy.max_priority_threshold
    return entry.priority if threshold is None else min(entry.priority, threshold + 1)


def within_nominal(usage: Usage, demand: Charges) -> bool:
    for cell, amount in demand:  # noqa: SIM110 (a generator would double the cost of a hot test)
        if usage[cell.index] + amount > cell.quota:
            return False
    return True


def give_back(
    victims: Victims, usage: Usage, demand: Charges, nodes: NodeTrial | None, *, may_borrow: bool = True
) -> Found:
    """Spare each victim that is not needed after all, from the last but one back to the first."""
    for index in range(len(victims) - 2, -1, -1):
        booking = victims[index][0].booking
        charge(usage, booking.charges)
        has_quota = (may_borrow or within_nominal(usage, demand)) and fits(usage, demand)
        if has_quota and (nodes is None or nodes.spare(booking.on_nodes)):
            del victims[index]
        else:
            charge(usage, booking.charges, -1)
    return Found(victims, usage)
