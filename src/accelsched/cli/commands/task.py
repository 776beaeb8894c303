"""`accelsched task`."""

import argparse

from accelsched import manifests
from accelsched._checks import shown
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_output, read_documents
from accelsched.cli.output.json import plain, show_json
from accelsched.cli.output.terminal import Page, Span
from accelsched.errors import Fault, InvalidInputError
from accelsched.resources import TaskResources


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add_files(parser, required=False)
    add_output(parser)
    add = parser.add_argument
    add("-p", "--project", required=True, help="the task's Flyte project")
    add("-d", "--domain", required=True, help="its domain, such as production")
    add("-w", "--workflow", default="", help="the workflow that launches it, if any")
    for side, example in (("requests", "cpu=2,mem=4Gi"), ("limits", "mem=8Gi,gpu=1")):
        add(
            f"--{side}",
            action="append",
            default=[],
            metavar="LIST",
            help=f"the task's own, such as {example}",
        )


def _amounts(option: str, lists: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in ",".join(lists).split(",") if lists else ():
        name, _, amount = (part.strip() for part in item.partition("="))
        name = name.replace("-", "_")
        if not amount or name in found:
            cause = "repeats a resource" if amount else "is not a resource and an amount, such as cpu=2"
            raise InvalidInputError(Fault("usage", f"{shown(item)} {cause}", option))
        found[name] = amount
    return found


def run(options: argparse.Namespace) -> Exit:
    """Print whether the task registers, and what it is launched with."""
    task = TaskResources(_amounts("--requests", options.requests), _amounts("--limits", options.limits))
    policy = manifests.read_flyte(read_documents(options.paths or []))
    refusals = policy.check_registration(task, options.project, options.domain)
    resolved = policy.resolve(task, options.project, options.domain, options.workflow)
    if options.output == "json":
        amounts = {
            name: plain(getattr(resolved, name)) for name in ("requests", "limits", "request_of", "limit_of")
        }
        show_json({"registers": not refusals, "refusals": refusals, **amounts, "notes": resolved.notes})
    else:
        page = Page()
        verdict: Span = ("does not register", "red") if refusals else ("registers", "green")
        page.line("Task in ", (f"{options.project}/{options.domain}", "bold"), ": ", verdict)
        for each in refusals:
            page.paragraph(str(each), lead="  - ")
        page.line("If it did, it would be launched with:" if refusals else "It is launched with:")
        for line in str(resolved).splitlines():
            page.paragraph(line, lead="  ")
        page.show()
    return Exit.NO if refusals else Exit.YES
