"""Cases recorded from the real programs, and the adapters that answer them through the public API.

Each family has a module here with a function for each kind: `resources.quantity(input)` answers
`cases/resources/quantity.jsonl.gz`. A module may define `comparable(kind, answer, case)`, which returns
the answer and the expectation without the fields that are not compared.
"""

import gzip
import importlib
import json
from pathlib import Path

CASES = Path(__file__).parent / "cases"


def adapter(name):
    family, kind = name.split("/")
    return getattr(importlib.import_module(f"{__name__}.{family}"), kind)


def read_cases(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def assert_conforms(name, path=None):
    """Answer every case of a file with the adapter `name`, such as `quota/admit`."""
    family, kind = name.split("/")
    module = importlib.import_module(f"{__name__}.{family}")
    comparable = getattr(module, "comparable", lambda kind, answer, case: (answer, case["expect"]))
    cases = read_cases(path or CASES / f"{name}.jsonl.gz")
    assert cases
    wrong = []
    for case in cases:
        try:
            answer = json.loads(json.dumps(adapter(name)(case["input"])))
        except Exception as error:
            error.add_note(f"in case {case['id']}")
            raise
        answer, expected = comparable(kind, answer, case)
        if answer != expected:
            wrong.append(f"{case['id']}\n  answer {answer}\n  expect {expected}")
    assert not wrong, f"{len(wrong)} of {len(cases)} cases differ:\n" + "\n".join(wrong[:5])
