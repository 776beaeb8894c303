import contextlib
import copy
import json
import pickle
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from accelsched import manifests, quota
from accelsched.errors import InvalidInputError
from accelsched.manifests import Document, read_cluster
from accelsched.resources import Quantity
from tests.benchmarks.dump import generate
from tests.manifests import objects as o

OLD = f"{o.KUEUE}v1beta1"


def faults(*documents, **options):
    with pytest.raises(InvalidInputError) as caught:
        manifests.read(documents, **options)
    return caught.value.faults


def places(*documents):
    return [(fault.path, fault.code) for fault in faults(*documents)]


def test_lists_are_opened_and_empty_documents_skipped():
    flavor, queue, local = o.queues()
    typed = {"apiVersion": "v1", "kind": "NamespaceList", "items": [{"metadata": {"name": "ml"}}]}
    cluster = read_cluster([None, {}, {"kind": "List", "items": [flavor, queue]}, [local], typed])
    found = [*cluster.flavors, *cluster.queues, *cluster.local_queues, *cluster.namespaces]
    assert found == ["f", "cq", "default/lq", "ml"]


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless += [endless] * 100
    assert places(endless) == [("", "too-deep")]


def test_v1beta1_reads_as_v1beta2():
    old = o.cluster_queue(
        version=OLD, cohort="c", admissionChecks=["a"], flavorFungibility={"whenCanPreempt": "Preempt"}
    )
    new = o.cluster_queue(
        cohortName="c",
        admissionChecksStrategy={"admissionChecks": [{"name": "a"}]},
        flavorFungibility={"whenCanPreempt": "MayStopSearch"},
    )
    assert read_cluster([old]).queues["cq"] == read_cluster([new]).queues["cq"]


def test_every_fault_of_every_object_is_reported_with_its_file():
    queue = o.cluster_queue("4 cores", cohort="c", queueingStrategy="Strict")
    too_few = {"podSets": [{"count": 2, "minCount": 3, "template": o.template(-1)}]}
    found = faults(Document(queue, "q.yaml"), o.workload("w", spec=too_few))
    assert {(fault.source, fault.path) for fault in found} == {
        ("q.yaml: ClusterQueue cq", "spec.cohort"),
        ("q.yaml: ClusterQueue cq", "spec.queueingStrategy"),
        ("q.yaml: ClusterQueue cq", "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"),
        ("Workload w", "spec.podSets[0].minCount"),
        ("Workload w", "spec.podSets[0].template.spec.containers[0].resources.requests[cpu]"),
    }
    assert "did you mean 'cohortName'" in found[0].message


def test_equal_faulty_workloads_are_each_reported():
    bad = {"podSets": [{"cuont": 2, "template": o.template()}]}
    found = faults(o.workload("a", spec=bad), o.workload("b", spec=bad))
    assert [fault.source for fault in found] == ["Workload a", "Workload b"]


def test_a_key_can_be_ignored():
    assert list(read_cluster([o.cluster_queue(future=1)], ignore_keys=["future"]).queues) == ["cq"]


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (o.manifest("Clusterqueue", "a"), ("kind", "not-supported")),
        (o.manifest("Cohort", "a", version=f"{o.KUEUE}v1alpha1"), ("apiVersion", "not-supported")),
        (o.manifest("Cohort", None), ("metadata.name", "required")),
        (o.manifest("Cohort", "a b"), ("metadata.name", "invalid")),
        (o.manifest("Cohort", "a") | {"parentName": "b"}, ("parentName", "unknown-field")),
        (o.manifest("AdmissionCheck", "a", {}), ("spec.controllerName", "required")),
        (o.manifest("ResourceFlavor", "a", {"topologyName": "t"}), ("spec.nodeLabels", "required")),
        (
            o.manifest("ResourceFlavor", "a", {"tolerations": [{}]}),
            ("spec.tolerations[0].operator", "invalid"),
        ),
        (o.workload("a", spec={"podSets": []}), ("spec.podSets", "invalid")),
        (o.workload("a", spec={"priorityClassName": "p"}, version=OLD), ("spec.priority", "required")),
        (o.configuration(fairSharing={}), ("fairSharing.preemptionStrategies", "required")),
        (o.configuration(fairsharing={}), ("fairsharing", "unknown-field")),
        ({"apiVersion": "v1", "metadata": {"name": "a"}}, ("kind", "required")),
        (
            {"api_version": "batch/v1", "kind": "Job", "metadata": {"name": "a"}},
            ("api_version", "snake-case"),
        ),
        ("text", ("", "wrong-type")),
    ],
)
def test_refusals(document, place):
    assert places(document) == [place]


def test_the_same_object_twice_is_one_and_two_different_are_an_error():
    twice = [*o.queues(), *o.queues(), o.job("a"), o.job("a", namespace="default")]
    assert len(manifests.read(twice).jobs) == 1
    (fault,) = faults(Document(o.cluster_queue(1), "a.yaml"), Document(o.cluster_queue(2), "b.yaml"))
    assert fault.code == "duplicate"
    assert "a.yaml" in fault.message
    assert fault.source.startswith("b.yaml")


