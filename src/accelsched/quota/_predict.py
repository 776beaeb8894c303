"""What becomes of waiting workloads once those ahead of them have had their turns."""

from collections.abc import Collection, Iterable

from accelsched._checks import first_few
from accelsched._frozen import FrozenMap
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import (
    Admit,
    Decision,
    Known,
    KueueCode,
    Never,
    Preempt,
    Unknown,
    Victim,
    Wait,
)
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.entry import Entry, Unqueued
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree import Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._explain.decisions import Explainer, doubted, granted, unqueued
from accelsched.quota._explain.gaps import is_stand_in
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._schedule import cycles
from accelsched.quota._workload import Workload

_MAX_NAMED = 3


def predict(cluster: Cluster, workload: Workload) -> Decision:
    """Submit a workload behind those that wait, and run cycles until it is decided.

    If it comes to hold quota, the decision is `Admit`, or `Preempt` with all whom it evicted on the way.
    Otherwise it says why the workload is left waiting. Its victims stop at once, but a workload that is
    evicted already keeps its quota, since its pods are still active. The workload may be waiting already.
    """
    expect(cluster, Cluster, "cluster")
    expect(workload, Workload, "workload")
    known, workload = cluster.waiting.get(workload.key), cluster._state.dated(workload)
    if known != workload:
        cluster = (cluster if known is None else cluster.cancel(workload.key)).submit(workload)
    return forecast_of(cluster._state, [workload.key])[workload.key]


def forecast(cluster: Cluster) -> FrozenMap[str, Decision]:
    """What `predict` says of every waiting workload, by key, from one run of the cycles."""
    expect(cluster, Cluster, "cluster")
    return FrozenMap(forecast_of(cluster._state, cluster.waiting))


def forecast_of(state: State, keys: Collection[str]) -> dict[str, Decision]:
    """The decisions for these waiting workloads. Only their trees are run."""
    decisions: dict[str, Decision] = {}
    by_tree: dict[Tree, list[Entry]] = {}
    for key in keys:
        record = state.find(key)
        if isinstance(record, Entry):
            by_tree.setdefault(record.queue.tree, []).append(record)
        elif isinstance(record, Unqueued):
            decisions[key] = unqueued(state, record)
    for tree, entries in by_tree.items():
        decisions.update(_forecast_tree(state, tree, entries))
    return {key: decisions[key] for key in keys}


def _forecast_tree(state: State, tree: Tree, entries: list[Entry]) -> dict[str, Decision]:
    """Run the cycles with and without the workloads whose own decisions are unknown.

    Another workload's decision is unknown only if it differs between the two runs.
    """
    ordinary = _run(state, tree, entries, despite_doubts=True)
    waiting = [each for queued in state.trees[tree].by_queue for each in queued.waiting()]
    decisions = {each.key: doubted(each, ordinary[each.key], has_rivals=len(waiting) > 1) for each in entries}
    doubtful = sorted(each.key for each in waiting if each.doubts)
    certain = [entry for entry in entries if not entry.doubts]
    if doubtful and certain:
        reasons = tuple(Obstacle("depends-on", key) for key in doubtful[:_MAX_NAMED])
        for key, decision in _run(state, tree, certain, despite_doubts=False).items():
            if _essentials(decision) != _essentials(ordinary[key]):
                decisions[key] = Unknown(reasons, otherwise=ordinary[key])
    return decisions


def _essentials(decision: Known) -> object:
    if isinstance(decision, Wait | Never):
        return type(decision)
    return decision.assignment.groups, getattr(decision, "victims", ())


def _run(start: State, tree: Tree, entries: list[Entry], *, despite_doubts: bool) -> dict[str, Known]:
    state = start.only(tree)
    endless: list[str] = []
    each_cycle = cycles(state, tree, state.now + 1, endless, despite_doubts=despite_doubts)
    admitted, heads = admissions(each_cycle, [each.key for each in entries])
    rest = [each for each in entries if each.key not in admitted]
    return {**admitted, **left_waiting(state.trees[tree], rest, heads, endless, start.trees[tree])}


