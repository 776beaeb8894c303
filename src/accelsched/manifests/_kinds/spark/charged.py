"""A SparkApplication as Kueue charges it, which is less than its pods request.

Kueue builds the pod sets from a few of each role's fields. It does not look at `cores`, at any memory
overhead, at `sparkConf`, at `spec.nodeSelector` or at a template's spec.
"""

import re
from collections.abc import Iterator

import attrs

from accelsched._checks import MAX_COUNT
from accelsched.errors import Fault
from accelsched.gang import PodShape
from accelsched.gang._internal import INSTANCES
from accelsched.manifests._kinds.record import JobShape, Role, is_elastic
from accelsched.manifests._kinds.spark.fields import (
    added,
    checked_spec,
    is_cluster_mode,
    is_dynamic,
    read_gpu,
)
from accelsched.manifests._pods.spec import Pod, read_affinity, read_resources, read_tolerations
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import Container, Quantity

_JVM_SUFFIX = re.compile(r"([kmgtp])b?\Z", re.IGNORECASE | re.ASCII)
_ASSUMPTIONS = (
    "Kueue's SparkApplicationIntegration feature gate, which is off by default, is assumed to be on",
    "Kueue charges a SparkApplication less than its pods request: "
    "it leaves out cores, memory overhead, sparkConf and pod templates",
)


def charged_shape(application: Fields) -> JobShape:
    """The driver and the executors, after the operator's webhook has filled in its defaults."""
    spec = checked_spec(application)
    by_default = not (spec.string_map("sparkConf").get(INSTANCES) or is_dynamic(spec))
    count = spec.child("executor").integer("instances", int(by_default))
    return JobShape(
        (_role(spec, "driver", 1), _role(spec, "executor", min(max(count, 0), MAX_COUNT))),
        refusals=tuple(_refusals(application, spec)),
        assumptions=_ASSUMPTIONS,
    )


def _refusals(application: Fields, spec: Fields) -> Iterator[Fault]:
    if not is_cluster_mode(spec):
        yield Fault("spark-client-mode", "Kueue takes only cluster mode", "spec.mode")
    if is_dynamic(spec) and not is_elastic(application):
        cause = "Kueue allows dynamic allocation only in an elastic job"
        yield Fault("spark-dynamic-allocation", cause, "spec.dynamicAllocation.enabled")


def _role(spec: Fields, name: str, count: int) -> Role:
    role = spec.child(name)
    inherited = role.child("template").child("metadata").string_map("annotations")
    metadata = {"annotations": {**inherited, **role.string_map("annotations")}}
    template = Fields(spec.reading, {"metadata": metadata}, spec, name)
    return Role(name, count, template, pod=_pod(spec, role, name))


def _pod(spec: Fields, role: Fields, name: str) -> Pod:
    heap = None if f"spark.{name}.memory" in spec.string_map("sparkConf") else "1g"
    requests = _amounts(cpu=role.quantity("coreRequest", None), memory=_memory(role, "memory", heap))
    limits = _amounts(cpu=role.quantity("coreLimit", None), memory=_memory(role, "memoryLimit", None))
    own = role.build(Container, requests, limits | read_gpu(role)) or Container()
    rest = read_resources(
        role.reading.open({}),
        added((), role.children("sidecars")),
        added((), role.children("initContainers")),
    )
    shape = PodShape(
        attrs.evolve(rest, containers=(own, *rest.containers)),
        node_selector=role.string_map("nodeSelector"),
        affinity=read_affinity(role.child("affinity")),
        tolerations=read_tolerations(role),
    )
    return Pod(shape, priority_class=role.text("priorityClassName", ""))


def _amounts(**given: Quantity | None) -> dict[str, Quantity]:
    return {name: amount for name, amount in given.items() if amount is not None}


def _memory(role: Fields, key: str, default: str | None) -> Quantity | None:
    """Kueue swaps a JVM suffix for Kubernetes' own, and so takes `1.5g` and `2Gi`, which Spark refuses."""
    text = role.text(key, default)
    if text is None:
        return None
    swapped = _JVM_SUFFIX.sub(lambda match: f"{match[1].upper()}i", text.strip())
    return role.build(Quantity.parse, swapped, renames={"": key})
