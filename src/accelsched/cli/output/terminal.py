"""Text for people: lines, paragraphs and columns. Whatever passes through here stays text."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO, TypeAlias

from accelsched._text import Paragraph, Style, columns, printable, wrapped

Span: TypeAlias = str | tuple[str, Style]

_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "red": "1;31",
    "green": "1;32",
    "yellow": "1;33",
    "magenta": "1;35",
}
_WIDEST = 120

STYLES: dict[str, Style] = {
    **dict.fromkeys(("admit", "preempt", "ok", "valid"), "green"),
    **dict.fromkeys(("wait", "warning"), "yellow"),
    **dict.fromkeys(("never", "error", "invalid"), "red"),
    "unknown": "magenta",
}
"""The colour of each outcome and severity."""


class Page:
    """Lines for a stream, by default standard output. On a terminal they are coloured and wrapped."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream = stream or sys.stdout
        self._lines: list[str] = []
        terminal = stream.isatty()
        knows_colour = os.environ.get("TERM") != "dumb" and (os.name != "nt" or "WT_SESSION" in os.environ)
        self._colour = terminal and knows_colour and not os.environ.get("NO_COLOR")
        wraps = terminal or "COLUMNS" in os.environ
        self._width = min(shutil.get_terminal_size().columns, _WIDEST) if wraps else None

    def line(self, *spans: Span) -> None:
        """Add one line, which is never wrapped."""
        line = ""
        for span in spans:
            text, style = (span, None) if isinstance(span, str) else span
            text = printable(text)
            line += f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and self._colour else text
        self._lines.append(line)

    def paragraph(self, text: str, *, lead: str = "", style: Style = "") -> None:
        """Add text that starts after `lead`, and goes on below at the same column."""
        self.add([Paragraph(text, lead, style)])

    def add(self, paragraphs: Iterable[Paragraph], indent: str = "") -> None:
        """Add the library's own text."""
        for text, lead, style, wraps in paragraphs:
            if wraps and self._width:
                for line in wrapped(indent + lead, text, self._width):
                    self.line((line, style))
            elif not self._colour:
                self._lines.append(printable(indent + lead + text))
            else:
                self.line(indent + lead, (text, style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
        """Add aligned rows: the first `left` columns to the left, and the rest to the right."""
        first, *rest = columns([header, *([*map(printable, row)] for row in rows)], left=left)
        self.line((first, "dim"))
        for line in rest:
            self.line(line)

    def show(self) -> None:
        """Write the lines out."""
        if isinstance(self._stream, io.TextIOWrapper):
            self._stream.reconfigure(errors="backslashreplace")
        write_lines(self._stream, self._lines)


def write_lines(stream: TextIO, lines: Sequence[str]) -> None:
    """Write in batches: few calls on an unbuffered stream, and a closed pipe is soon noticed."""
    for start in range(0, len(lines), 256):
        stream.write("\n".join(lines[start : start + 256]) + "\n")
    stream.flush()
