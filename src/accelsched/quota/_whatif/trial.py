"""Cheap forms of `predict` for searches, which ask many times and need no reasons."""

from typing import TypeAlias

from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Admit, Decision, Preempt, Unknown
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import try_alone
from accelsched.quota._engine.entry import Entry, Unqueued
from accelsched.quota._engine.state import State, TreeState
from accelsched.quota._explain.decisions import granted
from accelsched.quota._predict import predict
from accelsched.quota._reasons import Obstacle, Reason
from accelsched.quota._schedule import cycles
from accelsched.quota._workload import Workload

Start: TypeAlias = Admit | Preempt | Unknown
"""A decision that lets a workload in. It is `Unknown` only for want of nodes."""


def on_quota(decision: Decision) -> Decision:
    """For a decision that is unknown only because no nodes are given, the decision on quota alone."""
    if isinstance(decision, Unknown) and all(
        isinstance(each, Obstacle) and each.kind == "nodes-unknown" for each in decision.reasons
    ):
        return decision.otherwise or decision
    return decision


def submitted(cluster: Cluster, workload: Workload) -> tuple[State, Entry | None]:
    """A scratch state with the workload submitted, and its entry there unless it is turned away at once."""
    state = cluster._state.fork()
    record = state.find(workload.key)
    if isinstance(record, Entry | Unqueued):
        workload = state.dated(workload)
        if record.workload != workload:
            state.drop(workload.key, record)
    if state.find(workload.key) is None:
        state.take(workload)
    record = state.find(workload.key)
    return state, record if isinstance(record, Entry) and not record.block else None


def start(cluster: Cluster, workload: Workload) -> Start | None:
    """What `predict` says if that lets the workload in, else `None`."""
    state, entry = submitted(cluster, workload)
    if entry is None:
        return None
    tree = state.trees[entry.queue.tree]
    by_queue = [tree.by_queue[slot] for slot in tree.offering | tree.sleeping]
    head = _granted_head(state, entry)
    if head is None:
        return None
    if not entry.doubts and not any(each.doubts for queued in by_queue for each in queued.waiting()):
        return granted(head)
    decision = predict(cluster, workload)
    lets_in = isinstance(on_quota(decision), Admit | Preempt)
    return decision if lets_in and isinstance(decision, Admit | Preempt | Unknown) else None


def _granted_head(state: State, entry: Entry) -> Head | None:
    for heads in cycles(state.fork(), entry.queue.tree, state.now + 1, [], despite_doubts=True):
        for head in heads:
            if head.is_granted and head.entry.key == entry.key:
                return head
    return None


def is_possible(cluster: Cluster, workload: Workload) -> bool:
    """Whether the workload would be admitted with nothing running."""
    entry = submitted(cluster, workload)[1]
    return entry is not None and try_alone(TreeState(entry.queue.tree, None).view(), entry)[0].is_granted


def flavor_refusals(cluster: Cluster, workload: Workload) -> list[Reason] | None:
    """Why flavors are closed to the workload whatever their quota; `None` if it is turned away before that.

    These cover all its pod sets, whereas the reasons of a decision stop at the first that fails.
    """
    entry = submitted(cluster, workload)[1]
    return None if entry is None else [each for scan in entry.plan.scans for each in scan.refusals]
