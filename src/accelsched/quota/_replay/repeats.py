"""Find a loop of preemptions that repeats exactly, and jump over it to the next arrival or finish."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from accelsched._checks import first_few
from accelsched.errors import Fault, InvalidInputError
from accelsched.quota._engine.loops import SUSPICIOUS, fingerprint
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._replay.job import Job
from accelsched.quota._replay.values import Stint

PATIENCE = 10_000
"""How often a job is preempted before a loop that does not repeat, and that nothing can end, is given up."""
MAX_PREEMPTIONS = 3_000_000
"""How many preemptions one loop may make. Each is kept in a job's history."""
_WORTH_A_JUMP = 20
"""How many requeue delays away the next arrival must be for a loop to be looked for."""


class _Mark(NamedTuple):
    """A tree at the end of an instant. For each job: how many stints it has had, and its clocks."""

    time: float
    heads: int
    tree: Hashable
    jobs: dict[str, tuple[int, tuple[float, ...]]]


class Repeat(NamedTuple):
    """A loop of preemptions.

    Attributes:
        period: The seconds of one round.
        stints: For each job that is preempted, its stints in the last round.
        heads: How many heads a round tries.
        until: The next arrival, or the next finish of another job; infinite if the loop is endless.
    """

    period: float
    stints: dict[Job, list[Stint]]
    heads: int
    until: float

    def keys(self) -> tuple[str, ...]:
        """The victims and their preemptors."""
        by = {each.preempted_by for stints in self.stints.values() for each in stints if each.preempted_by}
        return tuple(sorted(by.union(job.key for job in self.stints)))

    def jump(self, now: float) -> int:
        """Give the jobs all the whole rounds that end before `until`, and return how many that is."""
        rounds = max(0, int((self.until - now) / self.period) - 1)
        if rounds * sum(map(len, self.stints.values())) > MAX_PREEMPTIONS:
            message = (
                f"{first_few(self.keys())} preempt each other more than {MAX_PREEMPTIONS:,} times before the "
                "next job arrives or finishes; use a longer requeue delay or shorter run times"
            )
            raise InvalidInputError(Fault("too-large", message, "trace"))
        shifts = [number * self.period for number in range(1, rounds + 1)]
        for job, stints in self.stints.items():
            job.stints += [_later(each, shift) for shift in shifts for each in stints]
            job.started += rounds * self.period
            job.due += rounds * self.period
        return rounds


class RepeatWatch:
    """Watches a tree while no job arrives or finishes, and compares it with marks at doubling intervals."""

    def __init__(self, tree: TreeState, jobs: Mapping[str, Job], delay: float) -> None:
        self._tree, self._jobs, self._delay = tree, jobs, delay
        self._preempted: Counter[str] = Counter()
        self._mark: _Mark | None = None
        self._looks = 0

    def look(self, now: float, victims: Collection[str], next_arrival: float, heads: int) -> Repeat | None:
        """Note the victims of an instant that has ended. Return the loop, if the tree has been here before.

        `heads` is the number of heads tried so far.
        """
        self._preempted.update(victims)
        most = max(map(self._preempted.__getitem__, victims))
        if most < SUSPICIOUS or next_arrival - now < _WORTH_A_JUMP * self._delay:
            return None
        if mark := self._mark:
            jobs = self._jobs
            stints = {
                jobs[key]: jobs[key].stints[count:]
                for key in self._preempted
                if (count := mark.jobs[key][0]) < len(jobs[key].stints)
            }
            same = all(_clocks(job, now) == mark.jobs[job.key][1] for job in stints)
            is_exact = same and fingerprint(self._tree) == mark.tree
            # Several loops in one tree can take very long to line up, and usage order never repeats exactly.
            is_mark_due = (self._looks + 1).bit_count() == 1  # So the last one is as old as it gets.
            is_stuck = most >= PATIENCE and is_mark_due
            if is_exact or (is_stuck and all(_gains_nothing(job, mark) for job in stints)):
                until = min([next_arrival, *(job.due for job in jobs.values() if job not in stints)])
                if until == math.inf or (is_exact and not self._tree.tree.by_usage):
                    return Repeat(now - mark.time, stints, heads - mark.heads, until)
        self._looks += 1
        if self._looks.bit_count() == 1:
            clocks = {key: (len(job.stints), _clocks(job, now)) for key, job in self._jobs.items()}
            self._mark = _Mark(now, heads, fingerprint(self._tree), clocks)
        return None


def _later(stint: Stint, seconds: float) -> Stint:
    start, end = stint.start + seconds, stint.end + seconds
    return Stint(start, end, stint.assignment, stint.preempted_by, stint.provisioning, stint.saved)


def _clocks(job: Job, now: float) -> tuple[float, ...]:
    """Sums of times are rounded, so they are compared to a microsecond."""
    return job.left, job.allowed, round(job.due - now, 6), round(job.started - now, 6), job.away is None


def _gains_nothing(job: Job, mark: _Mark) -> bool:
    """Whether a job has come no nearer to its end, by a checkpoint or its time limit, since the mark."""
    return (job.left, job.allowed) == mark.jobs[job.key][1][:2]
