"""Kubernetes-shaped mappings, as loaded from YAML or JSON, read into the library's values."""

from accelsched.manifests._cluster import read_cluster
from accelsched.manifests._context import PriorityClassRef
from accelsched.manifests._documents import Document
from accelsched.manifests._found import FoundJob, Inventory
from accelsched.manifests._inventory import read
from accelsched.manifests._jobs import Job, read_job
from accelsched.manifests._pods import read_pod_resources

__all__ = [
    "Document",
    "FoundJob",
    "Inventory",
    "Job",
    "PriorityClassRef",
    "read",
    "read_cluster",
    "read_job",
    "read_pod_resources",
]
