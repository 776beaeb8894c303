"""What each column of a trace means: by its heading, or as the user says."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from accelsched._checks import check_choice, check_qualified_name, shown, suggestion
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._traces.cells import TIME_UNITS
from accelsched.manifests._traces.table import Table

GANG = ("pods", "min_pods", "tolerates", "required_topology", "preferred_topology")
TIMES = ("submitted", "duration", "started", "finished", "time_limit")
REQUEST, SELECTOR = "request:", "selector:"

_PLAIN = ("name", "namespace", "queue", "priority", *TIMES, *GANG)
_BUILT_IN = ("cpu", "memory", "ephemeral-storage")
_SUFFIXES = ("m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti")
_NOTE = re.compile(r"(note|comment|remark)s?\s*(:|$)", re.IGNORECASE)


class Columns(NamedTuple):
    """The columns that are read, by meaning.

    Attributes:
        units: The unit of the bare numbers in a column, where the user gave one.
        unread: The headings that were passed over although the user did not name them.
    """

    places: dict[str, int]
    units: dict[str, str]
    unread: tuple[str, ...]


def _hint(heading: str) -> str:
    """What to write in place of an unknown heading."""
    if heading.lower() in ("gpu", "gpus"):
        return "; write the resource's full name, such as 'nvidia.com/gpu', and what each pod asks for"
    usual = "; write 'request:NAME' for a resource, or 'note:NAME' to have it passed over"
    return suggestion(heading, (*_PLAIN, *_BUILT_IN)) or usual


def _meaning(heading: str) -> str | None:
    """What a heading stands for, such as `queue` or `request:cpu`; `None` if it is unknown."""
    lower = heading.lower()
    if (plain := re.sub(r"[-\s]+", "_", lower)) in _PLAIN:
        return plain
    if plain.replace("_", "-") in _BUILT_IN:
        return REQUEST + plain.replace("_", "-")
    # The last part of a name may have capitals, but a capital before it shows that the case was changed.
    lead = heading[: max(heading.rfind("/"), heading.rfind(":"), 0)]
    heading = re.sub(r"\s*:\s*", ":", heading if lead == lead.lower() else lower)
    if heading.startswith((REQUEST, SELECTOR)):
        return heading
    return REQUEST + heading if "/" in heading or heading.startswith("hugepages-") else None


def target(ours: str, path: str) -> tuple[str, str]:
    """The meaning and the unit of what a user maps a column to, such as `memory:Mi`."""
    name, colon, unit = ours.strip().rpartition(":")
    if not colon or name.lower() + colon in (REQUEST, SELECTOR):
        name, unit = ours.strip(), ""
    if (meaning := _meaning(name)) is None:
        hint = suggestion(name, (*_PLAIN, *_BUILT_IN)) or "; write a resource as 'request:NAME'"
        raise InvalidInputError(
            Fault("unknown-field", f"{shown(name)} is not a column of a trace{hint}", path)
        )
    units = TIME_UNITS if meaning in TIMES else _SUFFIXES if meaning.startswith(REQUEST) else ()
    if unit:
        refuse(check_choice(unit, units, path) if units else [Fault("invalid", f"{name} has no unit", path)])
    return meaning, unit


def find_columns(table: Table, ignored: Collection[str], renamed: Mapping[str, str]) -> Columns:
    """A table with renamed columns was not written for us, so its unknown headings are no fault."""
    columns, units = _renamed(table, renamed)
    faults: list[Fault] = []
    taken, unread = dict(columns), []
    for index, heading in enumerate(table.header):
        if not heading or heading.lower() in ignored or _NOTE.match(heading) or index in taken.values():
            continue
        path, meaning = f"row {table.header_row}, column {index + 1}", _meaning(heading)
        if renamed and (meaning is None or meaning in taken):
            unread.append(heading)
        elif meaning is None:
            hint = _hint(heading)
            faults.append(Fault("unknown-field", f"{shown(heading)} is not a known column{hint}", path))
        elif columns.setdefault(meaning, index) != index:
            faults.append(Fault("duplicate", f"{shown(heading)} repeats column {columns[meaning] + 1}", path))
        elif ":" in meaning:
            faults += check_qualified_name(meaning.partition(":")[2], path)
    lacking = (Fault("required", text, f"row {table.header_row}") for text in _lacking(columns))
    refuse([*faults, *lacking])
    return Columns(columns, units, tuple(unread))


def _renamed(table: Table, renamed: Mapping[str, str]) -> tuple[dict[str, int], dict[str, str]]:
    columns: dict[str, int] = {}
    units, faults, headings = {}, [], [each.lower() for each in table.header]
    for theirs, ours in renamed.items():
        path, heading = f"column {theirs[:80]}", theirs.strip().lower()
        meaning, unit = target(ours, path)
        if heading not in headings:
            faults.append(Fault("not-found", f"is not in the header{suggestion(theirs, table.header)}", path))
        elif headings.count(heading) > 1:
            faults.append(Fault("ambiguous", "is in the header more than once", path))
        elif meaning in columns:
            faults.append(Fault("duplicate", f"another column is read as {shown(meaning)} too", path))
        else:
            columns[meaning], units[meaning] = headings.index(heading), unit
            faults += check_qualified_name(meaning.partition(":")[2], path) if ":" in meaning else ()
    refuse(faults)
    return columns, units


def _lacking(columns: Collection[str]) -> Iterator[str]:
    yield from (
        f"the header has no column {name!r}" for name in ("queue", "submitted") if name not in columns
    )
    if "duration" not in columns and not ("started" in columns and "finished" in columns):
        yield "the header has no column 'duration', nor both 'started' and 'finished'"
    if not any(name.startswith(REQUEST) for name in columns):
        yield "the header has no column for a resource, such as 'cpu' or 'nvidia.com/gpu'"
