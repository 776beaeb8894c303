"""What CI uses: lint's annotations and its hook, and `compare` as a comment."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from accelsched.cli.output.markdown import inert
from tests.manifests import objects as o
from tests.reports import assert_answered, group

ROOT = Path(__file__).parents[3]
LONE = o.queues(cohortName="alone")
LIST = {"apiVersion": "v1", "kind": "List", "items": LONE}


@pytest.fixture
def save(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def save(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump_all(content))
        return name

    return save


def line_of(text, word):
    return text.count("\n", 0, text.index(word)) + 1


@pytest.mark.parametrize(
    "text", [yaml.safe_dump_all(LONE), yaml.safe_dump(LIST), json.dumps(LIST, indent="\t")]
)
def test_a_finding_and_a_fault_are_on_the_line_of_their_field(run, save, text):
    found = run("lint -o github", save("a,b.yaml", text))
    assert found.out.startswith(
        f"::warning file=a%2Cb.yaml,line={line_of(text, 'cohortName')},title=lone-cohort::"
    )
    bad = run("lint -o github", save("c.yaml", text.replace("nominalQuota", "nominalQuot")))
    assert bad.code == 2
    assert f"::error file=c.yaml,line={line_of(text, 'nominalQuota')},title=unknown-field::" in bad.out


def test_a_path_is_from_the_top_of_the_repository(run, save, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    save("a.yaml", "a: 1\nb: c: d")
    assert f"file={tmp_path.name}/a.yaml,line=2," in run("lint -o github ./a.yaml").out


def test_no_text_starts_a_workflow_command(run, save):
    result = run("lint -o github", save("a.yaml", [o.cluster_queue(**{"%0A\n::stop-commands::x": 1})]))
    [line] = result.out.splitlines()
    assert r"%250A\n::stop" in line


def test_the_hook_passes_over_other_files(run, save):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = shlex.split(hook["entry"])[1:]
    others = [
        save("mkdocs.yml", "nav: []"),
        save("empty.json", ""),
        save("kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization"),
        save("template.yaml", "apiVersion: v1\nkind: {{ .Values.kind }}"),
        save("service.yaml", [o.manifest("Service", "web", version="v1")]),
    ]
    assert run(*command, *others).code == run(*command, others[0]).code == 0
    assert run(*command, *others, save("a.yaml", [*o.queues(), o.job("j", "1x")])).code == 2
    assert run(*command, *others, save("a.yaml", o.queues(namespaceSelector=None))).code == 1
    assert run("lint", *others).code == 2


def test_two_folders_are_compared_with_nothing_to_replay(run, save):
    line = f"compare -f {save('a.yaml', [*o.queues(), o.job('j', 3)])} --to {save('b.yaml', o.queues(2))}"
    comment = run(f"{line} -o markdown")
    assert comment.code == 1
    assert "| cq | f | cpu | 4 -> 2 | 4 -> 2 |" in comment.out
    assert "- Job `default/j`: was admit, is never" in comment.out
    answer = run(f"{line} -o json").json
    assert answer["quotas"][0]["guarantee"] == ["4", "2"]
    assert [(each["before"], each["after"]) for each in answer["unsubmitted"]] == [("admit", "never")]
    assert "was admit, is never" in run("compare -f a.yaml --set cq/f/cpu=2").out


def test_the_report_of_a_deleted_queue():
    [case] = [each for each in group("replay") if "delete-live" in str(each)]
    assert_answered(*case.values)


CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")


@given(st.text("a1 `|*_@#<>[]()!&:.\\\n~$/"))
def test_only_plain_words_stand_outside_code(text):
    assert re.fullmatch("[a1 ().:]*", CODE_SPAN.sub("", inert(text)))


@pytest.mark.parametrize(("label", "is_assumed"), [("team", True), ("kubernetes.io/metadata.name", False)])
def test_absent_namespaces_are_mentioned_only_if_their_labels_matter(run, label, is_assumed):
    queues = Path("examples/review/main/queues.yaml").read_text()
    given = queues.replace(
        "namespaceSelector: {}", f"namespaceSelector: {{matchLabels: {{{label}: vision}}}}"
    )
    assert (
        "These Namespaces" in run("lint - examples/review/main/train.yaml", given=given).out
    ) == is_assumed
