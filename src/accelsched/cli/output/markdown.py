"""A page as Markdown, for a comment on a pull request."""

import re
from collections.abc import Iterable, Sequence

from accelsched._text import Style, printable
from accelsched.cli.output.terminal import Page, Span

MAX_ROWS = 20
MAX_LENGTH = 400

_WORD = re.compile(r"(\(?)(.+?)(\)?[,.;:]?)", re.DOTALL)
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9'-]*%?|[0-9]+\.[0-9]+[A-Za-z]*|->")


def _word(word: str) -> str:
    parts = _WORD.fullmatch(word)
    if parts is None or _PLAIN.fullmatch(parts[2]):
        return word
    before, text, after = parts.groups()
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text else ""
    return f"{before}{fence}{pad}{text}{pad}{fence}{after}"


def inert(text: str) -> str:
    """Set all but plain words as code. A backslash would not stop GitHub's mentions and links.

    >>> print(inert("queue ml has 8 nvidia.com/gpu, says @all <b>"))
    queue ml has 8 `nvidia.com/gpu`, says `@all` `<b>`
    """
    text = printable(text)
    return " ".join(map(_word, text[:MAX_LENGTH].split())) + " ..." * (len(text) > MAX_LENGTH)


class MarkdownPage(Page):
    """Takes what is written for a terminal. A paragraph whose lead is a dash becomes an item of a list."""

    def line(self, *spans: Span) -> None:
        is_bold = any(not isinstance(each, str) and each[1] == "bold" for each in spans)
        text = "".join(each if isinstance(each, str) else each[0] for each in spans)
        self.paragraph(text, style="bold" if is_bold else "")

    def paragraph(self, text: str, *, lead: str = "", style: Style = "") -> None:
        if lead.strip() == "-":
            self._lines.append(f"- {inert(text)}")
        elif words := inert(lead + text):
            self._block([f"**{words}**" if style == "bold" else words])

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
        def row(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |"

        listed = [header, *rows]
        first, *rest = (
            row(inert(cell).replace("|", r"\|") for cell in each) for each in listed[: MAX_ROWS + 1]
        )
        self._block([first, row(":--" if n < left else "--:" for n in range(len(header))), *rest])
        if len(listed) > len(rest) + 1:
            self.paragraph(f"And {len(listed) - len(rest) - 1} more rows.")

    def _block(self, lines: Sequence[str]) -> None:
        """Add lines with a blank one on each side."""
        if self._lines and self._lines[-1]:
            self._lines.append("")
        self._lines += [*lines, ""]
