"""What holds for any nodes and any gang."""

import pickle
from collections import Counter
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from accelsched.gang import Gang, NodeTree, Placed, TaskGroup, TopologyRequest, largest_gangs, place
from accelsched.gang._placement import branches
from accelsched.strategies import gangs, node_trees


@st.composite
def streams(draw):
    tree = draw(node_trees())
    return tree, draw(st.lists(gangs(tree), min_size=1, max_size=4))


def run(tree, stream):
    """Each answer, with the tree that gave it."""
    for gang in stream:
        result = place(tree, gang)
        yield tree, result
        if isinstance(result, Placed):
            tree = tree.occupy_gang(result)


def spread(tree, placement, level):
    paths = {node.name: [node.labels[each] for each in tree.levels] for node in tree.nodes}
    counts = Counter()
    for domain in placement.domains:
        counts[tuple(paths[domain.values[0]][: tree.levels.index(level) + 1])] += domain.count
    return counts


@given(streams())
def test_a_placement_is_whole_fits_and_keeps_its_levels(case):
    for tree, result in run(*case):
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


@given(streams())
def test_answers_do_not_depend_on_memos_node_order_or_the_cutting_of_wide_levels(case):
    whole, stream = case
    with mock.patch.object(branches, "_WIDEST", 2):
        cut = list(run(NodeTree(whole.levels, reversed(whole.nodes)), stream))
    pairs = zip(stream, run(whole, stream), cut, strict=True)
    for gang, (tree, result), other in pairs:
        assert (tree, result) == other
        assert place(pickle.loads(pickle.dumps(tree)), gang) == result


@given(streams())
def test_the_largest_gang_fits_and_one_more_pod_does_not(case):
    tree, (gang, *_) = case
    pod = gang.groups[0].pod
    for room in largest_gangs(tree, pod):
        request = TopologyRequest(required=room.level)
        most, more = (
            place(tree, Gang([TaskGroup("a", room.count + n, pod, topology=request)])) for n in (0, 1)
        )
        assert isinstance(most, Placed)
        assert (more.fit, more.best) == (room.count, room.domain)
