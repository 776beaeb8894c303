import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.manifests import objects as o
from tests.manifests.damage import SECRET, damaged, dump
from tests.manifests.reading.test_mistakes import with_key

COMMANDS = ["explain", "explain -o json", "status", "status -o json", "simulate --remaining 1h"]


@settings(suppress_health_check=list(HealthCheck))
@given(st.sampled_from(COMMANDS), st.randoms(use_true_random=True))
def test_a_damaged_dump_gives_an_answer_or_a_message(run, command, rng):
    result = run(f"{command} -f -", given=json.dumps(damaged(dump(), rng)))
    assert (result.code == 2) == bool(result.err) != bool(result.out)
    assert SECRET not in result.out + result.err
    assert "\x1b" not in result.out + result.err


@pytest.mark.parametrize(
    ("kind", "path", "count"),
    [("Job", "spec.parallelism", 10**6), ("JobSet", "spec.replicatedJobs[0].replicas", 2**31 - 1)],
)
def test_a_huge_job_is_answered(run, kind, path, count):
    result = run("explain -o json -f -", given=[*o.queues(), with_key(kind, path, count)])
    assert result.outcomes == {"default/a": "never"}


def test_a_long_chain_of_cohorts_is_refused(run):
    chain = [o.manifest("Cohort", f"c{index}", {"parentName": f"c{index + 1}"}) for index in range(500)]
    result = run("status -f -", given=json.dumps([*o.queues(cohortName="c0"), *chain]))
    assert (result.code, "nested more than 100 deep" in result.err) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        "simulate -v",
        "compare -v --set cq/f=2",
        "compare -v --set cq/f=2 -o markdown",
    ],
)
def test_the_names_in_a_trace_stay_text(run, tmp_path, line):
    name = "\x1b[2J\u202e\n::error::<b>@all"
    (trace := tmp_path / "jobs.csv").write_text(
        "name,queue,submitted,duration,cpu\n"
        + "".join(f'"{name}{cpu}",cq,0,1h,{cpu}\n' for cpu in (3, 4, 9)),
        encoding="utf-8",
    )
    result = run(f"{line} -f - --trace", trace, given=o.queues())
    assert (result.err, "@all" in result.out) == ("", True)
    assert all(each.isprintable() and not each.startswith("::") for each in result.out.split("\n"))
    if "markdown" in line:
        assert not re.search("[<@]", re.sub("`[^`]+`", "", result.out))
