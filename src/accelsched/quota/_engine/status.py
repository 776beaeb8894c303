"""Read the `Status` of every queue and cohort off a state."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from accelsched._frozen import FrozenMap
from accelsched.quota._config import LocalQueue, each_quota
from accelsched.quota._engine.entry import Entry, Run, Unqueued
from accelsched.quota._engine.ledger import Usage, dominant_share, room
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree import ZERO_WEIGHT, Cell, Queue, ResourceNode
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._engine.usage_order import UsageOrderedQueue
from accelsched.quota._status import (
    CohortStatus,
    CohortUsage,
    LocalQueueStatus,
    QueueStatus,
    QueueUsage,
    Share,
    Status,
)
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import NO_RESOURCES


def status_of(state: State) -> Status:
    config = state.hierarchy.config
    pending: Counter[str] = Counter()
    local_pending: Counter[str] = Counter()
    local_runs: defaultdict[str, list[Run]] = defaultdict(list)
    for _, record in state.index.items():
        workload = record.workload
        local = config.local_queues.get(f"{workload.namespace or ''}/{workload.queue}")
        if isinstance(record, Run):
            if local and local.cluster_queue == record.queue.name:
                local_runs[local.key].append(record)
        elif isinstance(record, Entry | Unqueued) and workload.active:
            if workload.namespace is None:
                pending[workload.queue] += 1
            elif local and local.stop_policy == "None":
                pending[local.cluster_queue] += 1
                local_pending[local.key] += 1
    queues = (_queue(state.trees[q.tree], q, pending[q.name]) for q in state.hierarchy.queues.values())
    cohorts = (cohort for tree in state.trees.values() for cohort in _cohorts(tree))
    local_queues = (
        _local(state, q, local_pending[key], local_runs[key]) for key, q in config.local_queues.items()
    )
    return Status(
        FrozenMap(sorted((each.name, each) for each in queues)),
        FrozenMap(sorted((each.name, each) for each in cohorts)),
        FrozenMap(sorted((each.key, each) for each in local_queues)),
        shows_shares=bool(config.settings.fair_sharing),
    )


def _share(usage: Usage, node: ResourceNode) -> Share:
    value, dominant, _ = dominant_share(usage, node)
    return Share(math.inf if value and node.weight == ZERO_WEIGHT else value, dominant)


def _held(runs: list[Run], *, admitted_only: bool = False) -> Counter[Cell]:
    held: Counter[Cell] = Counter()
    for run in runs:
        if run.admitted or not admitted_only:
            for cell, amount in run.booking.charges:
                held[cell] += amount
    return held


def _queue(state: TreeState, queue: Queue, pending: int) -> QueueStatus:
    usage, runs = state.usage, state.by_queue[queue.slot].running
    admitted = _held(runs, admitted_only=True)
    rows = []
    for flavor, resource, _ in each_quota(queue.spec.resource_groups):
        cell, root = queue.cells[flavor, resource], queue.lineage[0].cells[flavor, resource]
        used = usage[cell.index]
        amounts = {
            "nominal": cell.quota,
            "guaranteed": cell.kept,
            "reserved": used,
            "admitted": admitted[cell],
            "borrowed": max(0, used - cell.quota) if queue.spec.cohort else 0,
            "available": max(0, room(usage, cell)),
            "potential": cell.potential,
            "cohort_requestable": root.quota + cell.kept,
            "cohort_used": usage[root.index] + min(used, cell.kept),
        }
        quantities = {field: Quantity.from_amount(resource, each) for field, each in amounts.items()}
        rows.append(QueueUsage(flavor, resource, **quantities))
    counts = pending, len(runs), sum(run.admitted for run in runs)
    share = _share(usage, queue)
    return QueueStatus(queue.name, queue.spec.cohort, queue.problems, *counts, tuple(rows), share)


def _cohorts(state: TreeState) -> Iterator[CohortStatus]:
    below: defaultdict[tuple[ResourceNode | None, bool], list[str]] = defaultdict(list)
    for node in state.tree.nodes:
        below[node.parent, isinstance(node, Queue)].append(node.name)
    for node in state.tree.cohorts.values():
        rows = []
        for (flavor, name), cell in node.cells.items():
            if cell.named:
                quota, used = (Quantity.from_amount(name, n) for n in (cell.quota, state.usage[cell.index]))
                rows.append(CohortUsage(flavor, name, quota, used))
        parent = node.parent.name if node.parent else None
        members = tuple(below[node, False]), tuple(below[node, True])
        yield CohortStatus(node.name, parent, *members, tuple(rows), _share(state.usage, node))


def _local(state: State, local: LocalQueue, pending: int, runs: list[Run]) -> LocalQueueStatus:
    counts = pending, len(runs), sum(run.admitted for run in runs)
    usage = _by_flavor(_held(runs)), _by_flavor(_held(runs, admitted_only=True))
    return LocalQueueStatus(local.key, local.cluster_queue, *counts, *usage, _consumed(state, local))


def _consumed(state: State, local: LocalQueue) -> ResourceMap:
    queue = state.hierarchy.queues.get(local.cluster_queue)
    queued = queue and state.trees[queue.tree].by_queue[queue.slot]
    if not isinstance(queued, UsageOrderedQueue):
        return NO_RESOURCES
    amounts = queued.record((local.namespace, local.name)).amounts
    return ResourceMap({name: Quantity(round(each * 10**9)) for name, each in amounts.items()})


def _by_flavor(held: Counter[Cell]) -> FrozenMap[str, ResourceMap]:
    amounts: dict[str, dict[str, int]] = {}
    for cell in sorted(held, key=lambda each: each.index):
        if cell.named and held[cell]:
            amounts.setdefault(cell.pair[0], {})[cell.pair[1]] = held[cell]
    return FrozenMap({flavor: ResourceMap.from_amounts(each) for flavor, each in amounts.items()})
