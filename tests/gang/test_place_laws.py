"""What holds for any nodes and any gang."""

import pickle
from collections import Counter
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from accelsched.gang import (
    Gang,
    Node,
    NodeTree,
    Placed,
    SliceLayer,
    TaskGroup,
    TopologyRequest,
    _branches,
    largest_gangs,
    place,
)

LEVELS = ("block", "rack", "kubernetes.io/hostname")
pods = st.fixed_dictionaries({"gpu": st.integers(0, 2), "cpu": st.integers(0, 3)})
levels = st.sampled_from(LEVELS)


@st.composite
def node_lists(draw):
    sizes = st.tuples(st.sampled_from("abc"), st.sampled_from("xyz"), st.integers(0, 8), st.integers(1, 9))
    return [
        Node(
            f"n{i}",
            {"gpu": gpus, "cpu": 12, "pods": slots},
            labels=dict(zip(LEVELS, (block, rack, f"n{i}"), strict=True)),
        )
        for i, (block, rack, gpus, slots) in enumerate(draw(st.lists(sizes, min_size=6, max_size=24)))
    ]


@st.composite
def units(draw, name):
    count, start = draw(st.integers(1, 12)), draw(st.integers(0, 2))
    mode = draw(st.sampled_from(["preferred", "required", None]))
    asked = {mode: LEVELS[start]} if mode else {}
    if mode and draw(st.booleans()):
        request = TopologyRequest(**asked, group=name)
        return [TaskGroup(name + n, c, draw(pods), topology=request) for n, c in (("w", count), ("l", 1))]
    layered = [level for level in LEVELS[start:] if draw(st.booleans())][:2]
    layers = [SliceLayer(level, size) for level, size in zip(layered, (4, 2), strict=False)]
    count = count + -count % 4 if layers else count
    return [TaskGroup(name, count, draw(pods), topology=TopologyRequest(**asked, slices=layers))]


gangs = st.builds(lambda a, b: Gang(a + b), units("a"), st.just([]) | units("b"))
streams = st.lists(gangs, min_size=1, max_size=4)


def run(tree, stream):
    """Each answer, with the tree that gave it."""
    for gang in stream:
        result = place(tree, gang)
        yield tree, result
        if isinstance(result, Placed):
            tree = tree.occupy_gang(result)


def spread(tree, placement, level):
    paths = {node.name: [node.labels[each] for each in LEVELS] for node in tree.nodes}
    counts = Counter()
    for domain in placement.domains:
        counts[tuple(paths[domain.values[0]][: LEVELS.index(level) + 1])] += domain.count
    return counts


@given(node_lists(), streams)
def test_a_placement_is_whole_fits_and_keeps_its_levels(nodes, stream):
    for tree, result in run(NodeTree(LEVELS, nodes), stream):
        if not isinstance(result, Placed):
            assert result.fit < result.count
            continue
        required = {}
        for group in result.gang.groups:
            placement, request = result.placements[group.name], group.topology
            assert placement.count == group.count
            for layer in request.slices:
                assert not any(count % layer.size for count in spread(tree, placement, layer.level).values())
            if request.required:
                required.setdefault(request.group or group.name, set()).update(
                    spread(tree, placement, request.required)
                )
        assert all(len(domains) == 1 for domains in required.values())
        after = tree.occupy_gang(result)
        assert all(amount >= 0 for free in after.available().values() for amount in free.amounts().values())
        assert after.free_gang(result) == tree != after


@given(node_lists(), streams)
def test_answers_do_not_depend_on_memos_node_order_or_the_cutting_of_wide_levels(nodes, stream):
    with mock.patch.object(_branches, "_WIDEST", 2):
        cut = list(run(NodeTree(LEVELS, reversed(nodes)), stream))
    pairs = zip(stream, run(NodeTree(LEVELS, nodes), stream), cut, strict=True)
    for gang, (tree, result), other in pairs:
        assert (tree, result) == other
        assert place(pickle.loads(pickle.dumps(tree)), gang) == result


@given(node_lists(), pods)
def test_the_largest_gang_fits_and_one_more_pod_does_not(nodes, pod):
    tree = NodeTree(LEVELS, nodes)
    for room in largest_gangs(tree, pod):
        request = TopologyRequest(required=room.level)
        most, more = (
            place(tree, Gang([TaskGroup("a", room.count + n, pod, topology=request)])) for n in (0, 1)
        )
        assert isinstance(most, Placed)
        assert (more.fit, more.best) == (room.count, room.domain)
