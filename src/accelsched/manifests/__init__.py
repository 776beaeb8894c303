"""Kubernetes-shaped mappings, as loaded from YAML or JSON, read into the library's values."""

from accelsched.manifests._context import PriorityClassRef
from accelsched.manifests._jobs import Job, read_job
from accelsched.manifests._pods import read_pod_resources

__all__ = [
    "Job",
    "PriorityClassRef",
    "read_job",
    "read_pod_resources",
]
