"""Which defaults and limits a Flyte task is under."""

from collections.abc import Iterable, Iterator

import attrs

from accelsched._checks import check_qualified_name
from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._flyte.launch import ResolvedTask, launch
from accelsched.resources._flyte.registration import TaskRefusal, refusals
from accelsched.resources._flyte.task import TaskDefaults, TaskResources, check_text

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
        return tuple(refusals(_checked(task), self.in_force(project, domain)))

    def resolve(self, task: TaskResources, project: str, domain: str, workflow: str = "") -> ResolvedTask:
        """The task's final requests and limits when `workflow` is launched, or the task is run alone."""
        return launch(_checked(task), self.in_force(project, domain, workflow), self.gpu_resource)
