import pytest

from tests.reports import assert_answered, group

GROUPS = [
    "evidence",
    "slurm",
    "kinds",
    "files",
    "layout",
    "replay",
    "gangs",
    "reasons",
    "warnings",
]


@pytest.mark.parametrize("case", [each for name in GROUPS for each in group(name)])
def test_the_answer_is_right(case):
    assert_answered(case)
