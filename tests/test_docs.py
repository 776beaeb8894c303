"""The examples in the README and the docs do what they show.

Only `pycon` and `console` blocks are run. In their output, `...` stands for any text.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running import accelsched

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NEEDS_A_SHELL = re.compile(r"[|<>&;*$]")
NEEDS_A_CLUSTER = re.compile(r"accelsched dump\b|--live\b|(?<![\w.])(kubectl|sbatch|scontrol) ")
LINK = re.compile(r"\]\((?![a-z]+:|#)([^)#\s]+)")


def blocks(text, language):
    """Each block in the language, with the number of lines above it."""
    for block in FENCE.finditer(text):
        if block[2] == language:
            yield text.count("\n", 0, block.start(3)), re.sub(f"(?m)^{block[1]}", "", block[3])


def commands(name):
    """Each command of a page: its line, its text, and what the page shows that it prints."""
    for above, block in blocks(PAGES[name], "console"):
        for found in COMMAND.finditer(block):
            yield above + block.count("\n", 0, found.start()) + 1, found[1].replace("\\\n", ""), found[2]


def run(command, last_code):
    """A command's exit code and all that it prints. Only what needs a shell gets one: it is slow."""
    assert not NEEDS_A_CLUSTER.search(command), f"show this in an sh block, which is not run: {command}"
    if command.startswith("accelsched ") and not NEEDS_A_SHELL.search(command):
        printed = accelsched(*shlex.split(command)[1:], merged=True)
        return printed.code, printed.out
    done = subprocess.run(
        f'accelsched() {{ "$PYTHON" -m accelsched "$@"; }}; (exit {last_code}); {command}',
        shell=True,
        env=os.environ | {"PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.returncode, done.stdout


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


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```console" in text])
def test_commands(name, tmp_path, monkeypatch):
    # A command may write a file for the next one, so a page's commands share a scratch folder.
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    code, faults = None, []
    for line, command, shown in commands(name):
        code, printed = run(command, code or 0)
        if not doctest.OutputChecker().check_output(shown.rstrip(), printed.rstrip(), doctest.ELLIPSIS):
            faults.append(f"{name}:{line}: {command}\n--- The page shows:\n{shown}--- It printed:\n{printed}")
    assert code is not None, "a console block needs a line that starts with '$ '"
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = LINK.findall(FENCE.sub("", PAGES[name]))
    assert [target for target in targets if not (ROOT / name).parent.joinpath(target).exists()] == []
