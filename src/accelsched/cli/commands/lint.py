"""`accelsched lint`."""

import argparse

from accelsched import advice
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_output, add_reading, read_given, reading_options
from accelsched.cli.output.basis import write_section
from accelsched.cli.output.findings_text import totals, write_findings
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.terminal import Page

_FAILING = {"error": {"error"}, "warning": {"error", "warning"}, "none": set()}


def configure(parser: argparse.ArgumentParser) -> None:
    add_files(parser)
    add_output(parser)
    parser.add_argument(
        "--complete",
        action="store_true",
        help="the input is the whole cluster, so a name that leads nowhere is an error",
    )
    parser.add_argument(
        "--silence",
        type=lambda text: text.split(","),
        action="extend",
        default=[],
        metavar="CODE[:OBJECT]",
        help="leave out a code, everywhere or for one Kind/name or Kind/namespace/name; may be repeated",
    )
    parser.add_argument(
        "--fail-on",
        choices=tuple(_FAILING),
        default="error",
        help="the least severity that gives exit code 1 (default: error)",
    )
    add_reading(parser)


def run(options: argparse.Namespace) -> Exit:
    """Print each finding with its fix."""
    report = advice.lint(
        read_given(options),
        complete=options.complete,
        silence=options.silence,
        **reading_options(options),
    )
    if options.output == "json":
        lists = {"findings": report.findings, "silenced": report.silenced}
        rows = {name: [fields(each) for each in found] for name, found in lists.items()}
        show_json({**rows, "assumptions": report.assumptions})
    else:
        _write(report)
    return Exit.NO if _FAILING[options.fail_on] & {each.severity for each in report.findings} else Exit.YES


def _write(report: advice.LintReport) -> None:
    page = Page()
    write_findings(page, report.findings)
    page.line(
        (totals(report.findings) + f", {len(report.silenced)} silenced" * bool(report.silenced), "bold")
    )
    write_section(page, "Assumed:", report.assumptions)
    page.show()
