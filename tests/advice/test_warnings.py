"""Each warning appears in `explain` and in `lint`, and a sound job beside it gets none."""

import pickle

import pytest
import yaml

from accelsched import advice, manifests
from accelsched.findings import CODES
from tests.manifests.objects import KUEUE, QUEUE, condition, configuration, job, lws, manifest

GPU, TPU = "nvidia.com/gpu", "google.com/tpu"
SLICE = {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "4x4"}
BROKEN = {"key": "broken", "effect": "NoSchedule"}


def flavor(name, **spec):
    return manifest("ResourceFlavor", name, spec)


def group(resources, *flavors):
    quotas = [{"name": each, "nominalQuota": "1000Gi" if each == "memory" else 64} for each in resources]
    return {
        "coveredResources": resources,
        "flavors": [{"name": each, "resources": quotas} for each in flavors],
    }


def queues(*groups, **spec):
    spec = {"namespaceSelector": {}, "resourceGroups": list(groups), **spec}
    return [manifest("ClusterQueue", "cq", spec), manifest("LocalQueue", "lq", {"clusterQueue": "cq"})]


def node(name, *, labels=(), taints=(), **sizes):
    status = {"allocatable": {"cpu": 64, "pods": 9, **sizes}, "conditions": [condition("Ready")]}
    return manifest(
        "Node",
        name,
        {"taints": list(taints)},
        version="v1",
        status=status,
        labels={"pool": "a", **dict(labels)},
    )


def asking(resources=None, count=1, *, marks=None, **pod):
    resources = {"requests": {"cpu": 4}} if resources is None else resources
    given = job("j", pod={"containers": [{"name": "c", "image": "i", "resources": resources}], **pod})
    given["spec"]["parallelism"] = count
    given["spec"]["template"]["metadata"] = marks or {}
    return given


def gpus(count):
    return {"limits": {GPU: count}}


def ceiling(hard, used=None, **spec):
    return manifest(
        "ResourceQuota", "cap", {"hard": hard, **spec}, version="v1", status=used and {"used": used}
    )


def marked(**metadata):
    return job("j") | {"metadata": {"name": "j", **metadata}}


POOL = flavor("f", nodeLabels={"pool": "a"})
BASE = [POOL, *queues(group(["cpu", GPU], "f"))]
RACKS = [
    manifest("Topology", "t", {"levels": [{"nodeLabel": "rack"}]}),
    flavor("f", nodeLabels={"pool": "a"}, topologyName="t"),
    *queues(group(["cpu"], "f")),
    node("n1", labels={"rack": "r"}, cpu=4),
]
TWO_GROUPS = [POOL, *queues(group(["cpu"], "f"), group([GPU], "g")), asking({"limits": {"cpu": 1, GPU: 1}})]
H100 = [flavor("h100", nodeLabels={"gpu": "h100"}), *queues(group(["cpu"], "f", "h100"))]
DEFAULT_REQUEST = manifest(
    "LimitRange", "r", {"limits": [{"type": "Container", "defaultRequest": {"cpu": 1}}]}, version="v1"
)
MULTIPLIED = {"input": "cpu", "multiplyBy": "a.io/n", "outputs": {GPU: 1}}
TIMES_TWO = asking({"limits": {"cpu": 1, "a.io/n": 2}})
TPUS = [flavor("f", nodeLabels=SLICE), *queues(group([TPU], "f"))]
RACK = {f"{KUEUE}podset-required-topology": "rack"}


