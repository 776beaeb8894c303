"""Manifests to start from: a job that matches its TPU slices, and the Kueue queue that admits it."""

from collections.abc import Iterator
from typing import Any, Literal

from accelsched._checks import check_choice, is_dns_label, shown
from accelsched.errors import Fault, refuse
from accelsched.gang import PodShape
from accelsched.manifests._kinds.jobset import JOBSET, JOBSET_EXCLUSIVE
from accelsched.manifests._kinds.lws import LEADER_WORKER_SET, LWS_EXCLUSIVE
from accelsched.manifests._reading.common_fields import QUEUE_LABEL
from accelsched.manifests._reading.known_kinds import KUEUE_GROUP
from accelsched.manifests._tpu_jobs import check_tpus
from accelsched.tpu import Slice
from accelsched.tpu._internal import NODE_POOL_LABEL, RESOURCE

_AMPLE = {"cpu": 1000, "memory": 10 * 2**10}
"""More cores and Gi than any TPU host has, so that only chips limit the queue."""


def tpu_manifests(
    tpu: Slice,
    kind: Literal["jobset", "lws", "kueue"],
    *,
    count: int = 1,
    name: str = "tpu-job",
    namespace: str = "default",
    queue: str = "tpu",
    image: str = "python:3.12",
) -> list[dict[str, Any]]:
    """Write a job for one or more slices, or the Kueue objects with quota for just so many.

    >>> [each["kind"] for each in tpu_manifests(Slice.parse("v6e-16"), "kueue")]
    ['ResourceFlavor', 'ClusterQueue', 'LocalQueue']

    Args:
        tpu: What each slice is.
        kind: `jobset` runs the slices as one job, and `lws` as replicas. `kueue` gives the flavor and queues.
        count: How many slices.
        name: The job's name.
        queue: The name of the ClusterQueue and the LocalQueue.
        image: The container's image.

    Raises:
        InvalidInputError: For a bad name or count, and for a slice that GKE does not offer.
    """
    refuse(
        [
            *check_choice(kind, ("jobset", "lws", "kueue"), "kind"),
            *_check_names(name=name, namespace=namespace, queue=queue),
        ]
    )
    (hosts,) = tpu.gang(count).groups
    if kind == "kueue":
        return list(_queues(tpu, hosts.count, namespace, queue))
    template = {"spec": _pod(hosts.pod, tpu, image)}
    metadata: dict[str, Any] = {"name": name, "namespace": namespace, "labels": {QUEUE_LABEL: queue}}
    if tpu.hosts > 1:  # A slice of several hosts is one node pool.
        metadata["annotations"] = {JOBSET_EXCLUSIVE if kind == "jobset" else LWS_EXCLUSIVE: NODE_POOL_LABEL}
    if kind == "lws":
        record, spec = (
            LEADER_WORKER_SET,
            {"replicas": count, "leaderWorkerTemplate": {"size": tpu.hosts, "workerTemplate": template}},
        )
    else:
        template["spec"] = {"restartPolicy": "Never", **template["spec"]}
        job = {
            "parallelism": tpu.hosts,
            "completions": tpu.hosts,
            "completionMode": "Indexed",
            "backoffLimit": 0,
        }
        slices = {"name": "slice", "replicas": count, "template": {"spec": {**job, "template": template}}}
        record, spec = JOBSET, {"replicatedJobs": [slices]}
    written = [{"apiVersion": record.version, "kind": record.name, "metadata": metadata, "spec": spec}]
    # All that can be wrong with it is a name too long for the host names that are made from it.
    refuse(
        Fault("bad-name", each.message, "name")
        for each in check_tpus(written, generations=[tpu.generation])[0].findings
    )
    return written


def _check_names(**names: str) -> Iterator[Fault]:
    for path, name in names.items():
        if not (isinstance(name, str) and is_dns_label(name)) or (path == "name" and name[0].isdigit()):
            rule = "use at most 63 lower-case letters, digits and '-', starting with a letter"
            yield Fault("bad-name", f"{shown(name)} cannot be used: {rule}", path)


def _pod(pod: PodShape, tpu: Slice, image: str) -> dict[str, Any]:
    resources = {side: {RESOURCE: tpu.chips_per_host} for side in ("requests", "limits")}
    return {
        "nodeSelector": dict(pod.node_selector),
        "tolerations": [{"key": t.key, "operator": t.operator, "effect": t.effect} for t in pod.tolerations],
        "containers": [{"name": "main", "image": image, "resources": resources}],
    }


def _queues(tpu: Slice, hosts: int, namespace: str, queue: str) -> Iterator[dict[str, Any]]:
    def kueue(kind: str, metadata: dict[str, str], **spec: object) -> dict[str, Any]:
        return {"apiVersion": f"{KUEUE_GROUP}/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}

    flavor = f"tpu-{tpu}"
    quotas = {
        RESOURCE: hosts * tpu.chips_per_host,
        "cpu": hosts * _AMPLE["cpu"],
        "memory": f"{hosts * _AMPLE['memory']}Gi",
    }
    resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quotas.items()]
    group = {"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}
    yield kueue("ResourceFlavor", {"name": flavor}, nodeLabels=dict(tpu.node_selector))
    yield kueue("ClusterQueue", {"name": queue}, namespaceSelector={}, resourceGroups=[group])
    yield kueue("LocalQueue", {"name": queue, "namespace": namespace}, clusterQueue=queue)
