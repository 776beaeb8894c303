import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import advice, quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.gang import Node, Topology
from accelsched.quota import Arrival, Cluster, ClusterQueue, Flavor, Workload
from tests.quota.building import job, queue

NODE = {"gpu": 8}


def burst(name, count):
    return [Arrival(job(f"{name}{index}", name, 8), 0, 100) for index in range(count)]


def test_each_queue_gets_what_it_needs_on_any_executor():
    cluster = Cluster([queue("a", 8), queue("b", 8), queue("idle", 8)])
    problem = cluster, burst("a", 40) + burst("b", 4), "gpu"
    seen = []
    sizing = advice.size(*problem, node=NODE, wait=100, statistic="max", progress=seen.append)
    assert (sizing.answer.nodes, sizing.answer.total) == ({"a": 19, "b": 1, "idle": 0}, 20)
    assert set(seen) == set(sizing.trials)
    assert {each["queue"] for each in sizing.records()} == {"a", "b"}
    assert pickle.loads(pickle.dumps(sizing)) == sizing
    with ThreadPoolExecutor(2) as pool:
        assert advice.size(*problem, node=NODE, wait=100, statistic="max", executor=pool) == sizing
    assert advice.size(*problem, node=NODE, wait=0, queues=["b"]).answer.nodes == {"b": 3}


@settings(max_examples=25)
@given(strategies.cohort_trees(), st.data())
def test_the_answer_meets_the_target_and_one_node_less_does_not(cluster, data):
    trace, [first, *_] = data.draw(strategies.traces(cluster)), cluster.queues.values()
    group = first.resource_groups[0]
    flavor, node = (
        group.flavors[0].name,
        {name: "2Gi" if name == "memory" else 2 for name in group.covered_resources},
    )

    def meets(nodes):
        changed = cluster
        for name, count in nodes.items():
            for resource, amount in sizing.node.items():
                nominal = changed.queues[name].quota_of(flavor, resource).nominal + amount * count
                changed = changed.replace(changed.queues[name].with_quota(flavor, resource, nominal=nominal))
        figures = quota.summarize(quota.simulate(changed, trace)).queues
        return all(figures[name].waits is None or figures[name].waits.p95 <= 1 for name in nodes)

    sizing = advice.size(cluster, trace, flavor, node=node, wait=1)
    nodes = dict((sizing.answer or sizing.trials[-1]).nodes)
    assert meets(nodes) == (sizing.answer is not None)
    assert sizing.answer is None or not any(meets(nodes | {name: n - 1}) for name, n in nodes.items() if n)


def test_one_node_that_two_queues_share_beats_one_for_each():
    limits = {"a": 0, "b": 0, "pool": None}
    cluster = Cluster(
        ClusterQueue(name, {"gpu": {"gpu": quota.Quota(0, lending_limit=limit)}}, cohort="c")
        for name, limit in limits.items()
    )
    trace = [Arrival(job(name, name, 8), at, 100) for name, at in (("a", 0), ("b", 200))]
    assert advice.size(cluster, trace, "gpu", node=NODE, wait=0).answer.nodes == {"a": 0, "b": 0, "pool": 1}


@pytest.mark.parametrize(("namespace", "kind"), [(None, "queue-missing"), ("ml", "local-queue-missing")])
def test_jobs_in_a_misspelt_queue_leave_the_answer_open(namespace, kind):
    trace = [Arrival(Workload("j", NODE, "typo", namespace=namespace), 0, 100)]
    [gap] = advice.size(Cluster([queue("a", 8)]), trace, "gpu", node=NODE, wait=0).answer.gaps
    assert gap.kind == kind
    assert gap.subject.endswith("typo")


def test_no_quota_helps_jobs_that_wait_for_something_else():
    cluster = Cluster([ClusterQueue("a", {"x": {"gpu": 8, "cpu": 1}})])
    trace = [Arrival(Workload(name, {"gpu": 1, "cpu": 1}, "a"), 0, 10) for name in "ab"]
    assert advice.size(cluster, trace, "x", node=NODE, wait=0).answer is None


def test_a_topology_flavor_gets_nodes_like_its_own():
    flavor = Flavor("gpu", node_labels={"pool": "a"}, topology="t")
    nodes = [Node(name, {"gpu": 8, "cpu": 4}, labels={"pool": "a", "rack": "r"}) for name in "xy"]
    cluster = Cluster([queue("a", 16)], flavors=[flavor], topologies=[Topology("t", ["rack"])], nodes=nodes)
    sizing = advice.size(cluster, burst("a", 5), "gpu", wait=0)
    assert (sizing.answer.total, dict(sizing.node.amounts())) == (3, NODE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no node of 'gpu' to go by"),
        ({"node": {"cpu": 1}}, "a node must have"),
        ({"queues": ["b"]}, "queues: 'b'"),
        ({"statistic": "p80"}, "statistic"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InvalidInputError, match=message):
        advice.size(Cluster([queue("a", 8)]), burst("a", 2), "gpu", wait=0, **options)


def test_results_for_many_queues_have_a_short_repr():
    cluster, trace = Cluster(queue(f"q{index}", 8) for index in range(50)), burst("q0", 2)
    assert repr(advice.size(cluster, trace, "gpu", node=NODE, wait=0)).startswith(
        "<Sizing of gpu: 1 more node,"
    )
    assert repr(quota.summarize(quota.simulate(cluster, trace))) == "<Summary: 2 jobs in 50 queues>"
