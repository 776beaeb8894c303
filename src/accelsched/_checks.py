"""Checks that several domains share. Each yields its faults, so that a caller can report them all."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from accelsched.errors import Fault, InvalidInputError

MAX_COUNT = 2**31 - 1
"""The largest count of anything: Kubernetes holds counts in 32 bits."""

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_NAME_PART = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_NAME_RULE = "1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at both ends"


def shown(value: object) -> str:
    """Quote a user's value for a message: escaped, and cut short if long."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" for the known name nearest to `name`, or nothing if none is near."""
    import difflib  # Only errors need it.

    by_lower_case = {each.lower(): each for each in known}
    near = difflib.get_close_matches(name.lower()[:256], by_lower_case, n=1)
    return f"; did you mean {by_lower_case[near[0]]!r}?" if near else ""


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as `1 pod` or `2 pods`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_few(names: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """List the first `most` names for a message, and count the rest.

    >>> first_few("abcde", 3)
    'a, b, c and 2 more'
    """
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return between.join(map(str, listed[:most])) + more


def fault_at(name: str, line: int, code: str, message: str) -> InvalidInputError:
    """An error at a line of a file. The message must not quote a value: it may be a secret."""
    return InvalidInputError(Fault(code, message, source=f"{name}:{line}"))


class RepeatedKey(NamedTuple):
    """A key that one mapping of a file has twice. kubectl takes the last value."""

    file: str
    line: int
    key: str
    differs: bool

    @property
    def cause(self) -> str:
        """What is the matter, in words."""
        hint = " (is a '---' missing between two objects?)" if self.key in ("apiVersion", "kind") else ""
        return f"the key {shown(self.key)} is given twice in one mapping{hint}"

    def note(self, repeats: "list[RepeatedKey] | None") -> None:
        """Add it to the list or, with no list, refuse it."""
        if repeats is None:
            raise fault_at(self.file, self.line, "duplicate", self.cause)
        repeats.append(self)


def repeats_in_words(repeats: Iterable[RepeatedKey]) -> str:
    """One sentence on how some repeated keys were read."""
    listed = first_few(f"{shown(each.key)} at {each.file}:{each.line}" for each in repeats)
    return f"Of a key that is given twice, the last value counts, as for kubectl: {listed}"


def is_dns_subdomain(text: str) -> bool:
    """Whether `text` can name most Kubernetes objects."""
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def is_dns_label(text: str) -> bool:
    """Whether `text` can be one part of a host name."""
    return len(text) <= 63 and "." not in text and is_dns_subdomain(text)


def check_qualified_name(text: str, path: str) -> Iterator[Fault]:
    """A label key or resource name: an optional DNS subdomain and `/`, then a short name."""
    prefix, slash, name = text.rpartition("/")
    if not _NAME_PART.fullmatch(name) or (slash and not is_dns_subdomain(prefix)):
        rule = f"an optional lower-case domain and '/', then {_NAME_RULE}"
        yield Fault("invalid", f"{shown(text)} is not a qualified name: {rule}", path)


def check_label_value(text: str, path: str) -> Iterator[Fault]:
    """A label value: empty, or a short name."""
    if text and not _NAME_PART.fullmatch(text):
        yield Fault("invalid", f"{shown(text)} is not a label value: {_NAME_RULE}", path)


def check_labels(labels: Mapping[str, str], path: str) -> Iterator[Fault]:
    """Every key and value of a label map."""
    for key, value in labels.items():
        yield from check_qualified_name(key, path)
        yield from check_label_value(value, path)


def check_choice(value: object, choices: Collection[str], path: str) -> Iterator[Fault]:
    """One of an enumeration."""
    if not isinstance(value, str) or value not in choices:
        message = f"{shown(value)} is not one of {', '.join(filter(None, choices))}"
        yield Fault("not-supported", message + suggestion(str(value), choices), path)


def check_count(value: object, path: str, least: int = 0) -> Iterator[Fault]:
    """A whole number from `least` to `MAX_COUNT`."""
    if type(value) is not int or not least <= value <= MAX_COUNT:
        yield Fault("invalid", f"{shown(value)} is not a whole number from {least} to {MAX_COUNT}", path)


def check_duration(value: float, path: str, *, endless: bool = False) -> list[Fault]:
    """A number of seconds: not negative, and finite unless it may be `endless`."""
    if isinstance(value, int | float) and value >= 0 and (endless or value < math.inf):
        return []
    return [Fault("invalid", f"{shown(value)} is not a number of seconds from 0 up", path)]


def check_unique(names: Iterable[tuple[str, str]]) -> Iterator[Fault]:
    """No name twice among `(name, path)` pairs; each repeat is a fault at its own path."""
    seen: set[str] = set()
    for name, path in names:
        if name in seen:
            yield Fault("duplicate", f"{shown(name)} is given more than once", path)
        seen.add(name)
