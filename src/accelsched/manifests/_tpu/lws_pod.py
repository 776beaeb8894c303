"""One Pod of a LeaderWorkerSet, and the TPU variables that its webhook adds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from accelsched._checks import MAX_COUNT, shown
from accelsched._frozen import EMPTY
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._kinds.lws import LWS, WORKER_INDEX
from accelsched.manifests._reading.common_fields import parse_integer, required_child
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._reading.walk import plain_copy
from accelsched.manifests._tpu.containers import (
    Env,
    Processes,
    TpuContainer,
    is_preset,
    pod_chips,
    read_processes,
    read_tpu_containers,
)
from accelsched.tpu import WorkerGroup
from accelsched.tpu._internal import LWS_FIRST_PORT, check_size, check_subgroup_size

_SIZE = f"{LWS}size"
_SUBGROUP_SIZE = f"{LWS}subgroup-size"
_SUBGROUP_INDEX = f"{LWS}subgroup-index"
_POLICY = f"{LWS}subgroup-policy-type"
_LEADER_HAS_TPUS = f"{LWS}leader-requests-tpus"
_WORKER_NAME = re.compile(r"(.+)-(0|[1-9][0-9]{0,9})")


def requested_tpus(pod: Mapping[str, Any]) -> int:
    """How many chips a Pod, a pod template or a pod's `spec` asks for; 0 if none.

    A container asks for its limit or, if that is zero or absent, its request.

    >>> requested_tpus({"containers": [{"resources": {"limits": {"google.com/tpu": "4"}}}]})
    4
    """
    reading = Reading()
    opened = reading.open(pod)
    spec = (opened.child("spec") or opened).require("containers")
    chips = pod_chips(spec, read_tpu_containers(spec))
    reading.finish()
    return chips


def leader_tpu_annotations(leader: Mapping[str, Any]) -> dict[str, str]:
    """The annotations that tell workers whether their leader, a Pod, template or `spec`, has TPUs."""
    return {_LEADER_HAS_TPUS: "true"} if requested_tpus(leader) else {}


def tpu_env(pod: Mapping[str, Any], size: int | None = None) -> Mapping[str, Mapping[str, str]]:
    """The variables that `with_tpu_env` adds, by container. Those that gain none are left out."""
    return _read_gains(pod, size)[1]


def with_tpu_env(pod: Mapping[str, Any], size: int | None = None) -> dict[str, Any]:
    """A deep copy of a LeaderWorkerSet's Pod, with the TPU variables after each container's own.

    Nothing is added to a pod that has no TPUs, belongs to no LeaderWorkerSet, or sets `TPU_WORKER_ID`
    or `TPU_WORKER_HOSTNAMES` in its first TPU container. So a second call changes nothing.

    Args:
        pod: The Pod, with its name, subdomain and index labels set.
        size: The pods in its group, the leader included. The default is the pod's `size` annotation.

    Raises:
        InvalidInputError: If a field is malformed, or the pod's name, labels and size disagree.
    """
    containers, gains = _read_gains(pod, size)
    copy: dict[str, Any] = plain_copy(pod)
    for each in containers:
        if each.name in gains:
            container = copy["spec"][each.key][each.position]
            added = [{"name": name, "value": value} for name, value in gains[each.name].items()]
            container["env"] = [*(container.get("env") or ()), *added]
    return copy


def lws_processes(spec: Fields, containers: Sequence[TpuContainer], *, subgroups: bool) -> Processes:
    """The containers to which LeaderWorkerSet gives variables. With sub-groups, that is only the first."""
    if is_preset(containers):
        return Processes()
    return read_processes(spec, containers[:1] if subgroups else containers, LWS_FIRST_PORT)


def group_env(group: WorkerGroup, index: int, processes: Processes) -> Env:
    """What the containers of one pod of a group gain."""
    return processes.env(lambda process: group.env(index, ports=processes.ports, process=process))


def _read_gains(data: object, size: int | None) -> tuple[Sequence[TpuContainer], Env]:
    reading = Reading()
    fields = reading.open(data)
    spec = required_child(fields, "spec")
    containers = read_tpu_containers(spec)
    reading.finish()
    if not containers or is_preset(containers):
        return (), EMPTY
    pod = _Identity(fields, spec)
    processes = lws_processes(spec, containers, subgroups=_SUBGROUP_SIZE in pod.annotations)
    reading.finish()
    if size is None and not pod.is_member:
        return (), EMPTY
    return containers[: len(processes.names)], group_env(*pod.locate(size), processes)


class _Identity:
    """What a Pod says of its place in a group. Each check relies on those before it, so a fault raises."""

    def __init__(self, pod: Fields, spec: Fields) -> None:
        metadata = pod.child("metadata")
        self._pod = pod
        self._name = metadata.text("name", "")
        self._subdomain = spec.text("subdomain", "")
        self.labels = metadata.string_map("labels")
        self.annotations = metadata.string_map("annotations")

    @property
    def is_member(self) -> bool:
        return _SIZE in self.annotations or WORKER_INDEX in self.labels or f"{LWS}name" in self.labels

    def locate(self, size: int | None) -> tuple[WorkerGroup, int]:
        """The pod's group, and its index there."""
        size = self._size(size)
        if not self._subdomain:
            self._fail("spec.subdomain", "no-subdomain", "is needed to make the host names")
        leader, index = self._leader_and_index(size)
        part = self._subgroup_size(size, index)
        excluded = part is not None and self.annotations.get(_POLICY) == "LeaderExcluded"
        has_tpus = not index or (self.annotations.get(_LEADER_HAS_TPUS) == "true" and not excluded)
        group = WorkerGroup(leader, self._subdomain, size, subgroup_size=part, leader_has_tpus=has_tpus)
        if excluded and not index:
            cause = "under LeaderExcluded the leader is in no sub-group, so it cannot have TPUs"
            self._fail(f"metadata.labels[{_SUBGROUP_INDEX}]", "bad-subgroup-index", cause)
        if part is not None:
            self._expect_label(_SUBGROUP_INDEX, group.subgroup(index), "bad-subgroup-index")
        return group, index

    def _fail(self, path: str, code: str, message: str) -> NoReturn:
        raise InvalidInputError(Fault(code, message, path, self._pod.source))

    def _refuse(self, path: str, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self._fail(path, fault.code, fault.message)

    def _number(self, key: str) -> Any:
        """An annotation as a number or, for its check to refuse, as it is."""
        text = self.annotations[key]
        number = parse_integer(text)
        return text if number is None else number

    def _size(self, given: int | None) -> int:
        path = f"metadata.annotations[{_SIZE}]" if given is None else "size"
        if given is None and _SIZE not in self.annotations:
            self._fail(path, "bad-size", "is required, unless the size is passed")
        size: int = self._number(_SIZE) if given is None else given
        self._refuse(path, check_size(size))
        return size

    def _leader_and_index(self, size: int) -> tuple[str, int]:
        if self.labels.get(WORKER_INDEX) == "0" and self._name:
            return self._name, 0
        parts = _WORKER_NAME.fullmatch(self._name)
        if parts is None or int(parts[2]) > MAX_COUNT:
            cause = f"{shown(self._name)} is not the leader's name, '-', and the worker's index"
            self._fail("metadata.name", "bad-pod-name", cause)
        if not 0 < int(parts[2]) < size:
            cause = f"a group of {size} has no worker {parts[2]}; its leader has the label {WORKER_INDEX}=0"
            self._fail("metadata.name", "bad-worker-index", cause)
        return parts[1], int(parts[2])

    def _subgroup_size(self, size: int, index: int) -> int | None:
        if _SUBGROUP_SIZE not in self.annotations:
            return None
        self._expect_label(WORKER_INDEX, index, "bad-worker-index")
        part: int = self._number(_SUBGROUP_SIZE)
        self._refuse(f"metadata.annotations[{_SUBGROUP_SIZE}]", check_subgroup_size(part, size))
        return part

    def _expect_label(self, key: str, wanted: int | None, code: str) -> None:
        if parse_integer(self.labels.get(key, "")) != wanted:
            found = shown(self.labels[key]) if key in self.labels else "absent"
            self._fail(f"metadata.labels[{key}]", code, f"must be {wanted} for this pod, but is {found}")
