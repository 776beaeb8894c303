"""Text for people, as `str` gives it. The command only adds colour and wraps it."""

import functools
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

Style: TypeAlias = Literal["", "bold", "dim", "red", "green", "yellow", "magenta"]

_TIME_UNITS = ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))


class Paragraph(NamedTuple):
    """Text that starts after `lead`. If it `wraps`, it may go on below at the same column."""

    text: str
    lead: str = ""
    style: Style = ""
    wraps: bool = True

    def indented(self) -> "Paragraph":
        return Paragraph(self.text, f"  {self.lead}", self.style, self.wraps)


def as_text(paragraphs: Iterable[Paragraph]) -> str:
    """One line for each paragraph."""
    return "\n".join(printable(each.lead + each.text) for each in paragraphs)


@functools.lru_cache(maxsize=4096)
def wrapped(lead: str, text: str, width: int) -> Sequence[str]:
    """The lines of a paragraph on a terminal of that width."""
    return textwrap.wrap(
        printable(text),
        max(width, len(lead) + 20),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def height(paragraphs: Iterable[Paragraph]) -> int:
    """The lines that they take, indented under a heading, on a terminal of 80 columns."""
    return sum(len(wrapped(each.indented().lead, each.text, 80)) for each in paragraphs)


def field_path(steps: Iterable[str | int]) -> str:
    """Write keys and indexes as the path of a field.

    >>> field_path(["spec", "groups", 0, "labels", "example.com/team"])
    'spec.groups[0].labels[example.com/team]'
    """
    parts = (f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step}]" for step in steps)
    return "".join(parts).removeprefix(".")


def printable(text: str) -> str:
    r"""Spell out line breaks, escape sequences and other characters that a terminal would act on.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def columns(rows: Sequence[Sequence[str]], *, left: int = 1) -> list[str]:
    """Align rows of equal length: the first `left` columns to the left, and the rest to the right.

    >>> columns([("cpu", "8"), ("memory", "64Gi")])
    ['cpu        8', 'memory  64Gi']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'<' if index < left else '>'}{width}}}" for index, width in enumerate(widths))
    return [layout.format(*row).rstrip() for row in rows]


def span(seconds: float) -> str:
    """A length of time, in its two largest units.

    >>> [span(each) for each in (0, 0.25, 59.97, 5400, 90000, math.inf)]
    ['0', '0.25s', '1m', '1h30m', '1d1h', 'never']
    """
    if math.isinf(seconds):
        return "never"
    if seconds < 59.5:
        return f"{seconds:.2g}s" if seconds else "0"
    large, name, small, part = next(each for each in _TIME_UNITS if round(seconds) >= each[0])
    whole, rest = divmod(round(seconds / small), large // small)
    return f"{whole}{name}{f'{rest}{part}' if rest else ''}"
