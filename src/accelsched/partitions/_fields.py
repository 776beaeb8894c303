"""Memory and time in Slurm's spellings, and the converters and checks for the fields of public values."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from accelsched._checks import MAX_COUNT, shown
from accelsched.errors import Fault
from accelsched.resources import Quantity

MAX_GPUS = 128
MAX_NAME = 256
MAX_PARTITIONS = 10_000
MEMORY_FORM = "write a whole number and K, M, G or T, such as 64G; there are no fractions and no Gi"
TIME_FORM = "write MINUTES, MM:SS, HH:MM:SS, DAYS-HH, DAYS-HH:MM, DAYS-HH:MM:SS or 'unlimited'"

_MEMORY = re.compile(r"\s*\+?([0-9]{1,18})(?:([KMGT])B?)?", re.IGNORECASE | re.ASCII)
_KIB = {"K": 1, "M": 2**10, "G": 2**20, "T": 2**30}
_TIME = re.compile(r"(?:([0-9]{1,12})-)?([0-9]{1,12})(?::([0-9]{1,12}))?(?::([0-9]{1,12}))?")


def parse_memory(text: str) -> int | None:
    """MiB, rounded up, or None if Slurm would refuse the text.

    >>> parse_memory("2gb"), parse_memory("1500K"), parse_memory("1.5G")
    (2048, 2, None)
    """
    match = _MEMORY.fullmatch(text)
    if match is None:
        return None
    mib = -(-int(match[1]) * _KIB[(match[2] or "M").upper()] // 1024)
    return mib if mib <= MAX_COUNT else None


def parse_time(text: str) -> float | None:
    """Whole minutes, rounded up; infinity for no limit; or None if Slurm would refuse the text.

    >>> parse_time("12:00"), parse_time("1-12"), parse_time("0"), parse_time("2h")
    (12, 2160, inf, None)
    """
    if text.lower() in ("-1", "infinite", "unlimited"):
        return math.inf
    match = _TIME.fullmatch(text)
    if match is None:
        return None
    days, first, second, third = map(int, match.groups("0"))
    if match[1] or match[4]:
        seconds = ((days * 24 + first) * 60 + second) * 60 + third
    else:
        seconds = first * 60 + second
    return None if seconds > MAX_COUNT * 60 else -(-seconds // 60) or math.inf


def memory_text(mib: int) -> str:
    """The shortest spelling that Slurm reads as this many MiB."""
    return f"{mib}M" if mib % 1024 else f"{mib // 1024}G"


def time_text(minutes: float) -> str:
    """The spelling that `sinfo` prints."""
    if minutes == math.inf:
        return "unlimited"
    days, rest = divmod(int(minutes), 24 * 60)
    return f"{f'{days}-' if days else ''}{rest // 60:02}:{rest % 60:02}:00"


def amount_text(figure: str, amount: Any, gpu_type: str | None = None) -> str:
    """An amount of one of a job's figures, such as `1 GPU` or `64G of memory`."""
    if figure == "memory_mib":
        return f"{memory_text(amount)} of memory"
    if figure == "time_limit":
        return f"{time_text(amount)} of time" if amount != math.inf else "unlimited time"
    noun = {"gpus": f"{gpu_type} GPU" if gpu_type else "GPU", "cpus": "CPU"}.get(figure, figure[:-1])
    return f"{amount} {noun}{'' if amount == 1 else 's'}"


def ceil_div(total: int, parts: int) -> int:
    """The quotient, rounded up."""
    return -(-total // parts)


def listed(words: Sequence[str], last: str = "or") -> str:
    """A list in a sentence, such as `a, b or c`."""
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


# The converters hand on what they cannot read, so that the value's own check reports it with its path.


def as_mib(value: int | str | Quantity | None) -> Any:
    """Convert text such as `64G`, or a quantity of bytes, to MiB. A part of a MiB counts as a whole one."""
    if isinstance(value, Quantity):
        return -1 if value.nanos < 0 else ceil_div(value.nanos, 2**20 * 10**9)
    mib = parse_memory(value) if isinstance(value, str) else None
    return value if mib is None else mib


def as_minutes(value: float | str | None) -> Any:
    """Convert text such as `2-00:00:00` to minutes."""
    return parse_time(value) or value if isinstance(value, str) else value


def as_tuple(items: Iterable[Any] | int | None) -> tuple[Any, ...]:
    """Freeze a list. A lone name or number is a list of one, and None is an empty one."""
    if isinstance(items, tuple):
        return items
    if items is None:
        return ()
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)


def described(value: object) -> str:
    """Name a wrong value in a message: text and numbers are quoted, and the rest named by type."""
    if isinstance(value, str | float) or (isinstance(value, int) and value.bit_length() <= 64):
        return shown(value)
    return f"this {type(value).__name__}"


def check_name(name: object, path: str) -> Iterator[Fault]:
    """Printable text with no space at either end."""
    if not isinstance(name, str):
        yield Fault("invalid", f"{described(name)} is not a name: write it as text, in quotes", path)
    elif not 0 < len(name) <= MAX_NAME or not name.isprintable() or name != name.strip():
        rule = f"1 to {MAX_NAME} printable characters, with no space at either end"
        yield Fault("invalid", f"{described(name)} is not a name: {rule}", path)


def check_names(names: Iterable[object], path: str) -> Iterator[Fault]:
    """Apply `check_name` to each item of a list."""
    for position, name in enumerate(names):
        yield from check_name(name, f"{path}[{position}]")


def check_flag(value: object, path: str) -> Iterator[Fault]:
    """True or false."""
    if not isinstance(value, bool):
        yield Fault("invalid", f"{described(value)} is not true or false", path)


def check_all(kind: type, values: Iterable[object], path: str) -> Iterator[Fault]:
    """Check that each item of a list is an instance of `kind`."""
    for position, value in enumerate(values):
        if not isinstance(value, kind):
            yield Fault("invalid", f"{described(value)} is not a {kind.__name__}", f"{path}[{position}]")


# Every job is checked, so these three return tuples: a generator each would cost more than routing the job.


def check_whole(value: object, path: str, least: int = 0, most: int = MAX_COUNT) -> tuple[Fault, ...]:
    """A whole number in a range."""
    if type(value) is int and least <= value <= most:
        return ()
    return (Fault("invalid", f"{described(value)} is not a whole number from {least} to {most}", path),)


def check_memory(value: object, path: str, least: int = 0) -> tuple[Fault, ...]:
    """Check a field that went through `as_mib`. Text that is still text could not be read."""
    if isinstance(value, str):
        return (Fault("bad-memory", f"{shown(value)} is not an amount of memory: {MEMORY_FORM}", path),)
    return check_whole(value, path, least)


def check_time(value: object, path: str) -> tuple[Fault, ...]:
    """Check a field that went through `as_minutes`. Text that is still text could not be read."""
    if isinstance(value, str):
        return (Fault("bad-time", f"{shown(value)} is not a time: {TIME_FORM}", path),)
    return () if value is None or value == math.inf else check_whole(value, path, 1)
