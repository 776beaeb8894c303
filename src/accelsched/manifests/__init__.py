"""Kubernetes-shaped mappings, as loaded from YAML or JSON, read into the library's values."""

from accelsched.manifests._pods import read_pod_resources

__all__ = [
    "read_pod_resources",
]
