from accelsched.quota import Admit, Cluster, Never, Unknown, Wait, forecast, predict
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
