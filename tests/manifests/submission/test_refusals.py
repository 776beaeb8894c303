"""Jobs that a cluster refuses or holds for good. The recorded cases cover each rule; these, what is said."""

import pytest

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

GPU = "nvidia.com/gpu"
CONTAINER = "spec.template.spec.containers[0]"


def sized(**resources):
    return {"containers": [{"name": "c", "image": "i", "resources": resources}]}


def plain_pod(**spec):
    pod = o.pod("a", labels=o.QUEUE)
    return pod | {"spec": pod["spec"] | spec}


def custom(name="w", **pod):
    replicated = {"name": name, "template": {"spec": {"template": o.template(**pod)}}}
    spec = {"replicatedJobs": [replicated]}
    return o.manifest("JobSet", "a", spec, version="jobset.x-k8s.io/v1alpha2", labels=o.QUEUE)


def limit_range(kind="Container", **bounds):
    return o.manifest("LimitRange", "r", {"limits": [{"type": kind, **bounds}]}, version="v1")


def answers(*documents, **options):
    return advice.explain(manifests.read([*o.queues(), *documents], **options))


def serving(kind="Deployment", name="a", labels=o.QUEUE, marks=None, **spec):
    template = o.template(restartPolicy=None) | {"metadata": {"annotations": marks}}
    return o.manifest(kind, name, {"template": template, **spec}, version="apps/v1", labels=labels)


def cron_job(name, labels=o.QUEUE):
    run = {"metadata": {"labels": o.QUEUE}, "spec": o.job("a")["spec"]}
    return o.manifest("CronJob", name, {"jobTemplate": run}, version="batch/v1", labels=labels)


def indexed(name, completions):
    job = o.job(name)
    return job | {"spec": job["spec"] | {"completionMode": "Indexed", "completions": completions}}


def without_queue(job):
    return job | {"metadata": {"name": "a", "labels": {"a": "b"}}}


CONFLICT = {f"{o.KUEUE}podset-{mode}-topology": "rack" for mode in ("required", "preferred")}
FRAMEWORKS = {"frameworks": ["batch/job", "deployment", "statefulset"]}
OUTSIDE = [
    o.configuration(managedJobsNamespaceSelector={"matchLabels": {"a": "b"}}, integrations=FRAMEWORKS),
    o.manifest("Namespace", "default", version="v1"),
]
REJECTED = [
    (
        [custom(containers=[{"env": [{"name": "RANK", "value": 0}]}])],
        "api-server",
        "spec.replicatedJobs[0].template.spec.template.spec.containers[0].env[0].value",
    ),
    ([serving(template=o.template())], "api-server", "spec.template.spec.restartPolicy"),
    ([serving(selector={"matchLabels": {"a": "b"}})], "api-server", "spec.template.metadata.labels"),
    ([serving("StatefulSet", "llama-3.1")], "api-server", "metadata.name"),
    ([cron_job("a" * 53)], "api-server", "metadata.name"),
    ([indexed("llama-3.1", 2)], "api-server", "metadata.name"),
    ([indexed("a" * 61, 11)], "api-server", "metadata.name"),
    ([serving(), *OUTSIDE], "no-workload", "metadata.namespace"),
    (
        [o.job("a", labels={f"{o.KUEUE}queue-name": "Q"}), *OUTSIDE],
        "kueue-webhook",
        f"metadata.labels[{o.KUEUE}queue-name]",
    ),
    (
        [
            o.pod(
                "a",
                labels=o.QUEUE | {f"{o.KUEUE}pod-group-name": "g", f"{o.KUEUE}pod-group-pod-index": "1"},
                annotations={f"{o.KUEUE}pod-group-total-count": "1"},
            )
        ],
        "no-workload",
        f"metadata.labels[{o.KUEUE}pod-group-pod-index]",
    ),
    ([o.job("a", pod={"restartPolicy": None})], "api-server", "spec.template.spec.restartPolicy"),
    ([o.job("A")], "api-server", "metadata.name"),
    ([o.job("a", pod=sized(requests={GPU: 1}))], "api-server", f"{CONTAINER}.resources.requests[{GPU}]"),
    ([o.job("a", pod=sized(limits={GPU: 0.5}))], "api-server", f"{CONTAINER}.resources.limits[{GPU}]"),
    ([o.job("a", pod=sized(limits={"gpu": 1}))], "api-server", f"{CONTAINER}.resources.limits[gpu]"),
    (
        [o.job("a", pod=sized(limits={"hugepages-2Mi": "2Mi"}))],
        "api-server",
        f"{CONTAINER}.resources.limits[hugepages-2Mi]",
    ),
    ([o.job("a", -1, labels={"a": "b"})], "api-server", f"{CONTAINER}.resources.requests[cpu]"),
    ([plain_pod(nodeName="n")], "api-server", "spec.nodeName"),
    ([plain_pod(priority=5)], "api-server", "spec.priority"),
    ([plain_pod(), limit_range("Pod", max={"cpu": 2})], "api-server", "spec"),
    (
        [o.job("a", labels={f"{o.KUEUE}queue-name": "Q"})],
        "kueue-webhook",
        f"metadata.labels[{o.KUEUE}queue-name]",
    ),
    ([custom("gpu_workers")], "no-workload", "spec.replicatedJobs[0]"),
    ([o.job("a", pod={"priorityClassName": "x"})], "no-workload", "spec.template.spec.priorityClassName"),
]


