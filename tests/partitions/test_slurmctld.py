"""The emitted filter and the site's reader, in a real slurmctld. These skip where Slurm is absent."""

import re
import shlex
from pathlib import Path

import attrs
import pytest

from accelsched.partitions import judge, read_catalog, read_sbatch, read_site, write_lua
from tests.partitions import slurmctld

EXAMPLE = Path(__file__).parents[2] / "examples/partitions/site"
JOBS = """
-c4
-p cpu --exclusive
--gres=gpu
--gres=gpu:a100:2 -c24 --mem=250G
--gres=gpu:a100:2 -c25
--gpus-per-node=1 -c12
--gpus-per-node=2 --gres=gpu:1 -c13
--gpus=l40s:2 --cpus-per-gpu=8 --mem-per-gpu=94G
--gpus=2 --cpus-per-gpu=13
--gpus=8 --gpus-per-node=4 -c33 -p l40s
--gpus=8 -N2 --cpus-per-gpu=8
--gpus=8 --cpus-per-gpu=8
--gpus-per-task=a100:1 -n4 -N1 -c12 --mem-per-cpu=11G
--gpus-per-task=1 -N2 --ntasks-per-node=4 -c8
--gpus=2 --ntasks-per-gpu=13
--ntasks=4 --ntasks-per-gpu=2
--ntasks=26 --ntasks-per-gpu=13
--gpus-per-socket=1 --sockets-per-node=2 -N1
--gres=gpu:1 --ntasks-per-node=13
--gres=gpu:1 --mincpus=13
--gres=gpu:1 --mem=0 -p a100
--gpus=4 --gpus-per-task=2 -N1 -c25
--gres=gpu:1 --cores-per-socket=2
--gres=gpu:1g.10gb:1 -c2 -t 30
--gres=gpu:1g.10gb:2
--gres=gpu:h100:1
--gres=gpu:1 -p cpu
--gres=gpu:1 -p %s%n
-N2 --exclusive -p a100
"""


def test_a_real_controller_does_what_the_library_says(tmp_path):
    if why := slurmctld.why_not():
        pytest.skip(why)
    catalog = read_catalog((EXAMPLE / "filter.toml").read_text())
    conf = (EXAMPLE / "slurm.conf").read_text()
    conf = re.sub(r"(?m)^(ClusterName|AccountingStorageEnforce)=.*| AllowAccounts=\S+", "", conf)
    conf = re.sub(r"(?m)^NodeName=\S+", r"\g<0> NodeAddr=127.0.0.1", conf)
    jobs = [shlex.split(line) for line in JOBS.strip().splitlines()]
    submit = [["sbatch", "--hold", "--parsable", "--wrap=true", *words] for words in jobs]
    show = [["scontrol", "show", each] for each in ("config", "node", "partition", "job")]
    *answers, config, nodes, partitions, queue = slurmctld.run(
        tmp_path, conf, submit + show, write_lua(catalog)
    )

    site = read_site({"config": config[1], "nodes": nodes[1], "partitions": partitions[1]})
    assert site == attrs.evolve(read_site({"slurm.conf": conf}), unmodelled={"JobSubmitPlugins": "lua"})
    given = dict(re.findall(r"(?s)JobId=(\d+).*?Partition=(\S+)", queue[1]))
    outcomes = set()
    for words, (code, number, said) in zip(jobs, answers, strict=True):
        routing = judge(read_sbatch(None, words), catalog=catalog)
        outcomes.add(routing.outcome)
        assert (code != 0) == (routing.outcome == "invalid"), (words, said)
        assert said == "" if routing else str(routing) in said, words
        if code == 0:
            takers = {name for name in routing.candidates if name not in routing.refusals}
            assert set(given[number.strip()].split(",")) == takers, words
    assert outcomes == {"valid", "invalid", "unknown"}
