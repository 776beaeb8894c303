"""What the recorded cases leave out: our own reasons, what is not modelled, and a filter before a site."""

import shlex
from pathlib import Path

import attrs
import pytest

from accelsched.errors import InvalidInputError
from accelsched.partitions import Allocation, judge, read_catalog, read_sbatch, read_site, suggest_options

EXAMPLE = Path(__file__).parents[3] / "examples/partitions/site"
FILES = {name: (EXAMPLE / name).read_text() for name in ("slurm.conf", "sacctmgr.txt")}
SITE = read_site(FILES)
CATALOG = read_catalog((EXAMPLE / "filter.toml").read_text())


def edited(old, new):
    assert any(old in text for text in FILES.values())
    return read_site({name: text.replace(old, new) for name, text in FILES.items()})


def ask(line, site=SITE, function=judge, **more):
    return function(read_sbatch(None, shlex.split(line), other_gres=["nvme"]), site=site, **more)


@pytest.mark.parametrize(
    ("line", "words", "fix"),
    [
        ("-N500", "cpu has 24 nodes in all; the job needs 500 nodes", "--nodes=24"),
        ("-c65", "at most 64 CPUs on a node; it needs 65 CPUs", "--cpus-per-task=64"),
        ("--mem=300G", "at most 257000M of memory on a node; it needs 300G", "--mem=250G"),
        ("-G1", "cpu has no GPUs on the nodes", "--partition=a100"),
        ("-p a100 -N3-6", "allows at most 4 nodes (MaxNodes); the job has 6 nodes", "--nodes=4"),
        ("-p a100 -t3-0", "at most 2-00:00:00 of time (MaxTime)", "--time=2-00:00:00"),
        ("-p a100 --gres=gpu:a100:8", "at most 4 a100 GPUs on a node; it needs 8", "--gres=gpu:a100:4"),
        (
            "-p l40s --gres=gpu:a100:1",
            "has no 'a100' GPUs on the nodes that the job may use; they have l40s",
            "--gres=gpu:l40s:1",
        ),
        ("-p a100 -N2 -G9", "at most 8 GPUs on the nodes that it may have (--nodes)", "--gpus=8"),
        ("-p mig -G1", "does not admit account 'vision' (AllowAccounts=teaching)", "--account=teaching"),
        (
            "-p a100 -q large -G2",
            "needs at least 8 GPUs (MinTRES of QoS large); the job has 2 GPUs [QOSMinGRES]",
            "--gpus=8",
        ),
        ("-C nvlink", "cpu has no node that meets --constraint='nvlink'", "remove --constraint"),
        ("-C 'milan&'", "--constraint='milan&' is not features joined by", "remove --constraint"),
        ("-N24 -x cpu01", "has 23 nodes that could take a part of the job; it needs 24 nodes", "--nodes=23"),
        ("-w mig01", "does not have the node 'mig01'", "remove --nodelist"),
        (
            "-A physics",
            "no association with account 'physics'; the user's accounts: vision, teaching",
            "--account=vision",
        ),
        ("-p CPU", "partition CPU does not exist; the site has cpu, a100, l40s, mig", "--partition=cpu"),
    ],
)
def test_a_no_has_its_numbers_and_a_way_out(line, words, fix):
    routing = ask(line)
    assert not routing
    assert words in str(routing)
    assert str(ask(line, function=suggest_options)[0]) == fix


def test_a_job_that_never_starts_has_both_reasons():
    routing = ask("-p a100 -N4 --gres=gpu:4")
    assert (routing.outcome, routing.verdict, routing.slurm_reason) == (
        "invalid",
        "pends",
        "QOSMaxGRESPerUser",
    )
    assert (routing.cause.asked, routing.cause.allowed, routing.cause.figure) == (16, 8, "gpus")


