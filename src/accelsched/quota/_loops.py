"""Notice when workloads preempt each other for ever."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from accelsched.quota._assign import Head
from accelsched.quota._rebuild import memories
from accelsched.quota._state import TreeState

_SUSPICIOUS = 3
_HOPELESS = 200


class LoopWatch:
    """Watches one tree while nothing enters or leaves it.

    A loop is certain when the tree comes back to an earlier state. Several loops in one tree can take very
    long to line up, so it is also called one when a workload has been preempted `_HOPELESS` times.
    """

    __slots__ = ("_counts", "_involved", "_seen")

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._involved: list[str] = []
        self._seen: dict[Hashable, int] = {}

    def loop(self, heads: Iterable[Head], fingerprint: Callable[[], Hashable]) -> tuple[str, ...]:
        """Note a cycle's preemptions. Return the workloads in the loop, if there is one."""
        most = 0
        for head in heads:
            if head.outcome == "Preempting":
                for run, _ in head.victims:
                    self._involved += (head.entry.key, run.key)
                    self._counts[run.key] += 1
                    most = max(most, self._counts[run.key])
        if most < _SUSPICIOUS:
            return ()
        since = self._seen.setdefault(fingerprint(), len(self._involved))
        if most >= _HOPELESS:
            since = len(self._involved) // 2
        return tuple(sorted(set(self._involved[since:])))


def fingerprint(tree: TreeState) -> Hashable:
    """All that decides the next cycles. Of the reservation times, only their order does."""
    runs = [run for line in tree.lines for run in line.running]
    rank = {time: index for index, time in enumerate(sorted({run.since for run in runs}))}
    return frozenset((run.key, run.booking.assignment, rank[run.since]) for run in runs), memories([tree])
