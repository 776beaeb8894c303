"""Kubernetes-shaped mappings, as loaded from YAML or JSON, read into the library's values."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.manifests._documents import Document
from accelsched.manifests._inventory.found import FoundJob, Inventory, JobUpdate
from accelsched.manifests._inventory.read import read, read_cluster
from accelsched.manifests._jobs import Job, read_job
from accelsched.manifests._kueue.context import PriorityClassRef
from accelsched.manifests._kueue.nodes import read_nodes
from accelsched.manifests._pods.templates import read_pod_resources

if TYPE_CHECKING:
    from accelsched.manifests._flyte import read_flyte
    from accelsched.manifests._gangs.job import read_gang
    from accelsched.manifests._gangs.plan import GangPlan, PodSettings
    from accelsched.manifests._gangs.pod_groups import for_coscheduling, for_volcano
    from accelsched.manifests._gangs.spark_submit import read_spark_submit
    from accelsched.manifests._gangs.yunikorn import for_yunikorn
    from accelsched.manifests._gangs.yunikorn_check import check_task_groups
    from accelsched.manifests._gangs.yunikorn_json import read_task_groups
    from accelsched.manifests._inventory.changed import read_changed
    from accelsched.manifests._queues.check import check_queue
    from accelsched.manifests._tpu.lws import lws_pods
    from accelsched.manifests._tpu.lws_pod import (
        leader_tpu_annotations,
        requested_tpus,
        tpu_env,
        with_tpu_env,
    )
    from accelsched.manifests._tpu.report import SliceUse, TpuPod, TpuReport
    from accelsched.manifests._tpu_jobs import check_tpus
    from accelsched.manifests._tpu_starters import tpu_manifests
    from accelsched.manifests._traces.csv_trace import read_csv_trace
    from accelsched.manifests._traces.dump_trace import read_dump_trace
    from accelsched.manifests._traces.trace import Trace
else:
    __getattr__, __dir__ = on_demand(
        __name__,
        "_traces.trace",
        "_traces.csv_trace",
        "_traces.dump_trace",
        "_inventory.changed",
        "_tpu.lws_pod",
        "_tpu.lws",
        "_tpu.report",
        "_tpu_jobs",
        "_gangs.job",
        "_gangs.plan",
        "_gangs.yunikorn_json",
        "_gangs.yunikorn",
        "_gangs.yunikorn_check",
        "_gangs.pod_groups",
        "_gangs.spark_submit",
        "_queues.check",
        "_tpu_starters",
        "_flyte",
    )

__all__ = [
    "Document",
    "FoundJob",
    "GangPlan",
    "Inventory",
    "Job",
    "JobUpdate",
    "PodSettings",
    "PriorityClassRef",
    "SliceUse",
    "TpuPod",
    "TpuReport",
    "Trace",
    "check_queue",
    "check_task_groups",
    "check_tpus",
    "for_coscheduling",
    "for_volcano",
    "for_yunikorn",
    "leader_tpu_annotations",
    "lws_pods",
    "read",
    "read_changed",
    "read_cluster",
    "read_csv_trace",
    "read_dump_trace",
    "read_flyte",
    "read_gang",
    "read_job",
    "read_nodes",
    "read_pod_resources",
    "read_spark_submit",
    "read_task_groups",
    "requested_tpus",
    "tpu_env",
    "tpu_manifests",
    "with_tpu_env",
]
