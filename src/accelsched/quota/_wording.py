"""Assignments and reasons in words, with what matters most first."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from accelsched._checks import counted, first_few
from accelsched._text import Paragraph
from accelsched.gang import Placement
from accelsched.gang._internal import HOSTNAME
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NoRoom, Reason, SelectorConflict, Shortage, Untolerated
from accelsched.quota._workload import Assignment, GroupAssignment

_DOMAINS_NAMED = 6
_REASONS_SHOWN = 4
_ORDINARY = ("cpu", "memory", "ephemeral-storage", "pods")
_ABOUT_A_FLAVOR = ("topology-not-asked", "no-topology", "level-missing")


def assigned(
    opening: str, assignment: Assignment, placements: Mapping[str, Placement]
) -> Iterator[Paragraph]:
    """Each group's usage and domains. `placements` go before the groups' own, which may lack levels."""
    yield Paragraph(
        f"{opening} in cluster queue {assignment.queue}{', by borrowing' * bool(assignment.borrowing)}:"
    )
    for group in assignment.groups:
        yield _usage(group, id(group))
        if group.delayed:
            yield Paragraph("placement is delayed until its nodes are provisioned", "    ")
        if placement := placements.get(group.name, group.placement):
            yield from _levels(placement)


@functools.lru_cache(maxsize=1024)
def _usage(group: GroupAssignment, identity: int) -> Paragraph:
    """Many jobs share one group. It is known by its `id`, since equal ones may be written differently."""
    by_flavor: dict[str, list[str]] = {}
    for resource, amount in group.usage.items():
        by_flavor.setdefault(group.flavors.get(resource, "no flavor"), []).append(f"{amount} {resource}")
    usage = "; ".join(f"{', '.join(amounts)} on {flavor}" for flavor, amounts in by_flavor.items())
    return Paragraph(f"{group.name}, {counted(group.count, 'pod')}: {usage or 'needs no quota'}", "- ")


def _levels(placement: Placement) -> Iterator[Paragraph]:
    for index, level in enumerate(placement.levels):
        counts: Counter[str] = Counter()
        for domain in placement.domains:
            path = domain.values[-1:] if level == HOSTNAME else domain.values[: index + 1]
            counts["/".join(path)] += domain.count
        yield Paragraph(f"{level}: {_spread(counts)}", "    ")


def _spread(counts: Counter[str]) -> str:
    """The fullest few domains by name, and the rest in sum.

    >>> _spread(Counter({f"n{i}": 8 for i in range(100)}))
    'n0 (8), n1 (8), n2 (8), n3 (8), n4 (8), and 760 pods in 95 more'
    """
    named = counts.most_common(_DOMAINS_NAMED - (len(counts) > _DOMAINS_NAMED))
    text = ", ".join(f"{name} ({count})" for name, count in named)
    if rest := len(counts) - len(named):
        text += f", and {counted(counts.total() - sum(count for _, count in named), 'pod')} in {rest} more"
    return text


def causes(reasons: Sequence[Reason], verbose: bool) -> Iterator[Paragraph]:
    """The reasons, the one that matters first. Unless `verbose`, those that are alike share a line."""
    too_small = {each.flavor for each in reasons if isinstance(each, Shortage) and each.preemption is None}
    ordered = sorted(dict.fromkeys(reasons), key=lambda each: _rank(each, too_small))
    sentences = list(map(str, ordered)) if verbose else _condensed(ordered)
    for index, sentence in enumerate(sentences):
        yield Paragraph(f"{sentence}.", "Also: " if index else "Why: ")


def _rank(reason: Reason, too_small: set[str]) -> tuple[int, ...]:
    """The order of reasons.

    1. What keeps the job out of the whole queue.
    2. Flavors that it can have once others finish.
    3. Flavors that are too small for it, and then whether that ends when nodes come back.
    4. Flavors that a topology annotation, and then a toleration, would open.
    5. Flavors that its own selector rules out.

    Among shortages, what is never enough goes first, and accelerators go before CPU and memory.
    """
    match reason:
        case Shortage(flavor=flavor, resource=resource, preemption=preemption):
            return 2 + (flavor in too_small), preemption is not None, resource in _ORDINARY
        case NoRoom(unplaced=unplaced):
            return 3 - unplaced.fits_if_emptied, 2
        case Obstacle("nodes-not-ready"):
            return 3, 3
        case Obstacle(kind) if kind in _ABOUT_A_FLAVOR:
            return 4, 0
        case Untolerated():
            return 4, 1
        case SelectorConflict():
            return (5,)
    return (1,)


def _condensed(reasons: Sequence[Reason]) -> list[str]:
    """One sentence for each flavor that lacks quota, one for all taints, and one for all selectors."""
    alike: dict[object, list[Reason]] = {}
    for each in reasons:
        is_closed = isinstance(each, Untolerated | SelectorConflict)
        key = each.flavor if isinstance(each, Shortage) else type(each) if is_closed else each
        alike.setdefault(key, []).append(each)
    ruled_out = alike.pop(SelectorConflict, [])
    groups = list(alike.values())
    cause = next((each for each in reasons if isinstance(each, Shortage)), None)
    sentences = [_together(each, cause) for each in groups[: _REASONS_SHOWN + 1]]
    if len(groups) > len(sentences):
        sentences[-1] = f"{len(groups) - _REASONS_SHOWN} more reasons, which -v shows"
    return [*sentences, _together(ruled_out, cause)] if ruled_out else sentences


def _together(reasons: Sequence[Reason], cause: Shortage | None) -> str:
    """Reasons that are alike, in one sentence. Of shortages, only the `cause` is told in full."""
    first, *rest = reasons
    if isinstance(first, SelectorConflict):
        conflicts = [each for each in reasons if isinstance(each, SelectorConflict)]
        tests = _few(each.requirement.as_selector() for each in conflicts)
        flavors = list(dict.fromkeys(each.flavor for each in conflicts))
        return (
            f"it selects nodes by {tests}, which rules out flavor{'s' * (len(flavors) > 1)} {_few(flavors)}"
        )
    if isinstance(first, Shortage):
        others = [each for each in rest if isinstance(each, Shortage)]
        if first is not cause:
            return f"flavor {first.flavor} is short of {_amounts([first, *others], cause or first)}"
        return f"{first}. It is also short of {_amounts(others, first)}" if others else str(first)
    if rest and isinstance(first, Untolerated):
        taints = (f"{each.taint} on {each.flavor}" for each in reasons if isinstance(each, Untolerated))
        return f"it does not tolerate the taints of these flavors: {_few(taints)}"
    return str(first)


def _amounts(shortages: Iterable[Shortage], cause: Shortage) -> str:
    return _few(
        f"{each.resource}{f' for {each.group}' * (each.group != cause.group)} ({each.asked} asked, "
        + (f"{each.potential} at most)" if each.preemption is None else f"{each.available} free)")
        for each in shortages
    )


def _few(names: Iterable[str]) -> str:
    return first_few(dict.fromkeys(names))
