"""Predict several new workloads, each as the only new one, without running the backlog once for each.

A waiting workload changes nothing until it is first its queue's head. So all are put into one run of the
cycles. Just before one becomes a head, a copy of the state goes on with it alone, and the run without it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Decision, Known
from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree import Tree
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._explain.decisions import doubted
from accelsched.quota._predict import admissions, forecast_of, left_waiting, predict
from accelsched.quota._schedule import cycles
from accelsched.quota._workload import Workload


def predict_each(cluster: Cluster, waiting: Iterable[str], new: Sequence[Workload]) -> dict[str, Decision]:
    """What `predict` says of each of these workloads, by key: those that wait already, and new ones."""
    state, decisions = cluster._state, dict[str, Decision]()
    newcomers: defaultdict[Tree, list[Entry]] = defaultdict(list)
    shareable = {tree for tree, each in state.trees.items() if new and _is_shareable(each)}
    for workload in new:
        dated, created = state.stamped(workload)
        entry = None if state.find(workload.key) else state.entry(dated, workload.key, created)
        if isinstance(entry, Entry) and entry.queue.tree in shareable and not (entry.block or entry.doubts):
            newcomers[entry.queue.tree].append(entry)
        else:
            decisions[workload.key] = predict(cluster, workload)
    alongside: defaultdict[Tree, list[Entry]] = defaultdict(list)
    apart = []
    for key in waiting:
        if isinstance(record := state.find(key), Entry) and record.queue.tree in newcomers:
            alongside[record.queue.tree].append(record)
        else:
            apart.append(key)
    for tree, entries in newcomers.items():
        known = _SharedRun(state, tree, entries).decide(alongside[tree])
        several = sum(len(queued.waiting()) for queued in state.trees[tree].by_queue) > 1
        decisions |= {each.key: doubted(each, known[each.key]) for each in entries}
        decisions |= {
            each.key: doubted(each, known[each.key], has_rivals=several) for each in alongside[tree]
        }
    return decisions | forecast_of(state, apart)


def _is_shareable(tree: TreeState) -> bool:
    """Doubts need a second run, and a newcomer would restart the watch on scans that go round."""
    doubts = any(entry.doubts for queued in tree.by_queue for entry in queued.waiting())
    return bool(tree.offering) and not doubts and not tree.seen


class _SharedRun:
    def __init__(self, start: State, tree: Tree, newcomers: list[Entry]) -> None:
        self._start, self._state, self._tree = start.trees[tree], start.only(tree), tree
        self._newcomers = newcomers.copy()  # Those that have not been a head yet.
        self._decisions: dict[str, Known] = {}
        for entry in newcomers:
            self._state.tree(tree).push(entry)

    def decide(self, waiting: list[Entry]) -> dict[str, Known]:
        self._branch_off()
        if waiting or self._newcomers:
            self._run(self._state, waiting, self._newcomers)
        return self._decisions

    def _run(self, state: State, entries: list[Entry], newcomers: list[Entry]) -> None:
        """Decide `entries`, and those of `newcomers` that never become a head."""
        endless: list[str] = []

        def each_cycle() -> Iterator[list[Head]]:
            for heads in cycles(
                state, self._tree, state.now + 1, endless, despite_doubts=True, followed=newcomers
            ):
                yield heads
                if newcomers:
                    self._branch_off()

        run = each_cycle()
        admitted, heads = admissions(run, [each.key for each in entries])
        while newcomers and (more := next(run, None)) is not None:
            heads = more
        rest = [each for each in entries if each.key not in admitted] + newcomers
        self._decisions |= admitted
        self._decisions |= left_waiting(state.trees[self._tree], rest, heads, endless, self._start)

    def _branch_off(self) -> None:
        """Decide each newcomer that would be a head in the next cycle, and take it out of the run."""
        shared = self._state.tree(self._tree)
        while entry := next((each for each in self._newcomers if self._is_head(each)), None):
            self._newcomers.remove(entry)
            alone = self._state.only(self._tree)
            alone.changes = self._state.changes.copy()
            for other in self._newcomers:
                alone.tree(self._tree).pull(other)
            self._run(alone, [entry], [])
            shared.pull(entry)

    def _is_head(self, entry: Entry) -> bool:
        queued = self._state.trees[self._tree].by_queue[entry.queue.slot]
        return bool(queued.ready) and queued.head() is entry
