"""What goes into a replay, and what comes out."""

import math
from typing import Literal

import attrs

from accelsched._checks import shown
from accelsched.errors import Fault, refuse
from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Never, Unknown, Wait
from accelsched.quota._workload import Assignment, Workload


def check_duration(value: float, path: str, *, endless: bool = False) -> list[Fault]:
    """A number of seconds: not negative, and finite unless it may be `endless`."""
    if isinstance(value, int | float) and value >= 0 and (endless or value < math.inf):
        return []
    return [Fault("invalid", f"{shown(value)} is not a number of seconds from 0 up", path)]


@attrs.frozen
class Arrival:
    """A job of a trace.

    Attributes:
        at: When it is submitted, in seconds from the start. It counts as created then.
        run: How long it must run without a break. It may be `math.inf`.
    """

    workload: Workload
    at: float
    run: float

    def __attrs_post_init__(self) -> None:
        refuse(check_duration(self.at, "at") + check_duration(self.run, "run", endless=True))


@attrs.frozen
class Stint:
    """A time for which a job held quota.

    Attributes:
        end: When it finished or was preempted; if neither, when the replay of its cohort ended.
        preempted_by: The key of the preemptor; empty for an eviction that was under way at the start.
    """

    start: float
    end: float
    assignment: Assignment
    preempted_by: str | None = None


@attrs.frozen
class JobHistory:
    """What became of one job. Those that the cluster began with arrive at 0.

    Attributes:
        queue: Its cluster queue; `None` if it never reached one.
        fate: How it stood at the end.
        decision: For one that is left waiting, why.
    """

    workload: Workload
    queue: str | None
    arrived: float
    stints: tuple[Stint, ...]
    fate: Literal["finished", "running", "waiting"]
    decision: Wait | Never | Unknown | None = None

    @property
    def started(self) -> float | None:
        """When it started for the last time."""
        return self.stints[-1].start if self.stints else None

    @property
    def finished(self) -> float | None:
        """When it finished."""
        return self.stints[-1].end if self.fate == "finished" else None

    @property
    def wait(self) -> float | None:
        """How long it waited in all, up to its last start."""
        if not self.stints:
            return None
        return self.stints[-1].start - self.arrived - sum(each.end - each.start for each in self.stints[:-1])

    @property
    def preemptions(self) -> int:
        """How often it was preempted."""
        return sum(each.preempted_by is not None for each in self.stints)


@attrs.frozen
class Replay:
    """The result of `simulate`.

    Attributes:
        cluster: The cluster that it started from.
        jobs: The trace's jobs in their order, then the cluster's own by key.
        end: When the last thing happened.
        endless: The jobs that kept preempting each other. Nothing more happened in their cohort.
        heads_tried: How many times a job was tried in a cycle.
    """

    cluster: Cluster
    jobs: tuple[JobHistory, ...] = attrs.field(repr=False)
    end: float
    endless: tuple[str, ...]
    heads_tried: int
