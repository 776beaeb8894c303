"""The review of a change, for people and as JSON."""

from typing import Any

from accelsched import advice
from accelsched._checks import counted, first_few
from accelsched.cli.output.json import fields, plain
from accelsched.cli.output.lists import write_list
from accelsched.cli.output.replay_text import verdict
from accelsched.cli.output.terminal import Page
from accelsched.findings import Finding

_HEADER = ("QUEUE", "FLAVOR", "RESOURCE", "GUARANTEE", "CEILING")


def write_review(page: Page, review: advice.Review) -> None:
    """A line that sums it up, the quotas that move, and then the lists."""
    page.line((_summary(review), "bold"))
    if review.quotas:
        page.line()
        devices_first = sorted(review.quotas, key=lambda each: "/" not in each.resource)
        rows = [
            (each.queue, each.flavor, each.resource, _move(*each.guarantee), _move(*each.ceiling))
            for each in devices_first
        ]
        page.table(_HEADER, rows, left=3)
    write_list(page, "Queues that the change deletes:", list(review.deleted.items()), _deleted)
    write_list(page, "Jobs with another outcome:", review.jobs, _job)
    write_list(page, "New findings:", _untold(review, review.findings), _finding)
    write_list(
        page,
        "Findings that go away:",
        _untold(review, review.fixed),
        lambda each: f"{each.code}: {each.object}",
    )


def _untold(review: advice.Review, findings: tuple[Finding, ...]) -> list[Finding]:
    """The findings that do not merely repeat a job's new outcome."""
    told = {f"{each.after.kind}/{each.after.workload}" for each in review.jobs}
    return [each for each in findings if each.code != "never-admitted" or each.object not in told]


def _summary(review: advice.Review) -> str:
    queues = len({each.queue for each in review.quotas})
    never = sum(each.after.outcome == "never" for each in review.jobs)
    freed = sum(each.before is not None and each.before.outcome == "never" for each in review.jobs)
    found = len(_untold(review, review.findings))
    parts = [
        f"moves the quota of {counted(queues, 'queue')}" if queues else "moves no quota",
        review.deleted and f"deletes {counted(len(review.deleted), 'queue')}",
        never and f"shuts out {counted(never, 'job')}",
        freed and f"now lets in {counted(freed, 'job')}",
        found and f"brings {counted(found, 'new finding')}",
    ]
    *others, last = (each for each in parts if isinstance(each, str))
    return f"The change {', '.join(others)}{' and ' if others else ''}{last}."


def _move(before: object, after: object) -> str:
    return str(after) if before == after else f"{before} -> {after}"


def _deleted(queue: tuple[str, tuple[str, ...]]) -> str:
    name, running = queue
    if not running:
        return name
    return (
        f"{name}, which still runs {first_few(running)}. It will admit nothing, and goes when that has ended"
    )


def _job(move: advice.JobMove) -> str:
    after = move.after
    was = "is new, and" if move.before is None else f"was {move.before.outcome}, is"
    now = after.outcome if after.decision is None else verdict(after.decision)
    return f"{after.kind} {after.workload}: {was} {now}"


def _finding(each: Finding) -> str:
    return f"{each.severity} {each.code}: {each.object or each.file}: {each.message}"


def review_members(review: advice.Review) -> dict[str, Any]:
    """The members that a review adds to the JSON of `compare`."""
    return {
        "quotas": [fields(each) for each in review.quotas],
        "unsubmitted": [
            {
                "workload": each.after.workload,
                "kind": each.after.kind,
                "before": None if each.before is None else each.before.outcome,
                "after": each.after.outcome,
                "decision": plain(each.after.decision),
            }
            for each in review.jobs
        ],
        "findings": [fields(each) for each in review.findings],
        "fixed": [fields(each) for each in review.fixed],
        "deleted": review.deleted,
    }
