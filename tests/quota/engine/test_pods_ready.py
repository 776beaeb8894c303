from accelsched.quota import (
    Admit,
    Arrival,
    Cluster,
    Never,
    Preempt,
    Preemption,
    Settings,
    Wait,
    decide,
    forecast,
    predict,
    schedule,
    simulate,
)
from tests.quota.building import job, queue, running

QUEUES = [queue("a", 4, preemption=Preemption(within_queue="LowerPriority")), queue("b", 4)]
BLOCKING = Cluster(QUEUES, settings=Settings(block_admission=True))


def test_a_workload_that_is_not_ready_blocks_unrelated_queues():
    cluster = running(BLOCKING, job("slow", "b", 1))
    for decision in decide(cluster, job("new", "a", 1)), predict(cluster, job("new", "a", 1)):
        assert (type(decision), decision.cause, decision.reasons[0].subject) == (
            Wait,
            "WaitingForPodsReady",
            "slow",
        )
    assert isinstance(predict(cluster, job("huge", "a", 9)), Never)
    stalled = schedule(cluster.submit(job("new", "a", 1)))
    assert not stalled.due
    assert (
        stalled.cluster.status().queues["a"].usage[0].reserved
        == cluster.status().queues["a"].usage[0].reserved
    )
    assert isinstance(schedule(stalled.cluster.mark_pods_ready("slow")).decisions["new"], Admit)


def test_of_several_only_one_gets_in():
    cluster = BLOCKING.submit(job("x", "a", 1), job("y", "b", 1))
    for decisions in forecast(cluster), schedule(cluster).decisions:
        assert (type(decisions["x"]), decisions["y"].reasons[0].subject) == (Admit, "x")


def test_a_preemptor_gets_in_only_if_its_victims_were_the_ones_not_ready():
    cluster, urgent = running(BLOCKING, job("low", "a", 4)), job("urgent", "a", 4, priority=1)
    assert isinstance(predict(cluster, urgent), Preempt)
    cluster = running(cluster.mark_pods_ready("low"), job("slow", "b", 1))
    assert predict(cluster, urgent).cause == decide(cluster, urgent).cause == "WaitingForPodsReady"


def test_in_a_replay_pods_are_ready_at_once():
    trace = [Arrival(job(name, name, 1), 0, 5) for name in "ab"]
    replay = simulate(running(BLOCKING, job("slow", "b", 1)), trace, remaining=9)
    assert [each.started for each in replay.jobs] == [0, 0, 0]
