"""`accelsched status`."""

import argparse

from accelsched.advice._internal import topics_of_status
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import REPEATED, add_output, add_reading, read_given, reading_options
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import show_json
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._internal import Setup, take_inventory


def configure(parser: argparse.ArgumentParser) -> None:
    for option, what in (
        ("--queue", "this ClusterQueue"),
        ("--cohort", "the queues below this cohort"),
        ("--in-namespace", "the queues that this namespace has a LocalQueue for"),
    ):
        parser.add_argument(option, metavar="NAME", help=f"show only {what}; may be repeated", **REPEATED)
    add_reading(parser)
    add_output(parser, verbose="rows of zeros, LocalQueues, and every setting and assumption")


def run(options: argparse.Namespace) -> Exit:
    """Print the state of every cohort and queue."""
    setup = Setup(read_given(options), skim_finished=True, **reading_options(options))
    inventory = take_inventory(setup, for_advice=False)
    status = inventory.cluster.status()
    if not status.queues and not status.cohorts:
        raise InvalidInputError(
            Fault("not-found", "nothing to show: the input has no ClusterQueue or Cohort")
        )
    status = status.only(queues=options.queue, cohorts=options.cohort, namespaces=options.in_namespace)
    if options.output == "json":
        parts = {"cohorts": status.cohorts, "queues": status.queues, "local_queues": status.local_queues}
        show_json({key: tuple(part.values()) for key, part in parts.items()} | basis_members(inventory))
    else:
        page = Page()
        page.add(status._paragraphs(options.verbose))
        write_basis(page, inventory, None if options.verbose else topics_of_status(inventory.cluster, status))
        page.show()
    return Exit.YES
