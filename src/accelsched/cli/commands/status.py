"""`accelsched status`."""

import argparse
import math
import string
from collections.abc import Iterator
from decimal import Decimal

from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_output, add_reading, read_inventory
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import show_json
from accelsched.cli.output.terminal import Page, Span, columns
from accelsched.errors import Fault, InvalidInputError
from accelsched.quota import CohortStatus, CohortUsage, QueueStatus, QueueUsage, Share, Status
from accelsched.resources import Quantity

_HEADER = ("", "", "USED", "QUOTA", "BORROWED", "AVAILABLE")
_DEEPEST_INDENT = 16
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def configure(parser: argparse.ArgumentParser) -> None:
    add_files(parser)
    add_output(parser)
    add_reading(parser)


def run(options: argparse.Namespace) -> Exit:
    """Print the state of every cohort and queue."""
    inventory = read_inventory(options)
    status = inventory.cluster.status()
    if not status.queues and not status.cohorts:
        raise InvalidInputError(
            Fault("not-found", "nothing to show: the input has no ClusterQueue or Cohort")
        )
    if options.output == "json":
        parts = {"cohorts": status.cohorts, "queues": status.queues, "local_queues": status.local_queues}
        show_json({key: tuple(part.values()) for key, part in parts.items()} | basis_members(inventory))
    else:
        page = Page()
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


def _readable(resource: str, amount: Quantity) -> str:
    """An amount to compare at a glance, where the canonical spelling would be `2k`, `12500m` or `3584Gi`."""
    if Quantity.from_amount(resource, 1024).format != "BinarySI":
        return f"{Decimal(amount.milli) / 1000:f}"
    if len(str(amount).rstrip(string.ascii_letters)) <= 3:
        return str(amount)
    power = min((amount.units.bit_length() - 1) // 10, len(_BINARY) - 1)
    exact = Decimal(amount.units) / 1024**power
    rounded = Decimal(f"{exact:.2f}").normalize()
    return f"{'' if rounded == exact else '~'}{rounded:f}{_BINARY[power]}"


def _row(indent: str, usage: CohortUsage | QueueUsage) -> tuple[str, ...]:
    figures: tuple[Quantity | None, ...]
    if isinstance(usage, CohortUsage):
        figures = (usage.used, usage.quota, None, None)
    else:
        figures = (usage.reserved, usage.nominal, usage.borrowed or None, usage.available)
    texts = ("" if each is None else _readable(usage.resource, each) for each in figures)
    return f"{indent}  {usage.flavor}", usage.resource, *texts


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
    nodes = [(indent, node, [_row(indent, each) for each in node.usage]) for indent, node in _tree(status)]
    table = iter(columns([_HEADER, *(row for _, _, rows in nodes for row in rows)], left=2))
    page.line((next(table), "dim"))
    for indent, node, rows in nodes:
        page.line(indent, *_heading(node, shares))
        for problem in node.problems if isinstance(node, QueueStatus) else ():
            page.paragraph(str(problem), lead=f"{indent}  inactive: ", style="red")
        for _ in rows:
            page.line(next(table))
