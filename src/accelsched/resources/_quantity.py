"""Kubernetes resource quantities, exactly."""

import functools
import re
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError

QuantityFormat: TypeAlias = Literal["DecimalSI", "BinarySI", "DecimalExponent"]

MAX_LENGTH = 128
MAX_EXPONENT = 100

_UNIT = 10**9
_MILLI = 10**6
_BINARY_CAP = (2**63 - 1) * _UNIT
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SUFFIXES: dict[str, tuple[int, QuantityFormat]] = {
    **{suffix: (1024**power * _UNIT, "BinarySI") for power, suffix in enumerate(_BINARY)},
    **{suffix: (1000**power, "DecimalSI") for power, suffix in enumerate(_DECIMAL)},
}
_GRAMMAR = re.compile(
    r"([-+]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([-+]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))"
)


def _refusal(value: object, cause: str) -> InvalidInputError:
    return InvalidInputError(Fault("invalid-quantity", f"{shown(value)} is not a quantity: {cause}"))


def _away_from_zero(nanos: int, step: int) -> int:
    return nanos // step if nanos < 0 else -(-nanos // step)


@attrs.frozen(order=True, repr=False)
class Quantity:
    """An exact amount of a resource, such as `500m` or `64Gi`.

    Quantities compare and hash by value. The format decides only how one is printed.

    >>> Quantity.parse("1.5Gi") + Quantity.parse("512Mi")
    Quantity.parse('2Gi')
    >>> Quantity.of(0.1) == Quantity.parse("100m")
    True

    Attributes:
        nanos: The value in billionths of a unit.
        format: The family of suffixes in which it is printed.
    """

    nanos: int
    format: QuantityFormat = attrs.field(default="DecimalSI", eq=False)

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def parse(text: str) -> "Quantity":
        """Read text by the Kubernetes grammar, which allows no spaces."""
        match = _GRAMMAR.fullmatch(text) if len(text) <= MAX_LENGTH else None
        if match is None:
            raise _refusal(text, "write a number and at most one suffix, such as 500m, 2, 4G or 4Gi")
        sign, whole, fraction, exponent, suffix = match.groups("")
        scale, format = _SUFFIXES[suffix]
        power = -len(fraction)
        if exponent:
            if abs(int(exponent)) > MAX_EXPONENT:
                raise _refusal(text, f"the exponent is beyond {MAX_EXPONENT}")
            power, format = power + int(exponent), "DecimalExponent"
        nanos = int(whole + fraction) * scale
        nanos = nanos * 10**power if power >= 0 else _away_from_zero(nanos, 10**-power)
        if format == "BinarySI":
            nanos, format = min(nanos, _BINARY_CAP), "DecimalSI" if 0 < nanos < _UNIT else format
        return Quantity(-nanos if sign == "-" else nanos, format)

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
            return Quantity(value * _UNIT)
        quantity = Quantity.parse(repr(value))
        # JSON writers spell a float without an exponent in this range.
        return Quantity(quantity.nanos) if 1e-6 <= abs(value) < 1e21 else quantity

    @staticmethod
    def from_amount(resource: str, amount: int) -> "Quantity":
        """The inverse of `amount`, in the format that suits the resource."""
        if resource == "cpu":
            return Quantity(amount * _MILLI)
        is_bytes = resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")
        return Quantity(amount * _UNIT, "BinarySI" if is_bytes and amount % 1024 == 0 else "DecimalSI")

    def amount(self, resource: str) -> int:
        """The integer that a scheduler counts: millicores for `cpu`, whole units for the rest."""
        return _away_from_zero(self.nanos, _MILLI if resource == "cpu" else _UNIT)

    @property
    def units(self) -> int:
        """The value, rounded away from zero."""
        return _away_from_zero(self.nanos, _UNIT)

    @property
    def milli(self) -> int:
        """The value in thousandths, rounded away from zero."""
        return _away_from_zero(self.nanos, _MILLI)

    def __add__(self, other: "Quantity") -> "Quantity":
        if not isinstance(other, Quantity):
            return NotImplemented
        return Quantity(self.nanos + other.nanos, self.format if self.nanos else other.format)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + -other if isinstance(other, Quantity) else NotImplemented

    def __neg__(self) -> "Quantity":
        return Quantity(-self.nanos, self.format)

    def __mul__(self, times: int) -> "Quantity":
        return Quantity(self.nanos * times, self.format) if isinstance(times, int) else NotImplemented

    __rmul__ = __mul__

    def __bool__(self) -> bool:
        return self.nanos != 0

    def __float__(self) -> float:
        return self.nanos / _UNIT

    def __str__(self) -> str:
        """The canonical spelling."""
        if not self.nanos:
            return "0"
        units, rest = divmod(self.nanos, _UNIT)
        if self.format == "BinarySI" and not rest and abs(units) >= 1024:
            digits, power = _factor_out(units, 1024, len(_BINARY) - 1)
            return f"{digits}{_BINARY[power]}"
        if self.format == "DecimalExponent":
            digits, power = _factor_out(self.nanos, 1000, self.nanos.bit_length())
            return f"{digits}e{3 * power - 9}" if power != 3 else str(digits)
        digits, power = _factor_out(self.nanos, 1000, len(_DECIMAL) - 1)
        return f"{digits}{_DECIMAL[power]}"

    def __repr__(self) -> str:
        return f"Quantity.parse({str(self)!r})"


QuantityLike: TypeAlias = Quantity | str | int | float


def _factor_out(number: int, base: int, most: int) -> tuple[int, int]:
    """Divide by `base` while that leaves a whole number, `most` times at the most."""
    power = 0
    while power < most and number % base == 0:
        number, power = number // base, power + 1
    return number, power
