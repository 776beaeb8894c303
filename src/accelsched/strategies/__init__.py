"""Hypothesis strategies for the public values. This needs the `hypothesis` extra."""

from collections.abc import Callable, Mapping
from typing import Any

from hypothesis import strategies as st

from accelsched import gang, partitions, quota, resources, tpu
from accelsched.strategies._gang import gangs, node_trees, pod_shapes, tpu_slices, worker_groups
from accelsched.strategies._partitions import catalogs, sbatch_options, slurm_jobs, slurm_sites
from accelsched.strategies._quota import clusters, cohort_trees, traces, workloads
from accelsched.strategies._resources import containers, pod_resources, quantities, resource_maps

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
    "sbatch_options",
    "slurm_jobs",
    "slurm_sites",
    "tpu_slices",
    "traces",
    "worker_groups",
    "workloads",
]

# What `st.from_type` gives for each public value.
_BY_TYPE: Mapping[type, Callable[[], st.SearchStrategy[Any]]] = {
    resources.Quantity: quantities,
    resources.ResourceMap: resource_maps,
    resources.Container: containers,
    resources.PodResources: pod_resources,
    gang.PodShape: pod_shapes,
    gang.TaskGroup: lambda: gangs().map(lambda each: each.groups[0]),
    gang.Gang: gangs,
    gang.Node: lambda: node_trees().map(lambda tree: tree.nodes[-1]),
    gang.NodeTree: node_trees,
    tpu.Slice: tpu_slices,
    tpu.WorkerGroup: worker_groups,
    quota.ClusterQueue: lambda: cohort_trees(max_queues=1).map(lambda each: each.queues["queue-0"]),
    quota.Cohort: lambda: cohort_trees(max_queues=1).map(lambda each: [*each.cohorts.values()][-1]),
    quota.Cluster: clusters,
    quota.Workload: lambda: cohort_trees(max_queues=1).flatmap(workloads),
    quota.Arrival: lambda: st.builds(quota.Arrival, at=st.integers(0, 6), run=st.integers(1, 8)),
    partitions.Catalog: catalogs,
    partitions.Site: slurm_sites,
    partitions.Job: lambda: catalogs().flatmap(slurm_jobs),
}
