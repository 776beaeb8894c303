"""What the reader of each job kind returns: where the pod templates are, and how many pods each makes."""

from collections.abc import Callable

import attrs

from accelsched._checks import check_count
from accelsched.errors import Fault
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import PodResources

KUEUE = "kueue.x-k8s.io/"


@attrs.frozen
class Role:
    """One pod template of a job, which becomes one task group.

    Attributes:
        template: The template as written, with its path.
        index_label: The pod label that holds a pod's rank.
        sub_groups: The pod label that holds the rank of its sub-group, and how many of those there are.
        amend: What the job's operator, or the API server, does to the template's resources.
        kueue_amend: What stands for `amend` when Kueue counts the pod, if that differs.
        pod: The pod, for a kind that does not describe it by a template's `spec`.
    """

    name: str
    count: int
    template: Fields
    min_count: int | None = None
    index_label: str | None = None
    sub_groups: tuple[str, int] | tuple[None, None] = (None, None)
    amend: tuple[Callable[[PodResources], PodResources], ...] = ()
    kueue_amend: tuple[Callable[[PodResources], PodResources], ...] = ()
    pod: Pod | None = None


@attrs.frozen
class Layout:
    """A job's roles, in Kueue's order, and what else is particular to its kind.

    Attributes:
        replicas: How many times the whole gang is run.
        priority_class: A PriorityClass named outside the templates, which goes before theirs.
        refusals: Why Kueue would refuse a job that its own operator accepts. Paths start at the object.
        managed: False if Kueue passes the job over, even with a queue name.
        checks_slices: Whether Kueue compares slice sizes with pod counts for this kind.
        checks_groups: Whether Kueue checks pod set groups for this kind.
        assumptions: What must be assumed of Kueue for this kind.
    """

    roles: tuple[Role, ...]
    replicas: int = 1
    priority_class: str = ""
    refusals: tuple[Fault, ...] = ()
    unmodelled: tuple[str, ...] = ()
    managed: bool = True
    checks_slices: bool = True
    checks_groups: bool = True
    assumptions: tuple[str, ...] = ()


def read_count(owner: Fields, key: str, default: int = 1, least: int = 0) -> int:
    """A number of pods or replicas."""
    count = owner.integer(key, default)
    faults = list(check_count(count, key, least))
    owner.report(faults)
    return default if faults else count


def required_child(owner: Fields, key: str) -> Fields:
    """A nested mapping that must be there."""
    return owner.require(key).child(key)


def parse_integer(text: str) -> int | None:
    """The whole number in a label or annotation. Unlike `int`, it allows no spaces or underscores."""
    digits = text[1:] if text.startswith(("+", "-")) else text
    return int(text) if digits.isascii() and digits.isdigit() and len(digits) <= 20 else None


def annotation(owner: Fields, key: str) -> str | None:
    """One annotation of an object or template."""
    return owner.child("metadata").string_map("annotations").get(key)


def is_elastic(job: Fields) -> bool:
    """Whether the job asks Kueue to let it grow and shrink while it runs."""
    return annotation(job, f"{KUEUE}elastic-job") == "true"
