"""Whether `kubectl apply` of a manifest would change part of the object that the cluster holds.

The cluster's copy has defaults and additions that the manifest lacks, and a dump may leave fields out.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from accelsched.errors import InvalidInputError
from accelsched.manifests._reading.common_fields import PRIORITY_LABEL, QUEUE_LABEL, annotation
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.kept import TRIMMED, kept_part
from accelsched.manifests._reading.walk import plain_copy
from accelsched.resources import Quantity

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_AMOUNTS = ("requests", "limits", "overhead")
_QUANTITIES = ("sizeLimit", "divisor")
_ADDED_TO = ("tolerations", "schedulingGates")
"""The lists that Kueue and the API server append to."""
_NEVER_ADDED = frozenset(
    {"resources", "requests", "limits", "initContainers", "numNodes", "resourcesPerNode"}
)


def with_kept_fields(stored: Fields, manifest: Fields) -> Fields:
    """A job's manifest with the counts and labels that it leaves to others, such as an autoscaler.

    kubectl removes only what an earlier manifest set. With no record of that, a missing label is taken to be
    removed, unless Kueue or the API server must have put it there.
    """
    applied, data = _last_applied(stored), dict(manifest.data)
    spec, metadata = manifest.child("spec"), manifest.child("metadata")
    for key in ("replicas", "parallelism"):
        if (
            spec
            and not spec.has(key)
            and stored.child("spec").has(key)
            and _at(applied, ("spec", key)) is None
        ):
            data["spec"] = {**data["spec"], key: _at(stored.data, ("spec", key))}
    labels = own = metadata.mapping("labels")
    for key in (QUEUE_LABEL, PRIORITY_LABEL):
        value = _at(stored.data, path := ("metadata", "labels", key))
        is_inherited = (
            not own and value == _at(data, ("spec", "template", *path)) and _at(data, ["kind"]) == "Job"
        )
        was_added = (
            _at(applied, path) is None
            if applied
            else is_inherited or (key, value) == (QUEUE_LABEL, "default")
        )
        if value and key not in own and was_added:
            labels = {**labels, key: value}
            data["metadata"] = {**metadata.data, "labels": labels}
    return manifest.replacing(data)


def differs(stored: Fields, manifest: Fields, path: Iterable[str | int]) -> bool:
    """Compare the two at a path. Against a dump, only the fields that it keeps can be compared."""
    path, applied = tuple(path), _last_applied(stored)
    new = stored.build(plain_copy, manifest.data)
    new = _at(kept_part(new) if annotation(stored, TRIMMED) else new, path)
    if applied is not None and _at(applied, path) == new:
        return False
    # kubectl removes only what an earlier manifest set.
    return not _holds(_at(stored.data, path), new) or not _holds(new, _at(applied, path))


def _at(data: Any, path: Iterable[str | int]) -> Any:
    for step in path:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list | tuple) and step < len(data) else None
        else:
            data = data.get(step) if isinstance(data, Mapping) else None
    return data


def _last_applied(stored: Fields) -> Any:
    try:
        return plain_copy(json.loads(annotation(stored, _LAST_APPLIED) or "null"))
    except (ValueError, RecursionError):
        return None


def _holds(stored: Any, wanted: Any, key: str = "") -> bool:
    """Whether all that is wanted is in what is stored."""
    if wanted in (None, "", [], {}) or (wanted == 0 and stored is None):
        return not (stored and key in _NEVER_ADDED)
    if isinstance(wanted, dict) and (stored is None or isinstance(stored, Mapping)):
        stored = stored or {}
        if key in _AMOUNTS:
            return _amounts(stored) == _amounts(wanted)
        return all(
            _holds(stored.get(each), wanted.get(each), each)
            for each in (*wanted, *(_NEVER_ADDED & stored.keys()))
        )
    if isinstance(wanted, list) and isinstance(stored, list | tuple):
        return (len(stored) == len(wanted) or (key in _ADDED_TO and len(stored) > len(wanted))) and all(
            map(_holds, stored, wanted)
        )
    return bool(stored == wanted) or (
        key in _QUANTITIES and _amounts({key: stored}) == _amounts({key: wanted})
    )


def _amounts(given: Mapping[str, Any]) -> object:
    try:
        return {name: Quantity.of(value) for name, value in given.items() if value is not None}
    except InvalidInputError:
        return given
