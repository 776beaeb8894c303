"""The examples in the README and the docs do what they show."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?![a-z]+:|#)([^)#\s]+)")


def blocks(text, language):
    """Each block in the language, with the number of lines above it."""
    for block in FENCE.finditer(text):
        if block[2] == language:
            yield text.count("\n", 0, block.start(3)), re.sub(f"(?m)^{block[1]}", "", block[3])


def commands():
    for name, text in PAGES.items():
        for above, block in blocks(text, "console"):
            for found in COMMAND.finditer(block):
                if found[1].startswith("accelsched "):
                    line = above + block.count("\n", 0, found.start()) + 1
                    yield pytest.param(found[1], found[2], id=f"{name}:{line}")


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```pycon" in text])
def test_python_examples(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = []
    for above, block in blocks(PAGES[name], "pycon"):
        for example in doctest.DocTestParser().get_examples(block, name):
            example.lineno += above
            examples.append(example)
    report = []
    test = doctest.DocTest(examples, {"__name__": "__main__"}, name, name, 0, None)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False).run(test, out=report.append)
    assert result.attempted
    assert not result.failed, "".join(report)


@pytest.mark.parametrize(("command", "shown"), list(commands()))
def test_commands(command, shown, tmp_path):
    # A command may write files, so it runs in a scratch folder that has the examples.
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = subprocess.run(
        f'accelsched() {{ "$PYTHON" -m accelsched "$@"; }}; {command}',
        shell=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHON": sys.executable, "COLUMNS": "80"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ).stdout
    if not doctest.OutputChecker().check_output(shown.rstrip(), printed.rstrip(), doctest.ELLIPSIS):
        assert printed == shown


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = LINK.findall(FENCE.sub("", PAGES[name]))
    assert [target for target in targets if not (ROOT / name).parent.joinpath(target).exists()] == []
