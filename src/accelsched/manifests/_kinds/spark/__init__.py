"""spark-operator's SparkApplication."""

from accelsched.manifests._kinds.record import (
    JobKind,
    OperatorGangs,
    PatchPaths,
    Progress,
    TpuHosts,
    is_suspended,
)
from accelsched.manifests._kinds.spark.charged import charged_shape
from accelsched.manifests._kinds.spark.real import annotation_path, real_shape
from accelsched.manifests._reading.fields import Fields


def _progress(application: Fields) -> Progress:
    state = application.child("status").child("applicationState").text("state", "")
    ended = state in ("COMPLETED", "FAILED", "SUBMISSION_FAILED")
    return Progress(ended, bool(state) and not is_suspended(application.child("spec")))


SPARK_APPLICATION = JobKind(
    version="sparkoperator.k8s.io/v1beta2",
    name="SparkApplication",
    framework="sparkoperator.k8s.io/sparkapplication",
    charged=charged_shape,
    real=real_shape,
    start_order=lambda job, roles: {roles[1].name: 0},  # The driver makes the executors.
    progress=_progress,
    checks=("slice-size",),
    workload_per_replica=False,
    child_label=None,
    patch_paths=PatchPaths(marks=(), scheduler=()),
    operator_gangs=OperatorGangs(
        ("spec", "batchScheduler"), ("spec", "batchSchedulerOptions"), "spark-", annotation_path
    ),
    tpu_hosts=TpuHosts("whole-slices"),
)
