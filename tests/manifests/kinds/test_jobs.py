import copy
import json
import pickle

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.manifests import PriorityClassRef, read_job
from accelsched.resources import ResourceMap
from tests.conformance import CASES, read_cases
from tests.conformance.jobs import podsets

K = "kueue.x-k8s.io/"
GOOD = [
    case["input"] for case in read_cases(CASES / "jobs/podsets.jsonl.gz") if "error" not in case["expect"]
]


def manifest(version, kind, name="a", metadata=(), **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


def template(resources=None, /, **spec):
    return {"spec": {"containers": [{"resources": resources}], **spec}}


def job(pod=None, **metadata):
    return manifest("batch/v1", "Job", metadata=metadata, spec={"template": pod or template()})


def limit_range(name="a", type="Container", **item):
    return manifest("v1", "LimitRange", name, spec={"limits": [{"type": type, **item}]})


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def requests(manifest, *objects):
    return read_job(manifest, objects).gang.groups[0].pod.requests


def faults_of(manifest, *objects):
    with pytest.raises(InvalidInputError) as caught:
        read_job(manifest, objects)
    return [(fault.code, fault.path) for fault in caught.value.faults]


def test_published_jobs(samples):
    expected = json.loads((samples / "jobs/expected.json").read_text())
    assert expected
    for name, entries in expected.items():
        documents = list(yaml.safe_load_all((samples / "jobs" / name).read_bytes()))
        for entry in entries:
            assert podsets({"job": documents[entry["document"]], "objects": documents}) == entry["expect"], (
                name
            )


@given(st.sampled_from(GOOD))
def test_reading_leaves_the_input_alone_and_ignores_its_order(case):
    before = copy.deepcopy(case)
    read = read_job(case["job"], case["objects"])
    assert case == before
    assert {read} == {read_job(case["job"], case["objects"][::-1]), pickle.loads(pickle.dumps(read))}


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=settings().max_examples * 5)
@given(
    st.sampled_from(GOOD),
    st.integers(0, 10**6),
    st.sampled_from(
        [None, True, -1, 2**31 - 1, 10**30, 0.5, "", "x y", [], [None], [[]], {}, {1: 2}, {"a": []}]
    ),
)
def test_a_damaged_job_is_read_or_refused_with_a_place(case, position, junk):
    case = copy.deepcopy(case)
    everywhere = [*places(case["job"]), *places(case["objects"])]
    owner, key = everywhere[position % len(everywhere)]
    owner[key] = junk
    try:
        assert read_job(case["job"], case["objects"]).gang.groups
    except InvalidInputError as error:
        faults = error.faults
    else:
        faults = ()
    assert all(fault.path or fault.code == "wrong-type" for fault in faults)


def test_names_and_namespaces():
    read = read_job(job(name=None, generateName="train-"), namespace="ml")
    assert (read.kind, read.namespace, read.name) == ("Job", "ml", "train-")
    assert read_job(job(namespace="dev"), namespace="ml").namespace == "dev"


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (None, ("wrong-type", "")),
        (manifest("apps/v1", "DaemonSet"), ("not-supported", "kind")),
        (manifest("kubeflow.org/v1", "MPIJob"), ("not-supported", "apiVersion")),
        (manifest("batch/v1", "Job"), ("required", "spec")),
        (job({"spec": {"containers": []}}), ("required", "spec.template.spec.containers")),
        (job(labels={"team": 7}), ("wrong-type", "metadata.labels[team]")),
        ({"api_version": "batch/v1", "kind": "Job"}, ("snake-case", "api_version")),
        (job(template(node_selector={})), ("snake-case", "spec.template.spec.node_selector")),
    ],
)
def test_one_mistake_is_one_fault(given, fault):
    assert faults_of(given) == [fault]


@pytest.mark.parametrize(
    ("names", "code"), [(["a", "A"], "duplicate"), ([f"j{i}" for i in range(19)], "invalid"), ([], "invalid")]
)
def test_pod_sets_are_distinct_and_at_most_eighteen(names, code):
    jobs = [{"name": name, "template": {"spec": {"template": template()}}} for name in names]
    jobset = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", spec={"replicatedJobs": jobs})
    assert faults_of(jobset) == [(code, "spec")]


