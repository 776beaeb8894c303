"""What the API server's admission plug-ins do to a new Pod. None of it happens to a job's template."""

import attrs

from accelsched._checks import shown
from accelsched.gang import Gang, PodShape, Toleration
from accelsched.manifests._jobs import Job
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._reading.common_fields import API_SERVER, noted_as
from accelsched.manifests._reading.fields import Fields

_DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{state}", "Exists", effect="NoExecute", seconds=300)
    for state in ("not-ready", "unreachable")
)


def as_created(pod: Fields, job: Job, context: JobContext) -> Job:
    """The Pod as it is stored, with a fault noted for each reason to refuse it. `job` has its defaults."""
    [group], spec = job.gang.groups, pod.child("spec")
    with noted_as(API_SERVER, pod):
        shape = _with_runtime_class(spec, group.pod, context)
        _check_priority(spec, context)
        if limit_range := context.limit_range_of(job.namespace):
            pod.report(limit_range.refusals(shape.resources))
    own = shape.tolerations
    added = (
        default
        for default in _DEFAULT_TOLERATIONS
        if not any(each.key in ("", default.key) and each.effect in ("", "NoExecute") for each in own)
    )
    shape = attrs.evolve(shape, tolerations=(*own, *added))
    gaps = tuple(
        attrs.evolve(gap, owner=job.name) if gap.kind == "runtime-class-absent" else gap for gap in job.gaps
    )
    return attrs.evolve(job, gang=Gang([attrs.evolve(group, pod=shape)]), violations=(), gaps=gaps)


def _with_runtime_class(spec: Fields, shape: PodShape, context: JobContext) -> PodShape:
    name, written = spec.text("runtimeClassName", ""), spec.resource_map("overhead")
    runtime = context.runtime_classes.get(name)
    if name and runtime is None:
        if context.complete.has("RuntimeClass"):
            spec.fault("runtimeClassName", "invalid", f"there is no RuntimeClass {shown(name)}")
        return shape
    if written and (runtime is None or written != runtime.resources.overhead):
        spec.fault("overhead", "invalid", "only a RuntimeClass with the same overhead can set this")
    if runtime is None:
        return shape
    for key, value in runtime.node_selector.items():
        if shape.node_selector.get(key, value) != value:
            cause = f"conflicts with RuntimeClass {name}, which selects {shown(value)}"
            spec.fault(f"nodeSelector[{key}]", "invalid", cause)
    return attrs.evolve(
        shape,
        node_selector={**shape.node_selector, **runtime.node_selector},
        tolerations=(*shape.tolerations, *runtime.tolerations),
    )


def _check_priority(spec: Fields, context: JobContext) -> None:
    default = context.default_priority_class
    name = spec.text("priorityClassName", "") or (default.name if default else "")
    value = context.priority_of("PriorityClass", name) if name else 0
    if value is None:
        if context.complete.has("PriorityClass"):
            spec.fault("priorityClassName", "invalid", f"there is no PriorityClass {shown(name)}")
    elif spec.integer("priority", value) != value:
        spec.fault("priority", "invalid", f"only a PriorityClass can set this, and it gives {value}")
