import os
import pickle
import subprocess
import sys

import pytest

from accelsched.errors import InvalidInputError
from accelsched.gang import Affinity, Gang, PodShape, SliceLayer, TaskGroup, TopologyRequest


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda: TaskGroup("a", -1, {}), "count"),
        (lambda: TaskGroup("a", True, {}), "count"),
        (lambda: TaskGroup("a", 2**31, {}), "count"),
        (lambda: TaskGroup("a", 2, {}, min_count=0), "min_count"),
        (lambda: TaskGroup("a", 2, {}, min_count=3), "min_count"),
        (lambda: Gang([TaskGroup("a", 1, {})] * 2), "groups[1].name"),
        (lambda: PodShape(labels={"a": "b c"}), "labels"),
        (lambda: TopologyRequest(required="rack", unconstrained=False), ""),
        (lambda: TopologyRequest(group="g"), "group"),
        (lambda: TopologyRequest(slices=[SliceLayer("rack", 4), SliceLayer("host", 3)]), "slices[1].size"),
    ],
)
def test_a_bad_value_is_refused_with_its_path(make, path):
    with pytest.raises(InvalidInputError) as caught:
        make()
    assert caught.value.path == path


def test_a_shape_keeps_none_of_the_callers_containers():
    selector, preference = {"pool": "a"}, {"podAffinity": {"terms": [1]}}
    shape = PodShape(node_selector=selector, affinity=Affinity(other=preference))
    selector.clear()
    preference["podAffinity"]["terms"].clear()
    assert {shape} == {
        PodShape(node_selector={"pool": "a"}, affinity=Affinity(other={"podAffinity": {"terms": [1]}}))
    }


def test_a_hashed_gang_hashes_right_in_another_process():
    gang = Gang.of(PodShape({"cpu": 1}, node_selector={"pool": "a"}), 2)
    hash(gang)
    check = """
import pickle, sys
from accelsched.gang import Gang, PodShape
loaded, fresh = pickle.load(sys.stdin.buffer), Gang.of(PodShape({"cpu": 1}, node_selector={"pool": "a"}), 2)
assert loaded in {fresh} and loaded.groups[0].pod in {fresh.groups[0].pod}
assert loaded.groups[0].pod.requests in {fresh.groups[0].pod.requests}
"""
    environment = {**os.environ, "PYTHONHASHSEED": "random"}
    subprocess.run([sys.executable, "-c", check], input=pickle.dumps(gang), env=environment, check=True)
