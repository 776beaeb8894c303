"""What the searches share: cheap forms of `predict`, what a workload is short of, and a binary search."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Admit, Decision, Preempt, Unknown
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.cycle import try_alone
from accelsched.quota._engine.entry import Entry, Unqueued
from accelsched.quota._engine.ledger import room
from accelsched.quota._engine.plans.plan import totals
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree import Cell, Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._explain.decisions import doubted
from accelsched.quota._predict import admissions, predict
from accelsched.quota._reasons import Reason
from accelsched.quota._schedule import cycles
from accelsched.quota._workload import Workload

Start: TypeAlias = Admit | Preempt | Unknown
"""A decision that lets a workload in. It is `Unknown` only for want of nodes."""
Amounts: TypeAlias = Mapping[Cell, int]
"""What a workload needs of each cell, for one choice of flavors."""
_FEW = 8

BUDGET = 300_000
"""The work that one search may do, about a second's. The unit is a look at a queue or at a waiting shape."""
_HEAD, _HEAD_ON_NODES = 10, 80
"""The work of trying a head."""


def on_quota(decision: Decision) -> Decision:
    """For a decision that is unknown only because no nodes are given, the decision on quota alone."""
    if isinstance(decision, Unknown) and decision.otherwise is not None and decision._lacks_only_nodes():
        return decision.otherwise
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


class Trials:
    """The trials of one search, which stops making them when they have spent its budget of work.

    Work is counted from what the cycles do, not timed, so that a search has the same result on any machine.
    """

    def __init__(self) -> None:
        self._left = BUDGET

    @property
    def are_spent(self) -> bool:
        return self._left <= 0

    def start(self, cluster: Cluster, workload: Workload) -> Start | None:
        """What `predict` says if that lets the workload in, else `None`. A trial always runs to its end."""
        state, entry = submitted(cluster, workload)
        if entry is None:
            return None
        tree = state.trees[entry.queue.tree]
        admitted, _ = admissions(self._counted(state.fork(), tree.tree), [entry.key])
        if not admitted:
            return None
        waiting = (
            each for slot in tree.offering | tree.with_parked for each in tree.by_queue[slot].waiting()
        )
        if not entry.doubts and not any(each.doubts for each in waiting):
            return None if isinstance(doubted(entry, admitted[entry.key]), Unknown) else admitted[entry.key]
        decision = predict(cluster, workload)
        lets_in = isinstance(on_quota(decision), Admit | Preempt)
        return decision if lets_in and isinstance(decision, Admit | Preempt | Unknown) else None

    def _counted(self, state: State, tree: Tree) -> Iterator[list[Head]]:
        per_head = _HEAD_ON_NODES if tree.flavor_nodes else _HEAD
        self._left -= sum(len(queued.firsts) for queued in state.trees[tree].by_queue)
        for heads in cycles(state, tree, state.now + 1, [], despite_doubts=True):
            if heads:
                self._left -= len(state.trees[tree].offering) + per_head * len(heads)
            yield heads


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


def least(works: Callable[[int], bool], high: int, *, hint: int | None = None) -> int:
    """A number from 0 to `high` that works while the one below it does not. `high` is assumed to work.

    The search starts at `hint`. Without one, a short range is tried in full, from 0 up.
    """
    if hint is None and high <= _FEW:
        return next((each for each in range(high) if works(each)), high)
    low = -1
    for guess in () if hint is None else (hint, hint - 1, 0):
        if low < guess < high:
            low, high = (low, guess) if works(guess) else (guess, high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return high


def demands(tree: TreeState, entry: Entry) -> list[Amounts]:
    """What the workload needs at its minimum size, for each flavor that it may use; nearest fit first."""
    plan = entry.plan.smallest()
    if not all(scan.options for scan in plan.scans):
        return []

    def lack(demand: Amounts) -> float:
        return sum(shortfall(tree, cell, amount) / amount for cell, amount in demand.items() if amount)

    choices = dict.fromkeys(
        tuple(
            min(scan.options, key=lambda each: (each.flavor != option.flavor, lack(dict(each.charges))))
            for scan in plan.scans
        )
        for each in plan.scans
        for option in each.options
    )
    return sorted(({cell: n for cell, n in totals(picks).items() if n} for picks in choices), key=lack)


def shortfall(tree: TreeState, cell: Cell, amount: int) -> int:
    return max(0, amount - room(tree.usage, cell))


def upward(cell: Cell | None) -> Iterator[Cell]:
    """The cell, then those of the cohorts above it."""
    while cell is not None:
        yield cell
        cell = cell.parent
