"""Pod templates: reading one, and recognising those that were already read."""

from collections.abc import Iterable, Mapping
from itertools import filterfalse
from typing import Any

from accelsched._checks import _NAME_PART
from accelsched.gang import PodShape
from accelsched.manifests._pods.spec import Pod, read_labels, read_pod_spec, read_resources
from accelsched.manifests._reading.fields import Fields, Reading, memoized
from accelsched.manifests._reading.schema import METADATA, TEMPLATE, keys
from accelsched.resources import PodResources, ResourceMap
from accelsched.resources._internal import is_pod_level

_POD_SPEC = keys(
    "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy "
    "enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname "
    "hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy "
    "priority priorityClassName readinessGates resourceClaims resources restartPolicy runtimeClassName "
    "schedulerName schedulingGates schedulingGroup securityContext serviceAccount serviceAccountName "
    "setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations "
    "topologySpreadConstraints volumes workloadRef"
)
_CONTAINER = keys(
    "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe "
    "resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce "
    "terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir"
)
_SIZE_FIELDS = ("resources", "overhead")
_SPEC_FIELDS = (
    *_SIZE_FIELDS,
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "runtimeClassName",
    "priorityClassName",
    "resourceClaims",
)
"""Besides the containers, every field of a spec that `read_pod_spec` looks at."""


def read_pod_resources(spec: Mapping[str, Any], *, ignore_keys: Iterable[str] = ()) -> PodResources:
    """Read what decides a pod's size from its `spec`.

    >>> read_pod_resources({"containers": [{"resources": {"requests": {"cpu": 0.5}}}]}).total()
    ResourceMap({'cpu': '500m'})

    Args:
        spec: A PodSpec, as loaded from YAML or JSON.
        ignore_keys: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: With every fault found.
    """
    reading = Reading(ignore_keys)
    resources = _read_size(reading.open(spec).require("containers"))
    reading.finish()
    return resources


def read_requests(spec: Fields) -> ResourceMap:
    """Read only the total of a pod's spec, as Kueue counts it. Equal ones give the same object."""
    outline = _spec_outline(spec.data, _SIZE_FIELDS)
    return memoized(spec, ("requests",), outline, lambda: PodShape(_read_size(spec)).requests)


def _read_size(spec: Fields) -> PodResources:
    return read_resources(spec, *_containers(spec, strict=False))


def _containers(spec: Fields, *, strict: bool) -> list[list[Fields]]:
    """The containers and the init containers, with their keys and the spec's checked."""
    check = Fields.only if strict else Fields.no_typos
    check(spec, _POD_SPEC)
    return [
        [check(each, _CONTAINER) for each in spec.children(key)] for key in ("containers", "initContainers")
    ]


def read_template(template: Fields, *, keep_labels: bool = True, strict: bool = True) -> Pod:
    """Read a pod template, or a Pod. After a fault, the result holds only what could be read.

    Args:
        keep_labels: If false, the labels are checked and dropped. No quota decision depends on them, and
            they often hold the job's name, which would keep equal pods from sharing one shape.
        strict: If false, an unknown key passes unless it is a near miss: a newer cluster may have written it.
    """

    def read() -> Pod:
        labels = read_labels(template.no_typos(TEMPLATE).child("metadata").no_typos(METADATA))
        spec = template.child("spec")
        pod = read_pod_spec(spec, *_containers(spec, strict=strict), labels=labels if keep_labels else {})
        if strict:
            _check_pod_level(spec, pod.shape.resources)
        return pod

    return memoized(template, ("pod", keep_labels, strict), outline(template.data, keep_labels), read)


def _check_pod_level(spec: Fields, pod: PodResources) -> None:
    for field, amounts in (("requests", pod.requests), ("limits", pod.limits)):
        for name in amounts:
            if not is_pod_level(name):
                cause = "a whole pod can ask only for cpu, memory and hugepages; put this in a container"
                spec.fault(f"resources.{field}[{name}]", "not-supported", cause)


def outline(template: Any, keep_labels: bool = False) -> object:
    """The parts of a template that `read_template` depends on, as a memo key.

    Names, commands and valid label values are left out, so that similar jobs share one key.
    """
    try:
        parts = [[*template], _spec_outline(template["spec"], _SPEC_FIELDS)]
        if (metadata := template.get("metadata")) is not None:
            labels, annotations = metadata.get("labels"), metadata.get("annotations")
            if labels and not keep_labels:
                labels = [*labels], [*filterfalse(_NAME_PART.fullmatch, labels.values())]
            if annotations:
                annotations = [*annotations], [each for each in annotations.values() if type(each) is not str]
            parts += [*metadata], labels, annotations
    except (AttributeError, KeyError, TypeError):
        return NotImplemented
    return parts


def _spec_outline(spec: Any, fields: tuple[str, ...]) -> object:
    try:
        parts = [*map(spec.get, fields), _POD_SPEC.issuperset(spec) or [*spec]]
        for field in ("containers", "initContainers"):
            containers = spec.get(field)
            if type(containers) is not list:
                parts.append((containers,))
                continue
            parts.append(len(containers))
            for each in containers:
                parts += (
                    each.get("resources"),
                    each.get("restartPolicy"),
                    _CONTAINER.issuperset(each) or [*each],
                )
    except (AttributeError, TypeError):
        return NotImplemented  # `memoized` keeps nothing under what is not plain data.
    return parts
