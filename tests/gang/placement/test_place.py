import pickle

import pytest

from accelsched.errors import InvalidInputError
from accelsched.gang import (
    Affinity,
    Domain,
    Exclusion,
    Gang,
    Node,
    NodeTerm,
    NodeTree,
    Placed,
    Placement,
    PodShape,
    Requirement,
    Room,
    SliceLayer,
    Taint,
    TaskGroup,
    Toleration,
    Topology,
    TopologyRequest,
    largest_gangs,
    place,
)

HOST = "kubernetes.io/hostname"
GPU = {"gpu": 1}


def node(name, rack, gpus=4, labels=None, **options):
    return Node(name, {"gpu": gpus}, labels={"rack": rack, HOST: name, **(labels or {})}, **options)


def tree_of(*nodes):
    return NodeTree(["rack", HOST], nodes)


def gang_of(count, pod=GPU, **request):
    return Gang([TaskGroup("main", count, pod, topology=TopologyRequest(**request))])


def on(**hosts):
    return Placement([HOST], [Domain(name, count) for name, count in hosts.items()])


TREE = tree_of(node("a", "r1"), node("b", "r1"), node("c", "r2"), node("d", "r2", 2))


def test_a_required_level_takes_the_tightest_domain():
    assert place(TREE, gang_of(5, required="rack")).placements == {"main": on(c=4, d=1)}


def test_fragmentation_is_told_from_lack_of_room():
    result = place(TREE.occupy(GPU, on(a=1)), gang_of(8, required="rack"))
    assert (result.level, result.best, result.fit, result.fit_anywhere) == ("rack", ("r1",), 7, 13)
    assert str(result) == (
        "main needs room for 8 pods within one rack, but the best, r1, "
        "holds 7 (all together hold 13). "
        "It would fit once other workloads are gone"
    )


@pytest.mark.parametrize(("count", "emptied", "bare"), [(3, True, True), (4, False, True), (5, False, False)])
def test_whether_it_would_fit_with_others_gone(count, emptied, bare):
    result = place(tree_of(node("a", "r1", used=GPU)).occupy(GPU, on(a=1)), gang_of(count))
    assert (result.fits_if_emptied, result.fits_if_bare) == (emptied, bare)


def test_each_node_is_ruled_out_once():
    ssd = {"disk": "ssd"}
    tree = tree_of(
        node("a", "r1", taints=[Taint("spot")]),
        node("b", "r1"),
        node("c", "r1", labels=ssd),
        node("d", "r1", labels=ssd, used={"gpu": 5}),
        node("e", "r1", labels=ssd),
        node("f", "r1", labels=ssd, schedulable=False),
    )
    not_c = Affinity([NodeTerm(match_fields=[Requirement("metadata.name", "NotIn", ["c"])])])
    result = place(tree, gang_of(5, PodShape(GPU, node_selector=ssd, affinity=not_c)))
    assert (result.nodes, result.fit) == (5, 4)
    assert result.excluded == (
        Exclusion("taint", "spot:NoSchedule", 1),
        Exclusion("selector", "disk=ssd", 1),
        Exclusion("affinity", "", 1),
        Exclusion("resource", "gpu", 1),
    )


def test_a_resource_that_no_node_has():
    assert place(TREE, gang_of(1, {"tpu": 1})).excluded == (Exclusion("resource", "tpu", 4),)
    assert isinstance(place(TREE, gang_of(1, {"tpu": 0})), Placed)


def test_extra_tolerations():
    tree = tree_of(node("a", "r1", taints=[Taint("spot")]))
    assert place(tree, gang_of(1)).fit == 0
    assert place(tree, gang_of(1), tolerations=[Toleration("spot", "Exists")]).placements["main"] == on(a=1)


def test_pod_slots_bind_only_where_they_are_listed():
    limited = Node("a", {"gpu": 4, "pods": 3}, labels={"rack": "r1", HOST: "a"}, used={"pods": 1})
    assert largest_gangs(tree_of(limited), GPU)[0].count == 2
    assert isinstance(place(tree_of(node("a", "r1")), gang_of(10**6, {})), Placed)


@pytest.mark.parametrize(
    ("tree", "asked", "kind", "words"),
    [
        (TREE, {"required": "block"}, "level-missing", "block, which the topology lacks"),
        (TREE, {"required": HOST, "slices": [SliceLayer("rack", 1)]}, "slice-level-too-high", "at rack"),
        (tree_of(), {}, "no-nodes", "no schedulable node"),
    ],
)
def test_requests_that_the_tree_cannot_serve(tree, asked, kind, words):
    result = place(tree, gang_of(1, **asked))
    assert (result.kind, result.fits_if_emptied) == (kind, False)
    assert words in str(result)


