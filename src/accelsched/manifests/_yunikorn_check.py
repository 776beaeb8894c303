"""An existing task-groups annotation, held against the pods that will come."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import attrs

from accelsched._checks import shown, suggestion
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, TaskGroup
from accelsched.manifests._gang_job import GangJob, Manifest
from accelsched.manifests._layout import parse_integer
from accelsched.manifests._pods import Pod
from accelsched.manifests._spark import Member
from accelsched.manifests._yunikorn import (
    GROUP_NAME,
    POLICY,
    STYLE,
    STYLES,
    TASK_GROUPS,
    TIMEOUT,
    app_id_of,
    check_placeholder_name,
)
from accelsched.manifests._yunikorn_json import read_task_groups
from accelsched.resources import Quantity, pod_requests

_WARNINGS = frozenset(
    {"task-groups-not-first", "task-group-count", "placeholder-placement", "gang-parameter-ignored"}
)


@attrs.frozen
class TaskGroupFinding:
    """One way in which task groups fail their pods.

    Attributes:
        code: A stable name, such as `placeholder-too-small`.
        path: The manifest's field; empty for a bare `Gang`.
        group: The task group's name, if it is about one.
        resource: What is compared, if anything: a resource's name, or `pods` for a number of members.
        needed: How much of it the real pod requests, or how many real pods there are.
        reserved: How much of it the annotation gives.
    """

    code: str
    message: str
    path: str = ""
    group: str | None = None
    resource: str | None = None
    needed: Quantity | None = None
    reserved: Quantity | None = None

    @property
    def severity(self) -> Literal["error", "warning"]:
        """`error` if the gang or its reservation is lost; `warning` if it may be, or room is wasted."""
        return "warning" if self.code in _WARNINGS else "error"

    @property
    def short(self) -> Quantity | None:
        """How much more is needed than is reserved."""
        return None if self.needed is None or self.reserved is None else self.needed - self.reserved

    def __str__(self) -> str:
        return self.message


def check_task_groups(
    job: Gang | Manifest,
    objects: Iterable[Manifest] = (),
    *,
    annotation: str | None = None,
    namespace: str = "",
    ignore: Iterable[str] = (),
) -> tuple[TaskGroupFinding, ...] | None:
    """Check a job's task-groups annotation against its real pods. None means that it has none.

    Args:
        job: A `Gang`, or a manifest as `read_gang` takes it, with its `objects` and keys to `ignore`.
        annotation: The text to check, in place of the manifest's own. Groups are then matched by name.
        namespace: The namespace, if the job names none.

    Raises:
        InvalidInputError: For a bad manifest. A bad annotation is a finding.
    """
    read = GangJob(job, objects, namespace, ignore)
    if annotation is not None:
        return tuple(_check_list(read, annotation, "", [each.group.name for each in read.members]))
    carriers = [each for each in read.members if TASK_GROUPS in each.annotations]
    if not carriers:
        return None
    first = min(carriers, key=lambda each: not each.group.from_start)
    joined = [each.annotations.get(GROUP_NAME, "") for each in read.members]
    return (
        *_check_list(read, first.annotations[TASK_GROUPS], _path(read, first, TASK_GROUPS), joined),
        *_check_marks(read, first),
        *_check_policy(first, _path(read, first, POLICY)),
    )


def _path(job: GangJob, member: Member, key: str) -> str:
    """Where one of a member's annotations is, or would go."""
    place = member.template
    if not job.is_spark:
        place = place.child("metadata")
    elif key in member.annotations and key not in place.mapping("annotations"):
        setting = f"spark.kubernetes.{place.path.removeprefix('spec.')}.annotation.{key}"
        if setting in job.manifest.child("spec").mapping("sparkConf"):
            return f"spec.sparkConf[{setting}]"
        place = place.child("template").child("metadata")
    return f"{place.path}.annotations[{key}]"


def _check_list(job: GangJob, text: str, path: str, joined: Sequence[str]) -> Iterator[TaskGroupFinding]:
    try:
        groups = {group.name: group for group in read_task_groups(text).groups}
    except InvalidInputError as error:
        for fault in error.faults:
            yield TaskGroupFinding("task-groups-invalid", f"the list cannot be used: {fault}", path)
        return
    members: dict[str, list[Member]] = {name: [] for name in groups}
    for each, name in zip(job.members, joined, strict=True):
        if name in groups:
            members[name].append(each)
        elif each.group.count and (name or each.group.from_start or job.is_spark):
            cause = f"the group {shown(name)}, which is not listed" if name else "no task group"
            message = f"the pods of {each.group.name} name {cause}{suggestion(name, groups)}"
            where = path and _path(job, each, GROUP_NAME)
            yield TaskGroupFinding("task-group-not-joined", message, where, name or None)
    app_id = next(filter(None, map(app_id_of, job.members)), "id")
    for name, group in groups.items():
        for fault in check_placeholder_name(app_id, name, path):
            yield TaskGroupFinding("placeholder-name", fault.message, path, name)
        yield from _check_count(group, members[name], path)
        for each in members[name]:
            yield from _check_size(job, group, each.group, path)
            yield from _check_placement(group, each.group, path)


