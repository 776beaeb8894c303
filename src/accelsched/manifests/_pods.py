"""Pod templates and specs: their resources, and the constraints on where they run."""

import marshal
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from accelsched._checks import check_label_value, check_qualified_name
from accelsched.gang import Affinity, LabelSelector, NodeTerm, PodShape, Requirement, Taint, Toleration
from accelsched.manifests._fields import Fields, Reading, present
from accelsched.resources import Container, PodResources

_RESOURCES = frozenset({"requests", "limits", "claims"})
_TOLERATION = frozenset({"key", "operator", "value", "effect", "tolerationSeconds"})
_TAINT = frozenset({"key", "value", "effect", "timeAdded"})
_REQUIREMENT = frozenset({"key", "operator", "values"})
_SELECTOR = frozenset({"matchLabels", "matchExpressions"})
_TERM = frozenset({"matchExpressions", "matchFields"})
_AFFINITY = frozenset({"nodeAffinity", "podAffinity", "podAntiAffinity"})
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_AFFINITY = frozenset({_REQUIRED, "preferredDuringSchedulingIgnoredDuringExecution"})
_RESTART_POLICIES = ("Always", "OnFailure", "Never")
_SPEC_FIELDS = (
    "resources",
    "overhead",
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "runtimeClassName",
    "priorityClassName",
    "resourceClaims",
)
"""Besides the containers, every field of a spec that `_read_pod` looks at."""


@attrs.frozen(eq=False)
class Pod:
    """What was read from a pod template. Within one reading, equal templates give the same object.

    Attributes:
        uses_claims: Whether it asks for devices through resource claims, which are not modelled.
        has_pod_level: Whether `spec.resources` is there, even if empty.
    """

    shape: PodShape
    runtime_class: str = ""
    priority_class: str = ""
    uses_claims: bool = False
    has_pod_level: bool = False


def read_pod_resources(spec: Mapping[str, Any], *, ignore: Iterable[str] = ()) -> PodResources:
    """Read what decides a pod's size from its `spec`.

    >>> read_pod_resources({"containers": [{"resources": {"requests": {"cpu": 0.5}}}]}).total()
    ResourceMap({'cpu': '500m'})

    Args:
        spec: A PodSpec, as loaded from YAML or JSON.
        ignore: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: With every fault found.
    """
    reading = Reading(ignore)
    resources = _read_resources(reading.open(spec).require("containers"))
    reading.finish()
    return resources


def read_template(template: Fields, *, keep_labels: bool = True) -> Pod:
    """Read a pod template, or a Pod. After a fault, the result holds only what could be read.

    Without `keep_labels` the labels are checked and dropped. No quota decision depends on them, and
    they often hold the job's name, which would keep equal pods from sharing one shape.
    """
    labels = _read_metadata(template.child("metadata")) if template.has("metadata") else {}
    labels = labels if keep_labels else {}
    spec = template.child("spec")
    reading = template.reading
    key = _fingerprint(spec.data, labels)
    pod: Pod | None = reading.memo.get(key)
    if pod is None:
        before = len(reading.faults)
        pod = _read_pod(spec, labels)
        if key is not None and len(reading.faults) == before:
            reading.memo[key] = pod
    return pod


def _fingerprint(spec: Mapping[str, Any], labels: Mapping[str, str]) -> bytes | None:
    """Bytes that are equal only for specs that read alike, or None for a spec that is not plain data."""
    try:
        parts = [labels, *map(spec.get, _SPEC_FIELDS)]
        for field in ("containers", "initContainers"):
            containers = spec.get(field)
            if type(containers) is list:
                containers = [
                    (each.get("resources"), each.get("restartPolicy"), "_" in "".join(each) and [*each])
                    for each in containers
                ]
            parts.append(containers)
        # Unlike a tuple of the values, this tells 1 from true. Version 2 ignores object identity.
        return marshal.dumps(parts, 2)
    except (AttributeError, TypeError, ValueError):
        return None