def test_a_job_that_would_pend_and_is_also_too_large_cannot_run_whichever_is_tested_first():
    site = edited("Default=YES", "Default=YES State=DOWN")
    assert [(each.outcome, each.verdict) for each in (ask("-c64", site), ask("-c65", site))] == [
        ("invalid", "pends"),
        ("invalid", "unknown"),
    ]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("-p one -N2 --mem=2G", "pends"),
        ("-p one,closed -N2 --mem=2G", "unknown"),
        ("-p one,closed -t2", "pends"),
        ("-p one,down -w n2", "unknown"),
    ],
)
def test_a_list_in_which_the_job_is_also_too_large_may_be_refused(line, verdict):
    """slurmctld 22.05 refuses the second job, and accepts the first."""
    lines = """NodeName=n[1-2] RealMemory=1024
        PartitionName=one Nodes=n1 MaxTime=1
        PartitionName=closed Nodes=ALL State=DRAIN
        PartitionName=down Nodes=ALL State=DOWN"""
    routing = ask(line, read_site({"slurm.conf": lines}))
    assert (routing.outcome, routing.verdict) == ("invalid", verdict)


def test_what_is_not_modelled_may_turn_a_job_that_pends_into_one_that_is_refused():
    line = "-p a100 -N4 --gres=gpu:4 --licenses=matlab"
    routing = ask(line)
    assert (routing.outcome, routing.verdict, routing.notes[0].name) == ("invalid", "unknown", "licenses")
    assert ask(line, ignore=["licenses"]).verdict == "pends"


def test_a_job_that_only_one_release_refuses_by_its_estimate_cannot_run_in_either():
    site = edited("normal||", "normal|DenyOnLimit|cpu=8")
    routing = ask("-p a100 -G1 --cpus-per-gpu=9", site)
    assert (routing.outcome, routing.verdict) == ("invalid", "unknown")


def test_gpu_tasks_that_share_cores_are_unknown_where_one_release_refuses_them():
    """slurmctld 22.05 refuses the first job, and runs the others."""
    lines = """NodeName=n Sockets=2 CoresPerSocket=20 ThreadsPerCore=2 RealMemory=9000 Gres=gpu:4
        PartitionName=p Nodes=n Default=YES DefMemPerCPU=100"""
    site = read_site({"slurm.conf": lines})
    others = ("-n2 -c3", "-n3 -c7", "-n2 -c7 --mem=1G", "-n2 -c8")
    assert ask("-N1 --gres=gpu:1 -n2 -c7", site).verdict == "unknown"
    assert {ask(f"-N1 --gres=gpu:1 {each}", site).verdict for each in others} == {"runs"}


def test_tasks_and_tasks_per_gpu_give_the_gpus():
    assert ask("-p a100 -n4 --ntasks-per-gpu=2 -c1").allocations["a100"].gpus == 2
    with pytest.raises(InvalidInputError, match="--ntasks=5 is not a multiple of --ntasks-per-gpu=2"):
        ask("-n5 --ntasks-per-gpu=2")


def test_each_partition_of_a_list_has_its_allocation():
    routing = ask("-p a100,l40s,mig --exclusive")
    assert routing.allocations == {"a100": Allocation(1, 48, 4, 192000), "l40s": Allocation(1, 32, 4, 128000)}


@pytest.mark.parametrize(
    "line",
    [
        "--reservation=maint",
        "--gpus-per-socket=1 --sockets-per-node=2 -N1",
        "--mincpus=4",
        "-n4 --cpus-per-gpu=2",
        "--exclusive=user",
        "-n4 --overcommit",
        "--gres=gpu:1,nvme:5",
        "--gres=gpu:a100:1,gpu:l40s:1",
        "-C '[80gb|48gb]'",
        "-n1 --gpus=8",
        "--gpus=4 --ntasks-per-node=2",
        "-n2 --gpus-per-task=1 --cpus-per-gpu=2",
        "--gres=gpu:1 --cpus-per-gpu=1 -n4",
        "-N2 --gres=gpu:1 --ntasks-per-gpu=2",
        "-N1 --gres=gpu:2 --ntasks-per-gpu=1 -n8",
        "--threads-per-core=2",
        "--cpus-per-gpu=2 --mem=900G",
        "-N1-3 -w a100-01 --ntasks-per-node=1",
        "-N1-3 --gpus=8 --ntasks-per-node=1",
        "-N1 -w a100-[01-02]",
        "-w ./hosts",
        "-N3 -n4 -c25",
        "-N3 -n4 -c25 --exclusive",
    ],
)
def test_a_request_outside_the_rules_is_unknown(line):
    routing = ask(f"-p a100 {line}")
    assert (routing.outcome, routing.verdict, routing.reason) == ("unknown", "unknown", None)
    assert routing.notes[0].code == "not-modelled"
    assert routing.otherwise in ("runs", "refused")


