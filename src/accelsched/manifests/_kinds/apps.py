"""Deployment, ReplicaSet and StatefulSet, which keep some pods running without end."""

import re
from collections.abc import Iterator, Sequence

import attrs

from accelsched._checks import is_dns_label, is_dns_subdomain, shown
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.pod import loose_pods, pods_of, serving_refusals, strongest_topology
from accelsched.manifests._kinds.record import JobShape, Role
from accelsched.manifests._pods.spec import read_selector
from accelsched.manifests._reading.applied import differs
from accelsched.manifests._reading.common_fields import (
    API_SERVER,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WEBHOOK,
    label,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

_SPEC = keys("replicas template selector strategy paused podManagementPolicy")
_PERCENT = re.compile(r"([0-9]{1,9})%")
_TEMPLATE = ("spec", "template")


def _spec(job: Fields) -> Fields:
    return required_child(job, "spec").no_typos(_SPEC)


def _replicated_shape(job: Fields) -> JobShape:
    spec = _spec(job)
    role = Role("main", 1, required_child(spec, "template"))
    return JobShape((role,), replicas=read_count(spec, "replicas"), at_creation=tuple(_at_creation(spec)))


def _at_creation(spec: Fields) -> Iterator[Fault]:
    template, selector = spec.child("template"), read_selector(spec.child("selector"))
    if template.child("spec").text("restartPolicy", "") not in ("", "Always"):
        cause = "must be Always, or left out, in pods that are kept running"
        yield Fault(API_SERVER, cause, "spec.template.spec.restartPolicy")
    if selector and not selector.matches(template.child("metadata").string_map("labels")):
        yield Fault(API_SERVER, "do not match spec.selector", "spec.template.metadata.labels")


def _deployment_pods(deployment: Fields, queue: str | None) -> record.Children | None:
    """Kueue copies a Deployment's queue and priority class to its pods, and queues each pod alone."""
    spec = _spec(deployment) if queue is not None else deployment.child("spec")
    count = 0 if spec.boolean("paused", False) else read_count(spec, "replicas")
    if queue is None:
        return loose_pods(deployment, spec, count)
    labels = {QUEUE_LABEL: queue, PRIORITY_LABEL: label(deployment, PRIORITY_LABEL)}
    return pods_of(
        deployment, spec, count, {key: value for key, value in labels.items() if value}, "deployment"
    )


def _replica_set_pods(replica_set: Fields, queue: str | None) -> record.Children:
    spec = _spec(replica_set)
    return pods_of(replica_set, spec, read_count(spec, "replicas"))


def _rollout(deployment: Fields) -> record.Rollout:
    spec = deployment.child("spec")
    strategy, replicas = spec.child("strategy"), read_count(spec, "replicas")
    if strategy.choice("type", ("RollingUpdate", "Recreate"), None) == "Recreate":
        return record.Rollout(surge=0, unavailable=replicas)
    limits = strategy.child("rollingUpdate")
    surge = _pods_or_percent(limits, "maxSurge", replicas, rounding=99)
    unavailable = _pods_or_percent(limits, "maxUnavailable", replicas, rounding=0)
    return record.Rollout(surge, unavailable if surge or unavailable else 1)


def _pods_or_percent(limits: Fields, key: str, replicas: int, *, rounding: int) -> int:
    value = limits.data.get(key)
    if value is not None and not isinstance(value, str):
        return read_count(limits, key)
    percent = _PERCENT.fullmatch("25%" if value is None else value)
    if percent is None:
        limits.fault(key, "invalid", f"{shown(value)} is neither a whole number nor a percentage")
    return (int(percent[1]) * replicas + rounding) // 100 if percent else 0


def _deployment_update(old: Fields, new: Fields) -> record.Update:
    relabelled = any(label(old, key) != label(new, key) for key in (QUEUE_LABEL, PRIORITY_LABEL))
    is_new = (relabelled or differs(old, new, _TEMPLATE)) and not new.child("spec").boolean("paused", False)
    return record.Update(tuple(serving_refusals(old, new)), rollout=_rollout(new) if is_new else None)


def _progress(job: Fields) -> record.Progress:
    return record.Progress(False, job.child("status").integer("readyReplicas", 0) > 0)


def _stateful_shape(job: Fields) -> JobShape:
    spec = _spec(job)
    count = read_count(spec, "replicas")
    template, traps = required_child(spec, "template"), []
    if strongest_topology(template) is not template:
        message = "its topology annotations are invalid, so its Workload gets quota and its pods are refused"
        fix = (
            "keep one of required, preferred and unconstrained, and give a slice both its level and its size"
        )
        traps.append(
            record.Trap("admitted-but-suspended", "spec.template.metadata.annotations", message, fix)
        )
    size = record.Size((*spec.steps, "replicas"))
    role = Role(
        "main", count, strongest_topology(template), index_label="apps.kubernetes.io/pod-index", size=size
    )
    faults, name = list(_at_creation(spec)), job.child("metadata").text("name", "")
    if is_dns_subdomain(name) and not is_dns_label(name):
        cause = "a StatefulSet's name has at most 63 characters, and no dot"
        faults.append(Fault(API_SERVER, cause, "metadata.name"))
    return JobShape((role,), replicas=min(count, 1), at_creation=tuple(faults), traps=tuple(traps))


def _starts_in_order(job: Fields) -> bool:
    return job.child("spec").text("podManagementPolicy", "") != "Parallel"


def _stateful_pods(job: Fields, queue: str | None) -> record.Children | None:
    """With no queue of its own, its pods may name one. In order, each exists only once the last is ready."""
    if queue is not None:
        return None
    count = read_count(spec := job.child("spec"), "replicas")
    return loose_pods(job, spec, min(count, 1) if _starts_in_order(job) else count)


def _stateful_start_order(job: Fields, roles: Sequence[Role]) -> dict[str, int]:
    return {role.name: 1 for role in roles if _starts_in_order(job)}


def _stateful_update(old: Fields, new: Fields) -> record.Update:
    refusals = list(serving_refusals(old, new, _TEMPLATE))
    before, after = (read_count(each.child("spec"), "replicas") for each in (old, new))
    if before != after and before and after:
        cause = f"Kueue lets a StatefulSet be scaled only to or from 0, not from {before} to {after}"
        refusals.append(Fault(WEBHOOK, cause, "spec.replicas"))
    return record.Update(tuple(refusals), keeps_workload=True)


DEPLOYMENT = record.JobKind(
    version="apps/v1",
    name="Deployment",
    framework="deployment",
    charged=lambda deployment: _replicated_shape(deployment)._replace(rollout=_rollout(deployment)),
    real=_replicated_shape,
    queued_as=_deployment_pods,
    start_order=record.all_at_once,
    progress=_progress,
    update=_deployment_update,
    checks=("built-in", "not-elastic"),
    workload_per_replica=True,
    child_label=None,
    is_general=True,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("unnumbered"),
)
REPLICA_SET = attrs.evolve(
    DEPLOYMENT,
    name="ReplicaSet",
    framework=None,
    charged=_replicated_shape,
    queued_as=_replica_set_pods,
    update=record.any_update,
)
STATEFUL_SET = attrs.evolve(
    DEPLOYMENT,
    name="StatefulSet",
    framework="statefulset",
    charged=_stateful_shape,
    real=_stateful_shape,
    queued_as=_stateful_pods,
    start_order=_stateful_start_order,
    update=_stateful_update,
    checks=(*DEPLOYMENT.checks, "any-namespace"),
    workload_per_replica=False,
    tpu_hosts=record.TpuHosts("whole-slices"),
)
