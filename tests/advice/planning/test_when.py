"""Start times for the jobs of an inventory."""

import pytest

from accelsched import advice, manifests
from tests.manifests import objects as o

HOUR = 3600


def running(name):
    job = o.job(name, 2, suspend=False)
    job["metadata"]["uid"] = name
    return [job, o.workload(f"job-{name}", 2, status=o.holding(2), **o.owned_by("Job", name, name))]


@pytest.mark.parametrize("together", [False, True])
def test_a_changed_job_does_not_wait_for_the_workload_that_it_replaces(together):
    larger = o.job("train", 2)
    larger["spec"]["parallelism"] = 2
    inventory = manifests.read([*o.queues(4), *running("train"), *running("other"), larger])
    explained = advice.explain(inventory, ["train"], together=together)
    own, other = "default/job-train", "default/job-other"
    (found,) = advice.when(inventory, explained, together=together, remaining={own: 5 * HOUR, other: HOUR})
    assert (found.outcome, found.stopped) == ("wait", (own,))
    assert found.start.latest == HOUR


def test_jobs_of_two_kinds_with_one_name_are_each_the_only_new_one():
    documents = [*o.queues(2), *running("other"), o.job("twin", 2), o.lws("twin", 1)]
    inventory = manifests.read(documents)
    found = advice.when(inventory, advice.explain(inventory), remaining=HOUR)
    assert [each.start.latest for each in found] == [HOUR, HOUR]
