"""JSON for programs: one conversion for all of the library's values."""

import functools
import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import attrs

from accelsched._memo import remember
from accelsched.cli.output.terminal import write_lines
from accelsched.resources import Quantity

_Known: TypeAlias = dict[int, tuple[object, Any]]
"""The plain data of values, by their `id`. Each is kept with it, so that no other value can get that `id`."""

_PLAIN = frozenset({type(None), str, int, bool})
_encode = json.JSONEncoder(check_circular=False).encode


@functools.cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in attrs.fields(kind) if not field.name.startswith("_"))


def fields(value: object, known: _Known | None = None) -> dict[str, Any]:
    """The public attributes of an attrs value, as plain data."""
    kind: Any = type(value)
    members = {}
    for name in _field_names(kind):
        member = getattr(value, name)
        members[name] = member if type(member) in _PLAIN else plain(member, known)
    return members


def plain(value: Any, known: _Known | None = None) -> Any:
    """Plain data for any value. An attrs value gets its `type`, and its `__str__` as `message`.

    >>> from accelsched.gang import Taint
    >>> plain(Taint("spot"))
    {'type': 'Taint', 'key': 'spot', 'value': '', 'effect': 'NoSchedule', 'message': 'spot:NoSchedule'}
    """
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is Quantity:
        return str(value)
    if kind is tuple or kind is list:
        return [plain(item, known) for item in value] if value else []
    if kind is float:
        return value if math.isfinite(value) else _encode(value)
    if kind is frozenset:
        return plain(sorted(value))
    if known and id(value) in known:
        return known[id(value)][1]
    if not attrs.has(kind):
        return {str(key): plain(item, known) for key, item in value.items()}
    data = {"type": kind.__name__, **fields(value, known)}
    if kind.__str__ is not object.__str__:
        data["message"] = str(value)
    return data if known is None else remember(known, id(value), (value, data), 4096)[1]


class Rows:
    """A long JSON list. Each row is given as a dict of plain members, and an attrs value or None.

    The value's fields are added to the members. What many rows share is made plain only once.
    """

    def __init__(self, rows: Iterable[tuple[Mapping[str, Any], object]]) -> None:
        known: _Known = {}
        self.lines = [_encode(own if more is None else {**own, **fields(more, known)}) for own, more in rows]


def show_json(document: Mapping[str, object]) -> None:
    """Print one object, with a line for each member, or for each item where the member is a list."""
    lines = ["{"]
    for key, value in document.items():
        if isinstance(value, Rows | list | tuple):
            items = value.lines if isinstance(value, Rows) else [_encode(plain(item)) for item in value]
            lines.append(f"  {_encode(key)}: [")
            lines += (f"    {item}," for item in items)
            lines[-1] = lines[-1].removesuffix(",")
            lines.append("  ],")
        else:
            lines.append(f"  {_encode(key)}: {_encode(plain(value))},")
    lines[-1] = lines[-1].removesuffix(",")
    write_lines(sys.stdout, [*lines, "}"])
