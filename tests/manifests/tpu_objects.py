"""Small manifests that use TPUs. With their defaults, each is sound."""

TPU = "google.com/tpu"
LWS = "leaderworkerset.sigs.k8s.io/"
POOL = "cloud.google.com/gke-nodepool"
ACCELERATOR, TOPOLOGY = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"


def container(chips=4, name="main", **env):
    entries = [{"name": key, "value": value} for key, value in env.items()]
    return {"name": name, "resources": {"limits": {TPU: chips} if chips else {}}, "env": entries}


def template(*containers, topology="4x4", accelerator="tpu-v6e-slice", annotations=None, **spec):
    selector = {ACCELERATOR: accelerator, TOPOLOGY: topology}
    spec = {"nodeSelector": selector, "containers": list(containers) or [container()], **spec}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def manifest(version, kind, name, annotations, spec):
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def lws(worker=None, leader=None, size=4, part=None, policy=None, replicas=1, name="a", annotations=None):
    group = {"size": size, "workerTemplate": worker or template(), "leaderTemplate": leader}
    if part:
        group["subGroupPolicy"] = {"subGroupSize": part, "subGroupPolicyType": policy}
    spec = {"replicas": replicas, "leaderWorkerTemplate": group}
    return manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, annotations, spec)


def job(pod=None, pods=4, name="a", subdomain="svc", **spec):
    pod = pod or template()
    pod = {**pod, "spec": {**pod["spec"], "subdomain": subdomain}}
    spec = {"parallelism": pods, "completions": pods, "completionMode": "Indexed", "template": pod, **spec}
    return manifest("batch/v1", "Job", name, None, spec)


def jobset(pod=None, pods=4, replicas=1, name="a", annotations=None, **spec):
    each = {"parallelism": pods, "completions": pods, "template": pod or template()}
    spec["replicatedJobs"] = [{"name": "w", "replicas": replicas, "template": {"spec": each}}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, annotations, spec)


def ray(pod=None, hosts=4, replicas=1, name="a", group="w", kind="RayCluster", head=None):
    workers = {"groupName": group, "replicas": replicas, "numOfHosts": hosts, "template": pod or template()}
    head = head or {"spec": {"containers": [container(0)]}}
    spec = {"headGroupSpec": {"template": head}, "workerGroupSpecs": [workers]}
    field = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}.get(kind)
    return manifest("ray.io/v1", kind, name, None, {field: spec} if field else spec)


def pod(*containers, index=1, size="4", **spec):
    metadata = {
        "name": f"a-0-{index}",
        "labels": {f"{LWS}worker-index": str(index)},
        "annotations": {f"{LWS}size": size, f"{LWS}leader-requests-tpus": "true"},
    }
    spec = template(*containers, subdomain="a", **spec)["spec"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