def test_each_of_many_workloads_keeps_its_own_faults():
    def workload(index):
        stored = {"resourceVersion": "1"} if index % 2 else {}
        spec, status = {"priority": "high"} if index % 100 < 2 else {}, {"conditions": index % 150 < 2 or []}
        return o.workload(f"w{index}", spec=spec, status=status, **stored)

    given = [workload(index) for index in range(600)]
    assert [(each.source, each.path) for each in faults(*o.queues(), *given)] == [
        (f"Workload w{index}", path)
        for index in range(0, 600, 50)
        for path, step in (("status.conditions", 150), ("spec.priority", 100))
        if index % step == 0
    ]
    stored = read_cluster([*o.queues(), *given[1::2]]).waiting.values()
    assert {each.name for each in stored if each.gaps} == {
        f"w{index + 1}" for index in (*range(0, 600, 100), *range(0, 600, 150))
    }


def test_a_finished_workload_holds_nothing_so_its_stored_admission_is_not_read():
    status = o.holding(-1, o.condition("Finished"))
    inventory = manifests.read([*o.queues(), o.workload("done", 3, status=status, resourceVersion="1")])
    assert inventory.jobs[0].workload.gang.total() == {"cpu": Quantity.of(3)}
    assert not inventory.cluster.queues["cq"].gaps
    [typed] = faults(*o.queues(), o.workload("done", status=status))
    assert typed.path == "status.admission.podSetAssignments[0].resourceUsage[cpu]"


def test_a_fault_in_a_stored_workload_that_has_finished_leaves_no_doubt():
    def done(name, created):
        stored = {"resourceVersion": "1", "creationTimestamp": created, **o.owned_by("Job", "j")}
        status = o.holding(1, o.condition("Finished"), reclaimablePods=[{"name": "main", "count": 9}])
        return o.workload(name, status=status, **stored)

    inventory = manifests.read([*o.queues(), done("a", "2026-01-01T00:00:00Z"), done("b", "yesterday")])
    assert [(each.key, each.state) for each in inventory.jobs] == [
        ("default/j", "finished"),
        ("default/b", "finished"),
    ]
    assert not inventory.cluster.queues["cq"].gaps


@pytest.mark.parametrize(("admitted", "timer", "ends"), [("01:40", None, 160), ("02:00", 120, 180)])
def test_a_time_limit_counts_from_the_admission(admitted, timer, ends):
    status = o.holding()
    status["conditions"][1]["lastTransitionTime"] = f"1970-01-01T00:{admitted}Z"
    cluster = read_cluster(
        [*o.queues(), o.workload("w", spec={"maximumExecutionTimeSeconds": 60}, status=status)]
    )
    [held] = cluster.running.values()
    assert held.workload.timers.admitted_at == timer
    assert quota.deadline(held, cluster.settings).at == ends


def test_the_state_of_workloads():
    cluster = read_cluster(
        [
            *o.queues(),
            o.workload("runs", spec={"queueName": None}, status=o.holding(1, o.condition("Evicted", True))),
            o.workload("done", status=o.holding(1, o.condition("Finished"))),
            o.workload("off", spec={"active": False}, status=o.holding()),
            o.workload("resting", status={"conditions": [o.condition("Requeued", "False")]}),
        ]
    )
    (running,) = cluster.running.values()
    assert (running.workload.name, running.since, running.evicted) == ("runs", 100, True)
    waiting = {each.name: (each.active, each.backoff) for each in cluster.waiting.values()}
    assert waiting == {"off": (False, False), "resting": (True, True)}


@pytest.mark.parametrize(("timestamp", "requeued"), [("Eviction", 100), ("Creation", None)])
def test_the_requeuing_timestamp(timestamp, requeued):
    late = o.workload("a", status={"conditions": [o.condition("Evicted", reason="PodsReadyTimeout")]})
    settings = o.configuration(waitForPodsReady={"requeuingStrategy": {"timestamp": timestamp}})
    assert read_cluster([late, settings]).waiting["default/a"].requeued == requeued


def test_a_limit_range_applies_only_in_its_namespace():
    limits = o.manifest(
        "LimitRange", "l", {"limits": [{"type": "Container", "max": {"cpu": 1}}]}, version="v1"
    )
    cluster = read_cluster([limits, o.workload("a", 2), o.workload("a", 2, namespace="other")])
    assert cluster.waiting["default/a"].violations
    assert not cluster.waiting["other/a"].violations


def test_topology_requests_are_kept():
    request = {"required": "block", "podSetSliceRequiredTopology": "rack", "podSetSliceSize": 2}
    sets = {"podSets": [{"count": 4, "template": o.template(), "topologyRequest": request}]}
    topology = read_cluster([o.workload("a", spec=sets)]).waiting["default/a"].gang.groups[0].topology
    assert (topology.required, topology.slices[0].level, topology.slices[0].size) == ("block", "rack", 2)


