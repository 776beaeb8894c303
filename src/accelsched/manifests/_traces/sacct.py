"""The output of Slurm's `sacct -P`, as a table with one job a row and the resources of one node."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import dropwhile, islice
from math import ceil
from typing import TypeAlias

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._traces.columns import target
from accelsched.manifests._traces.table import Table, read_table

_COMMAND = "sacct -a -X -P -S START -o JobID,Partition,Account,Submit,Start,End,Timelimit,AllocTRES"
_FIELD = re.compile(r" *(?:\w+ *)?")
_RULE = re.compile(r"[-=+| ]+")
_ALIGNED = re.compile(
    r"^ *JobID(?:Raw)?(?: +\w+\+?)+ *\r?\n *-+(?: +-+)+ *\r?$", re.MULTILINE | re.IGNORECASE
)
_HEADER_WITHIN = 20
_AMOUNT = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)")
_SHORT_TIME = re.compile(r"[0-9]{2}:[0-9]{2}")
_NO_VALUE = frozenset({"Unknown", "None", "UNLIMITED", "Partition_Limit", "INVALID"})
_TRES = {"node": "pods", "cpu": "cpu", "mem": "memory:Mi", "gres/gpu": "nvidia.com/gpu"}
_TOTALS = frozenset({"alloctres", "reqtres"})
_USUAL = {
    "jobid": "name",
    "jobidraw": "name",
    "partition": "queue",
    "account": "queue",
    "submit": "submitted",
    "start": "started",
    "end": "finished",
    "elapsedraw": "duration",
    "elapsed": "duration",
    "timelimit": "time_limit",
}
"""Of two fields with the same meaning, the first that the file has is used."""

_Record: TypeAlias = tuple[int, dict[str, str]]
"""A row's number, and its values by field."""


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor ruled. Files joined with `cat` keep their byte-order marks."""
    lines = (each.removeprefix("\ufeff").strip() for each in io.StringIO(text, newline=None))
    return ((number, line) for number, line in enumerate(lines, 1) if line and not _RULE.fullmatch(line))


def _has_id(header: list[str]) -> bool:
    return any(each.strip().lower() in ("jobid", "jobidraw") for each in header)


def _is_header(line: str) -> bool:
    header = line.split("|")
    return len(header) > 1 and _has_id(header) and all(map(_FIELD.fullmatch, header))


def open_table(text: str) -> tuple[Table, bool]:
    """The table in a trace, and whether it is sacct's, as that prints it or as a spreadsheet saves it."""
    top = text[: 2**16]
    # The command may have been pasted above the header.
    if any(_is_header(line) for _, line in islice(_lines(top), _HEADER_WITHIN)):
        lines = dropwhile(lambda each: not _is_header(each[1]), _lines(text))
        rows = ((number, [cell.strip() for cell in line.split("|")]) for number, line in lines)
        return Table(*next(rows), rows, ","), True
    if _ALIGNED.search(top):
        message = f"without -P, sacct cuts its fields short; make the file with: {_COMMAND}"
        raise InvalidInputError(Fault("not-supported", message))
    table = read_table(text)
    fields = {each.lower() for each in table.header}
    return table, _has_id(table.header) and "submit" in fields and not _TOTALS.isdisjoint(fields)


