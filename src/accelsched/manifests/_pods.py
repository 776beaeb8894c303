"""Pod templates and specs: their resources, and the constraints on where they run."""

import marshal
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import attrs

from accelsched._checks import check_label_value, check_qualified_name
from accelsched.gang import Affinity, LabelSelector, NodeTerm, PodShape, Requirement, Taint, Toleration
from accelsched.manifests._fields import Fields, Reading, present
from accelsched.manifests._memo import memoized
from accelsched.resources import Container, PodResources, ResourceMap

MAX_DEPTH = 16
MAX_VALUES = 100_000
"""The limits on what is passed on unread: affinity, which really nests 9 deep, and topology spread."""

_RESOURCES = frozenset({"requests", "limits", "claims"})
_TOLERATION = frozenset({"key", "operator", "value", "effect", "tolerationSeconds"})
_TAINT = frozenset({"key", "value", "effect", "timeAdded"})
_REQUIREMENT = frozenset({"key", "operator", "values"})
_SELECTOR = frozenset({"matchLabels", "matchExpressions"})
_TERM = frozenset({"matchExpressions", "matchFields"})
_AFFINITY = frozenset({"nodeAffinity", "podAffinity", "podAntiAffinity"})
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_AFFINITY = frozenset({REQUIRED, "preferredDuringSchedulingIgnoredDuringExecution"})
_RESTART_POLICIES = ("Always", "OnFailure", "Never")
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
    labels = read_labels(template.child("metadata")) if template.has("metadata") else {}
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


def read_requests(spec: Fields) -> ResourceMap:
    """Read only the total of a pod's spec, as Kueue counts it. Equal ones give the same object."""
    key = _fingerprint(spec.data, {}, _SIZE_FIELDS) or object()
    return memoized(spec, ("requests", key), None, lambda: PodShape(_read_resources(spec)).requests)


def _fingerprint(
    spec: Mapping[str, Any], labels: Mapping[str, str], fields: tuple[str, ...] = _SPEC_FIELDS
) -> bytes | None:
    """Bytes that are equal only for specs that read alike, or None for a spec that is not plain data."""
    try:
        parts = [labels, *map(spec.get, fields)]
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


def read_labels(metadata: Fields) -> Mapping[str, str]:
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
        affinity=read_affinity(spec.child("affinity")),
        tolerations=read_tolerations(spec),
        topology_spread=read_spread(spec),
    )
    return Pod(
        shape or PodShape(),
        spec.text("runtimeClassName", ""),
        spec.text("priorityClassName", ""),
        uses_claims=bool(spec.items("resourceClaims")),
        has_pod_level=spec.has("resources"),
    )


def _read_resources(spec: Fields) -> PodResources:
    return read_resources(spec, spec.children("containers"), spec.children("initContainers"))


def read_resources(spec: Fields, running: Iterable[Fields], initial: Iterable[Fields]) -> PodResources:
    """Read a spec's own resources, with these containers and init containers."""
    containers = [_read_container(each) for each in running]
    init_containers = [_read_container(each, init=True) for each in initial]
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


def read_affinity(affinity: Fields) -> Affinity | None:
    """Read an affinity. One that is absent, or has a fault, is None."""
    if not affinity.only(_AFFINITY) or not _can_pass_on(affinity, "", affinity.data):
        return None
    node = affinity.child("nodeAffinity").only(_NODE_AFFINITY)
    required = node.child(REQUIRED).only(frozenset({"nodeSelectorTerms"}))
    terms = present(
        term.only(_TERM).build(
            NodeTerm, _read_requirements(term, "matchExpressions"), _read_requirements(term, "matchFields")
        )
        for term in required.children("nodeSelectorTerms")
    )
    other = {key: part.data for key in ("podAffinity", "podAntiAffinity") if (part := affinity.child(key))}
    preferred = {key: value for key, value in node.data.items() if key != REQUIRED and value}
    if preferred or (node and not terms):
        other["nodeAffinity"] = preferred
    return affinity.build(Affinity, terms, other)


def read_spread(spec: Fields) -> list[Mapping[str, Any]]:
    """Read `topologySpreadConstraints`, which are only passed on."""
    key = "topologySpreadConstraints"
    constraints = [each.data for each in spec.children(key)]
    return constraints if constraints and _can_pass_on(spec, key, constraints) else []


def _can_pass_on(owner: Fields, path: str, data: object) -> bool:
    """Whether unread data is plain and within the limits. If not, the fault is noted."""
    level, room = [data], MAX_VALUES
    for _ in range(MAX_DEPTH):
        below: list[object] = []
        for each in level:
            if each is None or isinstance(each, (str, int, float, date)):
                continue
            if not isinstance(each, (Mapping, list, tuple)):
                owner.fault(path, "wrong-type", f"holds a {type(each).__name__}, which JSON does not have")
                return False
            below += each.values() if isinstance(each, Mapping) else each
            if len(below) > room:
                owner.fault(path, "too-large", f"holds more than {MAX_VALUES} values")
                return False
        if not below:
            return True
        level, room = below, room - len(below)
    owner.fault(path, "too-deep", f"nests more than {MAX_DEPTH} deep")
    return False
