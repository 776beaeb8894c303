"""What the cases record beside the answer: each new Workload's fields, and the checks that it waits for."""

from accelsched import advice, manifests
from tests.live import cases
from tests.manifests import objects as o
from tests.manifests.objects import KUEUE


def inventory_of(case):
    return manifests.read([*case["input"]["cluster"], *case["input"]["submit"]], complete=True)


def test_a_job_that_waits_gets_the_recorded_queue_priority_counts_and_topology():
    compared = 0
    for case in cases("kinds"):
        waits = case["expect"].get("workloads") == [{"outcome": "pending"}]
        if not waits or case["about"] in ("change", "elastic", "prebuilt Workload"):
            continue
        [recorded] = case["after"]["workloads"]
        [ours] = [job.workload for job in inventory_of(case).jobs if job.workload and not job.workload.uid]
        assert (ours.queue, ours.priority) == (recorded.get("queueName") or "", recorded["priority"]), case[
            "id"
        ]
        assert sorted(
            (each.count, (each.topology and each.topology.required) or "") for each in ours.gang.groups
        ) == sorted(
            (each["count"], (each.get("topologyRequest") or {}).get("required", ""))
            for each in recorded["podSets"]
        ), case["id"]
        compared += 1
    assert compared > 50


def test_a_job_with_quota_waits_for_the_recorded_checks_and_delayed_pod_sets():
    with_quota = [case for case in cases("checks") if "checks" in case["also"]]
    assert len(with_quota) > 20
    for case in with_quota:
        [name] = [each["metadata"]["name"] for each in case["input"]["submit"]]
        [answer] = advice.explain(inventory_of(case), [name])
        delayed = [each.name for each in answer.decision.assignment.groups if each.delayed]
        assert sorted(delayed) == sorted(case["also"]["delayed"]), case["id"]
        if answer.outcome == "admit":
            assert sorted(answer.decision.checks or ()) == sorted(case["also"]["checks"]), case["id"]


def test_a_pod_group_gets_the_role_names_that_kueue_gave_it():
    compared = 0
    for case in cases("kinds"):
        pods = [
            each
            for each in case["input"]["cluster"]
            if each["kind"] == "Pod" and "schedulingGates" in each["spec"]
        ]
        for pod in pods if case["about"] == "pod group" else ():
            marks = dict(pod["metadata"]["annotations"])
            recorded, marks[f"{KUEUE}pod-group-total-count"] = marks.pop(f"{KUEUE}role-hash"), "1"
            metadata = {"name": "a", "labels": pod["metadata"]["labels"], "annotations": marks}
            [job] = manifests.read([{**pod, "metadata": metadata, "status": None}]).jobs
            assert [each.name for each in job.workload.gang.groups] == [recorded], case["id"]
            compared += 1
    assert compared > 5


def test_the_order_of_an_affinitys_keys_does_not_make_a_role_but_its_values_do():
    def pod(name, test):
        terms = {"nodeSelectorTerms": [{"matchExpressions": [test]}]}
        given = o.pod(
            name,
            labels=o.QUEUE | {f"{KUEUE}pod-group-name": "g"},
            annotations={f"{KUEUE}pod-group-total-count": "3"},
        )
        given["spec"]["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        }
        return given

    test = {"key": "a", "operator": "In", "values": ["x"]}
    pods = [pod("a", test), pod("b", dict(reversed(test.items()))), pod("c", test | {"values": ["y"]})]
    [job] = manifests.read(pods).jobs
    assert sorted(each.count for each in job.workload.gang.groups) == [1, 2]
