"""The line on standard error that shows how far a long run has got."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypedDict

from accelsched._text import span

_INTERVAL = 0.2


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Show the latest text on standard error, if that is a terminal. It is wiped at the end."""
    is_seen = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    due, width = time.monotonic() + _INTERVAL, 0

    def show(text: str) -> None:
        nonlocal due, width
        if is_seen and (now := time.monotonic()) >= due:
            due, width = now + _INTERVAL, max(width, len(text))
            print(f"\r{text:{width}}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)


class Progress(TypedDict, total=False):
    """The callbacks that `simulate` and `compare` take."""

    progress: Callable[[int, int], None]
    on_time: Callable[[float], None]


@contextlib.contextmanager
def progress_line() -> Iterator[Progress]:
    """Show how far a replay has got, in simulated time and in jobs."""
    reached: float = 0

    def on_time(seconds: float) -> None:
        nonlocal reached
        reached = seconds

    def progress(done: int, total: int) -> None:
        show(f"Replaying: at {span(reached)}, {100 * done // max(total, 1)}% of the jobs have finished")

    with status_line() as show:
        yield Progress(progress=progress, on_time=on_time) if sys.stderr.isatty() else Progress()
