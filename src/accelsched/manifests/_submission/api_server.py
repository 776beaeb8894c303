"""The API server's checks on a new job, of those that manifests often fail. Its schema is not copied."""

from collections.abc import Iterator

from accelsched._checks import check_labels, is_dns_label, is_dns_subdomain, shown
from accelsched.errors import Fault
from accelsched.manifests._kinds.record import JobKind, JobShape
from accelsched.manifests._pods.spec import REQUIRED, check_toleration, read_labels
from accelsched.manifests._reading.common_fields import API_SERVER, descend, noted_as
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import Container, PodResources

_STANDARD = ("cpu", "memory", "ephemeral-storage")


def check_object(job: Fields, kind: JobKind, shape: JobShape) -> None:
    """Note why the API server would refuse a job. `check_resources` has the checks on its pods' sizes."""
    with noted_as(API_SERVER, job):
        _check_name(job.child("metadata"))
        read_labels(job.child("metadata"))
        for role in shape.roles:
            spec = role.template.child("spec")
            _check_environment(spec)
            if "built-in" in kind.checks:
                _check_containers(spec, job)
                _check_placement(spec)
                _check_names_differ(spec, "containers", "initContainers")
            elif "container-names" in kind.checks:
                _check_names_differ(spec, "containers")
                _check_names_differ(spec, "initContainers")


def _check_name(metadata: Fields) -> None:
    name = metadata.text("name", "")
    key, whole = ("name", name) if name else ("generateName", metadata.text("generateName", "")[:58] + "x")
    if not is_dns_subdomain(whole):
        rule = "use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at both ends"
        metadata.fault(key, "invalid", f"{shown(metadata.text(key, ''))} cannot name an object: {rule}")


def _check_environment(spec: Fields) -> None:
    for container in (*spec.children("containers"), *spec.children("initContainers")):
        for variable in container.children("env"):
            if isinstance(value := variable.data.get("value"), int | float):
                variable.fault("value", "invalid", f"{shown(value)} is not a string; put it in quotes")


def _check_names_differ(spec: Fields, *lists: str) -> None:
    seen = set()
    for container in (each for key in lists for each in spec.children(key)):
        name = container.text("name", "")
        if name and name in seen:
            container.fault("name", "invalid", f"another container is called {shown(name)}")
        seen.add(name)


def _check_containers(spec: Fields, job: Fields) -> None:
    volumes = {each.text("name", "") for each in spec.children("volumes")}
    claims = job.child("spec").children("volumeClaimTemplates")
    volumes.update(each.child("metadata").text("name", "") for each in claims)
    for container in (*spec.children("containers"), *spec.children("initContainers")):
        name = container.text("name", "")
        if not is_dns_label(name):
            rule = "use at most 63 lower-case letters, digits and '-'"
            cause = f"{shown(name)} cannot name a container: {rule}" if name else "is required"
            container.fault("name", "invalid", cause)
        if not container.text("image", ""):
            container.fault("image", "invalid", "is required")
        for mount in container.children("volumeMounts"):
            if (volume := mount.text("name", "")) not in volumes:
                mount.fault("name", "invalid", f"the pod has no volume {shown(volume)}")


def _check_placement(spec: Fields) -> None:
    spec.report(check_labels(spec.string_map("nodeSelector"), "nodeSelector"))
    for toleration in spec.children("tolerations"):
        check_toleration(toleration)
    required = descend(spec, ("affinity", "nodeAffinity", REQUIRED))
    if required and not required.items("nodeSelectorTerms"):
        required.fault("nodeSelectorTerms", "invalid", "needs at least one term")


def check_resources(spec: Fields, pod: PodResources) -> None:
    """Note why the API server would refuse these requests and limits, in a Pod or a built-in kind."""
    memo, key = spec.reading.memo, ("resource faults", id(pod))
    if key not in memo:  # Equal templates give the same object, which the memo keeps alive.
        memo[key] = pod, [Fault(API_SERVER, each.message, each.path) for each in _pod_faults(pod)]
    spec.report(memo[key][1])


def _pod_faults(pod: PodResources) -> Iterator[Fault]:
    for key, containers in (("containers", pod.containers), ("initContainers", pod.init_containers)):
        for index, each in enumerate(containers):
            yield from (fault.under(f"{key}[{index}].resources") for fault in _amount_faults(each))
    yield from (fault.under("resources") for fault in _amount_faults(Container(pod.requests, pod.limits)))
    summed = PodResources(pod.containers, pod.init_containers).total()
    for name, request in pod.requests.items():
        if name in summed and request < summed[name]:
            cause = f"{request} is below what the containers request together, {summed[name]}"
            yield Fault("invalid", cause, f"resources.requests[{name}]")


def _amount_faults(container: Container) -> Iterator[Fault]:
    requests, limits = container.requests, container.limits
    asked = limits | requests
    for name, amount in asked.items():
        limit, is_huge = limits.get(name), name.startswith("hugepages-")
        is_extended = "/" in name and "kubernetes.io/" not in name
        if not ("/" in name or is_huge or name in _STANDARD):
            cause = "is not a resource that Kubernetes knows; a device has a domain, as in nvidia.com/gpu"
        elif is_extended and amount.milli % 1000:
            cause = f"{amount} is not a whole number, which a count of devices must be"
        elif is_huge and "cpu" not in asked and "memory" not in asked:
            cause = "huge pages need a request or limit for cpu or memory beside them"
        elif (is_extended or is_huge) and limit != amount:
            found = "there is none" if limit is None else f"the limit is {limit}"
            cause = f"a request of {amount} needs an equal limit, and {found}"
        elif limit is not None and amount.milli > limit.milli:
            cause = f"{amount} is above the limit, {limit}"
        else:
            continue
        yield Fault("invalid", cause, f"{'requests' if name in requests else 'limits'}[{name}]")
