"""Lists under a heading."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from accelsched.cli.output.terminal import Page

T = TypeVar("T")

MAX_LISTED = 10


def write_list(page: Page, heading: str, items: Sequence[T], text: Callable[[T], str] = str) -> None:
    """The first few items under a heading, if there are any."""
    if items:
        page.line()
        page.paragraph(heading, style="bold")
        for item in items[:MAX_LISTED]:
            page.paragraph(text(item), lead="  - ")
        if len(items) > MAX_LISTED:
            page.paragraph(f"and {len(items) - MAX_LISTED} more, which -o json lists", lead="  - ")


def write_footnotes(page: Page, heading: str, items: Sequence[str]) -> None:
    """Every item, dimmed, under a heading, if there are any."""
    if items:
        page.line()
        page.paragraph(heading, style="dim")
        for item in items:
            page.paragraph(item, lead="  - ", style="dim")
