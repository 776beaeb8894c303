"""An asyncio job runner, with Kueue's rules as its policy and subprocesses as its jobs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import assert_never

from accelsched import quota


@dataclass
class _Turn:
    """One try of a job: the policy's answer, and the signal to give way."""

    answer: asyncio.Queue[quota.Admit | quota.Never | quota.Unknown] = field(default_factory=asyncio.Queue)
    stop: asyncio.Event = field(default_factory=asyncio.Event)


class Runner:
    """Runs commands within the quotas of a cluster that starts with no workloads."""

    def __init__(self, cluster: quota.Cluster) -> None:
        self.cluster = cluster
        self._turns: dict[str, _Turn] = {}

    async def run(self, job: quota.Workload, *command: str) -> int | quota.Never | quota.Unknown:
        """Return the command's exit code, or why it cannot run. If it is preempted, it starts again."""
        # Cycles decide only on the heads of queues, so ask at once whether waiting is of any use.
        if isinstance(refusal := quota.decide(self.cluster, job), quota.Never | quota.Unknown):
            return refusal
        self.cluster = self.cluster.submit(job)
        try:
            while True:
                turn = self._turns[job.key] = _Turn()
                self._schedule()
                if not isinstance(answer := await turn.answer.get(), quota.Admit):
                    return answer
                if (code := await _execute(command, turn.stop)) is not None:
                    return code
                self.cluster = self.cluster.requeue(job.key)
        finally:
            del self._turns[job.key]
            self.cluster = self.cluster.cancel(job.key)
            self._schedule()

    def _schedule(self) -> None:
        due = True
        while due:
            cycle = quota.schedule(self.cluster)
            self.cluster, due = cycle.cluster, cycle.due
            for key, decision in cycle.decisions.items():
                match decision:
                    case quota.Admit() | quota.Never() | quota.Unknown():
                        self._turns[key].answer.put_nowait(decision)
                    case quota.Preempt(victims=victims):
                        for victim in victims:
                            self._turns[victim.workload].stop.set()
                    case quota.Wait():
                        pass
                    case _:
                        assert_never(decision)


async def _execute(command: Sequence[str], stop: asyncio.Event) -> int | None:
    """The exit code, or `None` if `stop` came first. Either way, the process is gone on return."""
    process = await asyncio.create_subprocess_exec(*command)
    ended, stopped = asyncio.create_task(process.wait()), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([ended, stopped], return_when=asyncio.FIRST_COMPLETED)
        return process.returncode
    finally:
        stopped.cancel()
        if process.returncode is None:
            process.kill()
        await ended
