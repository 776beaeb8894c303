"""What a Flyte task declares, the defaults and limits that it meets, and what it is launched with."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import shown, suggestion
from accelsched._frozen import FrozenMap, texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._map import NO_RESOURCES, ResourceMap, resource_map
from accelsched.resources._quantity import Quantity, QuantityLike

RESOURCES = ("cpu", "memory", "ephemeral_storage", "gpu")
"""Flyte's names, in the order in which it checks and lists them."""

_KEYWORDS = {"mem": "memory", **{name: name for name in RESOURCES}}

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


def _resource_set(items: Mapping[str, QuantityLike], field: str, *, keep_zeros: bool = True) -> ResourceMap:
    try:
        amounts = resource_map(items)
    except InvalidInputError as error:
        raise InvalidInputError(*(fault.under(field) for fault in error.faults)) from None
    refuse(unknown_key(name, _KEYWORDS, field) for name in amounts if name not in _KEYWORDS)
    if keep_zeros and "mem" not in amounts:
        return amounts
    refuse(_check_one_memory(amounts, field))
    return ResourceMap({_KEYWORDS[name]: each for name, each in amounts.items() if each or keep_zeros})


def _check_one_memory(names: Collection[str], path: str) -> Iterator[Fault]:
    if "mem" in names and "memory" in names:
        yield Fault("duplicate", "give mem or memory, not both", path)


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

    `mem`, as flytekit spells it, stands for `memory`.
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
            keywords: `cpu`, `mem` or `memory`, `gpu` and `ephemeral_storage`. One value is a request, and a
                pair is a request and a limit. As in flytekit, `None`, `""` and the number 0 give no entry.
        """
        refuse(check_text(name=name))
        sides: tuple[dict[str, Quantity], ...] = ({}, {})
        faults = list(_check_one_memory(keywords, ""))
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


def _set_defaults(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _resource_set(items, "defaults", keep_zeros=False)


def _set_limits(items: Mapping[str, QuantityLike]) -> ResourceMap:
    return _resource_set(items, "limits", keep_zeros=False)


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


_Origin: TypeAlias = Literal["task-request", "task-limit", "override", "platform", "unset"]
_Bound: TypeAlias = Literal["task-limit", "override", "platform"]

_ZERO = Quantity(0)
_OF_THE_TASK = {"task-request": "the task's request", "task-limit": "the task's limit"}


@attrs.frozen
class FinalValue:
    """A final request or limit.

    Attributes:
        quantity: The value with which the task is launched.
        origin: Where `original` came from. `override` and `platform` mean their default. A limit
            that the task left unset has the origin of its request.
        original: The value before any lowering.
        lowered_by: The limit that it was lowered to, if any.
    """

    quantity: Quantity
    origin: _Origin
    original: Quantity
    lowered_by: _Bound | None = None

    def _at_most(self, limit: Quantity | None, owner: _Bound) -> "FinalValue":
        if limit and self.quantity and self.quantity > limit:
            return FinalValue(limit, self.origin, self.original, owner)
        return self


@attrs.frozen
class ResolvedTask:
    """A task as it is launched. Printing it explains every value.

    Attributes:
        in_force: The override that won, or the platform's values.
        request_of: Each final request with its source, under Flyte's name for the resource.
        limit_of: The same for the limits.
        gpu_resource: The name of a GPU in `requests` and `limits`.
    """

    in_force: TaskDefaults
    request_of: FrozenMap[str, FinalValue]
    limit_of: FrozenMap[str, FinalValue]
    gpu_resource: str

    @property
    def requests(self) -> ResourceMap:
        """The final requests under Kubernetes' names, ready for a `TaskGroup`."""
        return self._for_kubernetes(self.request_of)

    @property
    def limits(self) -> ResourceMap:
        """The final limits under Kubernetes' names."""
        return self._for_kubernetes(self.limit_of)

    @property
    def task(self) -> TaskResources:
        """The task with its final values filled in, under Flyte's names."""
        return TaskResources(
            {name: value.quantity for name, value in self.request_of.items()},
            {name: value.quantity for name, value in self.limit_of.items()},
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What is legal but unlikely to be meant: a size with no unit, which counts bytes."""
        return tuple(
            dict.fromkeys(
                f"{name} {value.quantity} is a number of bytes, less than 1Mi; give a unit, such as Mi or Gi"
                for values in (self.request_of, self.limit_of)
                for name, value in values.items()
                if name in ("memory", "ephemeral_storage") and 0 < value.quantity.units < 2**20
            )
        )

    def _for_kubernetes(self, values: FrozenMap[str, FinalValue]) -> ResourceMap:
        names = {"gpu": self.gpu_resource, "ephemeral_storage": "ephemeral-storage"}
        return ResourceMap({names.get(name, name): value.quantity for name, value in values.items()})

    def __str__(self) -> str:
        lines = (
            f"{name} {field} {values[name].quantity}: {self._story(name, values[name])}"
            for name in self.request_of
            for field, values in (("request", self.request_of), ("limit", self.limit_of))
        )
        return "\n".join([*lines, *(f"Note: {each}" for each in self.notes)])

    def _story(self, name: str, value: FinalValue) -> str:
        if value.origin == "unset":
            return f"the task sets none, and {self.in_force.describe('defaults', name)} is unset"
        origin = _OF_THE_TASK.get(value.origin) or self.in_force.describe("defaults", name)
        if value.lowered_by is None:
            return origin
        bound = _OF_THE_TASK.get(value.lowered_by) or self.in_force.describe("limits", name)
        return f"{origin}, {value.original}, lowered to {bound}"


def launch(task: TaskResources, in_force: TaskDefaults, gpu_resource: str) -> ResolvedTask:
    """Fill in and lower each resource. CPU and memory are always listed, the rest only if set."""
    requests, limits = {}, {}
    for name in RESOURCES:
        request, limit = _final(name, task, in_force)
        if request.quantity or name in ("cpu", "memory"):
            requests[name], limits[name] = request, limit
    return ResolvedTask(in_force, FrozenMap(requests), FrozenMap(limits), gpu_resource)


def _final(name: str, task: TaskResources, in_force: TaskDefaults) -> tuple[FinalValue, FinalValue]:
    owner: Literal["override", "platform"] = "override" if in_force.project else "platform"
    limit = _given(task.limits.get(name), "task-limit")
    request = (
        _given(task.requests.get(name), "task-request")
        or limit
        or _given(in_force.defaults.get(name), owner)
        or FinalValue(_ZERO, "unset", _ZERO)
    )
    cap = in_force.limits.get(name)
    # An unset limit takes the request, not the limit in force.
    limit = (limit or request)._at_most(cap, owner)
    return request._at_most(cap, owner)._at_most(limit.quantity, "task-limit"), limit


def _given(quantity: Quantity | None, origin: _Origin) -> FinalValue | None:
    return FinalValue(quantity, origin, quantity) if quantity else None
