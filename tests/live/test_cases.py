import pytest

from tests.live import cases, decisions, verdict

FILES = [
    "checks",
    "claims",
    "kinds",
    "pods_ready",
    "rest",
    "submit",
    "usage_order",
]


@pytest.mark.parametrize("name", FILES)
def test_the_answers_are_those_of_a_running_kueue(name):
    differing = {
        case["id"]: found
        for case in cases(name)
        if (found := verdict(case, decisions(case, "--complete"))) != "agrees"
        and not (found == "unknown" and case.get("may_be_unknown"))
    }
    assert differing == {}
