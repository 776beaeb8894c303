"""Reading equal data once. A dump repeats itself: pod sets, assignments, the sizes of nodes, mistakes."""

import marshal
from collections.abc import Callable
from typing import Any, TypeVar

from accelsched.errors import Fault
from accelsched.manifests._reading.fields import Fields

T = TypeVar("T")


def memoized(owner: Fields, key: tuple[Any, ...], data: Any, read: Callable[[], T]) -> T:
    """Call `read` once for each `key` and plain `data`. Its faults are noted for every object."""
    try:
        # Unlike a tuple of the values, this tells 1 from true. It never writes out what aliases repeat.
        key = key, marshal.dumps(data, 4)
    except ValueError:
        return read()
    value: T | None = owner.reading.memo.get(key)
    return _read_or_repeat(owner, key, read) if value is None else value


def _read_or_repeat(owner: Fields, key: tuple[Any, ...], read: Callable[[], T]) -> T:
    reading, with_path = owner.reading, (*key, owner.path)
    value: T
    if with_path in reading.memo:
        (value, faults), source = reading.memo[with_path], owner.source
        reading.faults += (Fault(each.code, each.message, each.path, source) for each in faults)
        return value
    before, unreadable = len(reading.faults), len(reading.unreadable)
    value = read()
    if len(reading.faults) == before:
        reading.memo[key] = value
    elif len(reading.unreadable) == unreadable:  # Such a field must be marked in each object.
        reading.memo[with_path] = value, reading.faults[before:]
    return value
