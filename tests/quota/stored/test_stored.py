"""The stored form of a cluster. Run this module to write `fields.txt` again."""

import contextlib
import json
from pathlib import Path
from typing import get_args

import attrs
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import manifests, quota
from accelsched.errors import InvalidInputError
from accelsched.quota import restore_cluster, store_cluster
from accelsched.quota._stored import Stored, stored_fields
from accelsched.resources import Quantity
from accelsched.strategies import clusters, cohort_trees, workloads

HERE = Path(__file__).parent


def example():
    paths = sorted(HERE.parents[2].glob("examples/cluster/*.yaml"))
    cluster = manifests.read_cluster(
        [each for path in paths for each in yaml.safe_load_all(path.read_bytes())]
    )
    big = quota.Workload("big", {"nvidia.com/gpu": 32}, "gpus", namespace="vision", time_limit=60)
    return quota.schedule(cluster.submit(big)).cluster


def through_json(cluster):
    return restore_cluster(json.loads(json.dumps(store_cluster(cluster), sort_keys=True, allow_nan=False)))


def fields(hint):
    """Every stored field at or below a type."""
    if hint is not Quantity and isinstance(hint, type) and (attrs.has(hint) or hasattr(hint, "_fields")):
        for name, each in stored_fields(hint).items():
            yield f"{hint.__name__}.{name}"
            yield from fields(each)
    for part in get_args(hint):
        yield from fields(part)


def test_a_change_to_the_fields_is_noticed():
    """Once a version is released, a new field needs a new version and a line in `_ADDED`."""
    assert sorted(set(fields(Stored))) == (HERE / "fields.txt").read_text().split()


def test_version_1_still_opens():
    cluster = restore_cluster(json.loads((HERE / "version-1.json").read_text()))
    assert (len(cluster.queues), len(cluster.running), cluster.waiting["vision/big"].time_limit) == (2, 3, 60)
    assert isinstance(quota.forecast(cluster)["vision/big"], quota.Wait)


@settings(max_examples=40)
@given(clusters(cohort_trees(topology=True) | cohort_trees(usage_order=True)), st.data())
def test_a_restored_cluster_makes_the_same_decisions_from_then_on(cluster, data):
    for _ in range(data.draw(st.integers(0, 3))):
        cluster = quota.schedule(cluster).cluster
    restored, new = through_json(cluster), data.draw(workloads(cluster))
    assert restored == cluster
    assert store_cluster(restored) == store_cluster(cluster)
    for step in range(6):
        cycles = quota.schedule(cluster), quota.schedule(restored)
        assert cycles[0].decisions == cycles[1].decisions
        cluster, restored = (each.cluster for each in cycles)
        evicted = [key for key, each in cluster.running.items() if each.evicted]
        ended = [key for key in cluster.running if key not in evicted][: step % 2]
        cluster, restored = (
            e.requeue(*evicted).release(*ended).submit(*[new][step:]) for e in (cluster, restored)
        )
    assert restored == cluster


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.update(version=2), "reads up to version 1, not 2; upgrade"),
        (lambda data: data.pop("format"), "not what store_cluster gives"),
        (lambda data: data.pop("gangs"), "gangs: is missing"),
        (lambda data: data["cluster"]["running"].pop(), "part of it was lost or changed"),
        (
            lambda data: data["cluster"]["waiting"][0].update(priority="1"),
            r"waiting\[0\].priority: must be a whole",
        ),
        (lambda data: data["cluster"]["waiting"][0].update(gang=99), "no gang number 99"),
        (lambda data: data["cluster"]["waiting"][0].update(new=1), "'new' is not a stored field"),
    ],
)
def test_damaged_or_newer_data_is_refused_with_the_cause(damage, message):
    data = store_cluster(example())
    damage(data)
    with pytest.raises(InvalidInputError, match=message):
        restore_cluster(data)


WHOLE = json.dumps(store_cluster(example()))


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 30), min_size=8, max_size=8),
    st.integers(1, 8),
    st.sampled_from([None, -1, 0.5, "x", [], {}, True]),
)
def test_any_changed_value_is_refused(route, depth, value):
    data = part = json.loads(WHOLE)
    for step in route[:depth]:
        if isinstance(part, dict | list) and part:
            owner, key = part, (list(part) if isinstance(part, dict) else range(len(part)))[step % len(part)]
            part = owner[key]
    owner[key] = value
    with pytest.raises(InvalidInputError) if json.dumps(data) != WHOLE else contextlib.nullcontext():
        restore_cluster(data)


if __name__ == "__main__":
    (HERE / "fields.txt").write_text("\n".join(sorted(set(fields(Stored)))) + "\n")
