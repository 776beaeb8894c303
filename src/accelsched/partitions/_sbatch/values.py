"""The values of the options that shape a request."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import attrs

from accelsched._checks import MAX_COUNT, shown
from accelsched.errors import InvalidInputError
from accelsched.partitions._fields import MEMORY_FORM, TIME_FORM, parse_memory, parse_time
from accelsched.partitions._sbatch.hosts import HOSTS_FORM, expand_hosts
from accelsched.partitions._sbatch.script import Option, error_at

T = TypeVar("T")

_WHOLE = re.compile(r"\s*\+?0*([0-9]{1,10})", re.ASCII)
_SIZES = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")
_GPU_TYPE = re.compile(r"(?![0-9.]*[A-Za-z]?$)\w[\w.+-]*|[A-Za-z]", re.ASCII)
_TRES = re.compile(r"(?:(cpu)|gres[/:]gpu)(?:[:=](.*))?")
_SHARING = {None: "node", "exclusive": "node", "allocation": "node", "oversubscribe": None}


@attrs.frozen
class Gpus:
    """A number of GPUs, of one type or of any."""

    type: str | None
    count: int


def _bad(option: Option, code: str, what: str) -> InvalidInputError:
    # What follows a second "=" could be a variable that was meant for --export.
    value = re.sub(r"(?s)(=[^=]*=).*", r"\1...", option.value or "")
    hint = " (sbatch does not expand variables in directives)" if "$" in value else ""
    return error_at(option.line, code, f"--{option.name}: {shown(value)} is not {what}{hint}")


def _reader(parse: Callable[[str], T | None], code: str, what: str) -> Callable[[Option], T]:
    def read(option: Option) -> T:
        value = parse(option.value or "")
        if value is None:
            raise _bad(option, code, what)
        return value

    return read


def _whole(text: str) -> int | None:
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match and int(match[1]) < MAX_COUNT else None


def _node_range(text: str) -> tuple[int, int] | None:
    """`N`, `MIN-MAX`, or the ends of a list of sizes such as `1,2,4` or `2-8:2`."""
    ends: list[int] = []
    for part in text.split(","):
        match = _SIZES.fullmatch(part)
        sizes = match and range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1) or 1)
        if not sizes or not sizes[0]:
            return None
        ends += (sizes[0], sizes[-1])
    return min(ends), max(ends)


def _sharing(option: Option) -> str | None:
    value = option.value and option.value.lower()
    if value not in (*_SHARING, "user", "mcs", "topo"):
        raise _bad(option, "bad-exclusive", "user, mcs or topo; for whole nodes, give no value")
    return _SHARING.get(value, value)


_count = _reader(lambda text: _whole(text) or None, "bad-number", "a whole number above zero")
hosts_of = _reader(expand_hosts, "bad-nodes", HOSTS_FORM)
_memory = _reader(parse_memory, "bad-memory", f"an amount of memory: {MEMORY_FORM}")
_READERS: dict[str, tuple[str, Callable[[Option], Any]]] = {
    "nodes": ("nodes", _reader(_node_range, "bad-nodes", "a number of nodes, or a range such as 2-4")),
    "time": ("time_limit", _reader(parse_time, "bad-time", f"a time: {TIME_FORM}")),
    "exclusive": ("exclusive", _sharing),
    "partition": ("partitions", lambda option: tuple(filter(None, (option.value or "").split(",")))),
    **{name: (name, lambda option: option.value or None) for name in ("account", "qos", "constraint")},
    "ntasks": ("tasks", _count),
    "ntasks-per-node": ("tasks_per_node", _count),
    "tasks-per-node": ("tasks_per_node", _count),
    "ntasks-per-gpu": ("tasks_per_gpu", _count),
    "ntasks-per-tres": ("tasks_per_gpu", _count),
    "sockets-per-node": ("sockets_per_node", _count),
    "cpus-per-task": ("cpus_per_task", _count),
    "cpus-per-gpu": ("cpus_per_gpu", _count),
    "mincpus": ("min_cpus_per_node", _count),
    "mem": ("mem_per_node_mib", _memory),
    "mem-per-cpu": ("mem_per_cpu_mib", _memory),
    "mem-per-gpu": ("mem_per_gpu_mib", _memory),
}
_GPU_OPTIONS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
KEPT = frozenset((*_READERS, *_GPU_OPTIONS, "nodelist", "exclude", "threads-per-core"))
"""The options whose values a submission keeps. Others, such as `--export`, may hold secrets."""


def fields_of(option: Option) -> dict[str, Any]:
    """The fields of the request that an option sets, for the values that sbatch checks as it meets them."""
    if option.name not in _READERS:
        return {}
    field, read = _READERS[option.name]
    value = read(option)
    return {"min_nodes": value[0], "max_nodes": value[1]} if field == "nodes" else {field: value}


def per_task(option: Option) -> Iterator[Option]:
    """The older options that a `--tres-per-task` stands for."""
    for entry in (option.value or "").split(","):
        if match := _TRES.fullmatch(entry):
            name = "cpus-per-task" if match[1] else "gpus-per-task"
            yield Option(name, (match[2] or "1").replace("=", ":"), option.line)
        elif entry.startswith(("gres", "license")):
            yield Option("other-tres", None, option.line)
        else:
            raise _bad(option, "bad-gres", "a list such as cpu=4,gres/gpu=1")


def gpu_list(*given: Option | None, other_gres: Collection[str]) -> tuple[Gpus, ...]:
    """The GPUs of some options together. A later entry of a type replaces the earlier; nothing adds up."""
    counts = dict(entry for option in filter(None, given) for entry in _gpu_entries(option, other_gres))
    return tuple(Gpus(kind, count) for kind, count in counts.items() if count)


def _gpu_entries(option: Option, other_gres: Collection[str]) -> Iterator[tuple[str | None, int]]:
    is_gres = option.name == "gres"
    if is_gres and (option.value or "none").lower() == "none":
        return
    for entry in (option.value or "").split(","):
        name, *parts = entry.split(":") if is_gres else ("gpu", *entry.split(":"))
        if name != "gpu":
            if name in other_gres:
                continue
            raise _bad(
                option,
                "bad-gres",
                "a list of gpu[:TYPE][:COUNT] and of the resources in GresTypes or other_gres",
            )
        count = _whole(parts[-1]) if parts else None
        types = parts if count is None else parts[:-1]
        if len(types) > 1 or not all(map(_GPU_TYPE.fullmatch, types)):
            raise _bad(option, "bad-gres", "gpu[:TYPE][:COUNT]" if is_gres else "[TYPE:]COUNT")
        yield types[0] if types else None, 1 if count is None else count