def test_equal_gangs_and_assignments_are_one_object():
    cluster = read_cluster([generate(2, 600)])
    for values in (
        [each.gang for each in cluster.waiting.values()],
        [each.assignment for each in cluster.running.values()],
    ):
        assert len(set(map(id, values))) == len(set(values)) < len(values)


@pytest.mark.parametrize("wrap", [lambda data: data, lambda data: o.config_map(yaml.safe_dump(data))])
def test_settings_bare_or_in_a_config_map(wrap):
    rule = {"input": "mig", "strategy": "Replace", "outputs": {"gpu": "500m"}}
    given = o.configuration(
        fairSharing={"preemptionStrategies": ["LessThanInitialShare"]},
        resources={"excludeResourcePrefixes": ["example.com"], "transformations": [rule]},
    )
    inventory = manifests.read([wrap(given)])
    settings = inventory.cluster.settings
    assert (settings.fair_sharing, settings.excluded_prefixes) == (
        ("LessThanInitialShare",),
        ("example.com",),
    )
    assert settings.transformations[0].replace
    assert inventory.settings["fairSharing"] == "LessThanInitialShare"
    assert inventory.configuration
    assert not inventory.passed_over


@pytest.mark.parametrize(("enable", "strategies", "blocks"), [(True, 2, True), (False, 0, False)])
def test_v1beta1_settings_need_enable(enable, strategies, blocks):
    given = o.configuration("v1beta1", fairSharing={"enable": enable}, waitForPodsReady={"enable": enable})
    settings = read_cluster([given]).settings
    assert (len(settings.fair_sharing), settings.block_admission) == (strategies, blocks)


@pytest.mark.parametrize(
    ("tail", "cause"), [("kind: Other", "'kind' is given twice"), ("a: [hunter2", "not valid YAML")]
)
def test_bad_text_in_a_config_map(tail, cause):
    (fault,) = faults(o.config_map(yaml.safe_dump(o.configuration()) + tail))
    assert cause in fault.message
    assert "hunter2" not in fault.message


def test_a_config_map_without_a_yaml_parser(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    monkeypatch.delitem(sys.modules, "accelsched._yaml", raising=False)
    assert "accelsched[cli]" in faults(o.config_map(json.dumps(o.configuration())))[0].message


def test_two_different_configurations():
    assert places(o.configuration(), o.configuration(manageJobsWithoutQueueName=True)) == [("", "duplicate")]


def test_unmodelled_features_mark_only_what_they_could_affect():
    shrinks = {"podSets": [{"count": 2, "minCount": 1, "template": o.template()}]}
    claims = {
        "podSets": [
            {"template": o.template(resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])}
        ]
    }
    gates = {"PartialAdmission": False, "TASBalancedPlacement": True, "LocalQueueMetrics": False}
    cluster = read_cluster(
        [
            o.configuration(featureGates=gates, admissionFairSharing={}),
            *o.queues(),
            o.manifest("AdmissionCheck", "mk", {"controllerName": f"{o.KUEUE}multikueue"}),
            o.cluster_queue(name="remote", admissionChecksStrategy={"admissionChecks": [{"name": "mk"}]}),
            o.cluster_queue(name="usage", admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"}),
            o.workload("plain"),
            o.workload("shrinks", spec=shrinks),
            o.workload("claims", spec=claims),
        ]
    )
    marked = {each.name for each in (*cluster.queues.values(), *cluster.waiting.values()) if each.unmodelled}
    assert marked == {"shrinks"}
    assert not cluster.settings.unmodelled


def test_an_inventory_is_a_value():
    inventory = manifests.read([generate(2, 10, jobs=True)])
    assert {pickle.loads(pickle.dumps(inventory))} == {inventory}


def test_each_published_setup_loads_on_its_own(samples):
    paths = sorted((samples / "kueue").glob("*.yaml"))
    assert paths
    for path in paths:
        documents = [each for each in yaml.safe_load_all(path.read_text(encoding="utf-8")) if each]
        cluster = manifests.read(documents, complete=True).cluster
        for kind, found in (("ClusterQueue", cluster.queues), ("ResourceFlavor", cluster.flavors)):
            assert set(found) == {each["metadata"]["name"] for each in documents if each["kind"] == kind}


def slots(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from slots(value)


VALID = [
    *generate(1, 3, jobs=True)["items"],
    o.configuration(featureGates={"PriorityBoost": True}, resources={"transformations": [{"input": "a"}]}),
    o.workload("w", status=o.holding(admitted=False, admissionChecks=[{"name": "a", "state": "Pending"}])),
    o.job("j", status={"active": 1}),
    o.lws("l", 2),
]
ODD = [None, True, -1, 2**70, 1.5, "", "x y", [], [1], [{}], {}, {1: 2}]


@given(st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD)), min_size=1, max_size=3))
def test_bad_input_raises_only_the_librarys_error(changes):
    documents = json.loads(json.dumps(VALID))
    for index, value in changes:
        found = list(slots(documents))
        parent, key = found[index % len(found)]
        parent[key] = copy.deepcopy(value)
    before = copy.deepcopy(documents)
    with contextlib.suppress(InvalidInputError):
        manifests.read(documents)
    assert documents == before
