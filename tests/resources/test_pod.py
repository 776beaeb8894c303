import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.resources import Container, PodResources, ResourceMap, pod_requests
from accelsched.strategies import containers, pod_resources, resource_maps


def covers(large, small):
    return large.maximum(small) == large


@given(resource_maps(), resource_maps())
def test_maps_add_and_compare_by_resource(a, b):
    assert a + b == b + a
    assert hash(a + b) == hash(b + a)
    assert a * 2 == a + a
    assert a.maximum(b).keys() == a.minimum(b).keys() == a.keys() | b.keys()
    assert all(a.minimum(b)[name] <= a[name] <= a.maximum(b)[name] for name in a)


def test_zero_differs_from_absent():
    assert ResourceMap({"cpu": 0}) != ResourceMap()
    assert pod_requests(PodResources([Container({"cpu": 0}, {"cpu": 4})])) == ResourceMap({"cpu": 0})


def test_every_bad_amount_is_reported():
    with pytest.raises(InvalidInputError) as caught:
        ResourceMap({"cpu": "two", "gpu": 1, "memory": "4GB"})
    assert [fault.path for fault in caught.value.faults] == ["[cpu]", "[memory]"]
    with pytest.raises(InvalidInputError) as caught:
        Container({"cpu": -1}, {"pods": 1})
    assert [fault.path for fault in caught.value.faults] == ["requests[cpu]", "limits[pods]"]


@given(st.lists(containers(), max_size=3), st.lists(containers(), max_size=3))
def test_the_total_lies_between_any_one_container_and_their_sum(main, init):
    total = PodResources(main, init).total()
    assert all(covers(total, each.requests) for each in main + init)
    assert covers(sum((each.requests for each in main + init), ResourceMap()), total)
    assert PodResources(reversed(main), init).total() == total


@given(pod_resources())
def test_defaults_are_filled_in_once(pod):
    created, template = pod.with_api_defaults(), pod.with_kueue_defaults()
    assert created.with_api_defaults() == created
    assert template.with_kueue_defaults() == template
    assert created.with_kueue_defaults().total() == pod_requests(pod)


def test_a_sidecar_counts_only_for_the_init_containers_after_it():
    sidecar, setup = Container({"cpu": 1}, sidecar=True), Container({"cpu": 4})
    assert PodResources([], [sidecar, setup]).total() == ResourceMap({"cpu": 5})
    assert PodResources([], [setup, sidecar]).total() == ResourceMap({"cpu": 4})


def test_kueue_and_the_api_server_differ_on_a_pod_level_limit():
    pod = PodResources([Container({"cpu": 1})], limits={"cpu": 4})
    assert pod.with_kueue_defaults().total() == ResourceMap({"cpu": 4})
    assert pod_requests(pod) == ResourceMap({"cpu": 1})
