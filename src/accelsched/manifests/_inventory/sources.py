"""What an inventory keeps of the manifests for warnings and remedies. Kueue's decision needs none of it."""

import attrs

from accelsched._frozen import EMPTY, FrozenMap
from accelsched.findings import Finding
from accelsched.gang import Node, Toleration
from accelsched.manifests._kinds.record import Size, Steps
from accelsched.manifests._kueue.resource_quotas import ResourceQuota
from accelsched.resources import PodResources


@attrs.frozen(kw_only=True, cache_hash=True)
class RoleSource:
    """Where one task group is in its job's manifest, and the pods that it will really have.

    Attributes:
        marks: The mapping that holds its `annotations`; `None` if the job's manifest has no template for it.
        spec: The mapping that holds its `nodeSelector` and `tolerations`; `None` likewise.
        real: The resources of each pod, once it is created; `None` if they follow from the task group's.
        uncharged: How many more pods the operator makes than Kueue charges for.
        is_template: Whether its containers are written out, so that their limits are known.
        has_deadline: Whether its pods set `activeDeadlineSeconds`.
        tolerations: Those that its RuntimeClass adds.
        holders: The objects in which `marks` and `spec` are, each as `Kind/key`, if they are not in the job:
            a TrainJob's runtime, or the pods of a group.
    """

    marks: Steps | None
    spec: Steps | None
    size: Size | None
    real: PodResources | None
    uncharged: int = 0
    is_template: bool = True
    priority_class: str = ""
    has_deadline: bool = False
    tolerations: tuple[Toleration, ...] = ()
    holders: tuple[str, ...] = ()


@attrs.frozen(kw_only=True, cache_hash=True)
class JobSource:
    """What a job's own manifest adds to its workload.

    Attributes:
        findings: What is wrong with it wherever it runs.
        labels: Where Kueue reads its labels.
        holders: For a group, its pods, each of which has those labels.
        priority_class: A field outside the pod templates that names its PriorityClass, if it has one.
        replicas: How many of its workloads have not started.
    """

    findings: tuple[Finding, ...] = ()
    roles: FrozenMap[str, RoleSource] = EMPTY
    labels: Steps = ("metadata", "labels")
    holders: tuple[str, ...] = ()
    priority_class: Steps = ()
    replicas: int = 1


@attrs.frozen(kw_only=True)
class Sources:
    """What warnings and remedies need from the manifests.

    Attributes:
        jobs: By kind and key, the jobs that have not started and whose manifests were given.
        nodes: All of them, even where no flavor has a topology.
        resource_quotas: By namespace.
    """

    jobs: FrozenMap[tuple[str, str], JobSource] = EMPTY
    nodes: tuple[Node, ...] = ()
    resource_quotas: FrozenMap[str, tuple[ResourceQuota, ...]] = EMPTY
    has_workload_classes: bool = False
