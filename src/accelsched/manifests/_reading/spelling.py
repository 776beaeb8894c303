"""Telling a mistyped name from one that a newer version may have brought."""

import functools
import unicodedata

from accelsched._checks import suggestion


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name[:256]).casefold()))


def _edits(one: str, other: str) -> int:
    row = list(range(len(other) + 1))
    for i, letter in enumerate(one, 1):
        above, row = row, [i]
        for j, wanted in enumerate(other):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (letter != wanted)))
    return row[-1]


def is_near(given: str, name: str) -> bool:
    """Whether they differ only in case, width, punctuation and one slip, or two if the name is long."""
    given, name = _folded(given), _folded(name)
    slips = 2 if len(name) >= 8 or sorted(given) == sorted(name) else 1
    return abs(len(given) - len(name)) <= slips and _edits(given, name) <= slips


@functools.lru_cache(maxsize=4096)
def is_near_any(given: str, names: frozenset[str]) -> bool:
    """Whether `given` is a near miss of one of the names."""
    return any(is_near(given, name) for name in names)


@functools.lru_cache(maxsize=4096)
def hint(given: str, names: frozenset[str]) -> str:
    """`suggestion`, worked out once for a mistake that a whole dump repeats."""
    return suggestion(unicodedata.normalize("NFKC", given), sorted(names))
