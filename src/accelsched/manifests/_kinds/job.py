"""Kubernetes' own Job."""

from accelsched._checks import shown
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._reading import common_fields
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
MAKES_JOBS = ("CronJob",)
"""The kinds whose children are jobs of their own."""
_MIN_PARALLELISM = f"{common_fields.KUEUE}job-min-parallelism"
_COMPLETIONS_EQUAL = f"{common_fields.KUEUE}job-completions-equal-parallelism"
_JOB_SPEC = keys(
    "parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit "
    "backoffLimitPerIndex maxFailedIndexes selector manualSelector template ttlSecondsAfterFinished "
    "completionMode suspend podReplacementPolicy managedBy"
)


def pods_at_once(spec: Fields) -> int:
    """How many pods a Job's spec runs at a time."""
    parallelism = common_fields.read_count(spec.only(_JOB_SPEC), "parallelism")
    return min(parallelism, common_fields.read_count(spec, "completions", parallelism))


def parallelism_of(spec: Fields, *, in_step: bool) -> record.Size:
    """The size of a Job's spec. If `in_step`, its pods run together, and `completions` is cut too."""
    follows = in_step and spec.data.get("completions") == spec.data.get("parallelism")
    return record.Size(
        (*spec.steps, "parallelism"), bounded=record.given_counts(spec, "completions") if follows else ()
    )


def _shape(job: Fields) -> record.JobShape:
    """One role, which may shrink to the job's least parallelism."""
    spec = common_fields.required_child(job, "spec")
    count = pods_at_once(spec)
    text = common_fields.annotation(job, _MIN_PARALLELISM)
    least, cause = common_fields.parse_integer(text or ""), ""
    if text is not None and (least is None or not 0 < least < count):
        least, cause = None, f"{shown(text)} must be a whole number above 0 and below the pod count, {count}"
    elif text is not None and record.is_elastic(job):
        cause = "an elastic job cannot also be admitted in part"
    refusals = (Fault("bad-min-parallelism", cause, f"metadata.annotations[{_MIN_PARALLELISM}]"),)
    is_tied = common_fields.annotation(job, _COMPLETIONS_EQUAL) is not None
    size = parallelism_of(spec, in_step=is_tied or spec.data.get("completionMode") == "Indexed")
    if text is not None:
        size = size._replace(removed=((*job.steps, "metadata", "annotations", _MIN_PARALLELISM),))
    template = common_fields.required_child(spec, "template")
    role = record.Role("main", count, template, least, COMPLETION_INDEX, size=size)
    return record.JobShape((role,), refusals=refusals if cause else ())


JOB = record.JobKind(
    version="batch/v1",
    name="Job",
    framework="batch/job",
    charged=_shape,
    real=_shape,
    start_order=record.all_at_once,
    progress=lambda job: record.by_conditions(job.child("status"), "Complete", job.child("spec")),
    checks=("slice-size",),
    workload_per_replica=False,
    child_label=None,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("indexed-job"),
)
