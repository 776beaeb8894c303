"""The checks that Kueue's CRD schemas make on names and on the sizes of lists."""

import functools

from accelsched._checks import is_dns_label, is_dns_subdomain, shown
from accelsched.manifests._reading.fields import Fields


@functools.cache
def keys(names: str) -> frozenset[str]:
    """The field names in a text, for `Fields.only`."""
    return frozenset(names.split())


_TRUE = ("True", True)
_STATUSES = (*_TRUE, "False", False, "Unknown")
METADATA = keys(
    "name generateName namespace uid resourceVersion generation creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields"
)
TEMPLATE = keys("metadata spec")
TOP_LEVEL = keys("apiVersion kind metadata spec status")


@functools.lru_cache(maxsize=4096)
def _is_name(name: str) -> bool:
    return is_dns_subdomain(name.lower())


def reference(owner: Fields, key: str) -> str:
    """The name of an object; empty if absent. Capitals pass, as they do in Kueue's scheduler."""
    name = owner.text(key, "")
    if name and not _is_name(name):
        rule = "use lower-case letters, digits, '-' and '.', with a letter or digit at both ends"
        owner.fault(key, "invalid", f"{shown(name)} cannot name an object: {rule}")
    return name


_is_label = functools.lru_cache(maxsize=4096)(is_dns_label)


def read_namespace_name(metadata: Fields, default: str) -> str:
    """The namespace that an object names, or else is put in."""
    name = metadata.text("namespace", "") or default
    if not _is_label(name):
        rule = "use at most 63 lower-case letters, digits and '-', with a letter or digit at both ends"
        metadata.fault("namespace", "invalid", f"{shown(name)} cannot name a namespace: {rule}")
    return name


def check_size(owner: Fields, key: str, least: int, most: int) -> None:
    """A list or map, if it is there, must have from `least` to `most` entries."""
    value = owner.data.get(key)
    if isinstance(value, (list, tuple, dict)) and not least <= len(value) <= most:
        owner.fault(key, "invalid", f"has {len(value)} entries, where Kueue takes {least} to {most}")


def sized(owner: Fields, key: str, least: int, most: int) -> list[Fields]:
    """A list of mappings of a bounded size."""
    check_size(owner, key, least, most)
    return owner.children(key)


def conditions(status: Fields) -> dict[str, Fields]:
    """An object's conditions by type."""
    found = {}
    for each in status.children("conditions"):
        found[each.text("type", "")] = each
        if each.data.get("status") not in _STATUSES:
            each.require("status").choice("status", ("True", "False", "Unknown"), None)
    return found


def holding(found: dict[str, Fields]) -> dict[str, Fields]:
    """Those of some conditions that hold. YAML reads an unquoted `True` as a boolean."""
    return {kind: each for kind, each in found.items() if each.data.get("status") in _TRUE}


def is_true(condition: Fields | None) -> bool:
    """Whether a condition is there and holds."""
    return condition is not None and condition.data.get("status") in _TRUE


def is_false(condition: Fields | None) -> bool:
    """Whether a condition is there and is known not to hold."""
    return condition is not None and condition.data.get("status") in ("False", False)
