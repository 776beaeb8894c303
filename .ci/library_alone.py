"""The main job through the library, in an environment that has the wheel and none of its extras."""

from importlib import resources, util

from accelsched import advice, manifests


def kueue(kind, name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def workload(name, cpus):
    pod = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpus}}}]}
    pods = {"name": "main", "count": 1, "template": {"spec": pod}}
    return kueue("Workload", name, queueName="team", podSets=[pods])


flavor = {"name": "default", "resources": [{"name": "cpu", "nominalQuota": 8}]}
group = {"coveredResources": ["cpu"], "flavors": [flavor]}
documents = [
    kueue("ResourceFlavor", "default"),
    kueue("ClusterQueue", "team", namespaceSelector={}, resourceGroups=[group]),
    kueue("LocalQueue", "team", clusterQueue="team"),
    workload("small", 8),
    workload("large", 9),
]
outcomes = {each.workload: each.outcome for each in advice.explain(manifests.read(documents))}

assert outcomes == {"default/small": "admit", "default/large": "never"}, outcomes
assert util.find_spec("yaml") is None
assert resources.files("accelsched").joinpath("py.typed").is_file()
print(outcomes)
