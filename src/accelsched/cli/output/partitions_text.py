"""The answer to a Slurm job, for people."""

from collections.abc import Sequence

from accelsched._text import printable
from accelsched.cli.output.terminal import STYLES, Page
from accelsched.partitions import Job, Routing, Suggestion


def write_routing(
    page: Page, job: Job | None, routing: Routing, suggestions: Sequence[Suggestion], *, every: bool
) -> None:
    """The verdict and what to change, then a row for each partition, then the notes."""
    word, _, summary = str(routing).partition(" ")
    page.paragraph(summary, lead=f"{word} ", style=STYLES[routing.outcome])
    if job and not routing.verdict:
        page.paragraph(str(job), lead="  On each node: ")
    if suggestions:
        page.line()
        sure = "" if suggestions[0].sure else ", as far as is modelled"
        page.line((f"Any one of these would {'run' if routing.verdict else 'be valid'}{sure}:", "bold"))
        for each in suggestions:
            named = any(option.startswith("--partition=") for option in each.options)
            page.paragraph(str(each) if named else f"{each}  (in {', '.join(each.partitions)})", lead="  - ")
    _write_table(page, routing, every=every)
    if routing.notes:
        page.line()
        page.line(("Notes:", "bold"))
        for note in routing.notes:
            page.paragraph(f"{note} [--ignore {note.name}]" if note.name else str(note), lead="  - ")


def _write_table(page: Page, routing: Routing, *, every: bool) -> None:
    """The partitions that take the job come first. A lone one that refuses is in the verdict already."""
    others = (*routing.partitions, *routing.undecided, *routing.refusals) if every else ()
    names = dict.fromkeys((*routing.candidates, *others))
    rows = [(name, answer) for name in names if (answer := _answer(routing, name))]
    if not rows or (len(rows) == 1 and routing.cause and routing.cause.partition):
        return
    width = min(max(len(printable(name)) for name, _ in [("PARTITION", ""), *rows]), 40)
    page.line()
    page.line((f"{'PARTITION':{width}}  TAKES THE JOB", "dim"))
    for name, answer in sorted(rows, key=lambda row: row[0] in routing.refusals):
        style = STYLES["valid"] if name in routing.partitions else ""
        page.paragraph(answer, lead=f"{printable(name):{width}}  ", style=style)


def _answer(routing: Routing, name: str) -> str | None:
    """None for a partition that slurmctld never got to."""
    if refusal := routing.refusals.get(name):
        return f"no: {refusal}" + (f" [{refusal.slurm_reason}]" if refusal.slurm_reason else "")
    gets = str(routing.allocations.get(name, ""))
    if name in routing.undecided:
        return f"unknown; otherwise yes: {gets}" if gets else "unknown"
    if routing.verdict and name not in routing.partitions:
        return None
    return f"yes: {gets}" if gets else "yes"
