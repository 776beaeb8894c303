"""Findings for people, the same in every command."""

from collections.abc import Iterable, Sequence

from accelsched._checks import counted
from accelsched.cli.output.terminal import STYLES, Page, Span
from accelsched.findings import Finding


def write_findings(page: Page, findings: Iterable[Finding], indent: str = "") -> None:
    """Write each finding's code, place, message and fix. Those that name an object are set apart."""
    for each in findings:
        place = ": ".join(filter(None, (each.file, each.path)))
        heading: Span = (each.object, "bold") if each.object else place
        page.line(indent, (each.severity, STYLES[each.severity]), f" {each.code}: ", heading)
        if each.object:
            page.paragraph(place, lead=f"{indent}  ", style="dim")
        page.paragraph(each.message, lead=f"{indent}  ")
        page.paragraph(each.fix, lead=f"{indent}  Fix: ")
        if each.object:
            page.line()


def totals(findings: Sequence[Finding]) -> str:
    """Such as `1 error, 2 warnings`."""
    errors = sum(each.severity == "error" for each in findings)
    return f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
