"""The fields from which a workload's deadlines follow: its time limit, its timers and Kueue's timeouts."""

from collections.abc import Mapping

from accelsched._checks import MAX_COUNT
from accelsched.manifests._reading.common_fields import TIME_LIMIT_LABEL, parse_integer, read_count
from accelsched.manifests._reading.duration import read_duration
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import is_false, is_true, keys
from accelsched.quota import PodsReadyTimeouts, Timers

_NO_TIMERS = Timers()
_SINCE = "lastTransitionTime"
_TIMED = keys("requeueState accumulatedPastExecutionTimeSeconds")


def read_time_limit(spec: Fields) -> int | None:
    """A Workload's time limit."""
    key = "maximumExecutionTimeSeconds"
    return read_count(spec, key, least=1) if spec.has(key) else None


def time_limit_of_job(metadata: Fields) -> int | None:
    """The time limit that a job's label asks for. Kueue accepts one beyond 32 bits, and then sets none."""
    text = metadata.mapping("labels").get(TIME_LIMIT_LABEL)
    seconds = parse_integer(text) if isinstance(text, str) else None
    return seconds if seconds and 0 < seconds <= MAX_COUNT else None


def read_timers(status: Fields, found: Mapping[str, Fields], reserved: Fields | None) -> Timers:
    """A Workload's timers.

    Args:
        found: Its conditions, by type.
        reserved: The condition `QuotaReserved`, if it holds quota. An admission of that time needs no timer.
    """
    admitted_at = unready_at = None
    if is_true(found.get("Admitted")):
        admitted, ready = found["Admitted"], found.get("PodsReady")
        if reserved is None or reserved.data.get(_SINCE) != admitted.data.get(_SINCE):
            admitted_at = admitted.timestamp(_SINCE, None)
        if ready is not None and is_false(ready) and ready.text("reason", "") == "WaitForRecovery":
            unready_at = ready.timestamp(_SINCE, None)
    if _TIMED.isdisjoint(status.data):
        if admitted_at is None and unready_at is None:
            return _NO_TIMERS
        return Timers(admitted_at=admitted_at, unready_at=unready_at)
    requeue = status.child("requeueState")
    timers = status.build(
        Timers,
        used=status.integer("accumulatedPastExecutionTimeSeconds", 0),
        admitted_at=admitted_at,
        unready_at=unready_at,
        requeues=requeue.integer("count", 0),
        requeue_at=requeue.timestamp("requeueAt", None),
        renames={"used": "accumulatedPastExecutionTimeSeconds", "requeues": "requeueState.count"},
    )
    return timers or _NO_TIMERS


def read_timeouts(ready: Fields, *, is_v1beta1: bool) -> PodsReadyTimeouts | None:
    """The times of `waitForPodsReady`, which is on."""
    requeuing, usual = ready.child("requeuingStrategy"), PodsReadyTimeouts()
    recovery = read_duration(ready, "recoveryTimeout", 0) if ready.has("recoveryTimeout") else None
    return requeuing.build(
        PodsReadyTimeouts,
        timeout=read_duration(ready, "timeout", 300 if is_v1beta1 else usual.timeout),
        recovery_timeout=recovery,
        backoff_base=requeuing.integer("backoffBaseSeconds", usual.backoff_base),
        backoff_max=requeuing.integer("backoffMaxSeconds", usual.backoff_max),
        backoff_limit=requeuing.integer("backoffLimitCount", None),
        requeue_at_eviction=requeuing.text("timestamp", "") != "Creation",
        renames={
            "backoff_base": "backoffBaseSeconds",
            "backoff_max": "backoffMaxSeconds",
            "backoff_limit": "backoffLimitCount",
        },
    )
