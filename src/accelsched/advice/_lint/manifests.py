"""Lint: what only a job's own manifest shows."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref
from accelsched.advice._lint.memory import check_pod_units, has_tiny_amounts
from accelsched.errors import InvalidInputError
from accelsched.findings import CODES, Finding
from accelsched.manifests import FoundJob, Inventory, check_task_groups
from accelsched.manifests._internal import (
    TASK_GROUPS,
    JobContext,
    Object,
    Objects,
    PodDefaults,
    check_object,
    mappings,
    named_priority_class,
    near_misses,
    top_level,
    uses_tpus,
)


def pending(inputs: LintInput, inventory: Inventory) -> dict[Ref, quota.Workload]:
    """The workload of each job that holds no quota yet. A job with replicas is listed once."""
    found, running = {}, inputs.cluster.running
    for job in inventory.jobs:
        if job.workload and job.state in ("new", "waiting", "held") and job.workload.key not in running:
            ref = Ref(job.kind, job.replica_of or job.key)
            found[ref if ref in inputs.objects else Ref("Workload", job.workload.key)] = job.workload
    return found


def check_manifests(
    inputs: LintInput, inventory: Inventory, objects: Objects, context: JobContext
) -> Iterator[Finding]:
    """Check the jobs that have not started, whether Kueue manages them or not."""
    jobs = {(job.kind, job.replica_of or job.key): job for job in inventory.jobs}
    # A pod group that gets no Workload is reported at its first pod.
    jobs |= {
        (job.kind, job.aliases[0]): job for job in inventory.jobs if job.state == "refused" and job.aliases
    }
    defaults = PodDefaults(objects)
    for each in defaults.all:
        yield from check_pod_units(inputs, Ref.to(each), _mappings(each))
    for each in top_level(objects.others):
        ref = Ref.to(each)
        job = jobs.get(ref)
        if job and job.state in ("running", "finished"):
            continue
        if source := inventory._sources.jobs.get(ref):
            yield from (inputs.place(ref, found) for found in source.findings if CODES[found.code] != "tpu")
        elif each.is_job and not job:
            yield from (inputs.place(ref, found) for found in near_misses(each.manifest, (), is_queued=False))
        if uses_tpus(each):
            yield from (inputs.place(ref, found) for found in check_object(each).findings)
        mappings = list(_mappings(each)) if job or each.is_job else []
        yield from check_pod_units(inputs, ref, mappings)
        if each.is_job and _has_task_groups(each, mappings):
            yield from (inputs.place(ref, found) for found in _task_groups(each, defaults))
        if job and each.is_job:
            yield from _rejections(inputs, each, job, context)


def note_unchecked(inputs: LintInput, inventory: Inventory) -> None:
    """Say what in the input was not judged."""
    unknown = [f"{job.kind}/{job.key}" for job in inventory.jobs if job.state == "unknown"]
    inputs.assume("These jobs were not checked against their queues (`accelsched explain` says why)", unknown)
    kinds = [kind for kind in inventory.passed_over if kind != "Node"]
    inputs.assume("Objects of these kinds were not checked, other than for a use of TPUs", kinds)


def check_workloads(inputs: LintInput, workloads: Mapping[Ref, quota.Workload]) -> Iterator[Finding]:
    """Check the Workloads that have no job in the input."""
    is_suspect = functools.cache(has_tiny_amounts)
    for ref, workload in workloads.items():
        if ref.kind == "Workload" and is_suspect(workload.gang):
            yield from check_pod_units(inputs, ref, _mappings(inputs.objects[ref]))


def _mappings(each: Object) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    return mappings(each.manifest.data.get("spec"), "spec")


def _has_task_groups(each: Object, mappings: list[tuple[str, Mapping[Any, Any]]]) -> bool:
    """Whether the job has YuniKorn's annotation anywhere. In sparkConf, the key comes after a prefix."""
    marks = [each.metadata.mapping("annotations")]
    marks += (found for path, found in mappings if path.endswith((".annotations", ".sparkConf")))
    return any(str(key).endswith(TASK_GROUPS) for found in marks for key in found)


def _task_groups(each: Object, defaults: PodDefaults) -> tuple[Finding, ...]:
    try:
        return defaults.apply(check_task_groups, each, namespace=each.namespace) or ()
    except InvalidInputError as error:
        each.manifest.reading.faults += error.faults
        return ()


def _rejections(inputs: LintInput, each: Object, job: FoundJob, context: JobContext) -> Iterator[Finding]:
    """Why the job never reaches a queue. A missing priority class has a finding of its own."""
    if job.workload and any(gap.kind == "priority-class-absent" for gap in job.workload.gaps):
        yield from _priority_class(inputs, each, context)
    for reason in job.reasons:
        if not isinstance(reason, quota.Rejection):
            continue
        if reason.code == "priority-class-not-found" and (found := [*_priority_class(inputs, each, context)]):
            yield from found
        else:
            code = "no-workload" if reason.by == "no-workload" else "refused"
            message = str(attrs.evolve(reason, path=""))
            yield inputs.find(code, "error", Ref.to(each), reason.path, message, "correct this field")


def _priority_class(inputs: LintInput, each: Object, context: JobContext) -> Iterator[Finding]:
    if named := named_priority_class(each.manifest):
        (kind, name), path = attrs.astuple(named[0]), named[1]
        if context.priority_of(kind, name) is None:
            known, so = context.class_names(kind), "Kueue makes no Workload for the job"
            yield inputs.missing("missing-priority-class", Ref.to(each), path, Ref(kind, name), known, so)
