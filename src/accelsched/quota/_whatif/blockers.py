"""Find running workloads whose end would let a workload in."""

import functools
import heapq
from collections.abc import Callable

from accelsched.quota._cluster import Cluster
from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.plans.booking import Booking
from accelsched.quota._engine.state import TreeState
from accelsched.quota._whatif.trial import Demand, Start, demands, least, shortfall, start, submitted
from accelsched.quota._workload import Workload

_MOST = 256


def blockers(cluster: Cluster, workload: Workload) -> tuple[tuple[str, ...], Start] | None:
    """The keys of such workloads, of which none can be left out, and the decision once they have ended."""
    state, entry = submitted(cluster, workload)
    if entry is None:
        return None
    tree = state.trees[entry.queue.tree]
    trial = functools.cache(lambda keys: start(cluster.release(*keys), workload) if keys else None)
    for demand in demands(tree, entry):
        keys = _candidates(tree, entry, demand)
        sizes = (min(len(keys), 4**power) for power in range(5))
        if size := next((size for size in sizes if trial(keys[:size])), 0):
            keys = _fewest(trial, keys[:size])
            return (keys, decision) if (decision := trial(keys)) else None
    return None


def _fewest(works: Callable[[tuple[str, ...]], object], enough: tuple[str, ...]) -> tuple[str, ...]:
    keys, before = enough[: least(lambda size: works(enough[:size]), len(enough))], None
    while keys != before:
        before = keys
        for key in reversed(before):
            rest = tuple(each for each in keys if each != key)
            keys = rest if works(rest) else keys
    return keys


def _candidates(tree: TreeState, entry: Entry, demand: Demand) -> tuple[str, ...]:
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
    return tuple(run.key for run in heapq.nsmallest(_MOST, runs, key=rank))
