"""One group of a gang, as read from a job."""

from collections.abc import Mapping
from typing import NamedTuple

from accelsched.gang import TaskGroup
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.fields import Fields


class Member(NamedTuple):
    """A task group, with what the manifest that it came from says of its pods.

    Attributes:
        template: Where the pods are described: a pod template, a Pod, or a role of a SparkApplication.
        labels: All that the pods will have, wherever they are set. Likewise `annotations`.
        cpu_text: The CPU request of Spark's container, as it was written.
    """

    group: TaskGroup
    pod: Pod
    template: Fields
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    cpu_text: str = ""
