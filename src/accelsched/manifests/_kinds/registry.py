"""Every kind of job that is read. A new kind is one file beside this one, and one line here."""

from collections.abc import Mapping
from typing import Literal

from accelsched._checks import shown, suggestion
from accelsched.manifests._kinds import (
    apps,
    appwrapper,
    job,
    jobset,
    kubeflow,
    lws,
    pod,
    ray,
    spark,
    trainjob,
)
from accelsched.manifests._kinds.record import JobKind
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import METADATA, TOP_LEVEL

_KINDS = (
    job.JOB,
    job.CRON_JOB,
    pod.POD,
    apps.DEPLOYMENT,
    apps.REPLICA_SET,
    apps.STATEFUL_SET,
    jobset.JOBSET,
    lws.LEADER_WORKER_SET,
    kubeflow.PYTORCH_JOB,
    kubeflow.MPI_JOB,
    *kubeflow.OTHERS,
    trainjob.TRAIN_JOB,
    appwrapper.APP_WRAPPER,
    ray.RAY_CLUSTER,
    ray.RAY_JOB,
    ray.RAY_SERVICE,
    spark.SPARK_APPLICATION,
    spark.SCHEDULED_SPARK_APPLICATION,
)
JOB_KINDS: Mapping[tuple[str, str], JobKind] = {(each.version, each.name): each for each in _KINDS}
"""The record for each `apiVersion` and `kind`."""
KINDS_BY_NAME: Mapping[str, JobKind] = {each.name: each for each in _KINDS}


def read_kind(manifest: Fields) -> JobKind | None:
    """The record for a job's kind. If there is none, a fault is noted."""
    version, name = manifest.require("apiVersion", "kind").text("apiVersion", ""), manifest.text("kind", "")
    if kind := JOB_KINDS.get((version, name)):
        manifest.no_typos(TOP_LEVEL).child("metadata").no_typos(METADATA)
    elif name in KINDS_BY_NAME:
        manifest.fault(
            "apiVersion", "not-supported", f"a {name} is read only as {KINDS_BY_NAME[name].version}"
        )
    elif manifest:
        cause = f"{shown(name)} is not one of {', '.join(KINDS_BY_NAME)}{suggestion(name, KINDS_BY_NAME)}"
        manifest.fault("kind", "not-supported", cause)
    return kind


def observed_state(manifest: Fields) -> Literal["finished", "running"] | None:
    """`finished` or `running`, if the status of a job of a known kind says so."""
    if not manifest.child("status").data:
        return None
    ended, running = KINDS_BY_NAME[manifest.text("kind", "")].progress(manifest)
    return "finished" if ended else "running" if running else None
