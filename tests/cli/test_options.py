"""The commands take the same options in the same way."""

import argparse
import importlib
from collections import defaultdict

import pytest

from accelsched.cli._main import COMMANDS
from tests.cli.objects import kueue

CLUSTER = "-f examples/cluster"
REPLAY = f"{CLUSTER} --from-empty --trace examples/replay/trace.csv"
FITS = f"fits {CLUSTER} -n vision"
SIZE = f"size h100 {REPLAY} --target 1h"
SHARED = ("--filename", "--namespace", "--ignore-key", "--complete", "--live", "--output", "--verbose")


def options_of(name):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"accelsched.cli.commands.{name}").configure(parser)
    return {each.option_strings[-1]: each for each in parser._actions if each.option_strings}


def test_an_option_has_one_spelling_in_every_command():
    spellings, meanings = defaultdict(set), defaultdict(set)
    for name in COMMANDS:
        for option, action in options_of(name).items():
            meanings[action.option_strings[0]].add(option)
            if option in (*SHARED, "--user", "--group", "--queue"):
                spellings[option].add((*action.option_strings, action.metavar))
    assert [each for each in (*spellings.values(), *meanings.values()) if len(each) > 1] == []


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"dump"}))
def test_shared_options_come_in_one_order(name):
    own = [each for each in options_of(name) if each in SHARED]
    assert own == [each for each in SHARED if each in own]
    assert list(options_of(name))[-1] in ("--output", "--verbose")


@pytest.mark.parametrize(
    "line",
    [
        f"status {CLUSTER}",
        f"explain {CLUSTER} -f examples/jobs/evaluate.yaml",
        f"{FITS} --pod cpu=1",
        f"simulate {REPLAY}",
        f"compare {REPLAY} --set llm/h100=40",
        f"compare {REPLAY} --set llm/h100=40 -o markdown",
        f"{SIZE} --node nvidia.com/gpu=8",
    ],
)
def test_what_has_no_bearing_is_shown_only_with_v(run, line):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "llm"}}
    unused = kueue("LocalQueue", "spare", clusterQueue="llm")
    brief, full = (run(f"{line} -f -", *more, given=[secret, unused]).out for more in ((), ("-v",)))
    for text in ("1 Secret", "Objects that name no namespace"):
        assert text in full
        assert text not in brief


@pytest.mark.parametrize(
    "line", [f"{FITS} --pod cpu=1", f"simulate {REPLAY}", f"compare {CLUSTER} --set llm/h100=40"]
)
def test_the_default_settings_bear_on_queues_that_share(run, line):
    assert "default settings" in run(line).out


def test_amounts_come_at_once_or_in_parts(run):
    whole = run(f"{FITS} --pod nvidia.com/gpu=8,cpu=96")
    assert "8 nvidia.com/gpu, 96 cpu" in whole.out
    assert run(f"{FITS} --pod nvidia.com/gpu=8 --pod cpu=96") == whole


@pytest.mark.parametrize(
    ("line", "start"),
    [
        (f"{FITS} --pod cpu=1,cpu=2", "--pod: 'cpu' is given more than once"),
        (f"{SIZE} --node cpu=1 --node cpu=2", "--node: 'cpu' is given more than once"),
        (f"simulate {REPLAY} --column a=cpu --column a=memory", "--column: 'a' is given more than once"),
        (f"{FITS} --pod gpu=8", "--pod[gpu]: is not a resource"),
        (f"{FITS} --pod memory=4GB", "--pod[memory]: '4GB'"),
        (f"{FITS} --pod cpu=1 --topology a//b", "--topology: 'a//b'"),
        (f"{FITS} --pod cpu=1 --tolerate a=b", "--tolerate: 'a=b'"),
        (f"{FITS} --pod cpu=1 --pod-set x", "--pod-set: 'x'"),
        (f"status {CLUSTER} -n A_B", "-n/--namespace: 'A_B'"),
        (SIZE, "--node: there is no node"),
        (f"size h100 {REPLAY} --target forever", "--target: "),
        (f"simulate {REPLAY} --provisioning-delay zz=1h", "--provisioning-delay: 'zz'"),
        (f"compare {CLUSTER} --set llm/h100=8", "--set: llm/h100/nvidia.com/gpu:lendingLimit: 16 is above"),
        ("gang -f examples/jobs --for yunikorn --timeout 0", "--timeout: 0"),
        ("tpu v5p --hbm much", "--hbm: 'much'"),
        ("tpu v6e-16 --emit jobset --slices 0", "--slices: 0"),
    ],
)
def test_a_bad_value_is_one_line_that_names_its_option(run, line, start):
    result = run(line)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert result.err.startswith(f"error: {start}")
