from accelsched.gang import Gang, TaskGroup
from accelsched.quota import (
    Admit,
    Cluster,
    ClusterQueue,
    Fungibility,
    Never,
    Preemption,
    Settings,
    Transformation,
    Workload,
    decide,
    settle,
)
from accelsched.resources import ResourceMap
from tests.quota.building import job, queue, running


def test_a_scan_resumes_after_the_flavor_that_stopped_it():
    # The search leaves pods out, so the first flavor promises a preemption that does not make room.
    grid = {"first": {"gpu": 2, "pods": 2}, "second": {"gpu": 2, "pods": 2}}
    stops = {
        "preemption": Preemption(within_queue="LowerPriority"),
        "fungibility": Fungibility(when_can_preempt="MayStopSearch"),
    }
    cluster = running(Cluster([ClusterQueue("a", grid, **stops)]), job("x", "a", 0), job("y", "a", 0))
    workload = Workload("new", Gang.of({"gpu": 1}, 2), "a", priority=1)
    first = decide(cluster, workload, max_attempts=1)
    assert (first.cause, first.reasons[0].preemption) == ("NoLongerFits", "pods-not-searched")
    last = decide(cluster, workload)
    assert isinstance(last, Admit)
    assert (last.attempts, last.assignment.groups[0].flavors["gpu"]) == (2, "second")


def test_a_gang_admitted_in_part_holds_nothing_for_its_finished_pods():
    gang = Gang([TaskGroup("main", 6, {"gpu": 1}, min_count=1), TaskGroup("side", 2, {"gpu": 1})])
    waiting = [Workload("part", gang, "a", reclaimable={"side": 1}, priority=1), job("next", "a", 1)]
    after = settle(Cluster([queue("a", 5)], waiting=waiting)).cluster
    assert [group.count for group in after.running["part"].assignment.groups] == [3, 2]
    assert "next" in after.running


def test_settings_change_what_is_charged():
    rule = Transformation("mig", {"gpu": 2}, replace=True, multiply_by="slots")
    settings = Settings(transformations=[rule], excluded_prefixes=["hugepages-"])
    asked = ResourceMap({"mig": 1, "slots": 2, "hugepages-2Mi": "2Mi"})
    assert settings.charged(asked) == ResourceMap({"gpu": 4, "slots": 2})
    workload = Workload("new", {"gpu": 1, "fpga": 1}, "a")
    assert isinstance(decide(Cluster([queue("a", 4)]), workload), Never)
    lenient = decide(Cluster([queue("a", 4)], settings=Settings(ignore_undeclared=True)), workload)
    assert lenient.assignment.groups[0].usage == ResourceMap({"gpu": 1})
