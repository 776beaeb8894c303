from unittest import mock

from accelsched import advice, quota
from accelsched.quota._whatif import trial
from tests.quota.building import job, queue

CLUSTER = quota.settle(
    quota.Cluster([queue("q", 40)], waiting=[job(f"j{n}", "q", 1) for n in range(40)])
).cluster
JOB = job("new", "q", 10)


def changes(kind):
    found = advice.remedies(CLUSTER, JOB)
    for remedy in found:
        assert isinstance(quota.predict(*remedy.apply(CLUSTER, JOB)), quota.Admit)
    return [each for remedy in found for each in remedy.changes if isinstance(each, kind)]


def test_within_its_budget_a_search_finds_the_fewest_workloads():
    assert [len(each.workloads) for each in changes(advice.Finish)] == [10]


def test_a_search_that_has_spent_its_budget_still_offers_what_works():
    with mock.patch.object(trial, "BUDGET", 1):
        assert [len(each.workloads) for each in changes(advice.Finish)] == [40]
        assert changes(advice.RaiseQuota)
