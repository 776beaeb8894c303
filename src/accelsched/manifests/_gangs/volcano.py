"""Volcano's PodGroup."""

from collections.abc import Iterable

from accelsched.gang import Gang
from accelsched.manifests._gangs.job import GangJob, Manifest
from accelsched.manifests._gangs.plan import (
    GangPlan,
    check_name,
    pod_group_plan,
    pod_settings,
    spelled,
    starting_members,
)

_GROUP_NAME = "scheduling.k8s.io/group-name"
_TASK = "volcano.sh/task-spec"


def for_volcano(
    job: Gang | Manifest,
    objects: Iterable[Manifest] = (),
    *,
    name: str | None = None,
    namespace: str = "",
    queue: str | None = None,
    priority_class: str | None = None,
    ignore_keys: Iterable[str] = (),
) -> GangPlan:
    """A Volcano PodGroup for a gang or a job, and what its pods need in order to join it.

    Args:
        job: A `Gang`, or a manifest as `read_gang` takes it, with its `objects` and `ignore_keys`.
        name: The PodGroup's name. A `Gang` needs one; for a manifest it is made from the job's.
        namespace: The namespace, if the job names none.
        queue: The Volcano queue. By default, the one in a SparkApplication's `batchSchedulerOptions`.
        priority_class: By default, the one in those options, else the first that a pod names.

    Raises:
        InvalidInputError: For a bad manifest, and for whatever Volcano would refuse or pass over.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    read.prepare()
    name = name or read.name("name", read.operator.prefix if read.operator else "", "-pg")
    queue = queue or read.options.text("queue", None)
    named = (each.pod.priority_class for each in read.members)
    priority_class = (
        priority_class or read.options.text("priorityClassName", "") or next(filter(None, named), None)
    )
    for path, value in (("name", name), ("queue", queue), ("priority_class", priority_class)):
        if value:
            check_name(read, value, path)
    gang, chosen = read.gang(), read.options.resource_map("resources")
    if chosen:
        read.notes.append("minResources is batchSchedulerOptions.resources, not the sum of the pods")
    members = starting_members(read, gang)
    spec = {
        "minMember": sum(members.values()),
        "minTaskMember": members,
        "minResources": spelled(chosen or gang.minimum()),
        "queue": queue,
        "priorityClassName": priority_class,
    }
    pods = (
        pod_settings(read, each, "volcano", {}, {_GROUP_NAME: name, _TASK: each.group.name})
        for each in read.members
    )
    return pod_group_plan(read, "scheduling.volcano.sh/v1beta1", name, spec, pods)