@pytest.mark.parametrize(
    ("old", "new", "name", "unknown", "sure"),
    [
        ("GresTypes", "JobSubmitPlugins=lua GresTypes", "JobSubmitPlugins", "-p none", None),
        ("cons_tres", "linear", "SelectType", "-c65", "-t9-0"),
        ("CR_Core_Memory", "CR_Socket", "SelectTypeParameters", "", "-p none"),
        ("GresTypes", "TopologyPlugin=topology/tree GresTypes", "TopologyPlugin", "-N2", "-N1"),
        ("Default=YES", "Default=YES AllowGroups=hpc", "AllowGroups", "", "-p cpu,l40s"),
        ("Default=YES", "Default=YES MinNodes=2", "MinNodes", "", "-N2"),
        ("Default=YES", "Default=YES State=DRAIN Alternate=l40s", "Alternate", "", "-p l40s"),
        ("Default=YES", "Default=YES DefMemPerNode=UNLIMITED", "DefMemPerNode", "", "-p l40s"),
        ("Features=milan", "CoreSpecCount=2", "CoreSpecCount", "", "-c65"),
        (
            "Features=milan",
            "ThreadsPerCore=2",
            "--hint",
            "--hint=nomultithread",
            "-p l40s --hint=nomultithread",
        ),
        ("AccountingStorageEnforce=", "#", "AllowAccounts", "-p mig", "-p mig,cpu"),
        (
            "large|DenyOnLimit",
            "large|PartitionTimeLimit",
            "PartitionTimeLimit",
            "-q large -t9-0",
            "-t9-0",
        ),
        (
            "Nodes=l40s-[01-04]",
            "Nodes=l40s-[01-04] DefCpuPerGPU=16",
            "--partition",
            "-p a100,l40s --gres=gpu:4",
            "-p a100,l40s -G1",
        ),
    ],
)
def test_a_setting_that_is_not_modelled_makes_unknown_only_what_it_could_change(
    old, new, name, unknown, sure
):
    site = edited(old, new)
    routing = ask(unknown, site)
    assert routing.verdict == "unknown"
    assert ask(unknown, site, ignore=[name]).verdict == routing.otherwise
    assert sure is None or ask(sure, site).verdict != "unknown"


def test_a_group_limit_matters_only_if_the_job_alone_could_reach_it():
    normal = attrs.evolve(SITE.qos[0], unmodelled={"GrpTRES": "cpu=32"})
    site = attrs.evolve(SITE, qos=[normal])
    assert [ask(line, site).verdict for line in ("-c32", "-c33", "-c65")] == ["runs", "unknown", "refused"]


def test_a_limit_that_only_some_kinds_of_node_break_is_unknown():
    site = edited("normal||", "normal||cpu=40")
    site = attrs.evolve(site, partitions=[attrs.evolve(site.partitions[0], nodes="a100-01,l40s-01")])
    assert [ask(f"--exclusive {more}", site).verdict for more in ("", "-C48gb", "-C80gb")] == [
        "unknown",
        "runs",
        "pends",
    ]


def test_a_sure_no_still_has_suggestions_where_no_yes_can_be_sure():
    site = read_site({"slurm.conf": FILES["slurm.conf"]})
    first = ask("-c65", site, suggest_options)[0]
    assert (ask("-c65", site).verdict, str(first), first.sure) == ("refused", "--cpus-per-task=64", False)


