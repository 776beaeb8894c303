"""Memos of bounded size."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def remember(memo: dict[K, V], key: K, value: V, most: int = 128) -> V:
    """Keep a value in a memo that starts afresh when it is full. Threads that race here lose only work."""
    if len(memo) >= most:
        memo.clear()
    memo[key] = value
    return value
