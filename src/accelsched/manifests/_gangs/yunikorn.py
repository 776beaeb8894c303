"""YuniKorn's labels and annotations for a gang."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol

from accelsched._checks import check_choice, check_label_value, check_labels, is_dns_subdomain, shown
from accelsched.errors import Fault
from accelsched.gang import Gang
from accelsched.manifests._gangs.job import GangJob, Manifest, Member
from accelsched.manifests._gangs.plan import GangPlan, PodSettings, pod_settings, spelled
from accelsched.manifests._gangs.yunikorn_json import encode, group_entry
from accelsched.manifests._reading.common_fields import KUEUE, descend
from accelsched.resources import Quantity, pod_requests

YUNIKORN = "yunikorn.apache.org/"
TASK_GROUPS = f"{YUNIKORN}task-groups"
GROUP_NAME = f"{YUNIKORN}task-group-name"
POLICY = f"{YUNIKORN}schedulingPolicyParameters"
TIMEOUT = "placeholderTimeoutInSeconds"
STYLE = "gangSchedulingStyle"
STYLES = ("Soft", "Hard")

# The places in which YuniKorn looks, in order.
_APP_ID = (
    ("labels", f"{YUNIKORN}app-id"),
    ("annotations", f"{YUNIKORN}app-id"),
    ("labels", "applicationId"),
    ("labels", "spark-app-selector"),
)
_QUEUE = (("labels", f"{YUNIKORN}queue"), ("annotations", f"{YUNIKORN}queue"), ("labels", "queue"))
_QUEUE_PART = re.compile(r"[A-Za-z0-9_:#/@-]{1,64}")

_Marks = dict[tuple[str, str], str]


class Marked(Protocol):
    """Pods with their labels and annotations."""

    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def annotations(self) -> Mapping[str, str]: ...


def for_yunikorn(
    job: Gang | Manifest,
    objects: Iterable[Manifest] = (),
    *,
    app_id: str | None = None,
    namespace: str = "",
    queue: str | None = None,
    timeout: int | None = None,
    style: Literal["Soft", "Hard"] | None = None,
    ignore_keys: Iterable[str] = (),
) -> GangPlan:
    """The task groups of a gang or a job, with the labels and annotations that each pod needs.

    Args:
        job: A `Gang`, or a manifest as `read_gang` takes it, with its `objects` and `ignore_keys`.
        app_id: The application's id. A `Gang` needs one. A manifest keeps the one that its pods have,
            or else gets one made from its namespace and name. Spark sets its own.
        namespace: The namespace, if the job names none.
        queue: A queue's path. By default, that of the job's `batchSchedulerOptions` or `schedulingPolicy`.
        timeout: How many seconds placeholders wait. YuniKorn's default is 900.
        style: At the timeout, `Hard` fails the application; `Soft`, the default, lets it go on with no gang.

    Raises:
        InvalidInputError: For a bad manifest, and for whatever YuniKorn would pass over.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    read.prepare()
    read.check_timeout(timeout)
    read.finish(*(() if style is None else check_choice(style, STYLES, "style")))
    timeout = timeout or read.policy.timeout
    pods = [pod for part in read.parts() for pod in _application(part, app_id, queue, timeout, style)]
    return GangPlan(tuple(pods), tuple(dict.fromkeys(read.notes)))


def _application(
    read: GangJob, app_id: str | None, queue: str | None, timeout: int | None, style: str | None
) -> Iterator[PodSettings]:
    """The settings that make some roles one application, with one list of task groups."""
    marks = _app_id_marks(read, app_id) | _queue_marks(read, queue)
    labels = {key: value for (field, key), value in marks.items() if field == "labels"}
    shared = {key: value for (field, key), value in marks.items() if field == "annotations"}
    own = _placeholder_labels(read, labels)
    entries = [_entry(read, each, own[each.group.name]) for each in read.members if each.group.count]
    text = read.manifest.build(encode, entries) or ""
    read.finish()
    for each in read.members:
        annotations = {GROUP_NAME: each.group.name, **shared}
        if each.group.from_start:  # YuniKorn reads these from whichever pod it sees first.
            annotations |= {TASK_GROUPS: text, **_policy(each, timeout, style)}
        yield pod_settings(read, each, "yunikorn", labels, annotations)


def _placeholder_labels(job: GangJob, added: Mapping[str, str]) -> dict[str, Mapping[str, str]]:
    """The labels of each group's placeholders."""
    pods = {each.group.name: each.group.pod for each in job.members}
    if job.is_bare:
        return {name: pod.labels for name, pod in pods.items()}
    if job.operator:  # As the operator does it, the queue's label too.
        return {
            each.group.name: {**each.group.pod.labels, **added} if each.role.template.has("labels") else {}
            for each in job.members
        }
    # A Service would send traffic to a placeholder with its pods' labels, so only placement may call for
    # them. With Kueue's labels it would be held for admission, and YuniKorn sets its own.
    needed = any(
        pod.topology_spread or (pod.affinity and pod.affinity.other.keys() - {"nodeAffinity"})
        for pod in pods.values()
    )
    return {
        name: {
            key: value
            for key, value in pod.labels.items()
            if needed and not key.startswith((KUEUE, YUNIKORN))
        }
        for name, pod in pods.items()
    }


