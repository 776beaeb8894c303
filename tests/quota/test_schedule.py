import copy
import pickle
from unittest import mock

import attrs
import pytest

from accelsched.gang import LabelSelector
from accelsched.quota import (
    Admit,
    Cluster,
    LocalQueue,
    Namespace,
    Never,
    Obstacle,
    Unknown,
    Wait,
    decide,
    schedule,
)
from accelsched.quota._explain.diagnosis import Diagnosis
from tests.conformance import assert_conforms
from tests.quota.building import job, queue, running


def test_cancelling_a_stuck_head_unblocks_the_queue():
    cluster = Cluster(
        [queue("a", 4, strategy="StrictFIFO")], waiting=[job("big", "a", 5), job("small", "a", 1)]
    )
    cycle = schedule(cluster)
    assert not cycle.due
    assert isinstance(schedule(cycle.cluster.cancel("big")).decisions["small"], Admit)


@pytest.mark.parametrize("kind", ["admit", "cycle"])
def test_kueues_own_suite(samples, kind):
    assert_conforms(f"quota/{kind}", samples / "quota" / f"kueue-suite-{kind}.jsonl.gz")


def test_a_selector_on_a_namespace_that_is_not_given_is_unknown():
    picky = queue("a", 4, namespace_selector=LabelSelector({"team": "ml"}))
    cluster = Cluster([picky], local_queues=[LocalQueue("main", "a", namespace="ml")])
    workload = job("new", "main", 1, namespace="ml")
    decision = decide(cluster, workload)
    assert isinstance(decision, Unknown)
    assert decision.reasons == (Obstacle("namespace-unknown", "ml", "a"),)
    assert decide(cluster.add(Namespace("ml", {"team": "ml"})), workload) == decision.otherwise
    assert decide(cluster.add(Namespace("ml")), workload).cause == "NamespaceMismatch"


def test_backoff_waits_unless_the_job_is_too_large():
    cluster = Cluster([queue("a", 4)])
    assert isinstance(decide(cluster, job("new", "a", 4, backoff=True)), Wait)
    assert isinstance(decide(cluster, job("new", "a", 5, backoff=True)), Never)


def test_a_cycle_works_out_reasons_only_when_they_are_read():
    waiting = job("new", "a", 2)
    cluster = running(Cluster([queue("a", 4)]), job("old", "a", 4)).submit(waiting)
    expected = decide(cluster, waiting)
    with mock.patch.object(Diagnosis, "reasons", autospec=True, side_effect=Diagnosis.reasons) as reasons:
        cycle = schedule(cluster)
        assert (cycle.decisions["new"].cause, reasons.call_count) == (expected.cause, 0)
        schedule(cycle.cluster.release("old"))
        assert cycle.decisions["new"].reasons == cycle.decisions["new"].reasons == expected.reasons
        assert reasons.call_count == 1
    for use in (hash, repr, str, copy.copy, attrs.evolve, lambda each: pickle.loads(pickle.dumps(each))):
        assert use(schedule(cluster).decisions["new"]) == use(expected)
