"""What `accelsched gang` prints. It is never the job itself, whose environment and settings may be secret."""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from accelsched.cli.output.findings_text import write_findings
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.terminal import Page, write_lines
from accelsched.findings import Finding
from accelsched.gang import Gang, QueueFit
from accelsched.manifests import GangPlan
from accelsched.manifests._internal import Object, wanted_fields
from accelsched.resources import ResourceMap, pod_requests


class Answer(NamedTuple):
    """All that is said of one job. `findings` is `None` if it has no task groups that were checked."""

    job: Object
    plan: GangPlan | None
    findings: Sequence[Finding] | None
    fits: Sequence[QueueFit]


def _remarks(answer: Answer) -> Iterator[str]:
    for each in answer.fits:
        yield from str(each).split("\n")
    yield from (f"Note: {note}" for note in (answer.plan.notes if answer.plan else ()))


def show_sizes(gangs: Sequence[tuple[Object, Gang]], output: str, *, is_submitted: bool) -> None:
    """Print what each pod of each job requests, and the sum."""
    if output == "json":
        show_json({"sizes": [_size_members(job, gang) for job, gang in gangs]})
        return
    page = Page()
    for index, (job, gang) in enumerate(gangs):
        if index:
            page.line()
        page.line(f"{'spark-submit' if is_submitted else job.kind} ", (job.key, "bold"))
        rows = [(each.name, each.count, pod_requests(each.pod.resources)) for each in gang.groups]
        rows.append(("(all)", sum(each.count for each in gang.groups), gang.total()))
        resources = sorted(gang.total())
        page.table(("GROUP", "PODS", *resources), (_size_row(*row, resources) for row in rows))
    page.line()
    page.paragraph(
        "A group's row is for one of its pods, and the last row for all pods. "
        "With --for, this says what to set on the job, and whether it fits its queue.",
        style="dim",
    )
    page.show()


def _size_row(name: str, count: int, requests: ResourceMap, resources: Sequence[str]) -> list[str]:
    return [name, str(count), *(str(requests.get(each, 0)) for each in resources)]


def _size_members(job: Object, gang: Gang) -> dict[str, Any]:
    groups = [
        {"name": each.name, "count": each.count, "requests": pod_requests(each.pod.resources)}
        for each in gang.groups
    ]
    return {"job": job.key, "kind": job.kind, "groups": groups, "total": gang.total()}


def show_patch(answer: Answer) -> None:
    """Print a JSON Patch. The remarks go to standard error."""
    assert answer.plan is not None
    write_lines(sys.stdout, [json.dumps(answer.plan.patch(answer.job.manifest.data), indent=2)])
    page = Page(sys.stderr)
    for line in _remarks(answer):
        page.paragraph(line)
    page.show()


def show_plans(answers: Sequence[Answer], output: str, *, as_conf: bool) -> None:
    """Print JSON, or YAML with a document for each job, or with `as_conf` the options for spark-submit."""
    plans = [(each, each.plan) for each in answers if each.plan is not None]
    if output == "json":
        show_json({"gangs": [_plan_members(each, plan, as_conf) for each, plan in plans]})
        return
    page = Page()
    for index, (answer, plan) in enumerate(plans):
        if index:
            page.line("---")
        page.line((f"# {'spark-submit' if as_conf else answer.job.kind} {answer.job.key}", "bold"))
        for line in _remarks(answer):
            page.line(f"# {line}")
        if as_conf:
            wanted, changes = "add these options before the application's file", _conf_lines(plan)
        else:
            wanted = "set these fields of the job (null removes one)"
            changes = _yaml(dict(_changes(answer.job, plan)))
        if groups := plan.pod_groups:  # The job's own changes are comments, so that this can go to kubectl.
            page.line(f"# Create {'this PodGroup' if len(groups) == 1 else 'these PodGroups'}, and {wanted}:")
            changes = [f"#   {line}" for line in changes]
            changes += [line for group in groups for line in ("---", *_yaml(group))][1:]
        else:
            page.line(f"# {wanted.capitalize()}:")
        for line in changes:
            page.line(line)
    page.show()


def _conf_lines(plan: GangPlan) -> list[str]:
    *lines, last = (f"--conf {shlex.quote(f'{key}={value}')}" for key, value in plan.spark_conf().items())
    return [*(f"{line} \\" for line in lines), last]


def _plan_members(answer: Answer, plan: GangPlan, as_conf: bool) -> dict[str, Any]:
    return {
        "job": answer.job.key,
        "kind": answer.job.kind,
        "pod_group": plan.pod_group,
        "pod_groups": plan.pod_groups,
        "pods": [fields(pod) for pod in plan.pods],
        **({"conf": plan.spark_conf()} if as_conf else {"patch": plan.patch(answer.job.manifest.data)}),
        "notes": plan.notes,
        "queues": answer.fits,
    }


def _changes(job: Object, plan: GangPlan) -> Iterator[tuple[str, Any]]:
    for path, wanted in wanted_fields(plan, job.manifest.data):
        yield from wanted.items() if wanted and not path else [(path, wanted)]


def _yaml(data: object) -> list[str]:
    from accelsched._yaml import dump_yaml

    return dump_yaml(data).splitlines()


def show_checks(answers: Sequence[Answer], output: str) -> None:
    """Print what is wrong with each job's task groups, and whether its gang fits its queue."""
    if output == "json":
        rows = [
            {
                "job": job.key,
                "kind": job.kind,
                "findings": [{**fields(each), "short": each.short} for each in findings or ()],
                "queues": fits,
            }
            for job, _, findings, fits in answers
        ]
        show_json({"checks": rows})
        return
    page = Page()
    for answer in answers:
        verdict = " the task groups match the pods" if answer.findings == () else ""
        page.line(f"{answer.job.kind} ", (answer.job.key, "bold"), ":", (verdict, "green"))
        write_findings(page, answer.findings or (), "  ")
        for line in _remarks(answer):
            page.paragraph(line, lead="  ")
    page.show()
