"""The checks that flyteadmin makes when a task is registered."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import attrs

from accelsched.resources._flyte.task import RESOURCES, TaskDefaults, TaskResources, is_part_of_a_gpu
from accelsched.resources._quantity import Quantity

_Code: TypeAlias = Literal[
    "gpu-not-whole",
    "gpu-request-not-limit",
    "request-above-limit",
    "limit-above-platform",
    "request-above-platform",
]
_TEXTS: dict[_Code, str] = {
    "gpu-not-whole": "count {value} is not a whole number",
    "gpu-request-not-limit": "request {value} must equal the task's limit, {bound}",
    "request-above-limit": "request {value} is above the task's limit, {bound}",
    "limit-above-platform": "limit {value} is above {owner}, {bound}",
    "request-above-platform": "request {value} is above {owner}, {bound}",
}


@attrs.frozen
class TaskRefusal:
    """One reason why flyteadmin would not register a task.

    Attributes:
        code: The check that failed. In it, "platform" means the limit in force, whoever set it.
        value: The task's request or limit.
        bound: The limit that it was compared with; none for `gpu-not-whole`.
        in_force: The override, or the platform's values, under which the task was checked.
    """

    code: _Code
    resource: str
    value: Quantity
    bound: Quantity | None
    in_force: TaskDefaults

    def __str__(self) -> str:
        owner = self.in_force.describe("limits", self.resource)
        return f"{self.resource} {_TEXTS[self.code].format(value=self.value, bound=self.bound, owner=owner)}"


def refusals(task: TaskResources, in_force: TaskDefaults) -> Iterator[TaskRefusal]:
    """Every registration check that the task fails, in Flyte's order."""
    for name, count in dict.fromkeys([*task.requests.items(), *task.limits.items()]):
        if is_part_of_a_gpu(name, count):
            yield TaskRefusal("gpu-not-whole", name, count, None, in_force)
    for name in RESOURCES:
        if name in task.requests:  # Flyte never checks a limit that has no request.
            yield from _compared(name, task.requests[name], task.limits.get(name), in_force)


def _compared(
    name: str, request: Quantity, limit: Quantity | None, in_force: TaskDefaults
) -> Iterator[TaskRefusal]:
    """Flyte rounds up to whole units before it compares, so `750m` passes under a limit of `250m`."""
    cap = in_force.limits.get(name)
    if limit is not None and name == "gpu":
        if request.units != limit.units:
            yield TaskRefusal("gpu-request-not-limit", name, request, limit, in_force)
    elif limit is not None:
        if request.units > limit.units:
            yield TaskRefusal("request-above-limit", name, request, limit, in_force)
        if cap and limit.units > cap.units:
            yield TaskRefusal("limit-above-platform", name, limit, cap, in_force)
    if cap and request.units > cap.units:
        yield TaskRefusal("request-above-platform", name, request, cap, in_force)
