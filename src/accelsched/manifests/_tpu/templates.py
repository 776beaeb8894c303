"""The checks on one pod template that every kind of job shares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from accelsched._checks import shown
from accelsched.errors import InvalidInputError
from accelsched.findings import Finding
from accelsched.gang import PodShape
from accelsched.manifests._jobs import read_pod
from accelsched.manifests._kinds.record import Role
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._reading.common_fields import KUEUE, parse_integer
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._tpu.containers import Processes, TpuContainer, pod_chips, read_tpu_containers
from accelsched.manifests._tpu.report import SliceUse, TpuPod, error, warning
from accelsched.tpu import Generation, Slice
from accelsched.tpu._internal import (
    ACCELERATOR_LABEL,
    ADDRESSES,
    MACHINE_LABEL,
    NODE_POOL_LABEL,
    NUM_SLICES,
    PORT,
    RESOURCE,
    TOPOLOGY_LABEL,
    WORKER_ID,
    forms,
)

MAX_LABEL = 63

_JOINED_TOPOLOGY = "cloud.google.com/gke-tpu-slice-topology"
_PLACEMENT = (
    _JOINED_TOPOLOGY,
    f"{KUEUE}podset-required-topology",
    f"{KUEUE}podset-slice-required-topology",
    f"{KUEUE}podset-slice-required-topology-constraints",
)
_MAX_VARIABLE = 2**17
"""Linux's limit on one `NAME=value` with its closing zero, where pages have 4 KiB."""


class Template(NamedTuple):
    """A pod template.

    Attributes:
        slice: What its selectors name, if it asks for chips and they name a valid slice.
        is_placed: Whether it has its own means of keeping each slice's pods together.
    """

    fields: Fields
    spec: Fields
    containers: Sequence[TpuContainer]
    slice: Slice | None
    is_placed: bool


class Check:
    """The check of one job, which gathers the parts of its report."""

    def __init__(self, manifest: Fields, namespace: str, generations: tuple[Generation, ...]) -> None:
        self.findings: list[Finding] = []
        self.slices: list[SliceUse] = []
        self.pods: list[Iterable[TpuPod]] = []
        self.manifest = manifest
        self.namespace = namespace
        self._generations = generations
        self._faults_before = len(manifest.reading.faults)
        self._selects: Fields | None = None
        self._asks = False

    @property
    def is_malformed(self) -> bool:
        """Whether some field could not be read, so that there will be no report."""
        return len(self.manifest.reading.faults) > self._faults_before

    def roles(self) -> Sequence[Role]:
        """The real roles of all the job's replicas, by the reader of its kind, which notes mistyped keys."""
        kind = KINDS_BY_NAME[self.manifest.text("kind", "")]
        shape = kind.real(self.manifest)
        return [attrs.evolve(role, count=role.count * shape.replicas) for role in shape.roles]

    def template(self, fields: Fields) -> Template:
        """Read a template, and check its chips against the slice that it selects."""
        spec, shape = fields.child("spec"), read_pod(Role("", 1, fields), keep_labels=False).shape
        containers = read_tpu_containers(spec)
        annotations = fields.child("metadata").string_map("annotations")
        labels, chips, found = _selected_labels(shape), pod_chips(spec, containers), None
        if ACCELERATOR_LABEL in labels:
            self._selects = self._selects or spec
        if chips:
            self._asks = True
            self.findings += _check_limits(containers)
            if _JOINED_TOPOLOGY in annotations:
                labels[TOPOLOGY_LABEL] = annotations[_JOINED_TOPOLOGY]
            found = self._find_slice(fields, labels, chips, joined=_JOINED_TOPOLOGY in annotations)
        has_affinity = shape.affinity is not None and "podAffinity" in shape.affinity.other
        return Template(
            fields, spec, containers, found, has_affinity or any(map(annotations.get, _PLACEMENT))
        )

    def _find_slice(
        self, fields: Fields, labels: Mapping[str, str], chips: int, *, joined: bool
    ) -> Slice | None:
        if missing := [key for key in (ACCELERATOR_LABEL, TOPOLOGY_LABEL) if key not in labels]:
            cause = "the pod asks for TPUs but names no one slice, so it cannot be checked against one"
            fix = f"select {' and '.join(missing)}, unless a Kueue flavor or a compute class does"
            self.findings.append(warning("no-slice-selector", fields, "spec.nodeSelector", cause, fix))
            return None
        try:
            found = Slice.from_node_selector(labels, generations=self._generations)
        except InvalidInputError as refusal:
            self.findings += _selector_findings(fields, refusal, joined=joined)
            return None
        choices = [found] if MACHINE_LABEL in labels else forms(found)
        found = next((each for each in choices if each.chips_per_host == chips), found)
        if chips != found.chips_per_host:
            sizes = " or ".join(str(each.chips_per_host) for each in choices)
            cause = f"each pod asks for {chips} of {RESOURCE}, but a host of a {found} has {sizes}"
            fix = f"ask for {sizes} in all: a pod takes every chip of its host"
            self.findings.append(error("chips-per-pod", fields, "spec.containers", cause, fix))
        return found

    def finish(self) -> None:
        """Check what only the whole job shows. A leader may well select TPU nodes and ask for no chips."""
        if self._selects and not self._asks:
            cause = "the job selects TPU nodes, but no container asks for chips"
            fix = f"set resources.limits[{RESOURCE}] on the container that uses them"
            self.findings.append(warning("no-chips", self._selects, "containers", cause, fix))