def test_system_priority_classes_are_built_in():
    assert read_job(job(template(priorityClassName="system-node-critical"))).priority == 2_000_001_000


def test_the_lowest_of_several_default_priorities_wins():
    defaults = [priority_class(name, value, globalDefault=True) for name, value in (("a", 9), ("b", 3))]
    assert read_job(job(), defaults).priority_class == PriorityClassRef("PriorityClass", "b")


def test_an_object_may_be_repeated_but_not_contradicted():
    high = job(template(priorityClassName="high"))
    assert read_job(high, [priority_class("high", 1)] * 2).priority == 1
    assert faults_of(high, priority_class("high", 1), priority_class("high", 2)) == [
        ("duplicate", "metadata.name")
    ]


def test_objects_may_come_in_a_list():
    listed = {"apiVersion": "v1", "kind": "List", "items": [limit_range(default={"cpu": 2})]}
    typed = {**listed, "kind": "LimitRangeList", "items": [{**listed["items"][0], "kind": None}]}
    assert requests(job(), None, listed) == requests(job(), typed) == ResourceMap({"cpu": 2})


def test_an_absent_runtime_class_is_an_assumption():
    (assumption,) = read_job(job(template(runtimeClassName="kata"))).assumptions
    assert "kata" in assumption


@pytest.mark.parametrize(
    ("given", "feature"),
    [
        (job(template(resourceClaims=[{"name": "gpu"}])), "resource claims"),
        (job(labels={f"{K}prebuilt-workload-name": "w"}), "prebuilt Workloads"),
        (manifest("v1", "Pod", metadata={"labels": {f"{K}pod-group-name": "g"}}, **template()), "pod groups"),
    ],
)
def test_what_is_not_modelled_is_named(given, feature):
    assert read_job(given).unmodelled == (feature,)


def test_a_ray_job_on_an_existing_cluster_is_not_managed():
    read = read_job(manifest("ray.io/v1", "RayJob", spec={"clusterSelector": {"ray.io/cluster": "c"}}))
    assert (read.managed, read.gang.groups) == (False, ())


@pytest.mark.parametrize(
    ("item", "cpu"),
    [
        ({"defaultRequest": {"cpu": 2}, "default": {"cpu": 3}}, 2),
        ({"default": {"cpu": 3}, "max": {"cpu": 4}}, 3),
        ({"max": {"cpu": 4}, "min": {"cpu": 1}}, 4),
        ({"min": {"cpu": 1}}, 1),
    ],
)
def test_limit_range_defaults(item, cpu):
    assert requests(job(), limit_range(**item)) == ResourceMap({"cpu": cpu})
    assert requests(job(namespace="other"), limit_range(**item)) == {}


def test_a_default_request_beats_a_limit_in_a_template_but_not_in_a_pod():
    pod, defaults = template({"limits": {"cpu": 8}}), limit_range(defaultRequest={"cpu": 1})
    assert requests(job(pod), defaults) == ResourceMap({"cpu": 1})
    assert requests(manifest("v1", "Pod", **pod), defaults) == ResourceMap({"cpu": 8})


def test_limit_ranges_combine_whatever_their_order():
    ranges = limit_range("a", max={"cpu": 4}), limit_range("b", max={"cpu": 2})
    read = read_job(job(), ranges)
    assert read == read_job(job(), ranges[::-1])
    assert list(map(str, read.violations)) == [
        "spec.template.spec.containers[0]: cpu 4 is above the LimitRange's maximum, 2"
    ]


@pytest.mark.parametrize(
    ("item", "paths"),
    [
        ({"min": {"cpu": 2}, "max": {"cpu": 4}}, []),
        ({"max": {"cpu": 3}}, ["spec.template.spec.containers[0]"]),
        ({"min": {"cpu": 3}}, ["spec.template.spec.containers[0]"]),
        ({"type": "Pod", "max": {"cpu": 1}}, ["spec.template.spec"]),
        ({"type": "Pod", "max": {"cpu": 2}, "min": {"memory": "1Gi"}}, []),
        ({"type": "PersistentVolumeClaim", "max": {"cpu": 1}}, []),
    ],
)
def test_limit_range_bounds(item, paths):
    read = read_job(job(template({"requests": {"cpu": 2}, "limits": {"cpu": 4}})), [limit_range(**item)])
    assert [fault.path for fault in read.violations] == paths
