"""Dynamic Resource Allocation: what Kueue charges for a pod's devices, or why it never queues the job."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import attrs

from accelsched._checks import check_qualified_name, check_unique, shown
from accelsched.gang import Gang, PodShape
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.common_fields import read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import check_size, keys, sized
from accelsched.quota import Obstacle
from accelsched.quota._internal import DEVICE_COUNTERS, DEVICE_SELECTORS

T = TypeVar("T")

CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
"""NVIDIA's driver makes a template for each ComputeDomain, which asks for one device of this class."""

_EXACTLY = keys("deviceClassName selectors allocationMode count adminAccess tolerations capacity")


class DeviceRequest(NamedTuple):
    """One request of a ResourceClaimTemplate. `unsupported` is what Kueue cannot count about it, if any."""

    device_class: str
    number: int = 1
    has_selectors: bool = False
    unsupported: str = ""


@attrs.frozen
class DeviceClass:
    """The extended resource that a class backs, if any. Of several that back one, the newest counts."""

    resource: str
    created: float = attrs.field(eq=False)


class ClassMapping(NamedTuple):
    """The quota to which a class is charged, and whether that is by counters and not by count."""

    name: str
    has_sources: bool


class DeviceSettings(NamedTuple):
    """What Kueue's Configuration says about devices.

    Attributes:
        mappings: By device class.
        counts_claims, counts_extended, rejects_uncounted: The feature gates `KueueDRAIntegration`,
            `KueueDRAIntegrationExtendedResource` and `KueueDRARejectWorkloadsWhenDRADisabled`.
    """

    mappings: Mapping[str, ClassMapping] = {}
    counts_claims: bool = True
    counts_extended: bool = True
    rejects_uncounted: bool = True


def read_device_settings(resources: Fields, gates: Fields) -> DeviceSettings:
    """Read `deviceClassMappings`, with a fault for whatever would keep Kueue from starting."""
    mappings: dict[str, ClassMapping] = {}
    names = []
    for index, each in enumerate(sized(resources, "deviceClassMappings", 0, 16)):
        each.only(keys("name deviceClassNames sources")).require("name", "deviceClassNames")
        check_size(each, "deviceClassNames", 1, 8)
        mapping = ClassMapping(each.text("name", ""), bool(each.items("sources")))
        each.report(check_qualified_name(mapping.name, "name"))
        names.append((mapping.name, f"deviceClassMappings[{index}].name"))
        for at, name in enumerate(each.texts("deviceClassNames")):
            each.report(check_qualified_name(name, path := f"deviceClassNames[{at}]"))
            if name in mappings and not (mapping.has_sources and mappings[name].has_sources):
                each.fault(path, "duplicate", f"{shown(name)} is mapped already, so Kueue does not start")
            mappings.setdefault(name, mapping)
    resources.report(check_unique(names))
    switches = "Integration", "IntegrationExtendedResource", "RejectWorkloadsWhenDRADisabled"
    return DeviceSettings(mappings, *(gates.boolean(f"KueueDRA{each}", True) for each in switches))


def read_claim_template(manifest: Fields) -> tuple[DeviceRequest, ...]:
    """Read the requests of a ResourceClaimTemplate."""
    spec = manifest.child("spec").no_typos(keys("metadata spec"))
    claim = spec.require("spec").child("spec").no_typos(keys("devices"))
    devices = claim.child("devices").no_typos(keys("requests constraints config"))
    is_flat = manifest.text("apiVersion", "").endswith(("/v1beta1", "/v1alpha3"))
    return tuple(_read_request(each, is_flat) for each in devices.children("requests"))