def _read_metadata(metadata: Fields) -> Mapping[str, str]:
    """Check the labels and the annotations' keys, and return the labels."""
    reading = metadata.reading
    good_keys: set[str] = reading.memo.setdefault("label keys", set())
    good_values: set[str] = reading.memo.setdefault("label values", set())
    labels = metadata.string_map("labels")
    before = len(reading.faults)
    for field, texts, good, check in (
        ("labels", labels, good_keys, check_qualified_name),
        ("labels", labels.values(), good_values, check_label_value),
        ("annotations", map(str.lower, metadata.string_map("annotations")), good_keys, check_qualified_name),
    ):
        for text in texts:
            if text not in good:
                metadata.report(check(text, field))
                if len(reading.faults) == before:
                    good.add(text)
    return labels if len(reading.faults) == before else {}


def _read_pod(spec: Fields, labels: Mapping[str, str]) -> Pod:
    shape = spec.build(
        PodShape,
        _read_resources(spec),
        labels=labels,
        node_selector=spec.string_map("nodeSelector"),
        affinity=_read_affinity(spec.child("affinity")),
        tolerations=read_tolerations(spec),
        topology_spread=[each.data for each in spec.children("topologySpreadConstraints")],
    )
    return Pod(
        shape or PodShape(),
        spec.text("runtimeClassName", ""),
        spec.text("priorityClassName", ""),
        uses_claims=bool(spec.items("resourceClaims")),
        has_pod_level=spec.has("resources"),
    )


def _read_resources(spec: Fields) -> PodResources:
    containers = [_read_container(each) for each in spec.children("containers")]
    init_containers = [_read_container(each, init=True) for each in spec.children("initContainers")]
    own = spec.child("resources").only(_RESOURCES)
    resources = spec.build(
        PodResources,
        containers,
        init_containers,
        overhead=spec.resource_map("overhead"),
        requests=own.resource_map("requests"),
        limits=own.resource_map("limits"),
        renames={"requests": "resources.requests", "limits": "resources.limits"},
    )
    return resources or PodResources()


def _read_container(container: Fields, *, init: bool = False) -> Container:
    sidecar = init and container.choice("restartPolicy", _RESTART_POLICIES, None) == "Always"
    block = container.child("resources").only(_RESOURCES)
    requests, limits = block.resource_map("requests"), block.resource_map("limits")
    return block.build(Container, requests, limits, sidecar=sidecar) or Container()


def read_tolerations(owner: Fields, key: str = "tolerations") -> tuple[Toleration, ...]:
    """Read a list of tolerations."""
    return present(
        each.only(_TOLERATION).build(
            Toleration,
            *(each.text(field, "") for field in ("key", "operator", "value", "effect")),
            each.integer("tolerationSeconds", None),
        )
        for each in owner.children(key)
    )


def read_taints(owner: Fields, key: str = "taints") -> tuple[Taint, ...]:
    """Read a list of taints."""
    return present(
        each.only(_TAINT)
        .require("key", "effect")
        .build(Taint, each.text("key", ""), each.text("value", ""), each.text("effect", ""))
        for each in owner.children(key)
    )


def read_selector(selector: Fields) -> LabelSelector | None:
    """Read a label selector. One that is absent, or has a fault, is None."""
    if not selector:
        return None
    labels = selector.only(_SELECTOR).string_map("matchLabels")
    return selector.build(LabelSelector, labels, _read_requirements(selector, "matchExpressions"))


def _read_requirements(owner: Fields, key: str) -> list[Requirement]:
    def read(each: Fields) -> Requirement:
        operator: Any = each.only(_REQUIREMENT).text("operator", "")  # Its selector or term checks it.
        return Requirement(each.text("key", ""), operator, each.texts("values"))

    return [read(each) for each in owner.children(key)]


def _read_affinity(affinity: Fields) -> Affinity | None:
    if not affinity.only(_AFFINITY).data:
        return None
    node = affinity.child("nodeAffinity").only(_NODE_AFFINITY)
    required = node.child(_REQUIRED).only(frozenset({"nodeSelectorTerms"}))
    terms = present(
        term.only(_TERM).build(
            NodeTerm, _read_requirements(term, "matchExpressions"), _read_requirements(term, "matchFields")
        )
        for term in required.children("nodeSelectorTerms")
    )
    other = {
        "nodeAffinity": {key: value for key, value in node.data.items() if key != _REQUIRED and value},
        "podAffinity": affinity.child("podAffinity").data,
        "podAntiAffinity": affinity.child("podAntiAffinity").data,
    }
    return affinity.build(Affinity, terms, {key: value for key, value in other.items() if value})
