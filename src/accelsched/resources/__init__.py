"""What does this text, pod or task ask for?"""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.resources._map import ResourceMap
from accelsched.resources._pod import Container, PodResources, pod_requests
from accelsched.resources._quantity import Quantity, QuantityFormat, QuantityLike

if TYPE_CHECKING:
    from accelsched.resources._flyte.files import read_task_policy, read_task_resources
    from accelsched.resources._flyte.policy import TaskPolicy, TaskRefusal
    from accelsched.resources._flyte.task import FinalValue, ResolvedTask, TaskDefaults, TaskResources
else:
    __getattr__, __dir__ = on_demand(__name__, "_flyte.task", "_flyte.policy", "_flyte.files")

__all__ = [
    "Container",
    "FinalValue",
    "PodResources",
    "Quantity",
    "QuantityFormat",
    "QuantityLike",
    "ResolvedTask",
    "ResourceMap",
    "TaskDefaults",
    "TaskPolicy",
    "TaskRefusal",
    "TaskResources",
    "pod_requests",
    "read_task_policy",
    "read_task_resources",
]