def _read_request(request: Fields, is_flat: bool) -> DeviceRequest:
    """Before v1beta2, the fields of `exactly` were in the request itself."""
    request.no_typos(keys("name firstAvailable") | (_EXACTLY if is_flat else keys("exactly")))
    if request.items("firstAvailable"):
        return DeviceRequest("", unsupported="firstAvailable")
    exactly = request if is_flat else request.require("exactly").child("exactly").no_typos(_EXACTLY)
    unsupported = "adminAccess" if exactly.boolean("adminAccess", False) else ""
    if exactly.choice("allocationMode", ("ExactCount", "All"), None) == "All":
        unsupported = "allocationMode: All"
    name = exactly.require("deviceClassName").text("deviceClassName", "")
    return DeviceRequest(
        name, read_count(exactly, "count") or 1, bool(exactly.items("selectors")), unsupported
    )


def read_compute_domain(manifest: Fields) -> str:
    """The name of the template that NVIDIA's driver makes for a ComputeDomain, in the same namespace."""
    channel = manifest.child("spec").no_typos(keys("numNodes channel")).child("channel")
    template = channel.no_typos(keys("resourceClaimTemplate allocationMode")).child("resourceClaimTemplate")
    return template.no_typos(keys("name")).text("name", "")


def read_device_class(manifest: Fields) -> DeviceClass:
    """Read a DeviceClass. One that has not been created yet is the newest."""
    spec = manifest.child("spec").no_typos(keys("selectors config extendedResourceName"))
    created = manifest.child("metadata").timestamp("creationTimestamp", math.inf)
    return DeviceClass(spec.text("extendedResourceName", ""), created)


class Charged(NamedTuple):
    """A gang with its devices, and the fields of its `quota.Workload` that follow from them."""

    gang: Gang
    unusable_claims: tuple[Obstacle, ...] = ()
    unmodelled: tuple[str, ...] = ()
    gaps: tuple[Obstacle, ...] = ()


