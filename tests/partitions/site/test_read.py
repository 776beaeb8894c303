"""Reading a site from slurm.conf, and from the output of scontrol and sacctmgr."""

import contextlib
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.partitions import Association, Nodes, Qos, Site, SitePartition, judge, read_sbatch, read_site
from accelsched.resources import Quantity
from tests.conformance import slurm

NAMES = sorted(path.name for path in slurm.SITES.iterdir())
FILES = {path.name: path.read_text() for path in sorted((slurm.SITES / "site-01").iterdir())}
CONF = {name: text for name, text in FILES.items() if not name.startswith("scontrol")}
PRINTED = {name: text for name, text in FILES.items() if name.endswith(".txt")}
PARTITION = "\nPartitionName=p Nodes=ALL"


def conf(text):
    return read_site({"slurm.conf": text})


@pytest.mark.parametrize("name", NAMES)
def test_both_forms_give_the_same_site_and_so_every_recorded_answer(name):
    assert slurm.read(name, "scontrol") == slurm.read(name, "conf")


def test_a_case_may_name_a_folder_and_a_form():
    case = {"site": str(slurm.SITES / "site-04"), "form": "scontrol", "args": ["-p", "MI250", "-N3"]}
    assert slurm.site(case) == {"verdict": "refused", "code": "node-count"}


@pytest.mark.parametrize(
    "files",
    [
        CONF,
        {f"etc/{name}": text for name, text in CONF.items()},
        {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in CONF.items()},
        {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in PRINTED.items()},
        {"all": "".join(PRINTED.values()).replace(" ", "\xa0")},
        {"all": "".join(f"$ a command\n{text}" for text in reversed(PRINTED.values()))},
        {name: text.replace("\n   ", " ").replace("\n\n", "\n") for name, text in PRINTED.items()},
        {name: text.replace("\n", "|\n") if "sacct" in name else text for name, text in PRINTED.items()},
    ],
    ids=["conf", "folder", "conf-crlf", "printed-crlf", "joined", "pasted", "oneliner", "parsable"],
)
def test_files_as_people_save_them(files):
    assert read_site(files) == slurm.read("site-01")


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        ("", {"cpus": 1}),
        ("CPUs = 8 ThreadsPerCore=2", {"cpus": 8, "cores": 4}),
        ("Procs=4 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2", {"cpus": 4}),
        ("CPUs=7 Boards=2 SocketsPerBoard=2 CoresPerSocket=2", {"cpus": 8}),
        ("Gres=gpu:a:2(S:0,1),nvme:no_consume:4T,gpu:a,gpu:b:0", {"cpus": 1, "gpus": {"a": 3}}),
        ('Features= Comment="a # b" Gres=gpu'.replace(" # ", r" \# "), {"cpus": 1, "gpus": {None: 1}}),
    ],
)
def test_a_nodes_line(words, fields):
    assert conf(f"NodeName=n {words}{PARTITION}").nodes == (Nodes("n", memory_mib=1, **fields),)


def test_accounts_and_qos_are_in_lower_case_as_slurm_keeps_them():
    (partition,) = conf(f"NodeName=n{PARTITION} AllowAccounts=Physics DenyQos=Low QOS=Big").partitions
    assert (partition.allow_accounts, partition.deny_qos, partition.qos) == (("physics",), ("low",), "big")


@pytest.mark.parametrize(
    ("written", "printed", "most"),
    [
        ("MaxMemPerNode=UNLIMITED", "MaxMemPerCPU=9223372036854775807", None),
        ("MaxMemPerCPU=0", "MaxMemPerCPU=UNLIMITED", None),
        ("MaxMemPerNode=0", "MaxMemPerNode=UNLIMITED", 500),
    ],
)
def test_a_partition_may_lift_the_sites_ceiling_on_memory(written, printed, most):
    site = conf(f"MaxMemPerNode=500\nNodeName=n{PARTITION} {written}")
    output = "Configuration data as of now\nMaxMemPerNode = 500\nNodeName=n CPUTot=1 RealMemory=1\n"
    assert site.partitions[0].max_memory_mib == most
    assert read_site({"all": f"{output}PartitionName=p Nodes=n DefMemPerNode=UNLIMITED {printed}"}) == site


def test_a_default_time_above_max_time_is_dropped_as_slurm_drops_it():
    assert conf(f"NodeName=n{PARTITION} MaxTime=10 DefaultTime=20").partitions[0].default_time is None


def test_free_text_in_scontrols_output_is_no_setting():
    node = FILES["scontrol-show-node.txt"].replace(
        "   CapWatts", "   Reason=was CPUTot=2 | Gres=x\n   CapWatts"
    )
    assert read_site(PRINTED | {"scontrol-show-node.txt": node}) == slurm.read("site-01")


