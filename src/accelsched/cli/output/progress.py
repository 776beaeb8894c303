"""A line of progress on standard error, if that is a terminal."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

_INTERVAL = 0.2


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[int, int], None] | None]:
    """Give what `simulate` takes as `progress`. A short run shows nothing, and the line is wiped."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    due, shown = time.monotonic() + _INTERVAL, ""

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) >= due:
            due, shown = now + _INTERVAL, f"Replaying: {100 * done // max(total, 1)}%"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
