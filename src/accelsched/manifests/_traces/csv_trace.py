"""A trace in CSV: one job a row.

Files outlive releases. A column that is not known is refused, so a later release can give it a meaning
without changing that of any file which is read today. `note` columns stay free for ever.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from accelsched._checks import check_count, check_label_value, check_qualified_name, shown
from accelsched._frozen import EMPTY, FrozenMap, texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Gang, PodShape, TaskGroup, Toleration, TopologyRequest
from accelsched.manifests._traces import cells as _cells
from accelsched.manifests._traces.columns import GANG, REQUEST, SELECTOR, TIMES, Columns, find_columns
from accelsched.manifests._traces.sacct import open_table, read_sacct
from accelsched.manifests._traces.table import Table
from accelsched.manifests._traces.trace import Trace
from accelsched.quota import Arrival, Workload

T = TypeVar("T")

MAX_FAULTS = 100

_DAY_NUMBER = re.compile(r"[45][0-9]{4}([.,][0-9]*)?")


def read_csv_trace(
    text: str,
    *,
    source: str = "",
    ignore_columns: Iterable[str] = (),
    columns: Mapping[str, str] = EMPTY,
    fill: Mapping[str, str] = EMPTY,
) -> Trace:
    r"""Read a trace from a CSV file, or the output of `sacct -P`. Rows with the same pods share one `Gang`.

    >>> [job] = read_csv_trace("name,queue,submitted,duration,cpu\ntrain,ml,90,2h,8")
    >>> job.workload.name, job.at, job.run
    ('train', 90.0, 7200.0)

    Args:
        source: What faults call the file.
        ignore_columns: Headings to pass over rather than refuse.
        columns: What the file's own headings stand for, with any unit after a colon:
            `{"mem_mib": "memory:Mi"}`. Unknown headings are then passed over, and listed in `Trace.unread`.
        fill: The value of every row for columns that the file lacks: `{"queue": "ml"}`.

    Raises:
        InvalidInputError: With the row and column of each fault, up to 100.
    """
    try:
        ignored, skipped = {each.lower() for each in texts(ignore_columns)}, Counter[str]()
        table, is_sacct = open_table(text)
        if is_sacct:
            table, columns = read_sacct(table, columns, {*fill}, ignored, skipped)
        table = table.with_constants(fill)
        columns = {**columns, **{each: each for each in fill}} if columns else columns
        return _Reader(
            table, find_columns(table, ignored, columns), skipped, is_foreign=bool(columns)
        ).trace()
    except InvalidInputError as error:
        raise InvalidInputError(*(fault.under(source=source) for fault in error.faults)) from None


class _Reader:
    """Reads the rows. A bad cell is noted, and its row is dropped.

    A foreign table is another system's record. It may have jobs that never started or have not ended,
    names that repeat, and queue names that Kubernetes would refuse.
    """

    def __init__(self, table: Table, found: Columns, skipped: Counter[str], *, is_foreign: bool) -> None:
        self.table, self.skipped, self.is_foreign = table, skipped, is_foreign
        self.columns, self.units, self.unread = columns, _, _ = found
        self.turns = Counter[str]()
        self.of_gang = [index for name, index in columns.items() if name in GANG or ":" in name]
        # An unnamed first column holds row numbers, as pandas and R write them.
        self.unnamed = [index for index, heading in enumerate(table.header) if index and not heading]
        self.faults: list[Fault] = []
        self.number = 0
        self.cells: list[str] = []
        self.parsed: dict[str, dict[str, Any]] = {name: {} for name in columns}
        self.gangs: dict[tuple[str, ...] | Gang, Gang] = {}
        self.rows_of: dict[str, int] = {}
        self.clocks: dict[_cells.Clock, int] = {}

    def trace(self) -> Trace:
        jobs = []
        for self.number, self.cells in self.table.rows:  # noqa: B020
            if self.is_job() and (job := self.job()):
                jobs.append(job)
            if len(self.faults) >= MAX_FAULTS:
                break
        refuse(self.faults[:MAX_FAULTS] or self.day_numbers())
        dated = jobs and "a time from the start" not in self.clocks
        start = min(at for _, at, _ in jobs) if dated else None
        arrivals = tuple(Arrival(workload, at - (start or 0), run) for workload, at, run in jobs)
        return Trace(arrivals, start, FrozenMap(self.skipped.most_common()), self.unread)

    def day_numbers(self) -> Iterator[Fault]:
        """A spreadsheet that has lost its date format writes days since 1900, which look like seconds."""
        times = self.parsed["submitted"]
        if times and not self.units.get("submitted") and all(map(_DAY_NUMBER.fullmatch, times)):
            cause = f"times such as {min(times)[:30]} may be a spreadsheet's dates, in days"
            fix = "format them as 2026-03-02 08:00:00 or, if they are seconds, add 's'"
            yield Fault("ambiguous", f"{cause}; {fix}", f"row {min(self.rows_of.values())}, column submitted")

    def fault(self, column: str | None, code: str, message: str) -> None:
        place = f", column {self.table.header[self.columns[column]][:80]}" if column in self.columns else ""
        self.faults.append(Fault(code, message, f"row {self.number}{place}"))

    def is_job(self) -> bool:
        """Whether the row lines up with the header, and is not the header again, as in joined files."""
        cells, width = self.cells, len(self.table.header)
        if len(cells) < width:
            self.fault(None, "syntax", f"has {len(cells)} of the header's {width} cells")
        elif any(cells[width:]) or (self.unnamed and any(cells[index] for index in self.unnamed)):
            self.fault(
                None, "syntax", "has a cell with no heading; quote a value that has the delimiter in it"
            )
        else:
            return cells[:width] != self.table.header
        return False

    def text(self, column: str) -> str:
        return self.cells[self.columns[column]] if column in self.columns else ""

    def value(self, column: str, parse: Callable[[str, str], T], *, required: bool = False) -> T | None:
        """`None` for a cell that is empty or bad. Each text of a column is parsed once."""
        if not (text := self.text(column)):
            if required:
                self.fault(column, "required", "is empty")
            return None
        parsed: dict[str, T] = self.parsed[column]
        if text not in parsed:
            try:
                unit, marks = self.units.get(column), self.table.marks
                full = _cells.with_unit(text, unit, marks, is_time=column in TIMES) if unit else text
                parsed[text] = parse(full, marks)
            except InvalidInputError as error:
                self.fault(column, error.code, error.faults[0].message)
                return None
        return parsed[text]

    def job(self) -> tuple[Workload, float, float] | None:
        if self.is_foreign and "started" in self.columns and not self.text("started"):
            self.skipped["never started"] += 1
            return None
        queue = self.value("queue", _object_name if self.is_foreign else lambda text, _: text, required=True)
        limit = self.value("time_limit", _time_limit)
        priority = self.value("priority", _cells.whole_number) or 0
        at, run, gang = self.moment("submitted"), self.run(), self.gang()
        if queue is None or at is None or run is None or gang is None:
            return None
        name, namespace = self.text("name") or f"row-{self.number}", self.text("namespace") or None
        if self.is_foreign:
            self.turns[name] += 1
            name += f"#{self.turns[name]}" * (self.turns[name] > 1)
        workload = Workload(name, gang, queue, namespace=namespace, priority=priority, time_limit=limit)
        if (first := self.rows_of.setdefault(workload.key, self.number)) != self.number:
            self.fault("name", "duplicate", f"{shown(workload.key)} is in row {first} too")
        return workload, at, run

    def moment(self, column: str) -> float | None:
        if (found := self.value(column, _cells.moment, required=True)) is None:
            return None
        clock, seconds = found
        if self.clocks and clock not in self.clocks:
            [(other, row)] = self.clocks.items()
            self.fault(column, "ambiguous", f"is {clock}, but row {row} has {other}; write all times one way")
            return None
        self.clocks.setdefault(clock, self.number)
        return seconds

    def run(self) -> float | None:
        has_span = "started" in self.columns and "finished" in self.columns
        if not has_span or self.text("duration"):
            return self.value("duration", _cells.duration, required=True)
        if self.is_foreign and not self.text("finished"):
            return math.inf
        started, finished = self.moment("started"), self.moment("finished")
        if started is None or finished is None:
            return None
        if finished < started:
            self.fault("finished", "invalid", "is before the job started")
        return finished - started

    def gang(self) -> Gang | None:
        key = tuple([self.cells[index] for index in self.of_gang])
        if key not in self.gangs:
            if (gang := self.new_gang()) is None:
                return None
            self.gangs[key] = self.gangs.setdefault(gang, gang)
        return self.gangs[key]

    def named(self, prefix: str, parse: Callable[[str, str, str], T]) -> dict[str, T]:
        """The filled cells of the columns with a prefix, by the name that follows it."""
        values = {}
        for column in self.columns:
            name = column.removeprefix(prefix)
            if name != column and (value := self.value(column, partial(parse, name))) is not None:
                values[name] = value
        return values

    def new_gang(self) -> Gang | None:
        before = len(self.faults)
        requests, selector = self.named(REQUEST, _cells.quantity), self.named(SELECTOR, _label)
        count, least = self.value("pods", _count) or 1, self.value("min_pods", _count)
        tolerations = self.value("tolerates", _tolerations) or ()
        required, preferred = (self.value(f"{each}_topology", _level) for each in ("required", "preferred"))
        if len(self.faults) > before:
            return None
        if not requests:
            self.fault(None, "required", "asks for no resource")
        elif required and preferred:
            self.fault("preferred_topology", "invalid", "a job has a required or a preferred level, not both")
        elif least is not None and least > count:
            self.fault("min_pods", "invalid", f"{least} is above the number of pods, {count}")
        else:
            try:
                pod = PodShape(requests, node_selector=selector, tolerations=tolerations)
                topology = (
                    TopologyRequest(required=required, preferred=preferred) if required or preferred else None
                )
                return Gang([TaskGroup("main", count, pod, min_count=least, topology=topology)])
            except InvalidInputError as error:
                self.fault(None, error.code, error.faults[0].message)
        return None


def _count(text: str, marks: str) -> int:
    count = _cells.whole_number(text, marks)
    refuse(check_count(count, "", 1))
    return count


def _object_name(text: str, marks: str) -> str:
    return re.sub(r"[_\s]", "-", text.lower()).strip(".-") or text


def _time_limit(text: str, marks: str) -> float | None:
    """Slurm and others write 0 for no limit."""
    seconds = _cells.duration(text, marks)
    return seconds if 0 < seconds < math.inf else None


def _level(text: str, marks: str) -> str:
    refuse(check_qualified_name(text, ""))
    return text


def _label(key: str, text: str, marks: str) -> str:
    refuse(check_label_value(text, key))
    return text


def _tolerations(text: str, marks: str) -> tuple[Toleration, ...]:
    refuse(fault for key in text.split() for fault in check_qualified_name(key, ""))
    return tuple(Toleration(key, operator="Exists") for key in text.split())
