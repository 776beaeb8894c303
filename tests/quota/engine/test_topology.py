import attrs
import pytest

from accelsched.gang import Gang, Node, Taint, TaskGroup, Topology, TopologyRequest
from accelsched.quota import (
    AdmissionCheck,
    Admit,
    Arrival,
    Cluster,
    ClusterQueue,
    Flavor,
    Never,
    NoRoom,
    Obstacle,
    Preempt,
    Preemption,
    Settings,
    Unknown,
    Wait,
    Workload,
    decide,
    forecast,
    predict,
    schedule,
    simulate,
)
from accelsched.tpu import Slice
from tests.quota.building import queue, running

HOST = "kubernetes.io/hostname"
NODES = [Node(f"n{i}", {"gpu": 4}, labels={"rack": f"r{i // 2}", HOST: f"n{i}"}) for i in range(4)]


def racks(*queues, nodes=NODES, **options):
    topologies, flavors = [Topology("dc", ["rack", HOST])], [Flavor("gpu", topology="dc")]
    return Cluster(queues, flavors=flavors, topologies=topologies, nodes=nodes, **options)


def in_a_rack(name, queue_name, pods, **options):
    group = TaskGroup("main", pods, {"gpu": 4}, topology=TopologyRequest(required="rack"))
    return Workload(name, Gang([group]), queue_name, **options)


def hosts(assignment):
    return [domain.values[0] for domain in assignment.groups[0].placement.domains]


def node(name, pool, gpus):
    return Node(name, {"gpu": gpus, "cpu": 4}, labels={"pool": pool, HOST: name})


def pools(queues, nodes, **options):
    flavors = [Flavor(name, node_labels={"pool": name}, topology="dc") for name in "xy"]
    return Cluster(queues, flavors=flavors, topologies=[Topology("dc", [HOST])], nodes=nodes, **options)


def on_a_host(name, queue_name, pods, requests=None, min_count=None):
    topology = TopologyRequest(required=HOST)
    group = TaskGroup("main", pods, requests or {"gpu": 1}, min_count=min_count, topology=topology)
    return Workload(name, Gang([group]), queue_name)


def test_two_heads_of_unrelated_queues_do_not_get_the_same_nodes():
    cluster = racks(queue("a", 16), queue("b", 16), queue("c", 16))
    cycle = schedule(cluster.submit(*(in_a_rack(name, name, 2) for name in "abc")))
    assert [hosts(cycle.decisions[name].assignment) for name in "ab"] == [["n0", "n1"], ["n2", "n3"]]
    assert isinstance(cycle.decisions["c"], Wait)
    assert cycle.decisions["c"].reasons[0].subject == "a, b"
    assert not any(free["gpu"] for free in cycle.cluster.node_tree("gpu").available().values())


def test_freed_nodes_wake_other_queues():
    trace = [Arrival(in_a_rack(name, name, 2), 0, run) for name, run in zip("abc", (50, 10, 5), strict=True)]
    jobs = simulate(racks(queue("a", 16), queue("b", 16), queue("c", 16)), trace).jobs
    assert [job.started for job in jobs] == [0, 0, 10]
    assert hosts(jobs[2].stints[0].assignment) == ["n2", "n3"]


def test_quota_is_free_but_the_racks_are_not():
    cluster = racks(queue("a", 99, preemption=Preemption(within_queue="LowerPriority")))
    cluster = running(cluster, in_a_rack("x", "a", 2), in_a_rack("y", "a", 1))
    decision = predict(cluster, in_a_rack("new", "a", 2))
    assert (type(decision), decision.cause, type(decision.reasons[0])) == (Wait, "NoRoomOnNodes", NoRoom)
    urgent = predict(cluster, in_a_rack("new", "a", 2, priority=1))
    assert isinstance(urgent, Preempt)
    assert ([victim.workload for victim in urgent.victims], hosts(urgent.assignment)) == (["y"], ["n2", "n3"])
    huge = decide(cluster, in_a_rack("new", "a", 3))
    assert (type(huge), huge.code) == (Never, "TopologyPlacementFailed")


