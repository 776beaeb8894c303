import pytest

from tests.conformance import CASES, assert_conforms

NAMES = sorted(f"{path.parent.name}/{path.name.split('.')[0]}" for path in CASES.glob("*/*.jsonl.gz"))


@pytest.mark.parametrize("name", NAMES)
def test_every_recorded_case(name):
    assert_conforms(name)
