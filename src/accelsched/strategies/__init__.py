"""Hypothesis strategies for the public values. This needs the `hypothesis` extra."""

from accelsched.strategies._clusters import clusters
from accelsched.strategies._cohorts import cohort_trees
from accelsched.strategies._gang import gangs, node_trees, pod_shapes
from accelsched.strategies._partitions import catalogs, slurm_jobs
from accelsched.strategies._resources import containers, pod_resources, quantities, resource_maps
from accelsched.strategies._tpu import tpu_slices, worker_groups
from accelsched.strategies._workloads import traces, workloads

__all__ = [
    "catalogs",
    "clusters",
    "cohort_trees",
    "containers",
    "gangs",
    "node_trees",
    "pod_resources",
    "pod_shapes",
    "quantities",
    "resource_maps",
    "slurm_jobs",
    "tpu_slices",
    "traces",
    "worker_groups",
    "workloads",
]
