"""Refuse an argument of the wrong type where it comes in, and say what was probably meant.

Public functions and constructors call these once. The engine trusts its types.
"""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, TypeVar, get_args

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError

T = TypeVar("T")
OPTIONAL_TEXT = str | None

_NUMBERS = (int, float, Real)  # `Real` alone would do, but is slow to test.
_LIKELY_MEANT = ("cluster", "assignment", "workload", "settings", "key", "name")
"""The attributes whose owner is often given in their place, such as a `Cycle` for its `cluster`."""


def expect(value: object, kind: Any, path: str) -> None:
    """Refuse a value that is not an instance of `kind`, which is a class or a union of classes."""
    if not isinstance(value, kind):
        *others, last = map(_named, get_args(kind) or (kind,))
        wanted = f"{', '.join(others)} or {last}" if others else last
        meant = [name for name in _LIKELY_MEANT if isinstance(getattr(value, name, ...), kind)]
        raise wrong_type(value, wanted, path, f"give its .{meant[0]}" if meant else "")


def expect_each(arguments: tuple[object, ...], kind: Any, name: str) -> None:
    """The same for the arguments of a function that takes `*name`."""
    for value in arguments:
        if not isinstance(value, kind):
            if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
                raise wrong_type(value, "given one by one", name, f"unpack them, as in *{name}")
            expect(value, kind, name)


def expect_time(value: object, path: str) -> None:
    """Refuse a time that is given but is not a number. NaN, which differs from itself, is not one."""
    if value is not None and not (isinstance(value, _NUMBERS) and value == value):
        fix = "give its .timestamp()" if hasattr(value, "timestamp") else ""
        raise wrong_type(value, "a number of seconds", path, fix)


def listed(items: Iterable[T], kind: Any, path: str) -> tuple[T, ...]:
    """The items as a tuple, if each is an instance of `kind`."""
    if not hasattr(items, "__iter__") or (isinstance(items, str | Mapping) and items):
        if isinstance(items, Mapping):
            raise wrong_type(items, "a list", path, "give its .values()")
        raise wrong_type(items, "a list", path, "put it in a list" if isinstance(items, kind) else "")
    items = tuple(items)
    for index, item in enumerate(items):
        if not isinstance(item, kind):
            expect(item, kind, f"{path}[{index}]")
    return items


def listed_names(names: Iterable[str], path: str) -> tuple[str, ...]:
    """Names or keys as a tuple. A lone string is one of them, not its letters."""
    if isinstance(names, str):
        return (names,)
    return listed(names.keys() if isinstance(names, Mapping) else names, str, path)


def wrong_type(value: object, wanted: str, path: str, fix: str = "") -> InvalidInputError:
    """The error for a value that is not what is `wanted`."""
    given = shown(value) if isinstance(value, str | int | float) else _named(type(value))
    cause = f"must be {wanted}, not {given}"
    return InvalidInputError(Fault("wrong-type", f"{cause}; {fix}" if fix else cause, path))


def _named(kind: type) -> str:
    if issubclass(kind, Mapping):
        return "a mapping"
    special = {str: "text", type(None): "None", int: "a whole number"}
    return special.get(kind) or f"{'an' if kind.__name__[0] in 'AEIOaeio' else 'a'} {kind.__name__}"
