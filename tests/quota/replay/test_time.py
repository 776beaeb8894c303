"""Time limits, checkpoints, provisioning, backoffs, storms and start times."""

import math

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import quota
from accelsched.errors import InvalidInputError
from accelsched.quota import Arrival, Awaited, Cluster, Preemption, StartTime, Timers, simulate, start_times
from accelsched.strategies import clusters
from tests.quota.building import job, looping, queue

PREEMPTING = Cluster([queue("a", 8, preemption=Preemption(within_queue="LowerPriority"))])
URGENT = Arrival(job("urgent", "a", 8, priority=1), 250, 100)


def holding(*workloads, gpus=8, since=0):
    cluster = Cluster([queue("a", gpus)])
    for each in workloads:
        cluster = cluster.reserve(each, quota.decide(cluster, each).assignment, now=since).mark_pods_ready(
            each.key
        )
    return cluster


def test_a_time_limit_counts_every_run_and_ends_the_job():
    replay = simulate(PREEMPTING, [Arrival(job("low", "a", 8, time_limit=600), 0, 400), URGENT])
    low = replay.jobs[0]
    assert (low.fate, low.finished, low.stints[-1].end) == ("timed-out", None, 350 + 350)
    total = quota.summarize(replay).total
    assert (total.finished, total.timed_out, total.stuck, total.usage[0].used) == (1, 1, 0, 8 * 700)


def test_a_job_that_needs_exactly_its_limit_finishes():
    assert simulate(PREEMPTING, [Arrival(job("j", "a", 8, time_limit=5), 0, 5)]).jobs[0].fate == "finished"


@pytest.mark.parametrize(("now", "left"), [(1000, 500), (1200, 300), (9999, 0)])
def test_a_running_workload_has_used_part_of_its_limit(now, left):
    cluster = holding(job("old", "a", 8, time_limit=600, timers=Timers(used=100)), since=1000)
    assert simulate(cluster, [Arrival(job("new", "a", 8), 0, 1)], now=now).jobs[0].started == left


def test_a_checkpoint_keeps_whole_intervals():
    replay = simulate(PREEMPTING, [Arrival(job("low", "a", 8), 0, 400), URGENT], checkpoint=100)
    assert replay.jobs[0].finished == 350 + 200
    assert quota.summarize(replay).total.usage[0].lost == 8 * 50


@pytest.mark.parametrize("provisioning", [60, {"gpu": 60}])
def test_provisioning_holds_quota_and_counts_as_waiting(provisioning):
    replay = simulate(
        PREEMPTING, [Arrival(job(name, "a", 8), 0, 100) for name in "xy"], provisioning=provisioning
    )
    assert [(each.started, each.wait, each.finished) for each in replay.jobs] == [
        (60, 60, 160),
        (220, 220, 320),
    ]
    assert quota.timelines(replay)["a"].waiting == quota.Series((0, 60, 220), (2, 1, 0))


