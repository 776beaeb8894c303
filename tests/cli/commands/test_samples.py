"""The main job on published set-ups and jobs. Each expectation follows from the quotas in the set-up."""

import pytest

SINGLE = "kueue-single-clusterqueue-setup"  # 9 CPUs and 36Gi.
TOPOLOGY = "kueue-tas-sample-queues"  # 100 CPUs, 100Gi and no GPUs.


@pytest.fixture
def explain(run, samples):
    def explain(setups, jobs, options=""):
        paths = [
            *sorted(samples.glob(f"kueue/{setups}.yaml")),
            *(samples / f"jobs/{job}.yaml" for job in jobs),
        ]
        return run(f"explain -o json {options}", *(f"--filename={path}" for path in paths))

    return explain


@pytest.mark.parametrize(
    ("setup", "job", "counts"),
    [
        (SINGLE, "kueue-sample-job", [3]),
        (SINGLE, "kueue-sample-job-partial-admission", [9]),
        (SINGLE, "kueue-sample-jobset", [1, 1]),
        (SINGLE, "kueue-sample-mpijob", [1, 2]),
        (SINGLE, "kueue-sample-pytorchjob", [1, 1]),
        (SINGLE, "kueue-ray-job-sample", [1, 1, 1]),
        (SINGLE, "kueue-ray-cluster-sample", [1, 1]),
        (SINGLE, "kueue-kueue-pod", [1]),
        ("jobset-tpu-multislice-kueue-config", "jobset-v6e-jax-workload", [8]),
    ],
)
def test_jobs_that_fit(explain, setup, job, counts):
    result = explain(setup, [job])
    [decision] = result.json["decisions"]
    assert (result.code, decision["outcome"]) == (0, "admit")
    assert [group["count"] for group in decision["assignment"]["groups"]] == counts


@pytest.mark.parametrize(
    ("setup", "job", "cause"),
    [
        ("gke-kueue-cohort-*", "gke-job-team-a", "which cluster queue cq-team-a does not cover"),
        (TOPOLOGY, "kueue-sample-leaderworkerset-tas", "nvidia.com/gpu"),
        (TOPOLOGY, "kueue-sample-job", "user-queue does not exist"),
    ],
)
def test_jobs_that_never_start(explain, setup, job, cause):
    result = explain(setup, [job])
    assert (result.code, set(result.outcomes.values())) == (1, {"never"})
    assert any(cause in reason["message"] for reason in result.json["decisions"][0]["reasons"])


def test_a_job_with_no_queue_is_unmanaged(explain):
    assert list(explain(SINGLE, ["jobset-paralleljobs"]).outcomes.values()) == ["unmanaged"]


def test_three_jobs_of_three_cpus_fill_the_queue(explain):
    jobs = ["kueue-sample-job", "kueue-sample-jobset", "kueue-sample-mpijob", "kueue-sample-pytorchjob"]
    assert list(explain(SINGLE, jobs, "--together").outcomes.values()) == ["admit", "admit", "admit", "wait"]
