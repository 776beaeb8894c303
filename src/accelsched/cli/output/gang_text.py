"""What `accelsched gang` prints. It is never the job itself, whose environment and settings may be secret."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from accelsched.cli.output.findings_text import write_findings
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.terminal import Page, write_lines
from accelsched.findings import Finding
from accelsched.manifests import GangPlan
from accelsched.manifests._internal import Object, wanted_fields


def show_patch(job: Object, plan: GangPlan) -> None:
    """Print a JSON Patch. The notes go to standard error."""
    write_lines(sys.stdout, [json.dumps(plan.patch(job.manifest.data), indent=2)])
    page = Page(sys.stderr)
    for note in plan.notes:
        page.paragraph(note, lead="Note: ")
    page.show()


def show_plans(plans: Sequence[tuple[Object, GangPlan]], output: str) -> None:
    """Print JSON, or YAML with a document for each job."""
    if output == "json":
        show_json({"gangs": [_plan_members(job, plan) for job, plan in plans]})
        return
    page = Page()
    for index, (job, plan) in enumerate(plans):
        if index:
            page.line("---")
        page.line((f"# {job.kind} {job.key}", "bold"))
        for note in plan.notes:
            page.line(f"# Note: {note}")
        changes = _yaml(dict(_changes(job, plan)))
        if (pod_group := plan.pod_group) is None:
            page.line("# Set these fields of the job (null removes one):")
        else:  # The job's own changes are comments, so that the output can go to kubectl.
            lead = "# Create this PodGroup, and set these fields of the job (null removes one):"
            changes = [lead, *(f"#   {line}" for line in changes), *_yaml(pod_group)]
        for line in changes:
            page.line(line)
    page.show()


def _plan_members(job: Object, plan: GangPlan) -> dict[str, Any]:
    return {
        "job": job.key,
        "kind": job.kind,
        "pod_group": plan.pod_group,
        "pods": [fields(pod) for pod in plan.pods],
        "patch": plan.patch(job.manifest.data),
        "notes": plan.notes,
    }


def _changes(job: Object, plan: GangPlan) -> Iterator[tuple[str, Any]]:
    for path, wanted in wanted_fields(plan, job.manifest.data):
        yield from wanted.items() if wanted and not path else [(path, wanted)]


def _yaml(data: object) -> list[str]:
    from accelsched._yaml import dump_yaml

    return dump_yaml(data).splitlines()


def show_findings(checked: Sequence[tuple[Object, Sequence[Finding]]], output: str) -> None:
    """Print what is wrong with each job's task groups."""
    if output == "json":
        rows = [
            {
                "job": job.key,
                "kind": job.kind,
                "findings": [{**fields(each), "short": each.short} for each in found],
            }
            for job, found in checked
        ]
        show_json({"checks": rows})
        return
    page = Page()
    for job, found in checked:
        verdict = "" if found else " the task groups match the pods"
        page.line(f"{job.kind} ", (job.key, "bold"), ":", (verdict, "green"))
        write_findings(page, found, "  ")
    page.show()
