"""The text of YuniKorn's task-groups annotation, written and read back."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from accelsched._checks import check_count, suggestion
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Affinity, Gang, PodShape, Requirement, TaskGroup
from accelsched.manifests._pods.spec import REQUIRED, read_affinity, read_spread, read_tolerations
from accelsched.manifests._reading.fields import Fields, Reading, present

MAX_LENGTH = 256 * 1024
"""Kubernetes allows no more for all the annotations of an object."""

# The types into which YuniKorn decodes the text, with their fields in the order that Go writes them.
# A dict is a struct, a list holds the type of its items, and `{str: ...}` is a map.
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_TEXTS = {str: str}
_EXPRESSIONS = [{"key": str, "operator": str, "values": [str]}]
_NODE_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_SELECTOR = {"matchLabels": _TEXTS, "matchExpressions": _EXPRESSIONS}
_POD_TERM = {
    "labelSelector": _SELECTOR,
    "namespaces": [str],
    "topologyKey": str,
    "namespaceSelector": _SELECTOR,
    "matchLabelKeys": [str],
    "mismatchLabelKeys": [str],
}
_POD_AFFINITY = {REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
_NODE_AFFINITY = {
    REQUIRED: {"nodeSelectorTerms": [_NODE_TERM]},
    _PREFERRED: [{"weight": int, "preference": _NODE_TERM}],
}
_SPREAD = {
    "maxSkew": int,
    "topologyKey": str,
    "whenUnsatisfiable": str,
    "labelSelector": _SELECTOR,
    "minDomains": int,
    "nodeAffinityPolicy": str,
    "nodeTaintsPolicy": str,
    "matchLabelKeys": [str],
}
_GROUP = {
    "name": str,
    "minMember": int,
    "minResource": {str: object},
    "nodeSelector": _TEXTS,
    "tolerations": [{"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}],
    "affinity": {
        "nodeAffinity": _NODE_AFFINITY,
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    },
    "labels": _TEXTS,
    "annotations": _TEXTS,
    "topologySpreadConstraints": [_SPREAD],
}
_TYPE_NAMES = {str: "text", int: "a whole number"}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Typed:
    """Puts data in the form that Go gives it: fields in order, maps sorted, and empty fields left out.

    Args:
        ignore: Unknown keys to drop. None drops them all, and matches the rest in any case, as Go does.
    """

    def __init__(self, ignore: frozenset[str] | None) -> None:
        self.faults: list[Fault] = []
        self._ignore = ignore

    def value(self, data: Any, kind: Any, path: str) -> Any:
        if isinstance(kind, list):
            if isinstance(data, list | tuple):
                return [self.value(item, kind[0], f"{path}[{index}]") for index, item in enumerate(data)]
            wanted = "a list"
        elif isinstance(kind, dict):
            if isinstance(data, Mapping) and all(isinstance(key, str) for key in data):
                return self._map(data, kind[str], path) if str in kind else self._struct(data, kind, path)
            wanted = "a mapping whose keys are text"
        elif kind is object or (type(data) is kind and (kind is str or data.bit_length() < 64)):
            return data
        else:
            wanted = _TYPE_NAMES[kind]
        self.faults.append(Fault("wrong-type", f"must be {wanted}", path))
        return None

    def _map(self, data: Mapping[str, Any], kind: type, path: str) -> dict[str, Any]:
        return {key: self.value(data[key], kind, f"{path}[{key}]") for key in sorted(data)}

    def _struct(self, data: Mapping[str, Any], kinds: dict[str, Any], path: str) -> dict[str, Any]:
        dot = f"{path}." if path else ""
        if self._ignore is None:
            names = {name.lower(): name for name in kinds}
            data = {names.get(key.lower(), key): value for key, value in data.items()}
        else:
            for key in sorted(data.keys() - kinds.keys() - self._ignore):
                cause = f"is not a known field{suggestion(key, kinds)}"
                self.faults.append(Fault("unknown-field", cause, dot + key[:80]))
        fields = {}
        for key, kind in kinds.items():
            if data.get(key) is not None:
                value = self.value(data[key], kind, dot + key)
                is_struct = isinstance(kind, dict) and str not in kind
                if value or kind is int or is_struct or key == "minResource":
                    fields[key] = value
        return fields


def group_entry(
    group: TaskGroup, resources: Mapping[str, str], labels: Mapping[str, str], ignore: frozenset[str]
) -> dict[str, Any]:
    """One entry of the list. A wrong type anywhere in it would void them all, and so is refused."""
    pod, typed = group.pod, _Typed(ignore)
    fields = {
        "name": group.name,
        "minMember": group.least,
        "minResource": resources,
        "nodeSelector": pod.node_selector or None,
        "tolerations": [
            {"key": t.key, "operator": t.operator, "value": t.value, "effect": t.effect}
            | {"tolerationSeconds": t.seconds}
            for t in pod.tolerations
        ],
        "affinity": pod.affinity and _affinity(pod.affinity),
        "labels": labels or None,
        "topologySpreadConstraints": pod.topology_spread,
    }
    entry: dict[str, Any] = typed.value(fields, _GROUP, "")
    refuse(typed.faults)
    return entry


def _affinity(affinity: Affinity) -> Mapping[str, Any]:
    def expressions(tests: Iterable[Requirement]) -> list[dict[str, Any]]:
        return [{"key": each.key, "operator": each.operator, "values": each.values} for each in tests]

    terms = [
        {
            "matchExpressions": expressions(term.match_expressions),
            "matchFields": expressions(term.match_fields),
        }
        for term in affinity.node_terms
    ]
    if not terms:
        return affinity.other
    node = {**affinity.other.get("nodeAffinity", {}), REQUIRED: {"nodeSelectorTerms": terms}}
    return {**affinity.other, "nodeAffinity": node}


def encode(entries: list[dict[str, Any]]) -> str:
    """The annotation's text."""
    text = _encode(entries)
    _check_length(text)
    return text


