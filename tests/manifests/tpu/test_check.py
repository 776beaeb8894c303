import copy
import pickle
from itertools import islice

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import manifests
from accelsched.errors import InvalidInputError
from accelsched.tpu import Generation
from tests.manifests.tpu_objects import (
    LWS,
    POOL,
    TOPOLOGY,
    TPU,
    container,
    job,
    jobset,
    lws,
    manifest,
    pod,
    ray,
    template,
)

CPU = template(container(0))
ONE_HOST = template(topology="2x2")
LARGEST = template(topology="16x24x24", accelerator="tpu7x")
WHOLE, PARTS = {f"{LWS}exclusive-topology": POOL}, {f"{LWS}subgroup-exclusive-topology": POOL}
EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": POOL}
TERM = [
    {"key": key, "operator": "In", "values": [value]} for key, value in CPU["spec"]["nodeSelector"].items()
]
REQUIRED = {
    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": TERM}]}
}


def report(document, **options):
    (only,) = manifests.check_tpus(document, **options)
    return only


def codes(document):
    return [each.code for each in report(document).findings]


def sized(**resources):
    return template({"name": "main", "resources": resources})


def two(**env):
    return template(container(2, **env), container(2, "second"))


def pytorch(workers):
    specs = {"Master": {"template": template()}, "Worker": {"replicas": workers, "template": template()}}
    return manifest("kubeflow.org/v1", "PyTorchJob", "a", None, {"pytorchReplicaSpecs": specs})


# Each finding, a manifest that gets it alone, and a near miss that gets none.
FINDINGS = [
    ("invalid-slice", job(template(topology="2x8")), job()),
    ("invalid-slice", job(template(annotations={"cloud.google.com/gke-tpu-slice-topology": "3x3"})), job()),
    ("unknown-accelerator", job(template(accelerator="tpu-v6-slice")), job()),
    (
        "no-slice-selector",
        job(template(nodeSelector=None)),
        job(template(nodeSelector=None, affinity={"nodeAffinity": REQUIRED})),
    ),
    ("no-chips", job(CPU), lws(leader=CPU, size=5)),
    ("chips-per-pod", job(template(container(8))), job(template(container(8), topology="2x4"), 1)),
    ("chips-per-pod", lws(template(container(2))), lws(two())),
    ("tpu-limit", job(sized(requests={TPU: 4})), job(sized(requests={TPU: 4}, limits={TPU: "4"}))),
    ("tpu-limit", job(sized(requests={TPU: 2}, limits={TPU: 4})), job()),
    ("pod-count", job(parallelism=2), job(parallelism=8)),
    ("pod-count", job(completions=8), job(template(topology="2x4"), 2)),
    ("pod-count", job(completions=None), job(ONE_HOST, 7, subdomain=None, completionMode=None)),
    ("pod-count", lws(leader=CPU), lws(leader=CPU, size=5)),
    ("pod-count", lws(size=1), lws(ONE_HOST, size=1)),
    ("pod-count", lws(size=8, part=2, annotations=PARTS), lws(size=8, part=4, annotations=PARTS)),
    ("pod-count", ray(hosts=1), ray()),
    ("pod-count", ray(hosts=2, kind="RayJob"), ray(kind="RayJob")),
    ("pod-count", ray(hosts=2, kind="RayService"), ray(kind="RayService")),
    ("pod-count", ray(head=template()), ray(head=ONE_HOST)),
    ("pod-count", pytorch(4), pytorch(3)),
    ("pod-count", jobset(pods=4, pod=template(topology="4x8")), pod()),
    ("uneven-subgroups", lws(size=9, part=4, annotations=PARTS), lws(None, CPU, 9, 4, annotations=PARTS)),
    ("uneven-subgroups", lws(None, CPU, 4, 4), lws(None, CPU, 5, 4, "LeaderExcluded")),
    ("mixed-slices", lws(leader=template(accelerator="tpu-v5-lite-podslice")), lws(leader=template())),
    ("separate-slices", lws(ONE_HOST), lws(ONE_HOST, part=1)),
    ("group-spans-pools", lws(size=8, part=4, annotations=WHOLE), lws(part=4, replicas=2, annotations=WHOLE)),
    ("no-exclusive-placement", lws(replicas=2), lws(replicas=2, annotations=WHOLE)),
    ("no-exclusive-placement", jobset(replicas=2), jobset(replicas=2, annotations=EXCLUSIVE)),
    (
        "no-exclusive-placement",
        lws(size=8, part=4),
        lws(template(annotations={"kueue.x-k8s.io/podset-required-topology": POOL}), replicas=2),
    ),
    ("name-too-long", lws(name="a" * 51), lws(name="a" * 50)),
    ("name-too-long", job(name="a" * 62), job(name="a" * 61)),
    ("name-too-long", job(subdomain="a" * 64), job(subdomain="a" * 63)),
    ("name-too-long", jobset(name="a" * 52), jobset(name="a" * 51)),
    ("name-too-long", ray(group="a" * 60), ray(group="a" * 59)),
    ("host-list-too-long", lws(LARGEST, size=2304, name="a" * 22), lws(LARGEST, size=2304, name="a" * 21)),
    ("host-list-too-long", jobset(LARGEST, 2304, name="a" * 30), jobset(LARGEST, 2304)),
    ("not-indexed", job(completionMode=None), jobset()),
    ("no-subdomain", job(subdomain=None), job(template(container(TPU_WORKER_HOSTNAMES="b")), subdomain=None)),
    ("no-subdomain", jobset(network={"enableDNSHostnames": False}), jobset(network={"subdomain": "b"})),
    ("slice-count", ray(template(container(MEGASCALE_NUM_SLICES="2"))), ray(two(MEGASCALE_NUM_SLICES="1"))),
    ("fixed-worker-id", lws(template(container(TPU_WORKER_ID="0"))), lws(two(TPU_WORKER_ID="$(INDEX)"))),
    ("unequal-templates", lws(leader=two()), lws(two(), two())),
    ("unequal-templates", lws(CPU, ONE_HOST), lws(CPU, ONE_HOST, size=1)),
    ("port-clash", lws(two(TPU_PROCESS_PORT="8477")), lws(two(TPU_PROCESS_PORT="8478"))),
    ("bad-port", lws(two(TPU_PROCESS_PORT=None)), jobset(two(TPU_PROCESS_PORT="9000"))),
    ("tpu-init-container", lws(template(initContainers=[container(4, "warm")])), lws()),
    ("container-left-out", lws(two(), part=4), lws(part=4)),
    ("bad-subgroup-size", lws(size=8, part=3), lws()),
    ("leader-excluded-requests-tpus", lws(size=5, part=4, policy="LeaderExcluded"), lws()),
    ("unchecked-kind", manifest("apps/v1", "DaemonSet", "a", None, {"template": template()}), job()),
]


