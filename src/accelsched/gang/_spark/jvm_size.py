"""Sizes as Spark and the JVM write them. They look like Kubernetes quantities, and are not."""

import re
from typing import Literal, TypeAlias

from accelsched._checks import check_choice, shown
from accelsched.errors import Fault, InvalidInputError, refuse

SizeUnit: TypeAlias = Literal["bytes", "mib"]

MAX_SIZE = 2**63 - 1
BLANKS = "".join(map(chr, range(0x21)))
"""What Java strips from the ends of a text."""

_UNITS = {"bytes": 1, "mib": 2**20}
_SUFFIXES = {"b": 1} | {p + b: 1024**power for power, p in enumerate("kmgtp", 1) for b in ("", "b")}
_SIZE = re.compile(r"([0-9]+)(\.[0-9]+)?([a-z]*)")


def parse_jvm_size(text: str, unit: SizeUnit = "bytes") -> int:
    """Read a size such as `512m` or `4g`. Every suffix is a power of 1024, and the result is rounded down.

    >>> parse_jvm_size("512m"), parse_jvm_size("4g", "mib"), parse_jvm_size("384", "mib")
    (536870912, 4096, 384)

    Args:
        text: A whole number and at most one suffix, in any letter case.
        unit: The unit of the result, and of a number with no suffix.

    Raises:
        InvalidInputError: With the code `malformed`, `fraction`, `bad-suffix` or `overflow`.
    """
    refuse(check_choice(unit, _UNITS, "unit"))
    if not isinstance(text, str):
        raise InvalidInputError(Fault("malformed", f"a JVM size is text, not {type(text).__name__}"))
    match = _SIZE.fullmatch(text.lower().strip(BLANKS))
    if match is None:
        raise _refusal(text, "malformed", "write a whole number and a suffix, such as 512m or 4g")
    digits, fraction, suffix = match.groups()
    if fraction:
        raise _refusal(text, "fraction", "it takes no fraction, so write 1536m for 1.5g")
    size = int(digits.lstrip("0")[:20] or 0)  # Twenty digits are too many already.
    if size <= MAX_SIZE and suffix:
        if suffix not in _SUFFIXES:
            raise _refusal(text, "bad-suffix", "the suffixes are b, k, m, g, t and p, so write 4g for 4Gi")
        size = size * _SUFFIXES[suffix] // _UNITS[unit]
    if size > MAX_SIZE:
        raise _refusal(text, "overflow", "it does not fit in 63 bits")
    return size


def _refusal(text: str, code: str, cause: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, f"{shown(text)} is not a JVM size: {cause}"))
