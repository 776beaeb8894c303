import math
import pickle

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import quota
from accelsched.errors import InvalidInputError
from accelsched.gang import SliceLayer, Taint, TopologyRequest
from accelsched.strategies import tpu_slices
from accelsched.tpu import GENERATIONS, Generation, Slice, list_slices, smallest_slice

ALL = [each for name in GENERATIONS for each in list_slices(name)]
POOL = "cloud.google.com/gke-nodepool"
ACCELERATOR, TOPOLOGY = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"
NEXT = Generation(
    "v9", ["1x1x1", "2x2x1"], hbm_gib_per_chip=300, max_chips=512, gke_accelerator="tpu9", aliases=["nine"]
)


def refusal(call, *args, **kwargs):
    with pytest.raises(InvalidInputError) as caught:
        call(*args, **kwargs)
    return caught.value


def test_every_slice_adds_up_and_round_trips():
    for each in ALL:
        assert each.hosts * each.chips_per_host == each.chips == math.prod(each.axes)
        assert math.prod(each.host_bounds) == each.hosts
        assert math.prod(each.chips_per_host_bounds) == each.chips_per_host
        assert Slice(each.generation.name, each.topology, each.chips_per_host) == each
        assert Slice.parse(str(each), chips_per_host=each.chips_per_host) == each
        assert Slice.parse(each.accelerator_type).chips == each.chips
        if each.node_selector:
            labels = {**each.node_selector, "node.kubernetes.io/instance-type": each.machine_type}
            assert Slice.from_node_selector(labels) == each


@given(tpu_slices())
def test_a_slice_is_a_value(each):
    copy = pickle.loads(pickle.dumps(each))
    assert (copy, hash(copy), copy.axes) == (each, hash(each), each.axes)
    assert attrs.evolve(each) == each == eval(repr(each))


@given(st.sampled_from(list(GENERATIONS)), st.integers(0, 300) | st.integers(0, 10_000), st.integers(0, 9000))
def test_the_smallest_slice_is_the_first_that_is_enough(name, chips, gib):
    enough = (each for each in list_slices(name) if each.chips >= chips and each.hbm_gib >= gib)
    assert smallest_slice(name, chips=chips, hbm=f"{gib}Gi") == next(enough, None)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("v5p-100", "v5p-64 (2x4x4), v5p-128 (4x4x4)"),
        ("v5p-9", "v5p-8 (2x2x1), v5p-16 (2x2x2)"),
        ("v6e-512", "v6e-256 (16x16)"),
        ("v6e-4x2", "2x4"),
        ("v6e-3x4", "2x4, 4x4"),
        ("v5p-16x4x4", "4x4x16"),
        ("v4-16x16x16", "12x16x16"),
    ],
)
def test_an_invalid_slice_names_the_nearest(name, nearest):
    assert str(refusal(Slice.parse, name)).endswith(f"nearest: {nearest}")


@pytest.mark.parametrize(
    ("labels", "code", "key"),
    [
        ({ACCELERATOR: "tpu-v6e-slice"}, "required", TOPOLOGY),
        ({ACCELERATOR: "v6e", TOPOLOGY: "4x4"}, "unknown-generation", ACCELERATOR),
        ({ACCELERATOR: "tpu-v3-slice", TOPOLOGY: "2x2"}, "wrong-label", ACCELERATOR),
        ({ACCELERATOR: "tpu-v6e-slice", TOPOLOGY: "04x4"}, "wrong-label", TOPOLOGY),
        ({ACCELERATOR: "tpu-v6e-slice", TOPOLOGY: "4x2"}, "unsupported-topology", TOPOLOGY),
    ],
)
def test_selectors_that_match_no_node(labels, code, key):
    error = refusal(Slice.from_node_selector, labels)
    assert (error.code, error.path) == (code, f"[{key}]")