@pytest.mark.parametrize(("code", "wrong", "right"), FINDINGS, ids=[each[0] for each in FINDINGS])
def test_each_finding_and_a_near_miss(code, wrong, right):
    assert set(codes(wrong)) == {code}
    assert codes(right) == []
    found = report(wrong)
    assert all(each.path and each.message and each.fix for each in found.findings)
    assert {pickle.loads(pickle.dumps(found))} == {found}


def test_a_finding_names_its_field_and_fix():
    (count,), (shape,) = report(lws(leader=CPU)).findings, report(job(template(topology="2x8"))).findings
    assert (count.severity, count.path) == ("error", "spec.leaderWorkerTemplate.size")
    assert count.fix.startswith("set size to 5")
    assert (shape.path, shape.fix) == (f"spec.template.spec.nodeSelector[{TOPOLOGY}]", "use 4x4")


@pytest.mark.parametrize(
    ("document", "count"),
    [
        (lws(size=8, part=4, replicas=3), 6),
        (lws(None, CPU, 9, 4), 2),
        (lws(ONE_HOST, part=1, replicas=2), 8),
        (job(ONE_HOST, 7), 7),
        (jobset(replicas=5), 5),
        (ray(replicas=3), 3),
    ],
)
def test_slices_are_counted(document, count):
    assert [each.count for each in report(document).slices] == [count]


def test_the_variables_of_a_job_and_a_jobset():
    *_, last = report(job()).pods()
    assert (last.name, last.env["main"]["TPU_WORKER_HOSTNAMES"]) == ("a-3", "a-0.svc,a-1.svc,a-2.svc,a-3.svc")
    *_, last = report(jobset(two(TPU_TOPOLOGY="own"), replicas=2)).pods()
    assert (last.name, last.subdomain, last.group, last.index) == ("a-w-1-3", "a", 1, 3)
    assert [env["TPU_WORKER_ID"] for env in last.env.values()] == ["6", "7"]
    assert [env.get("TPU_TOPOLOGY") for env in last.env.values()] == [None, "4x4"]
    lone = report(job(ONE_HOST, 2, completionMode=None)).pods()
    assert [each.env["main"]["TPU_WORKER_HOSTNAMES"] for each in lone] == ["localhost"] * 2
    assert list(report(job(pods=2)).pods()) == []


