"""A pod set's `topologyAssignment`: the compact form of v1beta2, or the plain list of v1beta1."""

from collections.abc import Sequence
from itertools import repeat
from typing import TypeVar

from accelsched.gang import Domain, Placement
from accelsched.gang._internal import MAX_LEVELS
from accelsched.manifests._reading.common_fields import read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import check_size, sized

T = TypeVar("T")

MAX_SLICES = 1000


def read_placement(assignment: Fields) -> Placement | None:
    """Read a `topologyAssignment`. One that is absent, or has a fault, is None."""
    if not assignment:
        return None
    faults = assignment.reading.faults
    before = len(faults)
    check_size(assignment.require("levels"), "levels", 1, MAX_LEVELS)
    levels = assignment.texts("levels")
    if assignment.has("domains"):
        domains = [
            Domain(each.require("values", "count").texts("values"), each.integer("count", 0))
            for each in assignment.children("domains")
        ]
    else:
        slices = sized(assignment.require("slices"), "slices", 0, MAX_SLICES)
        domains = [domain for each in slices for domain in _read_slice(each, len(levels))]
    return assignment.build(Placement, levels, domains) if len(faults) == before else None


def _read_slice(part: Fields, levels: int) -> list[Domain]:
    faults = part.reading.faults
    before = len(faults)
    size = read_count(part.require("domainCount", "valuesPerLevel", "podCounts"), "domainCount", least=1)
    given = part.children("valuesPerLevel")
    if levels and len(given) != levels:
        part.fault("valuesPerLevel", "invalid", f"has {len(given)} entries for {levels} levels")
    if len(faults) > before or not given:
        return []
    values = [_read_values(each, size) for each in given]
    counts = _read_counts(part.child("podCounts"), size)
    if len(faults) > before:
        return []
    if isinstance(counts, int) and all(isinstance(each, str) for each in values):
        # One domain, however often: a few bytes of input must not make millions of values.
        size, counts = 1, counts * size
    columns = [repeat(each, size) if isinstance(each, str) else each for each in values]
    paths = zip(*columns, strict=True)
    return list(map(Domain, paths, repeat(counts) if isinstance(counts, int) else counts))


def _is_universal(owner: Fields) -> bool:
    if owner.has("universal") == owner.has("individual"):
        owner.fault("", "invalid", "needs exactly one of universal and individual")
    return not owner.has("individual")


def _one_each(owner: Fields, key: str, items: Sequence[T], size: int) -> Sequence[T]:
    if len(items) != size:
        owner.fault(key, "invalid", f"has {len(items)} entries, where domainCount is {size}")
    return items


def _read_values(level: Fields, size: int) -> str | list[str]:
    if _is_universal(level):
        return level.text("universal", "")
    each = level.child("individual")
    prefix, suffix = each.text("prefix", ""), each.text("suffix", "")
    if max(len(prefix), len(suffix)) > 63:
        each.fault("", "invalid", "a prefix or suffix has at most 63 characters")
        return ""
    return [prefix + root + suffix for root in _one_each(each, "roots", each.texts("roots"), size)]


def _read_counts(counts: Fields, size: int) -> int | Sequence[int]:
    if _is_universal(counts):
        return read_count(counts, "universal", least=1)
    given = counts.items("individual")
    if not all(type(count) is int and count > 0 for count in given):
        counts.fault("individual", "invalid", "must hold only whole numbers above zero")
    return _one_each(counts, "individual", given, size)
