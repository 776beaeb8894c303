import itertools
import json
import pickle
import shlex

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.partitions import Job, Need, eligible, read_catalog, read_sbatch, route, suggest
from tests.conformance import CASES, read_cases
from tests.conformance import partitions as adapter
from tests.conformance.partitions import greene

RECORDED = read_cases(CASES / "partitions/sbatch.jsonl.gz")


def script(*lines):
    return "\n".join(["#!/bin/bash", *(f"#SBATCH {line}" for line in lines), "srun train"])


def test_published_scripts_give_their_recorded_answers(samples):
    paths = sorted(samples.glob("partitions/scripts/*.sbatch"))
    assert paths
    for path in paths:
        answer = json.loads(json.dumps(adapter.sbatch({"script": path.read_bytes().decode(), "args": []})))
        expect = json.loads(path.with_suffix(".json").read_text())
        answer, expected = adapter.comparable("sbatch", answer, {"expect": expect})
        assert answer == expected, path.name


def test_a_figure_that_slurm_settled_is_not_called_unsettled():
    doubted = [
        case["id"]
        for case in RECORDED
        if "allocation" in case["expect"]
        and case["expect"]["allocation"].keys() & read_sbatch(**case["input"]).need.unsettled
    ]
    # These two share tasks or GPUs between two nodes with no per-node count, and happened to come out even.
    assert doubted == ["sbatch-0207", "sbatch-0657"]


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ("--gpus=1", Need(1, 1, 1, None)),
        ("-G2 -N2 --mem=1g", Need(2, 1, 1, 1024)),
        ("-G1 --mem=0", Need(1, 1, 1, 0, ("memory_mib",))),
        ("-G1 --mem-per-cpu=0", Need(1, 1, 1, 0, ("memory_mib",))),
        ("-G16 -N4 --mem-per-gpu=10", Need(4, 4, 1, 40, ("gpus", "memory_mib"))),
        ("-n8 -N2-4 --gpus-per-task=1 --mem=9", Need(2, 2, 2, 9, ("gpus", "cpus"))),
        ("-N2-4 --ntasks-per-node=4 --gres=gpu:4", Need(2, 4, 4, None)),
        ("-G1 --exclusive --mem=9", Need(1, 1, 1, 9, ("gpus", "cpus"))),
        ("-G1 --exclusive=user", Need(1, 1, 1, None)),
        ("-G1 -n8 -O", Need(1, 1, 1, None, ("cpus",))),
        ("-G1 --mincpus=6 --mem-per-cpu=2", Need(1, 1, 6, 12)),
        ("-N1 -n2 --tres-per-task=cpu=4,gres/gpu:a100=2 --segment=1", Need(1, 4, 8, None)),
        ("-N2,4 --gres=gpu:1g.10gb,nvme:100", Need(2, 1, 1, None)),
        ("-G2 -w 'r[1-2]n[01-02],r1n01' --gpus=4", Need(4, 1, 1, None)),
        ("-G2 -N1 -w a,b", Need(1, 2, 1, None)),
        ("-G2 -N1 -n1 -w a,b", Need(1, 2, 1, None)),
    ],
)
def test_the_need(line, need):
    assert attrs.evolve(read_sbatch(None, shlex.split(line), other_gres=["nvme"]).need, shares=()) == need


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("--gpus=1", "valid"),
        ("--gpus=1 --mem=0", "unknown"),
        ("--gpus=1 --exclusive", "unknown"),
        ("--gpus=1 --exclusive --mem=600G", "invalid"),
        ("--gpus=16 --cpus-per-gpu=4", "unknown"),
        ("--gpus=16 --cpus-per-gpu=4 -N1", "invalid"),
        ("--gpus=16 --cpus-per-gpu=4 -n1", "invalid"),
        ("--gpus=16 --cpus-per-gpu=4 --gpus-per-node=4", "valid"),
        ("-c4", "invalid"),
        ("-N2 -n8 --gres=gpu:2", "valid"),
        ("-N2 -n8 --gres=gpu:2 -c6", "unknown"),
        ("-N2 -n8 --gres=gpu:2 --mem=0", "unknown"),
        ("-N2 -n4 --gpus-per-task=1 -c8 --mem-per-gpu=40G", "valid"),
        ("-N2 -n8 --gpus-per-task=1", "unknown"),
        ("-N2 --gpus=4 --cpus-per-gpu=4", "valid"),
        ("-N2 --gpus=400 --cpus-per-gpu=4", "invalid"),
    ],
)
def test_from_options_to_an_outcome(line, outcome):
    assert route(greene(), read_sbatch(None, line.split()).job(greene())).outcome == outcome


