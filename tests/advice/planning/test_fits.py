import attrs
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from accelsched import advice, quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, Node, Taint, TaskGroup, Topology, TopologyRequest
from accelsched.quota import Admit, Cluster, ClusterQueue, Flavor, Preempt, Workload
from tests.quota.building import job, queue, running


def figures(found):
    return {each.flavor: (each.now, each.preempting, each.ever) for each in found}


@settings(max_examples=40)
@given(strategies.clusters(strategies.cohort_trees(topology=True)), st.data())
def test_what_is_offered_is_admitted_and_one_step_more_is_not(cluster, data):
    plain = [each for each in cluster.flavors.values() if not each.topology]
    cluster = cluster.replace(*(attrs.evolve(e, node_labels={"example.com/pool": e.name}) for e in plain))
    like = data.draw(strategies.workloads(cluster))
    assume(all(any(group.pod.requests.values()) for group in like.gang.groups))
    for fit in advice.fits(cluster, like):

        def gets(where, pods, outcomes, fit=fit):
            decision = quota.predict(where, fit.workload(pods))
            groups = decision.assignment.groups if isinstance(decision, outcomes) else ()
            return any(each.name == fit.group and fit.flavor in each.flavors.values() for each in groups)

        assert fit.now <= fit.preempting <= fit.ever
        for where, most, outcomes in (
            (cluster, fit.now, Admit),
            (cluster, fit.preempting, Admit | Preempt),
            (cluster.emptied(), fit.ever, Admit),
        ):
            assert not most or gets(where, most, outcomes)
            assert not gets(where, most + fit.step, outcomes)


def test_preemption_and_those_that_wait_count():
    cluster = Cluster([queue("a", 16, preemption=quota.Preemption(within_queue="LowerPriority"))])
    cluster = running(cluster, job("low", "a", 6)).submit(job("ahead", "a", 4, priority=9))
    [fit] = advice.fits(cluster, job("ahead", "a", 2, priority=1))
    assert (fit.now, fit.preempting, fit.ever, [each.workload for each in fit.victims]) == (3, 6, 8, ["low"])


def test_flavors_with_no_labels_are_still_told_apart():
    cluster = Cluster([ClusterQueue("a", {"x": {"gpu": 8}, "y": {"gpu": 3}})])
    found = advice.fits(cluster, job("mine", "a", 1))
    assert figures(found) == {"x": (8, 8, 8), "y": (3, 3, 3)}
    assert not any(each.selectable for each in found)


def test_a_closed_flavor_or_a_missing_queue_has_a_reason():
    cluster = Cluster([queue("a", 8)], flavors=[Flavor("gpu", node_taints=[Taint("spot")])])
    closed, missing = advice.fits(cluster, job("mine", "a", 1), queues=["a", "b"])
    assert (closed.ever, type(closed.reasons[0])) == (0, quota.Untolerated)
    assert (missing.flavor, missing.ever, missing.reasons[0].kind) == (None, 0, "queue-missing")
    with pytest.raises(InvalidInputError, match="group"):
        advice.fits(cluster, job("mine", "a", 1), group="worker")


def test_nodes_bound_a_topology_flavor_and_without_them_it_is_unknown():
    flavor = Flavor("gpu", node_labels={"pool": "a"}, topology="t")
    cluster = Cluster([queue("a", 64)], flavors=[flavor], topologies=[Topology("t", ["rack"])])
    nodes = [Node(f"n{n}", {"gpu": 8}, labels={"pool": "a", "rack": f"r{n // 3}"}) for n in range(5)]
    like = Workload(
        "mine", Gang([TaskGroup("w", 1, {"gpu": 8}, topology=TopologyRequest(required="rack"))]), "a"
    )
    [known], [unknown] = advice.fits(cluster.add(*nodes), like), advice.fits(cluster, like)
    assert (known.now, known.ever, known.unknown) == (3, 3, ())
    assert (unknown.now, unknown.unknown[0].kind) == (8, "nodes-unknown")


def test_the_workers_grow_in_whole_sub_groups_and_the_leader_stays():
    workers = TaskGroup("workers", 4, {"gpu": 2}, topology=TopologyRequest(sub_group_count=2))
    like = Workload("mine", Gang([TaskGroup("leader", 1, {"gpu": 1}), workers]), "a")
    [fit] = advice.fits(Cluster([queue("a", 16)]), like)
    assert (fit.group, fit.step, fit.ever) == ("workers", 2, 6)


def test_pods_that_ask_for_nothing_are_limited_only_by_a_quota_of_pods():
    idle = Workload("idle", {}, "ml")
    counted = Cluster([ClusterQueue("ml", {"a100": {"gpu": 8, "pods": 5}})])
    assert [(each.flavor, each.ever) for each in advice.fits(counted, idle)] == [("a100", 5)]
    with pytest.raises(InvalidInputError, match="ask for nothing that ml counts"):
        advice.fits(Cluster([ClusterQueue("ml", {"a100": {"gpu": 8}})]), idle)