@pytest.mark.parametrize(("documents", "by", "path"), REJECTED)
def test_it_says_who_objects_to_which_field_and_lint_has_an_error(documents, by, path):
    [answer] = answers(*documents, complete=True)
    assert answer.outcome == "never"
    assert [(each.by, each.path) for each in answer.decision.reasons] == [(by, path)]
    assert [each.path for each in advice.lint([*o.queues(), *documents], complete=True).errors] == [path]


@pytest.mark.parametrize(
    "documents",
    [
        [cron_job("a" * 52)],
        [cron_job("a", {f"{o.KUEUE}max-exec-time-seconds": "0"})],
        [indexed("a" * 61, 10)],
        [serving("StatefulSet"), *OUTSIDE],
        [serving("StatefulSet", marks={f"{o.KUEUE}podset-slice-size": "2"})],
        [serving(labels=o.QUEUE | {f"{o.KUEUE}prebuilt-workload-name": "w"})],
        [
            o.job("a", labels={f"{o.KUEUE}queue-name": ""}),
            o.manifest("LocalQueue", "default", {"clusterQueue": "cq"}),
        ],
    ],
)
def test_what_only_looks_like_a_refusal_is_admitted(documents):
    assert [each.outcome for each in answers(*documents, complete=True)] == ["admit"]


def test_the_topology_annotations_of_a_custom_resource_are_checked_even_with_no_queue():
    job = without_queue(custom())
    job["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"] = {"annotations": CONFLICT}
    [answer] = answers(job)
    assert [each.by for each in answer.decision.reasons] == ["kueue-webhook"]


def test_with_its_feature_off_the_elastic_annotation_is_not_refused_and_not_modelled():
    job = custom()
    job["metadata"]["annotations"] = {f"{o.KUEUE}elastic-job": "true"}
    on = {"frameworks": ["jobset.x-k8s.io/jobset"]}
    [answer] = answers(
        job, o.configuration(featureGates={"ElasticJobsViaWorkloadSlices": False}, integrations=on)
    )
    assert answer.outcome == "unknown"


def test_the_templates_of_a_custom_resource_are_not_checked():
    [answer] = answers(custom(containers=[{"resources": {"requests": {"cpu": 1}}}], restartPolicy=None))
    assert answer.outcome == "admit"


def test_a_limit_range_can_supply_the_limit_of_a_pod_but_not_of_a_template():
    asks, defaults = sized(requests={GPU: 1}), limit_range(default={GPU: 1})
    found = answers(defaults, plain_pod(**asks), o.job("b", pod=asks))
    assert [each.decision.cause for each in found] == ["NoFit", "Refused"]


def test_a_bound_pod_with_no_queue_is_only_load():
    pod = o.manifest("Pod", "a", {"nodeName": "n", "containers": [{}]}, version="v1")
    assert [each.outcome for each in answers(pod)] == ["unmanaged"]


def test_a_typo_stays_bad_input():
    with pytest.raises(InvalidInputError, match="did you mean 'limits'"):
        answers(o.job("a", pod=sized(limit={"cpu": 1})))


@pytest.mark.parametrize(
    ("odd", "outcome"),
    [
        (custom(**sized(limit={"cpu": 1})), "unknown"),
        (custom(**sized(requests={"pods": 1})), "never"),
        (o.lws("a", 10**6), "unknown"),
        (o.workload("a", "lots"), "unknown"),
        (o.workload("a", spec={"podSets": [{"name": "x_y", "template": o.template()}]}), "unknown"),
    ],
)
def test_a_stored_job_with_a_fault_spoils_only_its_own_answer(odd, outcome):
    stored = odd | {"metadata": odd["metadata"] | {"uid": "1", "resourceVersion": "1"}}
    assert [each.outcome for each in answers(stored, o.job("b"))] == [outcome, "admit"]