def test_a_callers_own_generation():
    found = Slice.parse("NINE-128", generations=[NEXT])
    assert (found.topology, found.hosts, found.hbm_gib) == ("4x4x8", 32, 128 * 300)
    assert Slice.from_node_selector(found.node_selector, generations=[NEXT]) == found
    assert smallest_slice(NEXT, chips=65) == found
    assert refusal(Slice.parse, "nine-128").code == "unknown-generation"
    larger = attrs.evolve(GENERATIONS["v4"], max_chips=4096)
    assert Slice.parse("v4-8192", generations=[larger]).topology == "16x16x16"


@pytest.mark.parametrize(
    "change",
    [
        {"name": "V-9"},
        {"topologies": ["2x2"]},
        {"topologies": [], "max_chips": 0},
        {"topologies": ["3x3x3"]},
        {"topologies": ["two"]},
        {"host_topology": "3x1"},
        {"hbm_gib_per_chip": 0},
        {"max_chips": 8},
        {"wraparound": "always"},
    ],
)
def test_an_unsound_generation_is_refused(change):
    refusal(attrs.evolve, NEXT, **change)


def test_node_variables():
    assert Slice("v6e", "8x16").node_env["TPU_TOPOLOGY_WRAP"] == "false,true,false"
    assert Slice("v5e", "2x2").node_env["TPU_WORKER_HOSTNAMES"] == "localhost"
    assert list(Slice("tpu7x", "4x4x4").node_env.values()) == ["tpu7x-128", "4x4x4", "true"]


def test_a_gang_keeps_each_slice_in_one_node_pool():
    tpu = Slice("v6e", "4x4")
    (one,), (three,) = tpu.gang().groups, tpu.gang(3, requests={"cpu": 2}).groups
    assert (one.count, one.topology) == (4, TopologyRequest(required=POOL))
    assert (three.count, three.topology) == (12, TopologyRequest(slices=[SliceLayer(POOL, 4)]))
    assert three.pod.requests.amounts() == {"cpu": 2000, "google.com/tpu": 4}
    assert Slice("v6e", "2x2").gang(3).groups[0].topology is None
    assert refusal(Slice("v2", "2x2").gang).code == "not-on-gke"


def test_quota_gives_a_gang_the_flavor_of_its_slice():
    tpu, taints = Slice("v6e", "4x4"), [Taint("google.com/tpu", "present")]
    flavors = [
        quota.Flavor(name, node_labels=Slice.parse(name).node_selector, node_taints=taints)
        for name in ("v5e-16", "v6e-16")
    ]
    queue = quota.ClusterQueue("q", {each.name: {"google.com/tpu": 32} for each in flavors})
    cluster = quota.Cluster([queue], flavors=flavors)
    decision = quota.decide(cluster, quota.Workload("a", tpu.gang(2, level=None), "q"))
    assert isinstance(decision, quota.Admit)
    assert "v6e-16" in repr(decision.assignment)
    assert isinstance(quota.decide(cluster, quota.Workload("a", tpu.gang(3, level=None), "q")), quota.Never)


JUNK = st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.lists(st.integers())
NAMES = st.from_regex(r"(tpu-)?(v4|v6e|7x)-[0-9]{1,120}(x[0-9]{1,60}){0,3}", fullmatch=True)


@given(JUNK | NAMES, JUNK)
def test_bad_input_raises_only_our_error(first, second):
    for call in (
        lambda: Slice.parse(first, chips_per_host=second),
        lambda: Slice.parse("v4-8", generations=first),
        lambda: Slice(first, second),
        lambda: Slice("v4", first),
        lambda: Slice.from_node_selector(first),
        lambda: Slice.from_node_selector({ACCELERATOR: "tpu7x", TOPOLOGY: first}),
        lambda: smallest_slice("v4", chips=first, hbm=second),
    ):
        try:
            assert isinstance(call(), Slice | None)
        except InvalidInputError as error:
            assert len(str(error)) < 600  # noqa: PT017