def _check_count(listed: TaskGroup, members: Sequence[Member], path: str) -> Iterator[TaskGroupFinding]:
    least, most = sum(each.group.least for each in members), sum(each.group.count for each in members)
    if not least <= listed.count <= most:
        needed = least if listed.count < least else most
        effect = "the rest get no room" if listed.count < least else "the rest hold room for nothing"
        message = f"{shown(listed.name)} has minMember {listed.count}, and a pod count of {needed}: {effect}"
        amounts = Quantity.of(needed), Quantity.of(listed.count)
        yield TaskGroupFinding("task-group-count", message, path, listed.name, "pods", *amounts)


def _check_size(job: GangJob, listed: TaskGroup, real: TaskGroup, path: str) -> Iterator[TaskGroupFinding]:
    held = pod_requests(job.as_created(Pod(listed.pod)).resources)
    for resource, amount in sorted(pod_requests(real.pod.resources).amounts().items()):
        reserved = held.get(resource, Quantity.of(0))
        if amount > reserved.amount(resource):
            needed = Quantity.from_amount(resource, amount)
            message = (
                f"the placeholder of {shown(listed.name)} is {needed - reserved} short of {resource}: "
                f"it has {reserved}, and the pod requests {needed}"
            )
            yield TaskGroupFinding(
                "placeholder-too-small", message, path, listed.name, resource, needed, reserved
            )


def _check_placement(listed: TaskGroup, real: TaskGroup, path: str) -> Iterator[TaskGroupFinding]:
    held, pod = listed.pod, real.pod
    terms = set(pod.affinity.node_terms if pod.affinity else ())
    lacks = {
        "nodeSelector": not pod.node_selector.items() <= held.node_selector.items(),
        "required node affinity": terms and terms != set(held.affinity.node_terms if held.affinity else ()),
        "tolerations": not _tolerations(real) <= _tolerations(listed),
    }
    if missing := " and ".join(name for name, lacking in lacks.items() if lacking):
        message = f"the placeholder of {shown(listed.name)} lacks the pod's {missing}, so may get other nodes"
        yield TaskGroupFinding("placeholder-placement", message, path, listed.name)


def _tolerations(group: TaskGroup) -> set[tuple[str, ...]]:
    return {(each.key, each.operator or "Equal", each.value, each.effect) for each in group.pod.tolerations}


def _check_marks(job: GangJob, first: Member) -> Iterator[TaskGroupFinding]:
    if job.is_spark and job.manifest.child("spec").data.get("batchScheduler") == "yunikorn":
        message = (
            "with this, the operator replaces the annotation by its own groups; set schedulerName instead"
        )
        yield TaskGroupFinding("task-groups-overwritten", message, "spec.batchScheduler")
    for each in job.members:
        if not (each.group.from_start and each.group.count):
            continue
        if not _same_list(each.annotations.get(TASK_GROUPS, ""), first.annotations[TASK_GROUPS]):
            message = f"a pod of {each.group.name} may be seen first, and does not have the same task groups"
            yield TaskGroupFinding("task-groups-not-first", message, _path(job, each, TASK_GROUPS))
        if not (job.is_spark or app_id_of(each)):
            message = f"the pods of {each.group.name} have no application id, and so share their namespace's"
            yield TaskGroupFinding(
                "no-application-id", message, f"{each.template.child('metadata').path}.labels"
            )


def _same_list(one: str, other: str) -> bool:
    return "".join(one.split()) == "".join(other.split())


def _check_policy(first: Member, path: str) -> Iterator[TaskGroupFinding]:
    for item in filter(None, first.annotations.get(POLICY, "").split(" ")):
        key, _, value = item.partition("=")
        if not ((key == STYLE and value in STYLES) or (key == TIMEOUT and (parse_integer(value) or 0) > 0)):
            message = f"{shown(item)} is passed over; write, say, {TIMEOUT}=60 {STYLE}=Hard"
            yield TaskGroupFinding("gang-parameter-ignored", message, path)