def test_a_new_node_is_used_and_running_pods_stay_counted():
    cluster = running(racks(queue("a", 99)), in_a_rack("x", "a", 2), in_a_rack("y", "a", 2))
    grown = cluster.add(Node("n4", {"gpu": 4}, labels={"rack": "r9", HOST: "n4"}))
    assert hosts(decide(grown, in_a_rack("new", "a", 1)).assignment) == ["n4"]


@pytest.mark.parametrize(("pods", "verdict"), [(1, Unknown), (3, Never)])
def test_without_nodes_only_quota_can_say_never(pods, verdict):
    decision = decide(racks(queue("a", 8), nodes=[]), in_a_rack("new", "a", pods))
    assert isinstance(decision, verdict)
    assert verdict is Never or isinstance(decision.otherwise, Admit)


def test_a_provisioning_request_delays_the_placement():
    check = AdmissionCheck("scale-up", controller="kueue.x-k8s.io/provisioning-request")
    decision = decide(
        racks(queue("a", 99, checks=["scale-up"]), nodes=[], checks=[check]), in_a_rack("new", "a", 9)
    )
    (group,) = decision.assignment.groups
    assert (group.delayed, group.placement, decision.checks) == (True, None, ("scale-up",))


def test_a_tpu_slice_takes_one_whole_node_pool():
    tpu = Slice.parse("v6e-4x4")
    gang = tpu.gang()
    (group,) = gang.groups
    pool = group.topology.required or group.topology.slices[0].level
    labels = [{**group.pod.node_selector, pool: f"pool-{i // 4}", HOST: f"n{i}"} for i in range(1, 8)]
    cluster = Cluster(
        [ClusterQueue("a", {"v6e": {"google.com/tpu": 32}})],
        flavors=[Flavor("v6e", topology="pools")],
        topologies=[Topology("pools", [pool, HOST])],
        nodes=[Node(each[HOST], {"google.com/tpu": 4}, labels=each) for each in labels],
    )
    assert hosts(decide(cluster, Workload("train", gang, "a")).assignment) == ["n4", "n5", "n6", "n7"]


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


def test_a_node_that_is_down_is_waited_for_and_named():
    down = attrs.evolve(NODES[1], schedulable=False, taints=[Taint("node.kubernetes.io/not-ready")])
    cluster = racks(queue("a", 99), nodes=[NODES[0], down])
    decision = decide(cluster, in_a_rack("new", "a", 2))
    assert (type(decision), decision.reasons[-1]) == (Wait, Obstacle("nodes-not-ready"))
    assert "n1" in str(decision.reasons[0])
    assert isinstance(decide(cluster, in_a_rack("new", "a", 3)), Never)


@pytest.mark.parametrize(
    ("leader", "verdict"), [({"cpu": 1}, Never), ({"cpu": 1, "nvidia.com/gpu": 0}, Admit)]
)
def test_a_group_leaves_its_first_flavor_only_if_its_leader_asks_for_what_kueue_visits_first(leader, verdict):
    quotas = {"cpu": 9, "nvidia.com/gpu": 9}
    big = attrs.evolve(node("n", "y", 0), allocatable=quotas)
    cluster = pools([ClusterQueue("a", {"x": quotas, "y": quotas})], [big])
    together = TopologyRequest(required=HOST, group="g")
    groups = [
        TaskGroup("lead", 1, leader, topology=together),
        TaskGroup("work", 2, {"nvidia.com/gpu": 1}, topology=together),
    ]
    decisions = forecast(
        cluster.submit(Workload("gang", Gang(groups), "a"), on_a_host("small", "a", 1, {"cpu": 1}))
    )
    assert isinstance(decisions["gang"], verdict)
    if verdict is Never:
        assert decisions["gang"].reasons[-1] == Obstacle("first-flavor-only", "x", "lead")
        assert decisions["small"].reasons[0] == Obstacle("behind", "gang", "a")


@pytest.mark.parametrize("before", ["unknown", "quota-only", "no-room"])
@pytest.mark.parametrize(
    ("after", "verdict"), [("unknown", Unknown), ("quota-only", Admit), ("no-room", Never)]
)
def test_a_change_of_what_no_nodes_means_takes_effect(before, after, verdict):
    cluster = racks(queue("a", 8), nodes=(), settings=Settings(without_nodes=before))
    assert isinstance(decide(cluster.replace(Settings(without_nodes=after)), in_a_rack("w", "a", 1)), verdict)
