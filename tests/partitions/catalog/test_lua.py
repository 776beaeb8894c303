"""The emitted job_submit.lua, under a real Lua 5.1, agrees with the library."""

import math
import re

import attrs
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lupa import lua51, lua54

from accelsched.partitions import Catalog, Limit, Partition, judge, read_sbatch, route, write_lua
from accelsched.strategies import catalogs, sbatch_options, slurm_jobs
from tests.conformance import CASES, read_cases
from tests.conformance.partitions import catalog_of, greene, job_of

NO_VAL16, NO_VAL, INFINITE = 2**16 - 2, 2**32 - 2, 2**32 - 1
UNSET = {
    **dict.fromkeys(("min_nodes", "max_nodes", "num_tasks", "time_limit", "min_cpus"), NO_VAL),
    **dict.fromkeys(("cpus_per_task", "ntasks_per_node", "ntasks_per_tres", "sockets_per_node"), NO_VAL16),
    **dict.fromkeys(("pn_min_cpus", "shared", "cores_per_socket", "threads_per_core"), NO_VAL16),
}
UNCHECKED = "the site's filter cannot check the job's size: state its GPUs, CPUs and memory for each node"
# As in slurmctld, `log_user` takes a format. The filter gets no library but these.
SLURM = """
said = {}
slurm = {SUCCESS = 0, ERROR = -1, log_user = function(...) table.insert(said, string.format(...)) end}
io, os, require, debug, python = nil
"""


class Filter:
    def __init__(self, catalog, lua=lua51, **options):
        self.lua = lua.LuaRuntime()
        self.lua.execute(SLURM)
        assert self.lua.execute(write_lua(catalog, **options)) == 0

    def submit(self, fields):
        """Whether the job is accepted, its partitions afterwards, and what the user is told."""
        scope = self.lua.globals()
        scope.said = self.lua.table()
        desc = self.lua.table_from(UNSET | {key: value for key, value in fields.items() if value is not None})
        return scope.slurm_job_submit(desc, None, 1000) == 0, desc.partition, list(scope.said.values())


def job_desc(request, user=None, *, newer=False):
    """A request as `slurm_job_submit` gets it from 22.05 or from 25.11, as RUNNING.md records it."""
    gres = "gres/gpu" if newer else "gres:gpu"

    def tres(entries, last=":"):
        return ",".join(f"{gres}{f':{each.type}' * bool(each.type)}{last}{each.count}" for each in entries)

    per_task = [f"cpu={request.cpus_per_task}"] if newer and request.cpus_per_task else []
    per_task += filter(None, [tres(request.gpus_per_task, "=" if newer else ":")])
    only_per_node = newer and not request.min_nodes and request.tasks == request.tasks_per_node
    return {
        "tres_per_job": tres(request.gpus_per_job) or None,
        "tres_per_node": tres(request.gpus_per_node) or None,
        "tres_per_socket": tres(request.gpus_per_socket) or None,
        "tres_per_task": ",".join(per_task) or None,
        "cpus_per_tres": request.cpus_per_gpu and f"{gres}:{request.cpus_per_gpu}",
        "mem_per_tres": None if request.mem_per_gpu_mib is None else f"{gres}:{request.mem_per_gpu_mib}",
        "min_mem_per_node": request.mem_per_node_mib,
        "min_mem_per_cpu": request.mem_per_cpu_mib,
        "min_nodes": request.min_nodes,
        "max_nodes": request.max_nodes,
        "num_tasks": None if only_per_node else request.tasks,
        "ntasks_per_node": request.tasks_per_node,
        "ntasks_per_tres": request.tasks_per_gpu,
        "sockets_per_node": request.sockets_per_node,
        "cpus_per_task": request.cpus_per_task,
        "pn_min_cpus": request.min_cpus_per_node or request.cpus_per_task,
        "shared": {"node": 0, "user": 2, "mcs": 3}.get(request.exclusive),
        "time_limit": INFINITE if request.time_limit == math.inf else request.time_limit,
        "partition": ",".join(request.partitions) or None,
        "account": request.account,
        "qos": request.qos,
        "user_name": user,
    }


def desc_of_job(job):
    return {
        "tres_per_node": ":".join(filter(None, ("gres:gpu", job.gpu_type, str(job.gpus)))),
        "cpus_per_task": job.cpus,
        "min_mem_per_node": job.memory_mib,
        "time_limit": INFINITE if job.time_limit == math.inf else job.time_limit,
        "partition": ",".join(job.partitions) or None,
        "account": job.account,
        "qos": job.qos,
        "user_name": job.user,
    }


def as_routed(routing, asked):
    """What the filter must do with a job that the library answers so."""
    if routing.outcome == "invalid":
        listed = routing.candidates if routing.cause.code == "no-partition" else ()
        lines = [f"partition {name} {routing.refusals[name]}" for name in listed]
        return False, ",".join(asked) or None, [str(routing), *lines]
    takers = asked or [name for name in routing.candidates if name not in routing.refusals]
    return True, ",".join(takers), [] if routing else [str(routing), UNCHECKED]


