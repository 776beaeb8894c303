import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang
from accelsched.quota import Arrival, Cluster, Preemption, Series, simulate, summarize, timelines
from tests.quota.building import job, queue, running

GPU = ("gpu", "gpu")


def reclaiming():
    """b borrows 2 from 0 until a takes them back at 10; it is back in line at 15, and runs from 30 to 130."""
    lender = queue("a", 4, cohort="c", preemption=Preemption(reclaim_within_cohort="Any"))
    trace = [Arrival(job("big", "b", 6), 0, 100), Arrival(job("own", "a", 4), 10, 20)]
    return simulate(Cluster([lender, queue("b", 4, cohort="c")]), trace, requeue_delay=5)


def test_usage_borrowing_and_lost_work():
    summary = summarize(reclaiming())
    a, b = summary.queues.values()
    assert a.usage == (quota.ResourceUse(*GPU, 4, 80, 0, 0, 80 / 4 / 130, 4),)
    assert b.usage == (quota.ResourceUse(*GPU, 4, 660, 220, 60, 660 / 4 / 130, 6),)
    assert summary.total.usage == (quota.ResourceUse(*GPU, 8, 740, 220, 60, 740 / 8 / 130, 6),)
    assert (b.preemptions, b.waits.max, a.waits.max) == (1, 20, 0)
    assert hash(pickle.loads(pickle.dumps(summary))) == hash(summary)


def test_the_series():
    line = timelines(reclaiming())["b"]
    assert line.usage[GPU] == Series((0, 10, 30, 130), (6, 0, 6, 0))
    assert line.waiting == Series((0, 10, 30), (0, 1, 0))
    assert line.nominal == {GPU: 4}


def test_percentiles_are_nearest_ranks():
    replay = simulate(Cluster([queue("a", 1)]), [Arrival(job(f"j{n}", "a", 1), 0, 1) for n in range(200)])
    assert summarize(replay).total.waits == quota.Waits(99.5, 99, 179, 189, 197, 199)


def test_a_job_that_never_starts_makes_waits_worse():
    trace = [Arrival(job("fits", "a", 1), 0, 5), Arrival(job("huge", "a", 9), 0, 5)]
    figures = summarize(simulate(Cluster([queue("a", 1)]), trace)).queues["a"]
    assert (figures.jobs, figures.finished, figures.stuck, figures.never_started) == (2, 1, 1, 1)
    assert (figures.waits.p50, figures.waits.p90, figures.waits.mean) == (0, math.inf, math.inf)


def test_jobs_that_were_running_do_not_count_as_short_waits():
    cluster = running(Cluster([queue("a", 2)]), job("x", "a", 1), job("y", "a", 1))
    assert summarize(simulate(cluster, [], remaining=9)).total.waits is None
    assert summarize(simulate(cluster, [Arrival(job("z", "a", 1), 0, 1)], remaining=9)).total.waits.p50 == 9


def test_jobs_of_a_stopped_or_missing_queue_count_against_it():
    cluster = Cluster([queue("a", 1, stop_policy="Hold")], local_queues=[quota.LocalQueue("lq", "a")])
    jobs = [job("x", "lq", 1, namespace="default"), job("y", "typo", 1), job("z", "lq", 1, namespace="other")]
    summary = summarize(simulate(cluster, [Arrival(each, 0, 1) for each in jobs]))
    assert {name: each.stuck for name, each in summary.queues.items()} == {"a": 1, "typo": 1}
    assert summary.total.stuck == 3


def test_a_job_that_never_ends_keeps_its_quota():
    replay = simulate(Cluster([queue("a", 2)]), [Arrival(job("x", "a", 1), 10, math.inf)])
    assert timelines(replay)["a"].usage[GPU] == Series((0, 10), (0, 1))
    assert summarize(replay, until=20).total.usage[0].utilisation == 0.25
    with pytest.raises(InvalidInputError, match="before the end"):
        summarize(replay, until=5)


def test_cores_finished_pods_and_the_quota_of_cohorts():
    cluster = Cluster(
        [quota.ClusterQueue("a", {"f": {"cpu": 0}}, cohort="c")],
        cohorts=[quota.Cohort("c", {"f": {"cpu": 2}})],
    )
    workload = quota.Workload("x", Gang.of({"cpu": "500m"}, 4), "a")
    shrunk = quota.Workload("x", workload.gang, "a", reclaimable={"main": 1})
    cluster = cluster.reserve(shrunk, quota.decide(cluster, workload).assignment)
    summary = summarize(simulate(cluster, [], remaining=10))
    assert summary.queues["a"].usage == (quota.ResourceUse("f", "cpu", 0, 15, 15, 0, None, 1.5),)
    assert summary.total.usage[0].utilisation == 0.75


@given(st.data())
def test_the_figures_and_series_agree_with_the_stints(data):
    cluster = data.draw(strategies.clusters(max_running=4))
    trace = data.draw(strategies.traces(cluster, max_jobs=5))
    replay = simulate(cluster, trace, remaining=5, requeue_delay=1)
    summary = summarize(replay)
    for use in summary.total.usage:
        held = sum(
            float(group.usage[use.resource]) * (stint.end - stint.start)
            for each in replay.jobs
            for stint in each.stints
            for group in stint.assignment.groups
            if group.flavors.get(use.resource) == use.flavor
        )
        assert use.used == pytest.approx(held)
        assert 0 <= use.borrowed <= use.used >= use.lost >= 0
    waiting = Series.total(line.waiting for line in timelines(replay).values())
    assert min(waiting.values) >= 0
    assert waiting.values[-1] == sum(each.fate == "waiting" for each in replay.jobs)
    assert sum(each.jobs for each in summary.queues.values()) == len(replay.jobs)