def test_the_variables_of_a_ray_cluster():
    halves = container(2), container(2, "second", MEGASCALE_NUM_SLICES="2")
    *_, last = report(ray(template(*halves, topology="2x2x2", accelerator="tpu7x"), 2, 2)).pods()
    assert last.env["second"] == {
        "TPU_WORKER_ID": "3",
        "TPU_NAME": "w-1",
        "TPU_WORKER_HOSTNAMES": "w-1-0.a-headless,w-1-1.a-headless",
        "TPU_PROCESS_ADDRESSES": ",".join(f"w-1-{n}.a-headless:{p}" for n in (0, 1) for p in (8471, 8472)),
        "TPU_PROCESS_PORT": "8472",
        "MEGASCALE_SLICE_ID": "1",
        "MEGASCALE_COORDINATOR_ADDRESS": "w-0-0.a-headless:8081",
        "MEGASCALE_PORT": "8082",
    }
    assert "MEGASCALE_PORT" not in last.env["main"]
    assert next(report(ray(name="b" * 50)).pods()).subdomain == f"{'b' * 41}-headless"


def test_only_jobs_with_tpus_are_reported_and_each_once():
    child = job(name="a-w-0")
    child["metadata"]["ownerReferences"] = [{"kind": "JobSet", "name": "a"}]
    plain = job(template(container(0), nodeSelector=None), name="b")
    assert [each.kind for each in manifests.check_tpus([child, plain, jobset(), jobset()])] == ["JobSet"]
    assert report(child).name == "a-w-0"


def test_a_callers_own_generation():
    document = job(template(accelerator="tpu9"))
    own = Generation("v9", ["4x4"], hbm_gib_per_chip=1, gke_accelerator="tpu9")
    assert (report(document).outcome, report(document, generations=[own]).outcome) == ("unknown", "ok")


def test_vast_jobs_are_answered_at_once():
    assert "host-list-too-long" in codes(lws(size=2**31 - 1))
    for document in (lws(replicas=10**6), jobset(replicas=10**8), ray(replicas=10**8), job(ONE_HOST, 10**9)):
        assert len(list(islice(report(document).pods(), 9))) == 9


def places(data, path=()):
    yield path
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from places(value, (*path, key))


SECRET = "hunter2"
SECRETIVE = two(TPU_PROCESS_PORT=SECRET, MEGASCALE_NUM_SLICES=SECRET, TOKEN=SECRET)
SOUND = [
    lws(SECRETIVE, SECRETIVE, 8, 4),
    job(SECRETIVE),
    jobset(SECRETIVE, replicas=2),
    ray(SECRETIVE),
    pod(),
]
JUNK = [None, "", "x", "é" * 300, 0, -1, 1, 2**31 - 1, 10**30, 1.5, True, [], [[]], [None], {}, {1: 2}]


@settings(max_examples=400)
@given(st.data())
def test_mutated_input_raises_only_our_error_and_shows_no_secret(data):
    document = copy.deepcopy(data.draw(st.sampled_from(SOUND)))
    for _ in range(data.draw(st.integers(1, 2))):
        *above, last = data.draw(st.sampled_from(list(places(document))[1:]))
        parent = document
        for key in above:
            parent = parent[key]
        parent[last] = copy.deepcopy(data.draw(st.sampled_from(JUNK)))
    for call in (
        lambda: [(each, list(islice(each.pods(), 5))) for each in manifests.check_tpus(document)],
        lambda: [each.name for each in islice(manifests.lws_pods(document), 5)],
        lambda: manifests.requested_tpus(document),
        lambda: len(manifests.with_tpu_env(document)),
    ):
        try:
            shown = repr(call())
        except InvalidInputError as error:
            shown = str(error)
        assert SECRET not in shown


@pytest.mark.parametrize(
    ("name", "tpu", "count", "hosts", "unplaced"),
    [
        ("job-tpu7x-4x4x4", "tpu7x-4x4x4", 1, 16, False),
        ("jobset-multislice-v6e-2x4", "v6e-2x4", 2, 2, True),
        ("lws-cpu-leader-v6e-4x4", "v6e-4x4", 1, 4, False),
        ("lws-subgroups-v6e-2x4", "v6e-2x4", 2, 2, False),
        ("lws-v5e-4x4", "v5e-4x4", 3, 4, True),
        ("lws-vllm-v5e-4x4", "v5e-4x4", 2, 4, True),
        ("raycluster-multislice-v6e-4x4", "v6e-4x4", 2, 4, False),
    ],
)
def test_published_manifests(samples, name, tpu, count, hosts, unplaced):
    found = report(yaml.safe_load_all((samples / f"tpu/{name}.yaml").read_text(encoding="utf-8")))
    assert [(str(each.slice), each.count, each.slice.hosts) for each in found.slices] == [(tpu, count, hosts)]
    assert [each.code for each in found.findings] == ["no-exclusive-placement"] * unplaced
    ids = [int(env["TPU_WORKER_ID"]) for each in found.pods() for env in each.env.values()]
    assert ids == list(range(hosts)) * count
