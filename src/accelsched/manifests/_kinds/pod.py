"""A plain Pod, which is its own template."""

from collections.abc import Callable, Iterator, Mapping

from accelsched._checks import is_dns_subdomain, shown
from accelsched._frozen import EMPTY
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._reading.common_fields import (
    API_SERVER,
    KUEUE,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WEBHOOK,
    annotation,
    descend,
    label,
    parse_integer,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.walk import plain_copy
from accelsched.resources import PodResources
from accelsched.resources._internal import with_plain_pod_defaults

ENDED_PHASES = ("Succeeded", "Failed")
SUSPENDING_PARENT = f"{KUEUE}pod-suspending-parent"
_ROLE_FIELDS = ("nodeSelector", "tolerations", "affinity", "runtimeClassName", "overhead", "resourceClaims")
TOTAL_COUNT = f"{KUEUE}pod-group-total-count"
POD_GROUP = f"{KUEUE}pod-group-name"


def _shape(pod: Fields, with_defaults: Callable[[PodResources], PodResources]) -> record.JobShape:
    role = record.Role("main", 1, pod, index_label=f"{KUEUE}pod-group-pod-index", amend=(with_defaults,))
    return record.JobShape((role,), at_creation=tuple(_group_refusals(pod)))


def _group_refusals(pod: Fields) -> Iterator[Fault]:
    name, total = annotation(pod, POD_GROUP) or label(pod, POD_GROUP), annotation(pod, TOTAL_COUNT)
    path = f"metadata.annotations[{TOTAL_COUNT}]"
    if name and not is_dns_subdomain(name):
        cause = f"{shown(name)} cannot name a pod group: use lower-case letters, digits, '-' and '.'"
        yield Fault(WEBHOOK, cause, f"metadata.labels[{POD_GROUP}]")
    if name and total is None:
        yield Fault(WEBHOOK, "is required in a pod group", path)
    elif total is not None and not name:
        yield Fault(WEBHOOK, f"needs the label {POD_GROUP} beside it", path)
    elif total is not None and not 0 < (parse_integer(total) or 0) < 2**31:
        yield Fault(WEBHOOK, f"{shown(total)} is not a whole number above 0", path)


def is_pod(kind: str) -> bool:
    """Whether a `kind` is that of pods, which are jobs of their own only if nothing else stands for them."""
    return kind == POD.name


def _progress(pod: Fields) -> record.Progress:
    phase = pod.child("status").text("phase", "")
    gates = [gate.text("name", "") for gate in pod.child("spec").children("schedulingGates")]
    return record.Progress(phase in ENDED_PHASES, bool(phase) and f"{KUEUE}admission" not in gates)


def pods_of(
    owner: Fields, spec: Fields, count: int, labels: Mapping[str, str] = EMPTY, framework: str = ""
) -> record.Children:
    """The Pods that a controller makes of `spec.template`.

    Args:
        labels: What Kueue's integration for the owner, `framework`, sets over the template's own.
    """
    template = required_child(spec, "template")
    given = template.child("metadata")
    marks = {SUSPENDING_PARENT: framework} if framework else {}
    metadata = {
        **given.data,
        "name": None,
        "generateName": "pod-",
        "namespace": owner.child("metadata").text("namespace", None),
        "labels": {**given.string_map("labels"), **labels},
        "annotations": {**given.string_map("annotations"), **marks},
    }
    pod = {**template.data, "apiVersion": POD.version, "kind": POD.name, "metadata": metadata}
    return record.Children(template.replacing(pod), count)


def loose_pods(owner: Fields, spec: Fields, count: int) -> record.Children | None:
    """The Pods of an owner that Kueue does not manage, if their template names a queue."""
    return pods_of(owner, spec, count) if label(spec.child("template"), QUEUE_LABEL) else None


def strongest_topology(template: Fields) -> Fields:
    """A template whose topology annotations no webhook checks, less those that Kueue passes over.

    Required wins over preferred, and that over unconstrained. A slice needs both its level and its size, and
    gives way to a list of layers. A group needs a required or preferred level.
    """
    given = template.child("metadata").string_map("annotations")
    modes = [f"{KUEUE}podset-{mode}-topology" for mode in ("required", "preferred", "unconstrained")]
    ignored = {*[key for key in modes if key in given][1:]}
    level, size = f"{KUEUE}podset-slice-required-topology", f"{KUEUE}podset-slice-size"
    if level not in given or size not in given or f"{level}-constraints" in given:
        ignored |= {level, size}
    if given.keys().isdisjoint(modes[:2]):
        ignored.add(f"{KUEUE}podset-group-name")
    if ignored.isdisjoint(given):
        return template
    annotations = {key: value for key, value in given.items() if key not in ignored}
    return template.replacing(
        {**template.data, "metadata": {**template.child("metadata").data, "annotations": annotations}}
    )


def serving_refusals(old: Fields, new: Fields, *templates: record.Path) -> Iterator[Fault]:
    """What Kueue refuses in a change to a job of long-running pods. `templates` must keep their size."""
    is_ready = old.child("status").integer("readyReplicas", 0) > 0
    for key in (QUEUE_LABEL, PRIORITY_LABEL):
        before, after = label(old, key) or "", label(new, key) or ""
        if before and not after:
            yield Fault(WEBHOOK, "cannot be removed", f"metadata.labels[{key}]")
        elif is_ready and before != after and (key == QUEUE_LABEL or not before):
            yield Fault(WEBHOOK, "cannot be set or changed while pods are ready", f"metadata.labels[{key}]")
    for path in templates if label(new, QUEUE_LABEL) else ():
        if _role_as_written(descend(old, (*path, "spec"))) != _role_as_written(descend(new, (*path, "spec"))):
            cause = "Kueue does not let the pods' requests, ports or placement change"
            yield Fault(WEBHOOK, cause, ".".join((*path, "spec")))


def _role_as_written(spec: Fields) -> list[object]:
    containers = [
        (key, each.child("resources").resource_map("requests"), ports_of(each))
        for key in ("containers", "initContainers")
        for each in spec.children(key)
    ]
    return [containers, *(plain_copy(spec.data.get(key) or None) for key in _ROLE_FIELDS)]


def ports_of(container: Fields) -> list[dict[str, object]]:
    """A container's ports as the API server stores them."""
    return [
        {
            key: value
            for key, value in (
                ("name", port.text("name", "")),
                ("hostPort", port.integer("hostPort", 0)),
                ("containerPort", port.integer("containerPort", 0)),
                ("protocol", port.text("protocol", "TCP")),
                ("hostIP", port.text("hostIP", "")),
            )
            if value
        }
        for port in container.children("ports")
    ]


def _update(old: Fields, new: Fields) -> record.Update:
    fault = Fault(API_SERVER, "a Pod of this name exists, and its size cannot be changed", "spec")
    before, after = (
        [
            (size := each.child("resources")).resource_map("limits") | size.resource_map("requests")
            for each in spec.children("containers")
        ]
        for spec in (old.child("spec"), new.child("spec"))
    )
    # A LimitRange may have added to the stored containers.
    resized = len(before) != len(after) or any(
        one | other != one for one, other in zip(before, after, strict=True)
    )
    return record.Update((fault,) if resized else (), keeps_workload=True)


POD = record.JobKind(
    version="v1",
    name="Pod",
    framework="pod",
    charged=lambda pod: _shape(pod, with_plain_pod_defaults),
    real=lambda pod: _shape(pod, PodResources.with_api_defaults),
    queued_as=record.itself,
    update=_update,
    start_order=record.all_at_once,
    progress=_progress,
    checks=("built-in", "max-exec-time", "not-elastic", "topology"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("one-pod"),
)
