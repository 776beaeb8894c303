"""Whether `kubectl apply` of a manifest would change part of the object that the cluster holds.

The cluster's copy has defaults and additions that the manifest lacks, and a dump may leave fields out.
"""

import json
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from accelsched.errors import InvalidInputError
from accelsched.manifests._reading.common_fields import annotation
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


def differs(stored: Fields, manifest: Fields, path: Iterable[str]) -> bool:
    """Compare the two at a path of keys. Against a dump, only the fields that it keeps can be compared."""
    path, applied = tuple(path), _last_applied(stored)
    new = stored.build(plain_copy, manifest.data)
    new = _at(kept_part(new) if annotation(stored, TRIMMED) else new, path)
    if applied is not None and _at(applied, path) == new:
        return False
    # kubectl removes only what an earlier manifest set.
    return not _holds(_at(stored.data, path), new) or not _holds(new, _at(applied, path))


def _at(data: Any, path: Iterable[str]) -> Any:
    return reduce(lambda owner, key: owner.get(key) if isinstance(owner, Mapping) else None, path, data)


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
