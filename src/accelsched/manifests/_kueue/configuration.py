"""Kueue's Configuration, bare or inside its ConfigMap."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from accelsched._checks import shown
from accelsched.gang import LabelSelector, Requirement
from accelsched.manifests._documents import Object, Objects
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.claims import DeviceSettings, read_device_settings
from accelsched.manifests._kueue.deadlines import read_timeouts
from accelsched.manifests._kueue.gates import Scope, changed_gates
from accelsched.manifests._pods.spec import read_selector
from accelsched.manifests._reading.duration import read_duration
from accelsched.manifests._reading.embedded import open_embedded
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.manifests._reading.spelling import hint, is_near_any
from accelsched.quota import AdmissionFairSharing, Settings, Transformation
from accelsched.quota._internal import NAME_LABEL

_MAX_EMBEDDED = 2**16
_VERSIONS = ("config.kueue.x-k8s.io/v1beta2", "config.kueue.x-k8s.io/v1beta1")
_MENTION = re.compile(r"""apiVersion["']? *: *["']?config\.kueue\.x-k8s\.io/""")
_KEYS = keys(
    "apiVersion kind metadata namespace webhook leaderElection metrics health pprofBindAddress controller "
    "tls manageJobsWithoutQueueName managedJobsNamespaceSelector internalCertManagement waitForPodsReady "
    "clientConnection integrations multiKueue fairSharing admissionFairSharing resources featureGates "
    "objectRetentionPolicies"
)
_RESOURCES = keys("quotaCheckStrategy excludeResourcePrefixes transformations deviceClassMappings")
_USAGE = keys("usageHalfLifeTime usageSamplingInterval resourceWeights")
_PODS_READY = keys("timeout blockAdmission requeuingStrategy recoveryTimeout")
_REQUEUING = keys("timestamp backoffLimitCount backoffBaseSeconds backoffMaxSeconds")
_FRAMEWORKS = frozenset(kind.framework for kind in JOB_KINDS.values() if kind.framework) | {
    "kubeflow.org/mxjob"
}
_RENAMES = {
    "fair_sharing": "fairSharing.preemptionStrategies",
    "excluded_prefixes": "resources.excludeResourcePrefixes",
    "transformations": "resources.transformations",
}


def _outside(namespace: str) -> LabelSelector:
    return LabelSelector(match_expressions=[Requirement(NAME_LABEL, "NotIn", ("kube-system", namespace))])


_USUAL_NAMESPACES = _outside("kueue-system")


@attrs.frozen(kw_only=True)
class Configuration:
    """What was read from a Configuration. The defaults stand for input that has none.

    Attributes:
        source: The object that it came from.
        frameworks: The job integrations that are on; empty if there is no Configuration.
        requeue_at_eviction: Whether a pods-ready timeout sends a Workload to the back of its queue.
        gates: The feature gates that are not at their default.
    """

    source: str | None = attrs.field(default=None, eq=False)
    settings: Settings = attrs.field(factory=Settings)
    manage_all: bool = False
    managed_namespaces: LabelSelector = _USUAL_NAMESPACES
    frameworks: frozenset[str] = frozenset()
    requeue_at_eviction: bool = True
    devices: DeviceSettings = attrs.field(factory=DeviceSettings)
    gates: Mapping[Scope, tuple[str, ...]] = attrs.field(factory=dict)

    def integrates(self, frameworks: Iterable[str | None]) -> bool:
        """Whether one of these integrations is on. With no Configuration, all are taken to be."""
        return not self.frameworks or not self.frameworks.isdisjoint(frameworks)

    def in_words(self) -> Iterator[tuple[str, str]]:
        """Each setting that is used, under Kueue's name for it."""
        settings = self.settings
        yield "fairSharing", ", ".join(settings.fair_sharing) or "off"
        yield "manageJobsWithoutQueueName", str(self.manage_all).lower()
        selector, usage = self.managed_namespaces, settings.admission_fair_sharing
        unusual = {
            "managedJobsNamespaceSelector": selector != _USUAL_NAMESPACES
            and "; ".join(map(str, selector.requirements)),
            "integrations.frameworks": ", ".join(sorted(self.frameworks)),
            "resources.excludeResourcePrefixes": ", ".join(settings.excluded_prefixes),
            "resources.transformations": ", ".join(each.input for each in settings.transformations),
            "resources.deviceClassMappings": ", ".join(
                f"{name} as {to.name}" for name, to in self.devices.mappings.items()
            ),
            "resources.quotaCheckStrategy": settings.ignore_undeclared and "IgnoreUndeclared",
            "admissionFairSharing": usage
            and f"half-life {usage.half_life:g}s, sampled every {usage.sampling_interval:g}s",
            "waitForPodsReady.blockAdmission": settings.block_admission and "true",
            "waitForPodsReady.requeuingStrategy.timestamp": not self.requeue_at_eviction and "Creation",
        }
        yield from ((name, value) for name, value in unusual.items() if value)


def embedded_keys(each: Object) -> list[str]:
    """The entries of a ConfigMap that hold a Configuration; none for any other object."""
    if (each.version, each.kind) != ("v1", "ConfigMap"):
        return []
    return [
        key
        for key, text in each.manifest.mapping("data").items()
        if str(key).endswith((".yaml", ".yml", ".json")) and isinstance(text, str) and _MENTION.search(text)
    ]


def find_configuration(objects: Objects) -> Configuration:
    """The one Configuration among the objects, or else the defaults."""
    found = [each.manifest for each in objects.by_kind["Configuration"]]
    found += (
        open_embedded(each.manifest, key, _MAX_EMBEDDED)
        for each in objects.others
        for key in embedded_keys(each)
    )
    read = [(manifest, _read_configuration(manifest)) for manifest in found if manifest.data]
    for manifest, each in read[1:]:
        if each != read[0][1]:
            manifest.fault(
                "", "duplicate", f"there is another, different Configuration ({read[0][1].source})"
            )
    return read[0][1] if read else Configuration()


def _read_configuration(manifest: Fields) -> Configuration:
    old = manifest.require("apiVersion").choice("apiVersion", _VERSIONS, "") == _VERSIONS[1]
    manifest.only(_KEYS | {"queueVisibility" if old else "visibilityServer"})
    fair = _section(manifest, "fairSharing", keys("preemptionStrategies"), old)
    if fair is not None and not old and not fair.items("preemptionStrategies"):
        fair.fault("preemptionStrategies", "required", "is required")
    strategies: Any = fair is not None and (fair.texts("preemptionStrategies") or True)
    ready = _section(manifest, "waitForPodsReady", _PODS_READY, old)
    if manifest.child("featureGates").boolean("DisableWaitForPodsReady", False):
        ready = None
    elif ready is None and not old:
        ready = manifest.child("waitForPodsReady")  # In v1beta2 it is on, with its defaults, unless disabled.
    requeuing = None if ready is None else ready.child("requeuingStrategy").only(_REQUEUING)
    gates = changed_gates(manifest.child("featureGates"))
    unmodelled = [*gates.get("all", ()), *(gates.get("fair-sharing", ()) if strategies else ())]
    if manifest.child("resources").text("quotaCheckStrategy", "") == "IgnoreUndeclared":
        unmodelled += gates.get("undeclared", ())
    blocks = ready is not None and ready.boolean("blockAdmission", old)
    timeouts = None if ready is None else read_timeouts(ready, is_v1beta1=old)
    integrations = manifest.child("integrations")
    integrations.only(
        keys("frameworks externalFrameworks labelKeysToCopy") | keys("podOptions" if old else "")
    )
    return Configuration(
        source=manifest.source,
        settings=attrs.evolve(
            _read_settings(manifest, strategies, blocks, unmodelled), pods_ready_timeouts=timeouts
        ),
        manage_all=manifest.boolean("manageJobsWithoutQueueName", False),
        managed_namespaces=_read_managed_namespaces(manifest),
        frameworks=_read_frameworks(integrations),
        requeue_at_eviction=not requeuing
        or requeuing.choice("timestamp", ("Eviction", "Creation"), "") != "Creation",
        devices=read_device_settings(manifest.child("resources"), manifest.child("featureGates")),
        gates=gates,
    )


def _read_managed_namespaces(manifest: Fields) -> LabelSelector:
    key, own = "managedJobsNamespaceSelector", manifest.text("namespace", "kueue-system")
    selector = read_selector(manifest.child(key))
    if selector is None:
        return manifest.build(_outside, own) or LabelSelector()
    if taken := [name for name in ("kube-system", own) if selector.matches({NAME_LABEL: name})]:
        manifest.fault(key, "invalid", f"must leave out {' and '.join(taken)}, or Kueue does not start")
    return selector


def _read_frameworks(integrations: Fields) -> frozenset[str]:
    names = integrations.texts("frameworks")
    for index, name in enumerate(names):
        if name not in _FRAMEWORKS and is_near_any(name[:80], _FRAMEWORKS):
            cause = f"Kueue has no integration {shown(name)}{hint(name[:80], _FRAMEWORKS)}"
            integrations.fault(f"frameworks[{index}]", "not-supported", cause)
    return frozenset(names or ["batch/job"])


def _section(manifest: Fields, key: str, known: frozenset[str], old: bool) -> Fields | None:
    """A feature's settings if it is on: in v1beta1 by `enable`, in v1beta2 by being there."""
    section = manifest.child(key).only(known | {"enable"} if old else known)
    return section if (section.boolean("enable", False) if old else section) else None


def _read_settings(manifest: Fields, strategies: Any, blocks: bool, unmodelled: list[str]) -> Settings:
    resources = manifest.child("resources").only(_RESOURCES)
    check = resources.choice("quotaCheckStrategy", ("BlockUndeclared", "IgnoreUndeclared"), None)
    settings = manifest.build(
        Settings,
        fair_sharing=strategies,
        excluded_prefixes=resources.texts("excludeResourcePrefixes"),
        transformations=[_read_transformation(each) for each in resources.children("transformations")],
        ignore_undeclared=check == "IgnoreUndeclared",
        admission_fair_sharing=_read_admission_fair_sharing(manifest),
        block_admission=blocks,
        unmodelled=unmodelled,
        renames=_RENAMES,
    )
    return settings or Settings()


def _read_admission_fair_sharing(manifest: Fields) -> AdmissionFairSharing | None:
    section = manifest.child("admissionFairSharing").only(_USAGE)
    if not section or not manifest.child("featureGates").boolean("AdmissionFairSharing", True):
        return None
    return section.build(
        AdmissionFairSharing,
        read_duration(section, "usageHalfLifeTime", 0),
        read_duration(section, "usageSamplingInterval", 0) or 300,
        resource_weights=section.mapping("resourceWeights"),
        renames={"resource_weights": "resourceWeights"},
    )


def _read_transformation(rule: Fields) -> Transformation:
    return Transformation(
        rule.only(keys("input strategy multiplyBy outputs")).require("input").text("input", ""),
        rule.resource_map("outputs"),
        replace=rule.choice("strategy", ("", "Retain", "Replace"), None) == "Replace",
        multiply_by=rule.text("multiplyBy", "") or None,
    )
