"""AppWrapper, which holds other objects and has Kueue admit their pods together."""

import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from accelsched.manifests._kinds import apps, job, jobset, kubeflow, lws, pod, ray, record
from accelsched.manifests._kinds.pod import strongest_topology
from accelsched.manifests._kinds.record import JobShape, Role
from accelsched.manifests._reading.common_fields import descend, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, is_true, keys

_STEP = re.compile(r"\.([^.\[\]]+)(?:\[([0-9]{1,9})\])?")
_PATH = re.compile(rf"template(?:{_STEP.pattern}){{0,20}}")
_UNREAD = ("runtimeClassName", "resources", "resourceClaims")

_INFERRED = (job.JOB, jobset.JOBSET, kubeflow.PYTORCH_JOB, apps.DEPLOYMENT, apps.STATEFUL_SET, pod.POD)
"""The kinds whose pod sets AppWrapper works out as Kueue does."""
_RAY = (ray.RAY_CLUSTER, ray.RAY_JOB)
_WRAPPED = {
    (kind.version, kind.name): kind
    for kind in (
        *_INFERRED,
        *_RAY,
        ray.RAY_SERVICE,
        lws.LEADER_WORKER_SET,
        kubeflow.MPI_JOB,
        *kubeflow.OTHERS,
    )
}


def _components(wrapper: Fields) -> Iterator[tuple[Fields, Fields, record.JobKind | None]]:
    """Each component, the object that it holds, and that object's kind if its pods are known."""
    spec = required_child(wrapper, "spec").no_typos(keys("components suspend managedBy"))
    for component in spec.require("components").children("components"):
        wrapped = required_child(
            component.no_typos(keys("template podSets podSetInfos annotations")), "template"
        )
        yield component, wrapped, _WRAPPED.get((wrapped.text("apiVersion", ""), wrapped.text("kind", "")))


def _all_replicas(shape: JobShape) -> list[Role]:
    return [
        attrs.evolve(role, count=role.count * shape.replicas, min_count=None, size=None)
        for role in shape.roles
    ]


def _numbered(wrapper: Fields, roles: Iterable[Role]) -> JobShape:
    metadata = wrapper.child("metadata")
    name = metadata.text("name", "") or f"{metadata.text('generateName', '')}xxxxx"
    return JobShape(tuple(attrs.evolve(role, name=f"{name}-{index}") for index, role in enumerate(roles)))


def _declared(component: Fields) -> Iterator[Role]:
    """A component's `podSets`. One whose path leads to no pod template is dropped."""
    for each in component.children("podSets"):
        path, template = each.require("path").text("path", ""), component.child("template")
        for key, index in _STEP.findall(path) if _PATH.fullmatch(path) else [("", "")]:
            found = template.children(key)[int(index) :] if index else [template.child(key)]
            template = found[0] if found else template.child("")
        if template.child("spec").has("containers"):
            yield Role("", read_count(each, "replicas"), template)


def _inferred(wrapped: Fields, kind: record.JobKind | None) -> Iterator[Role]:
    if kind in _INFERRED:
        for role in _all_replicas(kind.charged(wrapped)):
            keeps_index = kind not in (apps.STATEFUL_SET, pod.POD, apps.DEPLOYMENT)
            yield attrs.evolve(role, amend=(), index_label=role.index_label if keeps_index else None)
    elif kind in _RAY:  # Here `replicas` default to 1, and `numOfHosts` and the submitter are overlooked.
        cluster = descend(wrapped, kind.tpu_hosts.spec)
        yield Role("", 1, required_child(required_child(cluster, "headGroupSpec"), "template"))
        for group in cluster.children("workerGroupSpecs"):
            yield Role("", read_count(group, "replicas"), required_child(group, "template"))


def _partly_read(role: Role) -> Role:
    """AppWrapper hands Kueue only part of a template, in which a sidecar is an ordinary init container."""
    template, spec = strongest_topology(role.template), role.template.child("spec")
    kept = {key: value for key, value in spec.data.items() if key not in _UNREAD}
    kept["initContainers"] = [
        {**each.data, "restartPolicy": None} for each in spec.children("initContainers")
    ]
    return attrs.evolve(
        role, template=template.replacing({"metadata": template.data.get("metadata"), "spec": kept})
    )


def _charged(wrapper: Fields) -> JobShape:
    roles: list[Role] = []
    for component, wrapped, kind in _components(wrapper):
        roles += _declared(component) if component.items("podSets") else _inferred(wrapped, kind)
    return _numbered(wrapper, map(_partly_read, roles))


def _real_roles(wrapper: Fields) -> Iterator[tuple[Role, int | None]]:
    """The real roles of all components, each with how many of its pods exist from the start, if not all."""
    for component, wrapped, kind in _components(wrapper):
        if kind is None:
            yield from ((role, None) for role in _declared(component))
        else:
            roles = _all_replicas(kind.real(wrapped))
            at_start = kind.start_order(wrapped, roles)
            yield from ((role, at_start.get(role.name)) for role in roles)


def _start_order(wrapper: Fields, roles: Sequence[Role]) -> dict[str, int]:
    first = {role.template.path: count for role, count in _real_roles(wrapper) if count is not None}
    return {role.name: first[role.template.path] for role in roles if role.template.path in first}


def _progress(wrapper: Fields) -> record.Progress:
    status = wrapper.child("status")
    phase, found = status.text("phase", ""), conditions(status)
    ended = phase == "Succeeded" or (phase == "Failed" and not is_true(found.get("ResourcesDeployed")))
    return record.Progress(
        ended, is_true(found.get("QuotaReserved")) and not record.is_suspended(wrapper.child("spec"))
    )


APP_WRAPPER = record.JobKind(
    version="workload.codeflare.dev/v1beta2",
    name="AppWrapper",
    framework="workload.codeflare.dev/appwrapper",
    charged=_charged,
    real=lambda wrapper: _numbered(wrapper, (role for role, _ in _real_roles(wrapper))),
    queued_as=record.itself,
    start_order=_start_order,
    progress=_progress,
    update=record.any_update,
    checks=("max-exec-time", "not-elastic"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("whole-slices"),
)
