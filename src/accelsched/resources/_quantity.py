"""Kubernetes resource quantities, exactly."""

import re
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import attrs

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError

QuantityFormat: TypeAlias = Literal["DecimalSI", "BinarySI", "DecimalExponent"]

MAX_LENGTH = 128
MAX_EXPONENT = 100

_TOO_LARGE = 10**MAX_LENGTH
_UNIT = 10**9
_MILLI = 10**6
_BINARY_CAP = (2**63 - 1) * _UNIT
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_Scale: TypeAlias = tuple[int, int, QuantityFormat]
"""What a suffix means: a factor and then a number of decimal places that give nanos, and a format."""
_SUFFIXES: dict[str, _Scale] = {
    **{suffix: (1024**power * _UNIT, 0, "BinarySI") for power, suffix in enumerate(_BINARY)},
    **{suffix: (1000**power, 0, "DecimalSI") for power, suffix in enumerate(_DECIMAL)},
}
_TENS = [10**places for places in range(MAX_LENGTH + MAX_EXPONENT)]
_GRAMMAR = "write a number and at most one suffix, such as 500m, 2, 4G or 4Gi"
_MISTYPED = r"([-+]?(?:[0-9][0-9_]*(?:[.,][0-9]*)?|\.[0-9]+))\s*([A-Za-z]*)"
_NO_UNIT = ("b", "byte", "bytes", "core", "cores", "cpu", "cpus", "vcpu", "vcpus", "gpu", "gpus")

_MAX_PARSED = 512
_parsed: dict[str, "Quantity"] = {}
"""Recent texts. Emptying it when full costs a new text far less than `lru_cache` does, and so few
entries do not set off the garbage collector."""


def is_in_bytes(resource: str, *, surely: bool = False) -> bool:
    """Whether a resource is measured in bytes.

    `surely` leaves out vendors' resources: one called `gpu-memory` may be counted in MiB.
    """
    named = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return named or (not surely and resource.endswith(("memory", "storage")))


def _refusal(value: object, cause: str) -> InvalidInputError:
    # Anything but a scalar is a misplaced part of a manifest, and could hold a secret.
    what = shown(value) if isinstance(value, str | bool | float) else f"this {type(value).__name__}"
    return InvalidInputError(Fault("invalid-quantity", f"{what} is not a quantity: {cause}"))


def _away_from_zero(nanos: int, step: int) -> int:
    return nanos // step if nanos < 0 else -(-nanos // step)


def _cause(text: object) -> str:
    """Why `text` did not parse, with the fix where the intent is plain."""
    if not isinstance(text, str):
        return "parse takes text; Quantity.of also takes numbers"
    if len(text) > MAX_LENGTH:
        return f"it has more than {MAX_LENGTH} characters"
    meant = " or ".join(map(repr, _likely_spellings(text)))
    return f"did you mean {meant}?" if meant else _GRAMMAR


@lru_cache(maxsize=256)
def _exponent(text: str) -> _Scale:
    """The meaning of what follows an `e`, such as `3` or `-6`."""
    if not text.lstrip("+-").isdigit():
        raise ValueError
    power = int(text)
    if abs(power) > MAX_EXPONENT:
        raise OverflowError
    return 10 ** max(power + 9, 0), max(-power - 9, 0), "DecimalExponent"


class _Unfrozen:
    """A quantity's slots. `parse` fills them and then sets the class: a frozen `__init__` is far slower."""

    __slots__ = ("_format", "_nanos")


