"""Find running workloads whose end would let a workload in."""

import functools
import heapq
from collections.abc import Callable
from typing import TypeAlias

from accelsched.quota._cluster import Cluster
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.plans.booking import Booking
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._whatif.trial import Amounts, Start, Trials, demands, least, shortfall, submitted
from accelsched.quota._workload import Workload

_Keys: TypeAlias = tuple[str, ...]
_SIZES = (1, 4, 16, 64, 256)


def blockers(cluster: Cluster, workload: Workload) -> tuple[tuple[str, ...], Start] | None:
    """The keys of such workloads, and the decision once they have ended.

    None of them can be left out, unless the budget of work ran out first.
    """
    state, entry = submitted(cluster, workload)
    if entry is None:
        return None
    tree = state.trees[entry.queue.tree]
    trials, tried = Trials(), dict[_Keys, Start | None]()

    def trial(keys: _Keys, *, regardless: bool = False) -> Start | None:
        if keys and keys not in tried and (regardless or not trials.are_spent):
            tried[keys] = trials.start(cluster.release(*keys), workload)
        return tried.get(keys)

    for index, demand in enumerate(demands(tree, entry)):
        keys = _candidates(tree, entry, demand)
        for size in _SIZES:
            # However costly trials are, see once whether any set would do.
            if trial(keys[:size], regardless=index == 0 and size == _SIZES[-1]) is not None:
                keys = _fewest(lambda some: trial(some) is not None, keys[:size])
                return None if (decision := trial(keys)) is None else (keys, decision)
    return None


def _fewest(works: Callable[[_Keys], bool], enough: _Keys) -> _Keys:
    """Leave out half of the workloads at a time, then a quarter, and so on, until no single one can go."""
    keys = enough[: least(lambda size: works(enough[:size]), len(enough))]
    step, before = len(keys), None
    while step > 1 or keys != before:
        step, before = max(1, min(step, len(keys)) // 2), keys
        for end in range(len(keys), 0, -step):
            rest = keys[: max(0, end - step)] + keys[end:]
            keys = rest if works(rest) else keys
    return keys


def _candidates(tree: TreeState, entry: Entry, demand: Amounts) -> tuple[str, ...]:
    """Running workloads, by how much of the shortfall they free or, if only nodes are full, by node."""
    short = {cell.pair: lack for cell, amount in demand.items() if (lack := shortfall(tree, cell, amount))}
    wanted = short or {cell.pair: amount for cell, amount in demand.items()}
    # What is freed elsewhere is of no use while the queue is at a limit of its own.
    own_first = not short or any(tree.usage[cell.index] + n > cell.potential for cell, n in demand.items())

    @functools.cache
    def worth(booking: Booking) -> float:
        return sum(
            min(amount, tree.usage[cell.index] - (0 if cell.node is entry.queue else cell.kept), want) / want
            for cell, amount in booking.charges
            if (want := wanted.get(cell.pair))
        )

    def rank(run: Run) -> tuple[object, ...]:
        on_nodes, other = run.booking.on_nodes, run.queue is not entry.queue
        if tree.free and not short:
            return (
                not on_nodes,
                [at.values for each in on_nodes[:1] for at in each.placement.domains[:1]],
                run.order,
            )
        return other and own_first, -worth(run.booking), other, run.order

    runs = (run for queued in tree.by_queue for run in queued.running)
    return tuple(run.key for run in heapq.nsmallest(_SIZES[-1], runs, key=rank))