def _entry(job: GangJob, member: Member, labels: Mapping[str, str]) -> dict[str, Any]:
    total = pod_requests(member.group.pod.resources)
    resources = spelled(total)
    if member.role.cpu_text and Quantity.parse(member.role.cpu_text) == total["cpu"]:
        resources["cpu"] = member.role.cpu_text
    place = descend(member.role.template, () if job.is_bare else job.patch_paths.scheduler)
    entry = place.build(group_entry, member.group, resources, labels, job.manifest.reading.ignore) or {}
    place.report(check_labels(entry.get("nodeSelector", {}), "nodeSelector"))
    return entry


def _found(pods: Marked, places: Iterable[tuple[str, str]]) -> _Marks:
    marks = {"labels": pods.labels, "annotations": pods.annotations}
    return {(field, key): value for field, key in places if (value := marks[field].get(key))}


def app_id_of(pods: Marked) -> str:
    """The application id that some pods have; empty if none."""
    return next(iter(_found(pods, _APP_ID).values()), "")


def queue_of(pods: Marked) -> str:
    """The queue that some pods ask for; empty if none."""
    return next(iter(_found(pods, _QUEUE).values()), "")


def check_placeholder_label(value: str, path: str) -> Iterator[Fault]:
    """YuniKorn labels placeholders with the queue and the application id, or else gives up the gang."""
    for fault in check_label_value(value, path):
        yield Fault(
            "bad-name", f"YuniKorn copies it into its placeholders' labels, and {fault.message}", path
        )


def check_placeholder_name(app_id: str, group: str, path: str) -> Iterator[Fault]:
    """YuniKorn puts both into a pod's name as they are, and gives up the gang if that is refused."""
    name = f"tg-{app_id[:28]}-{group[:20]}-"
    if not is_dns_subdomain(f"{name}0"):
        cause = f"no placeholder can be named {shown(name + '...')}: use lower-case letters, digits and '-'"
        yield Fault("bad-name", cause, path)


def _app_id_marks(job: GangJob, app_id: str | None) -> _Marks:
    own = list(map(app_id_of, job.members))
    app_id = app_id or next(filter(None, own), None)
    if app_id is None and job.operator:
        return {}
    is_given = bool(app_id)
    app_id = app_id or job.name("app_id", f"{job.namespace}-" if job.namespace else "")
    if not isinstance(app_id, str):
        job.finish(Fault("wrong-type", "must be text", "app_id"))
    if is_given and not app_id.endswith(job.suffix):
        app_id += job.suffix
    job.manifest.report(check_placeholder_name(app_id, "group", "app_id"))
    job.manifest.report(check_placeholder_label(app_id, "app_id"))
    return {} if set(own) == {app_id} and not job.is_bare else _marks(job, _APP_ID, _APP_ID[0], app_id)


def _queue_marks(job: GangJob, queue: str | None) -> _Marks:
    chosen, path = (queue, "queue") if queue else (job.policy.queue, f"{job.policy.path}.queue")
    if not queue:
        for each in job.members:
            each.role.template.report(check_placeholder_label(queue_of(each), ""))
    if chosen is None:
        return {}
    if not isinstance(chosen, str) or (chosen and not all(map(_QUEUE_PART.fullmatch, chosen.split(".")))):
        rule = "names of 1 to 64 letters, digits and _:#/@- with dots between"
        job.finish(Fault("bad-name", f"{shown(chosen)} is not a queue's path: {rule}", path))
    job.manifest.report(check_placeholder_label(chosen, path))
    if not queue:
        return {_QUEUE[2]: chosen}  # As the operator does it: a pod's own, stronger setting stands.
    return _marks(job, _QUEUE, _QUEUE[2 if job.operator else 0], chosen)


def _marks(job: GangJob, places: tuple[tuple[str, str], ...], label: tuple[str, str], value: str) -> _Marks:
    """Set a value in `label`, and wherever else the pods have one, so that no two places disagree."""
    used = [place for each in job.members for place in _found(each, places)]
    return dict.fromkeys((label, *used), value)


def _policy(member: Member, timeout: int | None, style: str | None) -> dict[str, str]:
    """The pod's own parameters, with those that were asked for in place of their namesakes."""
    chosen = {key: value for key, value in ((TIMEOUT, timeout), (STYLE, style)) if value}
    kept = [item for item in member.annotations.get(POLICY, "").split() if item.split("=")[0] not in chosen]
    return {POLICY: " ".join([*kept, *(f"{key}={value}" for key, value in chosen.items())])} if chosen else {}