@attrs.frozen(order=True, repr=False, match_args=False, weakref_slot=False)
class Quantity(_Unfrozen):
    """An exact amount of a resource, such as `500m` or `64Gi`.

    Quantities compare and hash by value. The format decides only how one is printed.

    >>> Quantity.parse("1.5Gi") + Quantity.parse("512Mi")
    Quantity.parse('2Gi')
    >>> Quantity.of(0.1) == Quantity.parse("100m")
    True
    """

    _nanos: int
    _format: QuantityFormat = attrs.field(default="DecimalSI", eq=False)

    @property
    def nanos(self) -> int:
        """The value in billionths of a unit."""
        return self._nanos

    @property
    def format(self) -> QuantityFormat:
        """The family of suffixes in which it is printed."""
        return self._format

    @staticmethod
    def parse(text: str) -> "Quantity":
        """Read text by the Kubernetes grammar, which allows no spaces.

        Raises:
            InvalidInputError: If it is not a quantity, is longer than 128 characters, or has an
                exponent beyond 100. The message gives the likely spelling, such as `4Gi` for `4GiB`.
        """
        format: QuantityFormat
        try:
            quantity: Any = _parsed.get(text)
            if quantity is not None:
                return quantity  # type: ignore[no-any-return]
            if len(text) > MAX_LENGTH or not str.isascii(text):  # A TypeError for bytes.
                raise ValueError
            if text.isdigit():
                nanos, format = int(text) * _UNIT, "DecimalSI"
            else:
                digits = number = text.rstrip("numkKMGTPEi")
                factor, places, format = _SUFFIXES[text.removeprefix(number)]
                if not number.isdigit():
                    if "e" in number or "E" in number:
                        number, _, power = text.lower().partition("e")
                        factor, places, format = _exponent(power)
                    whole, _, fraction = number.partition(".")
                    digits, places = whole + fraction, places + len(fraction)
                    if not (digits.isdigit() or (whole.startswith(("+", "-")) and digits[1:].isdigit())):
                        raise ValueError
                nanos = int(digits) * factor
                if places:
                    nanos = _away_from_zero(nanos, _TENS[places])
        except OverflowError:
            raise _refusal(text, f"the exponent is beyond {MAX_EXPONENT}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _refusal(text, _cause(text)) from None
        if format == "BinarySI" and not _UNIT <= nanos <= _BINARY_CAP:
            nanos = max(-_BINARY_CAP, min(nanos, _BINARY_CAP))
            format = "DecimalSI" if 0 < abs(nanos) < _UNIT else format
        quantity = _Unfrozen()
        quantity._nanos = nanos
        quantity._format = format
        quantity.__class__ = Quantity
        if len(_parsed) >= _MAX_PARSED:
            _parsed.clear()
        _parsed[text] = quantity
        return quantity  # type: ignore[no-any-return]

    @staticmethod
    def of(value: "QuantityLike") -> "Quantity":
        """Read a value as a loaded manifest holds it: a string, an int or a float."""
        if isinstance(value, str):
            return Quantity.parse(value.strip(" "))
        if isinstance(value, Quantity):
            return value
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise _refusal(value, "write a number or a string")
        if isinstance(value, int):
            if abs(value) >= _TOO_LARGE:
                raise _refusal(value, f"it has more than {MAX_LENGTH} digits")
            return Quantity(value * _UNIT)
        quantity = Quantity.parse(repr(float(value)))
        # JSON writers spell a float without an exponent in this range.
        return Quantity(quantity._nanos) if 1e-6 <= abs(value) < 1e21 else quantity

    @staticmethod
    @lru_cache(maxsize=1024, typed=True)
    def from_amount(resource: str, amount: int) -> "Quantity":
        """The inverse of `amount`, in the format that suits the resource."""
        if resource == "cpu":
            return Quantity(amount * _MILLI)
        is_binary = amount % 1024 == 0 and is_in_bytes(resource)
        return Quantity(amount * _UNIT, "BinarySI" if is_binary else "DecimalSI")

    def amount(self, resource: str) -> int:
        """The integer that a scheduler counts: millicores for `cpu`, whole units for the rest."""
        return _away_from_zero(self._nanos, _MILLI if resource == "cpu" else _UNIT)

    @property
    def units(self) -> int:
        """The value, rounded away from zero."""
        return _away_from_zero(self._nanos, _UNIT)

    @property
    def milli(self) -> int:
        """The value in thousandths, rounded away from zero."""
        return _away_from_zero(self._nanos, _MILLI)

    def __add__(self, other: "Quantity") -> "Quantity":
        if not isinstance(other, Quantity):
            return NotImplemented
        return Quantity(self._nanos + other._nanos, self._format if self._nanos else other._format)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + -other if isinstance(other, Quantity) else NotImplemented

    def __neg__(self) -> "Quantity":
        return Quantity(-self._nanos, self._format)

    def __mul__(self, times: int) -> "Quantity":
        return Quantity(self._nanos * times, self._format) if isinstance(times, int) else NotImplemented

    __rmul__ = __mul__

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __int__(self) -> int:
        """The value with any fraction cut off, as for a float. `units` rounds up, as Kubernetes does."""
        return self._nanos // _UNIT if self._nanos >= 0 else -(-self._nanos // _UNIT)

    def __float__(self) -> float:
        return self._nanos / _UNIT

    def __str__(self) -> str:
        """The canonical spelling."""
        return _spelling(self._nanos, self._format)

    def __repr__(self) -> str:
        return f"Quantity.parse({str(self)!r})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For Hypothesis and IPython, which would otherwise show the private fields."""
        printer.text(repr(self))


QuantityLike: TypeAlias = Quantity | str | int | float


@lru_cache(maxsize=1024)
def _spelling(nanos: int, form: str) -> str:
    if not nanos:
        return "0"
    units, rest = divmod(nanos, _UNIT)
    if form == "BinarySI" and not rest and abs(units) >= 1024:
        digits, power = _factor_out(units, 1024, len(_BINARY) - 1)
        return f"{digits}{_BINARY[power]}"
    if form == "DecimalExponent":
        digits, power = _factor_out(nanos, 1000, nanos.bit_length())
        return f"{digits}e{3 * power - 9}" if power != 3 else str(digits)
    digits, power = _factor_out(nanos, 1000, len(_DECIMAL) - 1)
    return f"{digits}{_DECIMAL[power]}"


def _factor_out(number: int, base: int, most: int) -> tuple[int, int]:
    """Divide by `base` while that leaves a whole number, `most` times at the most."""
    power = 0
    while power < most and number % base == 0:
        number, power = number // base, power + 1
    return number, power


def _likely_spellings(text: str) -> list[str]:
    """The quantities that `text` may stand for; none if its intent is not plain.

    >>> _likely_spellings("4GB"), _likely_spellings("1K"), _likely_spellings("lots")
    (['4G', '4Gi'], ['1k'], [])
    """
    match = re.fullmatch(_MISTYPED, text.strip())
    if match is None:
        return []
    return [number + suffix for number in _numbers(match[1]) for suffix in _suffixes(match[2])]


def _numbers(number: str) -> list[str]:
    whole, _, rest = number.replace("_", "").partition(",")
    if not rest:
        return [whole]
    may_be_thousands = len(rest) == 3 and whole.strip("+-0")
    return [whole + rest, f"{whole}.{rest}"] if may_be_thousands else [f"{whole}.{rest}"]


def _suffixes(unit: str) -> list[str]:
    if unit in ("", "n", "u", "m", "k", "M", "G", "T", "P", "E"):
        return [unit]
    if unit == "K":
        return ["k"]
    if unit.lower() in _NO_UNIT:
        return [""]
    prefix, rest = unit[0].upper(), unit[1:].lower()
    if prefix not in "KMGTPE" or unit == "e":  # A lone `e` is as likely an unfinished exponent.
        return []
    if rest in ("i", "ib"):
        return [f"{prefix}i"]
    # `4g` is 4Gi to Spark, and `4GB` is either to people.
    return [prefix.replace("K", "k"), f"{prefix}i"] if rest in ("", "b") else []
