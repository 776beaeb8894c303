"""Which defaults and limits a Flyte task is under, and whether flyteadmin registers it."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import check_qualified_name
from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._flyte.task import (
    RESOURCES,
    ResolvedTask,
    TaskDefaults,
    TaskResources,
    check_text,
    is_part_of_a_gpu,
    launch,
)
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


def _refusals(task: TaskResources, in_force: TaskDefaults) -> Iterator[TaskRefusal]:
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


DEFAULT_GPU_RESOURCE = "nvidia.com/gpu"


def _overrides(items: Iterable[TaskDefaults]) -> tuple[TaskDefaults, ...]:
    return tuple(items)


def _checked(task: TaskResources) -> TaskResources:
    if not isinstance(task, TaskResources):
        message = f"must be a TaskResources, not {type(task).__name__}; see read_task_resources"
        raise InvalidInputError(Fault("invalid", message, "task"))
    return task


@attrs.frozen
class TaskPolicy:
    """A Flyte platform's task defaults and limits, with their overrides.

    >>> policy = TaskPolicy(TaskDefaults({"cpu": 1, "memory": "1Gi"}, {"memory": "8Gi"}))
    >>> policy.resolve(TaskResources.of(mem="32Gi"), "speech", "production").requests
    ResourceMap({'cpu': '1', 'memory': '8Gi'})

    Attributes:
        overrides: In the order applied. A later one replaces an earlier one of the same scope.
        gpu_resource: Kubernetes' name for a GPU: FlytePropeller's `gpu-resource-name`.
    """

    platform: TaskDefaults
    overrides: tuple[TaskDefaults, ...] = attrs.field(default=(), converter=_overrides)
    gpu_resource: str = attrs.field(default=DEFAULT_GPU_RESOURCE, kw_only=True)
    _by_scope: FrozenMap[tuple[str, str, str], TaskDefaults] = attrs.field(init=False, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())
        object.__setattr__(self, "_by_scope", FrozenMap((each.scope, each) for each in self.overrides))

    def _faults(self) -> Iterator[Fault]:
        if not isinstance(self.platform, TaskDefaults) or self.platform.project:
            yield Fault("invalid", "must be a TaskDefaults with no project", "platform")
        for index, each in enumerate(self.overrides):
            if not isinstance(each, TaskDefaults) or not each.project:
                yield Fault("invalid-scope", "must be a TaskDefaults with a project", f"overrides[{index}]")
        if not isinstance(self.gpu_resource, str) or "/" not in self.gpu_resource:
            yield Fault("invalid", f"must be a name such as {DEFAULT_GPU_RESOURCE}", "gpu_resource")
        else:
            yield from check_qualified_name(self.gpu_resource, "gpu_resource")

    @property
    def replaced(self) -> tuple[TaskDefaults, ...]:
        """The overrides that never apply, because a later and different one has the same scope."""
        return tuple(each for each in self.overrides if self._by_scope[each.scope] != each)

    def in_force(self, project: str, domain: str, workflow: str = "") -> TaskDefaults:
        """The narrowest override that matches, whole, or else the platform's values."""
        refuse(check_text(project=project, domain=domain, workflow=workflow))
        for scope in ((project, domain, workflow), (project, domain, ""), (project, "", "")):
            if scope in self._by_scope:
                return self._by_scope[scope]
        return self.platform

    def check_registration(self, task: TaskResources, project: str, domain: str) -> tuple[TaskRefusal, ...]:
        """Why flyteadmin would not register the task; nothing if it would. No workflow's override counts."""
        return tuple(_refusals(_checked(task), self.in_force(project, domain)))

    def resolve(self, task: TaskResources, project: str, domain: str, workflow: str = "") -> ResolvedTask:
        """The task's final requests and limits when `workflow` is launched, or the task is run alone."""
        return launch(_checked(task), self.in_force(project, domain, workflow), self.gpu_resource)
