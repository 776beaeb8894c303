"""What an answer rests on: the settings used, what was assumed, and what was passed over."""

from collections.abc import Collection, Sequence

from accelsched.advice._internal import bearing_on
from accelsched.cli.output.lists import write_footnotes
from accelsched.cli.output.terminal import Page
from accelsched.manifests import Inventory

_MAX_DISCREPANCIES = 5


def basis_members(inventory: Inventory) -> dict[str, object]:
    """The members that end the JSON of each command that reads a cluster."""
    return {
        "assumptions": inventory.assumptions,
        "discrepancies": inventory.discrepancies,
        "configuration": inventory.configuration,
        "settings": inventory.settings,
        "passed_over": inventory.passed_over,
    }


def write_basis(page: Page, inventory: Inventory, topics: Collection[str] | None = None) -> None:
    """The same, as text: all of it, or what bears on the topics. Default settings are only an assumption."""
    settings, assumptions = (
        (inventory.settings, inventory.assumptions) if topics is None else bearing_on(inventory, topics)
    )
    sections = {
        f"Settings from {inventory.configuration}:": [
            f"{name}: {value}" for name, value in settings.items() if inventory.configuration
        ],
        "The queues' own status differs from the input. Objects may be absent, or this "
        "Kueue's version or feature gates may not be those that are modelled:": _few(
            inventory.discrepancies, topics
        ),
        "Assumed:": assumptions,
        "Passed over:": [
            f"{count} {kind}" for kind, count in inventory.passed_over.items() if topics is None
        ],
    }
    for heading, items in sections.items():
        write_footnotes(page, heading, items)


def _few(discrepancies: Sequence[str], topics: Collection[str] | None) -> Sequence[str]:
    more = len(discrepancies) - _MAX_DISCREPANCIES
    if topics is None or more <= 1:
        return discrepancies
    return [*discrepancies[:_MAX_DISCREPANCIES], f"and {more} more, which -v shows"]
