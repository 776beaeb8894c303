import json
import os
import re
import sys

import pytest

from accelsched.cli.output import progress
from tests.manifests.objects import cluster_queue, condition, holding, queues, workload

CLUSTER = "-f examples/cluster"
TRACE = f"{CLUSTER} --trace examples/replay/trace.csv --remaining 2h"
CHANGE = "--apply examples/replay/lend-less.yaml"
CREATED = {"creationTimestamp": "1970-01-01T00:00:00Z"}


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def finishes(result):
    return {each["workload"]: each["finished"] for each in result.json["jobs"]}


def test_simulate_as_json(run):
    result = run(f"simulate {TRACE} -o json")
    assert (result.code, result.err) == (0, "")
    assert [(each["queue"], each["jobs"]) for each in result.json["queues"]] == [("llm", 9), ("vision", 18)]
    assert (
        sum(len(each["preempted_by"]) for each in result.json["jobs"]) == result.json["total"]["preemptions"]
    )
    assert result.json["trace"] == {"jobs": 24, "start": 1772442000, "skipped": {}, "unread": []}


def test_times_left_by_name(run):
    result = run(
        f"simulate {CLUSTER} --remaining sweep=5m --remaining 1h --remaining llm/distill=forever -o json"
    )
    assert finishes(result) == {"llm/distill": None, "vision/detector": 3600, "vision/sweep": 300}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"simulate {CLUSTER}", "give --remaining TIME, or --from-empty"),
        (f"simulate {CLUSTER} --from-empty", "there is no job"),
        (f"simulate {CLUSTER} --remaining swep=1h", "did you mean 'sweep'"),
        (
            f"simulate {CLUSTER} --from-empty --trace examples/replay/trace.csv --remaining sweep=1h",
            "neither runs",
        ),
        (f"simulate {CLUSTER} --remaining 1:30", "hours or minutes"),
        (f"simulate {TRACE} --resource gpu", "only of cpu, memory, nvidia.com/gpu"),
        (f"simulate {TRACE} --history examples/jobs", "no Workload"),
        (f"simulate {TRACE} --plot out.gif", "must end in"),
        (f"simulate {TRACE} --plot no/such/out.png", "folder does not exist"),
        ("simulate -f examples/jobs", "no ClusterQueue"),
        (f"compare {CLUSTER}", "with --apply, --to or --set"),
        (f"compare {CLUSTER} --apply examples/cluster/running.yaml", "the change has no queue"),
    ],
)
def test_bad_input(run, line, message):
    result = run(line)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_stuck_job_is_a_no_and_its_name_stays_text(run, file):
    trace = file("t.csv", "name,queue,submitted,duration,cpu\n\x1b[2Jbig,\x1b[2J,0,1,9\n")
    result = run("simulate -f - --trace", trace, given=queues())
    assert result.code == 1
    assert r"\x1b[2Jbig: never" in result.out
    assert "\x1b" not in result.out
    assert run("simulate -o json -f - --trace", trace, given=queues()).json["jobs"][0]["wait"] == "Infinity"


def test_an_unknown_fate_gives_3(run, file):
    odd = workload("a")
    odd["spec"]["podSets"][0]["template"]["spec"]["runtimeClassName"] = "absent"
    assert run("simulate -f - --remaining 1", given=[*queues(), odd]).code == 3
    assert run("compare -f - --apply", file("c.json", cluster_queue(9)), given=[*queues(), odd]).code == 3


def test_history_counts_each_workload_once(run, file):
    done = holding(1, condition("Finished", lastTransitionTime="1970-01-01T00:02:00Z"))
    later = [workload(name, uid=name, status=done, **CREATED) for name in "ab"] + [workload("c", **CREATED)]
    now = [*queues(), workload("a", uid="a", status=holding())]
    result = run("simulate -f - --remaining 7 -o json --history", file("h.json", later), given=now)
    assert finishes(result) == {"default/a": 7, "default/b": 20}
    assert "1 job with no run time: 1 never seen running" in str(result.json["assumptions"])


def test_compare_as_json(run):
    result = run(f"compare {TRACE} {CHANGE} -o json")
    assert result.code == 0
    assert [(each["queue"], each["verdict"]) for each in result.json["queues"]] == [
        ("llm", "even"),
        ("vision", "loses"),
    ]
    [overrun] = result.json["overruns"]
    assert (overrun["excess"], overrun["until"], overrun["lenders"]) == ("8", 1800, ["llm"])


def test_a_change_that_strands_a_job_is_a_no(run, file):
    now = [*queues(), workload("a", 3)]
    result = run("compare -f - --apply", file("c.json", cluster_queue(2)), given=now)
    assert result.code == 1
    assert "default/a: was admit (1 pod on f), is never" in result.out
    assert run("compare -f - --apply", file("c.json", cluster_queue(8)), given=now).code == 0
    assert run("compare -f - --to", file("c.json", cluster_queue(8)), given=now).code == 1


def test_progress_shows_on_a_terminal_only(run, monkeypatch):
    monkeypatch.setattr(progress, "_INTERVAL", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert run(f"simulate {TRACE}").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    *_, last, wiped, _ = run(f"simulate {TRACE}").err.split("\r")
    assert re.fullmatch(r"Replaying: at [1-9][\w .]+, 100% of the jobs have finished *", last)
    assert wiped.isspace()


def test_names_in_a_picture_stay_text(run, file, tmp_path):
    rows = "".join(f"$\\oops{{{n}$ 队\x1b,0,1,1\n" for n in range(7))
    trace = file("t.csv", "queue,submitted,duration,cpu\n" + rows)
    assert run("simulate -f - --trace", trace, "--plot", tmp_path / "p.svg", given=queues()).err == ""
    picture = (tmp_path / "p.svg").read_text()
    assert "$\\oops{0$ 队\\x1b" in picture
    assert "the 5 of 8 that wait most" in picture


def test_a_picture_is_written_whole_or_not_at_all(run, file, tmp_path, monkeypatch):
    target = file("p.png", "the old one")

    def fail(*paths):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail)
        result = run(f"simulate {CLUSTER} --remaining forever --plot", target)
    assert (result.code, target.read_text(), os.listdir(tmp_path)) == (2, "the old one", ["p.png"])
    assert run(f"compare {TRACE} {CHANGE} --plot", target).code == 0
    assert target.read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_it_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run(f"simulate {TRACE} --plot out.png")
    assert result.code == 2
    assert "pip install '.[plot]'" in result.err
