"""What the cases record beside the answer: each new Workload's fields, and the checks that it waits for."""

from accelsched import advice, manifests
from tests.live import cases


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
