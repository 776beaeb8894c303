"""Before creating a Job with the official `kubernetes` client, ask what Kueue will do with it."""

from collections.abc import Iterable
from typing import Any, assert_never

from kubernetes import client

from accelsched import advice, manifests, quota


def gpu_job(name: str, namespace: str, *, queue: str, pods: int, gpus: int) -> client.V1Job:
    """A Job as a platform might build it. The client leaves `api_version` and `kind` unset unless told."""
    resources = client.V1ResourceRequirements(limits={"nvidia.com/gpu": str(gpus)})
    container = client.V1Container(name="main", image="trainer", resources=resources)
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    labels = {"kueue.x-k8s.io/queue-name": queue}
    return client.V1Job(
        api_version="batch/v1",
        kind="Job",
        metadata=client.V1ObjectMeta(name=name, namespace=namespace, labels=labels),
        spec=client.V1JobSpec(parallelism=pods, suspend=True, template=client.V1PodTemplateSpec(spec=pod)),
    )


def preflight(job: client.V1Job, objects: Iterable[object]) -> str:
    """Judge a new job. `objects` are the cluster's: models, or the dicts that `CustomObjectsApi` returns."""
    # This only converts; it makes no connection. `to_dict()` would not do: it renames fields to snake_case.
    with client.ApiClient() as api:
        documents: list[dict[str, Any]] = api.sanitize_for_serialization([job, *objects])
    name = "{namespace}/{name}".format_map(documents[0]["metadata"])
    (answer,) = advice.explain(manifests.read(documents), [name])
    match answer.decision:
        case quota.Admit():
            return "starts now"
        case quota.Preempt(victims=victims):
            return f"starts after preempting {', '.join(each.workload for each in victims)}"
        case quota.Wait(reasons):
            return f"waits: {reasons[0]}"
        case quota.Never(reasons):
            return f"cannot run: {reasons[0]}"
        case quota.Unknown(reasons):
            return f"cannot tell: {reasons[0]}"
        case None:
            return f"is {answer.outcome}"
        case _:
            assert_never(answer.decision)
