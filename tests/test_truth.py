"""A result is true only if it means yes."""

import pytest

from accelsched import advice, gang, manifests, quota, tpu


@pytest.mark.parametrize(("cpus", "is_yes"), [(4, True), (5, False), (9, False)])
def test_decisions_and_placements(cpus, is_yes):
    cluster = quota.Cluster([quota.ClusterQueue("q", {"f": {"cpu": 8}})])
    first = quota.Workload("first", gang.Gang.of({"cpu": 4}), "q")
    cluster = quota.settle(cluster.submit(first)).cluster
    pods = gang.Gang.of({"cpu": cpus})
    assert bool(quota.decide(cluster, quota.Workload("w", pods, "q"))) is is_yes
    tree = gang.NodeTree(["rack"], [gang.Node("n", {"cpu": 4}, labels={"rack": "r"})])
    assert bool(gang.place(tree, pods)) is is_yes


@pytest.mark.parametrize(("size", "is_yes"), [(4, True), (5, False)])
def test_explanations_and_tpu_reports(size, is_yes):
    found = tpu.Slice.parse("v6e-16")
    (job,) = manifests.tpu_manifests(found, "lws")
    job["spec"]["leaderWorkerTemplate"]["size"] = size
    inventory = manifests.read([*manifests.tpu_manifests(found, "kueue"), job])
    assert [bool(each) for each in (*manifests.check_tpus(job), *advice.explain(inventory))] == [is_yes] * 2
    assert not quota.Unknown(())
