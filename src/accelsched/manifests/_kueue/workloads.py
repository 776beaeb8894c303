"""Kueue's Workload: what it asks for, and the quota that the cluster has given it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args

import attrs

from accelsched._checks import shown
from accelsched._frozen import EMPTY
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import Gang
from accelsched.manifests._documents import Object
from accelsched.manifests._kinds.pod import is_pod
from accelsched.manifests._kinds.record import is_elastic
from accelsched.manifests._kueue.configuration import Configuration
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.deadlines import read_time_limit, read_timers
from accelsched.manifests._kueue.observed import (
    GATED_BY,
    SKIMMED,
    Observed,
    finished,
    with_quota,
    without_quota,
)
from accelsched.manifests._kueue.pod_sets import read_assignment, read_pod_sets
from accelsched.manifests._reading.common_fields import IS_GROUP, KUEUE, MAX_POD_SETS, annotation
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, holding, is_false, keys, reference
from accelsched.manifests._reading.spelling import hint, is_near_any
from accelsched.quota import Reservation, Workload
from accelsched.quota._internal import CheckState

_BATCH = 256
_REPLACES = f"{KUEUE}workload-slice-replacement-for"
_SPEC = keys("active maximumExecutionTimeSeconds podSets priority queueName")
_SPEC_V1BETA2 = _SPEC | keys("priorityClassRef preemptionGates")
_SPEC_V1BETA1 = _SPEC | keys("priorityClassName priorityClassSource")
_STATUS = keys("admission admissionChecks conditions reclaimablePods")
_CONDITIONS = keys("QuotaReserved Admitted Finished Evicted Requeued PodsReady WaitingForReplacementPods")
_IN_USE = f"{KUEUE}resource-in-use"
_CHECK_STATES = get_args(CheckState)
_WORKLOAD_PATHS = {"gang.groups": "spec.podSets", "reclaimable": "status.reclaimablePods"}


def read_workloads(
    sources: Sequence[Object],
    context: JobContext,
    configuration: Configuration,
    *,
    skim_finished: bool = False,
) -> Iterator[tuple[Object, Observed | None, list[Fault]]]:
    """Read each Workload. With a fault, the result may be None.

    Its faults come with it, and are not noted in the reading. A batch of Workloads goes through one step
    at a time, since a processor runs a short loop about a fifth faster than a long one.

    Args:
        skim_finished: Read only the status of one that a cluster has stored and that has finished.
    """
    for start in range(0, len(sources), _BATCH):
        readers = [_Reader(each, context, configuration) for each in sources[start : start + _BATCH]]
        _take_step(_Reader.read_status, readers)
        unread = [each for each in readers if not (skim_finished and each.is_history)]
        _take_step(_Reader.read_spec, unread)
        _take_step(_Reader.make_workload, unread)
        _take_step(_Reader.observe, readers)
        for each in readers:
            yield each.source, each.observed, each.faults


def _take_step(step: Callable[["_Reader"], None], readers: Sequence["_Reader"]) -> None:
    faults = readers[0].source.manifest.reading.faults if readers else []
    before = len(faults)
    for each in readers:
        step(each)
        if len(faults) > before:
            each.faults += faults[before:]
            del faults[before:]


class _Reader:
    """One Workload, read in four steps.

    Attributes:
        found: Its conditions, by type.
        true: Those of them that hold.
        is_history: Whether a cluster has stored it and it has finished. Its admission is then not read, since
            it holds no quota and nobody can have mistyped it.
    """

    __slots__ = (
        "configuration", "context", "faults", "found", "is_history", "observed", "sets", "source", "spec",
        "status", "true", "workload",
    )  # fmt: skip

    def __init__(self, source: Object, context: JobContext, configuration: Configuration) -> None:
        self.source, self.context, self.configuration = source, context, configuration
        self.faults: list[Fault] = []
        self.workload: Workload | None = SKIMMED
        self.observed: Observed | None = None

    def read_status(self) -> None:
        self.status = self.source.manifest.child("status").no_typos(_STATUS)
        self.found = _read_conditions(self.status)
        self.true = holding(self.found)
        self.is_history = "Finished" in self.true and self.source.metadata.has("resourceVersion")

    def read_spec(self) -> None:
        source = self.source
        self.spec = spec = source.manifest.child("spec")
        spec.only(_SPEC_V1BETA1 if source.is_v1beta1 else _SPEC_V1BETA2)
        self.sets = read_pod_sets(spec, source.namespace, self.context)
        if spec.data.get("priorityClassRef") is not None or spec.data.get("priorityClassName"):
            spec.require("priority")

    def make_workload(self) -> None:
        source, spec, status, sets = self.source, self.spec, self.status, self.sets
        metadata, found, true = source.metadata, self.found, self.true
        reclaimable = _read_reclaimable(status) if "reclaimablePods" in status.data else EMPTY
        is_active = spec.boolean("active", True)
        try:
            self.workload = Workload(
                source.name,
                sets.gang,
                reference(spec, "queueName"),
                namespace=source.namespace,
                priority=spec.integer("priority", 0),
                created=metadata.timestamp("creationTimestamp", None),
                uid=metadata.text("uid", ""),
                requeued=_requeued(true["Evicted"], self.configuration) if "Evicted" in true else None,
                reclaimable=reclaimable,
                checks=_read_checks(status) if "admissionChecks" in status.data else EMPTY,
                active=is_active,
                backoff="Requeued" in found and is_false(found["Requeued"]),
                time_limit=read_time_limit(spec),
                timers=read_timers(status, found, true.get("QuotaReserved") if is_active else None),
                violations=sets.violations,
                replaces=annotation(source.manifest, _REPLACES),
                terminating="deletionTimestamp" in metadata.data and _is_kept(metadata),
                returns=not _is_of_one_pod(source),
                unmodelled=self._with_gates(bool(reclaimable))
                if self.configuration.gates
                else sets.unmodelled,
                gaps=sets.gaps,
                unusable_claims=sets.unusable_claims,
            )
        except InvalidInputError as error:
            self.workload = SKIMMED if self.is_history else None
            source.manifest.report_refusal(error, _WORKLOAD_PATHS)

    def _with_gates(self, has_reclaimable: bool) -> list[str]:
        """What is not modelled of its pod sets, and the changed feature gates that bear on it."""
        gates = self.configuration.gates
        unmodelled = [*self.sets.unmodelled, *gates_on(self.source, self.sets.gang, self.configuration)]
        unmodelled += gates.get("reclaimable", ()) if has_reclaimable else ()
        for scope in ("concurrent", "preemption-gates") if self.spec.data.get("preemptionGates") else ():
            unmodelled += gates.get(scope, ())
        return unmodelled

    def observe(self) -> None:
        source, workload, true, reservation = self.source, self.workload, self.true, None
        if "QuotaReserved" in true and not self.is_history:
            reservation = _read_reservation(self.status, true, workload or _substitute(self.sets.gang))
        if workload is None:
            return
        if "Finished" in true:
            self.observed = finished(source, workload, true["Finished"])
        elif reservation is not None and workload.active:
            self.observed = with_quota(source, reservation, self.status, self.found)
        else:
            self.observed = without_quota(
                source, workload, self.found, self.sets.assumptions, self.configuration
            )


def _substitute(gang: Gang) -> Workload:
    """What stands for a Workload with a fault, so that its admission is checked as well."""
    return Workload("", Gang(attrs.evolve(group, min_count=None) for group in gang.groups), "")


def _is_of_one_pod(workload: Object) -> bool:
    owners = workload.owners()
    return len(owners) == 1 and is_pod(owners[0].text("kind", "")) and workload.marked(IS_GROUP) != "true"


def _is_kept(metadata: Fields) -> bool:
    """Whether an object is being deleted, and a finalizer other than Kueue's own holds that up."""
    return metadata.has("deletionTimestamp") and any(each != _IN_USE for each in metadata.texts("finalizers"))


