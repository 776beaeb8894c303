"""A property test of the runner, as the author of a scheduler would write it."""

import asyncio

from hypothesis import given, settings

from accelsched import quota, strategies
from examples.embedding.runner import Runner

POLICY = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
LAB = quota.Cluster(
    quota.ClusterQueue(team, {"a100": {"gpu": 4}}, cohort="lab", preemption=POLICY)
    for team in ("research", "product")
)


@settings(max_examples=20, deadline=None)
@given(strategies.traces(LAB, max_jobs=8))
def test_every_job_that_can_run_does_and_gives_its_quota_back(trace: tuple[quota.Arrival, ...]) -> None:
    runner = Runner(LAB)

    async def play(code: int, arrival: quota.Arrival) -> None:
        await asyncio.sleep(arrival.at / 200)
        result = await runner.run(arrival.workload, "sh", "-c", f"sleep {arrival.run / 200}; exit {code}")
        if isinstance(quota.decide(LAB, arrival.workload), quota.Admit):
            assert result == code
        else:
            assert isinstance(result, quota.Never)

    async def play_all() -> None:
        async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
            for code, arrival in enumerate(trace):
                tasks.create_task(play(code, arrival))

    asyncio.run(play_all())
    assert runner.cluster.status() == LAB.status()
