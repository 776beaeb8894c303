"""Weighted choices. Each shrinks towards its first value, so the plainest goes first."""

from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


def pick(*values: T) -> st.SearchStrategy[T]:
    """One of the values. Repeat one to make it likelier."""
    return st.sampled_from(values)


def seldom(*values: T) -> st.SearchStrategy[T | None]:
    """`None` two times in three."""
    return st.sampled_from((None,) * (2 * len(values)) + values)
