"""The values of options: `NAME=VALUE`, and lists of amounts."""

import argparse
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from accelsched._checks import check_unique, shown
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources import Quantity

T = TypeVar("T")


def argument(read: Callable[[str], T]) -> Callable[[str], T]:
    """Make a reader's refusal a message about the option."""

    @functools.wraps(read)
    def checked(text: str) -> T:
        try:
            return read(text.strip())
        except InvalidInputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


@argument
def pair(text: str) -> tuple[str, str]:
    """`NAME=VALUE`."""
    name, _, value = (part.strip() for part in text.rpartition("="))
    if not name or not value:
        raise InvalidInputError(Fault("syntax", f"{shown(text)} needs a name, '=' and a value"))
    return name, value


def _amounts(text: str) -> list[tuple[str, str]]:
    try:
        return [pair(item) for item in text.split(",")]
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{error}, such as cpu=2") from None


AMOUNTS: dict[str, Any] = {"type": _amounts, "action": "extend", "metavar": "NAME=AMOUNT,..."}
"""An option that takes `cpu=8,memory=64Gi`, at once or in parts. `by_name` or `quantities` reads it."""


def by_name(option: str, pairs: Sequence[tuple[str, T]]) -> dict[str, T]:
    """The values that an option gave. A name that comes twice is refused."""
    refuse(check_unique((name, option) for name, _ in pairs))
    return dict(pairs)


def quantities(option: str, pairs: Iterable[tuple[str, str]]) -> dict[str, Quantity]:
    """The amounts of Kubernetes resources that an option gave."""
    from accelsched.manifests._internal import quantity  # Not every command reads manifests.

    found = []
    for name, text in pairs:
        try:
            found.append((name, quantity(name, text)))
        except InvalidInputError as error:
            raise InvalidInputError(*(each.under(f"{option}[{name}]") for each in error.faults)) from None
    return by_name(option, found)
