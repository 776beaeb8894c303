"""The syntax of slurm.conf and of the output of scontrol and sacctmgr. Each becomes a list of records."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from accelsched._checks import MAX_COUNT, shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._fields import TIME_FORM, parse_time
from accelsched.partitions._sbatch.hosts import HOSTS_FORM, expand_hosts

MAX_LENGTH = 2**28
"""The most characters in all of a site's files together."""
_MAX_INCLUDES = 10_000
_MAX_DEPTH = 16

# scontrol prints the last of these for memory that slurm.conf sets to UNLIMITED.
UNLIMITED = ("unlimited", "infinite", str(2**63 - 1))
_UNSET = ("", "none", "n/a", "(null)", *UNLIMITED)
_NUMBER = re.compile(r"([0-9]{1,10})([kK]?)")
_COMMENT = re.compile(r"(?<!\\)#.*")
_INCLUDE = re.compile(r'\s*include\s+(?!=)"?([^"\s]+)"?\s*', re.IGNORECASE)
# Slurm allows blanks around "=". A word after "= " that has its own "=" is the next setting.
_SETTING = re.compile(r'([\w.]++)\s*+=(?:\s++(?=[^\s=]++(?:\s|$)|"))?(?:"([^"]*)"|(\S*))|\S+')
_ALIASES = {
    "feature": "availablefeatures",
    "features": "availablefeatures",
    "procs": "cpus",
    "cputot": "cpus",
}
_KINDS = ("nodename", "partitionname", "nodeset", "downnodes", "frontendname")

_PRINTED = re.compile(r"^Configuration data as of |\b(?:CPUTot|TotalCPUs)=[0-9]", re.MULTILINE)
_HEADING = re.compile(r"^(?:[\w ]+\|)+[\w ]*$", re.MULTILINE)
_TABLES = {"qos": {"name", "flags"}, "assoc": {"account", "user"}, "user": {"user", "def acct"}}
_UNPARSABLE = re.compile(r"^ *-{4,}(?: -+)+ *$", re.MULTILINE)
_RECORD = re.compile(r"^(NodeName|PartitionName)=.*(?:\n[ \t]++\S.*)*+", re.MULTILINE)
_NODE_KEYS = """NodeName CPUTot Sockets CoresPerSocket ThreadsPerCore RealMemory MemSpecLimit Gres
    AvailableFeatures CoreSpecCount CPUSpecList RestrictedCoresPerGPU"""
_NODE_WORD = re.compile(rf"\s({'|'.join(_NODE_KEYS.split())})=(\S*)")
_WORD = re.compile(r"\s(\w+)=(\S*)")
_CONFIG_LINE = re.compile(r"^(\w+) += (.*)", re.MULTILINE)


