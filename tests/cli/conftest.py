import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from accelsched.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def outcomes(self):
        return {each["workload"]: each["outcome"] for each in self.json["decisions"]}


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command line from the repository's root. `given` is its standard input: text or documents."""
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.delenv("COLUMNS", raising=False)

    def run(line, *more, given=""):
        text = given if isinstance(given, str) else yaml.safe_dump_all(given)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        try:
            code = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            code = stop.code
        return Result(code, *capsys.readouterr())

    return run
