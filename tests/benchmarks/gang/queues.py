"""`gang` against queues, `task` and `tpu --emit`, through the command, on small and large inputs."""

import json

from tests.benchmarks._timing import best_of, yardstick
from tests.benchmarks.gang.spark import typical
from tests.running import accelsched


def node(index):
    status = {"allocatable": {"cpu": 96, "memory": "768Gi", "nvidia.com/gpu": 8, "pods": 110}}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{index}"}, "status": status}


def pod(index, queues, nodes):
    marks = {"labels": {"queue": f"root.q{index // 10 % queues}", "applicationId": f"a{index // 10}"}}
    marks["annotations"] = {"scheduling.k8s.io/group-name": f"a{index // 10}"}
    containers = [{"name": "c", "resources": {"requests": {"cpu": 1 + index % 7}}}]
    spec = {"schedulerName": "yunikorn", "nodeName": f"n{index % nodes}", "containers": containers}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{index}", **marks}, "spec": spec}


def volcano(kind, name, **fields):
    return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": kind, "metadata": {"name": name}, **fields}


def cluster(scheduler, queues, nodes, pods):
    shared = [*map(node, range(nodes)), *(pod(index, queues, nodes) for index in range(pods)), typical(0)]
    if scheduler == "volcano":
        running = {"phase": "Running"}
        return [
            *(volcano("Queue", f"q{index}", spec={"capability": {"cpu": 900}}) for index in range(queues)),
            *(
                volcano("PodGroup", f"a{i}", spec={"queue": f"q{i % queues}"}, status=running)
                for i in range(pods // 10)
            ),
            *shared,
        ]
    leaves = [{"name": f"q{index}", "resources": {"max": {"vcore": 900}}} for index in range(queues)]
    file = {
        "partitions": [{"name": "default", "queues": [{"name": "root", "submitacl": "*", "queues": leaves}]}]
    }
    data = {"queues.yaml": json.dumps(file)}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "yunikorn-configs"}, "data": data},
        *shared,
    ]


def report(label, line, given=""):
    text = given if isinstance(given, str) else json.dumps(given)
    assert accelsched(*line.split(), given=text).code in (0, 1)
    print(f"{label:60}{best_of(lambda: accelsched(*line.split(), given=text), 3) * 1000:9.1f} ms")


def main():
    print(f"yardstick {yardstick():.2f} s")
    for scheduler in ("yunikorn", "volcano"):
        for sizes in ((50, 100, 1000), (500, 1000, 10_000)):
            label = "gang --for {}: {} queues, {} nodes, {} pods".format(scheduler, *sizes)
            report(label, f"gang -f - --for {scheduler} --queue q1", cluster(scheduler, *sizes))
    for count in (10, 1000):
        settings = " ".join(f"--conf spark.x{index}=1" for index in range(count))
        report(f"gang, spark-submit with {count} settings", f"gang --for yunikorn -- {settings} job.py")
    for count in (10, 10_000):
        overrides = [{"project": f"p{index}", "limits": {"cpu": str(index)}} for index in range(count)]
        report(f"task, {count} overrides", "task -f - -p p1 -d production", overrides)
    for name, count in (("v6e-16", 1), ("tpu7x-18432", 100)):
        report(
            f"tpu {name} --emit, {count} slices", f"tpu {name} --slices {count} --emit jobset --emit kueue"
        )
    report("tpu --hbm", "tpu --hbm 800Gi")


if __name__ == "__main__":
    main()
