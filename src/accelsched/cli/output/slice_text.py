"""TPU slices, for people and as JSON."""

from collections.abc import Sequence

from accelsched._checks import counted
from accelsched._text import columns
from accelsched.cli.output.json import show_json
from accelsched.cli.output.terminal import Page
from accelsched.tpu import Slice

_FACTS = (
    "topology",
    "accelerator_type",
    "chips",
    "cores",
    "hosts",
    "chips_per_host",
    "hbm_gib",
    "machine_type",
    "gke_accelerator",
    "node_selector",
    "host_bounds",
    "chips_per_host_bounds",
    "wraparound",
)


def facts(tpu: Slice) -> dict[str, object]:
    """A slice for JSON."""
    own = {"name": str(tpu), "generation": tpu.generation.name}
    per_chip = {"hbm_gib_per_chip": tpu.generation.hbm_gib_per_chip}
    return own | {name: getattr(tpu, name) for name in _FACTS} | per_chip


def show_slice(tpu: Slice, output: str) -> None:
    if output == "json":
        show_json({"slices": [facts(tpu)]})
        return
    wraps = tpu.wraparound
    rows = [
        ("accelerator type", tpu.accelerator_type),
        ("chips", f"{tpu.chips} ({counted(tpu.cores, 'core')})"),
        ("hosts", f"{tpu.hosts}, with {counted(tpu.chips_per_host, 'chip')} each"),
        ("HBM", f"{tpu.hbm_gib} GiB ({tpu.generation.hbm_gib_per_chip} a chip)"),
        ("machine type", tpu.machine_type or "none"),
        ("host bounds", ",".join(map(str, tpu.host_bounds))),
        ("chip bounds", ",".join(map(str, tpu.chips_per_host_bounds))),
        ("wrap-around", ",".join("yes" if each else "no" for each in wraps) if wraps else "not known"),
    ]
    selectors = [f"{key}: {value}" for key, value in tpu.node_selector.items()] or ["none: not in GKE"]
    rows += zip(("node selector", ""), selectors, strict=False)
    page = Page()
    page.line((str(tpu), "bold"))
    for line in columns(rows, left=2):
        page.line("  ", line)
    page.show()


def show_slices(slices: Sequence[Slice], output: str) -> None:
    if output == "json":
        show_json({"slices": [facts(each) for each in slices]})
        return
    rows = [
        (each.topology, each.accelerator_type, *map(str, (each.chips, each.hosts, each.hbm_gib)))
        for each in slices
    ]
    header, *lines = columns([("TOPOLOGY", "TYPE", "CHIPS", "HOSTS", "HBM GiB"), *rows], left=2)
    page = Page()
    page.line((header, "dim"))
    for line in lines:
        page.line(line)
    page.show()


def show_none(largest: Slice, output: str) -> None:
    """Say that a search found nothing."""
    if output == "json":
        show_json({"slices": []})
        return
    page = Page()
    page.paragraph(
        f"No slice is that large: {largest} has {largest.chips} chips and {largest.hbm_gib} GiB of HBM."
    )
    page.show()
