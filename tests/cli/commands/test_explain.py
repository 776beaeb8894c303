import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from accelsched import advice, manifests
from tests.benchmarks.dump import generate
from tests.cli.objects import example, fair_sharing, job, kueue, waiting
from tests.manifests.objects import holding, queues, workload

EXPLAIN = "explain -f examples/cluster"
PIPED = f"{EXPLAIN} -f - -o json"
TRAIN_JOB = {
    "apiVersion": "example.com/v1",
    "kind": "TrainRun",
    "metadata": {"namespace": "llm", "name": "odd", "labels": {"kueue.x-k8s.io/queue-name": "gpus"}},
}


@pytest.mark.parametrize(
    ("key", "outcome", "code"),
    [
        ("vision/evaluate", "admit", 0),
        ("llm/finetune", "preempt", 0),
        ("vision/segment", "wait", 1),
        ("llm/pretrain", "never", 1),
    ],
)
def test_each_example_job(run, key, outcome, code):
    line = f"{EXPLAIN} -f examples/jobs/{key.partition('/')[2]}.yaml"
    text, data = run(line), run(f"{line} -o json")
    assert text.out.startswith(f"Job {key}: {outcome}\n")
    assert data.outcomes == {key: outcome}
    assert (text.code, data.code, text.err, data.err) == (code, code, "", "")


def test_the_command_says_what_the_library_does_of_a_dump_with_finished_workloads(run):
    dump = generate(queues=2, workloads=300, jobs=True)
    workloads = [each for each in dump["items"] if each["kind"] == "Workload"]
    for earlier, later in zip(workloads[:100], workloads[100:], strict=False):  # Jobs that were run again.
        earlier["metadata"] |= {key: later["metadata"][key] for key in ("namespace", "ownerReferences")}
    inventory = manifests.read([dump])
    keys = [each.key for each in inventory.jobs]
    assert {each.state for each in inventory.jobs} >= {"finished", "running", "waiting"}
    said = run(f"explain {' '.join(keys)} --no-remedies -f -", given=[dump]).out
    assert said.startswith("\n\n".join(map(str, advice.explain(inventory, keys))))


def test_json_has_reasons_as_data_and_as_text(run):
    [decision] = run(PIPED, given=[job("segment")]).json["decisions"]
    [shortage] = (each for each in decision["reasons"] if each["type"] == "Shortage")
    assert (shortage["resource"], shortage["asked"], shortage["available"]) == ("nvidia.com/gpu", "8", "0")
    assert shortage["limit"] == {
        "type": "Limit",
        "kind": "lending-limit",
        "owner": "llm",
        "amount": "16",
        "message": "llm has a lending limit of 16",
    }
    assert shortage["message"] in run(f"{EXPLAIN} -f examples/jobs/segment.yaml").out


def test_json_names_the_victims(run):
    [decision] = run(PIPED, given=[job("finetune")]).json["decisions"]
    assert [(each["workload"], each["reason"]) for each in decision["victims"]] == [
        ("vision/sweep", "InCohortReclamation")
    ]
    assert decision["assignment"]["groups"][0]["usage"]["memory"] == "1536Gi"


def test_names_may_stand_anywhere(run):
    result = run("explain evaluate -f examples/cluster llm/distill -f examples/jobs -o json")
    assert (result.outcomes, result.code) == ({"vision/evaluate": "admit", "llm/distill": "running"}, 0)


def test_namespace(run):
    manifest = job("evaluate")
    del manifest["metadata"]["namespace"]
    assert run(PIPED, given=[manifest]).outcomes == {"default/evaluate": "never"}
    assert run(f"{PIPED} -n vision", given=[manifest]).outcomes == {"vision/evaluate": "admit"}


def test_together(run):
    jobs = [job("evaluate") for _ in range(3)]
    for index, each in enumerate(jobs):
        each["metadata"]["name"] += str(index)
    assert list(run(PIPED, given=jobs).outcomes.values()) == ["admit"] * 3
    assert list(run(f"{PIPED} --together", given=jobs).outcomes.values()) == ["admit", "admit", "wait"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("segment --fail-on never", 0),
        ("pretrain --fail-on never", 1),
        ("pretrain --fail-on none", 0),
        ("finetune --fail-on wait,preempt", 1),
        ("finetune --fail-on preempt --fail-on wait", 1),
        ("finetune --fail-on nevre", 2),
        ("odd evaluate", 3),
        ("odd pretrain", 1),
        ("odd --fail-on none", 3),
        ("odd --fail-on unknown", 1),
    ],
)
def test_exit_codes(run, arguments, code):
    assert run(f"{EXPLAIN} -f examples/jobs -f - {arguments}", given=[TRAIN_JOB]).code == code


def test_checks_with_no_status(run):
    queues = example("cluster/queues.yaml")
    queues[1]["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": "budget"}]}
    documents = [*queues, kueue("AdmissionCheck", "budget", controllerName="example.com/a"), job("evaluate")]
    line = "explain -f examples/cluster/flavors.yaml -f -"
    assumed = run(line, given=documents)
    assert "checks pass: budget" in assumed.out
    assert "assumed to be active: budget" in assumed.out
    assert "budget, which is not active" in run(f"{line} --strict-checks", given=documents).out


