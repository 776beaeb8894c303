"""Small manifests for tests."""

KUEUE = "kueue.x-k8s.io/"
QUEUE = {f"{KUEUE}queue-name": "lq"}


def manifest(kind, name, spec=None, *, version=f"{KUEUE}v1beta2", status=None, **metadata):
    given = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
    return given | {key: value for key, value in (("spec", spec), ("status", status)) if value is not None}


def cluster_queue(cpu=4, name="cq", *, version=f"{KUEUE}v1beta2", **spec):
    flavor = {"name": "f", "resources": [{"name": "cpu", "nominalQuota": cpu}]}
    groups = [{"coveredResources": ["cpu"], "flavors": [flavor]}]
    return manifest(
        "ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec}, version=version
    )


def queues(cpu=4, **spec):
    return [
        manifest("ResourceFlavor", "f"),
        cluster_queue(cpu, **spec),
        manifest("LocalQueue", "lq", {"clusterQueue": "cq"}),
    ]


def template(cpu=1, **spec):
    container = {"name": "c", "image": "i", "resources": {"requests": {"cpu": cpu}}}
    return {"spec": {"restartPolicy": "Never", "containers": [container], **spec}}


def job(name, cpu=1, *, labels=QUEUE, suspend=True, pod=None, **rest):
    spec = {"suspend": suspend, "template": template(cpu, **pod or {})}
    return manifest("Job", name, spec, version="batch/v1", labels=labels, **rest)


def pod(name, **rest):
    return manifest("Pod", name, template()["spec"], version="v1", **rest)


def lws(name, replicas, cpu=1):
    spec = {"replicas": replicas, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template(cpu)}}
    return manifest("LeaderWorkerSet", name, spec, version="leaderworkerset.x-k8s.io/v1", labels=QUEUE)


def workload(name, cpu=1, *, spec=None, **rest):
    return manifest(
        "Workload",
        name,
        {"queueName": "lq", "podSets": [{"template": template(cpu)}], **(spec or {})},
        **rest,
    )


def condition(kind, status="True", **fields):
    return {"type": kind, "status": status, "lastTransitionTime": "1970-01-01T00:01:40Z", **fields}


def holding(cpu=1, *more, admitted=True, **status):
    given = {"name": "main", "count": 1, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": cpu}}
    conditions = [condition("QuotaReserved"), condition("Admitted", str(admitted)), *more]
    return {
        "admission": {"clusterQueue": "cq", "podSetAssignments": [given]},
        "conditions": conditions,
        **status,
    }


def owned_by(kind, name, uid=""):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": uid, "controller": True}]}


def configuration(version="v1beta2", **settings):
    return {"apiVersion": f"config.{KUEUE}{version}", "kind": "Configuration", **settings}


def config_map(text):
    return manifest("ConfigMap", "kueue", version="v1") | {"data": {"controller_manager_config.yaml": text}}