def test_a_leader_that_fits_nowhere():
    together = TopologyRequest(required="rack", group="g")
    gang = Gang(
        [TaskGroup("boss", 1, {"gpu": 5}, topology=together), TaskGroup("w", 2, GPU, topology=together)]
    )
    result = place(TREE, gang)
    assert (result.groups, result.leader_fits) == (("boss", "w"), False)
    assert "no node can take boss" in str(result)


def test_largest_gangs():
    assert largest_gangs(TREE, {"gpu": 2}) == (
        Room(None, 7),
        Room("rack", 4, ("r1",)),
        Room(HOST, 2, ("r1", "a")),
    )
    for tree in (TREE, tree_of()):
        assert largest_gangs(tree, {"gpu": 5}) == (Room(None, 0), Room("rack", 0), Room(HOST, 0))


def test_updates_pass_over_what_the_tree_lacks():
    assert TREE.occupy(GPU, on(z=1)) == TREE
    assert TREE.occupy(GPU, Placement(["zone"], [Domain("a", 1)])) == TREE
    flat = NodeTree([HOST], TREE.nodes).occupy(GPU, on(a=9, z=1))
    assert flat.available()["a",]["gpu"].amount("gpu") == -5
    assert largest_gangs(flat, GPU)[0].count == 10


def test_nodes_that_share_a_hostname_are_one_leaf():
    tree = tree_of(node("a", "r1"), node("b", "r2", labels={HOST: "a"}))
    assert place(tree, gang_of(8, required=HOST)).placements["main"] == on(a=8)


def test_values_are_hashable_and_picklable():
    placed = place(TREE, gang_of(5))
    for value in (TREE.occupy_gang(placed), tree_of(), placed, place(TREE, gang_of(50))):
        copy = pickle.loads(pickle.dumps(value))
        assert (copy, hash(copy)) == (value, hash(value))
    assert pickle.loads(pickle.dumps(TREE.occupy_gang(placed))).emptied() == TREE != TREE.occupy_gang(placed)


def test_memos_stay_bounded():
    for millis in range(1, 1200):
        place(TREE, gang_of(99, {"gpu": 1, "cpu": f"{millis}m"}))
    assert max(len(TREE._leaves.scorers), len(TREE._root.memo)) <= 1024


def pair(*counts, second="rack"):
    levels = ["rack", *[second] * len(counts)]
    return Gang(
        TaskGroup(f"g{i}", count, GPU, topology=TopologyRequest(required=levels[i], group="g"))
        for i, count in enumerate(counts)
    )


@pytest.mark.parametrize(
    ("make", "code", "path"),
    [
        (lambda: Topology("t", []), "invalid", "levels"),
        (lambda: Topology("t", [HOST, "rack"]), "invalid", "levels[0]"),
        (lambda: NodeTree(["rack", "rack"], []), "duplicate", "levels[1]"),
        (lambda: tree_of(node("a", "r1"), node("a", "r2")), "duplicate", "nodes[1].name"),
        (lambda: node("a", "r1", -1), "invalid", "allocatable[gpu]"),
        (lambda: node("a", 1), "invalid", "labels[rack]"),
        (lambda: on(a=-1), "invalid", "domains[0].count"),
        (lambda: Placement(["block", "rack"], [Domain("r1", 1)]), "invalid", "domains[0].values"),
        (lambda: place(TREE, pair(2, 2)), "invalid", "groups[1].topology.group"),
        (lambda: place(TREE, pair(1, 2, 2)), "invalid", "groups[2].topology.group"),
        (lambda: place(TREE, pair(1, 2, second=HOST)), "invalid", "groups[1].topology.group"),
        (
            lambda: place(TREE, gang_of(5, slices=[SliceLayer("rack", 2)])),
            "slice-size-not-a-divisor",
            "groups[0].topology.slices[0].size",
        ),
    ],
)
def test_bad_input(make, code, path):
    with pytest.raises(InvalidInputError) as caught:
        make()
    assert (caught.value.code, caught.value.path) == (code, path)


@pytest.mark.parametrize("racks", [("r1", "r2"), ("r2", "r1"), ("r1", "r1")])
def test_causes_that_rule_out_as_many_nodes_are_listed_by_name(racks):
    offers = {"a": {"cpu": 1, "gpu": 0}, "b": {"cpu": 0, "gpu": 1}}
    nodes = [
        Node(n, offers[n], labels={"rack": rack, HOST: n}) for n, rack in zip(offers, racks, strict=True)
    ]
    result = place(tree_of(*nodes), gang_of(1, {"cpu": 1, "gpu": 1}))
    assert result.excluded == (Exclusion("resource", "cpu", 1), Exclusion("resource", "gpu", 1))
