"""The state of a Workload, as its conditions show it: finished, running, held or waiting."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import attrs

from accelsched.gang import Gang
from accelsched.manifests._documents import Object
from accelsched.manifests._kueue.configuration import Configuration
from accelsched.manifests._reading.common_fields import KUEUE
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import is_false, is_true
from accelsched.quota import Obstacle, Reservation, Workload

State: TypeAlias = Literal["new", "waiting", "held", "running", "finished", "unmanaged", "refused", "unknown"]

GATED_BY = f"{KUEUE}admission-gated-by"
SKIMMED = Workload("", Gang(()), "")
"""Stands for what a finished Workload asked for, where that was not read."""

_NO_FLAVORS = ("couldn't assign flavors", "failed to assign flavors")


@attrs.define(eq=False)
class Observed:
    """A Workload and its state.

    Attributes:
        reservation: The quota that it holds, whether it is running or held.
        holds: What it waits for, if it is held.
        message: What Kueue last said about it.
        turned_down: Whether the scheduler has tried it, found it no flavors, and is not preempting for it.
    """

    source: Object
    workload: Workload
    state: State
    reservation: Reservation | None
    holds: tuple[Obstacle, ...]
    message: str
    assumptions: tuple[str, ...]
    turned_down: bool = False


def finished(source: Object, workload: Workload, condition: Fields) -> Observed:
    """The state of a Workload whose condition `Finished` holds."""
    return Observed(source, workload, "finished", None, (), _message(condition), ())


def without_quota(
    source: Object,
    workload: Workload,
    found: Mapping[str, Fields],
    assumptions: tuple[str, ...],
    configuration: Configuration,
) -> Observed:
    """The state of a Workload that holds no quota: waiting in its queue, or held out of it."""
    holds = _holds(source, found, configuration) if workload.active else ()
    refusal = _message(found["QuotaReserved"]) if is_false(found.get("QuotaReserved")) else ""
    # The reason is `Pending` also after an eviction and during a preemption, so only the message tells.
    is_turned_down = refusal.startswith(_NO_FLAVORS) and "Pending the preemption" not in refusal
    state: State = "held" if holds else "waiting"
    message = refusal or (_message(found["Evicted"]) if is_true(found.get("Evicted")) else "")
    return Observed(source, workload, state, None, holds, message, assumptions, is_turned_down)


def with_quota(
    source: Object, reservation: Reservation, status: Fields, found: Mapping[str, Fields]
) -> Observed:
    """The state of a Workload that holds quota: running, or held for a check or a topology assignment."""
    workload = reservation.workload
    message = _message(found.get("Evicted" if reservation.evicted else "QuotaReserved"))
    if reservation.admitted:
        return Observed(source, workload, "running", reservation, (), message, ())
    holds = [
        Obstacle("check-pending" if state == "Pending" else "check-failed", name)
        for name, state in workload.checks.items()
        if state != "Ready"
    ]
    if not holds and any(group.delayed for group in reservation.assignment.groups):
        holds.append(Obstacle("on-hold", "its delayed topology assignment"))
    said = [
        _message(each) for each in status.children("admissionChecks") if each.text("state", "") != "Ready"
    ]
    state: State = "held" if holds else "running"
    return Observed(
        source, workload, state, reservation, tuple(holds), "; ".join(filter(None, said)) or message, ()
    )


def admission_gates(source: Object, configuration: Configuration) -> tuple[Obstacle, ...]:
    """The controllers that must let a job or Workload go before Kueue looks at it."""
    gates = source.metadata.mapping("annotations").get(GATED_BY)
    if not gates or not isinstance(gates, str) or "gated" in configuration.gates:
        return ()
    return tuple(Obstacle("on-hold", f"the admission gate {gate.strip()}") for gate in gates.split(","))


def _holds(source: Object, found: Mapping[str, Fields], configuration: Configuration) -> tuple[Obstacle, ...]:
    """What keeps a Workload that has no quota out of its queue."""
    holds = admission_gates(source, configuration)
    reserved = found.get("QuotaReserved")
    if reserved is not None and is_false(reserved) and reserved.text("reason", "") == "OnHold":
        holds += (Obstacle("on-hold", "its job, which has put it on hold"),)
    if is_true(found.get("WaitingForReplacementPods")):
        holds += (Obstacle("on-hold", "pods of its group that have not been replaced yet"),)
    return holds


def _message(condition: Fields | None) -> str:
    return "" if condition is None else condition.text("message", "")
