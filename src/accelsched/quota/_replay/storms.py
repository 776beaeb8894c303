"""Find the jobs of a replay that are preempted over and over."""

from collections.abc import Iterator

import attrs

from accelsched._frozen import FrozenMap, short_repr
from accelsched.quota._engine.plans.booking import held_amounts
from accelsched.quota._replay.timeline import per_unit
from accelsched.quota._replay.values import JobHistory, Replay, Stint

_PREEMPTIONS, _WITHIN = 10, 3600


@attrs.frozen
class Storm:
    """Preemptions between some queues, whose victims are each preempted ten times or more within an hour.

    Attributes:
        queues: Those of the victims and of their preemptors.
        workloads: The keys of both.
        start: When the first of these preemptions happened.
        end: When the last did.
        lost: The work lost, as amount times seconds, by `(flavor, resource)`.
    """

    queues: tuple[str, ...]
    workloads: tuple[str, ...] = attrs.field(repr=short_repr)
    start: float
    end: float
    preemptions: int
    lost: FrozenMap[tuple[str, str], float]


def storms(replay: Replay) -> tuple[Storm, ...]:
    """Those that involve the same queues count as one. The one with the most preemptions is first."""
    victims = [(job, hit) for job in replay.jobs if len(job.stints) >= _PREEMPTIONS and (hit := _rapid(job))]
    queue_of = {job.workload.key: job.queue or "" for job in replay.jobs} if victims else {}
    groups: dict[frozenset[str], list[tuple[JobHistory, list[Stint]]]] = {}
    for job, stints in victims:
        queues = frozenset(queue_of[key] for key in _involved(job, stints))
        joined = [each for each in groups if each & queues]
        members = [member for each in joined for member in groups.pop(each)]
        groups[queues.union(*joined)] = [*members, (job, stints)]
    found = (_storm(queues, members) for queues, members in groups.items())
    return tuple(sorted(found, key=lambda each: (-each.preemptions, each.queues)))


def _rapid(job: JobHistory) -> list[Stint]:
    """The stints that are among any ten which ended in preemption within an hour."""
    stints = [each for each in job.stints if each.preempted_by]
    rapid: list[Stint] = []
    taken = 0
    for stop in range(_PREEMPTIONS, len(stints) + 1):
        if stints[stop - 1].end - stints[stop - _PREEMPTIONS].end <= _WITHIN:
            rapid += stints[max(taken, stop - _PREEMPTIONS) : stop]
            taken = stop
    return rapid


def _involved(job: JobHistory, stints: list[Stint]) -> Iterator[str]:
    yield job.workload.key
    yield from {each.preempted_by for each in stints if each.preempted_by}


def _storm(queues: frozenset[str], members: list[tuple[JobHistory, list[Stint]]]) -> Storm:
    lost: dict[tuple[str, str], float] = {}
    for job, stints in members:
        seconds = dict.fromkeys((each.assignment for each in stints), 0.0)
        for each in stints:
            seconds[each.assignment] += each.end - each.start - each.saved
        for assignment, time in seconds.items():
            for (flavor, name), amount in held_amounts(job.workload, assignment.groups):
                lost[flavor, name] = lost.get((flavor, name), 0) + amount / per_unit(name) * time
    return Storm(
        tuple(sorted(queues)),
        tuple(sorted({key for member in members for key in _involved(*member)})),
        min(stints[0].end for _, stints in members),
        max(stints[-1].end for _, stints in members),
        sum(len(stints) for _, stints in members),
        FrozenMap(sorted(lost.items())),
    )
