import pytest

from accelsched.errors import InvalidInputError
from accelsched.quota import (
    Admit,
    Arrival,
    Cluster,
    Never,
    Obstacle,
    Preemption,
    Settings,
    Unknown,
    Wait,
    forecast,
    predict,
    simulate,
)
from tests.quota.building import job, queue, running


def test_behind_a_stuck_head():
    cluster = Cluster([queue("a", 4, strategy="StrictFIFO")], waiting=[job("big", "a", 5)])
    decision = predict(cluster, job("small", "a", 1))
    assert isinstance(decision, Wait)
    assert (decision.reasons[0].kind, decision.reasons[0].subject) == ("behind", "big")
    assert isinstance(predict(cluster, job("urgent", "a", 1, priority=1)), Admit)
    assert isinstance(predict(cluster, job("bigger", "a", 6)), Never)


def test_those_ahead_take_the_room():
    cluster = Cluster([queue("a", 4)], waiting=[job("first", "a", 3)])
    (reason,) = predict(cluster, job("second", "a", 2)).reasons
    assert str(reason.available) == "1"


def test_a_stuck_head_in_another_queue_can_book_the_room():
    queues = [queue("a", 4, cohort="c", strategy="StrictFIFO"), queue("b", 0, cohort="c")]
    cluster = running(Cluster(queues), job("old", "b", 1)).submit(job("owner", "a", 4))
    (reason,) = predict(cluster, job("new", "b", 1)).reasons
    assert (reason.kind, reason.subject) == ("no-longer-fits", "owner")


def test_an_odd_workload_spoils_only_what_it_could_change():
    odd = job("odd", "a", 2, unmodelled="resource claims")
    cluster = Cluster([queue("a", 4)], waiting=[odd])
    assert isinstance(forecast(cluster)["odd"], Unknown)
    assert isinstance(predict(cluster, job("small", "a", 2)), Admit)
    assert predict(cluster, job("large", "a", 3)).reasons[0].subject == "odd"


def test_a_parked_workload_and_its_twins_stay_parked_until_quota_is_given_up():
    old = running(Cluster([queue("a", 8)]), job("old", "a", 1)).running.values()
    cluster = Cluster([queue("a", 8)], running=old, waiting=[job("w", "a", 2)], parked=["w"])
    for name in "w", "twin":
        assert predict(cluster, job(name, "a", 2)).reasons[0].kind == "parked"
    assert isinstance(predict(cluster, job("other", "a", 7)), Admit)
    assert isinstance(forecast(cluster.release("old"))["w"], Admit)
    with pytest.raises(InvalidInputError, match="no workload 'old' waits"):
        Cluster([queue("a", 8)], running=old, parked=["old"])


def test_a_victim_that_a_finalizer_keeps_never_makes_room():
    cluster = Cluster([queue("a", 4, preemption=Preemption(within_queue="LowerPriority"))])
    cluster, urgent = running(cluster, job("old", "a", 4, terminating=True)), job("new", "a", 4, priority=1)
    decision = predict(cluster, urgent)
    assert (type(decision), decision.reasons) == (Wait, (Obstacle("victim-stays", "old"),))
    assert simulate(cluster, [Arrival(urgent, 0, 1)], remaining=7).jobs[0].started == 7


@pytest.mark.parametrize(
    ("gate", "gpus", "others", "verdict"),
    [
        ("PrioritizePreemptorWorkloads=true", 800, 1, Never),
        ("PrioritizePreemptorWorkloads=true", 1, 0, Admit),
        ("PrioritizePreemptorWorkloads=true", 1, 1, Unknown),
        ("TASBalancedPlacement=true", 800, 0, Never),
        ("TASBalancedPlacement=true", 1, 0, Unknown),
        ("LendingLimit=false", 800, 0, Unknown),
    ],
)
def test_what_is_not_modelled_spoils_only_the_answers_that_it_could_change(gate, gpus, others, verdict):
    settings = Settings(unmodelled=f"the feature gate {gate}")
    cluster = Cluster([queue("a", 16)], settings=settings, waiting=[job("other", "a", 16)] * others)
    assert isinstance(predict(cluster, job("new", "a", gpus)), verdict)
