"""Small readers for the fields that objects of many kinds have."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce

from accelsched._checks import MAX_COUNT, check_count
from accelsched.errors import Fault
from accelsched.manifests._reading.fields import Fields

KUEUE = "kueue.x-k8s.io/"
QUEUE_LABEL = f"{KUEUE}queue-name"
PRIORITY_LABEL = f"{KUEUE}priority-class"
TIME_LIMIT_LABEL = f"{KUEUE}max-exec-time-seconds"
PREBUILT = f"{KUEUE}prebuilt-workload-name"
ELASTIC = f"{KUEUE}elastic-job"
IS_GROUP = f"{KUEUE}is-group-workload"
MAX_POD_SETS = 18
BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
"""The ways to write true and false in a label or annotation."""

# The codes of faults that are a cluster's answer to a job, and not bad input.
API_SERVER = "refused-by-api-server"
WEBHOOK = "refused-by-kueue"
NO_WORKLOAD = "no-workload"


@contextmanager
def set_aside(owner: Fields) -> Iterator[list[Fault]]:
    """Keep the faults that a block notes out of the reading. Afterwards, the list holds them."""
    faults, taken = owner.reading.faults, list[Fault]()
    before = len(faults)
    yield taken
    taken += dict.fromkeys(faults[before:])
    del faults[before:]


@contextmanager
def noted_as(code: str, owner: Fields) -> Iterator[None]:
    """Give the faults that a block notes another code."""
    faults = owner.reading.faults
    before = len(faults)
    yield
    faults[before:] = [Fault(code, each.message, each.path, each.source) for each in faults[before:]]


def read_count(owner: Fields, key: str, default: int = 1, least: int = 0) -> int:
    """A number of pods or replicas."""
    count = owner.integer(key, default)
    if least <= count <= MAX_COUNT:
        return count
    owner.report(check_count(count, key, least))
    return default


def required_child(owner: Fields, key: str) -> Fields:
    """A nested mapping that must be there."""
    return owner.require(key).child(key)


def descend(owner: Fields, path: Iterable[str]) -> Fields:
    """The mapping at the end of a path of keys."""
    return reduce(Fields.child, path, owner)


def parse_integer(text: str) -> int | None:
    """The whole number in a label or annotation. Unlike `int`, it allows no spaces or underscores."""
    digits = text[1:] if text.startswith(("+", "-")) else text
    return int(text) if digits.isascii() and digits.isdigit() and len(digits) <= 20 else None


def annotation(owner: Fields, key: str) -> str | None:
    """One annotation of an object or template."""
    metadata = owner.data.get("metadata")
    if type(metadata) is dict and "annotations" not in metadata:  # Most have none, and are asked often.
        return None
    return owner.child("metadata").string_map("annotations").get(key)


def label(owner: Fields, key: str) -> str | None:
    """One label of an object or template."""
    return owner.child("metadata").string_map("labels").get(key)
