"""The output of Slurm's `sacct -P`, as a table with one job a row and the resources of one node."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from itertools import dropwhile, islice
from math import ceil

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._traces.columns import target
from accelsched.manifests._traces.table import Table

_COMMAND = "sacct -a -X -P -S START -o JobID,Partition,Account,Submit,Start,End,Timelimit,AllocTRES"
_HEADER = re.compile(r"\w+(?:\|\w*)+")
_HEADER_WITHIN = 20
_AMOUNT = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)")
_NO_VALUE = frozenset({"Unknown", "None", "UNLIMITED", "Partition_Limit", "INVALID"})
_TRES = {"node": "pods", "cpu": "cpu", "mem": "memory:Mi", "gres/gpu": "nvidia.com/gpu"}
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


def _lines(text: str) -> Iterator[tuple[int, str]]:
    lines = (each.strip() for each in io.StringIO(text.removeprefix("\ufeff"), newline=None))
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _is_header(line: str) -> bool:
    return bool(_HEADER.fullmatch(line)) and not {"jobid", "jobidraw"}.isdisjoint(line.lower().split("|"))


def is_sacct(text: str) -> bool:
    """Whether a header of sacct's fields is at the top. The command may have been pasted above it."""
    return any(_is_header(line) for _, line in islice(_lines(text[: 2**16]), _HEADER_WITHIN))


def read_sacct(
    text: str,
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
    lines = dropwhile(lambda each: not _is_header(each[1]), _lines(text))
    rows = ((number, [cell.strip() for cell in line.split("|")]) for number, line in lines)
    first, header = next(rows, (1, []))
    fields = [each.lower() for each in header]
    has_span = "start" in fields and "end" in fields
    has_length = has_span or "elapsed" in fields or "elapsedraw" in fields
    if "submit" not in fields or not has_length or {"alloctres", "reqtres"}.isdisjoint(fields):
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
    return Table(first, kept + kinds, _jobs(rows, header, kept, kinds, skipped), ","), meanings


def _jobs(
    rows: Iterator[tuple[int, list[str]]],
    header: list[str],
    kept: list[str],
    kinds: list[str],
    skipped: Counter[str],
) -> Iterator[tuple[int, list[str]]]:
    fields, wanted = [each.lower() for each in header], [each.lower() for each in kept]
    for number, cells in rows:
        if len(cells) != len(fields):
            message = f"has {len(cells)} of the header's {len(fields)} fields; does a job's name have a '|'?"
            raise InvalidInputError(Fault("syntax", message, f"row {number}"))
        job = dict(zip(fields, cells, strict=True))
        if cells == header or "." in (job.get("jobid") or job.get("jobidraw", "")):  # A step of a job.
            continue
        if tres := job.get("alloctres", job.get("reqtres")):
            yield number, [_plain(job[name]) for name in wanted] + _per_node(tres, kinds, number)
        else:
            skipped["never started"] += 1


def _plain(text: str) -> str:
    """Slurm leaves the hours out of a short time."""
    return "" if text in _NO_VALUE else f"0:{text}" if re.fullmatch(r"[0-9]{2}:[0-9]{2}", text) else text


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
