"""`explain --when`, `fits`, `size` and `compare --set`."""

import pytest

from tests.cli.objects import job, kueue

CLUSTER = "-f examples/cluster"
TRACE = f"{CLUSTER} --trace examples/replay/trace.csv --remaining 2h"
LIMITED = "-f tests/reports/cases/replay/time-limit.yaml"
ALIBABA = (
    "qos=queue cpu_milli=cpu:m memory_mib=memory:Mi num_gpu=nvidia.com/gpu creation_time=submitted "
    "scheduled_time=started deletion_time=finished"
)


def starts(result):
    return {
        each["workload"]: each["start"]
        and (each["start"]["position"], each["start"]["expected"], each["start"]["latest"])
        for each in result.json["decisions"]
    }


def test_when_counts_from_now_or_from_the_latest_time_in_the_input(run):
    assert starts(run(f"explain {LIMITED} --when --now 2027-01-02T08:45:00Z -o json")) == {
        "default/mine": (1, 900, 900)
    }
    assert starts(run(f"explain {LIMITED} --when -o json")) == {"default/mine": (1, 1800, 1800)}
    assert "Times count from 2027-01-02T08:30:00Z" in run(f"explain {LIMITED} --when").out
    assert "start" not in run(f"explain {LIMITED} -o json").json["decisions"][0]


def test_when_for_new_jobs_alone_and_together(run):
    first, second = job("segment"), job("segment")
    first["metadata"]["labels"]["kueue.x-k8s.io/max-exec-time-seconds"] = "600"
    first["spec"].update(parallelism=2, completions=2)
    second["metadata"]["name"] = "second"
    line = f"explain {CLUSTER} -f - --when -o json"
    assert set(starts(run(line, given=[first, second])).values()) == {(1, None, None)}
    line += " --remaining vision/sweep=1h"
    assert set(starts(run(line, given=[first, second])).values()) == {(1, 3600, 3600)}
    assert list(starts(run(line, "--together", given=[first, second])).values()) == [
        (1, 3600, 3600),
        (2, 4200, 4200),
    ]


def test_partial_input_gives_no_time_and_marks_what_fits(run):
    [decision] = run("explain -f tests/reports/cases/evidence/status-full.yaml --when -o json").json[
        "decisions"
    ]
    assert (decision["start"]["expected"], decision["start"]["waits_for"][0]["basis"]) == (None, "absent")
    line = "fits -f tests/reports/cases/evidence/cohort-part.yaml -n ml --pod nvidia.com/gpu=1"
    assert (run(line).code, run(line, "--complete").code) == (3, 0)


def test_fits_for_a_pod_and_for_a_job(run):
    def figures(line):
        found = run(f"fits {CLUSTER} -f examples/jobs -o json {line}").json["fits"]
        return {
            (each["namespace"], each["flavor"]): (each["now"], each["preempting"], each["ever"])
            for each in found
        }

    assert figures("-n vision --pod nvidia.com/gpu=8") == {
        ("vision", "h100"): (0, 0, 4),
        ("vision", "a100"): (2, 2, 2),
    }
    assert (
        figures("--like finetune")
        == figures("--queue llm --pod nvidia.com/gpu=8 --priority 1000")
        == {("llm", "h100"): (1, 4, 6)}
    )
    assert run(f"fits {CLUSTER} -n vision --pod nvidia.com/gpu=64").code == 1


@pytest.mark.parametrize(
    ("step", "same"),
    [("vision/h100=+8", "vision/h100=24"), ("llm/h100:lendingLimit=-8", "llm/h100:lendingLimit=8")],
)
def test_a_signed_amount_is_a_step_from_the_present_one(run, step, same):
    assert run(f"compare {CLUSTER} --set {step}").out == run(f"compare {CLUSTER} --set {same}").out != ""


def test_an_option_about_time_asks_when(run):
    line = f"explain {LIMITED} --now 2027-01-02T08:45:00Z"
    assert "Starts:" in run(line).out
    assert run(line).out == run(f"{line} --when").out


def test_a_column_of_gpus_is_told_its_name(run):
    given = "queue,submitted,duration,GPUs\nllm,0,1h,8\n"
    assert "such as 'nvidia.com/gpu'" in run(f"simulate {CLUSTER} --from-empty --trace -", given=given).err


def test_size_and_set(run):
    answer = run(
        f"size h100 {TRACE} --target max=2h --node nvidia.com/gpu=8,cpu=64,memory=512Gi --queue llm -o json"
    ).json["answer"]
    assert answer["nodes"] == {"llm": 0}
    before, after = (
        run(f"compare {TRACE} --set llm/h100=96 -o json").json["total"][side] for side in ("before", "after")
    )
    assert (before["preemptions"], after["preemptions"]) == (3, 0)
    assert (
        run(f"compare {TRACE} --set llm/h100/nvidia.com/gpu:lendingLimit=8 -o json").json["jobs"]
        == run(f"compare {TRACE} --apply examples/replay/lend-less.yaml -o json").json["jobs"]
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"compare {TRACE} --set vision/h100:lendingLimit=+8", "has no such limit yet"),
        (f"compare {TRACE} --set vision/h100=-24", "negative"),
        (f"explain {LIMITED} --when --now 2027-01-02T08:45", "no time zone"),
        (f"fits {CLUSTER} --pod cpu=1", "has no LocalQueue; give -n with one of llm, vision"),
        (f"fits {CLUSTER} -n llm --pod cpu", "needs a name, '=' and a value"),
        (f"fits {CLUSTER} -n llm --pod cpu=1 --priority top", "neither a number nor a class"),
        (f"size h10 {TRACE} --target 1h", "did you mean 'h100'"),
        (f"size h100 {TRACE} --target p80=1h", "must be one of"),
        (f"compare {TRACE} --set lm/h100=1", "did you mean 'llm'"),
        (f"compare {TRACE} --set llm=1", "name the queue and the flavor"),
        (f"compare {TRACE} --set llm/h100=1", "above the nominal quota"),
        (f"simulate {CLUSTER} -f examples/replay/trace.csv", "a trace goes with --trace"),
        (f"simulate {CLUSTER} --column a=b", "--trace"),
    ],
)
def test_bad_input(run, line, message):
    result = run(line)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_alibabas_trace_replays_as_it_was_published(run, samples):
    quotas = [
        {"name": "cpu", "nominalQuota": 2000},
        {"name": "memory", "nominalQuota": "9Ti"},
        {"name": "nvidia.com/gpu", "nominalQuota": 99},
    ]
    groups = [
        {
            "coveredResources": [each["name"] for each in quotas],
            "flavors": [{"name": "gpu", "resources": quotas}],
        }
    ]
    queues = [
        kueue("ClusterQueue", name, namespaceSelector={}, resourceGroups=groups)
        for name in ("ls", "be", "burstable", "guaranteed")
    ]
    trace, columns = (
        samples / "traces/openb_pod_list_default.csv.gz",
        (f"--column={each}" for each in ALIBABA.split()),
    )
    result = run(
        "simulate -f - -o json --trace", trace, *columns, given=[kueue("ResourceFlavor", "gpu"), *queues]
    ).json
    assert (result["total"]["finished"], result["trace"]["skipped"]) == (8152 - 897, {"never started": 897})
