"""Immutable containers, and the converters that put callers' data into them."""

from collections.abc import Collection, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, Self, TypeVar

K = TypeVar("K")
V_co = TypeVar("V_co", covariant=True)

_ALWAYS_SHOWN, _LONGEST_REPR = 8, 2000


def short_repr(items: Collection[Any]) -> str:
    """The `repr` of a tuple or a mapping, cut short if it has many items and would fill a page.

    >>> short_repr(("x" * 900,) * 50)[-19:]
    "xxxx', ... 48 more)"
    """
    is_map = isinstance(items, Mapping)
    if len(items) <= _ALWAYS_SHOWN:
        return repr(dict(items) if isinstance(items, Mapping) else items)
    parts: list[str] = []
    length = 0
    for each in items:
        part = f"{each!r}: {items[each]!r}" if isinstance(items, Mapping) else repr(each)
        length += len(part)
        if length > _LONGEST_REPR and parts:
            parts.append(f"... {len(items) - len(parts)} more")
            break
        parts.append(part)
    return ("{%s}" if is_map else "(%s)") % ", ".join(parts)


class FrozenMap(Mapping[K, V_co]):
    """A hashable mapping that keeps its insertion order and compares like a dict."""

    __slots__ = ("_hash", "_items")

    def __init__(self, items: Mapping[K, V_co] | Iterable[tuple[K, V_co]] = ()) -> None:
        self._items: dict[K, V_co] = dict(items)
        self._hash: int | None = None

    def __getitem__(self, key: K) -> V_co:
        return self._items[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, key: object) -> bool:
        return key in self._items

    if not TYPE_CHECKING:  # A type checker keeps the signatures of `Mapping.get`.

        def get(self, key: K, default: Any = None) -> Any:
            """As for a dict. `Mapping.get` would raise and catch an error for each key that is absent."""
            return self._items.get(key, default)

    def keys(self) -> KeysView[K]:
        return self._items.keys()

    def values(self) -> ValuesView[V_co]:
        return self._items.values()

    def items(self) -> ItemsView[K, V_co]:
        return self._items.items()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, FrozenMap):
            return self._items == other._items
        return self._items == other

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self._items.items()))
        return self._hash

    def __reduce__(self) -> tuple[type[Self], tuple[dict[K, V_co]]]:
        # The cached hash stays behind: strings hash differently in another process.
        return type(self), (self._items,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({short_repr(self._items)})"


EMPTY: FrozenMap[Any, Any] = FrozenMap()


def text_map(items: Mapping[str, str]) -> FrozenMap[str, str]:
    """Freeze labels or a node selector."""
    return items if isinstance(items, FrozenMap) else FrozenMap(items)


def texts(items: Iterable[str]) -> tuple[str, ...]:
    """Freeze a list of names. A lone string is one name, not its letters."""
    return (items,) if isinstance(items, str) else tuple(items)


def freeze(data: Any) -> Any:
    """Return JSON-like data with its dicts as `FrozenMap` and its lists as tuples."""
    if isinstance(data, Mapping):
        return FrozenMap({key: freeze(value) for key, value in data.items()})
    return tuple(map(freeze, data)) if isinstance(data, list | tuple) else data


def thaw(data: Any) -> Any:
    """Return a deep copy of JSON-like data, made of plain dicts and lists."""
    if isinstance(data, Mapping):
        return {key: thaw(value) for key, value in data.items()}
    return [thaw(item) for item in data] if isinstance(data, list | tuple) else data
