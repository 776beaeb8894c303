"""`accelsched status`."""

import argparse
import math
import sys
from collections.abc import Iterator

from accelsched.cli._basis import basis_members, write_basis
from accelsched.cli._exit import Exit
from accelsched.cli._json import show_json
from accelsched.cli._options import add_files, add_output, add_reading, read_inventory
from accelsched.cli._terminal import Page, Span, columns
from accelsched.errors import Fault, InvalidInputError
from accelsched.quota import CohortStatus, QueueStatus, Share, Status

_HEADER = ("", "", "USED", "QUOTA", "BORROWED", "AVAILABLE")
_DEEPEST_INDENT = 16


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add_files(parser)
    add_output(parser)
    add_reading(parser)


def run(options: argparse.Namespace) -> Exit:
    """Print the state of every cohort and queue."""
    inventory = read_inventory(options.paths, options)
    status = inventory.cluster.status()
    if not status.queues and not status.cohorts:
        raise InvalidInputError(
            Fault("not-found", "nothing to show: the input has no ClusterQueue or Cohort")
        )
    if options.output == "json":
        parts = {"cohorts": status.cohorts, "queues": status.queues, "local_queues": status.local_queues}
        show_json({key: tuple(part.values()) for key, part in parts.items()} | basis_members(inventory))
    else:
        page = Page(sys.stdout)
        _write_tree(page, status, shares=bool(inventory.cluster.settings.fair_sharing))
        write_basis(page, inventory)
        page.show()
    return Exit.YES


def _tree(status: Status) -> Iterator[tuple[str, CohortStatus | QueueStatus]]:
    """Each cohort before its members, with its indent. Queues under no sound cohort come last."""
    roots: list[CohortStatus | QueueStatus] = [
        each for each in status.cohorts.values() if each.parent is None
    ]
    roots += (each for each in status.queues.values() if each.cohort not in status.cohorts)
    stack = [(0, root) for root in reversed(roots)]
    while stack:
        depth, node = stack.pop()
        yield "  " * min(depth, _DEEPEST_INDENT), node
        if isinstance(node, CohortStatus):
            stack += ((depth + 1, status.cohorts[name]) for name in reversed(node.cohorts))
            stack += ((depth + 1, status.queues[name]) for name in reversed(node.queues))


def _rows(indent: str, node: CohortStatus | QueueStatus) -> list[tuple[str, ...]]:
    if isinstance(node, CohortStatus):
        figures = [(each.used, each.quota, "", "") for each in node.usage]
    else:
        figures = [(each.reserved, each.nominal, each.borrowed or "", each.available) for each in node.usage]
    return [
        (f"{indent}  {each.flavor}", each.resource, *map(str, row))
        for each, row in zip(node.usage, figures, strict=True)
    ]


def _share(share: Share) -> str:
    return f"share {'infinite' if math.isinf(share.value) else share.rounded}"


def _heading(node: CohortStatus | QueueStatus, shares: bool) -> tuple[Span, ...]:
    facts = []
    if isinstance(node, QueueStatus):
        facts = [f"{node.admitted} admitted", f"{node.pending} pending"]
        if node.reserving > node.admitted:
            facts.insert(1, f"{node.reserving - node.admitted} awaiting checks")
    if shares and node.share.value:
        facts.append(_share(node.share))
    kind = "queue" if isinstance(node, QueueStatus) else "cohort"
    return (f"{kind} {node.name}", "bold"), f": {', '.join(facts)}" if facts else ""


def _write_tree(page: Page, status: Status, *, shares: bool) -> None:
    nodes = [(indent, node, _rows(indent, node)) for indent, node in _tree(status)]
    table = iter(columns([_HEADER, *(row for _, _, rows in nodes for row in rows)], left=2))
    page.line((next(table), "dim"))
    for indent, node, rows in nodes:
        page.line(indent, *_heading(node, shares))
        for problem in node.problems if isinstance(node, QueueStatus) else ():
            page.paragraph(str(problem), lead=f"{indent}  inactive: ", style="red")
        for _ in rows:
            page.line(next(table))
