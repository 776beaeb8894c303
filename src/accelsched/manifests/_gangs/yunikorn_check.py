"""An existing task-groups annotation, held against the pods that will come."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from accelsched._checks import first_few, shown, suggestion
from accelsched.errors import InvalidInputError
from accelsched.findings import Finding, Severity
from accelsched.gang import Gang, TaskGroup
from accelsched.manifests._gangs.job import GangJob, Manifest, Member
from accelsched.manifests._gangs.yunikorn import (
    GROUP_NAME,
    POLICY,
    STYLE,
    STYLES,
    TASK_GROUPS,
    TIMEOUT,
    app_id_of,
    check_placeholder_label,
    check_placeholder_name,
    queue_of,
)
from accelsched.manifests._gangs.yunikorn_json import read_task_groups
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.common_fields import descend, parse_integer
from accelsched.resources import Quantity, pod_requests

_FIXES: Mapping[str, tuple[Severity, str]] = {
    "placeholder-too-small": ("error", "raise the group's minResource to what the pod requests"),
    "task-groups-invalid": ("error", "correct the list, or write it anew with `accelsched gang`"),
    "placeholder-name": ("error", "choose an application id and group names that a pod's name can hold"),
    "task-group-not-joined": ("error", f"set {GROUP_NAME} to one of the listed groups"),
    "task-groups-overwritten": ("error", "remove batchScheduler, and set each role's schedulerName instead"),
    "no-application-id": ("error", "give all the job's pods one applicationId label"),
    "placeholder-label": (
        "error",
        "use a value that a label can hold, or let a placement rule choose the queue",
    ),
    "several-application-ids": ("error", "give all the pods of the gang the same application id"),
    "not-one-gang": ("warning", "write the task groups anew with `accelsched gang`, which separates them"),
    "operator-writes-gang": ("warning", "keep either the operator's gang or this one"),
    "task-group-count": ("warning", "set minMember to the number of pods that must start together"),
    "task-groups-not-first": ("warning", "give the same list to every pod that exists from the start"),
    "placeholder-placement": ("warning", "copy the pod's constraints into its task group"),
    "gang-parameter-ignored": ("warning", f"write, say, {TIMEOUT}=60 {STYLE}=Hard"),
}
"""Each code's severity and fix. With an error the gang or its reservation is lost."""


def _finding(code: str, message: str, path: str, group: str | None = None, **numbers: Any) -> Finding:
    severity, fix = _FIXES[code]
    return Finding(code, severity, path, message, fix, group=group, **numbers)


def check_task_groups(
    job: Gang | Manifest,
    objects: Iterable[Manifest] = (),
    *,
    annotation: str | None = None,
    namespace: str = "",
    ignore_keys: Iterable[str] = (),
) -> tuple[Finding, ...] | None:
    """Check a job's task-groups annotation against its real pods. None means that it has none.

    Args:
        job: A `Gang`, or a manifest as `read_gang` takes it, with its `objects` and `ignore_keys`.
        annotation: The text to check, in place of the manifest's own. Groups are then matched by name.
        namespace: The namespace, if the job names none.

    Raises:
        InvalidInputError: For a bad manifest. A bad annotation is a finding.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    if annotation is not None:
        return tuple(_check_list(read, annotation, "", [each.group.name for each in read.members]))
    marked = [(part, first) for part in applications(read) if (first := list_carrier(part))]
    if not marked:
        return None
    return (
        *(each for part, first in marked for each in _check_application(part, first)),
        *_check_operator(read),
    )


def applications(job: GangJob) -> list[GangJob]:
    """A job's gangs as YuniKorn sees them: those that have the same application id are one."""
    members: dict[str, list[Member]] = {}
    for part in job.parts():
        members.setdefault(next(filter(None, map(app_id_of, part.members)), ""), []).extend(part.members)
    return [job.with_members(each) for each in members.values()] if len(members) > 1 else [job]


def list_carrier(job: GangJob) -> Member | None:
    """The role from whose pods YuniKorn will read the task groups."""
    carriers = [each for each in job.members if TASK_GROUPS in each.annotations]
    return min(carriers, key=lambda each: not each.group.from_start, default=None)


def _check_application(job: GangJob, first: Member) -> Iterator[Finding]:
    path = _path(job, first, TASK_GROUPS)
    joined = [each.annotations.get(GROUP_NAME, "") for each in job.members]
    yield from _check_list(job, first.annotations[TASK_GROUPS], path, joined)
    yield from _check_marks(job, first)
    yield from _check_policy(first, _path(job, first, POLICY))
    for what, value in (("queue", queue_of(first)), ("application id", app_id_of(first))):
        for fault in check_placeholder_label(value, first.role.template.path):
            message = f"the job will run with no gang because of its {what}: {fault.message}"
            yield _finding("placeholder-label", message, fault.path)
    ids = dict.fromkeys(filter(None, (app_id_of(each) for each in job.members if each.group.count)))
    if len(ids) > 1:
        message = (
            f"the roles have the application ids {first_few(map(shown, ids))}, so each is an application "
            "of its own, which holds placeholders for all the groups"
        )
        yield _finding("several-application-ids", message, path)
    if len(job.parts()) > 1:
        yield _finding("not-one-gang", f"the job is one application, but {job.policy.why_parted}", path)


