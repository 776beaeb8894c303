"""Kubernetes' own Job, and the CronJob that makes one for each run."""

from collections.abc import Iterator

import attrs

from accelsched._checks import is_dns_label, is_dns_subdomain, shown
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.pod import loose_pods
from accelsched.manifests._reading import common_fields
from accelsched.manifests._reading.applied import differs
from accelsched.manifests._reading.common_fields import API_SERVER, BOOLEANS, QUEUE_LABEL, WEBHOOK, descend
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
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
    return record.JobShape(
        (role,), refusals=refusals if cause else (), at_creation=tuple(_at_creation(job, spec))
    )


def _at_creation(job: Fields, spec: Fields) -> Iterator[Fault]:
    name = job.child("metadata").text("name", "")
    if len(name) > 63:
        yield Fault(API_SERVER, "a Job's name has at most 63 characters", "metadata.name")
    if descend(spec, ("template", "spec")).text("restartPolicy", "") not in ("Never", "OnFailure"):
        cause = "must be Never or OnFailure; a Job has no default for it"
        yield Fault(API_SERVER, cause, "spec.template.spec.restartPolicy")
    template = spec.child("template")
    for key in (f"{common_fields.KUEUE}podset-{mode}-topology" for mode in ("required", "preferred")):
        if record.is_elastic(job) and common_fields.annotation(template, key) is not None:
            cause = "an elastic Job can have only an unconstrained topology"
            yield Fault(WEBHOOK, cause, f"spec.template.metadata.annotations[{key}]")
    is_indexed = spec.text("completionMode", "") == "Indexed"
    if is_indexed and spec.has("parallelism") and not spec.has("completions"):
        yield Fault(API_SERVER, "is required in an Indexed Job", "spec.completions")
    last_host = f"{name}-{max(spec.integer('completions', 1) - 1, 0)}"
    if is_indexed and is_dns_subdomain(name) and len(name) <= 63 and not is_dns_label(last_host):
        cause = f"an Indexed Job's pod gets the host name {shown(last_host)}, which is too long or has a dot"
        yield Fault(API_SERVER, cause, "metadata.name")
    if spec.child("selector").data and not spec.boolean("manualSelector", False):
        yield Fault(API_SERVER, "can be given only with manualSelector: true", "spec.selector")
    text, path = (
        common_fields.annotation(job, _COMPLETIONS_EQUAL),
        f"metadata.annotations[{_COMPLETIONS_EQUAL}]",
    )
    if text is not None and text not in BOOLEANS:
        yield Fault(WEBHOOK, f"{shown(text)} is not true or false", path)
    elif (
        text
        and BOOLEANS[text]
        and not (is_indexed and spec.integer("completions", 1) == spec.integer("parallelism", 1))
    ):
        yield Fault(WEBHOOK, "needs an Indexed Job whose completions equal its parallelism", path)


def _queued_as(job: Fields, queue: str | None) -> record.Children | None:
    """The API server gives a Job with no labels those of its template. Else only its pods have them."""
    spec, metadata = job.child("spec"), job.child("metadata")
    inherited = descend(spec, ("template", "metadata")).string_map("labels")
    if not metadata.mapping("labels") and any(key.startswith(common_fields.KUEUE) for key in inherited):
        return record.Children(
            job.replacing({**job.data, "metadata": {**metadata.data, "labels": inherited}}), 1
        )
    if queue is not None or QUEUE_LABEL not in inherited or record.is_suspended(spec):
        return None
    return loose_pods(job, spec, pods_at_once(spec))


def _update(old: Fields, new: Fields) -> record.Update:
    fault = Fault(
        API_SERVER, "a Job of this name exists, and its template cannot be changed", "spec.template"
    )
    refusals = [fault] if differs(old, new, ("spec", "template", "spec")) else []
    after = new.child("spec")
    is_fixed = after.text("completionMode", "") != "Indexed" or after.integer(
        "completions", 1
    ) != after.integer("parallelism", 1)
    if is_fixed and after.has("completions") and differs(old, new, ("spec", "completions")):
        cause = "can change only in an Indexed Job, and together with an equal parallelism"
        refusals.append(Fault(API_SERVER, cause, "spec.completions"))
    least = common_fields.annotation(old, _MIN_PARALLELISM)
    if (
        least is not None
        and not record.is_suspended(old.child("spec"))
        and differs(old, new, ("spec", "parallelism"))
    ):
        cause = f"cannot change while a Job with {_MIN_PARALLELISM} runs"
        refusals.append(Fault(WEBHOOK, cause, "spec.parallelism"))
    # Kueue itself may have cut the parallelism to this value, so it checks the value only if that changes.
    is_same = common_fields.annotation(new, _MIN_PARALLELISM) == least
    return record.Update(tuple(refusals), unchecked=("bad-min-parallelism",) if is_same else ())


def _next_run(cron_job: Fields, queue: str | None = None) -> record.Children:
    """The Job of a CronJob's next run, which has the labels and annotations of `jobTemplate` alone."""
    template = common_fields.required_child(
        common_fields.required_child(cron_job, "spec").no_typos(keys("jobTemplate schedule suspend")),
        "jobTemplate",
    )
    own = cron_job.child("metadata")
    metadata = {
        **template.child("metadata").data,
        "name": f"{own.text('name', 'run')}-00000000",
        "namespace": own.text("namespace", None),
    }
    job = {**template.data, "apiVersion": JOB.version, "kind": JOB.name, "metadata": metadata}
    return record.Children(template.replacing(job), 1)


def _cron_shape(cron_job: Fields) -> record.JobShape:
    shape = _shape(_next_run(cron_job).manifest)
    if len(cron_job.child("metadata").text("name", "")) <= 52:
        return shape
    fault = Fault(API_SERVER, "a CronJob's name has at most 52 characters", "metadata.name")
    return shape._replace(at_creation=(fault,))


JOB = record.JobKind(
    version="batch/v1",
    name="Job",
    framework="batch/job",
    charged=_shape,
    real=_shape,
    queued_as=_queued_as,
    update=_update,
    start_order=record.all_at_once,
    progress=lambda job: record.by_conditions(job.child("status"), "Complete", job.child("spec")),
    checks=("built-in", "slice-size", "max-exec-time", "topology"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("indexed-job"),
)
CRON_JOB = attrs.evolve(
    JOB,
    name="CronJob",
    is_general=True,
    framework=None,
    charged=_cron_shape,
    real=_cron_shape,
    queued_as=_next_run,
    update=record.any_update,
    progress=lambda cron_job: record.Progress(ended=False, running=False),
    tpu_hosts=record.TpuHosts("indexed-job", ("spec", "jobTemplate", "spec")),
)
