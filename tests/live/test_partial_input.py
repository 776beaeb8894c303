"""The recorded clusters, read with no promise that they are whole."""

import json

import pytest

from tests.live import CASES, cases, decisions, verdict
from tests.running import accelsched


@pytest.mark.parametrize(("name", "step"), [("submit", 11), ("rest", 3), ("kinds", 17)])
def test_no_answer_is_wrong(name, step):
    assert [each["id"] for each in cases(name)[::step] if verdict(each, decisions(each)) == "wrong"] == []


@pytest.mark.parametrize("name", ["classical", "fair-sharing"])
def test_a_whole_dump_needs_no_flag(name):
    def outcomes(*options):
        path = CASES / "dumps" / f"{name}.json.gz"
        _, out, _ = accelsched("explain", "-o", "json", "--no-remedies", "-f", str(path), *options)
        return [each["outcome"] for each in json.loads(out)["decisions"]]

    assert outcomes() == outcomes("--complete")
    assert set(outcomes()) == {"wait", "never"}


def test_unknown_can_be_made_to_fail():
    words = ("explain", "-f", "examples/jobs/evaluate.yaml")
    assert (accelsched(*words)[0], accelsched(*words, "--fail-on", "never,unknown")[0]) == (3, 1)
