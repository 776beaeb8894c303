import argparse
import gc
import importlib
import io
import os
import signal
import subprocess
import sys

import pytest

from accelsched.cli._main import COMMANDS, MAX_FAULTS
from accelsched.cli.output.terminal import Page
from tests.cli.objects import EXAMPLES, kueue

COMMAND = [sys.executable, "-m", "accelsched"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_help(run, name):
    assert name in run("--help").out
    result = run(f"{name} --help")
    assert result.code == 0
    assert result.out.startswith(f"Example: accelsched {name} ")
    assert f"\nusage: accelsched {name} " in result.out


@pytest.mark.parametrize("name", COMMANDS)
def test_each_example_has_only_options_that_exist(name):
    command, parser = importlib.import_module(f"accelsched.cli.commands.{name}"), argparse.ArgumentParser()
    command.configure(parser)
    parse = getattr(command, "parse", argparse.ArgumentParser.parse_intermixed_args)
    assert vars(parse(parser, COMMANDS[name][1].partition(">")[0].split()))


def test_without_a_command(run):
    assert run("--version").out.startswith("accelsched 0.")
    for line in ("", "explian"):
        result = run(line)
        assert (result.code, result.out) == (2, "")
        assert "explain" in result.err


@pytest.mark.parametrize("line", ["", "status -f -", "lint -f -", "simulate -f -"])
def test_a_stray_word_stays_text(run, line):
    result = run(line, "--a\x1b[2J")
    assert result.code == 2
    assert result.err.startswith("error: unrecognized arguments: --a\\x1b[2J (see 'accelsched ")
    assert result.err.count("\n") == 1


def test_a_flood_of_faults_is_cut_short(run):
    flavors = [kueue("ResourceFlavor", f"f{index}", colour="red") for index in range(MAX_FAULTS + 3)]
    lines = run("status -f -", given=flavors).err.splitlines()
    assert lines[MAX_FAULTS:] == ["error: and 3 more"]


def test_without_the_extra_it_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    monkeypatch.delitem(sys.modules, "accelsched._yaml", raising=False)
    result = run("status -f examples/cluster")
    assert result.code == 2
    assert "pip install '.[cli]'" in result.err


@posix
@pytest.mark.parametrize("output", ["text", "json"])
def test_a_closed_pipe_ends_quietly(output):
    reader, writer = os.pipe()
    os.close(reader)
    line = [*COMMAND, "status", "-f", EXAMPLES / "cluster", "-o", output]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
def test_ctrl_c_ends_quietly(tmp_path):
    os.mkfifo(fifo := tmp_path / "input")
    # A shell ignores the signal in background jobs, and children inherit that.
    with (
        subprocess.Popen(
            [*COMMAND, "status", "-f", fifo],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        with fifo.open("w"):
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("no_color", "name"), [("", "\x1b[1ma\\x07\x1b[0m"), ("1", "a\\x07")])
def test_a_terminal_gets_colour_and_wrapped_paragraphs(monkeypatch, no_color, name):
    for key, value in {"TERM": "xterm", "WT_SESSION": "1", "COLUMNS": "30", "NO_COLOR": no_color}.items():
        monkeypatch.setenv(key, value)
    page = Page(terminal := Terminal())
    page.line(("a\x07", "bold"))
    page.paragraph("it waits for cluster queue team-a", lead="- ")
    page.show()
    assert terminal.getvalue() == f"{name}\n- it waits for cluster queue\n  team-a\n"


def test_text_survives_a_narrow_encoding():
    page = Page(stream := io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline=""))
    page.line("é")
    page.show()
    assert stream.buffer.getvalue() == b"\\xe9\n"


def test_main_leaves_its_callers_garbage_collector_alone(run):
    before = gc.get_freeze_count(), gc.get_threshold(), gc.isenabled()
    assert run("status -f examples/cluster").code == run("lint -f examples/cluster").code == 0
    assert (gc.get_freeze_count(), gc.get_threshold(), gc.isenabled()) == before