def splits(total, nodes):
    return [each for each in itertools.product(range(1, total + 1), repeat=nodes) if sum(each) == total]


@given(st.integers(2, 3), st.integers(3, 8), st.integers(3, 6), st.integers(1, 9), st.integers(0, 2))
def test_a_partition_takes_a_spread_job_only_if_it_takes_every_spread(nodes, tasks, gpus, cpus, form):
    option = ["--gres=gpu:2", "--gpus-per-task=1", f"--gpus={gpus}"][form]
    site = attrs.evolve(greene(), default_memory_mib=None, default_memory_per_cpu_mib="9G")
    job = read_sbatch(None, [f"-N{nodes}", f"-n{tasks}", f"-c{cpus}", option]).job(site)
    takers = [
        set(eligible(site, Job(gpus=held, cpus=run * cpus, memory_mib=run * cpus * 9 * 1024)))
        for runs in splits(tasks, nodes)
        for holds in [[(2,) * nodes], [runs], splits(gpus, nodes)][form]
        for run, held in zip(runs, holds, strict=True)
    ]
    routing = route(site, job)
    assert set(routing.partitions) == set.intersection(*takers)
    assert eligible(site, job) == routing.partitions
    assert all(map(str, routing.refusals.values()))


@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("-N2 -n8 --gres=gpu:2 -p gone", "partition rtx8000"),
        ("-N2 -n8 --gres=gpu:2 -c6 -p v100", "24 CPUs"),
        ("-N2 --gres=gpu:4 --exclusive --mem=0 -p v100", "4 GPUs, 48 CPUs and 369G of memory"),
    ],
)
def test_a_suggestion_settles_figures_only_if_it_must(line, first):
    assert str(suggest(greene(), read_sbatch(None, line.split()).job(greene()))[0]) == f"ask for {first}"


def test_a_floor_above_every_spread_refuses():
    site = read_catalog(
        {
            "format": 1,
            "gpu_types": ["a"],
            "default_route": ["p"],
            "partitions": {"p": {"gpu_type": "a", "limits": [{"gpus": 1, "min_cpus": 8}]}},
        }
    )
    job = read_sbatch(None, ["-N2", "-n8", "--gres=gpu", "--mem=1G"]).job(site)
    assert str(job) == "1 GPU, 4 to 7 CPUs, 1G of memory"
    assert route(site, job).refusals["p"].code == "cpus-floor"


def test_assumptions_are_listed():
    site = attrs.evolve(greene(), default_time=60)
    submission = read_sbatch(None, ["-G16", "-Cib"])
    notes = submission.assumptions(site, submission.job(site, groups=["nobody"]))
    for note, words in zip(
        notes, ["be spread", "no memory", "01:00:00", "--constraint", "'nobody'"], strict=True
    ):
        assert words in note.message


def test_memory_that_is_not_asked_for():
    submission = read_sbatch(None, ["-G1", "-c4"])
    bare = attrs.evolve(greene(), default_memory_mib=None)
    assert submission.job(greene()).memory_mib == 2048
    assert submission.job(attrs.evolve(bare, default_memory_per_cpu_mib="1G")).memory_mib == 4096
    assert route(bare, submission.job(bare)).outcome == "unknown"


def test_ignored_directives_are_pointed_out():
    lines = [
        "#!/bin/sh",
        "  #SBATCH -c 2",
        "# SBATCH -c 3",
        "##SBATCH -c 4",
        "# sbatch -c 5 me.sh",
        "#SBATCH -G1",
        "ls",
    ]
    submission = read_sbatch("\n".join([*lines, "#SBATCH -c 6"]))
    assert submission.need.cpus == 1
    assert [(each.line, each.message.partition(": ")[2]) for each in submission.notes] == [
        (2, "it is indented"),
        (3, "it does not start with exactly #SBATCH"),
        (8, "it comes after the first command, on line 7"),
    ]


