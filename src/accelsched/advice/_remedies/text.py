"""Remedies in words: as many as there is room for, and a line that names the sorts of the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from accelsched import quota
from accelsched._checks import first_few
from accelsched._text import Paragraph, height
from accelsched.advice._remedies import cluster_changes, job_changes
from accelsched.advice._remedies.remedy import Remedy

_MOST_SHOWN = 5
_SORTS: Mapping[type, str] = {
    job_changes.Shrink: "fewer pods",
    job_changes.MoveQueue: "another queue",
    job_changes.RaisePriority: "higher priority",
    job_changes.Tolerate: "a toleration",
    job_changes.DropSelector: "other nodes",
    job_changes.PreferTopology: "a looser topology",
    job_changes.SetTopology: "a topology annotation",
    cluster_changes.RaiseQuota: "more quota",
    cluster_changes.AllowPreemption: "a preemption policy",
    cluster_changes.Finish: "waiting for others",
}


def remedy_paragraphs(
    remedies: Sequence[Remedy],
    decision: quota.Decision | None,
    said: Sequence[Paragraph],
    *,
    verbose: bool,
    room: int | None,
) -> Sequence[Paragraph]:
    """The remedies, and then what Kueue `said`.

    Unless `verbose`, only a few are shown, and one of each sort before a second of any. To keep within `room`
    lines, Kueue's message is left out, then every remedy but the first, and then the sorts of those.
    """
    short = {each.flavor for each in getattr(decision, "reasons", ()) if isinstance(each, quota.Shortage)}
    if verbose:
        return [*_listed(remedies, range(len(remedies)), ()), *said]
    sorts = [(type(each.changes[-1]), type(each.decision)) for each in remedies]
    varied = sorted(range(len(remedies)), key=lambda index: sorts[:index].count(sorts[index]))
    for count in range(min(len(remedies), _MOST_SHOWN), 0, -1):
        shown = list(_listed(remedies, varied[:count], short))
        for each in ([*shown, *said], shown):
            if room is None or height(each) <= room:
                return each
    first = shown[0]
    return [first._replace(text=f"{first.text} (-v has more.)")] if len(remedies) > 1 else shown


def _listed(
    remedies: Sequence[Remedy], chosen: Collection[int], short: Collection[str]
) -> Iterator[Paragraph]:
    for index in sorted(chosen):
        each = remedies[index]
        acts = (change for change in each.changes if not isinstance(change, cluster_changes.Finish))
        who = "an administrator can " if any(change.actor == "administrator" for change in acts) else ""
        yield Paragraph(f"{who}{each}. {_then(each.decision, short)}.", "Or: " if index else "Fix: ")
    rest = (each.changes[-1] for index, each in enumerate(remedies) if index not in chosen)
    if sorts := dict.fromkeys(_SORTS.get(type(each), "other changes") for each in rest):
        yield Paragraph(f"{', '.join(sorts)}.", "Or (see -v): ")


def _then(decision: quota.Decision, short: Collection[str]) -> str:
    """What follows a remedy. The flavor goes without saying if it is the only one that was `short`."""
    match decision:
        case quota.Admit(assignment):
            flavors = dict.fromkeys(name for group in assignment.groups for name in group.flavors.values())
            is_plain = not flavors or (len(short) == 1 and list(flavors) == list(short))
            return "It then gets quota now" + ("" if is_plain else f", on {' and '.join(flavors)}")
        case quota.Preempt(_, victims):
            return f"It then preempts {first_few(each.workload for each in victims)}"
        case quota.Unknown(otherwise=otherwise) if otherwise is not None:
            return f"{_then(otherwise, short)}, if the nodes have room"
    return "It then waits its turn"
