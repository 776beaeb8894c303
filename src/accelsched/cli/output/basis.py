"""What an answer rests on: the settings used, what was assumed, and what was passed over."""

from collections.abc import Sequence

from accelsched.cli.output.terminal import Page
from accelsched.manifests import Inventory


def basis_members(inventory: Inventory) -> dict[str, object]:
    """The members that end the JSON of each command that reads a cluster."""
    return {
        "assumptions": inventory.assumptions,
        "configuration": inventory.configuration,
        "settings": inventory.settings,
        "passed_over": inventory.passed_over,
    }


def write_basis(page: Page, inventory: Inventory) -> None:
    """The same, as text. Default settings need no more than the assumption that names them."""
    settings = inventory.settings.items() if inventory.configuration else ()
    sections = {
        f"Settings from {inventory.configuration}:": [f"{name}: {value}" for name, value in settings],
        "Assumed:": inventory.assumptions,
        "Passed over:": [f"{count} {kind}" for kind, count in inventory.passed_over.items()],
    }
    for heading, items in sections.items():
        write_section(page, heading, items)


def write_section(page: Page, heading: str, items: Sequence[str]) -> None:
    """A dim list under its heading, if there are any items."""
    if items:
        page.line()
        page.paragraph(heading, style="dim")
        for item in items:
            page.paragraph(item, lead="  - ", style="dim")
