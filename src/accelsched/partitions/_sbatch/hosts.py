"""Slurm's host lists, such as `login,gpu[01-04,9]`."""

import re

MAX_HOSTS = 2**17
HOSTS_FORM = f"a list of at most {MAX_HOSTS:,} hosts with rising ranges, such as n[01-04],m7"

_MAX_NAME = 255
_HOST = re.compile(r"(?:[^\s,\[\]]++|\[[0-9,-]++\])++")
_BRACKETS = re.compile(r"\[([0-9,-]+)\]")
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def expand_hosts(text: str) -> list[str] | None:
    """The distinct names of a host list, in order; or None if it is malformed or above the limit.

    >>> expand_hosts("r[1-2]n[09-10],a"), expand_hosts("n[4-1]")
    (['r1n09', 'r1n10', 'r2n09', 'r2n10', 'a'], None)
    """
    if _HOST.sub("", text).strip(", "):
        return None
    hosts: list[str] = []
    for pattern in dict.fromkeys(_HOST.findall(text)):
        if len(_BRACKETS.sub("0", pattern)) > _MAX_NAME:
            return None
        head, *parts = _BRACKETS.split(pattern)
        names = [head]
        for numbers, tail in zip(parts[::2], parts[1::2], strict=True):
            if not (labels := _labels(numbers, (MAX_HOSTS - len(hosts)) // len(names))):
                return None
            names = [f"{name}{label}{tail}" for name in names for label in labels]
        hosts += names
    return list(dict.fromkeys(hosts)) if len(hosts) <= MAX_HOSTS else None


def _labels(numbers: str, room: int) -> list[str] | None:
    """The numbers between one pair of brackets, each as wide as the lower bound of its range."""
    labels: list[str] = []
    for part in numbers.split(","):
        match = _RANGE.fullmatch(part)
        span = match and range(int(match[1]), int(match[2] or match[1]) + 1)
        if not match or not span or len(labels) + len(span) > room:
            return None
        labels += (str(number).zfill(len(match[1])) for number in span)
    return labels
