"""`accelsched task`."""

import argparse

from accelsched import manifests
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_output, read_documents
from accelsched.cli.input.values import AMOUNTS, by_name
from accelsched.cli.output.json import plain, show_json
from accelsched.cli.output.terminal import Page, Span
from accelsched.resources import TaskResources


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("-p", "--project", required=True, metavar="NAME", help="the task's Flyte project")
    add("-d", "--domain", required=True, metavar="NAME", help="its domain, such as production")
    add("-w", "--workflow", default="", metavar="NAME", help="the workflow that launches it, if any")
    for side, example in (("requests", "cpu=2,mem=4Gi"), ("limits", "mem=8Gi,gpu=1")):
        add(f"--{side}", default=[], help=f"the task's own, such as {example}; may be repeated", **AMOUNTS)
    add_files(parser)
    add_output(parser)


def _amounts(option: str, pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Flyte's files write `ephemeral-storage`, and flytekit `ephemeral_storage`."""
    return by_name(option, [(name.replace("-", "_"), amount) for name, amount in pairs])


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
