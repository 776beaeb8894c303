"""slurmctld's verdict on a job, from either form of a site."""

import functools
from pathlib import Path

import attrs

from accelsched import partitions
from tests.conformance import CASES

SITES = CASES / "slurm/sites"
FORMS = {"conf": "slurm.conf", "scontrol": "scontrol-*.txt"}


def comparable(kind, answer, case):
    """Of an allocation, only the figures that the case records are compared."""
    expected = case["expect"]
    known = {key: answer.get("allocation", {}).get(key) for key in expected.get("allocation", ())}
    return answer | {"allocation": known}, {"allocation": {}} | expected


@functools.cache
def read(name, form="conf"):
    """A recorded site, or the one in the folder that `name` is the path of."""
    folder = SITES / name if (SITES / name).is_dir() else Path(name)
    paths = [*folder.glob(FORMS[form]), *folder.glob("sacctmgr-*.txt")]
    return partitions.read_site(
        {path.name: path.read_text(encoding="utf-8") for path in paths},
        include=lambda included: (folder / included).read_text(encoding="utf-8"),
    )


def site(case):
    cluster = read(case["site"], case.get("form", "conf"))
    submission = partitions.read_sbatch(None, case["args"], other_gres=cluster.other_gres)
    routing = partitions.judge(submission, site=cluster, user="ada")
    allocations = [
        attrs.asdict(each, filter=lambda _, value: value is not None) for each in routing.allocations.values()
    ]
    answer = {
        "verdict": routing.verdict,
        "code": routing.reason,
        "reason": routing.slurm_reason,
        "partitions": routing.partitions,
        "allocation": allocations[0] if len(routing.candidates) == len(allocations) == 1 else None,
    }
    return {key: value for key, value in answer.items() if value}
