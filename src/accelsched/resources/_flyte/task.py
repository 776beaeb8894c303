"""What a Flyte task declares, and the defaults and limits that it meets."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import shown, suggestion
from accelsched._frozen import texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._map import NO_RESOURCES, ResourceMap, resource_map
from accelsched.resources._quantity import Quantity, QuantityLike

RESOURCES = ("cpu", "memory", "ephemeral_storage", "gpu")
"""Flyte's names, in the order in which it checks and lists them."""

_KEYWORDS = {"cpu": "cpu", "mem": "memory", "gpu": "gpu", "ephemeral_storage": "ephemeral_storage"}

_Keyword: TypeAlias = (
    QuantityLike | tuple[QuantityLike | None, QuantityLike | None] | list[QuantityLike | None] | None
)


def unknown_key(key: str, known: Collection[str], path: str = "") -> Fault:
    """The fault for a key that is not among `known`, with the nearest that is."""
    hint = suggestion(key, known) or f"; the keys are {', '.join(known)}"
    return Fault("unknown-field", f"{shown(key)} is not a known key{hint}", path)


def check_text(**values: object) -> Iterator[Fault]:
    """Each value is a string."""
    for field, value in values.items():
        if not isinstance(value, str):
            yield Fault("invalid", f"must be text, not {type(value).__name__}", field)


def check_scope(project: str, domain: str, workflow: str) -> Iterator[Fault]:
    """An override names a project, and a domain too if it names a workflow."""
    if not project:
        yield Fault("invalid-scope", "an override needs a project", "project")
    elif workflow and not domain:
        yield Fault("invalid-scope", "an override for a workflow needs a domain", "domain")


def _resource_set(items: Mapping[str, QuantityLike], field: str) -> ResourceMap:
    try:
        amounts = resource_map(items)
    except InvalidInputError as error:
        raise InvalidInputError(*(fault.under(field) for fault in error.faults)) from None
    refuse(unknown_key(name, RESOURCES, field) for name in amounts if name not in RESOURCES)
    return amounts


def _requests(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _resource_set(items, "requests")


def _limits(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _resource_set(items, "limits")


def is_part_of_a_gpu(resource: str, quantity: Quantity) -> bool:
    """Whether registration would refuse this as a fraction of a GPU."""
    return resource == "gpu" and quantity.milli % 1000 != 0


def task_label(name: str) -> str:
    """A task as a message names it."""
    return f"task {shown(name)}" if name else "task"


@attrs.frozen
class TaskResources:
    """A task's own requests and limits, of `cpu`, `memory`, `gpu` and `ephemeral_storage`.

    A zero counts as given at registration, and as unset at launch.
    """

    requests: ResourceMap = attrs.field(default=NO_RESOURCES, converter=_requests)
    limits: ResourceMap = attrs.field(default=NO_RESOURCES, converter=_limits)

    @staticmethod
    def of(name: str = "", /, **keywords: _Keyword) -> "TaskResources":
        """Read the keywords of flytekit's `@task(resources=Resources(...))`.

        >>> TaskResources.of(cpu=(1, 2), mem="4Gi")
        TaskResources(requests=ResourceMap({'cpu': '1', 'memory': '4Gi'}), limits=ResourceMap({'cpu': '2'}))

        Args:
            name: The task's name, for errors.
            keywords: `cpu`, `mem`, `gpu` and `ephemeral_storage`. One value is a request, and a pair
                is a request and a limit. As in flytekit, `None`, `""` and the number 0 give no entry.
        """
        refuse(check_text(name=name))
        sides: tuple[dict[str, Quantity], ...] = ({}, {})
        faults: list[Fault] = []
        for key, given in keywords.items():
            if key not in _KEYWORDS:
                faults.append(unknown_key(key, _KEYWORDS))
                continue
            try:
                for side, value in zip(sides, _pair(given), strict=True):
                    if value is not None:
                        side[_KEYWORDS[key]] = value
            except InvalidInputError as error:
                faults += (fault.under(key) for fault in error.faults)
        refuse(fault.under(source=task_label(name)) for fault in faults)
        return TaskResources(*sides)


def _pair(given: _Keyword) -> list[Quantity | None]:
    pair = given if isinstance(given, tuple | list) else (given, None)
    if len(pair) != 2:
        raise InvalidInputError(Fault("invalid", "give a request, or a pair of a request and a limit"))
    return [
        None if value is None or (type(value) in (str, int, float) and not value) else as_written(value)
        for value in pair
    ]


def as_written(value: QuantityLike) -> Quantity:
    """Read a value that Flyte parses untrimmed: unlike in a manifest, a space around it is a fault."""
    return Quantity.parse(value) if isinstance(value, str) else Quantity.of(value)


def _without_zeros(amounts: ResourceMap) -> ResourceMap:
    return amounts if all(amounts.values()) else ResourceMap({n: q for n, q in amounts.items() if q})


def _set_defaults(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _without_zeros(_resource_set(items, "defaults"))


def _set_limits(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _without_zeros(_limits(items))


@attrs.frozen
class TaskDefaults:
    """Default requests and upper limits: the platform's, or with a project, an override of them.

    Attributes:
        defaults: What a task gets that sets neither request nor limit. Zero means unset, and is dropped.
        limits: The most that a task can have. Zero means no limit, and is dropped.
        built_in: The values that flyteadmin supplied because its configuration is silent on them,
            such as `limits.memory`.
    """

    defaults: ResourceMap = attrs.field(default=NO_RESOURCES, converter=_set_defaults)
    limits: ResourceMap = attrs.field(default=NO_RESOURCES, converter=_set_limits)
    project: str = attrs.field(default="", kw_only=True)
    domain: str = attrs.field(default="", kw_only=True)
    workflow: str = attrs.field(default="", kw_only=True)
    built_in: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        refuse(check_text(project=self.project, domain=self.domain, workflow=self.workflow))
        if any(self.scope):
            refuse(check_scope(*self.scope))

    @property
    def scope(self) -> tuple[str, str, str]:
        """The project, domain and workflow; each is empty if not named."""
        return self.project, self.domain, self.workflow

    def describe(self, field: Literal["defaults", "limits"], resource: str) -> str:
        """Name the source of a default or limit, for a message.

        >>> TaskDefaults(project="speech", domain="production").describe("limits", "cpu")
        "the limit of override 'speech/production'"
        """
        noun = field.removesuffix("s")
        if self.project:
            return f"the {noun} of {override_label(*self.scope)}"
        owner = "flyteadmin's built-in" if f"{field}.{resource}" in self.built_in else "the platform's"
        return f"{owner} {noun}"


def override_label(*scope: str) -> str:
    """An override as a message names it."""
    return f"override {shown('/'.join(scope).rstrip('/'))}"
