"""Small inputs, many restated from public reports, and what the command must say of each."""

import contextlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from tests.running import accelsched

CASES = Path(__file__).parent / "cases"


def group(name):
    """The cases of one group, as pytest parameters."""
    cases = tomllib.loads((CASES / "cases.toml").read_text(encoding="utf-8"))[name]
    return [pytest.param(each, id=each["run"]) for each in cases]


def assert_answered(case):
    with contextlib.chdir(CASES):
        code, out, err = accelsched(*shlex.split(case["run"]))
    found = {
        each for each in case.get("says", []) + case.get("not", []) if re.search(f"(?im){each}", out + err)
    }
    assert code in case["exit"], f"{case['right']}\n{out}{err}"
    assert found == set(case.get("says", ())), f"{case['right']}\n{out}{err}"
