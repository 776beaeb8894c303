"""A binary search that does not take it for granted that more is better."""

from collections.abc import Callable

_FEW = 8


def least(works: Callable[[int], object], high: int, *, hint: int | None = None) -> int:
    """A number from 0 to `high` that works while the one below it does not. `high` is assumed to work.

    The search starts at `hint`. Without one, a short range is tried in full, from 0 up.
    """
    if hint is None and high <= _FEW:
        return next((each for each in range(high) if works(each)), high)
    low = -1
    for guess in () if hint is None else (hint, hint - 1, 0):
        if low < guess < high:
            low, high = (low, guess) if works(guess) else (guess, high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return high