def _check_operator(job: GangJob) -> Iterator[Finding]:
    switch = job.operator.switch if job.operator else ()
    if switch and descend(job.manifest, switch[:-1]).data.get(switch[-1]) == "yunikorn":
        message = "with this, the operator replaces the annotation by its own groups"
        yield _finding("task-groups-overwritten", message, ".".join(switch))
    if job.policy.overwritten and job.policy.overwritten[0]:
        yield _finding("operator-writes-gang", job.policy.overwritten[1], job.policy.overwritten[0])


def _path(job: GangJob, member: Member, key: str) -> str:
    """Where one of a member's annotations is, or would go."""
    if job.operator:
        return job.operator.annotation_path(job.manifest, member.role.template, key)
    return f"{descend(member.role.template, job.patch_paths.marks).path}.annotations[{key}]"


def _check_list(job: GangJob, text: str, path: str, joined: Sequence[str]) -> Iterator[Finding]:
    try:
        groups = {group.name: group for group in read_task_groups(text).groups}
    except InvalidInputError as error:
        for fault in error.faults:
            yield _finding("task-groups-invalid", f"the list cannot be used: {fault}", path)
        return
    members: dict[str, list[Member]] = {name: [] for name in groups}
    for each, name in zip(job.members, joined, strict=True):
        if name in groups:
            members[name].append(each)
        elif each.group.count and (name or each.group.from_start or job.operator):
            cause = f"the group {shown(name)}, which is not listed" if name else "no task group"
            message = f"the pods of {each.group.name} name {cause}{suggestion(name, groups)}"
            where = path and _path(job, each, GROUP_NAME)
            yield _finding("task-group-not-joined", message, where, name or None)
    app_id = next(filter(None, map(app_id_of, job.members)), "id")
    for name, group in groups.items():
        for fault in check_placeholder_name(app_id, name, path):
            yield _finding("placeholder-name", fault.message, path, name)
        yield from _check_count(group, members[name], path)
        for each in members[name]:
            yield from _check_size(job, group, each.group, path)
            yield from _check_placement(group, each.group, path)


def _check_count(listed: TaskGroup, members: Sequence[Member], path: str) -> Iterator[Finding]:
    least, most = sum(each.group.least for each in members), sum(each.group.count for each in members)
    if not least <= listed.count <= most:
        needed = least if listed.count < least else most
        effect = (
            "no room is reserved for the other pods"
            if listed.count < least
            else "the extra placeholders hold room that no pod uses"
        )
        message = f"{shown(listed.name)} has minMember {listed.count}, and a pod count of {needed}: {effect}"
        amounts = {"needed": Quantity.of(needed), "given": Quantity.of(listed.count)}
        yield _finding("task-group-count", message, path, listed.name, resource="pods", **amounts)


def _check_size(job: GangJob, listed: TaskGroup, real: TaskGroup, path: str) -> Iterator[Finding]:
    held = pod_requests(job.as_created(Pod(listed.pod)).resources)
    for resource, amount in sorted(pod_requests(real.pod.resources).amounts().items()):
        reserved = held.get(resource, Quantity.of(0))
        if amount > reserved.amount(resource):
            needed = Quantity.from_amount(resource, amount)
            message = (
                f"the placeholder of {shown(listed.name)} is {needed - reserved} short of {resource}: "
                f"it has {reserved}, and the pod requests {needed}"
            )
            yield _finding(
                "placeholder-too-small",
                message,
                path,
                listed.name,
                resource=resource,
                needed=needed,
                given=reserved,
            )


def _check_placement(listed: TaskGroup, real: TaskGroup, path: str) -> Iterator[Finding]:
    held, pod = listed.pod, real.pod
    terms = set(pod.affinity.node_terms if pod.affinity else ())
    lacks = {
        "nodeSelector": not pod.node_selector.items() <= held.node_selector.items(),
        "required node affinity": terms and terms != set(held.affinity.node_terms if held.affinity else ()),
        "tolerations": not _tolerations(real) <= _tolerations(listed),
    }
    if missing := " and ".join(name for name, lacking in lacks.items() if lacking):
        message = f"the placeholder of {shown(listed.name)} lacks the pod's {missing}, so may get other nodes"
        yield _finding("placeholder-placement", message, path, listed.name)


def _tolerations(group: TaskGroup) -> set[tuple[str, ...]]:
    return {(each.key, each.operator or "Equal", each.value, each.effect) for each in group.pod.tolerations}


def _check_marks(job: GangJob, first: Member) -> Iterator[Finding]:
    for each in job.members:
        if not (each.group.from_start and each.group.count):
            continue
        if not _same_list(each.annotations.get(TASK_GROUPS, ""), first.annotations[TASK_GROUPS]):
            message = f"a pod of {each.group.name} may be seen first, and does not have the same task groups"
            yield _finding("task-groups-not-first", message, _path(job, each, TASK_GROUPS))
        if not (job.operator or app_id_of(each)):
            message = f"the pods of {each.group.name} have no application id, and so share their namespace's"
            yield _finding(
                "no-application-id", message, f"{each.role.template.child('metadata').path}.labels"
            )


def _same_list(one: str, other: str) -> bool:
    return "".join(one.split()) == "".join(other.split())


def _check_policy(first: Member, path: str) -> Iterator[Finding]:
    for item in filter(None, first.annotations.get(POLICY, "").split(" ")):
        key, _, value = item.partition("=")
        if not ((key == STYLE and value in STYLES) or (key == TIMEOUT and (parse_integer(value) or 0) > 0)):
            message = f"{shown(item)} is passed over"
            yield _finding("gang-parameter-ignored", message, path)