def test_ignoring_a_key(run):
    documents = [kueue("ResourceFlavor", "new", colour="red"), job("evaluate")]
    refused = run(PIPED, given=documents)
    assert (refused.code, refused.out) == (2, "")
    assert refused.err.startswith("error: <stdin>:1: ResourceFlavor new: spec.colour: ")
    assert run(f"{PIPED} --ignore-key colour", given=documents).code == 0


def test_the_answer_says_what_it_rests_on(run):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}}
    manifest = job("evaluate")
    manifest["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    documents = [fair_sharing(), secret, manifest]
    text, data = run(f"{EXPLAIN} -v -f -", given=documents), run(PIPED, given=documents)
    brief = run(f"{EXPLAIN} -f -", given=documents).out
    assert "fairSharing" not in brief
    assert "Secret" not in brief
    assert "fairSharing: LessThanOrEqualToFinalShare" in text.out
    assert "1 Secret" in text.out
    assert data.json["passed_over"] == {"Secret": 1}
    assert "hunter2" not in text.out + data.out


def test_kueues_message_is_shown_as_text(run):
    message = "[red]no[/red]\x1b[2J\nJob llm/a: admit\u202e"
    assert r"Kueue says: [red]no[/red]\x1b[2J\nJob llm/a: admit\u202e" in (
        run(f"{EXPLAIN} -f -", given=[waiting("a", message)]).out
    )
    first, second = run(PIPED, "--no-remedies", given=[waiting("a", message), waiting("b", "other")]).json[
        "decisions"
    ]
    assert first["kueue_message"] == message
    assert second == first | {"workload": "llm/b", "kueue_message": "other"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (EXPLAIN, "nothing to decide: every job in the input has started"),
        ("explain -f examples/cluster/queues.yaml", "nothing to decide: the input has no job"),
        (f"{EXPLAIN} -f examples/jobs -f -", "<stdin>: is empty"),
        (f"{EXPLAIN} -f examples/jobs evalute", "did you mean 'evaluate'"),
        (f"{EXPLAIN} -f examples/jobs/evaluate.yaml examples/jobs/segment.yaml", "put -f before each file"),
        ("explain -f nowhere.yaml", "nowhere.yaml: cannot be read"),
        ("explain", "-f"),
    ],
)
def test_nothing_to_decide(run, line, cause):
    result = run(line)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


SOUND = [
    *(
        each
        for name in ("flavors", "priorities", "queues", "running")
        for each in example(f"cluster/{name}.yaml")
    ),
    job("finetune"),
    job("segment"),
]
ODD = [
    None,
    True,
    -1,
    0,
    10**30,
    1.5,
    1e308,
    float("nan"),
    "",
    "\x1b[2J",
    "\ud800",
    [],
    [None],
    {},
    {"a": []},
]


@settings(suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, len(list(places(SOUND))) - 1), st.sampled_from(ODD), st.sampled_from(["explain", "status"])
)
def test_any_broken_field_gives_an_answer_or_a_message(run, index, value, command):
    documents = copy.deepcopy(SOUND)
    node, key = list(places(documents))[index]
    node[key] = value
    result = run(f"{command} -f -", given=json.dumps(documents))
    assert (result.code == 2) == bool(result.err) != bool(result.out)
    assert "\x1b" not in result.out + result.err


def test_the_usual_wait_fits_in_ten_lines_and_is_the_explanations_str(run):
    text = run(f"{EXPLAIN} -f - segment", given=[job("segment")]).out
    documents = [
        each
        for name in ("flavors", "queues", "priorities", "running")
        for each in example(f"cluster/{name}.yaml")
    ]
    (explanation,) = advice.explain(manifests.read([*documents, job("segment")]), ["segment"], remedies=True)
    assert text == f"{explanation}\n"
    assert len(text.splitlines()) <= 10
    assert text.splitlines()[1].startswith("  Why: main (1 pod) asks for 8 nvidia.com/gpu on h100")
    assert "Place in line: 1 of 1 in cluster queue vision." in text


def test_on_80_columns_a_wait_keeps_to_ten_lines_and_names_what_v_adds(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    short, whole = (run(f"{EXPLAIN} -f - segment {flag}", given=[job("segment")]).out for flag in ("", "-v"))
    assert len(short.splitlines()) <= 10
    assert short.splitlines()[-1] == "  Or (see -v): more quota, other nodes."
    assert "(nominalQuota)" in whole
    assert "see -v" not in whole


def test_a_setting_is_shown_beside_an_answer_that_it_bears_on(run):
    assert "fairSharing: " in run(f"{EXPLAIN} -f - finetune", given=[fair_sharing(), job("finetune")]).out


def test_a_place_in_line_follows_priority_and_then_age(run):
    def queued(name, priority):
        return workload(name, 4, spec={"priority": priority})

    documents = [
        *queues(),
        workload("old", 4, status=holding(4)),
        queued("a", 0),
        queued("b", 0),
        queued("c", 1),
    ]
    decisions = run("explain -f - -o json", given=documents).json["decisions"]
    assert [each["position"] for each in decisions] == [2, 3, 1]


def test_a_job_alone_is_told_how_to_add_its_cluster(run):
    assert "give --live" in run("explain -f examples/jobs/evaluate.yaml").out
    assert "--live" not in run("explain -f examples/cluster -f examples/jobs/evaluate.yaml").out
    assert "put -f before each file" in run("explain examples/jobs/evaluate.yaml").err
