"""Decide for one workload, run one cycle, or run cycles until nothing changes."""

from collections.abc import Container, Iterator
from itertools import repeat

import attrs

from accelsched._checks import check_count, shown
from accelsched._frozen import FrozenMap, short_repr
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.quota._arguments import expect, expect_time
from accelsched.quota._cluster import Cluster, sealed
from accelsched.quota._decisions import Admit, Decision, Preempt
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import run_cycle
from accelsched.quota._engine.entry import Entry, Run, Unqueued
from accelsched.quota._engine.lookahead import Lookahead
from accelsched.quota._engine.loops import LoopWatch, fingerprint
from accelsched.quota._engine.state import State, afresh
from accelsched.quota._engine.tree import Tree
from accelsched.quota._explain.decisions import Explainer, doubted, granted, unqueued
from accelsched.quota._workload import Reservation, Workload

_PATIENCE = 200
"""How often a workload is preempted before a loop that never repeats exactly is called endless."""


def decide(cluster: Cluster, workload: Workload, *, max_attempts: int | None = None) -> Decision:
    """What Kueue does with a workload if it is the only one waiting.

    Args:
        workload: New to the cluster, or waiting in it.
        max_attempts: The most cycles to try. A workload that fails on one flavor may go on to the next
            flavor in the next cycle.
    """
    expect(cluster, Cluster, "cluster")
    expect(workload, Workload, "workload")
    if max_attempts is not None:
        refuse(check_count(max_attempts, "max_attempts", 1))
    state, key = cluster._state, workload.key
    if isinstance(state.find(key), Run | Reservation):
        raise InvalidInputError(Fault("duplicate", f"workload {shown(key)} holds quota already"))
    created = state.dated(workload).created
    entry = state.entry(workload, key, state.newest + 1 if created is None else created)
    if isinstance(entry, Unqueued):
        return unqueued(state, entry)
    decision = Explainer(state.trees[entry.queue.tree]).alone(entry, max_attempts)
    return doubted(entry, decision, has_rivals=False)


@attrs.frozen
class Cycle:
    """What one scheduling cycle did.

    Attributes:
        decisions: For each queue's head, by key, in the order handled.
        due: Whether another cycle could change anything as things stand. If not, wait for an update.
    """

    cluster: Cluster
    decisions: FrozenMap[str, Decision]
    due: bool


def schedule(cluster: Cluster, now: float | None = None) -> Cycle:
    """Run one cycle: try the head of every queue.

    Those admitted hold their quota in the new cluster. Victims are marked as evicted, and keep theirs
    until `Cluster.requeue` says that they have stopped; until then, each cycle names them again. The reasons
    of those that wait are worked out when they are first read.

    Args:
        now: The time of this cycle's reservations. By default, a second after the latest so far.
    """
    expect(cluster, Cluster, "cluster")
    expect_time(now, "now")
    now = cluster._state.now + 1 if now is None else now
    cluster = cluster.sample_usage(now)
    state = cluster._state.fork()
    state.now = max(state.now, now)
    decisions: dict[str, Decision] = {}
    for tree, before in cluster._state.trees.items():
        if before.offering:
            # A tree at rest is scheduled on a copy, so that extra calls leave the cluster equal.
            scratch = state if before.due else cluster._state.only(tree)
            heads = run_cycle(scratch, scratch.tree(tree), now)
            explainer = Explainer(before, defers=True)
            decisions.update(
                (head.entry.key, doubted(head.entry, explainer.of(head, heads))) for head in heads
            )
    return Cycle(sealed(state), FrozenMap(decisions), any(each.due for each in state.trees.values()))


@attrs.frozen
class Step:
    """An admission or preemption that `settle` made, and the number of its cycle, counting from 1."""

    cycle: int
    workload: str
    decision: Admit | Preempt


@attrs.frozen
class Settlement:
    """The cluster after `settle`, and the steps that led there.

    Attributes:
        steps: The admissions and preemptions, in order of cycle.
        endless: The workloads that preempt each other for ever. Their cohort is left partway round the loop.
    """

    cluster: Cluster
    steps: tuple[Step, ...] = attrs.field(repr=short_repr)
    endless: tuple[str, ...]


def settle(cluster: Cluster, now: float | None = None) -> Settlement:
    """Run cycles, a second apart, until nothing changes. Victims stop at once and wait again.

    Args:
        now: The time of the first cycle. By default, a second after the latest reservation.
    """
    expect(cluster, Cluster, "cluster")
    expect_time(now, "now")
    start = cluster._state.now + 1 if now is None else now
    state = cluster.sample_usage(start)._state.fork()
    steps: list[Step] = []
    endless: list[str] = []
    for tree in cluster._state.trees:
        for number, heads in enumerate(cycles(state, tree, start, endless, stop_evicted=True), 1):
            steps += (Step(number, head.entry.key, granted(head)) for head in heads if head.is_granted)
    return Settlement(sealed(state), tuple(sorted(steps, key=lambda step: step.cycle)), tuple(endless))


def cycles(
    state: State,
    tree: Tree,
    now: float,
    endless: list[str],
    *,
    despite_doubts: bool = False,
    followed: Container[Entry] = (),
    stop_evicted: bool = False,
) -> Iterator[list[Head]]:
    """Run a tree's cycles until nothing changes, and yield the heads that each one tried.

    If workloads preempt each other for ever, their keys are added to `endless` and the cycles stop.
    No cycle is skipped in which one of `followed` is a head. Workloads that are evicted already keep their
    quota, since their pods have not stopped yet, unless `stop_evicted` is set.
    """
    if not state.trees[tree].offering and not state.trees[tree].evicted:
        return
    current, watch = state.tree(tree), LoopWatch(_PATIENCE)
    if not stop_evicted:
        current.evicted.clear()
    lookahead = Lookahead(current, followed=followed)
    started: set[str] = set()
    while True:
        before, hopeless = current.cycle, lookahead.skip()
        if skipped := current.cycle - before:
            now += skipped
            state.now = max(state.now, now - 1)
            yield from repeat([], skipped)
        heads = run_cycle(state, current, now, despite_doubts=despite_doubts, hopeless=hopeless)
        state.now, now = max(state.now, now), now + 1
        for run in list(current.evicted.values()):
            state.stop(run)
            if run.workload.returns:
                state.submit(afresh(run.workload), run.key, run.created)
        yield heads
        admitted = {head.entry.key for head in heads if head.outcome == "Admitted"}
        if not admitted <= started:
            started |= admitted
            watch = LoopWatch(_PATIENCE)
        loop = watch.loop(heads, lambda: fingerprint(current))
        endless += loop
        if loop or not current.due:
            return
