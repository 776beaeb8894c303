"""`accelsched lint`."""

import argparse

from accelsched import advice
from accelsched.cli.commands import Exit
from accelsched.cli.input.files import only_manifests, read_text
from accelsched.cli.input.options import add_output, add_reading, read_given, reading_options
from accelsched.cli.output.findings_text import totals, write_findings
from accelsched.cli.output.github import Annotations
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.lists import write_footnotes
from accelsched.cli.output.terminal import Page
from accelsched.errors import InvalidInputError, NothingToCheckError

_FAILING = {"error": {"error"}, "warning": {"error", "warning"}, "none": set()}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="PATH", help="a file or folder, as for -f")
    parser.add_argument(
        "--skip-other-files",
        action="store_true",
        help="pass over files that are not plain Kubernetes manifests, and succeed with nothing to check",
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
    add_output(parser, "github")


def run(options: argparse.Namespace) -> Exit:
    """Print each finding with its fix."""
    try:
        report = _lint(options)
    except InvalidInputError as error:
        if options.output == "github":
            Annotations(page := Page(), read_text).faults(error.faults)
            page.show()
        raise
    if options.output == "json":
        lists = {"findings": report.findings, "silenced": report.silenced}
        rows = {name: [fields(each) for each in found] for name, found in lists.items()}
        show_json({**rows, "assumptions": report.assumptions})
    elif options.output == "github":
        Annotations(page := Page(), read_text).findings(report.findings)
        page.line(totals(report.findings))
        page.show()
    else:
        _write(report)
    return Exit.NO if _FAILING[options.fail_on] & {each.severity for each in report.findings} else Exit.YES


def _lint(options: argparse.Namespace) -> advice.LintReport:
    nothing = advice.LintReport(findings=(), silenced=(), assumptions=())
    options.paths = [*(options.paths or ()), *options.files]
    if options.skip_other_files and options.paths:
        options.paths = only_manifests(options.paths)
        if not (options.paths or options.live):
            return nothing
    documents = read_given(options)
    try:
        return advice.lint(documents, silence=options.silence, **reading_options(options))
    except NothingToCheckError:
        if options.skip_other_files:
            return nothing
        raise


def _write(report: advice.LintReport) -> None:
    page = Page()
    write_findings(page, report.findings)
    page.line(
        (totals(report.findings) + f", {len(report.silenced)} silenced" * bool(report.silenced), "bold")
    )
    write_footnotes(page, "Assumed:", report.assumptions)
    page.show()
