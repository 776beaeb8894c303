"""States that a cluster reaches when it is changed under running workloads, and rare turns of a cycle."""

import attrs
import pytest

from accelsched.gang import Gang, Node, TaskGroup, Topology, TopologyRequest
from accelsched.quota import (
    Admit,
    Arrival,
    Cluster,
    ClusterQueue,
    Cohort,
    Flavor,
    LocalQueue,
    NoRoom,
    Preempt,
    Preemption,
    Quota,
    Wait,
    Workload,
    decide,
    forecast,
    schedule,
    settle,
    simulate,
)
from tests.quota.building import job, queue, running

HOST = "kubernetes.io/hostname"
LOWER = Preemption(within_queue="LowerPriority")


def node(name, pool, gpus):
    return Node(name, {"gpu": gpus, "cpu": 4}, labels={"pool": pool, HOST: name})


def pools(queues, nodes, **options):
    flavors = [Flavor(name, node_labels={"pool": name}, topology="dc") for name in "xy"]
    return Cluster(queues, flavors=flavors, topologies=[Topology("dc", [HOST])], nodes=nodes, **options)


def on_a_host(name, queue_name, pods, requests=None, min_count=None):
    topology = TopologyRequest(required=HOST)
    group = TaskGroup("main", pods, requests or {"gpu": 1}, min_count=min_count, topology=topology)
    return Workload(name, Gang([group]), queue_name)


def repointed():
    """`low` runs in queue b, but its local queue now leads to a."""
    cluster = Cluster(
        [queue("a", 4), queue("b", 4, preemption=LOWER)], local_queues=[LocalQueue("team", "b")]
    )
    return running(cluster, job("low", "team", 4, namespace="default")).replace(LocalQueue("team", "a"))


def reserved_elsewhere():
    """`low` was sent to queue a, and given quota in b."""
    cluster = Cluster([queue("a", 4), queue("b", 4, preemption=LOWER)])
    return cluster.reserve(job("low", "a", 4), decide(cluster, job("low", "b", 4)).assignment)


@pytest.mark.parametrize("make", [repointed, reserved_elsewhere])
def test_a_victim_waits_again_in_the_queue_that_it_names(make):
    cluster, high = make(), job("high", "b", 4, priority=1)
    [low] = cluster.running
    steps = settle(cluster.submit(high)).steps
    assert [(step.cycle, step.workload, step.decision.assignment.queue) for step in steps] == [
        (1, "high", "b"),
        (2, "high", "b"),
        (2, low, "a"),
    ]
    assert isinstance(forecast(cluster.submit(high))["high"], Preempt)
    jobs = simulate(cluster, [Arrival(high, 1, 10)], remaining=100).jobs
    assert [stint.assignment.queue for stint in jobs[1].stints] == ["b", "a"]


def test_pods_stay_counted_on_a_host_that_moves_to_another_pool():
    queues = [ClusterQueue("a", {"x": {"gpu": 9}}), ClusterQueue("b", {"y": {"gpu": 9}})]
    cluster = running(pools(queues, [node("n", "x", 4)]), on_a_host("old", "a", 4)).replace(node("n", "y", 4))
    assert isinstance(decide(cluster, on_a_host("new", "b", 1)), Wait)
    assert isinstance(decide(cluster.release("old"), on_a_host("new", "b", 1)), Admit)


def test_pods_stay_counted_when_their_queue_drops_the_flavor():
    queues = [ClusterQueue(name, {"x": {"gpu": 9}}) for name in "ab"]
    cluster = running(pools(queues, [node("n", "x", 4)]), on_a_host("old", "a", 4))
    cluster = cluster.add(Flavor("plain")).replace(ClusterQueue("a", {"plain": {"gpu": 9}}))
    assert isinstance(decide(cluster, on_a_host("new", "b", 1)), Wait)


def test_a_gang_without_room_shrinks_on_the_flavor_of_its_full_size():
    """Two pods have quota on x, which has no nodes. Kueue tries them again on y, in the same cycle."""
    cluster = pools([ClusterQueue("a", {"x": {"gpu": 3}, "y": {"gpu": 9}})], [node("n", "y", 4)])
    cluster = running(cluster, on_a_host("old", "a", 2))
    new = on_a_host("new", "a", 4, min_count=1)
    for decision in decide(cluster, new), schedule(cluster.submit(new)).decisions["new"]:
        [group] = decision.assignment.groups
        assert (type(decision), group.count, group.flavors["gpu"]) == (Admit, 2, "y")


def test_a_head_that_loses_its_nodes_names_a_rival_that_asks_for_other_resources():
    queues = [ClusterQueue(name, {"x": {"gpu": 9, "cpu": 9}}) for name in "ab"]
    cluster = pools(queues, [attrs.evolve(node("n", "x", 4), allocatable={"gpu": 4, "cpu": 4, "pods": 1})])
    cycle = schedule(cluster.submit(on_a_host("first", "a", 1, {"cpu": 1}), on_a_host("second", "b", 1)))
    assert cycle.decisions["second"].reasons[0].subject == "first"


def test_a_head_that_never_had_room_does_not_blame_an_earlier_head():
    queues = [ClusterQueue("a", {"y": {"gpu": 9}}), ClusterQueue("b", {"x": {"gpu": 9}})]
    cluster = running(pools(queues, [node("m", "y", 4), node("n", "x", 4)]), on_a_host("old", "b", 4))
    cycle = schedule(cluster.submit(on_a_host("first", "a", 1), on_a_host("second", "b", 1)))
    assert [type(reason) for reason in cycle.decisions["second"].reasons] == [NoRoom]


def test_a_gang_admitted_in_part_holds_nothing_for_its_finished_pods():
    gang = Gang([TaskGroup("main", 6, {"gpu": 1}, min_count=1), TaskGroup("side", 2, {"gpu": 1})])
    waiting = [Workload("part", gang, "a", reclaimable={"side": 1}, priority=1), job("next", "a", 1)]
    after = settle(Cluster([queue("a", 5)], waiting=waiting)).cluster
    assert [group.count for group in after.running["part"].assignment.groups] == [3, 2]
    assert "next" in after.running


def test_a_shortage_counts_no_finished_pods():
    cluster = running(Cluster([queue("a", 4)]), job("old", "a", 4))
    gang = Gang([TaskGroup("main", 8, {"gpu": 1}, min_count=6)])
    [reason] = decide(cluster, Workload("new", gang, "a", reclaimable={"main": 5})).reasons
    assert (reason.count, reason.preemption) == (3, "disabled")


def test_of_nested_lending_limits_the_outer_one_is_named():
    keeps = ClusterQueue("b", {"gpu": {"gpu": Quota(8, lending_limit=1)}}, cohort="side")
    side = Cohort("side", {"gpu": {"gpu": Quota(0, lending_limit=0)}}, parent="org")
    [reason] = decide(
        Cluster([queue("a", 1, cohort="org"), keeps], cohorts=[side]), job("new", "a", 2)
    ).reasons
    assert (reason.limit.kind, reason.limit.owner) == ("lending-limit", "side")
