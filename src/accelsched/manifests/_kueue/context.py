"""The objects around a job that decide its queue, its priority and the size of its pods."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, Literal, TypeAlias

import attrs

from accelsched._checks import check_choice, shown
from accelsched.errors import Fault
from accelsched.gang import PodShape
from accelsched.manifests._kueue import claims
from accelsched.manifests._pods.spec import Pod, read_tolerations
from accelsched.manifests._reading.common_fields import QUEUE_LABEL
from accelsched.manifests._reading.complete import Completeness
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.known_kinds import group_of
from accelsched.manifests._reading.schema import keys, read_namespace_name
from accelsched.quota import Obstacle
from accelsched.resources import Container, PodResources
from accelsched.resources._internal import Bounds, LimitRange

_MAX_ORDERS = 16
_AMOUNTS = ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio")
_ITEM = frozenset({"type", *_AMOUNTS})


def _read_limit_range(manifest: Fields) -> LimitRange:
    """Read a LimitRange, with the defaults that the API server gives it."""
    items = manifest.child("spec").only(keys("limits")).children("limits")
    return reduce(LimitRange.merged, map(_read_limit_item, items), LimitRange())


def _read_limit_item(item: Fields) -> LimitRange:
    kind = item.only(_ITEM).require("type").text("type", "")
    if "/" not in kind:
        item.report(check_choice(kind, ("Container", "Pod", "PersistentVolumeClaim"), "type"))
    maps = [item.resource_map(key) for key in _AMOUNTS]
    for key, amounts in zip(_AMOUNTS, maps, strict=True):
        if item.build(Container, amounts, renames={"requests": key}) is None:
            return LimitRange()
    if kind == "Container":
        return LimitRange(container=Bounds(*maps).with_api_defaults())
    return LimitRange(pod=Bounds(*maps)) if kind == "Pod" else LimitRange()


PriorityKind: TypeAlias = Literal["PriorityClass", "WorkloadPriorityClass"]

_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


@attrs.frozen
class PriorityClassRef:
    """The class that a priority comes from."""

    kind: PriorityKind
    name: str


@attrs.frozen
class AdjustedPod:
    """A pod as Kueue counts it.

    Attributes:
        violations: The LimitRange bounds that it breaks, with paths that start at its template.
        assumptions: What had to be assumed because an object is absent.
        gaps: Its RuntimeClass, if that may exist outside the input, and a default that is left to chance.
    """

    shape: PodShape
    violations: tuple[Fault, ...] = ()
    assumptions: tuple[str, ...] = ()
    gaps: tuple[Obstacle, ...] = ()


def _read_priority(manifest: Fields) -> tuple[int, bool]:
    manifest.no_typos(keys("value globalDefault"))
    return manifest.require("value").integer("value", 0), manifest.boolean("globalDefault", False)


def _read_runtime_class(manifest: Fields) -> PodShape:
    """What a RuntimeClass adds to a pod."""
    overhead = manifest.no_typos(keys("overhead scheduling")).child("overhead").only(frozenset({"podFixed"}))
    pod = overhead.build(
        PodResources, overhead=overhead.resource_map("podFixed"), renames={"overhead": "podFixed"}
    )
    scheduling = manifest.child("scheduling").only(keys("nodeSelector tolerations"))
    selector, tolerations = scheduling.string_map("nodeSelector"), read_tolerations(scheduling)
    return PodShape(pod or PodResources(), node_selector=selector, tolerations=tolerations)


CONTEXT_KINDS: dict[tuple[str, str], Callable[[Fields], Any]] = {
    ("scheduling.k8s.io", "PriorityClass"): _read_priority,
    ("kueue.x-k8s.io", "WorkloadPriorityClass"): _read_priority,
    ("node.k8s.io", "RuntimeClass"): _read_runtime_class,
    ("resource.k8s.io", "DeviceClass"): claims.read_device_class,
    ("resource.k8s.io", "ResourceClaimTemplate"): claims.read_claim_template,
    ("resource.nvidia.com", "ComputeDomain"): claims.read_compute_domain,
    ("", "LimitRange"): _read_limit_range,
    ("kueue.x-k8s.io", "LocalQueue"): lambda manifest: None,
}
"""By API group and kind: what a `JobContext` takes from each object that it reads."""
_NAMESPACED = ("LimitRange", "LocalQueue", "ResourceClaimTemplate", "ComputeDomain")


class JobContext:
    """A cluster's priority classes, RuntimeClasses, LimitRanges, devices and default LocalQueues, read once.

    Args:
        objects: Objects of any kind; all but the `CONTEXT_KINDS` are passed over.
        namespace: The namespace of the objects and jobs that name none.
        complete: The kinds of which an absent object does not exist.
        devices: What Kueue's Configuration says about devices; `None` if that is not known.
    """

    def __init__(
        self,
        objects: Iterable[Fields] = (),
        namespace: str = "default",
        complete: Completeness | None = None,
        devices: claims.DeviceSettings | None = None,
    ) -> None:
        self.complete = complete or Completeness()
        self._namespace = namespace
        found = self._read(objects)
        self._priorities: dict[tuple[str, str], int] = {
            ("PriorityClass", name): value for name, value in _SYSTEM_PRIORITIES.items()
        }
        for kind in ("PriorityClass", "WorkloadPriorityClass"):
            self._priorities |= {(kind, name): value for (_, name), (value, _) in found[kind].items()}
        defaults = [
            (value, name) for (_, name), (value, is_default) in found["PriorityClass"].items() if is_default
        ]
        self.default_priority_class = (
            PriorityClassRef("PriorityClass", min(defaults)[1]) if defaults else None
        )
        self.runtime_classes: dict[str, PodShape] = {
            name: v for (_, name), v in found["RuntimeClass"].items()
        }
        classes = {name: each for (_, name), each in found["DeviceClass"].items()}
        templates, domains = found["ResourceClaimTemplate"], found["ComputeDomain"]
        self.devices = claims.Devices(devices, templates, domains, classes, self.complete.has)
        self._with_default_queue = {space for space, name in found["LocalQueue"] if name == "default"}
        self._each_range: dict[str, list[LimitRange]] = {}
        for (space, _), each in sorted(found["LimitRange"].items()):
            self._each_range.setdefault(space, []).append(each)
        self._ranges = self._merged_ranges(0)
        orders = min(_MAX_ORDERS, max(map(len, self._each_range.values()), default=0))
        self._other_orders = [self._merged_ranges(first) for first in range(1, orders)]
        self._defaulted: dict[Pod, Pod] = {}
        self._adjusted: dict[tuple[Pod, object], AdjustedPod] = {}

    def _merged_ranges(self, first: int) -> dict[str, LimitRange]:
        """Each namespace's LimitRanges as one, in which the defaults of the one at `first` win."""
        return {
            space: reduce(LimitRange.merged, ranges, ranges[first % len(ranges)])
            for space, ranges in self._each_range.items()
        }

    def alternatives(self, namespaces: Iterable[str]) -> Iterator["JobContext"]:
        """Kueue takes LimitRanges in a random order. If that matters, give a context for each outcome."""
        wanted = [each for each in namespaces if each in self._ranges]
        orders = (self._ranges, *self._other_orders)
        distinct = {tuple(ranges[each] for each in wanted): ranges for ranges in orders}
        for ranges in distinct.values() if len(distinct) > 1 else ():
            other = copy.copy(self)
            other._ranges, other._other_orders = ranges, []
            yield other

    def limits_key(self, namespace: str) -> object:
        """Equal wherever `adjust` gives equal results."""
        own = self._ranges.get(namespace)
        is_random = own and any(each[namespace] != own for each in self._other_orders)
        return namespace if is_random else own

    def _read(self, objects: Iterable[Fields]) -> dict[str, dict[tuple[str, str], Any]]:
        """Each kind's objects by namespace and name."""
        found: dict[str, dict[tuple[str, str], Any]] = {kind: {} for _, kind in CONTEXT_KINDS}
        for manifest in objects:
            kind = manifest.text("kind", "")
            if kind not in found:
                continue
            read = CONTEXT_KINDS.get((group_of(manifest.require("apiVersion").text("apiVersion", "")), kind))
            if read is not None:
                name = manifest.child("metadata").require("name").text("name", "")
                space = self.namespace_of(manifest) if kind in _NAMESPACED else ""
                value = read(manifest)
                if found[kind].setdefault((space, name), value) != value:
                    manifest.fault("metadata.name", "duplicate", f"another, different {kind} has this name")
        return found

    def namespace_of(self, manifest: Fields) -> str:
        """An object's namespace."""
        return read_namespace_name(manifest.child("metadata"), self._namespace)

    def queue_of(self, job: Fields) -> str | None:
        """The LocalQueue that a job names, or else its namespace's `default` if there is one."""
        named = job.child("metadata").string_map("labels").get(QUEUE_LABEL)
        return named or ("default" if self.namespace_of(job) in self._with_default_queue else None)

    def priority_of(self, kind: str, name: str) -> int | None:
        """A class's value, or None if there is no such class."""
        return self._priorities.get((kind, name))

    def class_names(self, kind: str) -> list[str]:
        """The names of the priority classes of one kind."""
        return [name for each, name in self._priorities if each == kind]

    def limit_range_of(self, namespace: str) -> LimitRange | None:
        """All of a namespace's LimitRanges as one."""
        return self._ranges.get(namespace)

    def adjust(self, pod: Pod, namespace: str) -> AdjustedPod:
        """Add the RuntimeClass's overhead, and apply the namespace's LimitRanges."""
        key = pod, self.limits_key(namespace)
        adjusted = self._adjusted.get(key)
        if adjusted is None:
            adjusted = self._adjust(pod, self.limit_range_of(namespace))
            others = (self._adjust(pod, each.get(namespace)) for each in self._other_orders)
            if len({(each.shape.requests, bool(each.violations)) for each in (adjusted, *others)}) > 1:
                adjusted = attrs.evolve(
                    adjusted, gaps=(*adjusted.gaps, Obstacle("random-default", namespace))
                )
            self._adjusted[key] = adjusted
        return adjusted

    def as_created(self, pod: Pod, namespace: str) -> AdjustedPod:
        """A real pod. The API server lets limits stand in for requests before it applies any LimitRange."""
        if pod not in self._defaulted:
            shape = attrs.evolve(pod.shape, resources=pod.shape.resources.with_api_defaults())
            self._defaulted[pod] = attrs.evolve(pod, shape=shape)
        return self.adjust(self._defaulted[pod], namespace)

    def _adjust(self, pod: Pod, limit_range: LimitRange | None) -> AdjustedPod:
        resources = pod.shape.resources
        assumptions: tuple[str, ...] = ()
        gaps: tuple[Obstacle, ...] = ()
        if pod.runtime_class and not resources.overhead:
            if runtime := self.runtime_classes.get(pod.runtime_class):
                resources = attrs.evolve(resources, overhead=runtime.resources.overhead)
            else:
                if not self.complete.has("RuntimeClass"):
                    gaps = (Obstacle("runtime-class-absent", pod.runtime_class),)
                assumptions = (
                    f"RuntimeClass {shown(pod.runtime_class)} is absent, and assumed to add no overhead",
                )
        if limit_range:
            resources = limit_range.with_defaults(resources, has_pod_level=pod.has_pod_level)
        shape = (
            pod.shape if resources is pod.shape.resources else attrs.evolve(pod.shape, resources=resources)
        )
        return AdjustedPod(
            shape, tuple(limit_range.violations(resources)) if limit_range else (), assumptions, gaps
        )
