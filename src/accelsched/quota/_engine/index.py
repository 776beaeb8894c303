"""A mapping whose updated copies share nearly all of their memory."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Generic, TypeVar

V = TypeVar("V")
_SHARDS = 256


class Index(Generic[V]):
    """Keys are spread over shards by hash, and an update copies only the shards that it touches."""

    __slots__ = ("_shards",)

    def __init__(self, shards: list[dict[str, V]] | None = None) -> None:
        self._shards = shards or [{}] * _SHARDS

    def get(self, key: str) -> V | None:
        return self._shards[hash(key) % _SHARDS].get(key)

    def items(self) -> Iterator[tuple[str, V]]:
        """In no fixed order."""
        return chain.from_iterable(shard.items() for shard in self._shards)

    def updated(self, changes: Mapping[str, V | None]) -> "Index[V]":
        """A copy with these keys set, or removed where the value is `None`."""
        shards = self._shards.copy()
        for key, value in changes.items():
            number = hash(key) % _SHARDS
            if shards[number] is self._shards[number]:
                shards[number] = shards[number].copy()
            if value is None:
                shards[number].pop(key, None)
            else:
                shards[number][key] = value
        return Index(shards)
