"""Reading equal data once. A dump repeats itself: pod sets, assignments, the sizes of nodes."""

import marshal
from collections.abc import Callable
from typing import Any, TypeVar

from accelsched.manifests._fields import Fields

T = TypeVar("T")


def memoized(owner: Fields, key: tuple[Any, ...], data: Any, read: Callable[[], T]) -> T:
    """Call `read` once for each `key` and plain `data`, unless it finds a fault."""
    reading = owner.reading
    try:
        # Unlike a tuple of the values, this tells 1 from true. It never writes out what aliases repeat.
        key = key, marshal.dumps(data, 4)
    except ValueError:
        return read()
    value: T | None = reading.memo.get(key)
    if value is None:
        before = len(reading.faults)
        value = read()
        if len(reading.faults) == before:
            reading.memo[key] = value
    return value