def test_associations_take_on_the_limits_above_them():
    rows = "Cluster|Account|User|ParentName|GrpTRES\nc|uni||root|cpu=9\nc|lab||uni|\nc|lab|ada||\nd|lab|bob||"
    site = read_site({"slurm.conf": f"ClusterName=c\nNodeName=n{PARTITION}", "assoc": rows})
    limits = {"GrpTRES of account uni": "cpu=9"}
    assert site.associations == (Association("ada", "lab", parents=["uni"], unmodelled=limits),)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "NodeName=n RealMemory=4G"}, "a: line 1: RealMemory: '4G' is not a whole number"),
        ({"a": "NodeName=n\n\nNodeName=m,n"}, "a: line 3: the node 'n' is given twice"),
        ({"a": "NodeName=n[2-1]"}, "is not a list of at most 131,072 hosts"),
        ({"a": "NodeName=n[1-999999999]x[1-999999999]"}, "is not a list of at most 131,072 hosts"),
        ({"a": "NodeName=n[1-99999]\nNodeName=m[1-99999]"}, "line 2: the site has more than 131,072 nodes"),
        ({"a": "NodeName=n Gres=gpu:a:b:2"}, "Gres: 'gpu:a:b:2' is not gpu"),
        ({"a": "NodeName=n\nPartitionName=q \\\n MaxTime=2h"}, "a: line 2: MaxTime: '2h' is not a time"),
        ({"a": "NodeName=n\nPartitionName=q Nodes=m"}, "line 2: Nodes: the site lacks 'm'"),
        ({"a": "NodeName=n\nPartitionName=q State=OFF"}, "State: 'OFF' is not one of UP, DOWN"),
        ({"a": "NodeName=n\nPartitionName=p"}, "the partition 'p' is given twice"),
        ({"a": "NodeName=n Features=a, b"}, "line 1: has a word that is not Key=Value"),
        ({"a": "Include nodes.conf"}, "a: line 1: the included file 'nodes.conf' was not found"),
        ({"a": "Include a"}, "does a file include itself?"),
        ({"a": ""}, "the site has no nodes"),
        ({"a": "NodeName=n", "b": "NodeName=m"}, "only one file can be slurm.conf"),
    ],
)
def test_a_fault_in_slurm_conf_names_its_place_and_cause(files, message):
    with pytest.raises(InvalidInputError) as caught:
        read_site({name: text + PARTITION for name, text in files.items()})
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (FILES, "give either scontrol's output or slurm.conf, not both"),
        ({"qos": ""}, "qos: is empty"),
        ({"qos": "   Name   Priority\n---------- ----------\n"}, "run it with -P"),
        ({"qos": "Name|Flags\nx|"}, "qos: line 2: the column MaxTRES is missing"),
        ({"qos": "Name|Flags\nx||"}, "has 3 columns, and its heading 2"),
        ({"more": "NodeName=x CPUTot=4"}, "was the output cut short?"),
    ],
)
def test_a_fault_in_printed_output_names_its_place_and_cause(change, message):
    with pytest.raises(InvalidInputError) as caught:
        read_site(PRINTED | change)
    assert message in str(caught.value)


def test_an_included_file_is_never_quoted():
    with pytest.raises(InvalidInputError) as caught:
        read_site({"slurm.conf": "Include secret"}, include={"secret": "root:hunter2:19000"}.get)
    assert str(caught.value).startswith("secret: line 1: ")
    assert "hunter2" not in str(caught.value)


def test_includes_cannot_multiply_without_bound():
    with pytest.raises(InvalidInputError, match="10,000 files"):
        read_site(
            {"slurm.conf": "Include x"}, include=lambda name: f"Include {name}x\n" * 9 * (len(name) < 9)
        )


PIECES = st.sampled_from(
    ["", "=", "0", "|", "\n", "[", "\\\n", '"', ":", ",", "9" * 30, "\x00", "DEFAULT", " "]
)


@given(st.sampled_from([CONF, PRINTED]), st.data())
def test_mutated_files_are_refused_or_usable(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    place, cut = data.draw(st.integers(0, len(files[name]))), data.draw(st.integers(0, 12))
    text = files[name][:place] + data.draw(PIECES) + files[name][place + cut :]
    with contextlib.suppress(InvalidInputError):
        site = read_site(files | {name: text})
        request = read_sbatch(None, ["-G1", "-p", ",".join(each.name for each in site.partitions)])
        assert str(judge(request, site=site, user="ada"))


def test_a_site_is_a_value():
    site = slurm.read("site-01")
    routing = judge(read_sbatch(None, ["-G1"]), site=site)
    assert {pickle.loads(pickle.dumps((site, routing)))} == {(site, routing)}


def test_memory_may_be_a_quantity():
    assert Nodes("n", cpus=1, memory_mib=Quantity.parse("1G")).memory_mib == 954


NODE = Nodes("n", cpus=1, memory_mib=1)


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda: Nodes("n", cpus=0, memory_mib=1), "cpus"),
        (lambda: Nodes("n", cpus=1, memory_mib="1G", reserved_memory_mib="1G"), "reserved_memory_mib"),
        (lambda: SitePartition("p", "n", max_time="2h"), "max_time"),
        (lambda: SitePartition("p", "n", allow_qos=[1]), "allow_qos[0]"),
        (lambda: Qos("q", max_per_job={"gpu": 1}), "max_per_job"),
        (lambda: Site([NODE, NODE], []), "nodes"),
        (lambda: Site([NODE], [SitePartition("p", "m")]), "partitions[p]"),
        (lambda: Site([NODE], [], default_partition="p"), "default_partition"),
        (lambda: Site([NODE], [], enforce_part_limits="any"), "enforce_part_limits"),
    ],
)
def test_a_value_built_by_hand_checks_itself(make, path):
    with pytest.raises(InvalidInputError) as caught:
        make()
    assert caught.value.path == path
