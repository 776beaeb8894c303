import pytest

from tests.advice.lint.cases import LOCAL, alone, asking, queue
from tests.manifests.objects import job, manifest


@pytest.mark.parametrize(
    ("options", "code"),
    [("", 0), ("--fail-on warning", 1), ("--complete", 1), ("--complete --fail-on none", 0)],
)
def test_exit_codes(run, options, code):
    assert run(f"lint -f - {options}", given=[LOCAL, queue()]).code == code


def test_json_names_the_file_object_and_field(run):
    result = run("lint -f examples/lint -o json --silence lone-cohort")
    (found,), (silenced,) = result.json["findings"], result.json["silenced"]
    assert (result.code, silenced["code"]) == (1, "lone-cohort")
    assert found["file"].startswith("examples/lint/queues.yaml")
    assert (found["object"], found["path"]) == ("ClusterQueue/speech", "spec.namespaceSelector")


def test_amounts_are_text_in_json(run):
    (found,) = run("lint -f - -o json", given=alone(job("j", "4500m"))).json["findings"]
    assert (found["needed"], found["given"]) == ("4500m", "4")


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        ("--silence lone", alone(), "is not a lint code"),
        ("", [queue(cohort="a")], "did you mean 'cohortName'"),
        ("", [manifest("Service", "s", version="v1")], "nothing to check"),
    ],
)
def test_bad_input(run, options, given, cause):
    result = run(f"lint -f - {options}", given=given)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize("output", ["text", "json"])
def test_names_stay_text_and_secrets_stay_out(run, output):
    pod = asking(memory="5m")
    pod["containers"][0]["env"] = [{"name": "memory", "value": "hunter2m"}]
    result = run(f"lint -f - -o {output}", given=[job("a\x1b[2J", pod=pod, labels={})])
    assert "memory-in-m" in result.out
    assert "\x1b" not in result.out
    assert "hunter2" not in result.out