@pytest.mark.parametrize(
    "bad", [{"checkpoint": 0}, {"provisioning": {"gpus": 1}}, {"provisioning": -1}, {"now": math.nan}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(InvalidInputError, match=next(iter(bad))):
        simulate(PREEMPTING, [], **bad)


def test_a_backoff_ends():
    cluster = PREEMPTING.submit(job("back", "a", 8, backoff=True, timers=Timers(requeue_at=500)))
    assert simulate(cluster, [], remaining=10, now=200).jobs[0].started == 300
    assert start_times(cluster, now=200)["back"] == StartTime(None, 300, 300, (), 300)


def test_a_storm_names_its_queues_and_lost_work():
    replay = simulate(looping(), [Arrival(job("last", "a", 1), 3600, 1)], remaining=10**6)
    summary = quota.summarize(replay)
    [storm] = summary.storms
    assert storm.queues == ("a", "b")
    assert 0.9 * summary.total.preemptions < storm.preemptions <= summary.total.preemptions
    assert storm.lost["gpu", "gpu"] == pytest.approx(summary.total.usage[0].lost, rel=0.1)
    assert not quota.summarize(simulate(PREEMPTING, [Arrival(job("low", "a", 8), 0, 400), URGENT])).storms


def test_records_are_flat():
    trace = [Arrival(job("x", "a", 8), 0, 10), Arrival(job("big", "a", 9), 0, 10)]
    replay, compared = simulate(PREEMPTING, trace), quota.compare(PREEMPTING, PREEMPTING, trace)
    assert [(each["workload"], each["wait"], each["flavors"]) for each in replay.records()] == [
        ("x", 0, "gpu"),
        ("big", math.inf, ""),
    ]
    for result in (replay, compared, quota.summarize(replay), quota.timelines(replay)["a"]):
        [_] = {tuple(each) for each in result.records()}
        assert all(
            isinstance(value, str | int | float | None)
            for each in result.records()
            for value in each.values()
        )


@settings(max_examples=40)
@given(clusters(max_running=4, max_waiting=4), st.lists(st.integers(1, 9), min_size=8, max_size=8))
def test_with_every_run_time_known_start_times_are_those_of_simulate(cluster, lengths):
    remaining = dict(zip([*cluster.running, *cluster.waiting], lengths, strict=False))
    jobs = {each.workload.key: each for each in simulate(cluster, [], remaining=remaining).jobs}
    for key, start in start_times(cluster, remaining=remaining).items():
        ran = [each.start for each in jobs[key].stints if each.end > each.start]
        assert start.expected == start.latest == (ran[0] if ran else None)


def test_with_nothing_to_go_on_no_time_is_invented():
    cluster = holding(job("old", "a", 8)).submit(job("mine", "a", 8))
    assert start_times(cluster)["mine"] == StartTime(1, None, None, (Awaited("old", None, "none"),))


def test_history_gives_the_median_of_like_jobs_that_ran_longer():
    cluster = holding(job("old", "a", 8, time_limit=5000)).submit(job("mine", "a", 8))
    history = [Arrival(job("h", "a", 8), 0, run) for run in (10, 20, 30, 700, 800, 900, math.inf)]
    history += [Arrival(job("h", "a", 1), 0, 9000)] * 4
    assert start_times(cluster, history=history, now=100)["mine"] == StartTime(
        1, 700, 4900, (Awaited("old", 700, "same-size", 3),)
    )
    # It has outrun all jobs of its size, and four of another size are too few to go by.
    assert start_times(cluster, history=history, now=1000)["mine"].waits_for == (
        Awaited("old", 4000, "time-limit"),
    )


def test_a_small_job_behind_can_keep_a_large_one_out():
    cluster = holding(job("x", "a", 4, time_limit=10), job("y", "a", 4, time_limit=20))
    start = start_times(cluster.submit(job("mine", "a", 8), job("small", "a", 4)), now=0)["mine"]
    assert (start.latest, start.waits_for) == (None, (Awaited("small", None, "none"),))


@pytest.mark.parametrize(("strategy", "overtaken"), [("BestEffortFIFO", True), ("StrictFIFO", False)])
def test_a_latest_time_says_if_an_early_end_could_break_it(strategy, overtaken):
    cluster = holding(job("x", "a", 4, time_limit=10), job("y", "a", 4, time_limit=10))
    cluster = cluster.replace(queue("a", 8, strategy=strategy)).submit(job("mine", "a", 8))
    assert not start_times(cluster, now=0)["mine"].may_be_overtaken
    start = start_times(cluster.submit(job("small", "a", 4)), now=0)["mine"]
    assert (start.latest, start.may_be_overtaken) == (10, overtaken)


def test_an_undecided_workload_ahead_leaves_the_time_open():
    cluster = holding(job("old", "a", 8, time_limit=9)).submit(
        job("odd", "a", 8, unmodelled="x"), job("mine", "a", 8)
    )
    assert start_times(cluster)["mine"] == StartTime(2, None, None, (Awaited("odd", None, "undecided"),))


def test_a_timeout_is_mentioned_and_not_counted_on():
    cluster = holding(job("old", "a", 8))
    unready = Cluster(
        cluster.queues.values(), running=[attrs.evolve(cluster.running["old"], pods_ready=False)]
    )
    start = start_times(unready.submit(job("mine", "a", 8)), now=600)["mine"]
    assert (start.expected, start.waits_for[0].evicted_unless_ready) == (None, 1200)


def test_a_gap_in_the_input_is_named_where_it_could_change_a_time():
    gap = quota.Obstacle("cohort-absent", "org")
    cluster = holding(job("old", "a", 8, time_limit=9)).replace(queue("a", 8, cohort="org", gaps=[gap]))
    assert start_times(cluster.submit(job("mine", "a", 8)))["mine"] == StartTime(1, gaps=(gap,))
    for arrives, gaps in ((0, (gap,)), (60, ())):
        assert quota.summarize(simulate(cluster, [Arrival(job("new", "a", 8), arrives, 1)])).gaps == gaps
