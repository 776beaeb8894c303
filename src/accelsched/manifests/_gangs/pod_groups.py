"""The PodGroups of Volcano, and of the coscheduling plugin from Kubernetes' scheduler-plugins."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from accelsched._checks import check_count, is_dns_label, is_dns_subdomain, shown
from accelsched._frozen import FrozenMap, freeze
from accelsched.gang import Gang
from accelsched.manifests._gangs.job import GangJob, Manifest
from accelsched.manifests._gangs.plan import GangPlan, PodSettings, pod_settings, spelled

VOLCANO = "scheduling.volcano.sh/v1beta1"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
VOLCANO_TASK = "volcano.sh/task-spec"
_POD_GROUP = "scheduling.x-k8s.io/pod-group"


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
        queue: The Volcano queue. By default, that of the job's `batchSchedulerOptions` or `schedulingPolicy`.
        priority_class: By default, the one that is given there, else the first that a pod names.

    Raises:
        InvalidInputError: For a bad manifest, and for whatever Volcano would refuse or pass over.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    read.prepare()
    queue = queue or read.policy.queue
    named = (each.pod.priority_class for each in read.members)
    priority_class = priority_class or read.policy.priority_class or next(filter(None, named), None)
    for path, value in (("queue", queue), ("priority_class", priority_class)):
        if value:
            _check_name(read, value, path)
    pods, groups = list[PodSettings](), []
    for part, own_name in _named_parts(read, name, read.operator.prefix if read.operator else ""):
        if own_name is None:  # Volcano makes a group for a lone pod, in the queue that the pod names.
            pods.append(
                pod_settings(part, part.members[0], "volcano", {}, {VOLCANO_QUEUE: queue} if queue else {})
            )
            continue
        members = _starting_members(part)
        spec = {
            "minMember": sum(members.values()),
            "minTaskMember": members,
            "minResources": _min_resources(part),
            "queue": queue,
            "priorityClassName": priority_class,
        }
        groups.append(_pod_group(part, VOLCANO, own_name, spec))
        for each in part.members:
            marks = {VOLCANO_GROUP: own_name, VOLCANO_TASK: each.group.name}
            pods.append(pod_settings(part, each, "volcano", {}, marks))
    return GangPlan(tuple(pods), tuple(read.notes), tuple(groups))


def for_coscheduling(
    job: Gang | Manifest,
    objects: Iterable[Manifest] = (),
    *,
    name: str | None = None,
    namespace: str = "",
    timeout: int | None = None,
    scheduler_name: str = "scheduler-plugins-scheduler",
    ignore_keys: Iterable[str] = (),
) -> GangPlan:
    """A coscheduling PodGroup for a gang or a job, and what its pods need in order to join it.

    Args:
        job: A `Gang`, or a manifest as `read_gang` takes it, with its `objects` and `ignore_keys`.
        name: The PodGroup's name. A `Gang` needs one; for a manifest it is made from the job's.
        namespace: The namespace, if the job names none.
        timeout: How many seconds placed pods wait for the rest. By default, that of the job's
            `schedulingPolicy`, else the plugin's 60.
        scheduler_name: The scheduler profile that has the plugin. The default is its Helm chart's.

    Raises:
        InvalidInputError: For a bad manifest, and for whatever the plugin would refuse or pass over.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    read.prepare()
    read.check_timeout(timeout)
    _check_name(read, scheduler_name, "scheduler_name")
    pods, groups = list[PodSettings](), []
    for part, own_name in _named_parts(read, name, "", is_label=True):
        labels = {_POD_GROUP: own_name} if own_name else {}
        pods += (pod_settings(part, each, scheduler_name, labels, {}) for each in part.members)
        if own_name:
            spec = {
                "minMember": sum(_starting_members(part).values()),
                "minResources": _min_resources(part),
                "scheduleTimeoutSeconds": timeout or read.policy.timeout,
            }
            groups.append(_pod_group(part, "scheduling.x-k8s.io/v1alpha1", own_name, spec))
    return GangPlan(tuple(pods), tuple(read.notes), tuple(groups))


def _named_parts(
    job: GangJob, given: str | None, prefix: str, *, is_label: bool = False
) -> Iterator[tuple[GangJob, str | None]]:
    """Each gang of a job with its PodGroup's name. A lone pod beside a larger gang needs no PodGroup."""
    parts = job.parts()
    largest = max(parts, key=GangJob.size)
    gangs = [each for each in parts if each is largest or each.size() > 1 or len(each.members) > 1]
    for part in parts:
        name, named = None, part if len(gangs) > 1 else job
        if part in gangs:
            name = (
                f"{given}{named.suffix}"
                if given and named.suffix
                else given or named.name("name", prefix, "-pg")
            )
            _check_name(job, name, "name", is_label=is_label)
        yield part, name


def _starting_members(job: GangJob) -> dict[str, int]:
    """How many pods of each group a PodGroup may wait for: only those that exist from the start."""
    groups = job.gang().groups
    if late := [group.name for group in groups if group.count and not group.from_start]:
        job.notes.append(f"minMember leaves out pods that are made only after others: {', '.join(late)}")
    return {group.name: group.least for group in groups if group.from_start and group.count}


def _min_resources(job: GangJob) -> dict[str, str]:
    if job.policy.resources:
        job.notes.append(f"minResources is the job's own, from {job.policy.path}, not the sum of the pods")
    return spelled(job.policy.resources or job.gang().minimum())


def _check_name(job: GangJob, name: str, path: str, *, is_label: bool = False) -> None:
    """The name of an object, which may also have to fit in a label."""
    most = 63 if is_label else 253
    if not isinstance(name, str) or not is_dns_subdomain(name) or len(name) > most:
        rule = f"use at most {most} lower-case letters, digits, '-' and '.'"
        job.manifest.fault(path, "bad-name", f"{shown(name)} cannot be used: {rule}")


def _pod_group(job: GangJob, version: str, name: str, spec: Mapping[str, Any]) -> FrozenMap[str, Any]:
    """A PodGroup, in whose `spec` None means unset. All faults so far are raised first."""
    if job.namespace and not is_dns_label(job.namespace):
        job.manifest.fault("namespace", "bad-name", f"{shown(job.namespace)} cannot name a namespace")
    job.finish(*check_count(spec["minMember"], "minMember"))
    metadata = {"name": name, "namespace": job.namespace} if job.namespace else {"name": name}
    spec = {key: value for key, value in spec.items() if value}
    return FrozenMap(freeze({"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}))
