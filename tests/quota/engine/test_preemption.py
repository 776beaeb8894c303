import pytest

from accelsched.quota import (
    Arrival,
    Cluster,
    LocalQueue,
    Preempt,
    Preemption,
    Victim,
    decide,
    forecast,
    schedule,
    settle,
    simulate,
)
from tests.quota.building import job, looping, queue, running

LOWER = Preemption(within_queue="LowerPriority")
RECLAIM = Preemption(reclaim_within_cohort="Any")


def repointed():
    """`low` runs in queue b, but its local queue now leads to a."""
    cluster = Cluster(
        [queue("a", 4), queue("b", 4, preemption=LOWER)], local_queues=[LocalQueue("team", "b")]
    )
    return running(cluster, job("low", "team", 4, namespace="default")).replace(LocalQueue("team", "a"))


def reserved_elsewhere():
    """`low` was sent to queue a, and given quota in b."""
    cluster = Cluster([queue("a", 4), queue("b", 4, preemption=LOWER)])
    return cluster.reserve(job("low", "a", 4), decide(cluster, job("low", "b", 4)).assignment)


def test_the_latest_borrower_is_reclaimed():
    cluster = Cluster([queue("a", 4, cohort="c", preemption=RECLAIM), queue("b", 4, cohort="c")])
    decision = decide(running(cluster, job("x", "b", 4), job("y", "b", 4)), job("new", "a", 2))
    assert isinstance(decision, Preempt)
    assert decision.victims == (Victim("y", "b", "InCohortReclamation"),)


def test_a_victim_keeps_its_quota_until_it_has_stopped():
    cluster = running(Cluster([queue("a", 4, preemption=LOWER)]), job("low", "a", 4))
    cycle = schedule(cluster.submit(job("high", "a", 4, priority=1)))
    assert cycle.cluster.running["low"].evicted
    again = schedule(cycle.cluster)
    assert (type(again.decisions["high"]), again.due, again.cluster) == (Preempt, False, cycle.cluster)
    after = schedule(again.cluster.requeue("low")).cluster
    assert (list(after.running), list(after.waiting)) == (["high"], ["low"])


@pytest.mark.parametrize("make", [repointed, reserved_elsewhere])
def test_a_victim_waits_again_in_the_queue_that_it_names(make):
    cluster, high = make(), job("high", "b", 4, priority=1)
    [low] = cluster.running
    steps = settle(cluster.submit(high)).steps
    assert [(step.cycle, step.workload, step.decision.assignment.queue) for step in steps] == [
        (1, "high", "b"),
        (2, "high", "b"),
        (2, low, "a"),
    ]
    assert isinstance(forecast(cluster.submit(high))["high"], Preempt)
    jobs = simulate(cluster, [Arrival(high, 1, 10)], remaining=100).jobs
    assert [stint.assignment.queue for stint in jobs[1].stints] == ["b", "a"]


def test_endless_preemption_names_the_loop():
    assert settle(looping()).endless == ("w", "x", "y", "z")