def test_old_mac_line_ends_hide_the_directives():
    submission = read_sbatch(script("-G1").replace("\n", "\r"))
    assert submission.need.gpus == 0
    assert "lone CR" in submission.notes[0].message


def test_directives_of_other_schedulers_leave_the_figures_unsettled():
    text = "#!/bin/sh\n#PBS -l mem=900gb\n#SBATCH -G1\n"
    assert read_sbatch(text).need.unsettled == ("gpus", "cpus", "memory_mib")
    assert read_sbatch(text, ["--ignore-pbs"]).need.unsettled == ()


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("\ufeff" + script(), "not-a-script", "byte-order mark"),
        (script("-G1\r"), "dos-line-breaks", "line 2: .*dos2unix"),
        (script("-G1", "--mem=$MEM"), "bad-memory", "line 3: --mem: .*does not expand variables"),
        (script("--gpus-per-nod3=1"), "unknown-option", "did you mean '--gpus-per-node'"),
        (script("\u2013mem=1G"), "stray-word", "typographic dash"),
        (script("--gres=gpu:1,nvme:9"), "bad-gres", "other_gres"),
        (script("-G1", "hetjob", "-G2"), "not-supported", "heterogeneous"),
        (script("--gres=gpu:a100:1,gpu:v100:1"), "not-supported", "two types"),
        (script("-w n[1-999999][1-999999]"), "bad-nodes", "at most 131,072 hosts"),
        pytest.param(script("-c " + "9" * 5000), "bad-number", "whole number", id="long number"),
        pytest.param(script("-H " * 400_000), "too-large", "limit", id="long directive"),
        pytest.param(script() + " " * 2**24, "too-large", "limit", id="long script"),
    ],
)
def test_a_refused_script(text, code, message):
    with pytest.raises(InvalidInputError, match=message) as caught:
        read_sbatch(text).job(greene())
    assert caught.value.code == code


@pytest.mark.parametrize(
    "lines",
    [
        ["--export=TOKEN=hunter2"],
        ["--exprt=TOKEN=hunter2"],
        ["--exp=TOKEN=hunter2"],
        ["-export=TOKEN=hunter2"],
        ["--export=A=1, TOKEN=hunter2"],
        ["--export='TOKEN=hunter2"],
        ["--mem", "--export=TOKEN=hunter2"],
        ["--account", "--export=ALL,TOKEN=hunter2"],
        ["--account", "--export TOKEN=hunter2"],
        ["--account", "'--export TOKEN=hunter2'"],
        ["--mem=1G,--export=TOKEN=hunter2"],
    ],
)
def test_exported_values_are_never_repeated(lines):
    try:
        answer = read_sbatch(script(*lines) + "\n#SBATCH --export=TOKEN=hunter2")
    except InvalidInputError as error:
        answer = error
    assert "hunter2" not in repr(answer)


pieces = st.sampled_from([*"0-:,='\"\\#[] \n", "9" * 9, "9" * 30, "²", "\ud800", "--", "gpu"]) | st.text(
    max_size=2
)


@settings(max_examples=max(400, settings().max_examples))
@given(st.integers(0, len(RECORDED) - 1), st.integers(12, 300), st.integers(0, 2), pieces)
def test_a_mutated_script_is_refused_or_routed(number, place, cut, piece):
    case = RECORDED[number]["input"]
    text = case["script"] or ""
    try:
        job = read_sbatch(text[:place] + piece + text[place + cut :], case["args"]).job(greene())
    except InvalidInputError:
        return
    assert job.cpus > 0
    assert job.memory_mib > 0 or "memory_mib" in job.unsettled or not job.gpus
    assert all(map(str, suggest(greene(), job)))


def test_the_adapter_passes_on_every_field_of_the_request():
    assert adapter.sbatch({"script": None, "args": ["--mincpus=5"]})["request"] == {"min_cpus_per_node": 5}


def test_exclusive_leaves_the_gpus_unsettled_even_if_none_is_asked_for():
    job = read_sbatch(None, ["--exclusive"]).job(greene())
    assert "gpus" in job.unsettled
    assert route(greene(), job).outcome == "unknown"


def test_the_values_of_plug_ins_and_of_export_are_not_kept():
    submission = read_sbatch(script("--container-env hunter2 --export=A=hunter2 --container-writable -G1"))
    assert submission.need.gpus == 1
    assert b"hunter2" not in pickle.dumps(submission)
