"""`accelsched partitions`."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence

from accelsched import partitions
from accelsched._checks import counted
from accelsched.cli.commands import Exit
from accelsched.cli.input.files import read_text
from accelsched.cli.input.options import add_output
from accelsched.cli.output.findings_text import totals, write_findings
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.partitions_text import write_routing
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError

_READ_AT_MOST = 2**26 + 4
"""Enough bytes to pass the library's limit on characters, however wide they are."""
_EXITS = {"valid": Exit.YES, "invalid": Exit.NO, "unknown": Exit.UNKNOWN}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --catalog FILE [OPTIONS] (SCRIPT [-- SBATCH_OPTIONS] | -- SBATCH_OPTIONS | --lint)"
    )
    parser.add_argument("script", nargs="?", metavar="SCRIPT", help="a batch script, or - for standard input")
    parser.add_argument("--catalog", required=True, metavar="FILE", help="the site's catalog, in TOML")
    parser.add_argument("-u", "--user", help="who submits the job (default: a user in no group)")
    parser.add_argument(
        "-g",
        "--group",
        dest="groups",
        action="append",
        default=[],
        metavar="GROUP",
        help="a group that the user is in; may be repeated",
    )
    parser.add_argument("-A", "--account", help="the account, in place of the script's")
    parser.add_argument("-q", "--qos", help="the QoS, in place of the script's")
    parser.add_argument("--lint", action="store_true", help="check the catalog itself, and take no job")
    add_output(parser)


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """Keep sbatch's words from argparse, which loses the `--` and would echo an `--export` in its errors."""
    split = words.index("--") if "--" in words else len(words)
    options, unknown = parser.parse_known_intermixed_args(words[:split])
    if unknown:
        name = unknown[0].partition("=")[0] if unknown[0].startswith("--") else "an argument"
        parser.error(f"{name!a} is not understood; give one script, and put sbatch's options after '--'")
    options.sbatch = words[split + 1 :]
    if options.lint == bool(options.script or options.sbatch):
        parser.error("give either a job (a script, sbatch options after '--', or both) or --lint")
    return options


def run(options: argparse.Namespace) -> Exit:
    """Route the job, or lint the catalog."""
    text = read_text(options.catalog)
    with _faults_in(options.catalog):
        catalog = partitions.read_catalog(text)
    return _lint(catalog, options) if options.lint else _route(catalog, options)


@contextlib.contextmanager
def _faults_in(path: str | None) -> Iterator[None]:
    name = "<stdin>" if path == "-" else path or ""
    try:
        yield
    except InvalidInputError as error:
        faults = (each if each.path == "command line" else each.under(source=name) for each in error.faults)
        raise InvalidInputError(*faults) from None


def _read_script(path: str) -> str:
    """sbatch reads bytes: it refuses a byte-order mark, and minds no encoding in comments."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            return stream.read(_READ_AT_MOST).decode(errors="replace")
    except OSError as error:
        raise InvalidInputError(Fault("unreadable", f"cannot be read: {error.strerror}")) from None


def _lint(catalog: partitions.Catalog, options: argparse.Namespace) -> Exit:
    findings = partitions.lint(catalog)
    if options.output == "json":
        show_json({"findings": [fields(each) for each in findings]})
    else:
        page = Page()
        write_findings(page, findings)
        page.line(f"{counted(len(catalog.partitions), 'partition')}: {totals(findings)}")
        page.show()
    return Exit.NO if any(each.severity == "error" for each in findings) else Exit.YES


def _route(catalog: partitions.Catalog, options: argparse.Namespace) -> Exit:
    with _faults_in(options.script):
        script = _read_script(options.script) if options.script else None
        submission = partitions.read_sbatch(script, options.sbatch, other_gres=catalog.other_gres)
        job = submission.job(
            catalog, user=options.user, groups=options.groups, account=options.account, qos=options.qos
        )
    routing = partitions.route(catalog, job)
    suggestions = partitions.suggest(catalog, job)
    notes = (*submission.notes, *submission.assumptions(catalog, job))
    if options.output == "json":
        answer = fields(routing) | {"refusals": tuple(routing.refusals.values()), "suggestions": suggestions}
        show_json(
            answer
            | {"job": job, "nodes": submission.need.nodes, "request": submission.request, "notes": notes}
        )
    else:
        page = Page()
        write_routing(page, job, routing, suggestions, notes)
        page.show()
    return _EXITS[routing.outcome]
