import pytest

from accelsched import advice, manifests
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

FLAVOR, QUEUE, LOCAL = o.queues(cohortName="c")
LENDER = o.cluster_queue(6, "lender", cohortName="c")


def moves(review):
    return {each.queue: [str(q) for q in (*each.guarantee, *each.ceiling)] for each in review.quotas}


def outcomes(review):
    return {
        each.after.workload: (getattr(each.before, "outcome", None), each.after.outcome)
        for each in review.jobs
    }


def test_no_change_has_nothing_to_say():
    repository = [FLAVOR, QUEUE, LOCAL, LENDER, o.job("large", 99)]
    review = advice.review(repository, repository[::-1], prune=True)
    assert not any((review.quotas, review.jobs, review.findings, review.fixed, review.deleted, review.breaks))


def test_a_lenders_cut_lowers_the_ceiling_of_others_and_shuts_out_their_jobs():
    before = [FLAVOR, QUEUE, LOCAL, LENDER, o.job("large", 8), o.job("small", 1)]
    cut = o.cluster_queue(2, "lender", cohortName="c")
    review = advice.review(before, [cut])
    assert moves(review) == {"cq": ["4", "4", "10", "6"], "lender": ["6", "2", "10", "6"]}
    assert (outcomes(review), review.breaks) == ({"default/large": ("admit", "never")}, True)
    back = advice.review([*before[:3], cut, *before[4:]], [LENDER])
    assert (outcomes(back), back.breaks) == ({"default/large": ("never", "admit")}, False)
    assert [each.code for each in back.fixed] == [each.code for each in review.findings] == ["never-admitted"]


def test_only_a_new_job_that_can_never_start_is_listed():
    review = advice.review(o.queues(), [o.job("large", 8), o.job("small")])
    assert outcomes(review) == {"default/large": (None, "never")}


def test_what_the_whole_repository_lacks_is_gone():
    before = [*o.queues(), o.job("a"), o.job("b", 3)]
    assert outcomes(advice.review(before, [*o.queues()[:2], o.job("a")], prune=True)) == {
        "default/a": ("admit", "never")
    }
    assert outcomes(advice.review(before, o.queues(2), prune=True)) == {"default/b": ("admit", "never")}


def test_a_first_commit_is_reviewed():
    assert moves(advice.review([], o.queues(), prune=True)) == {"cq": ["0", "4", "0", "4"]}


def test_a_queue_is_deleted_under_running_work():
    dump = [FLAVOR, QUEUE, LOCAL, LENDER, o.workload("w", status=o.holding(), uid="1")]
    review = advice.review(dump, [FLAVOR, LENDER], prune=True)
    assert (review.deleted, review.breaks) == ({"cq": ("default/w",)}, True)
    assert not advice.review(dump, [FLAVOR, QUEUE, LOCAL], prune=True).breaks


def test_a_priority_class_applies_to_jobs_not_yet_submitted():
    high = o.manifest("WorkloadPriorityClass", "high") | {"value": 0}
    job = o.job("j", 4, labels=o.QUEUE | {f"{o.KUEUE}priority-class": "high"})
    cluster = o.queues(preemption={"withinClusterQueue": "LowerPriority"})
    dump = [*cluster, high, job, o.workload("w", status=o.holding(), uid="1")]
    assert outcomes(advice.review(dump, [high | {"value": 5}])) == {"default/j": ("wait", "preempt")}


def test_a_limit_range_applies_to_jobs_not_yet_submitted():
    limits = o.manifest(
        "LimitRange", "a", {"limits": [{"type": "Container", "max": {"cpu": 1}}]}, version="v1"
    )
    review = advice.review([*o.queues(), o.job("j", 2)], [limits])
    assert outcomes(review) == {"default/j": ("admit", "never")}


def test_a_bad_object_is_named():
    with pytest.raises(InvalidInputError, match=r"ClusterQueue cq: spec\.colour"):
        advice.review(o.queues(), [o.cluster_queue(colour="red")])


def test_a_change_to_a_running_job_stays_one_on_both_sides():
    running = o.job("j", suspend=False, uid="j", status={"active": 1})
    dump = [*o.queues(), running, o.workload("w", status=o.holding(), uid="w", **o.owned_by("Job", "j"))]
    larger = o.job("j")
    larger["spec"]["parallelism"] = 4
    review = advice.review([*dump, larger], [o.cluster_queue(3)])
    assert outcomes(review) == {"default/j": ("admit", "never")}
    assert review.before.jobs == manifests.read([*dump, larger]).jobs
