"""When Kueue evicts a running workload of its own accord: at its time limit, or if its pods are not ready."""

import math
from typing import Literal, TypeAlias

import attrs

from accelsched.quota._arguments import expect
from accelsched.quota._settings import PodsReadyTimeouts, Settings
from accelsched.quota._workload import Reservation, Timers, Workload

DeadlineCause: TypeAlias = Literal[
    "WaitForStart", "WaitForRecovery", "RequeuingLimitExceeded", "MaximumExecutionTimeExceeded"
]


@attrs.frozen
class Deadline:
    """An eviction that will come unless the workload finishes or, for a timeout, its pods become ready.

    Attributes:
        at: When, on the clock of `Reservation.since`.
        cause: Kueue's word for why.
        workload: The workload afterwards. It is inactive, or backs off until `timers.requeue_at`.
    """

    at: float
    cause: DeadlineCause
    workload: Workload

    @property
    def reason(self) -> Literal["PodsReadyTimeout", "Deactivated"]:
        """The reason that Kueue gives in the Evicted condition."""
        return "PodsReadyTimeout" if self.workload.active else "Deactivated"


def deadline(held: Reservation, settings: Settings) -> Deadline | None:
    """The first deadline of a running workload; `None` if it has none, is not admitted or is evicted already.

    >>> from accelsched.quota import Assignment
    >>> job = Workload("train", {"gpu": 8}, "ml", time_limit=3600)
    >>> found = deadline(Reservation(job, Assignment("ml", []), since=100, pods_ready=True), Settings())
    >>> found.at, found.cause
    (3700, 'MaximumExecutionTimeExceeded')
    """
    expect(held, Reservation, "held")
    expect(settings, Settings, "settings")
    if not held.admitted or held.evicted:
        return None
    timeouts = None if held.pods_ready else settings.pods_ready_timeouts
    timeout, workload, admitted = timeouts and _timeout(held, timeouts), held.workload, admitted_at(held)
    limit = admitted + time_allowed(workload)
    if timeout and timeout.at < limit:
        return timeout
    if limit == math.inf:
        return None
    # Kueue clears the time of earlier runs before it adds this one.
    stopped = attrs.evolve(workload, active=False, timers=Timers(used=int(max(0, limit - admitted))))
    return Deadline(limit, "MaximumExecutionTimeExceeded", stopped)


def admitted_at(held: Reservation) -> float:
    """When the workload was admitted. A time before the reservation is left over from an earlier run."""
    admitted = held.workload.timers.admitted_at
    return held.since if admitted is None else max(admitted, held.since)


def time_allowed(workload: Workload) -> float:
    """How long the workload may run once it is admitted."""
    return math.inf if workload.time_limit is None else workload.time_limit - workload.timers.used


def _timeout(held: Reservation, timeouts: PodsReadyTimeouts) -> Deadline | None:
    workload, timers, admitted = held.workload, held.workload.timers, admitted_at(held)
    cause: DeadlineCause
    if timers.unready_at is None or timers.unready_at < admitted:
        at, cause = admitted + timeouts.timeout, "WaitForStart"
    elif timeouts.recovery_timeout == 0:
        return None
    else:
        at, cause = timers.unready_at + (timeouts.recovery_timeout or timeouts.timeout), "WaitForRecovery"
    used, count = timers.used + int(at - admitted), timers.requeues + 1
    if timeouts.backoff_limit is not None and count > timeouts.backoff_limit:
        return Deadline(
            at, "RequeuingLimitExceeded", attrs.evolve(workload, active=False, timers=Timers(used=used))
        )
    delay = min(timeouts.backoff_base * 2 ** min(count - 1, 64), timeouts.backoff_max or math.inf)
    after = Timers(used=used, requeues=count, requeue_at=at + delay)
    requeued = at if timeouts.requeue_at_eviction else None
    return Deadline(at, cause, attrs.evolve(workload, backoff=True, requeued=requeued, timers=after))
