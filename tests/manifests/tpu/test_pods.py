import copy
from itertools import islice

import pytest

from accelsched import manifests
from accelsched.errors import InvalidInputError
from tests.conformance import CASES, assert_conforms, read_cases
from tests.manifests.tpu_objects import LWS, TPU, container, lws, pod, template


def code_of(call, *args):
    with pytest.raises(InvalidInputError) as caught:
        call(*args)
    return caught.value.code


@pytest.mark.parametrize(
    ("resources", "chips"),
    [
        ({}, 0),
        ({"limits": {TPU: "0"}}, 0),
        ({"limits": {TPU: 4}, "requests": {TPU: 8}}, 4),
        ({"limits": {TPU: "0m"}, "requests": {TPU: "8000m"}}, 8),
    ],
)
def test_a_container_asks_for_its_limit_or_else_its_request(resources, chips):
    spec = {"containers": [{"resources": resources}]}
    assert manifests.requested_tpus(spec) == manifests.requested_tpus({"spec": spec}) == chips
    assert manifests.leader_tpu_annotations(spec) == ({f"{LWS}leader-requests-tpus": "true"} if chips else {})


def test_an_init_container_shares_chips_and_a_sidecar_does_not():
    two, sidecar = [container(2), container(2, "b")], {**container(1), "restartPolicy": "Always"}
    assert manifests.requested_tpus(template(*two, initContainers=[container(4)])) == 4
    assert manifests.requested_tpus(template(*two, initContainers=[sidecar])) == 5
    assert code_of(manifests.requested_tpus, template(container(-1))) == "invalid"


def test_adding_variables_leaves_the_input_alone_and_is_idempotent():
    cases = [each for each in read_cases(CASES / "tpu/worker_env.jsonl.gz") if "env" in each["expect"]]
    assert cases
    for case in cases:
        given, size = case["input"]["pod"], case["input"]["size"]
        before, wanted = copy.deepcopy(given), copy.deepcopy(given)
        for each in (*wanted["spec"]["containers"], *wanted["spec"].get("initContainers", ())):
            for name, value in case["expect"]["env"].get(each["name"], {}).items():
                each.setdefault("env", []).append({"name": name, "value": value})
        once = manifests.with_tpu_env(given, size)
        assert once == wanted == manifests.with_tpu_env(once, size)
        once["metadata"].clear()
        assert given == before


def test_containers_that_share_a_list_get_their_own_ids():
    first = container(2, A="b")
    added = manifests.with_tpu_env(pod(first, {**first, "name": "second"}))["spec"]["containers"]
    assert [[e["value"] for e in each["env"] if e["name"] == "TPU_WORKER_ID"] for each in added] == [
        ["2"],
        ["3"],
    ]


def test_the_size_comes_from_the_annotation():
    assert manifests.tpu_env(pod(size="2"))["main"]["TPU_WORKER_HOSTNAMES"] == "a-0.a,a-0-1.a"
    assert (
        code_of(manifests.tpu_env, pod(size="two"))
        == code_of(manifests.tpu_env, pod(size=None))
        == "bad-size"
    )


def test_a_pod_of_no_leader_worker_set_is_left_as_it_is():
    other = {**pod(), "metadata": {"generateName": "a-"}}
    assert manifests.with_tpu_env(other) == other


def test_limits():
    looped, vast = pod(), ["x"] * 10
    looped["status"] = looped
    for _ in range(12):
        vast = [vast] * 10
    crowded = pod(*(container(1, f"c{n}") for n in range(65)))
    for given in (looped, {**pod(), "status": vast}, pod(size="2000000000"), crowded):
        assert code_of(manifests.with_tpu_env, given) == "too-large"
    assert code_of(manifests.lws_pods, lws(replicas=10**6, size=2304)) == "bad-replicas"
    assert [each.name for each in islice(manifests.lws_pods(lws(replicas=10**6)), 3, 5)] == ["a-0-3", "a-1"]


def test_published_leader_worker_sets(samples):
    assert_conforms("tpu/group_env", samples / "tpu/group_env.jsonl.gz")
