"""A small dump with every kind in it, and random damage to it."""

import copy
import json

from tests.manifests import objects as o
from tests.manifests.reading.test_mistakes import KINDS, sound

SECRET = "hunter2-secret"
ODD = [None, True, -1, 0, 2**31 - 1, 2**70, 1.5, "", "x y", "9" * 5000, "\x1b[2J", [], [1], [{}], [[]], {}]
ODD += [{"a_b": 1}, [{"name": "TOKEN", "value": SECRET}], json.loads("[" * 60 + "]" * 60)]


def dump():
    pod = {
        "containers": [{"env": [{"name": "TOKEN", "value": SECRET}], "resources": {"limits": {"cpu": 1}}}],
        "nodeSelector": {"zone": "a"},
        "tolerations": [{"operator": "Exists"}],
        "runtimeClassName": "kata",
        "resourceClaims": [{"name": "c", "resourceClaimTemplateName": "gpu"}],
    }
    created = {"creationTimestamp": "1970-01-01T00:00:00Z"}
    checks = [{"name": "a", "state": "Pending"}]
    ready = {"allocatable": {"cpu": 8, "pods": 8}, "conditions": [o.condition("Ready")]}
    devices = {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu", "count": 2}}]}
    listed = {"complete": ["Cohort"], "completeIn": {"default": ["LocalQueue"]}, "forbidden": ["Secret"]}
    mappings = [{"name": "cpu", "deviceClassNames": ["gpu"]}]
    documents = [
        {"apiVersion": "accelsched/v1", "kind": "Dump", "metadata": created, **listed},
        *o.queues(8, cohortName="org"),
        o.manifest("Cohort", "org", {"fairSharing": {"weight": 2}}),
        o.manifest("AdmissionCheck", "a", {"controllerName": "a"}),
        o.manifest("Topology", "t", {"levels": [{"nodeLabel": "zone"}]}),
        o.manifest("ResourceFlavor", "g", {"nodeLabels": {"zone": "a"}, "topologyName": "t"}),
        o.manifest("Node", "n", version="v1", status=ready, labels={"zone": "a"}),
        o.manifest("Pod", "bound", pod | {"nodeName": "n"}, version="v1", status={"phase": "Running"}),
        o.manifest("Namespace", "default", version="v1"),
        o.manifest("LimitRange", "l", {"limits": [{"type": "Container", "max": {"cpu": 4}}]}, version="v1"),
        o.manifest("RuntimeClass", "kata", version="node.k8s.io/v1") | {"overhead": {"podFixed": {"cpu": 1}}},
        o.manifest("WorkloadPriorityClass", "high") | {"value": 1},
        o.manifest("DeviceClass", "gpu", {"extendedResourceName": "a.io/gpu"}, version="resource.k8s.io/v1"),
        o.manifest(
            "ResourceClaimTemplate", "gpu", {"spec": {"devices": devices}}, version="resource.k8s.io/v1"
        ),
        o.manifest(
            "ComputeDomain",
            "rack",
            {"channel": {"resourceClaimTemplate": {"name": "rack"}}},
            version="resource.nvidia.com/v1beta1",
        ),
        o.configuration(
            featureGates={"PriorityBoost": True},
            resources={"transformations": [{"input": "a"}], "deviceClassMappings": mappings},
        ),
        o.job("secret", pod=pod),
        o.workload(
            "held", status=o.holding(admitted=False, admissionChecks=checks), **o.owned_by("Job", "j")
        ),
        o.workload("done", status=o.holding(1, o.condition("Finished")), **created),
        *(sound(kind) | {"metadata": {"name": kind.lower(), "labels": o.QUEUE}} for kind in KINDS),
    ]
    return json.loads(json.dumps([{"apiVersion": "v1", "kind": "List", "items": documents}]))


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def damaged(data, rng, more=()):
    """`data`, with up to three fields dropped or replaced. A function among `more` makes its value."""
    for owner, key in rng.sample(list(places(data)), rng.randint(1, 3)):
        value = rng.choice([*ODD, *more])
        if isinstance(owner, dict) and rng.random() < 0.1:
            del owner[key]
        else:
            owner[key] = value() if callable(value) else copy.deepcopy(value)
    return data
