"""Kubernetes-shaped mappings, as loaded from YAML or JSON, read into the library's values."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.manifests._cluster import read_cluster
from accelsched.manifests._context import PriorityClassRef
from accelsched.manifests._documents import Document
from accelsched.manifests._found import FoundJob, Inventory
from accelsched.manifests._inventory import read
from accelsched.manifests._jobs import Job, read_job
from accelsched.manifests._nodes import read_nodes
from accelsched.manifests._templates import read_pod_resources

if TYPE_CHECKING:
    from accelsched.manifests._changed import read_changed
    from accelsched.manifests._csv_trace import read_csv_trace
    from accelsched.manifests._dump_trace import read_dump_trace
    from accelsched.manifests._gangs._coscheduling import for_coscheduling
    from accelsched.manifests._gangs._job import read_gang
    from accelsched.manifests._gangs._plan import GangPlan, PodSettings
    from accelsched.manifests._gangs._volcano import for_volcano
    from accelsched.manifests._gangs._yunikorn import for_yunikorn
    from accelsched.manifests._gangs._yunikorn_check import check_task_groups
    from accelsched.manifests._gangs._yunikorn_json import read_task_groups
    from accelsched.manifests._tpu._check import check_tpus
    from accelsched.manifests._tpu._lws import lws_pods
    from accelsched.manifests._tpu._lws_pod import (
        leader_tpu_annotations,
        requested_tpus,
        tpu_env,
        with_tpu_env,
    )
    from accelsched.manifests._tpu._report import SliceUse, TpuPod, TpuReport
    from accelsched.manifests._trace import Trace
else:
    __getattr__, __dir__ = on_demand(
        __name__,
        "_trace",
        "_csv_trace",
        "_dump_trace",
        "_changed",
        "_tpu._lws_pod",
        "_tpu._lws",
        "_tpu._report",
        "_tpu._check",
        "_gangs._job",
        "_gangs._plan",
        "_gangs._yunikorn_json",
        "_gangs._yunikorn",
        "_gangs._yunikorn_check",
        "_gangs._volcano",
        "_gangs._coscheduling",
    )

__all__ = [
    "Document",
    "FoundJob",
    "GangPlan",
    "Inventory",
    "Job",
    "PodSettings",
    "PriorityClassRef",
    "SliceUse",
    "TpuPod",
    "TpuReport",
    "Trace",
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
    "read_gang",
    "read_job",
    "read_nodes",
    "read_pod_resources",
    "read_task_groups",
    "requested_tpus",
    "tpu_env",
    "with_tpu_env",
]
