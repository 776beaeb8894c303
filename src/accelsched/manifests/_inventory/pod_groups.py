"""Pods that name one group, merged into the one job that Kueue makes of them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from accelsched import quota
from accelsched._checks import counted, is_dns_label, shown
from accelsched.gang import Gang, TaskGroup
from accelsched.manifests._documents import Object
from accelsched.manifests._jobs import Job
from accelsched.manifests._kinds.pod import TOTAL_COUNT, ports_of
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._reading.common_fields import (
    KUEUE,
    MAX_POD_SETS,
    QUEUE_LABEL,
    annotation,
    label,
    parse_integer,
)
from accelsched.manifests._reading.walk import plain_copy
from accelsched.resources import ResourceMap

_ROLE = f"{KUEUE}role-hash"
_INDEX = f"{KUEUE}pod-group-pod-index"
_SELECTOR_ORDER = "matchLabels matchExpressions matchFields key operator values"
_AFFINITY_ORDER = (
    "nodeAffinity podAffinity podAntiAffinity requiredDuringSchedulingIgnoredDuringExecution "
    "preferredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms weight preference podAffinityTerm "
    "labelSelector namespaces topologyKey namespaceSelector matchLabelKeys mismatchLabelKeys "
    f"{_SELECTOR_ORDER}"
).split()
_SPREAD_ORDER = (
    "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains nodeAffinityPolicy nodeTaintsPolicy "
    f"matchLabelKeys {_SELECTOR_ORDER}"
).split()
_CLAIM_ORDER = ("name", "resourceClaimName", "resourceClaimTemplateName")


class Member(NamedTuple):
    """A pod of a group, read as a job of its own, and how many equal ones there are."""

    pod: Object
    job: Job
    number: int


def merge(members: Sequence[Member], context: JobContext) -> Job | quota.Rejection | str:
    """The group's job; or why it never gets a Workload; or, in words, the pods that it still lacks."""
    first = members[0]
    totals = {parse_integer(annotation(each.pod.manifest, TOTAL_COUNT) or "") or 0 for each in members}
    if len({each.job.queue for each in members}) > 1:
        return _stuck(f"metadata.labels[{QUEUE_LABEL}]", "the pods of the group name different queues")
    if len(totals) > 1 or min(totals) < 1:
        return _stuck(
            f"metadata.annotations[{TOTAL_COUNT}]", "the pods of the group do not agree on one total"
        )
    total, present = min(totals), sum(each.number for each in members)
    indexes = (label(each.pod.manifest, _INDEX) for each in members)
    if all(each is not None and not 0 <= (parse_integer(each) or 0) < total for each in indexes):
        return _stuck(f"metadata.labels[{_INDEX}]", f"must be below the group's total, {total}")
    if annotation(first.pod.manifest, f"{KUEUE}pod-group-fast-admission") == "true":
        members = [first._replace(number=total)]
    elif present < total:
        return f"{counted(total - present, 'more pod')} of its group of {total}"
    groups = _roles(list(_oldest(members, total)), context)
    if len(groups) > MAX_POD_SETS:
        return _stuck(
            "spec", f"the group has {len(groups)} different pod specs, where Kueue takes {MAX_POD_SETS}"
        )
    if bad := next((each.name for each in groups if not is_dns_label(each.name)), None):
        return _stuck(f"metadata.annotations[{_ROLE}]", f"{shown(bad)} cannot name a pod set")
    gathered: dict[str, Any] = {
        field: tuple(dict.fromkeys(item for each in members for item in getattr(each.job, field)))
        for field in ("violations", "unmodelled", "assumptions", "gaps", "unusable_claims")
    }
    return attrs.evolve(first.job, gang=Gang(groups), **gathered)


def _stuck(path: str, cause: str) -> quota.Rejection:
    return quota.Rejection("no-workload", path, cause)


def _oldest(members: Sequence[Member], total: int) -> Iterator[Member]:
    """Kueue deletes the newest pods of a group that has too many. Those not yet created are the newest."""
    for each in sorted(
        members, key=lambda each: each.pod.metadata.timestamp("creationTimestamp", float("inf"))
    ):
        if total > 0:
            yield each._replace(number=min(each.number, total))
        total -= each.number


def _roles(members: Sequence[Member], context: JobContext) -> list[TaskGroup]:
    """A pod set for each role, in order of name."""
    roles: dict[str, tuple[TaskGroup, int]] = {}
    for name, each in zip(role_names(members, context), members, strict=True):
        group, count = roles.get(name, (each.job.gang.groups[0], 0))
        roles[name] = group, count + each.number
    return [attrs.evolve(group, name=name, count=count) for name, (group, count) in sorted(roles.items())]


def role_names(members: Sequence[Member], context: JobContext) -> list[str]:
    """The role of each member. A new pod takes that of a stored one of its shape."""
    hashes = [_role_hash(each, context) for each in members]
    names = [annotation(each.pod.manifest, _ROLE) for each in members]
    stored = {
        own: name
        for own, name, each in zip(hashes, names, members, strict=True)
        if name and each.pod.is_stored
    }
    return [name or stored.get(own, own) for own, name in zip(hashes, names, strict=True)]


def _role_hash(member: Member, context: JobContext) -> str:
    """Kueue's name for a role: a hash of the JSON of the fields that bear on scheduling."""
    pod, spec = member.job.gang.groups[0].pod, member.pod.manifest.child("spec")
    sizes, default = pod.resources, context.default_priority_class
    priority_class = spec.text("priorityClassName", "") or (default.name if default else "")
    shape: dict[str, object] = {
        key: [
            {
                "ports": ports_of(written) or None,
                "resources": {"requests": _spelled(each.limits | each.requests)},
            }
            for written, each in zip(spec.children(key), containers, strict=False)
        ]
        or None
        for key, containers in (("containers", sizes.containers), ("initContainers", sizes.init_containers))
    }
    shape |= {
        "affinity": _as_go_writes(plain_copy(spec.data.get("affinity")), _AFFINITY_ORDER),
        "nodeSelector": dict(sorted(pod.node_selector.items())) or None,
        "overhead": _spelled(sizes.overhead),
        "priority": spec.integer("priority", context.priority_of("PriorityClass", priority_class) or 0),
        "resourceClaims": _as_go_writes(plain_copy(spec.items("resourceClaims") or None), _CLAIM_ORDER),
        "runtimeClassName": spec.text("runtimeClassName", None),
        "tolerations": [
            _set(key=t.key, operator=t.operator, value=t.value, effect=t.effect, tolerationSeconds=t.seconds)
            for t in pod.tolerations
        ]
        or None,
        "topologySpreadConstraints": _as_go_writes(
            plain_copy(spec.items("topologySpreadConstraints") or None), _SPREAD_ORDER
        ),
    }
    if spec.has("resources"):
        shape["resources"] = _spelled(sizes.requests)
    text = json.dumps({"spec": dict(sorted(shape.items()))}, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _as_go_writes(value: object, order: Sequence[str]) -> object:
    """Fields come in the order of their declaration, less the empty ones, and labels in order of name."""
    if isinstance(value, list):
        return [_as_go_writes(each, order) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _as_go_writes(value[key], order) for key in order if value.get(key) not in (None, [])}
    if isinstance(labels := value.get("matchLabels"), dict):
        fields["matchLabels"] = dict(sorted(labels.items(), key=lambda item: str(item[0])))
    return fields


def _spelled(amounts: ResourceMap) -> dict[str, str] | None:
    return {name: str(amount) for name, amount in sorted(amounts.items())} or None


def _set(**fields: object) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in ("", None)}
