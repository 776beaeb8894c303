"""What the searches for remedies share. None of them takes it for granted that more is better."""

from collections.abc import Callable
from typing import NamedTuple

from accelsched.advice._remedies.remedy import Change, Remedy, applied
from accelsched.quota import Cluster, Decision, Workload, predict
from accelsched.quota._whatif.trial import start

_FEW = 8


class Case(NamedTuple):
    """A cluster and a workload after some changes, and what is predicted for it then."""

    cluster: Cluster
    workload: Workload
    decision: Decision
    changes: tuple[Change, ...] = ()

    def after(self, *changes: Change) -> "Case":
        cluster, workload = applied(changes, self.cluster, self.workload)
        return Case(cluster, workload, predict(cluster, workload), self.changes + changes)

    def started_by(self, change: Change) -> Remedy | None:
        """The remedy, if one more change lets the workload in."""
        decision = start(*applied([change], self.cluster, self.workload))
        return None if decision is None else Remedy((*self.changes, change), decision)

    def remedy(self) -> Remedy:
        return Remedy(self.changes, self.decision)


def least(works: Callable[[int], object], high: int, *, hint: int | None = None) -> int:
    """A number from 0 to `high` that works while the one below does not. `high` is taken to work.

    The search starts at `hint`. With none, a few are all tried, from 0 up.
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
