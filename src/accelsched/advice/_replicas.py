"""The explanations of a job's replicas, put together as one answer."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched._frozen import EMPTY
from accelsched._text import Paragraph
from accelsched.advice._explanation import Explanation, Outcome

_STARTING = ("admit", "preempt")
_WEIGHT: Sequence[Outcome] = (
    "never",
    "wait",
    "unknown",
    "preempt",
    "admit",
    "running",
    "finished",
    "unmanaged",
)


def by_job(explanations: Sequence[Explanation]) -> list[list[Explanation]]:
    """The explanations in their order, with those of one job's replicas brought together."""
    jobs: dict[object, list[Explanation]] = {}
    for index, each in enumerate(explanations):
        jobs.setdefault((each.kind, each.replica_of) if each.replica_of else index, []).append(each)
    return list(jobs.values())


def headline(replicas: Sequence[Explanation]) -> tuple[str, Outcome]:
    """How many replicas start, in words, and the outcome that matters most."""
    outcomes = [each.outcome for each in replicas]
    starting, running = sum(each in _STARTING for each in outcomes), outcomes.count("running")
    total, worst = counted(len(replicas), "replica"), min(outcomes, key=_WEIGHT.index)
    if worst == "unknown" and not starting:
        return f"unknown, for {outcomes.count('unknown')} of {total}", worst
    if running and not starting:
        return f"{running} of {total} run{'s' * (running == 1)}", worst
    new = "new " * any(each.change for each in replicas)
    text = f"{starting} of {counted(len(replicas), f'{new}replica')} start{'s' * (starting == 1)}"
    return (f"{text}, beside {running} running" if running else text), worst


def replica_paragraphs(replicas: Sequence[Explanation], verbose: bool) -> Iterator[Paragraph]:
    """One account for all the replicas that fare alike or, if `verbose`, for each."""
    yield from replicas[0]._change_paragraphs()
    groups: dict[object, list[Explanation]] = {}
    for each in replicas:
        groups.setdefault(each.workload if verbose else (each.outcome, _flavors(each)), []).append(each)
    for alike in groups.values():
        names = first_few((each.workload.partition("/")[2] for each in alike), 3)
        yield Paragraph(f"{'Each of ' * (len(alike) > 1)}{names}: {alike[0].outcome}")
        yield from (each.indented() for each in _stand_in(alike)._paragraphs(verbose))


def _flavors(each: Explanation) -> object:
    if not isinstance(each.decision, quota.Admit | quota.Preempt):
        return None
    return tuple(group.flavors for group in each.decision.assignment.groups)


def _stand_in(alike: Sequence[Explanation]) -> Explanation:
    """The first replica, with the victims and remedies of them all, and without what is its alone."""
    first, decision = attrs.evolve(alike[0], change="", stopped=()), alike[0].decision
    if len(alike) == 1:
        return first
    if isinstance(decision, quota.Admit | quota.Preempt):
        groups = [attrs.evolve(group, placement=None) for group in decision.assignment.groups]
        decision = attrs.evolve(decision, assignment=attrs.evolve(decision.assignment, groups=groups))
    if isinstance(decision, quota.Preempt):
        victims = (
            v for each in alike if isinstance(each.decision, quota.Preempt) for v in each.decision.victims
        )
        decision = attrs.evolve(decision, victims=tuple(dict.fromkeys(victims)))
    remedies = next((each.remedies for each in alike if each.remedies), None)
    return attrs.evolve(first, decision=decision, in_line=None, remedies=remedies, placements=EMPTY)
