"""`accelsched partitions`."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from accelsched import partitions
from accelsched._checks import counted
from accelsched.cli.commands import Exit
from accelsched.cli.input.files import read_text
from accelsched.cli.input.options import REPEATED, add_output, add_submitter
from accelsched.cli.input.slurm import is_script, read_script, read_site
from accelsched.cli.output.findings_text import totals, write_findings
from accelsched.cli.output.json import fields, plain, show_json
from accelsched.cli.output.partitions_text import write_routing
from accelsched.cli.output.terminal import Page, write_lines
from accelsched.errors import InvalidInputError

_EXITS = {"valid": Exit.YES, "invalid": Exit.NO, "unknown": Exit.UNKNOWN}
_WORST_FIRST = (Exit.BAD_INPUT, Exit.NO, Exit.UNKNOWN, Exit.YES)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [--site PATH...] [--catalog FILE] [OPTIONS] [SCRIPT...] [-- SBATCH_OPTIONS]\n"
        "       %(prog)s --catalog FILE (--lint | --emit lua)"
    )

    def repeatable(*names: str, help: str, **more: Any) -> None:
        parser.add_argument(*names, help=f"{help}; may be repeated", **REPEATED, **more)

    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help="batch scripts, or - for standard input")
    repeatable(
        "--site", nargs="+", metavar="PATH", help="slurm.conf, output of scontrol or sacctmgr, or a folder"
    )
    parser.add_argument("--catalog", metavar="FILE", help="the site's own filter, as a catalog in TOML")
    add_submitter(parser)
    parser.add_argument("-A", "--account", metavar="NAME", help="the account, in place of the script's")
    parser.add_argument("-q", "--qos", metavar="NAME", help="the QoS, in place of the script's")
    repeatable(
        "--plugin-option", metavar="NAME[=]", help="an sbatch option of a plug-in, with = if it needs a value"
    )
    repeatable(
        "--ignore", metavar="NAME", help="take a setting or option that is not modelled to change nothing"
    )
    parser.add_argument("--all", action="store_true", help="list a catalog's other partitions too")
    alone = parser.add_mutually_exclusive_group()
    alone.add_argument("--lint", action="store_true", help="check the catalog itself, and take no job")
    alone.add_argument(
        "--emit", choices=["lua"], help="write the catalog as a job_submit.lua, and take no job"
    )
    parser.add_argument(
        "--refuse-unknown", action="store_true", help="with --emit, refuse jobs that may break a limit"
    )
    add_output(parser)


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """Keep sbatch's words from argparse, which loses the `--` and would echo an `--export` in its errors."""
    split = words.index("--") if "--" in words else len(words)
    options, unknown = parser.parse_known_intermixed_args(words[:split])
    if unknown:
        name = unknown[0].partition("=")[0] if unknown[0].startswith("--") else "an argument"
        parser.error(f"{name!a} is not understood; put sbatch's options after '--'")
    options.sbatch = list(words[split + 1 :])
    following = [path for paths in options.site for path in paths[1:]]
    scripts = list(filter(is_script, following))
    if not (scripts or options.scripts or options.sbatch):
        scripts = following[-1:]
    options.site = [
        path for paths in options.site for path in paths if path == paths[0] or path not in scripts
    ]
    options.scripts += scripts
    if bool(options.lint or options.emit) == bool(options.scripts or options.sbatch):
        parser.error("give either a job (scripts, sbatch options after '--', or both), --lint or --emit")
    if (options.lint or options.emit) and (options.site or not options.catalog):
        parser.error("--lint and --emit take a --catalog, and no --site")
    if not (options.site or options.catalog):
        parser.error("give --site, --catalog or both")
    if options.refuse_unknown and not options.emit:
        parser.error("--refuse-unknown goes with --emit")
    return options


def run(options: argparse.Namespace) -> Exit:
    """Judge each script, or lint the catalog, or write it as Lua."""
    catalog = None
    if options.catalog:
        text = read_text(options.catalog)
        with _faults_in(options.catalog):
            catalog = partitions.read_catalog(text)
        if options.lint or options.emit:
            return (_lint if options.lint else _emit)(catalog, options)
    site = read_site(options.site) if options.site else None
    page, documents, exits = Page(), list[dict[str, Any]](), list[Exit]()
    several = len(options.scripts) > 1
    for path in options.scripts or [None]:
        if several:
            if exits:
                page.line()
            page.line((f"== {path}", "bold"))
        try:
            with _faults_in(path):
                answer = _judge(path, site, catalog, options)
        except InvalidInputError as error:
            if not several or error.path == "command line":
                raise
            page.line(("error:", "red"), " ", str(attrs.evolve(error.faults[0], source="")))
            documents.append({"script": path, "outcome": "error", "faults": plain(error.faults)})
            exits.append(Exit.BAD_INPUT)
            continue
        exits.append(_EXITS[answer.routing.outcome])
        documents.append({"script": path, **_document(answer)} if options.output == "json" else {})
        write_routing(page, answer.job, answer.routing, answer.suggestions, every=options.all)
    if options.output == "json":
        show_json({"scripts": documents} if several else documents[0])
    else:
        page.show()
    return min(exits, key=_WORST_FIRST.index)


class _Answer(NamedTuple):
    submission: partitions.Submission
    job: partitions.Job | None
    routing: partitions.Routing
    suggestions: Sequence[partitions.Suggestion]


def _judge(
    path: str | None,
    site: "partitions.Site | None",
    catalog: partitions.Catalog | None,
    options: argparse.Namespace,
) -> _Answer:
    overrides = [f"--{name}={value}" for name in ("account", "qos") if (value := getattr(options, name))]
    submission = partitions.read_sbatch(
        read_script(path) if path else None,
        options.sbatch + overrides,
        other_gres=[name for each in (site, catalog) if each for name in each.other_gres],
        plugin_options=options.plugin_option,
    )
    asker = {"user": options.user, "groups": options.groups}
    where = {"site": site, "catalog": catalog, "ignore": options.ignore, **asker}
    routing = partitions.judge(submission, **where)
    suggestions = () if routing else partitions.suggest_options(submission, **where)
    return _Answer(submission, submission.job(catalog, **asker) if catalog else None, routing, suggestions)


def _document(answer: _Answer) -> dict[str, Any]:
    submission, job, routing, suggestions = answer
    more = {
        "message": str(routing),
        "job": job,
        "nodes": submission.need.nodes,
        "request": submission.request,
    }
    return fields(routing) | {
        "refusals": tuple(routing.refusals.values()),
        "suggestions": suggestions,
        **more,
    }


@contextlib.contextmanager
def _faults_in(path: str | None) -> Iterator[None]:
    name = "<stdin>" if path == "-" else path or ""
    try:
        yield
    except InvalidInputError as error:
        faults = (each if each.path == "command line" else each.under(source=name) for each in error.faults)
        raise InvalidInputError(*faults) from None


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


def _emit(catalog: partitions.Catalog, options: argparse.Namespace) -> Exit:
    page = Page(sys.stderr)
    if errors := [each for each in partitions.lint(catalog) if each.severity == "error"]:
        write_findings(page, errors)
        page.line(f"No filter was written: the catalog has {counted(len(errors), 'error')}.")
        page.show()
        return Exit.NO
    write_lines(sys.stdout, partitions.write_lua(catalog, refuse_unknown=options.refuse_unknown).splitlines())
    if not catalog.cpu_partitions:
        message = "the catalog has no cpu_partitions, so this filter refuses every job that asks for no GPU"
        page.line(("warning:", "yellow"), " ", message)
        page.show()
    return Exit.YES
