"""JSON for programs: one conversion for all of the library's values."""

import functools
import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from accelsched.cli.output.terminal import write_lines
from accelsched.resources import Quantity

_encode = json.JSONEncoder(check_circular=False).encode


@functools.cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in attrs.fields(kind) if not field.name.startswith("_"))


def fields(value: object) -> dict[str, Any]:
    """The public attributes of an attrs value, as plain data."""
    kind: Any = type(value)
    return {name: plain(getattr(value, name)) for name in _field_names(kind)}


def plain(value: Any) -> Any:
    """Plain data for any value. An attrs value gets its `type`, and its `__str__` as `message`.

    >>> from accelsched.gang import Taint
    >>> plain(Taint("spot"))
    {'type': 'Taint', 'key': 'spot', 'value': '', 'effect': 'NoSchedule', 'message': 'spot:NoSchedule'}
    """
    kind = type(value)
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if kind is Quantity:
        return str(value)
    if kind is tuple or kind is list:
        return [plain(item) for item in value]
    if kind is float:
        return value if math.isfinite(value) else _encode(value)
    if kind is frozenset:
        return plain(sorted(value))
    if not attrs.has(kind):
        return {str(key): plain(item) for key, item in value.items()}
    message = {} if kind.__str__ is object.__str__ else {"message": str(value)}
    return {"type": kind.__name__, **fields(value), **message}


class Rows:
    """A long JSON list. Each row is given as a dict of plain members, and an attrs value or None.

    The value's fields are added to the members. Many rows have an equal value, which is encoded only once.
    """

    def __init__(self, rows: Iterable[tuple[Mapping[str, Any], object]]) -> None:
        rest = functools.cache(lambda value: "}" if value is None else f", {_encode(fields(value))[1:]}")
        self.lines = [_encode(own)[:-1] + rest(shared) for own, shared in rows]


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