class Record(NamedTuple):
    """A node, partition or node set, a row of sacctmgr's, or some `settings` of the whole site.

    The keys of `values` are in lower case.
    """

    kind: str
    values: dict[str, str]
    source: str
    line: int

    def error(self, code: str, message: str) -> InvalidInputError:
        """An error at the place of this record."""
        return _error(self.source, self.line, code, message)

    def text(self, key: str) -> str | None:
        """The value of a key, or None if it is not set."""
        value = self.values.get(key.lower(), "")
        return None if value.lower() in _UNSET else value

    def names(self, key: str) -> list[str]:
        """A setting that is a list of names."""
        return [name for name in map(str.strip, (self.text(key) or "").split(",")) if name]

    def number(self, key: str) -> int | None:
        """A setting that is a count or MiB. Slurm takes 0 to mean that it is not set."""
        if (text := self.text(key)) is None:
            return None
        match = _NUMBER.fullmatch(text)
        if not match or (number := int(match[1]) * (1024 if match[2] else 1)) > MAX_COUNT:
            unit = ", in MiB and with no unit" if "Mem" in key else ""
            raise self.error(
                "bad-number", f"{key}: {shown(text)} is not a whole number up to {MAX_COUNT}{unit}"
            )
        return number or None

    def time(self, key: str) -> float | None:
        """A setting that is a time, in minutes; None if it is unlimited."""
        if (minutes := parse_time(self.text(key) or "0")) is None:
            raise self.error("bad-time", f"{key}: {shown(self.text(key))} is not a time: {TIME_FORM}")
        return None if minutes == math.inf else minutes

    def choice(self, key: str, choices: Mapping[str, str], default: str) -> Any:
        """A setting that is one of some words, in any case."""
        if (text := (self.text(key) or default).upper()) not in choices:
            known = ", ".join(dict.fromkeys(choices.values()))
            raise self.error("invalid", f"{key}: {shown(self.text(key))} is not one of {known}")
        return choices[text]

    def hosts(self, key: str) -> list[str]:
        """A setting that is a host list."""
        if (names := expand_hosts(text := self.text(key) or "")) is None:
            raise self.error("bad-nodes", f"{key}: {shown(text)} is not {HOSTS_FORM}")
        return names

    def unmodelled(self, harmless: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
        """Those of the keys of `harmless` that are set, to other than one of their harmless values."""
        values = ((key, self.text(key)) for key in harmless if self.values.get(key.lower()))
        return {key: value for key, value in values if value and value.lower() not in harmless[key]}

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Give the place of the record to a fault that a value finds in itself."""
        try:
            yield
        except InvalidInputError as error:
            if error.faults[0].source:
                raise
            raise self.error(error.code, str(error.faults[0])) from None


def _error(source: str, line: int, code: str, message: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, message, f"line {line}", source))


def is_output(text: str) -> bool:
    """Whether the text was printed by scontrol or sacctmgr, and so is no slurm.conf."""
    return any(
        pattern.search(_COMMENT.sub("", text[: 2**16])) for pattern in (_PRINTED, _HEADING, _UNPARSABLE)
    )


def clean(text: str) -> str:
    """The text with LF line ends, and without the byte-order marks and no-break spaces of pasted text."""
    return text.replace("\ufeff", "").replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


class ConfReader:
    """Reads a slurm.conf with the files that it includes."""

    def __init__(self, include: Callable[[str], str | None]) -> None:
        self._include = include
        self._room = MAX_LENGTH
        self._includes = 0
        self._cluster = ""

    def records(self, text: str, source: str, depth: int = 0) -> Iterator[Record]:
        """A record for each line. No message quotes a line: an included file may be any file at all."""
        for number, line in _joined_lines(text):
            if match := _INCLUDE.fullmatch(line):
                name = match[1].replace("%c", self._cluster)
                yield from self.records(self._included(name, source, number, depth), name, depth + 1)
                continue
            words = _SETTING.findall(line)
            if not all(key for key, _, _ in words):
                message = "has a word that is not Key=Value; a value with blanks needs double quotes"
                raise _error(source, number, "syntax", message)
            values = {_ALIASES.get(key := name.lower(), key): quoted or bare for name, quoted, bare in words}
            self._cluster = values.get("clustername", self._cluster)
            kind = words[0][0].lower()
            yield Record(kind if kind in _KINDS else "settings", values, source, number)

    def _included(self, name: str, source: str, line: int, depth: int) -> str:
        self._includes += 1
        if depth == _MAX_DEPTH or self._includes > _MAX_INCLUDES:
            limits = f"{_MAX_DEPTH} levels and {_MAX_INCLUDES:,} files"
            raise _error(source, line, "too-large", f"includes go past {limits}; does a file include itself?")
        if not isinstance(text := self._include(name), str):
            raise _error(source, line, "not-found", f"the included file {shown(name)} was not found")
        self._room -= len(text)
        if self._room < 0:
            raise _error(source, line, "too-large", f"the files are above the limit, {MAX_LENGTH >> 20} MiB")
        return clean(text)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without comments. A final backslash joins the next line."""
    parts: list[str] = []
    for number, line in enumerate([*_COMMENT.sub("", text).replace("\\#", "#").split("\n"), ""], 1):
        line = line.rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if (joined := "".join(parts)).strip():
                yield number - len(parts) + 1, joined
            parts = []


def output_records(text: str, source: str) -> Iterator[Record]:
    """The records in the output of any of the commands, or of several one after another."""
    if match := _UNPARSABLE.search(text):
        message = "sacctmgr cuts its columns short in this form; run it with -P"
        raise _error(source, text.count("\n", 0, match.start()), "syntax", message)
    if (start := text.find("Configuration data as of ")) >= 0:
        settings = {key.lower(): value.strip() for key, value in _CONFIG_LINE.findall(text, start)}
        yield Record("settings", settings, source, text.count("\n", 0, start) + 1)
    line, position = 1, 0
    for match in _RECORD.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        words = (_NODE_WORD if match[1] == "NodeName" else _WORD).findall(" " + match[0])
        # Free text, such as a node's Reason, comes last, so the first use of a key is the real one.
        values = {_ALIASES.get(key := name.lower(), key): value for name, value in reversed(words)}
        record = Record(match[1].lower(), values, source, line)
        if not (
            {"cpus", "realmemory"} <= values.keys() or "defmempercpu" in values or "defmempernode" in values
        ):
            raise record.error("syntax", "this record of scontrol's is incomplete; was the output cut short?")
        # Here, and not in slurm.conf, this means that the partition leaves the setting to the site.
        for key in ("defmempernode", "maxmempernode"):
            if values.get(key) == "UNLIMITED":
                del values[key]
        yield record
    if "|" in text:
        yield from _rows(text, source)


def _rows(text: str, source: str) -> Iterator[Record]:
    """The rows of sacctmgr's tables. A table is known by its headings, and ends at a line with no `|`."""
    kind, headings = "", [""]
    for number, line in enumerate(text.split("\n"), 1):
        if "|" not in line:
            kind = kind if not line.strip() else ""
            continue
        cells = [cell.strip() for cell in line.split("|")]
        lower = [cell.lower() for cell in cells]
        if table := next((name for name, needed in _TABLES.items() if needed.issubset(lower)), None):
            kind, headings = table, lower
        elif kind and len(cells) == len(headings):
            yield Record(kind, dict(zip(headings, cells, strict=True)), source, number)
        elif kind:
            raise _error(
                source, number, "syntax", f"has {len(cells)} columns, and its heading {len(headings)}"
            )