def admissions(
    each_cycle: Iterable[list[Head]], keys: Iterable[str]
) -> tuple[dict[str, Admit | Preempt], list[Head]]:
    """Follow cycles until these workloads hold quota. Return how they got it, and the last heads.

    Preempting is not enough: the victim may take the quota back first, or never give it up.
    """
    undecided = set(keys)
    preempted: dict[str, Preempt] = {}
    decisions: dict[str, Admit | Preempt] = {}
    heads: list[Head] = []
    stand_ins: dict[Victim, None] = {}
    for heads in each_cycle:
        for head in heads:
            if head.outcome == "Preempting":
                victims = (Victim(run.key, run.queue.name, reason) for run, reason in head.victims)
                stand_ins |= dict.fromkeys(filter(is_stand_in, victims))
            if head.is_granted and (key := head.entry.key) in undecided:
                decision = _after(preempted[key], granted(head)) if key in preempted else granted(head)
                if head.outcome == "Admitted":
                    if stand_ins:  # Its room may be what they left, whoever preempted them.
                        decision = _after(Preempt(decision.assignment, tuple(stand_ins)), decision)
                    decisions[key] = decision
                    undecided.remove(key)
                elif isinstance(decision, Preempt):
                    preempted[key] = decision
        if not undecided:
            break
    return decisions, heads


def _after(earlier: Preempt, later: Admit | Preempt) -> Preempt:
    """One decision for two steps of a workload: all its victims, and the quota that it gets in the end."""
    known = {each.workload for each in earlier.victims}
    more = (
        [each for each in later.victims if each.workload not in known] if isinstance(later, Preempt) else []
    )
    same = later.assignment.groups == earlier.assignment.groups
    return Preempt(earlier.assignment if same else later.assignment, (*earlier.victims, *more))


def left_waiting(
    tree: TreeState,
    entries: Iterable[Entry],
    last_heads: list[Head],
    endless: Collection[str] = (),
    start: TreeState | None = None,
) -> dict[str, Wait | Never]:
    """Explain the workloads that still wait when the cycles end. Equal ones are explained once."""
    explainer = Explainer(tree, start)
    stuck = {} if endless else {head.entry: head for head in last_heads if head.outcome != "Admitted"}
    shared: dict[object, Wait | Never] = {}
    decisions: dict[str, Wait | Never] = {}
    for entry in entries:
        queued = tree.by_queue[entry.queue.slot]
        parked = queued.is_parked(entry)
        if entry in stuck and not parked:
            decisions[entry.key] = _stuck_at_the_head(stuck[entry], explainer.of(stuck[entry], last_heads))
            continue
        # A StrictFIFO queue's head that was passed over as hopeless is as good as parked.
        parked = parked or (not endless and queued.head() is entry)
        if entry.key in endless:
            loop = Obstacle("endless-preemption", first_few(endless))
            decisions[entry.key] = Wait((loop,), cause="EndlessPreemption")
            continue
        like = entry if entry.block or entry.queue.preempts_newer else (entry.queue, entry.shape, parked)
        if like not in shared:
            if endless:
                obstacle = Obstacle("endless-preemption", first_few(endless))
            elif parked:
                obstacle = Obstacle("parked")
            else:
                obstacle = Obstacle("behind", queued.head().key, entry.queue.name)
            shared[like] = _without_a_turn(explainer.alone(entry), obstacle)
        decisions[entry.key] = shared[like]
    return decisions


def _stuck_at_the_head(head: Head, decision: Known) -> Wait | Never:
    if stays := tuple(
        Obstacle("victim-stays" if run.workload.terminating else "victim-stopping", run.key)
        for run, _ in head.victims
        if run.evicted or run.workload.terminating
    ):
        code: KueueCode = "WaitingForPreemptedWorkloads"
        return Wait(stays, cause="PendingPreemption", code=code, assignment=decision.assignment)
    return _without_a_turn(decision, Obstacle("parked"))


def _without_a_turn(alone: Known, obstacle: Obstacle) -> Wait | Never:
    """The decision for a workload that `obstacle` keeps from being tried, given what it would get alone."""
    if isinstance(alone, Never) or (isinstance(alone, Wait) and obstacle.kind != "behind"):
        return alone
    own = alone.reasons if isinstance(alone, Wait) else ()
    if obstacle.kind == "endless-preemption":
        return Wait((obstacle,), cause="EndlessPreemption", assignment=alone.assignment)
    return Wait((obstacle, *own), cause="NotHead", assignment=alone.assignment)
