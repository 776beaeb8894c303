"""The check of TPU jobs, for people and as JSON."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from accelsched._checks import counted
from accelsched._text import columns
from accelsched.cli.output.findings_text import write_findings
from accelsched.cli.output.json import fields, show_json
from accelsched.cli.output.slice_text import facts
from accelsched.cli.output.terminal import STYLES, Page
from accelsched.manifests import TpuPod, TpuReport
from accelsched.manifests._internal import variables_heading
from accelsched.tpu._internal import ADDRESSES, HOSTNAMES, NAME


class _Worker(NamedTuple):
    pod: str
    container: str
    env: Mapping[str, str]


class _Peers(NamedTuple):
    """Workers with one host list. What they all have is shown once, which keeps the output linear."""

    shared_env: Mapping[str, str]
    workers: Sequence[_Worker]


def show_reports(reports: Sequence[TpuReport], output: str, most: int) -> None:
    """Print each job's slices and findings, and the variables of its first `most` pods."""
    if output == "json":
        show_json({"jobs": [_as_json(report, most) for report in reports]})
        return
    page = Page()
    for index, report in enumerate(reports):
        if index:
            page.line()
        _write(page, report, most)
    page.show()


def _first_pods(report: TpuReport, most: int) -> tuple[list[_Peers], bool]:
    """The workers among a job's first pods, and whether it has more pods."""
    pods = report.pods()
    return _by_host_list(islice(pods, most)), next(pods, None) is not None


def _by_host_list(pods: Iterable[TpuPod]) -> list[_Peers]:
    lists: defaultdict[object, list[_Worker]] = defaultdict(list)
    for pod in pods:
        for container, env in pod.env.items():
            key = (pod.group, env.get(NAME), env.get(HOSTNAMES), env.get(ADDRESSES))
            lists[key].append(_Worker(pod.name, container, env))
    return [_factor_out(workers) for workers in lists.values()]


def _factor_out(workers: Sequence[_Worker]) -> _Peers:
    common = set(workers[0].env.items()).intersection(*(each.env.items() for each in workers))
    shared = {name: value for name, value in workers[0].env.items() if (name, value) in common}
    rest = [
        _Worker(pod, container, {name: value for name, value in env.items() if name not in shared})
        for pod, container, env in workers
    ]
    return _Peers(shared, rest)


def _as_json(report: TpuReport, most: int) -> dict[str, object]:
    groups, more = _first_pods(report, most)
    return {
        "kind": report.kind,
        "job": f"{report.namespace}/{report.name}",
        "source": report.source,
        "outcome": report.outcome,
        "slices": [{**facts(each.slice), "count": each.count, "path": each.path} for each in report.slices],
        "findings": [fields(each) for each in report.findings],
        "environments": [
            {"shared_env": shared, "workers": [each._asdict() for each in workers]}
            for shared, workers in groups
        ],
        "more_pods": more,
    }


def _write(page: Page, report: TpuReport, most: int) -> None:
    title = f"{report.kind} {report.namespace}/{report.name}"
    page.line((title, "bold"), ": ", (report.outcome, STYLES[report.outcome]))
    for use in report.slices:
        hosts = f"{counted(use.slice.hosts, 'host')} of {counted(use.slice.chips_per_host, 'chip')}"
        page.line(f"  {counted(use.count, 'slice')} of {use.slice}: {hosts}", " each" * (use.count > 1))
    write_findings(page, report.findings, "  ")
    groups, more = _first_pods(report, most)
    if groups:
        page.line()
        page.line("  ", (f"{variables_heading(report)}:", "bold"))
    for index, (shared, workers) in enumerate(groups):
        if index:
            page.line()
        _write_peers(page, shared, workers)
    if more and most:
        page.line()
        page.line((f"  Shown for the first {counted(most, 'pod')}; --max-pods shows more.", "dim"))


def _write_peers(page: Page, shared: Mapping[str, str], workers: Sequence[_Worker]) -> None:
    rows = [(pod, container, " ".join(map("=".join, env.items()))) for pod, container, env in workers]
    for line in columns(rows, left=3):
        page.line("  ", line)
    if len(workers) > 1:
        page.line(("  Each also has:", "dim"))
    for name, value in shared.items():
        page.line(f"    {name}={value}")
