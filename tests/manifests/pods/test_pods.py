from datetime import UTC, datetime
from types import MappingProxyType

import pytest
from kubernetes import client

from accelsched.errors import InvalidInputError
from accelsched.gang import NodeTerm, Requirement, Toleration
from accelsched.manifests import read_pod_resources
from accelsched.manifests._pods.templates import read_template
from accelsched.manifests._reading.fields import Reading
from accelsched.resources import ResourceMap


def template(cpu=1, image="a", **spec):
    return {"spec": {"containers": [{"image": image, "resources": {"requests": {"cpu": cpu}}}], **spec}}


def faults_of(spec):
    with pytest.raises(InvalidInputError) as caught:
        read_pod_resources(spec)
    return caught.value.faults


def test_every_fault_is_reported_with_its_path():
    faults = faults_of(
        {
            "containers": [{"resources": {"request": {}, "limits": {"memory": "4GB", "cpu": -1}}}, None],
            "initContainers": [{"restartPolicy": "always"}],
            "resources": {"requests": {"pods": 1}},
        }
    )
    assert {fault.path: fault.code for fault in faults} == {
        "containers[0].resources.request": "unknown-field",
        "containers[0].resources.limits[memory]": "invalid-quantity",
        "containers[0].resources.limits[cpu]": "invalid",
        "containers[1]": "wrong-type",
        "initContainers[0].restartPolicy": "not-supported",
        "resources.requests[pods]": "invalid",
    }
    assert any("did you mean 'requests'?" in fault.message for fault in faults)


def test_null_is_absent_and_named_keys_are_ignored():
    resources = {"requests": {"cpu": None}, "limits": {"cpu": 2}, "note": "x"}
    pod = read_pod_resources(
        {"containers": [{"resources": resources}], "overhead": None}, ignore_keys=["note"]
    )
    assert pod.with_api_defaults().total() == ResourceMap({"cpu": 2})


def test_a_dict_from_the_official_client_is_never_half_read():
    setup = client.V1Container(name="a", resources=client.V1ResourceRequirements(requests={"cpu": "4"}))
    spec = client.V1PodSpec(containers=[client.V1Container(name="b")], init_containers=[setup])
    for given in (spec.to_dict(), {"containers": [], "initContainers": [setup.to_dict()]}):
        (fault,) = faults_of(given)
        assert fault.code == "snake-case"
        assert "sanitize_for_serialization" in fault.message
    fixed = client.ApiClient().sanitize_for_serialization(spec)
    assert read_pod_resources(fixed).total() == ResourceMap({"cpu": 4})


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": {"env": [{"value": "hunter2"}]}},
        {"containers": ["hunter2"]},
        {"containers": [{"resources": {"limits": {"env": [{"value": "hunter2"}]}}}]},
    ],
)
def test_a_misplaced_secret_is_not_echoed(spec):
    assert "hunter2" not in repr(faults_of(spec))


def test_templates_that_differ_only_in_what_does_not_matter_share_a_shape():
    reading = Reading()
    first, same, other = (
        read_template(reading.open(each)).shape for each in (template(), template(image="b"), template(cpu=2))
    )
    assert first is same
    assert first != other


@pytest.mark.parametrize(
    "bad",
    [
        template(cpu=True),
        template(node_selector={"pool": "a"}),
        {"spec": {"containers": [{"restart_policy": "Always", "resources": {"requests": {"cpu": 1}}}]}},
        {"metadata": {"annotations": {"a b": "x"}}, **template()},
    ],
)
def test_sharing_hides_no_fault(bad):
    reading = Reading()
    for name, each in (("good", template()), ("first", bad), ("second", bad)):
        read_template(reading.open(each, name))
    assert [fault.source for fault in reading.faults] == ["first", "second"]


def test_constraints_are_read_from_any_mapping():
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
    given = template(
        nodeSelector=MappingProxyType({"pool": "a"}),
        tolerations=({"key": "spot", "operator": "Exists"},),
        affinity={
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        },
    )
    reading = Reading()
    shape = read_template(reading.open(MappingProxyType(given))).shape
    assert not reading.faults
    assert shape.node_selector == {"pool": "a"}
    assert shape.tolerations == (Toleration("spot", "Exists"),)
    assert shape.affinity.node_terms == (NodeTerm([Requirement("zone", "In", "a")]),)


@pytest.mark.parametrize(
    ("method", "value", "expected"),
    [
        ("timestamp", "1970-01-01T01:01:00+01:00", 60),
        ("timestamp", datetime(1970, 1, 1, 0, 1, tzinfo=UTC), 60),
        ("timestamp", datetime(1970, 1, 1, 0, 1), 60),
        ("timestamp", "1970-01-01T00:01:00", None),
        ("integer", 2.0, 2),
        ("integer", 2.5, None),
        ("integer", float("inf"), None),
        ("integer", True, None),
        ("integer", 2**64, None),
        ("boolean", "true", None),
        ("text", 1, None),
    ],
)
def test_a_scalar_is_read_or_noted(method, value, expected):
    reading = Reading()
    assert getattr(reading.open({"field": value}), method)("field", None) == expected
    assert [fault.path for fault in reading.faults] == (["field"] if expected is None else [])
