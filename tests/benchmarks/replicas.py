"""Reading and explaining a Deployment of many replicas, and a pod group of many pods."""

from accelsched import advice, manifests
from tests.benchmarks._timing import cpu_seconds, yardstick
from tests.manifests import objects as o


def deployment(replicas):
    spec = {"replicas": replicas, "template": o.template(restartPolicy="Always")}
    return [o.manifest("Deployment", "web", spec, version="apps/v1", labels=o.QUEUE)]


def pod_group(size):
    marks = {f"{o.KUEUE}pod-group-name": "g", f"{o.KUEUE}pod-group-total-count": str(size)}
    return [o.pod(f"p{index}", labels=o.QUEUE, annotations=marks) for index in range(size)]


def measure(name, documents, **options):
    seconds = cpu_seconds(lambda: advice.explain(manifests.read(documents), **options))
    print(f"{name}: {seconds:.2f} s")


def main():
    print(f"yardstick: {yardstick():.2f} s")
    for replicas in (500, 5000):
        measure(f"{replicas} replicas, all start", [*o.queues(replicas), *deployment(replicas)])
        crowded = [*o.queues(replicas * 3 // 5), *deployment(replicas)]
        measure(f"{replicas} replicas, three in five start", crowded)
        measure("  with remedies", crowded, remedies=True)
        measure(f"a group of {replicas} pods", [*o.queues(replicas), *pod_group(replicas)])


if __name__ == "__main__":
    main()
