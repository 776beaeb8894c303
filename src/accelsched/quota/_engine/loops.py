"""Notice when workloads preempt each other for ever."""

from collections.abc import Callable, Hashable, Iterable

from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.rebuild import memories
from accelsched.quota._engine.tree_state import TreeState

SUSPICIOUS = 3
"""How often a workload is preempted before a loop is looked for."""


class LoopWatch:
    """Watches one tree while nothing enters or leaves it.

    A loop is certain when the tree comes back to a state that was saved; states are saved at doubling
    intervals. Several loops in one tree can take very long to line up, so it is also called one when a
    workload has been preempted `patience` times.
    """

    __slots__ = ("_counts", "_involved", "_looks", "_patience", "_saved")

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._counts: dict[str, int] = {}
        self._involved: set[str] = set()  # Since the state was saved.
        self._saved: Hashable = None
        self._looks = 0

    def loop(self, heads: Iterable[Head], fingerprint: Callable[[], Hashable]) -> tuple[str, ...]:
        """Note a cycle's preemptions. Return the workloads in the loop, if there is one.

        `fingerprint` gives the state after the cycle.
        """
        most = 0
        for head in heads:
            if head.outcome == "Preempting":
                for run in (run for run, _ in head.victims if not run.evicted):
                    self._involved.update((head.entry.key, run.key))
                    self._counts[run.key] = count = self._counts.get(run.key, 0) + 1
                    most = max(most, count)
        if most < SUSPICIOUS:
            return ()
        state = fingerprint()
        if most >= self._patience or state == self._saved:
            return tuple(sorted(self._involved))
        self._looks += 1
        if self._looks.bit_count() == 1:
            self._saved, self._involved = state, set()
        return ()


def fingerprint(tree: TreeState) -> Hashable:
    """Everything that the next cycles depend on. Reservation times count only by their order."""
    runs = [run for queued in tree.by_queue for run in queued.running]
    rank = {time: index for index, time in enumerate(sorted({run.since for run in runs}))}
    return frozenset((run.key, run.booking.assignment, rank[run.since]) for run in runs), memories([tree])