class Devices:
    """A cluster's device classes and claim templates.

    Args:
        settings: `None` if Kueue's Configuration exists but is not in the input.
        templates, domains: By namespace and name, what `read_claim_template` and `read_compute_domain` gave.
        has_all: Whether the input has every object of a kind, in a namespace.
    """

    def __init__(
        self,
        settings: DeviceSettings | None,
        templates: Mapping[tuple[str, str], tuple[DeviceRequest, ...]],
        domains: Mapping[tuple[str, str], str],
        classes: Mapping[str, DeviceClass],
        has_all: Callable[[str, str], bool],
    ) -> None:
        self._settings, self._has_all = settings or DeviceSettings(), has_all
        self._absent_settings = (
            "Kueue's Configuration, with its deviceClassMappings," if settings is None else ""
        )
        made = {(space, name): (DeviceRequest(CHANNEL_CLASS),) for (space, _), name in domains.items()}
        self._templates = {**made, **templates}
        self._charged: dict[object, Charged] = {}
        self._backing: dict[str, str] = {}
        self._absent_classes: list[str] = []
        if self._settings.counts_claims and self._settings.counts_extended:
            for name in sorted(classes, key=lambda name: (-classes[name].created, name)):
                if classes[name].resource:
                    self._backing.setdefault(classes[name].resource, name)
            if not has_all("DeviceClass", ""):
                self._absent_classes = sorted(self._settings.mappings.keys() - {*classes, CHANNEL_CLASS})

    def may_charge(self, pods: Sequence[Pod]) -> bool:
        """Whether `charge` could find anything in these pods."""
        for pod in pods:
            if pod.claims:
                return True
        return bool(self._backing or self._absent_classes)

    def charge(self, gang: Gang, pods: Sequence[Pod], namespace: str) -> Charged:
        """Add the devices to a gang. `pods` are its groups' templates, before any LimitRange."""
        if not self.may_charge(pods) or len(pods) != len(gang.groups):
            return Charged(gang)
        key = gang, tuple(pods), namespace
        if key not in self._charged:
            self._charged[key] = self._charge(gang, pods, namespace)
        return self._charged[key]

    def _charge(self, gang: Gang, pods: Sequence[Pod], namespace: str) -> Charged:
        if not self._settings.counts_claims:
            off = Obstacle("claim-unsupported", "claims while the gate KueueDRAIntegration is off", "it")
            return Charged(gang, (off,) if self._settings.rejects_uncounted else ())
        written = {name for pod in pods for name in _requested(pod.shape)}
        notes, has_claims = _Notes(), any(pod.claims for pod in pods)
        if has_claims or any("/" in name for name in written):
            notes.gaps += self._classes_that_may_back(gang)
        if has_claims or not written.isdisjoint(self._backing):
            groups = []
            for group, pod in zip(gang.groups, pods, strict=True):
                claims = self._claims(group.name, pod, namespace, notes)
                shape = attrs.evolve(
                    group.pod, claims=claims, backed=self._backed(group.name, group.pod, notes)
                )
                groups.append(attrs.evolve(group, pod=shape))
            gang = attrs.evolve(gang, groups=groups)
        if notes.faults:
            return Charged(gang, _distinct(notes.faults))
        return Charged(gang, _distinct(notes.likely), _distinct(notes.unmodelled), _distinct(notes.gaps))

    def _classes_that_may_back(self, gang: Gang) -> list[Obstacle]:
        """The absent classes that would move an extended resource to another quota, if they backed it."""
        asked = {name for group in gang.groups for name in group.pod.requests if "/" in name}
        asked -= {*self._backing, *(each.name for each in self._settings.mappings.values())}
        return [Obstacle("device-class-absent", name) for name in self._absent_classes if asked]

    def _claims(self, group: str, pod: Pod, namespace: str, notes: "_Notes") -> Counter[str]:
        counts: Counter[str] = Counter()
        for template in pod.claims:
            key = f"{namespace}/{template}"
            if not template:
                notes.unsupported("a claim with no resourceClaimTemplateName", group)
            elif (namespace, template) not in self._templates:
                is_absent = not self._has_all("ResourceClaimTemplate", namespace)
                gap = f"ResourceClaimTemplate {key}, or a ComputeDomain that makes it," if is_absent else ""
                notes.unless(gap, Obstacle("claim-template-missing", key, group))
            for request in self._templates.get((namespace, template), ()):
                mapping = self._settings.mappings.get(request.device_class)
                if request.unsupported:
                    notes.unsupported(f"{request.unsupported} in {key}", group)
                elif mapping is None:
                    notes.unless(
                        self._absent_settings, Obstacle("device-class-unmapped", request.device_class, group)
                    )
                elif mapping.has_sources:
                    notes.unmodelled.append(DEVICE_COUNTERS)
                else:
                    counts[mapping.name] += request.number
                    notes.unmodelled += [DEVICE_SELECTORS] if request.has_selectors else []
        return counts

    def _backed(self, group: str, pod: PodShape, notes: "_Notes") -> dict[str, str]:
        backed = {}
        for name in sorted(name for name, amount in pod.requests.items() if amount and name in self._backing):
            mapping = self._settings.mappings.get(self._backing[name])
            backed[name] = mapping.name if mapping else name
            if mapping and mapping.has_sources:
                what = f"{name} as an extended resource of a class that is charged by counters"
                notes.unsupported(what, group)
        return backed


@attrs.define
class _Notes:
    """What stands in the way of a job's claims. `likely` are faults unless the `gaps` are filled."""

    faults: list[Obstacle] = attrs.Factory(list)
    likely: list[Obstacle] = attrs.Factory(list)
    gaps: list[Obstacle] = attrs.Factory(list)
    unmodelled: list[str] = attrs.Factory(list)

    def unsupported(self, what: str, group: str) -> None:
        self.faults.append(Obstacle("claim-unsupported", what, group))

    def unless(self, absent: str, fault: Obstacle) -> None:
        """Note a fault that an absent object could mend. If `absent` is empty, none can."""
        (self.likely if absent else self.faults).append(fault)
        self.gaps += [Obstacle("claims-absent", absent)] if absent else []


def _distinct(items: list[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _requested(pod: PodShape) -> list[str]:
    """The resources in the containers' `requests` as written. A limit alone does not turn the rules on."""
    containers = (*pod.resources.containers, *pod.resources.init_containers)
    return [name for each in containers for name, amount in each.requests.items() if amount]