def either(*tests):
    terms = [
        {"matchExpressions": [{"key": "gpu", "operator": how, "values": [value]}]} for how, value in tests
    ]
    return asking(
        affinity={
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    )


def indexed(count):
    given = asking({"limits": {TPU: 4}}, count, nodeSelector=SLICE, subdomain="s")
    given["spec"] |= {"completions": count, "completionMode": "Indexed"}
    return given


def scoped(name):
    test = {"scopeName": "PriorityClass", "operator": "In", "values": [name]}
    high = manifest("PriorityClass", "high", version="scheduling.k8s.io/v1") | {"value": 1}
    return [
        high,
        ceiling({"cpu": 1}, scopeSelector={"matchExpressions": [test]}),
        asking(priorityClassName="high"),
    ]


CASES = [
    ("pod-larger-than-nodes", [*BASE, node("n", **{GPU: 4})], [asking(gpus(8))], [asking(gpus(4))]),
    ("pod-larger-than-nodes", [*BASE, asking(gpus(1))], [node("n")], [node("n", labels={"pool": "other"})]),
    (
        "pod-larger-than-nodes",
        [*RACKS, node("n2", labels={"rack": "r"}, cpu=4)],
        [asking({"limits": {"cpu": 6}})],
        [asking()],
    ),
    (
        "taint-not-counted",
        [*BASE, node("n", taints=[BROKEN])],
        [asking()],
        [asking(tolerations=[{"operator": "Exists"}])],
    ),
    (
        "taint-not-counted",
        [*BASE, asking(gpus(1))],
        [node("n", taints=[BROKEN], **{GPU: 1})],
        [node("n", taints=[BROKEN | {"key": GPU}], **{GPU: 1})],
    ),
    (
        "taint-not-counted",
        [*RACKS, node("n2", labels={"rack": "r"}, taints=[BROKEN], cpu=4)],
        [asking(count=2)],
        [asking()],
    ),
    (
        "flavor-labels-clash",
        TWO_GROUPS,
        [flavor("g", nodeLabels={"pool": "b"})],
        [flavor("g", nodeLabels={"pool": "a"})],
    ),
    (
        "selector-ignored",
        [*H100, asking(nodeSelector={"gpu": "h100"})],
        [flavor("f")],
        [flavor("f", nodeLabels={"gpu": "t4"})],
    ),
    (
        "selector-ignored",
        [*H100, flavor("f")],
        [either(("In", "h100"))],
        [asking(nodeSelector={"kubernetes.io/os": "linux"})],
    ),
    (
        "selector-ignored",
        [*BASE, node("n"), asking(nodeSelector={"disk": "ssd"})],
        [node("m", labels={"pool": "b", "disk": "ssd"})],
        [node("m", labels={"disk": "ssd"})],
    ),
    (
        "selector-ignored",
        [*H100, flavor("f")],
        [either(("In", "a100"), ("In", "h100"))],
        [either(("NotIn", "t4"))],
    ),
    (
        "selector-ignored",
        [*BASE, H100[0], asking(nodeSelector={"gpu": "h100"})],
        [manifest("ClusterQueue", "other", {"resourceGroups": [group(["cpu"], "h100")]})],
        [],
    ),
    (
        "mistyped-key",
        BASE,
        [marked(labels={f"{KUEUE}local-queue-name": "lq"})],
        [marked(labels={f"{KUEUE}local-queue-name": "lq", **QUEUE})],
    ),
    ("no-flavor", [POOL, asking({})], queues(group(["cpu"], "f")), queues(group(["cpu", "pods"], "f"))),
    (
        "resource-quota",
        [*BASE, asking(count=2)],
        [ceiling({"requests.cpu": 7})],
        [ceiling({"requests.cpu": 8})],
    ),
    (
        "resource-quota",
        [*BASE, asking(count=2)],
        [ceiling({"count/pods": 1})],
        [ceiling({"pods": 2, "services": 0})],
    ),
    ("resource-quota", [*BASE, ceiling({"limits.cpu": 8})], [asking()], [asking({"limits": {"cpu": 8}})]),
    (
        "resource-quota",
        [*BASE, asking(gpus(2))],
        [ceiling({f"requests.{GPU}": 1})],
        [ceiling({f"limits.{GPU}": 1})],
    ),
    (
        "resource-quota",
        [*BASE, asking()],
        [ceiling({"cpu": 1}, scopes=["NotTerminating"])],
        [ceiling({"cpu": 1}, scopes=["Terminating"])],
    ),
    ("resource-quota", BASE, scoped("high"), scoped("low")),
    ("undercharged", [*BASE, DEFAULT_REQUEST], [asking({"limits": {"cpu": 3}})], [asking({})]),
    (
        "multiplier-excluded",
        [POOL, *queues(group(["cpu", GPU, "a.io/n"], "f")), TIMES_TWO],
        [configuration(resources={"transformations": [MULTIPLIED], "excludeResourcePrefixes": ["a.io/"]})],
        [configuration(resources={"transformations": [MULTIPLIED]})],
    ),
    ("pod-count", TPUS, [indexed(3)], [indexed(4)]),
    ("pod-count", TPUS, [asking({"limits": {TPU: 4}}, 3)], [asking({"limits": {TPU: 4}}, 4)]),
    ("misplaced-key", BASE, [marked(annotations=QUEUE)], [marked(annotations=QUEUE, labels=QUEUE)]),
    (
        "misplaced-key",
        BASE,
        [marked(labels=QUEUE, annotations={f"{KUEUE}priority-class": "high"})],
        [marked(labels=QUEUE)],
    ),
    ("misplaced-key", RACKS, [marked(labels=QUEUE, annotations=RACK)], [asking(marks={"annotations": RACK})]),
    (
        "mistyped-key",
        BASE,
        [marked(labels={f"{KUEUE}queue_name": "lq"})],
        [marked(labels={f"{KUEUE}job-uid": "a"})],
    ),
    (
        "mistyped-key",
        BASE,
        [marked(labels={"kueue.k8s.io/queue-name": "lq"})],
        [marked(labels={"example.com/queue-name": "lq"})],
    ),
    (
        "mistyped-key",
        RACKS,
        [asking(marks={"annotations": {f"{KUEUE}podset-require-topology": "rack"}})],
        [asking()],
    ),
    ("queue-in-other-namespace", BASE, [marked(labels=QUEUE, namespace="other")], [marked(labels=QUEUE)]),
]


def warnings(documents):
    (explanation,) = advice.explain(manifests.read(documents))
    return explanation.warnings


def linted(documents):
    return {each.code for each in advice.lint(documents).findings}


@pytest.mark.parametrize(("code", "around", "wrong", "sound"), CASES, ids=[each[0] for each in CASES])
def test_explain_and_lint_warn_alike(code, around, wrong, sound):
    assert {each.code for each in warnings([*around, *wrong])} == {code}
    assert code in linted([*around, *wrong])
    assert warnings([*around, *sound]) == ()
    assert code not in linted([*around, *sound])


def test_a_flavor_that_tolerates_its_own_taint():
    rest = queues(group(["cpu"], "f"))
    assert linted([flavor("f", nodeTaints=[BROKEN], tolerations=[{"operator": "Exists"}]), *rest]) == {
        "own-taint-tolerated"
    }
    assert (
        linted([flavor("f", nodeTaints=[BROKEN], tolerations=[{"key": "b", "operator": "Exists"}]), *rest])
        == set()
    )


def test_every_code_has_a_case():
    assert {code for code, check in CODES.items() if check == "pods"} <= {
        "own-taint-tolerated",
        *(each[0] for each in CASES),
    }


def test_only_explain_counts_what_a_resource_quota_has_in_use():
    documents = [*BASE, ceiling({"cpu": 8}, used={"cpu": 5}), asking()]
    assert [str(each.short) for each in warnings(documents)] == ["1"]
    assert linted(documents) == set()


def test_replicas_count_together_against_a_resource_quota():
    def found(cpu):
        inventory = manifests.read([*BASE, ceiling({"cpu": cpu}), lws("j", 3)])
        return {warning.code for each in advice.explain(inventory) for warning in each.warnings}

    assert (found(5), found(6)) == ({"resource-quota"}, set())


def test_a_job_whose_pods_are_queued_one_by_one_is_not_undercharged():
    given = asking(count=2, marks={"labels": QUEUE}) | {"metadata": {"name": "j", "labels": {"app": "a"}}}
    given["spec"]["suspend"] = False
    found = advice.explain(
        manifests.read([*BASE, configuration(integrations={"frameworks": ["batch/job", "pod"]}), given])
    )
    assert [(each.outcome, each.warnings) for each in found] == [("admit", ())] * 2


@pytest.mark.parametrize(
    ("executor", "main", "short"),
    [
        ({"memory": "512m"}, "a.jar", None),
        ({"memory": "30g"}, "a.py", None),
        ({"memory": "1g", "memoryOverhead": "512m"}, "a.jar", None),
        ({"memory": "4g", "memoryOverhead": "4g"}, "a.jar", "memory"),
        ({"coreRequest": None}, "a.jar", "cpu"),
    ],
)
def test_sparks_usual_overhead_is_no_warning_but_a_large_gap_is(executor, main, short):
    role = {"cores": 2, "coreRequest": "2"}
    spec = {"mainApplicationFile": main, "driver": role, "executor": role | {"instances": 3} | executor}
    given = manifest("SparkApplication", "j", spec, version="sparkoperator.k8s.io/v1beta2", labels=QUEUE)
    enabled = configuration(integrations={"frameworks": ["sparkoperator.k8s.io/sparkapplication"]})
    found = warnings([POOL, *queues(group(["cpu", "memory"], "f")), enabled, given])
    assert [(each.code, each.resource) for each in found] == [("undercharged", short)] * bool(short)
    assert short != "cpu" or "spec.executor.coreRequest" in found[0].fix


@pytest.mark.parametrize(
    "spec",
    [
        {"unschedulable": True},
        {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]},
    ],
)
def test_a_flavor_whose_nodes_are_all_down_is_a_warning(spec):
    down = node("x1") | {"spec": spec}
    [found] = warnings([*BASE, down, asking()])
    assert "is cordoned or not ready (x1)" in found.message
    assert warnings([*BASE, down, node("x2"), asking()]) == ()
    assert warnings([*BASE, down, asking(tolerations=[{"operator": "Exists"}])]) == ()
    assert warnings([*BASE, node("x1") | {"status": {"allocatable": {"cpu": 64}}}, asking()]) == ()


