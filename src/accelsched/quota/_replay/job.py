"""A job's progress during a replay."""

import math

from accelsched.quota._deadlines import time_allowed
from accelsched.quota._engine.entry import Run
from accelsched.quota._replay.values import Arrival, Stint
from accelsched.quota._workload import Workload


class Job:
    """A job that has arrived and not finished.

    Attributes:
        left: How long it has to run from its last checkpoint.
        allowed: How much of its time limit was left when it last started.
        started: When it last got quota.
        provisioning: How long it then had to wait for its nodes.
        away: The workload and its creation time, while it sits out a delay before it is queued again.
        due: When it ends or, if it is away, when it is queued again.
    """

    __slots__ = ("allowed", "arrival", "away", "due", "key", "left", "provisioning", "started", "stints")

    def __init__(self, key: str, arrival: Arrival) -> None:
        self.key, self.arrival = key, arrival
        self.left, self.allowed = arrival.run, time_allowed(arrival.workload)
        self.stints: list[Stint] = []
        self.started: float = 0
        self.provisioning: float = 0
        self.due = math.inf
        self.away: tuple[Workload, float] | None = None

    def stints_until(self, end: float, run: Run) -> tuple[Stint, ...]:
        """Its earlier stints, and the present one."""
        return (*self.stints, Stint(self.started, end, run.booking.assignment, None, self.provisioning))

    def preempted(self, now: float, run: Run, by: str, checkpoint: float | None) -> None:
        """End its stint. Its time limit runs down by whole seconds, as in Kueue."""
        provisioning = min(self.provisioning, now - self.started)
        ran = now - self.started - provisioning
        saved = ran // checkpoint * checkpoint if checkpoint else 0
        self.stints.append(Stint(self.started, now, run.booking.assignment, by, provisioning, saved))
        self.left -= saved
        self.allowed -= int(ran)