def test_missing_accounting_is_asked_for():
    routing = ask("", read_site({"slurm.conf": FILES["slurm.conf"]}))
    assert (routing.verdict, routing.otherwise) == ("unknown", "runs")
    assert "add the output of 'sacctmgr" in routing.notes[0].message
    two = edited("maple|teaching|ada", "maple|teaching|bob")
    assert [ask("", two, user=each).verdict for each in (None, "bob", "eve")] == [
        "unknown",
        "runs",
        "refused",
    ]


@pytest.mark.parametrize(
    ("line", "verdict", "partitions"),
    [
        ("-c4", "runs", ("cpu",)),
        ("--gres=gpu:1 -c8", "runs", ("l40s", "a100")),
        ("--gres=gpu:1 -c9", "runs", ("a100",)),
        ("--gres=gpu:1 -c13", "refused", ()),
        ("--gres=gpu:1 -t3-0", "runs", ("l40s",)),
        ("-p a100 --exclusive", "runs", ("a100",)),
        ("-p a100 --gres=gpu:1 --mem=0", "refused", ()),
        ("-p l40s -N2 -n16 --gres=gpu:1", "unknown", ()),
    ],
)
def test_the_filter_goes_first_and_the_nodes_settle_the_rest(line, verdict, partitions):
    routing = ask(line, edited("GresTypes", "JobSubmitPlugins=lua GresTypes"), catalog=CATALOG)
    assert (routing.verdict, routing.partitions) == (verdict, partitions)


def test_a_settled_figure_is_in_the_refusal():
    routing = ask("-p a100 --gres=gpu:1 --mem=0", catalog=CATALOG)
    assert str(routing).endswith("allows at most 125G of memory with 1 GPU; the job has 515000M of memory")


def test_submissions_that_name_other_nodes_are_not_equal():
    lines = (["-x", "cpu01"], ["--exclude=cpu01", "-J", "name"], ["-x", "cpu02"])
    assert len({read_sbatch(None, each) for each in lines}) == 2


def test_a_list_with_too_many_different_defaults_is_not_tried_in_every_order():
    lines = (f"PartitionName=p{number} Nodes=n DefaultTime={number + 1}" for number in range(33))
    site = read_site({"slurm.conf": "\n".join(["NodeName=n", *lines])})
    names = [each.name for each in site.partitions]
    assert [ask(f"-p {','.join(names[:count])}", site).verdict for count in (32, 33)] == ["runs", "unknown"]


@pytest.mark.parametrize(
    ("field", "verdict", "reason"), [("max_per_job", "runs", None), ("min_per_job", "pends", "QOSMinMemory")]
)
def test_memory_that_is_not_tracked_counts_as_none_against_a_qos(field, verdict, reason):
    normal = attrs.evolve(SITE.qos[0], **{field: {"mem": 1000}})
    routing = ask("--mem=2G", attrs.evolve(SITE, qos=[normal], tracks_memory=False))
    assert (routing.verdict, routing.slurm_reason) == (verdict, reason)


def test_more_named_nodes_than_max_nodes_cannot_run_and_may_be_accepted():
    site = read_site({"slurm.conf": "NodeName=n[1-2]\nPartitionName=p Nodes=ALL MaxNodes=1"})
    routing = ask("-p p -w n1,n2", site)
    assert (routing.outcome, routing.verdict) == ("invalid", "unknown")


def test_something_must_judge():
    with pytest.raises(InvalidInputError, match="give a site, a catalog, or both"):
        ask("", None)


def test_published_scripts_get_an_answer(samples):
    paths = sorted(samples.glob("partitions/scripts/*.sbatch"))
    args = ["--partition=a100", "--account=vision", "--qos=normal"]
    verdicts = {judge(read_sbatch(path.read_text(), args), site=SITE).verdict for path in paths}
    assert verdicts >= {"runs", "refused"}
