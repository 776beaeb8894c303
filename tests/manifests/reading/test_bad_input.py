"""Damaged and oversized input, through every reader that takes Kubernetes objects."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import manifests
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o
from tests.manifests.damage import SECRET, damaged, dump
from tests.manifests.reading.test_mistakes import KINDS, faults, sound, with_key


def bomb(depth=40):
    data = ["x"]
    for _ in range(depth):
        data = [data, data]
    return data


def loop():
    data = {}
    data["spec"] = data["items"] = data
    return data


NOT_JSON = [b"x", {1: 2}, {10**5000: 1}, 10**5000, float("nan"), {"a"}, bomb, loop]


def assert_answers_or_refuses(read, *arguments):
    try:
        said = repr(read(*arguments))
    except InvalidInputError as error:
        said = str(error)
    assert said
    assert SECRET not in said


@settings(max_examples=settings().max_examples * 2)
@given(st.randoms(use_true_random=True))
def test_damaged_dumps(rng):
    documents = damaged(dump(), rng, NOT_JSON)
    for read in (manifests.read, manifests.read_cluster, manifests.read_nodes, manifests.read_dump_trace):
        assert_answers_or_refuses(read, documents)
    assert_answers_or_refuses(manifests.read_changed, dump(), documents)
    assert_answers_or_refuses(manifests.read_job, o.job("a"), documents)


@settings(max_examples=settings().max_examples * 5)
@given(st.sampled_from(sorted(KINDS)), st.randoms(use_true_random=True))
def test_damaged_jobs(kind, rng):
    job = damaged(sound(kind), rng, NOT_JSON)
    assert_answers_or_refuses(manifests.read_job, job)
    assert_answers_or_refuses(manifests.read_gang, job)
    assert_answers_or_refuses(manifests.read_pod_resources, damaged(sound("Pod")["spec"], rng, NOT_JSON))


def test_the_dump_that_gets_damaged_is_sound():
    inventory = manifests.read(dump())
    assert {each.state for each in inventory.jobs} >= {"held", "finished", "new"}
    assert SECRET in json.dumps(dump())


def test_a_huge_number_as_a_key_where_any_key_may_stand():
    odd = {10**5000: ["Pod"]}
    record = {"apiVersion": "accelsched/v1", "kind": "Dump", "completeIn": odd}
    assert manifests.read([record]).jobs == ()
    assert manifests.check_tpus([o.job("a") | {"status": odd}]) == ()
    assert manifests.read_flyte([{"server": {}, **odd}]) == manifests.read_flyte([{"server": {}}])


def test_a_huge_number_as_a_key():
    job = with_key("Job", "spec.template.spec.tolerations", [{10**5000: 1}])
    assert faults(manifests.read_job, job) == [("spec.template.spec.tolerations[0]", "wrong-type")]


@pytest.mark.parametrize("kind", ["Job", "Workload"])
def test_aliases_that_were_loaded_in_python_are_not_written_out(kind):
    path = {"Job": "spec", "Workload": "spec.podSets[0]"}[kind] + ".template.spec.affinity"
    assert faults(manifests.read, [with_key(kind, path, {"podAffinity": {"a": bomb()}})]) == [
        (path, "too-deep")
    ]


def test_a_list_that_aliases_repeat_is_opened_once():
    items = [o.workload("a")]
    for _ in range(7):
        items = [{"apiVersion": "v1", "kind": "List", "items": items}] * 100
    assert len(manifests.read(items).jobs) == 1


def test_counts_cost_nothing():
    jobset = with_key("JobSet", "spec.replicatedJobs[0].replicas", 2**31 - 1)
    assert manifests.read_job(jobset).gang.groups[0].count == 2**31 - 1
    twice = copy.deepcopy(jobset)
    twice["spec"]["replicatedJobs"][0]["template"]["spec"]["parallelism"] = 2
    assert [code for _, code in faults(manifests.read_job, twice)] == ["invalid"]
    assert faults(manifests.read, [o.lws("a", 10**6)]) == [("spec.replicas", "too-large")]
