"""Volcano's own Job, and the PodGroup that its controller makes of it."""

import graphlib
from collections.abc import Callable, Iterator, Sequence

import attrs

from accelsched._checks import check_unique
from accelsched.errors import Fault
from accelsched.gang._internal import total, volcano
from accelsched.manifests._gangs.job import GangJob, Member
from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.job import JOB
from accelsched.manifests._reading.common_fields import read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys


def _tasks(job: Fields) -> list[Fields]:
    spec = required_child(job, "spec").no_typos(keys("tasks minAvailable queue"))
    known = keys("name replicas minAvailable template dependsOn partitionPolicy")
    return [each.no_typos(known) for each in spec.children("tasks")]


def _names(job: Fields) -> list[str]:
    return [each.text("name", "") or f"default{index}" for index, each in enumerate(_tasks(job))]


def _shape(job: Fields) -> record.JobShape:
    return record.JobShape(
        tuple(
            record.Role(name, read_count(task, "replicas", 0), required_child(task, "template"))
            for name, task in zip(_names(job), _tasks(job), strict=True)
        )
    )


def _awaited(job: Fields) -> dict[str, tuple[str, ...]]:
    """The tasks that must be ready before each task gets pods."""
    return {
        name: task.child("dependsOn").texts("name")
        for name, task in zip(_names(job), _tasks(job), strict=True)
    }


VOLCANO_JOB = attrs.evolve(
    JOB,
    version="batch.volcano.sh/v1alpha1",
    framework=None,
    charged=_shape,
    real=_shape,
    start_order=lambda job, roles: {name: 0 for name, others in _awaited(job).items() if others},
)
"""Kueue has no integration for it and it is a gang already, so it is not among the registered kinds."""


def _minimum(task: Fields) -> int:
    policy = task.child("partitionPolicy")
    partitioned = read_count(policy, "minPartitions", 0) * read_count(policy, "partitionSize", 0)
    return read_count(task, "minAvailable", partitioned or read_count(task, "replicas", 0))


def check_job(job: Fields) -> Iterator[Fault]:
    """Why Volcano's webhook would refuse the Job, whatever its queue."""
    tasks, awaited = _tasks(job), _awaited(job)
    if not tasks:
        yield Fault("required", "a Job needs at least one task", "spec.tasks")
    yield from check_unique(
        (name, f"{task.path}.name") for name, task in zip(_names(job), tasks, strict=True)
    )
    replicas = [read_count(each, "replicas", 0) for each in tasks]
    wanted = [*map(_minimum, tasks), read_count(job.child("spec"), "minAvailable", 0)]
    for owner, least, most in zip(
        (*tasks, job.child("spec")), wanted, (*replicas, sum(replicas)), strict=True
    ):
        if least > most:
            yield Fault("invalid", f"{least} is above the replicas, {most}", f"{owner.path}.minAvailable")
    if unknown := sorted({name for others in awaited.values() for name in others} - awaited.keys()):
        yield Fault("invalid", f"dependsOn names {unknown[0]}, which is no task", "spec.tasks")
    try:
        graphlib.TopologicalSorter(awaited).prepare()
    except graphlib.CycleError:
        yield Fault("invalid", "the tasks' dependsOn form a loop", "spec.tasks")


def pod_group_of(job: GangJob, priority: Callable[[str], int]) -> volcano.PodGroup:
    """The Job's PodGroup. `priority` gives the value of a PriorityClass."""
    spec = job.manifest.child("spec")
    minimums = dict(zip(_names(job.manifest), map(_minimum, _tasks(job.manifest)), strict=True))
    min_member = read_count(spec, "minAvailable", 0) or sum(minimums.values())
    members = sorted(job.members, key=lambda each: -priority(each.pod.priority_class))
    first = [(each, minimums[each.group.name]) for each in members if min_member >= sum(minimums.values())]
    given = {each.group.name: count for each, count in first}
    rest = [(each, each.group.count - given.get(each.group.name, 0)) for each in members]
    return volcano.PodGroup(
        spec.text("queue", "") or "default",
        min_member,
        minimums,
        total(_requests([*first, *rest], min_member)),
        [each.group for each in job.members],
    )


def _requests(turns: Sequence[tuple[Member, int]], wanted: int) -> Iterator[dict[str, int]]:
    """The requests of the first `wanted` pods. To the controller, a limit with no request is nothing."""
    for member, count in turns:
        taken = min(count, wanted)
        wanted -= taken
        yield {name: amount * taken for name, amount in member.pod.shape.resources.total().amounts().items()}
