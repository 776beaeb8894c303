"""Pod specs: their resources, and the constraints on where they run."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import attrs

from accelsched._checks import check_label_value, check_qualified_name
from accelsched.gang import Affinity, LabelSelector, NodeTerm, PodShape, Requirement, Taint, Toleration
from accelsched.manifests._reading.fields import Fields, present
from accelsched.manifests._reading.schema import keys
from accelsched.manifests._reading.walk import bounded_copy
from accelsched.resources import Container, PodResources

MAX_DEPTH = 16
MAX_VALUES = 100_000
"""The limits on what is passed on unread: affinity, which really nests 9 deep, and topology spread."""

_CLAIM = frozenset({"name", "resourceClaimName", "resourceClaimTemplateName"})
_RESOURCES = frozenset({"requests", "limits", "claims"})
_AFFINITY = frozenset({"nodeAffinity", "podAffinity", "podAntiAffinity"})
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_AFFINITY = frozenset({REQUIRED, "preferredDuringSchedulingIgnoredDuringExecution"})
_RESTART_POLICIES = ("Always", "OnFailure", "Never")


@attrs.frozen(eq=False)
class Pod:
    """What was read from a pod template. Within one reading, equal templates give the same object.

    Attributes:
        claims: The ResourceClaimTemplate of each of its `resourceClaims`; empty for one that names a claim.
        has_pod_level: Whether `spec.resources` is there, even if empty.
    """

    shape: PodShape
    runtime_class: str = ""
    priority_class: str = ""
    claims: tuple[str, ...] = ()
    has_pod_level: bool = False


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


def read_pod_spec(
    spec: Fields, running: Iterable[Fields], initial: Iterable[Fields], *, labels: Mapping[str, str]
) -> Pod:
    """Read a pod's spec, with these containers and init containers."""
    shape = spec.build(
        PodShape,
        read_resources(spec, running, initial),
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
        claims=tuple(
            each.no_typos(_CLAIM).text("resourceClaimTemplateName", "")
            for each in spec.children("resourceClaims")
        ),
        has_pod_level=spec.has("resources"),
    )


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
        each.only(keys("key operator value effect tolerationSeconds")).build(
            Toleration,
            *(each.text(field, "") for field in ("key", "operator", "value", "effect")),
            each.integer("tolerationSeconds", None),
        )
        for each in owner.children(key)
    )


def check_toleration(toleration: Fields) -> None:
    """Note what the API server refuses in a toleration."""
    exists = toleration.text("operator", "") == "Exists"
    key, value = toleration.text("key", ""), toleration.text("value", "")
    if not exists and not key:
        toleration.fault("operator", "invalid", "must be Exists when there is no key")
    if exists and value:
        toleration.fault("value", "invalid", "must be empty when the operator is Exists")
    if toleration.has("tolerationSeconds") and toleration.text("effect", "") != "NoExecute":
        toleration.fault("effect", "invalid", "must be NoExecute when tolerationSeconds is set")


def read_taints(owner: Fields, key: str = "taints") -> tuple[Taint, ...]:
    """Read a list of taints."""
    return present(
        each.only(keys("key value effect timeAdded"))
        .require("key", "effect")
        .build(Taint, each.text("key", ""), each.text("value", ""), each.text("effect", ""))
        for each in owner.children(key)
    )


def read_selector(selector: Fields) -> LabelSelector | None:
    """Read a label selector. One that is absent, or has a fault, is None."""
    if not selector:
        return None
    labels = selector.only(keys("matchLabels matchExpressions")).string_map("matchLabels")
    return selector.build(LabelSelector, labels, _read_requirements(selector, "matchExpressions"))


def _read_requirements(owner: Fields, key: str) -> list[Requirement]:
    def read(each: Fields) -> Requirement:
        operator: Any = each.only(keys("key operator values")).text(
            "operator", ""
        )  # Its selector or term checks it.
        return Requirement(each.text("key", ""), operator, each.texts("values"))

    return [read(each) for each in owner.children(key)]


def read_affinity(affinity: Fields) -> Affinity | None:
    """Read an affinity. One that is absent, or has a fault, is None."""
    if not affinity.only(_AFFINITY) or not _can_pass_on(affinity, "", affinity.data):
        return None
    node = affinity.child("nodeAffinity").only(_NODE_AFFINITY)
    required = node.child(REQUIRED).only(keys("nodeSelectorTerms"))
    terms = present(
        term.only(keys("matchExpressions matchFields")).build(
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
    """Whether data that is copied without being read is JSON of a bounded size. If not, note a fault."""
    scalars = str | int | float | date | None
    return owner.build(bounded_copy, data, MAX_DEPTH, MAX_VALUES, scalars, renames={"": path}) is not None
