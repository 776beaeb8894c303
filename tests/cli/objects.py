"""Manifests to give to commands."""

from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(path):
    return list(yaml.safe_load_all((EXAMPLES / path).read_text()))


def job(name):
    return example(f"jobs/{name}.yaml")[0]


def kueue(kind, name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def waiting(name, message):
    """A Workload that is too large for the example cluster, with what Kueue recorded."""
    workload = example("cluster/running.yaml")[0]["items"][0]
    workload["metadata"]["name"] = name
    workload["spec"]["podSets"][0]["count"] = 8
    condition = {"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": message}
    return workload | {"status": {"conditions": [condition | {"lastTransitionTime": "2026-03-02T09:00:00Z"}]}}


def fair_sharing():
    return {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare"]},
    }