def test_a_flavor_that_the_input_lacks_is_not_taken_to_have_no_labels():
    assert warnings([*H100, asking(nodeSelector={"gpu": "h100"})]) == ()


def test_an_admission_check_may_bring_other_nodes():
    check = manifest("AdmissionCheck", "c", {"controllerName": f"{KUEUE}provisioning-request"})
    checked = queues(group([GPU], "f"), admissionChecksStrategy={"admissionChecks": [{"name": "c"}]})
    assert warnings([POOL, check, *checked, node("n"), asking(gpus(8))]) == ()


def test_a_warning_is_the_first_line_and_outlasts_the_documents():
    documents = [*BASE, node("n", **{GPU: 4}), asking(gpus(8), nodeSelector={})]
    inventory = manifests.read(documents)
    documents[-1]["spec"].clear()
    (explanation,) = advice.explain(pickle.loads(pickle.dumps(inventory)))
    heading, first, *_ = str(explanation).splitlines()
    assert heading == "Job default/j: admit"
    assert first.startswith(
        f"  Warning: each pod of main needs 8 {GPU}, and no node of flavor f has more than 4"
    )


def test_published_jobs_get_no_false_warning_on_published_queues(samples):
    def load(path):
        return [each for each in yaml.safe_load_all(path.read_text()) if each]

    warned = set()
    for setup in sorted(samples.glob("kueue/*.yaml")):
        queues = load(setup)
        local = next((each["metadata"] for each in queues if each["kind"] == "LocalQueue"), None)
        for path in sorted([*samples.glob("jobs/*.yaml"), *samples.glob("tpu/*.yaml")]) if local else ():
            jobs = load(path)
            for each in jobs:
                each["metadata"]["namespace"] = local.get("namespace", "default")
                each["metadata"].setdefault("labels", {})[f"{KUEUE}queue-name"] = local["name"]
            found = advice.explain(manifests.read([*queues, *jobs]))
            warned.update((path.name, warning.code) for each in found for warning in each.warnings)
    assert warned == {("jobset-paralleljobs.yaml", "no-flavor")}  # It requests nothing at all.
