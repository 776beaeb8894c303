"""Text for people, as `str` gives it. The command only adds colour and wraps it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

Style: TypeAlias = Literal["", "bold", "dim", "red", "green", "yellow", "magenta"]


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
