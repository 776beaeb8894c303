import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from accelsched.gang import Domain, Placement, Taint
from tests.manifests import objects as o

HOST = "kubernetes.io/hostname"
UNCONSTRAINED = {f"{o.KUEUE}podset-unconstrained-topology": "true"}


def topology(*levels, **options):
    return o.manifest("Topology", "t", {"levels": [{"nodeLabel": level} for level in levels]}, **options)


def setup():
    flavor = o.manifest("ResourceFlavor", "f", {"nodeLabels": {"pool": "p"}, "topologyName": "t"})
    return [topology("rack", HOST), flavor, *o.queues(100)[1:]]


def node(name, ready="True", spec=None, **allocatable):
    status = {
        "allocatable": allocatable or {"cpu": 4, "pods": 10},
        "conditions": [o.condition("Ready", ready)] if ready else None,
    }
    labels = {"pool": "p", "rack": "r", HOST: name}
    return o.manifest("Node", name, spec, version="v1", status=status, labels=labels)


def bound(name, to, phase="Running", **metadata):
    pod = o.pod(name, status={"phase": phase}, **o.owned_by("DaemonSet", "agent"), **metadata)
    pod["spec"]["nodeName"] = to
    return pod


def assigned(cpu=1, **fields):
    status = o.holding(cpu)
    status["admission"]["podSetAssignments"][0] |= fields
    return o.workload("w", cpu, status=status)


def group_of(workload):
    return manifests.read_cluster([*setup(), workload]).running["default/w"].assignment.groups[0]


def part(size=2, roots=("1", "2"), counts=None):
    values = [{"universal": "b"}, {"individual": {"prefix": "r", "roots": list(roots), "suffix": "x"}}]
    return {"domainCount": size, "valuesPerLevel": values, "podCounts": counts or {"universal": 3}}


def compact(*parts):
    return assigned(topologyAssignment={"levels": ["block", "rack"], "slices": list(parts)})


def test_nodes():
    spec = {"taints": [{"key": "spot", "effect": "NoExecute", "timeAdded": None}], "podCIDR": "10.0.0.0/24"}
    cordoned = {"unschedulable": True}
    given = [node("a", True, spec), node("b", "Unknown"), node("c", spec=cordoned), node("d", None, cpu=1)]
    nodes = manifests.read_nodes(given)
    assert [each.schedulable for each in nodes] == [True, False, False, False]
    assert nodes[0].taints == (Taint("spot", effect="NoExecute"),)
    assert nodes[3].allocatable.amounts() == {"cpu": 1000, "pods": 0}


def test_which_pods_take_room():
    pods = [
        bound("p", "a"),
        bound("done", "a", "Succeeded"),
        bound("elsewhere", "z"),
        bound("placed", "a", annotations=UNCONSTRAINED),
    ]
    assert manifests.read_nodes([node("a"), *pods])[0].used.amounts() == {"cpu": 2000, "pods": 2}
    inventory = manifests.read([*setup(), node("a"), *pods])
    assert inventory.cluster.nodes["a"].used.amounts() == {"cpu": 1000, "pods": 1}
    assert inventory.passed_over == {"Pod": 1}


def test_nodes_are_passed_over_when_no_flavor_has_a_topology():
    inventory = manifests.read([*o.queues(), node("a", cpu="lots"), bound("p", "a")])
    assert inventory.passed_over == {"Node": 1, "Pod": 1}


def test_what_is_assumed_of_nodes():
    assumed = "\n".join(manifests.read([*setup(), node("a", None), node("b", "False")]).assumptions)
    assert "Nodes with no Ready condition take no pods: a\n" in f"{assumed}\n"
    assert "only Workloads take room" in assumed