def _check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        cause = f"the task groups take more than {MAX_LENGTH // 1024} KiB, the limit for a pod's annotations"
        raise InvalidInputError(Fault("too-large", cause))


def read_task_groups(annotation: str) -> Gang:
    """Read a `yunikorn.apache.org/task-groups` annotation. Each group's pod is its placeholder.

    >>> read_task_groups('[{"name": "a", "minMember": 2, "minResource": {"cpu": "500m"}}]').total()
    ResourceMap({'cpu': '1'})

    Raises:
        InvalidInputError: If YuniKorn would drop the list, or could not make its placeholders.
    """
    typed, reading = _Typed(None), Reading()
    entries = typed.value(_decode(annotation), [_GROUP], "")
    refuse(typed.faults)
    listing = reading.open({"": entries})
    gang = listing.build(Gang, present(map(_read_group, listing.children(""))), renames={"groups": ""})
    reading.finish()
    assert gang is not None  # There would have been a fault.
    return gang


def _decode(text: str) -> Any:
    if not isinstance(text, str):
        raise InvalidInputError(Fault("wrong-type", "the annotation must be text"))
    _check_length(text)
    try:
        return json.loads(text, parse_constant=int)  # `int` refuses NaN and Infinity, as Go does.
    except (ValueError, RecursionError) as error:
        place = f" at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInputError(Fault("syntax", f"is not valid JSON{place}")) from None


def _read_group(entry: Fields) -> TaskGroup | None:
    count = entry.require("name", "minMember", "minResource").integer("minMember", 1)
    faults = list(check_count(count, "minMember", 1))
    entry.report(faults)
    pod = entry.build(
        PodShape,
        entry.resource_map("minResource"),
        labels=entry.string_map("labels"),
        node_selector=entry.string_map("nodeSelector"),
        affinity=read_affinity(entry.child("affinity")),
        tolerations=read_tolerations(entry),
        topology_spread=read_spread(entry),
        renames={"requests": "minResource"},
    )
    name = entry.text("name", "")
    return TaskGroup(name, count, pod) if name and pod and not faults else None
