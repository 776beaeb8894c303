"""Whether a namespace's ResourceQuota lets an admitted job's pods be created."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched.advice._warnings.pod_set import PodSet, warning
from accelsched.findings import Finding
from accelsched.manifests._internal import ResourceQuota
from accelsched.resources import Container, Quantity, ResourceMap

_MUST_BE_SET = ("cpu", "memory")
"""Under a quota on one of these, every container must name it."""


def check_resource_quota(
    ceiling: ResourceQuota, pod_sets: Sequence[PodSet], replicas: int, counts_used: bool
) -> Iterator[Finding]:
    """Find the first ceiling that refuses some of the pods."""
    covered = [
        each for each in pod_sets if (each.role or not ceiling.scopes) and ceiling.covers(_scopes(each))
    ]
    name, so = (
        f"ResourceQuota {ceiling.name}",
        "Kueue does not look at it, so the job holds quota while its pods are refused",
    )
    for key, hard in ceiling.hard.items() if covered else ():
        field, resource = _counted_by(key)
        if unset := next((each for each in covered if _is_unset(each, field, resource)), None):
            message = f"{name} counts {key}, and a container of {unset.name} does not set it. {so}"
            fix = (
                f"set resources.{field}.{resource} in every container, "
                "or give the namespace a LimitRange with a default"
            )
            yield warning("resource-quota", unset, message, fix, resource=resource)
            return
        needed = sum(
            (_amounts(each, field) * (each.count * replicas) for each in covered), ResourceMap()
        ).get(resource)
        used = ceiling.used.get(key, Quantity(0)) if counts_used else Quantity(0)
        if needed and needed + used > hard:
            taken = f", of which {used} is in use" if used else ""
            need = f"it has {needed} pods" if resource == "pods" else f"its pods need {needed} {key}"
            message = f"{need}, and {name} allows {hard}{taken}. {so}"
            fix = f"raise {key} in the ResourceQuota to {needed + used}, or ask for less"
            yield warning(
                "resource-quota",
                covered[0],
                message,
                fix,
                resource=resource,
                needed=needed,
                given=hard - used,
            )
            return


def _counted_by(key: str) -> tuple[str, str]:
    """Whether a key counts `requests` or `limits`, and of which resource, if it is about pods at all."""
    field, _, resource = key.partition(".")
    if field == "requests" or (field == "limits" and "/" not in resource):
        return field, resource
    return "requests", "pods" if key == "count/pods" else "" if "/" in key else key


def _amounts(pods: PodSet, field: str) -> ResourceMap:
    pod = pods.resources
    if field == "requests":
        return pod.total() | ResourceMap({"pods": 1})

    def limits(containers: Sequence[Container]) -> list[Container]:
        return [Container(each.limits, sidecar=each.sidecar) for each in containers]

    return attrs.evolve(
        pod,
        containers=limits(pod.containers),
        init_containers=limits(pod.init_containers),
        requests=pod.limits,
    ).total()


def _is_unset(pods: PodSet, field: str, resource: str) -> bool:
    pod = pods.resources
    if (
        resource not in _MUST_BE_SET
        or pod.requests
        or pod.limits
        or (pods.role and not pods.role.is_template)
    ):
        return False
    return any(resource not in getattr(each, field) for each in (*pod.containers, *pod.init_containers))


def _scopes(pods: PodSet) -> dict[str, str]:
    is_best_effort = not any(pods.requests.get(name) for name in _MUST_BE_SET)
    scopes = {
        "BestEffort" if is_best_effort else "NotBestEffort": "",
        "Terminating" if pods.role and pods.role.has_deadline else "NotTerminating": "",
    }
    return scopes | (
        {"PriorityClass": pods.role.priority_class} if pods.role and pods.role.priority_class else {}
    )