def _selected_labels(shape: PodShape) -> dict[str, str]:
    """The node selector, and each label that every term of the required affinity pins to one value."""
    pinned = [
        {
            (each.key, each.values[0])
            for each in term.match_expressions
            if (each.operator, len(each.values)) == ("In", 1)
        }
        for term in (shape.affinity.node_terms if shape.affinity else ())
    ]
    return dict(sorted(set.intersection(*pinned)) if pinned else ()) | dict(shape.node_selector)


def _selector_findings(fields: Fields, refusal: InvalidInputError, *, joined: bool) -> Iterator[Finding]:
    for fault in refusal.faults:
        path = f"spec.nodeSelector{fault.path}"
        if joined and TOPOLOGY_LABEL in path:
            path = f"metadata.annotations[{_JOINED_TOPOLOGY}]"
        if fault.code == "unknown-generation":
            fix = "correct the label or, for newer hardware, pass a Generation that describes it"
            yield warning("unknown-accelerator", fields, path, fault.message, fix)
        else:
            fix = f"use {' or '.join(fault.nearest) or 'the label that the nodes have'}"
            yield error("invalid-slice", fields, path, fault.message, fix)


def _check_limits(containers: Sequence[TpuContainer]) -> Iterator[Finding]:
    for each in containers:
        if each.limit is None or each.request not in (None, each.limit) or each.limit.milli % 1000:
            cause = f"Kubernetes takes {RESOURCE} only as a whole limit, and a request only if it is equal"
            fix = f"set the limit to {each.chips}, and the request to the same or not at all"
            yield error("tpu-limit", each.fields, "resources", cause, fix)


def _is_port(text: str) -> bool:
    return text.isdigit() and 0 < (parse_integer(text) or 0) < 2**16


def without_secrets(processes: Processes) -> Processes:
    """Put a stand-in for each own port that is no number: a report repeats no other value of a variable."""
    ports = tuple(port if not port or _is_port(port) else f"$({PORT})" for port in processes.ports)
    return attrs.evolve(processes, ports=ports)


def check_processes(template: Template, processes: Processes) -> Iterator[Finding]:
    """Check the containers that are given variables."""
    containers = [each for each in template.containers if each.name in processes.names]
    for index, (each, port) in enumerate(zip(containers, processes.ports, strict=False)):
        own = each.variables.get(PORT, each.fields)
        if not _is_port(port):
            cause = f"{PORT} is not a plain port number, so {ADDRESSES} may be wrong"
            yield warning("bad-port", own, "", cause, "give it as a value from 1 to 65535, or leave it out")
        elif port in processes.ports[:index]:
            cause = (
                f"{shown(each.name)} has the port of {shown(processes.names[processes.ports.index(port)])}"
            )
            yield warning("port-clash", own, "", cause, f"give each TPU container its own {PORT}")
        if each.key == "initContainers" and not each.is_sidecar and len(containers) > 1:
            cause = "this init container counts as a process, though it ends before the others start"
            yield warning("tpu-init-container", each.fields, "", cause, f"remove its {RESOURCE}")


def check_fixed_id(template: Template) -> Iterator[Finding]:
    """Check a template from which several hosts of one slice may be made."""
    for each in template.containers if template.slice and template.slice.hosts > 1 else ():
        if parse_integer(each.value(WORKER_ID) or "") is not None:
            cause = f"{WORKER_ID} is a fixed number, so every host gets the same id"
            fix = "remove it, or take it from the pod's index label with valueFrom"
            yield warning("fixed-worker-id", each.variables[WORKER_ID], "", cause, fix)


def check_slice_count(template: Template, count: int) -> Iterator[Finding]:
    """Check a number of slices that the template states itself."""
    for each in template.containers:
        if parse_integer(each.value(NUM_SLICES) or "") not in (None, count):
            cause = f"{NUM_SLICES} differs from the number of replicas, {count}"
            fix = "make them equal, unless other pods run the remaining slices"
            yield warning("slice-count", each.variables[NUM_SLICES], "", cause, fix)


def check_pod_count(tpu: Slice, pods: int, owner: Fields, key: str, wanted: int) -> Iterator[Finding]:
    """Check the pods that are to share one slice. `wanted` is the value of `key` that would be right."""
    if pods != tpu.hosts:
        cause = (
            f"a {tpu} with {tpu.chips_per_host} chips a host takes {tpu.hosts} TPU pod{'s' * (tpu.hosts > 1)}"
        )
        fix = f"set {key} to {wanted}, or select another topology"
        yield error("pod-count", owner, key, f"{cause}, not {pods}", fix)


def check_length(name: str, what: str, owner: Fields, path: str) -> Iterator[Finding]:
    """Check the longest name of some sort that a job will make."""
    if len(name) > MAX_LABEL:
        cause = f"{what} {shown(name)} has {len(name)} characters, where Kubernetes allows {MAX_LABEL}"
        yield error("name-too-long", owner, path, cause, f"shorten the name by {len(name) - MAX_LABEL}")


def check_host_list(addresses: str, owner: Fields) -> Iterator[Finding]:
    """Check the longest list of addresses that a job's containers get."""
    if len(f"{ADDRESSES}={addresses}") >= _MAX_VARIABLE:
        yield host_list_too_long(owner)


def host_list_too_long(owner: Fields) -> Finding:
    """The finding for a list with which no container can start."""
    cause = f"{ADDRESSES} would be longer than the 128 KiB that Linux lets a variable hold"
    return error("host-list-too-long", owner, "metadata.name", cause, "shorten the names, or use fewer hosts")


def unplaced(owner: Fields, key: str, count: int) -> Finding:
    """The finding for several slices whose pods may be mixed."""
    cause = f"nothing keeps the pods of each of the {count} slices in one node pool"
    fix = f"add the annotation {key}: {NODE_POOL_LABEL}"
    return warning("no-exclusive-placement", owner, "metadata.annotations", cause, fix)
