"""Pods, gangs, TPU slices and the nodes to place them on."""

from collections.abc import Mapping, Sequence

from hypothesis import strategies as st

from accelsched import gang
from accelsched._checks import check_count
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources import Quantity, ResourceMap
from accelsched.strategies._resources import pick, pod_resources
from accelsched.tpu import GENERATIONS, Generation, Slice, WorkerGroup, list_slices

GPU = "example.com/gpu"
LEVELS = ("example.com/block", "example.com/rack", "kubernetes.io/hostname")

_WORDS = pick("a", "b", "gpu-1")
_LABELS: st.SearchStrategy[dict[str, str]] = pick({}, {"a": "a"}, {"b": "", "a": "1"})
_NEAR = {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": {}, "topologyKey": "zone"}]}


def pod_shapes() -> st.SearchStrategy[gang.PodShape]:
    """Pods with resources, labels, selectors, affinity and tolerations."""
    terms = st.builds(
        gang.NodeTerm, st.lists(st.builds(gang.Requirement, _WORDS, st.just("In"), _WORDS), max_size=2)
    )
    tolerations = st.builds(gang.Toleration, _WORDS, seconds=st.none() | st.integers(0, 9))
    return st.builds(
        gang.PodShape,
        pod_resources(),
        labels=_LABELS,
        node_selector=_LABELS,
        affinity=st.none()
        | st.builds(gang.Affinity, st.lists(terms, max_size=2), pick({}, {"podAffinity": _NEAR})),
        tolerations=st.lists(tolerations, max_size=2),
    )


def gangs(tree: gang.NodeTree | None = None, /) -> st.SearchStrategy[gang.Gang]:
    """Gangs that are valid as workloads.

    Args:
        tree: If given, the pods are sized for its nodes and ask for its levels: required or preferred,
            in slices, or as a leader with workers. Otherwise they are any `pod_shapes`, and may shrink.
    """
    if tree is None:
        return gangs_of(pod_shapes(), st.integers(1, 12) | st.integers(1, 10**6))
    largest = ResourceMap()
    for node in tree.nodes:
        largest = largest.maximum(node.allocatable)
    return gangs_of(requests_within(largest).map(gang.PodShape), st.integers(1, 12), tree.levels)


def requests_within(room: Mapping[str, Quantity]) -> st.SearchStrategy[dict[str, int]]:
    """Requests for up to half of `room`, in steps of an eighth of it, or of one unit if that is more."""
    steps = {name: max(1, most.units // 8) for name, most in room.items() if name != "pods"}
    return st.fixed_dictionaries(
        {name: pick(1, 1, 1, 2, 2, 2, 0, 4).map(each.__mul__) for name, each in steps.items()}
    )


@st.composite
def gangs_of(
    draw: st.DrawFn,
    pods: st.SearchStrategy[gang.PodShape],
    counts: st.SearchStrategy[int],
    levels: Sequence[str] = (),
) -> gang.Gang:
    """Gangs of one or two pod sets. Kueue allows only one to have a `min_count`, so only the first may."""
    groups: list[gang.TaskGroup] = []
    for name in draw(pick(*[("main",)] * 3, ("main", "helper"))):
        count = draw(counts)
        if levels:
            groups += draw(_placed_groups(name, count, pods, levels))
        else:
            least = draw(pick(None, None, 1, count - 1)) if count > 1 and not groups else None
            groups.append(gang.TaskGroup(name, count, draw(pods), min_count=least))
    return gang.Gang(groups)


@st.composite
def _placed_groups(
    draw: st.DrawFn, name: str, count: int, pods: st.SearchStrategy[gang.PodShape], levels: Sequence[str]
) -> list[gang.TaskGroup]:
    mode, top = draw(pick(None, "required", "preferred")), draw(st.integers(0, len(levels) - 1))
    required, preferred = (levels[top] if mode == each else None for each in ("required", "preferred"))
    if mode and draw(pick(False, False, True)):
        together = gang.TopologyRequest(required=required, preferred=preferred, group=name)
        leader = gang.TaskGroup(f"{name}-leader", 1, draw(pods), topology=together)
        return [gang.TaskGroup(name, count, draw(pods), topology=together), leader]
    sliced = [level for level in levels[top:] if draw(pick(False, False, True))][:2]
    sizes = (4, 2) if count > 2 else (2, 1)
    layers = [gang.SliceLayer(level, size) for level, size in zip(sliced, sizes, strict=False)]
    request = gang.TopologyRequest(required=required, preferred=preferred, slices=layers)
    return [gang.TaskGroup(name, count + (-count % sizes[0] if layers else 0), draw(pods), topology=request)]


def node_trees(*, max_nodes: int = 24) -> st.SearchStrategy[gang.NodeTree]:
    """Blocks, racks and hosts, of uneven sizes. A rack's name is unique only within its block."""
    refuse(check_count(max_nodes, "max_nodes", 1))
    racks = st.tuples(pick("a", "b", "c"), pick("x", "y", "z"))
    sizes = st.fixed_dictionaries({"cpu": pick(12, 8), GPU: pick(8, 8, 4, 2, 1, 0), "pods": pick(9, 9, 4, 1)})
    rows = st.lists(st.tuples(racks, sizes, st.integers(1, 4)), min_size=1, max_size=max_nodes)

    def build(drawn: list[tuple[tuple[str, str], dict[str, int], int]]) -> gang.NodeTree:
        hosts = [(rack, size) for rack, size, copies in drawn for _ in range(copies)][:max_nodes]
        return gang.NodeTree(LEVELS, (_node(f"node-{index}", *host) for index, host in enumerate(hosts)))

    return rows.map(build)


def _node(name: str, rack: tuple[str, str], size: Mapping[str, int]) -> gang.Node:
    return gang.Node(
        name, size, labels={"example.com/pool": "main", **dict(zip(LEVELS, (*rack, name), strict=True))}
    )


def tpu_slices(*generations: Generation | str, max_hosts: int | None = None) -> st.SearchStrategy[Slice]:
    """Valid slices of the given generations, or of all. They shrink towards the smallest."""
    catalogs = [
        [each for each in list_slices(generation) if max_hosts is None or each.hosts <= max_hosts]
        for generation in generations or GENERATIONS
    ]
    if not any(catalogs):
        raise InvalidInputError(Fault("invalid", f"no slice has at most {max_hosts} hosts", "max_hosts"))
    return st.one_of([st.sampled_from(each) for each in catalogs if each])


@st.composite
def worker_groups(draw: st.DrawFn) -> WorkerGroup:
    """A leader and its workers, with or without sub-groups of any size that is allowed."""
    size = draw(st.integers(1, 25))
    parts = [each for each in range(1, size + 1) if size % each == 0 or (size - 1) % each == 0]
    part = draw(st.none() | st.sampled_from(parts))
    return WorkerGroup("serve-0", "serve", size, subgroup_size=part, leader_has_tpus=not draw(st.booleans()))