def read_sacct(
    table: Table,
    renamed: Mapping[str, str],
    filled: Collection[str],
    ignored: Collection[str],
    skipped: Counter[str],
) -> tuple[Table, dict[str, str]]:
    """The table, and what its columns stand for. Each kind of resource (TRES) becomes a column.

    Args:
        renamed: The user's choices, which go before the usual ones, as do the `filled` columns.
        skipped: Counts the jobs that are left out, as the rows are read.
    """
    first, header, rows, marks = table
    fields = [each.lower() for each in header]
    has_span = "start" in fields and "end" in fields
    has_length = has_span or "elapsed" in fields or "elapsedraw" in fields
    if "submit" not in fields or not has_length or _TOTALS.isdisjoint(fields):
        message = f"sacct's output needs Submit, Start and End, and AllocTRES; make it with: {_COMMAND}"
        raise InvalidInputError(Fault("required", message, f"row {first}"))
    meanings = {theirs.lower(): ours for theirs, ours in renamed.items()}
    taken = {target(ours, f"column {ours[:80]}")[0] for ours in (*meanings.values(), *filled)}
    usual = {
        name: ours
        for name, ours in _USUAL.items()
        if name in fields and not (has_span and ours == "duration")
    }
    for theirs, ours in (usual | _TRES).items():
        if theirs not in meanings and theirs not in ignored and (meaning := target(ours, "")[0]) not in taken:
            meanings[theirs] = ours
            taken.add(meaning)
    kept = [each for each in header if each.lower() in meanings]
    kinds = [name for name in meanings if name not in fields and (name in _TRES or "/" in name)]
    return Table(first, kept + kinds, _jobs(_records(rows, header), kept, kinds, skipped), marks), meanings


def _records(rows: Iterator[tuple[int, list[str]]], header: list[str]) -> Iterable[_Record]:
    """Each job once, without its steps. Reports of periods that meet both list a job that spans them."""
    fields = [each.lower() for each in header]
    found: dict[tuple[str, str], _Record] = {}
    for number, cells in rows:
        if len(cells) != len(fields):
            message = f"has {len(cells)} of the header's {len(fields)} fields; does a job's name have a '|'?"
            raise InvalidInputError(Fault("syntax", message, f"row {number}"))
        job = {name: _plain(cell) for name, cell in zip(fields, cells, strict=True)}
        job_id = job.get("jobid") or job.get("jobidraw", "")
        if cells == header or "." in job_id:
            continue
        key = job_id or f"row {number}", job["submit"]
        if key not in found or _filled(job) >= _filled(found[key][1]):
            found[key] = number, job
    return found.values()


def _filled(job: Mapping[str, str]) -> int:
    """How many fields have a value. A later report knows more of a job."""
    return sum(map(bool, job.values()))


def _jobs(
    records: Iterable[_Record], kept: list[str], kinds: list[str], skipped: Counter[str]
) -> Iterator[tuple[int, list[str]]]:
    wanted, shares = [each.lower() for each in kept], dict[str, list[str]]()
    for number, job in records:
        if tres := job.get("alloctres", job.get("reqtres")):
            if tres not in shares:
                shares[tres] = _per_node(tres, kinds, number)
            yield number, [job[name] for name in wanted] + shares[tres]
        else:
            skipped["never started"] += 1


def _plain(text: str) -> str:
    """Slurm leaves the hours out of a short time."""
    return "" if text in _NO_VALUE else f"0:{text}" if _SHORT_TIME.fullmatch(text) else text


def _per_node(tres: str, kinds: list[str], row: int) -> list[str]:
    """The job's totals, shared evenly among its nodes and rounded up. Memory is in MiB."""
    given = {name.lower(): value for name, _, value in (each.partition("=") for each in tres.split(","))}

    def total(kind: str) -> Fraction:
        # Some sites count GPUs only by type, as in gres/gpu:a100=8.
        texts = [given[kind]] if kind in given else [v for k, v in given.items() if k.startswith(f"{kind}:")]
        amount = Fraction()
        for text in texts:
            if not (found := _AMOUNT.fullmatch(text)):
                raise InvalidInputError(
                    Fault("invalid", f"{shown(text)} is not an amount of {kind}", f"row {row}")
                )
            power = " KMGTP".index(found[2] or " ")
            amount += Fraction(found[1]) * Fraction(1024) ** (power - 2 * (kind == "mem" and power > 0))
        return amount

    nodes = ceil(total("node")) or 1
    return [str(nodes if kind == "node" else ceil(total(kind) / nodes) or "") for kind in kinds]
