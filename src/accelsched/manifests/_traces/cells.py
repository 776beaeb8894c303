"""Numbers, lengths of time and moments, as people and spreadsheets write them."""

import math
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal, TypeAlias

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.resources import Quantity
from accelsched.resources._internal import is_in_bytes

Clock: TypeAlias = Literal["a time from the start", "a date with a time zone", "a date with no time zone"]

MAX_SECONDS = 10**9
"""The longest length of time, about 31 years. As a moment, a greater number is a Unix time."""

TIME_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,30}(?:[.,][0-9]{0,30})?|[.,][0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}(?:[.,'\u2019\s][0-9]{3})+(?:[.,][0-9]+)?")
_PART = r"(?:([0-9]{1,12}(?:\.[0-9]{1,12})?) ?"
_UNITS = re.compile(rf"{_PART}d ?)?{_PART}h ?)?{_PART}m(?:in)? ?)?{_PART}s ?)?{_PART}ms)?")
_ISO = re.compile(rf"P{_PART}D)?(?:T{_PART}H)?{_PART}M)?{_PART}S)?)?")
_CLOCK = re.compile(
    r"(?:([0-9]{1,6})(?:-| days?,? ))?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,9})?)"
)
_SCALES = (86400, 3600, 60, 1, 0.001)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_LOCAL_DATE = re.compile(r"[0-9]{1,4}[-/.][0-9A-Za-z]{1,9}[-/.][0-9]{1,4}\b")
_LENGTHS = "seconds, 1h30m or 1:30:00"


def _refusal(text: str, cause: str, code: str = "invalid") -> InvalidInputError:
    return InvalidInputError(Fault(code, f"{shown(text)} {cause}"))


def _plain_number(text: str, marks: str) -> str | None:
    """A number with a point as its decimal mark; `None` if the text is none. `marks` may group thousands."""
    if (found := _THOUSANDS.fullmatch(text)) and found[1] in marks:
        whole = text.replace(found[1], "")
        cause = f"may be {whole} or a fraction; write {whole} or {text.replace(',', '.')}0"
        raise _refusal(text, cause, "ambiguous")
    if _NUMBER.fullmatch(text):
        return text.replace(",", ".")
    if len(text) < 60 and _GROUPED.fullmatch(text):
        raise _refusal(text, "has thousands separators; write it without them", "ambiguous")
    return None


def whole_number(text: str, marks: str = ",") -> int:
    """A count or a priority. A spreadsheet may write 2 as `2.0`."""
    number = _plain_number(text, marks + ".")
    if number is None or not float(number).is_integer() or not -(2**31) <= float(number) < 2**31:
        raise _refusal(text, "is not a whole number of at most 32 bits")
    return int(float(number))


def quantity(resource: str, text: str, marks: str = ",") -> Quantity:
    """An amount of a resource."""
    number = text.rstrip("numkKMGTPEi")
    value = Quantity.parse((_plain_number(number.rstrip(), marks) or number) + text[len(number) :])
    if value.nanos < 0:
        raise _refusal(text, "is negative")
    if is_in_bytes(resource, surely=True) and 0 < value.units < 2**20:
        raise _refusal(text, "would be less than 1Mi bytes; give a unit such as Mi or Gi", "ambiguous")
    return value


def with_unit(text: str, unit: str, marks: str, *, is_time: bool) -> str:
    """A bare number of a column that has a unit, rewritten as seconds or as a quantity."""
    if (number := _plain_number(text, marks)) is None:
        raise _refusal(text, f"is not a number, but its column has the unit {unit}")
    # The extra zeros keep a fraction of three digits from looking like thousands.
    return f"{float(number) * TIME_UNITS[unit]:.6f}" if is_time else f"{Decimal(number):.9f}{unit}"


def _seconds(text: str, marks: str) -> float | None:
    if text.isascii() and text.isdigit():
        return float(text)
    if (number := _plain_number(text, marks)) is not None:
        if float(number) < 0:
            raise _refusal(text, "is negative")
        return abs(float(number))
    found = _UNITS.fullmatch(text) or _CLOCK.fullmatch(text) or _ISO.fullmatch(text)
    if found and any(found.groups()):
        return sum(float(part) * scale for part, scale in zip(found.groups(), _SCALES, strict=False) if part)
    if re.fullmatch(r"[0-9]+:[0-9]{2}", text):
        raise _refusal(text, f"may be hours or minutes; write {text}:00 or 0:{text:0>5}", "ambiguous")
    return None


def duration(text: str, marks: str = ",") -> float:
    """A length of time, in seconds.

    >>> [duration(each) for each in ("90", "1h30m", "1-02:00:00", "PT2M", "forever")]
    [90.0, 5400.0, 93600.0, 120.0, inf]
    """
    seconds = _seconds(text, marks)
    if seconds is None:
        if text.lower() in ("forever", "inf"):
            return math.inf
        raise _refusal(text, f"is not a length of time; write {_LENGTHS}")
    if seconds >= MAX_SECONDS:
        raise _refusal(text, "is over 31 years; for a job that never ends, write forever", "too-large")
    return seconds


def moment(text: str, marks: str = ",") -> tuple[Clock, float]:
    """A point in time, in seconds, with what it is counted from."""
    if _DATE.match(text):
        try:
            time = datetime.fromisoformat(text.upper().removesuffix(" UTC") + "Z" * text.endswith(" UTC"))
        except ValueError:
            raise _refusal(text, "is not a date and time such as 2026-03-02T08:00:00Z") from None
        if time.tzinfo:
            return "a date with a time zone", time.timestamp()
        return "a date with no time zone", time.replace(tzinfo=UTC).timestamp()
    seconds = _seconds(text, marks)
    if seconds is None and _LOCAL_DATE.match(text):
        raise _refusal(text, "is a date in a local format; write it as 2026-03-02 08:00:00", "ambiguous")
    if seconds is None:
        raise _refusal(text, f"is not a time; write 2026-03-02T08:00:00Z or, from the start, {_LENGTHS}")
    if seconds >= 10 * MAX_SECONDS:
        raise _refusal(text, "is too large for a Unix time in seconds", "too-large")
    return "a time from the start" if seconds < MAX_SECONDS else "a date with a time zone", seconds
