"""`explain` on topologies: the examples, large gangs, and published jobs on nodes made up here."""

import pytest
import yaml

from tests.manifests import objects as o

HOST = "kubernetes.io/hostname"
BLOCK, RACK = "cloud.provider.com/topology-block", "cloud.provider.com/topology-rack"
CUBE = "cloud.google.com/gke-tpu-partition-4x4x4-id"
POOL = "cloud.google.com/gke-nodepool"
QUEUES, JOBS = "-f examples/racks/queues.yaml", "-f examples/racks/jobs.yaml"


def node(name, labels, allocatable, taint=None):
    status = {"allocatable": {"pods": 110, **allocatable}, "conditions": [o.condition("Ready")]}
    spec = {"taints": [{"key": taint, "value": "present", "effect": "NoSchedule"}] if taint else []}
    return o.manifest("Node", name, spec, version="v1", status=status, labels={HOST: name, **labels})


def hosts(decision):
    return [
        {domain["values"][0]: domain["count"] for domain in group["placement"]["domains"]}
        for group in decision["assignment"]["groups"]
    ]


def test_with_no_node_the_quota_verdict_is_shown(run):
    result = run(f"explain two-hosts {QUEUES} {JOBS}")
    assert result.code == 3
    assert "has no Node.\n  On quota alone, the outcome would be admit:" in result.out


def test_a_provisioning_request_delays_the_placement(run):
    with open("examples/racks/queues.yaml") as file:
        setup = list(yaml.safe_load_all(file))
    setup[2]["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": "grow"}]}
    check = o.manifest("AdmissionCheck", "grow", {"controllerName": f"{o.KUEUE}provisioning-request"})
    result = run(f"explain three-hosts -f - {JOBS}", given=[*setup, check])
    assert result.code == 0
    assert "placement is delayed" in result.out


def test_thousands_of_pods_take_a_line_for_each_level(run):
    levels = {"levels": [{"nodeLabel": "rack"}, {"nodeLabel": HOST}]}
    flavor = o.manifest("ResourceFlavor", "f", {"nodeLabels": {"pool": "p"}, "topologyName": "t"})
    nodes = [node(f"n{i:02}", {"pool": "p", "rack": f"r{i // 10}"}, {"cpu": 100}) for i in range(30)]
    job = o.job("big")
    job["spec"]["parallelism"] = 2950
    given = [o.manifest("Topology", "t", levels), flavor, *o.queues(3000)[1:], *nodes, job]
    assert run("explain -f -", given=given).out.splitlines()[3:6] == [
        "      rack: r0 (1000), r1 (1000), r2 (950)",
        f"      {HOST}: n00 (100), n01 (100), n02 (100), n03 (100), n04 (100), and 2450 pods in 25 more",
        "",
    ]


@pytest.fixture
def load(samples):
    return lambda name: list(yaml.safe_load_all((samples / f"{name}.yaml").read_text()))


@pytest.fixture
def explain(run):
    return lambda *given: run("explain -o json -f -", given=given).json["decisions"]


def gpu_racks(**racks):
    size = {"cpu": 8, "memory": "32Gi", "nvidia.com/gpu": 1}
    labels = {"cloud.provider.com/node-group": "tas-group", BLOCK: "b"}
    return [
        node(f"{rack}{i}", labels | {RACK: rack}, size, "nvidia.com/gpu")
        for rack, count in racks.items()
        for i in range(count)
    ]


def test_a_job_that_requires_a_rack(load, explain):
    given = [*load("kueue/kueue-tas-sample-gpu-queues"), *load("jobs/kueue-tas-sample-job-required")]
    assert hosts(*explain(*given, *gpu_racks(a=3, b=2, c=1))) == [{"b0": 8, "b1": 2}]
    [refused] = explain(*given, *gpu_racks(a=1, b=1))
    assert refused["outcome"] == "never"
    assert "the best, b/a, holds 8 (all together hold 16)" in refused["reasons"][0]["message"]
    [unknown] = explain(*given)
    assert (unknown["outcome"], unknown["otherwise"]["type"]) == ("unknown", "Admit")


def test_a_job_that_prefers_a_block_needs_the_flavor_s_toleration(load, explain):
    given = [*load("jobs/kueue-tas-sample-job-preferred"), *gpu_racks(a=3, b=2)]
    [placed] = hosts(*explain(*load("kueue/kueue-tas-sample-gpu-queues"), *given))
    assert placed == dict.fromkeys(["a0", "a1", "a2", "b0", "b1"], 8)
    [refused] = explain(*load("kueue/kueue-tas-sample-queues"), *given)
    assert "5 by the taint nvidia.com/gpu=present:NoSchedule" in refused["reasons"][0]["message"]


def test_each_leader_stays_in_the_rack_of_its_workers(load, explain):
    given = [*load("kueue/kueue-tas-sample-gpu-queues"), *load("jobs/kueue-sample-leaderworkerset-tas")]
    first, second = explain(*given, *gpu_racks(a=2, b=2))
    assert (hosts(first), hosts(second)) == ([{"a0": 1}, {"a0": 1, "a1": 1}], [{"b0": 1}, {"b0": 1, "b1": 1}])
    assert [each["outcome"] for each in explain(*given, *gpu_racks(a=3, b=1))] == ["admit", "wait"]


def cubes(*states):
    return [
        node(
            f"c{cube}-{i}",
            {
                "cloud.google.com/gke-tpu-accelerator": "tpu7x",
                "cloud.google.com/gce-topology-block": "b",
                CUBE: f"c{cube}",
                "cloud.google.com/gke-tpu-partition-4x4x4-state": state,
            },
            {"google.com/tpu": 4},
            "google.com/tpu",
        )
        for cube, state in enumerate(states)
        for i in range(16)
    ]


def test_two_super_slices_need_eight_healthy_cubes(load, explain):
    given = [*load("kueue/gke-dynamic-slice-topology"), *load("jobs/gke-two-super-slices")]
    [placed] = hosts(*explain(*given, *cubes("DEGRADED", *["HEALTHY"] * 8)))
    assert placed == {f"c{cube}-{i}": 1 for cube in range(1, 9) for i in range(16)}
    [refused] = explain(*given, *cubes("DEGRADED", *["HEALTHY"] * 7))
    unplaced = refused["reasons"][0]["unplaced"]
    assert (unplaced["count"], unplaced["fit"]) == (128, 112)
    assert [(each["kind"], each["nodes"]) for each in unplaced["excluded"]] == [("selector", 16)]


def test_a_multislice_job_needs_whole_node_pools(load, explain):
    flavor, *queues = load("kueue/jobset-tpu-multislice-kueue-config")
    flavor["spec"]["topologyName"] = "pools"
    topology = o.manifest("Topology", "pools", {"levels": [{"nodeLabel": POOL}, {"nodeLabel": HOST}]})
    [job] = load("jobs/jobset-v6e-jax-workload")
    slices = {f"{o.KUEUE}podset-slice-required-topology": POOL, f"{o.KUEUE}podset-slice-size": "4"}
    job["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"] = {"annotations": slices}

    def on(**pools):
        nodes = [
            node(f"{pool}{i}", flavor["spec"]["nodeLabels"] | {POOL: pool}, {"google.com/tpu": 4})
            for pool, count in pools.items()
            for i in range(count)
        ]
        return explain(topology, flavor, *queues, job, *nodes)[0]

    assert hosts(on(a=4, b=3, c=4)) == [{f"{pool}{i}": 1 for pool in "ac" for i in range(4)}]
    assert "8 pods in slices of 4, but the nodes hold 4" in on(a=4, b=3, c=3)["reasons"][0]["message"]
