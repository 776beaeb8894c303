"""The PodGroups of Volcano, and of the coscheduling plugin from Kubernetes' scheduler-plugins."""

from collections.abc import Iterable, Mapping
from typing import Any

from accelsched._checks import check_count, is_dns_label, is_dns_subdomain, shown
from accelsched._frozen import freeze
from accelsched.gang import Gang
from accelsched.manifests._gangs.job import GangJob, Manifest
from accelsched.manifests._gangs.plan import GangPlan, PodSettings, pod_settings, spelled

_GROUP_NAME = "scheduling.k8s.io/group-name"
_TASK = "volcano.sh/task-spec"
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
            _check_name(read, value, path)
    gang, chosen = read.gang(), read.options.resource_map("resources")
    if chosen:
        read.notes.append("minResources is batchSchedulerOptions.resources, not the sum of the pods")
    members = _starting_members(read, gang)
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
    return _plan(read, "scheduling.volcano.sh/v1beta1", name, spec, pods)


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
        timeout: How many seconds placed pods wait for the rest. The plugin's default is 60.
        scheduler_name: The scheduler profile that has the plugin. The default is its Helm chart's.

    Raises:
        InvalidInputError: For a bad manifest, and for whatever the plugin would refuse or pass over.
    """
    read = GangJob(job, objects, namespace, ignore_keys)
    read.prepare()
    read.check_timeout(timeout)
    name = name or read.name("name", suffix="-pg")
    _check_name(read, name, "name", is_label=True)
    _check_name(read, scheduler_name, "scheduler_name")
    gang = read.gang()
    spec = {
        "minMember": sum(_starting_members(read, gang).values()),
        "minResources": spelled(gang.minimum()),
        "scheduleTimeoutSeconds": timeout,
    }
    pods = (pod_settings(read, each, scheduler_name, {_POD_GROUP: name}, {}) for each in read.members)
    return _plan(read, "scheduling.x-k8s.io/v1alpha1", name, spec, pods)


def _starting_members(job: GangJob, gang: Gang) -> dict[str, int]:
    """How many pods of each group a PodGroup may wait for: only those that exist from the start."""
    if late := [group.name for group in gang.groups if group.count and not group.from_start]:
        job.notes.append(f"minMember leaves out pods that are made only after others: {', '.join(late)}")
    return {group.name: group.least for group in gang.groups if group.from_start and group.count}


def _check_name(job: GangJob, name: str, path: str, *, is_label: bool = False) -> None:
    """The name of an object, which may also have to fit in a label."""
    most = 63 if is_label else 253
    if not isinstance(name, str) or not is_dns_subdomain(name) or len(name) > most:
        rule = f"use at most {most} lower-case letters, digits, '-' and '.'"
        job.manifest.fault(path, "bad-name", f"{shown(name)} cannot be used: {rule}")


def _plan(
    job: GangJob, version: str, name: str, spec: Mapping[str, Any], pods: Iterable[PodSettings]
) -> GangPlan:
    """A plan with a PodGroup, in whose `spec` None means unset. All faults so far are raised first."""
    if job.namespace and not is_dns_label(job.namespace):
        job.manifest.fault("namespace", "bad-name", f"{shown(job.namespace)} cannot name a namespace")
    job.finish(*check_count(spec["minMember"], "minMember"))
    metadata = {"name": name, "namespace": job.namespace} if job.namespace else {"name": name}
    spec = {key: value for key, value in spec.items() if value}
    pod_group = {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}
    return GangPlan(tuple(pods), tuple(job.notes), freeze(pod_group))
