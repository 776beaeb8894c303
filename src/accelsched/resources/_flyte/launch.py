"""A task's final requests and limits, as flyteadmin sets them at launch, and where each came from."""

from typing import Literal, TypeAlias

import attrs

from accelsched._frozen import FrozenMap
from accelsched.resources._flyte.task import RESOURCES, TaskDefaults, TaskResources
from accelsched.resources._map import ResourceMap
from accelsched.resources._quantity import Quantity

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

    def _for_kubernetes(self, values: FrozenMap[str, FinalValue]) -> ResourceMap:
        names = {"gpu": self.gpu_resource, "ephemeral_storage": "ephemeral-storage"}
        return ResourceMap({names.get(name, name): value.quantity for name, value in values.items()})

    def __str__(self) -> str:
        return "\n".join(
            f"{name} {field} {values[name].quantity}: {self._story(name, values[name])}"
            for name in self.request_of
            for field, values in (("request", self.request_of), ("limit", self.limit_of))
        )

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
