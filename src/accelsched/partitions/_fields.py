"""Converters and checks for the fields of catalogs and jobs."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from accelsched._checks import MAX_COUNT, shown
from accelsched.errors import Fault
from accelsched.partitions._units import MEMORY_FORM, TIME_FORM, parse_memory, parse_time

MAX_GPUS = 128
MAX_NAME = 256


# The converters hand on what they cannot read, so that the value's own check reports it with its path.


def as_mib(value: int | str | None) -> Any:
    """Convert text such as `64G`."""
    mib = parse_memory(value) if isinstance(value, str) else None
    return value if mib is None else mib


def as_minutes(value: float | str | None) -> Any:
    """Convert text such as `2-00:00:00`."""
    return parse_time(value) or value if isinstance(value, str) else value


def as_tuple(items: Iterable[Any] | int | None) -> tuple[Any, ...]:
    """Freeze a list. A lone name or number is a list of one, and None is an empty one."""
    if isinstance(items, tuple):
        return items
    if items is None:
        return ()
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)


def described(value: object) -> str:
    """A misplaced value, for a message. Only a plain one is quoted."""
    if isinstance(value, str | float) or (isinstance(value, int) and value.bit_length() <= 64):
        return shown(value)
    return f"this {type(value).__name__}"


def check_name(name: object, path: str) -> Iterator[Fault]:
    """Printable text with no space at either end."""
    if not isinstance(name, str):
        yield Fault("invalid", f"{described(name)} is not a name: write it as text, in quotes", path)
    elif not 0 < len(name) <= MAX_NAME or not name.isprintable() or name != name.strip():
        rule = f"1 to {MAX_NAME} printable characters, with no space at either end"
        yield Fault("invalid", f"{described(name)} is not a name: {rule}", path)


def check_names(names: Iterable[object], path: str) -> Iterator[Fault]:
    """Each is a name."""
    for position, name in enumerate(names):
        yield from check_name(name, f"{path}[{position}]")


def check_flag(value: object, path: str) -> Iterator[Fault]:
    """True or false."""
    if not isinstance(value, bool):
        yield Fault("invalid", f"{described(value)} is not true or false", path)


def check_all(kind: type, values: Iterable[object], path: str) -> Iterator[Fault]:
    """Each is of one class."""
    for position, value in enumerate(values):
        if not isinstance(value, kind):
            yield Fault("invalid", f"{described(value)} is not a {kind.__name__}", f"{path}[{position}]")


# Every job is checked, so these three return tuples: a generator each would cost more than routing the job.


def check_whole(value: object, path: str, least: int = 0, most: int = MAX_COUNT) -> tuple[Fault, ...]:
    """A whole number in a range."""
    if type(value) is int and least <= value <= most:
        return ()
    return (Fault("invalid", f"{described(value)} is not a whole number from {least} to {most}", path),)


def check_memory(value: object, path: str, least: int = 0) -> tuple[Fault, ...]:
    """What `as_mib` gave."""
    if isinstance(value, str):
        return (Fault("bad-memory", f"{shown(value)} is not an amount of memory: {MEMORY_FORM}", path),)
    return check_whole(value, path, least)


def check_time(value: object, path: str) -> tuple[Fault, ...]:
    """What `as_minutes` gave."""
    if isinstance(value, str):
        return (Fault("bad-time", f"{shown(value)} is not a time: {TIME_FORM}", path),)
    return () if value is None or value == math.inf else check_whole(value, path, 1)