def test_both_forms_of_an_assignment():
    domains = [Domain(("b", "r1x"), 3), Domain(("b", "r2x"), 3), Domain(("b", "r3x"), 5)]
    listed = [{"values": list(each.values), "count": each.count} for each in domains]
    plain = assigned(topologyAssignment={"levels": ["block", "rack"], "domains": listed})
    for workload in (plain, compact(part(), part(1, "3", {"individual": [5]}))):
        assert group_of(workload).placement == Placement(["block", "rack"], domains)


def test_a_huge_domain_count_is_not_expanded():
    huge = {
        "domainCount": 2**31 - 1,
        "valuesPerLevel": [{"universal": "a"}] * 2,
        "podCounts": {"universal": 1},
    }
    assert group_of(compact(huge)).placement.domains == (Domain(("a", "a"), 2**31 - 1),)


def test_a_delayed_assignment_holds_the_workload():
    workload = assigned(delayedTopologyRequest="Pending")
    workload["status"]["conditions"].pop()
    assert group_of(workload).delayed
    assert not group_of(assigned(delayedTopologyRequest="Ready")).delayed
    assert manifests.read([*setup(), workload]).jobs[0].state == "held"


def test_a_running_workload_takes_room():
    running = assigned(3, topologyAssignment={"levels": [HOST], "domains": [{"values": ["a"], "count": 1}]})
    [each] = advice.explain(manifests.read([*setup(), node("a"), node("b"), running, o.job("j", 2)]))
    assert each.decision.assignment.groups[0].placement.domains == (Domain("b", 1),)


SLICE = "status.admission.podSetAssignments[0].topologyAssignment.slices[0]"


@pytest.mark.parametrize(
    ("document", "path", "code"),
    [
        (topology(), "spec.levels", "invalid"),
        (topology(HOST, "rack"), "spec.levels[0].nodeLabel", "invalid"),
        (topology("rack", "rack"), "spec.levels[1].nodeLabel", "duplicate"),
        (topology(None), "spec.levels[0].nodeLabel", "required"),
        (topology("rack", version=f"{o.KUEUE}v1alpha1"), "apiVersion", "not-supported"),
        (node("b", cpu="lots"), "status.allocatable[cpu]", "invalid-quantity"),
        (node("b", cpu=-1), "status.allocatable[cpu]", "invalid"),
        (node("a", cpu=1), "metadata.name", "duplicate"),
        (node("b c"), "metadata.labels", "invalid"),
        (bound("p", 7), "spec.nodeName", "wrong-type"),
        (compact(part(3)), f"{SLICE}.valuesPerLevel[1].individual.roots", "invalid"),
        (compact(part(counts={"individual": [1, 0]})), f"{SLICE}.podCounts.individual", "invalid"),
        (compact(part(counts={"individual": [1, 1], "universal": 1})), f"{SLICE}.podCounts", "invalid"),
        (compact(part() | {"valuesPerLevel": [{"universal": "b"}]}), f"{SLICE}.valuesPerLevel", "invalid"),
    ],
)
def test_faults(document, path, code):
    with pytest.raises(InvalidInputError) as caught:
        manifests.read_cluster([*setup()[1:], node("a"), document])
    assert [(fault.path, fault.code) for fault in caught.value.faults] == [(path, code)]


def places(data):
    for key in range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ():
        yield data, key
        yield from places(data[key])


@given(st.integers(0), st.sampled_from([None, -1, 10**30, 1.5, True, "", "x" * 99, [], [[]], {}, {"a": 1}]))
def test_a_damaged_field_raises_only_our_error(seed, junk):
    whole = [topology("rack", HOST), node("a"), bound("p", "a"), compact(part(counts={"individual": [1, 2]}))]
    for index in range(seed % 20, len(list(places(whole))), 20):
        damaged = copy.deepcopy(whole)
        owner, key = list(places(damaged))[index]
        owner[key] = junk
        try:
            explained = advice.explain(manifests.read([*damaged, *setup()[1:], o.job("j")]))
        except InvalidInputError as error:
            assert all(fault.message for fault in error.faults)  # noqa: PT017
        else:
            assert "default/j" in [each.workload for each in explained]
