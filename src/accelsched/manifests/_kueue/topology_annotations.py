"""Kueue's topology annotations on a job's pod templates."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import SliceLayer, TopologyRequest
from accelsched.manifests._kinds.record import Role
from accelsched.manifests._reading.common_fields import BOOLEANS, KUEUE, parse_integer

_REQUIRED = f"{KUEUE}podset-required-topology"
_PREFERRED = f"{KUEUE}podset-preferred-topology"
_UNCONSTRAINED = f"{KUEUE}podset-unconstrained-topology"
_SLICE_LEVEL = f"{KUEUE}podset-slice-required-topology"
_SLICE_SIZE = f"{KUEUE}podset-slice-size"
_LAYERS = f"{KUEUE}podset-slice-required-topology-constraints"
_GROUP = f"{KUEUE}podset-group-name"
PLACEMENT_ANNOTATIONS = frozenset({_REQUIRED, _PREFERRED, _UNCONSTRAINED, _SLICE_LEVEL, _LAYERS})
_KEY_OF_FIELD = {
    "required": _REQUIRED,
    "preferred": _PREFERRED,
    "group": _GROUP,
    "level": _SLICE_LEVEL,
    "size": _SLICE_SIZE,
    "slices": _LAYERS,
}
_NO_REQUEST = TopologyRequest()


def _note(role: Role, key: str, cause: str, code: str = "bad-topology-annotation") -> None:
    role.template.fault(f"metadata.annotations[{key}]" if key else "metadata.annotations", code, cause)


def _note_all(role: Role, faults: Sequence[Fault], key: str = "") -> None:
    for fault in faults:
        _note(role, key or _KEY_OF_FIELD.get(fault.path.partition("[")[0], ""), fault.message)


def read_topology(role: Role) -> TopologyRequest | None:
    """The role's request, or None if it has no annotation and no index label, or has a fault."""
    given = role.template.child("metadata").string_map("annotations")
    unconstrained, group = given.get(_UNCONSTRAINED), given.get(_GROUP)
    if unconstrained is not None and unconstrained not in BOOLEANS:
        _note(role, _UNCONSTRAINED, f"{shown(unconstrained)} is not true or false")
    if group is not None and group.isdigit() and parse_integer(group) is not None:
        _note(role, _GROUP, f"{shown(group)} is a number, which a group's name must not be")
    try:
        request = TopologyRequest(
            required=given.get(_REQUIRED),
            preferred=given.get(_PREFERRED),
            unconstrained=BOOLEANS.get(unconstrained or ""),
            slices=_read_slices(role, given),
            slices_listed=_LAYERS in given,
            group=group,
            pod_index_label=role.index_label,
            sub_group_index_label=role.sub_groups[0],
            sub_group_count=role.sub_groups[1],
        )
    except InvalidInputError as error:
        _note_all(role, error.faults)
        return None
    return None if request == _NO_REQUEST else request


def _read_slices(role: Role, given: Mapping[str, str]) -> list[SliceLayer]:
    level, size, listed = given.get(_SLICE_LEVEL), given.get(_SLICE_SIZE), given.get(_LAYERS)
    pairs: list[tuple[str, Any]] = []
    if listed is not None:
        pairs = _parse_layers(listed)
        if level is not None or size is not None:
            _note(role, _LAYERS, f"cannot be used with {_SLICE_LEVEL} or {_SLICE_SIZE}")
        elif not pairs:
            _note(role, _LAYERS, 'must be a JSON list of 1 to 3 entries like {"topology": "rack", "size": 4}')
    elif level is not None and size is not None:
        pairs = [(level, parse_integer(size) or size)]
    elif level is not None or size is not None:
        _note(role, "", f"{_SLICE_LEVEL} and {_SLICE_SIZE} must be given together")
    try:
        return [SliceLayer(*pair) for pair in pairs]
    except InvalidInputError as error:
        _note_all(role, error.faults, "" if listed is None else _LAYERS)
        return []


def _parse_layers(text: str) -> list[tuple[str, Any]]:
    """Each layer's level and unchecked size; none if the text is not such a list."""
    try:
        entries = json.loads(text)
        pairs = [(entry["topology"], entry["size"]) for entry in entries]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
    return pairs if all(isinstance(level, str) for level, _ in pairs) else []


def check_slices(role: Role, request: TopologyRequest) -> None:
    """A slice cannot have more pods than its role. Kueue does not check that it divides them."""
    if request.slices and request.slices[0].size > role.count:
        cause = f"a slice of {request.slices[0].size} is larger than the pod count, {role.count}"
        _note(role, _LAYERS if request.slices_listed else _SLICE_SIZE, cause, "slice-larger-than-pod-set")


def check_groups(requests: Sequence[tuple[Role, TopologyRequest]]) -> None:
    """A group joins exactly two roles, one of them a single pod, that ask for the same level."""
    groups: dict[str, list[tuple[Role, TopologyRequest]]] = {}
    for role, request in requests:
        if request.group is not None:
            groups.setdefault(request.group, []).append((role, request))
    for name, members in groups.items():
        if len(members) != 2:
            cause = f"must be shared by exactly two pod sets, not {len(members)}"
        elif all(role.count != 1 for role, _ in members):
            cause = "needs one of its two pod sets to be a single pod"
        elif len({(request.required, request.preferred) for _, request in members}) > 1:
            cause = "needs both its pod sets to require or prefer the same level"
        else:
            continue
        _note(members[0][0], _GROUP, f"the group {shown(name)} {cause}", "bad-pod-set-group")


def topology_annotations(request: TopologyRequest | None) -> dict[str, str]:
    """The annotations that make a request. One layer of slices is written in the way that it was read."""
    if request is None:
        return {}
    unconstrained = None if request.unconstrained is None else str(request.unconstrained).lower()
    written = {
        _REQUIRED: request.required,
        _PREFERRED: request.preferred,
        _UNCONSTRAINED: unconstrained,
        _GROUP: request.group,
    }
    if request.slices_listed and request.slices:
        written[_LAYERS] = json.dumps(
            [{"topology": each.level, "size": each.size} for each in request.slices]
        )
    elif request.slices:
        written |= {_SLICE_LEVEL: request.slices[0].level, _SLICE_SIZE: str(request.slices[0].size)}
    return {key: value for key, value in written.items() if value is not None}
