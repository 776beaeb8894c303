"""Memory and time in Slurm's spellings, held as MiB and as minutes."""

import math
import re
from collections.abc import Sequence
from typing import Any

from accelsched._checks import MAX_COUNT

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


def amount_text(field: str, amount: Any) -> str:
    """An amount of one of a job's fields, such as `1 GPU` or `64G of memory`."""
    if field == "memory_mib":
        return f"{memory_text(amount)} of memory"
    if field == "time_limit":
        return f"{time_text(amount)} of time" if amount != math.inf else "unlimited time"
    return f"{amount} {'GPU' if field == 'gpus' else 'CPU'}{'' if amount == 1 else 's'}"


def listed(words: Sequence[str], last: str = "or") -> str:
    """A list in a sentence, such as `a, b or c`."""
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
