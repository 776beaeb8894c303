"""The PodGroup of the coscheduling plugin, from Kubernetes' scheduler-plugins."""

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

_POD_GROUP = "scheduling.x-k8s.io/pod-group"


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
    check_name(read, name, "name", is_label=True)
    check_name(read, scheduler_name, "scheduler_name")
    gang = read.gang()
    spec = {
        "minMember": sum(starting_members(read, gang).values()),
        "minResources": spelled(gang.minimum()),
        "scheduleTimeoutSeconds": timeout,
    }
    pods = (pod_settings(read, each, scheduler_name, {_POD_GROUP: name}, {}) for each in read.members)
    return pod_group_plan(read, "scheduling.x-k8s.io/v1alpha1", name, spec, pods)