def assert_agrees_on(job, catalog, its_filter):
    # sbatch has no way to ask for no memory, or for no GPUs of some type.
    seen = attrs.evolve(job, gpu_type=job.gpu_type if job.gpus else None, groups=())
    seen = attrs.evolve(seen, unsettled=() if job.memory_mib else "memory_mib")
    answer = its_filter.submit(desc_of_job(job))
    assert answer == as_routed(route(catalog, seen), job.partitions)
    return answer


def test_the_recorded_cases_of_greene():
    its_filter = Filter(greene())
    for case in read_cases(CASES / "partitions/route.jsonl.gz"):
        job, expect = job_of(case["input"]), case["expect"]
        accepted, partition, _ = assert_agrees_on(job, greene(), its_filter)
        assert accepted == expect["valid"]
        assert not accepted or partition == ",".join(job.partitions or expect["partitions"])


def test_the_recorded_cases_of_other_catalogs():
    for case in read_cases(CASES / "partitions/route_any.jsonl.gz"):
        catalog = catalog_of(case["input"]["catalog"])
        accepted, *_ = assert_agrees_on(job_of(case["input"]["job"]), catalog, Filter(catalog))
        assert accepted == case["expect"]["valid"]


@pytest.mark.parametrize(("lua", "newer"), [(lua51, False), (lua54, True)])
def test_the_recorded_requests(lua, newer):
    catalog = attrs.evolve(greene(), default_memory_mib=None, default_memory_per_cpu_mib="9G")
    its_filter = Filter(catalog, lua)
    for case in read_cases(CASES / "partitions/sbatch.jsonl.gz"):
        if "error" not in case["expect"]:
            submission = read_sbatch(case["input"]["script"], [*case["input"]["args"], "--partition="])
            expected = as_routed(judge(submission, catalog=catalog), ())
            assert its_filter.submit(job_desc(submission.request, newer=newer)) == expected, case["id"]


@given(catalogs(), st.data())
def test_it_agrees_with_route_on_any_catalog(catalog, data):
    its_filter = Filter(catalog)
    for _ in range(4):
        assert_agrees_on(data.draw(slurm_jobs(catalog)), catalog, its_filter)


@given(catalogs(), st.booleans(), st.data())
def test_it_agrees_with_judge_on_any_request(catalog, newer, data):
    its_filter = Filter(catalog)
    for _ in range(4):
        submission = read_sbatch(None, data.draw(sbatch_options(catalog)))
        expected = as_routed(judge(submission, catalog=catalog, user="ann"), submission.request.partitions)
        assert its_filter.submit(job_desc(submission.request, "ann", newer=newer)) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"tres_per_node": "gpu:a100:5"},
        {"tres_per_node": "gres:nvme:9,gres:gpu:a100:2,gres:gpu:a100:5"},
        {"tres_per_node": "gres/gpumem:9,gres/gpu:a100:5"},
        {"tres_per_node": "gres/gpu:a100:05"},
        {"tres_per_task": "cpu=1,gres/gpu:a100=5", "num_tasks": 1},
        {"tres_per_job": "gres/gpu:a100:5", "min_nodes": 1, "max_nodes": 1},
    ],
)
def test_every_spelling_of_five_gpus_is_refused(fields):
    _, _, said = Filter(greene()).submit(fields | {"cpus_per_task": 8, "partition": "a100_1"})
    assert said == ["invalid: partition a100_1 takes 1 to 4 GPUs a node, not 5"]


def test_a_job_that_may_break_a_limit_can_be_refused():
    fields = job_desc(read_sbatch(None, ["--gpus=1", "--mem=0"]).request)
    assert [Filter(greene(), refuse_unknown=each).submit(fields)[0] for each in (False, True)] == [
        True,
        False,
    ]


@settings(max_examples=settings().max_examples // 2)
@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(lambda text: "," not in text))
@example('%s%n{asked}%1\x1b[2J\n"]]')
def test_a_users_text_stays_text(text):
    its_filter = Filter(greene())
    for fields in (
        {"tres_per_node": "gres:gpu:1", "partition": text},
        {"tres_per_node": f"gres:gpu:x{text}:1"},
    ):
        accepted, _, (line,) = its_filter.submit(fields | {"account": text, "qos": text, "user_name": text})
        assert not accepted
        assert re.fullmatch("invalid: [ -~]*", line)


def test_a_catalogs_names_stay_text():
    name = "\"]] error('x') --\\ %s é"
    partition = Partition(name, name, Limit(1), group=name)
    catalog = Catalog(
        gpu_types=[name], partitions=[partition], default_route=[name], groups={name: [name, "end"]}
    )
    assert write_lua(catalog).isascii()
    assert Filter(catalog).submit({"tres_per_node": "gres:gpu", "user_name": name})[:2] == (True, name)
    assert Filter(catalog).submit({"tres_per_node": "gres:gpu"})[2][1].endswith(f"members of {name!r}")


@pytest.mark.parametrize(
    ("fields", "uid", "accepted"),
    [({"partition": "v100"}, 1000, False), ({"partition": "v100"}, 0, True), ({"time_limit": 5}, 1000, True)],
)
def test_only_root_may_change_what_was_judged(fields, uid, accepted):
    lua = Filter(greene()).lua
    assert (lua.globals().slurm_job_modify(lua.table_from(UNSET | fields), None, None, uid) == 0) == accepted
