import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, PodShape, TaskGroup, parse_jvm_size, spark_gang
from accelsched.resources import Container, PodResources, ResourceMap


@given(st.integers(0, 8191), st.sampled_from(list(enumerate("bkmgtp"))))
def test_each_suffix_is_a_power_of_1024(number, unit):
    power, suffix = unit
    assert parse_jvm_size(f" {number}{suffix.upper()}\n") == number * 1024**power
    assert parse_jvm_size(f"{number}{suffix}", "mib") == number * 1024**power // 2**20


@pytest.mark.parametrize(
    ("text", "code"), [("9" * 10**6, "overflow"), (512, "malformed")], ids=["long", "number"]
)
def test_odd_sizes_are_refused(text, code):
    with pytest.raises(InvalidInputError) as caught:
        parse_jvm_size(text)
    assert caught.value.code == code
    assert len(str(caught.value)) < 200


def test_spark_submit_starts_two_executors_after_the_driver():
    driver, executor = spark_gang({}).groups
    assert (driver.count, driver.from_start, executor.count, executor.from_start) == (1, True, 2, False)
    assert driver.pod.requests == executor.pod.requests == ResourceMap({"cpu": 1, "memory": "1408Mi"})
    assert spark_gang({"spark.dynamicAllocation.enabled": True}).groups[1].count == 0


def test_node_selectors_merge_and_the_role_wins():
    conf = {
        "spark.kubernetes.node.selector.pool": "batch",
        "spark.kubernetes.node.selector.zone": "a",
        "spark.kubernetes.executor.node.selector.pool": "spot",
    }
    driver, executor = spark_gang(conf, executor=PodShape(node_selector={"zone": "b", "os": "linux"})).groups
    assert driver.pod.node_selector == {"pool": "batch", "zone": "a"}
    assert executor.pod.node_selector == {"pool": "spot", "zone": "a", "os": "linux"}


def test_a_template_keeps_all_but_what_spark_sets():
    own = Container({"cpu": 9}, {"nvidia.com/gpu": 1, "example.com/nic": 1})
    template = PodShape(PodResources([own, Container({"cpu": "500m"})]))
    conf = {"spark.driver.resource.gpu.amount": 2, "spark.driver.resource.gpu.vendor": "nvidia.com"}
    assert spark_gang(conf, driver=template).groups[0].pod.requests == ResourceMap(
        {"cpu": "1500m", "memory": "1408Mi", "nvidia.com/gpu": 2, "example.com/nic": 1}
    )


def test_the_old_name_for_overhead_yields_to_the_new():
    conf = {"spark.yarn.executor.memoryOverhead": 1024}
    assert str(spark_gang(conf).groups[1].pod.requests["memory"]) == "2Gi"
    conf["spark.executor.memoryOverhead"] = "0"
    assert str(spark_gang(conf).groups[1].pod.requests["memory"]) == "1Gi"


def test_every_bad_setting_is_named_once():
    conf = {
        "spark.driver.memory": 2048,
        "spark.kubernetes.memoryOverheadFactor": "1e999",
        "spark.executor.memory": f"{2**62}m",
        "spark.kubernetes.executor.podTemplateFile": "pod.yaml",
        "spark.dynamicAllocation.enabled": "yes",
    }
    with pytest.raises(InvalidInputError) as caught:
        spark_gang(conf)
    assert sorted(fault.path for fault in caught.value.faults) == sorted(conf)


def test_footprints():
    gang = Gang(
        [
            TaskGroup("driver", 1, {"cpu": 1}),
            TaskGroup("worker", 10**6, {"cpu": 2}, min_count=3, from_start=False),
            TaskGroup("spare", 0, {"memory": "1Gi"}),
        ]
    )
    assert gang.total() == ResourceMap({"cpu": 2_000_001})
    assert gang.minimum() == ResourceMap({"cpu": 7})
