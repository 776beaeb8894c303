"""What goes into a replay, and what comes out."""

import math
from typing import Any, Literal

import attrs

from accelsched._checks import check_duration
from accelsched._frozen import short_repr
from accelsched.errors import refuse
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster
from accelsched.quota._decisions import Never, Unknown, Wait
from accelsched.quota._workload import Assignment, Workload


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
        expect(self.workload, Workload, "workload")
        refuse(check_duration(self.at, "at") + check_duration(self.run, "run", endless=True))


@attrs.frozen
class Stint:
    """A time for which a job held quota.

    Attributes:
        end: When it finished, reached its time limit or was preempted; otherwise, when the replay ended.
        preempted_by: The key of the preemptor; empty for an eviction that was under way at the start.
        provisioning: The seconds, from `start`, in which it only waited for its nodes.
        saved: The seconds of work that a checkpoint kept when it was preempted.
    """

    start: float
    end: float
    assignment: Assignment
    preempted_by: str | None = None
    provisioning: float = 0
    saved: float = 0


@attrs.frozen
class JobHistory:
    """What became of one job. Those that the cluster began with arrive at 0.

    Attributes:
        queue: Its cluster queue; `None` if it never reached one.
        fate: How it stood at the end. It is `timed-out` if Kueue stopped it at its time limit.
        decision: For one that is left waiting, why.
    """

    workload: Workload
    queue: str | None
    arrived: float
    stints: tuple[Stint, ...] = attrs.field(repr=short_repr)
    fate: Literal["finished", "timed-out", "running", "waiting"]
    decision: Wait | Never | Unknown | None = None

    @property
    def started(self) -> float | None:
        """When it started for the last time."""
        return self.stints[-1].start + self.stints[-1].provisioning if self.stints else None

    @property
    def finished(self) -> float | None:
        """When it finished."""
        return self.stints[-1].end if self.fate == "finished" else None

    @property
    def wait(self) -> float | None:
        """How long it waited in all, up to its last start. Waiting for nodes counts."""
        if (started := self.started) is None:
            return None
        return started - self.arrived - sum(e.end - e.start - e.provisioning for e in self.stints[:-1])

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

    def records(self) -> list[dict[str, Any]]:
        """One flat dict for each job, as `pandas.DataFrame` and `csv.DictWriter` take them.

        Times are in seconds, and the wait of a job that is left waiting is `math.inf`.
        """
        return [_record(job) for job in self.jobs]


def _record(job: JobHistory) -> dict[str, Any]:
    groups = job.stints[-1].assignment.groups if job.stints else ()
    return {
        "workload": job.workload.key,
        "queue": job.queue,
        "priority": job.workload.priority,
        "fate": job.fate,
        "arrived": job.arrived,
        "started": job.started,
        "finished": job.finished,
        "wait": math.inf if job.fate == "waiting" else job.wait,
        "preemptions": job.preemptions,
        "flavors": " ".join(sorted({name for group in groups for name in group.flavors.values()})),
    }
