"""A routing, for people."""

from collections.abc import Sequence

from accelsched._text import printable
from accelsched.cli.output.terminal import STYLES, Page
from accelsched.partitions import Job, Note, Routing, Suggestion

_DISTANCE = {
    "gpu-type": 1,
    "gpu-type-required": 1,
    "user": 2,
    "account": 2,
    "account-route": 2,
    "qos-route": 2,
}


def write_routing(
    page: Page, job: Job, routing: Routing, suggestions: Sequence[Suggestion], notes: Sequence[Note]
) -> None:
    """The verdict and what to change, then a row for each partition, then the notes."""
    page.line((f"{routing.outcome}:", STYLES[routing.outcome]), " ", _verdict(job, routing))
    page.paragraph(str(job), lead="  On each node: ")
    if suggestions:
        page.line()
        exact = "exact, and " if job.unsettled else ""
        page.line((f"Any one of these would be valid (amounts are {exact}for each node):", "bold"))
        for each in suggestions:
            where = "" if "partitions" in each.changed else f": {', '.join(each.partitions)}"
            page.paragraph(f"{each}{where}", lead="  - ")
    page.line()
    _write_table(page, job, routing)
    if notes:
        page.line()
        page.line(("Notes:", "bold"))
        for note in notes:
            page.paragraph(str(note), lead="  - ")


def _verdict(job: Job, routing: Routing) -> str:
    if routing.reason == "unknown-gpu-type":
        return f"the site has no GPU type {job.gpu_type!r}"
    if routing.reason == "fewer-cpus-than-gpus":
        return "the site needs a CPU for each GPU"
    if routing.reason and not job.gpus and not job.unsettled:
        return "the job asks for no GPU, and the catalog has only GPU partitions"
    if routing.bad_partition is not None:
        return f"partition {routing.bad_partition} {routing.refusals[routing.bad_partition]}"
    if routing.reason:
        return "no partition on the job's route takes it"
    if not routing.valid:
        return "it depends on a figure that the request does not settle"
    return f"the job may run in {', '.join(dict.fromkeys(job.partitions) or routing.partitions)}"


def _write_table(page: Page, job: Job, routing: Routing) -> None:
    """Partitions that take the job come first, then those that a change to its size could open."""
    answers = dict.fromkeys(routing.partitions, "yes") | dict.fromkeys(routing.undecided, "unknown")
    answers |= {
        name: "yes" for name in job.partitions if name not in answers and name not in routing.refusals
    }
    refusals = sorted(routing.refusals.values(), key=lambda each: _DISTANCE.get(each.code, 0))
    rows = [*answers.items(), *((each.partition, f"no: {each}") for each in refusals)]
    width = min(max(len(printable(name)) for name, _ in [("PARTITION", ""), *rows]), 40)
    page.line((f"{'PARTITION':{width}}  TAKES THE JOB", "dim"))
    for name, answer in rows:
        page.paragraph(answer, lead=f"{printable(name):{width}}  ", style="green" if answer == "yes" else "")
