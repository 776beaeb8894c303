import pytest

from accelsched import manifests
from accelsched.resources import ResourceMap
from tests.conformance import assert_conforms
from tests.manifests.gangs import refusal, spark


def test_the_operators_published_examples(samples):
    assert_conforms("gang/spark_yunikorn", samples / "gang/examples.jsonl.gz")


def charged(**spec):
    return {g.name: (g.count, g.pod.requests) for g in manifests.read_job(spark(**spec)).gang.groups}


def test_kueue_charges_only_some_fields():
    executor = {
        "instances": 3,
        "coreLimit": "5",
        "memory": "2gb",
        "memoryOverhead": "1g",
        "gpu": {"name": "nvidia.com/gpu", "quantity": 1},
        "sidecars": [{"name": "log", "resources": {"requests": {"cpu": 1}}}] * 2,
        "template": {"spec": {"containers": [{"resources": {"requests": {"ephemeral-storage": "1Gi"}}}]}},
    }
    assert charged(driver={"cores": 4}, executor=executor) == {
        "driver": (1, ResourceMap({"memory": "1Gi"})),
        "executor": (3, ResourceMap({"cpu": 6, "memory": "2Gi", "nvidia.com/gpu": 1})),
    }


def test_spark_conf_switches_off_the_defaults_and_is_not_charged():
    conf = {"spark.executor.instances": "8", "spark.executor.memory": "8g"}
    assert charged(sparkConf=conf)["executor"] == (0, ResourceMap())
    assert charged()["executor"] == (1, ResourceMap({"memory": "1Gi"}))


def test_kueue_reads_placement_and_priority_from_the_roles():
    annotations = {"kueue.x-k8s.io/podset-required-topology": "rack"}
    executor = {"annotations": annotations, "priorityClassName": "system-node-critical"}
    job = manifests.read_job(spark(executor=executor, nodeSelector={"pool": "a"}))
    group = job.gang.groups[1]
    assert (group.topology.required, group.pod.node_selector, group.from_start) == ("rack", {}, False)
    assert job.priority_class.name == "system-node-critical"


@pytest.mark.parametrize(
    ("spec", "code", "path"),
    [
        ({"mode": "client"}, "spark-client-mode", "spec.mode"),
        (
            {"dynamicAllocation": {"enabled": True}},
            "spark-dynamic-allocation",
            "spec.dynamicAllocation.enabled",
        ),
        ({"driver": {"memory": "lots"}}, "invalid-quantity", "spec.driver.memory"),
        ({"driver": {"priorityClassName": "x"}}, "priority-class-not-found", "spec.driver.priorityClassName"),
    ],
)
def test_what_kueue_refuses(spec, code, path):
    error = refusal(manifests.read_job, spark(**spec))
    assert (error.code, error.path) == (code, path)


@pytest.mark.parametrize(
    ("spec", "code", "path"),
    [
        ({"mode": "client"}, "not-supported", "spec.mode"),
        ({"driver": {"memory": "2Gi"}}, "bad-memory", "spec.driver.memory"),
        ({"driver": {"memmory": "2g"}}, "unknown-field", "spec.driver.memmory"),
        ({"executor": {"instances": 2**40}}, "invalid-spec", "spec.executor.instances"),
        ({"sparkConf": {"spark.driver.cores": "0"}}, "bad-cpu", "spec.sparkConf[spark.driver.cores]"),
        ({"sparkConf": {"spark.driver.cores": 2}}, "wrong-type", "spec.sparkConf[spark.driver.cores]"),
        ({"memoryOverheadFactor": "10%"}, "bad-factor", "spec.memoryOverheadFactor"),
        (
            {"driver": {"sidecars": [{"resources": {"limits": {"cpu": "x"}}}]}},
            "invalid-quantity",
            "spec.driver.sidecars[0].resources.limits[cpu]",
        ),
    ],
)
def test_a_fault_names_the_field_as_it_was_written(spec, code, path):
    (fault,) = refusal(manifests.read_gang, spark(**spec)).faults
    assert (fault.code, fault.path, fault.source) == (code, path, "SparkApplication a")