def _read_conditions(status: Fields) -> dict[str, Fields]:
    found = conditions(status)
    if not _CONDITIONS.issuperset(found):
        for kind, each in found.items():
            if kind not in _CONDITIONS and (not kind or is_near_any(kind[:80], _CONDITIONS)):
                cause = f"Kueue has no condition {shown(kind)}{hint(kind[:80], _CONDITIONS)}"
                each.require("type").fault("type", "not-supported", cause)
    return found


def _read_reclaimable(status: Fields) -> Mapping[str, int]:
    return {
        each.require("name", "count").text("name", ""): each.integer("count", 0)
        for each in status.children("reclaimablePods")
    }


def _read_checks(status: Fields) -> Mapping[str, Any]:
    return {
        each.require("name", "state").text("name", ""): each.choice("state", _CHECK_STATES, "Pending")
        for each in status.children("admissionChecks")
    }


def _requeued(evicted: Fields, configuration: Configuration) -> float | None:
    """The time of an eviction that sends the Workload to the back of its queue."""
    reason = evicted.text("reason", "")
    to_the_back = reason == "AdmissionCheck" or (
        reason == "PodsReadyTimeout" and configuration.requeue_at_eviction
    )
    return evicted.timestamp("lastTransitionTime", None) if to_the_back else None


def gates_on(source: Object, gang: Gang, configuration: Configuration) -> list[str]:
    """The changed feature gates that bear on this job or Workload."""
    if not configuration.gates:
        return []
    uses = {
        "min-count": any(group.min_count is not None for group in gang.groups),
        "boost": source.marked(f"{KUEUE}priority-boost"),
        "gated": source.marked(GATED_BY),
        "elastic": is_elastic(source.manifest),
    }
    return [gate for scope, gates in configuration.gates.items() if uses.get(scope) for gate in gates]


def _read_reservation(status: Fields, true: Mapping[str, Fields], workload: Workload) -> Reservation | None:
    admission = status.child("admission")
    if not admission:
        status.require("admission")
        return None
    try:
        return Reservation(
            workload,
            read_assignment(admission, workload.gang),
            since=true["QuotaReserved"].timestamp("lastTransitionTime", 0.0),
            admitted="Admitted" in true,
            pods_ready="PodsReady" in true,
            evicted="Evicted" in true,
        )
    except InvalidInputError as error:
        admission.report_refusal(error, _ASSIGNMENT_PATHS)
        return None


_ASSIGNMENT_PATHS = {
    "assignment.groups": "podSetAssignments",
    **{f"assignment.groups[{i}].usage": f"podSetAssignments[{i}].resourceUsage" for i in range(MAX_POD_SETS)},
}
