"""The public names are promises. To add or remove one, change `public_names.txt` and the changelog too."""

import importlib
import re
from pathlib import Path

import pytest

LINES = (Path(__file__).parent / "public_names.txt").read_text().split()
PACKAGES = [
    "errors",
    "findings",
    "resources",
    "gang",
    "quota",
    "tpu",
    "partitions",
    "manifests",
    "advice",
    "strategies",
]


@pytest.mark.parametrize("package", PACKAGES)
def test_the_public_names_are_as_promised(package):
    module = importlib.import_module(f"accelsched.{package}")
    promised = [line.partition(".")[2] for line in LINES if line.startswith(f"{package}.")]
    assert sorted(module.__all__) == promised
    assert [name for name in promised if not hasattr(module, name) or name not in dir(module)] == []
    assert not hasattr(module, "no_such_name")


def test_the_api_reference_has_each_public_name_once():
    pages = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs/api").glob("*.md"))
    assert sorted(re.findall(r"(?m)^::: accelsched\.(\S+)$", pages)) == sorted([*LINES, "FrozenMap"])
