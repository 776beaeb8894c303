"""Hypothesis strategies for the public values. This needs the `hypothesis` extra."""

from accelsched.strategies._quota import clusters, workloads

__all__ = ["clusters", "workloads"]
