import math
import pickle

import attrs
import pytest

from accelsched.errors import InvalidInputError
from accelsched.partitions import Catalog, Job, Limit, Partition, Refusal, eligible, lint, route, suggest
from accelsched.resources import Quantity
from tests.conformance import CASES, read_cases
from tests.conformance.partitions import greene, job_of

RATIO = Limit(
    range(1, 5), max_cpus_per_gpu=12, min_cpus_per_gpu=2, max_memory_per_gpu_mib="60G", min_memory_mib="1G"
)


def site(*partitions, **fields):
    partitions = partitions or [Partition("gpu", "h100", RATIO, min_time=10, max_time="1-0")]
    fields = {"gpu_types": ["h100", "1g.10gb"], "default_route": [each.name for each in partitions]} | fields
    return Catalog(partitions=partitions, **fields)


def job(**fields):
    return Job(**{"gpus": 2, "cpus": 8, "memory_mib": "16G"} | fields)


def test_the_short_answer_is_the_recorded_one():
    for case in read_cases(CASES / "partitions/route.jsonl.gz"):
        assert list(eligible(greene(), job_of(case["input"]))) == case["expect"]["partitions"]


@pytest.mark.parametrize(
    ("fields", "refusal", "words"),
    [
        ({"cpus": 25}, ("cpus", 25, 24, 2), "allows at most 24 CPUs with 2 GPUs; the job has 25 CPUs"),
        ({"cpus": 3}, ("cpus-floor", 3, 4, 2), "needs at least 4 CPUs"),
        (
            {"memory_mib": 122881},
            ("memory", 122881, 122880, 2),
            "120G of memory with 2 GPUs; the job has 122881M",
        ),
        ({"memory_mib": 1023}, ("memory-floor", 1023, 1024, 2), "needs at least 1G"),
        ({"time_limit": "unlimited"}, ("time-limit", math.inf, 1440), "the job has unlimited time"),
        ({"time_limit": 9}, ("time-floor", 9, 10), "needs at least 00:10:00"),
        ({"gpus": 5}, ("gpu-count", 5, (1, 2, 3, 4)), "takes 1 to 4 GPUs a node, not 5"),
        ({"gpu_type": "1g.10gb"}, ("gpu-type", "1g.10gb", "h100"), "has 'h100' GPUs, not '1g.10gb'"),
    ],
)
def test_a_refusal_has_the_numbers(fields, refusal, words):
    found = route(site(), job(**fields)).refusals["gpu"]
    assert found == Refusal("gpu", *refusal)
    assert words in str(found)


@pytest.mark.parametrize(
    "fields", [{"cpus": 24, "time_limit": 1440}, {"cpus": 4, "time_limit": 10, "memory_mib": "1G"}]
)
def test_a_bound_itself_fits(fields):
    assert route(site(), job(**fields)).valid


def test_a_job_with_no_time_has_the_default():
    assert route(site(), job()).valid
    assert route(site(default_time="2-0"), job()).refusals["gpu"] == Refusal("gpu", "time-limit", 2880, 1440)


def test_a_job_may_bring_its_groups():
    assert eligible(greene(), job(gpus=8, groups=["cds_users"])) == ("cds_dgx_d",)
    assert eligible(greene(), job(gpus=8)) == ()


def test_an_unsettled_figure_decides_only_where_it_cannot_matter():
    catalog = site(
        Partition("capped", "h100", RATIO),
        Partition("open", "h100", Limit(2)),
        Partition("small", "h100", Limit(2, max_memory_mib="8G")),
    )
    unsettled = job(unsettled=["memory_mib"])
    routing = route(catalog, unsettled)
    assert (routing.outcome, routing.partitions, routing.undecided) == ("valid", ("open",), ("capped",))
    assert list(routing.refusals) == ["small"]
    assert route(catalog, attrs.evolve(unsettled, partitions=["capped"])).outcome == "unknown"


def test_site_rules_refuse_and_bind_suggestions():
    def untimed(job, partition):
        return "needs --time" if partition.name == "v100" and job.time_limit is None else None

    def no_a100(job, partition):
        return "is down" if partition.gpu_type == "a100" else None

    rules = [untimed, no_a100]
    assert eligible(greene(), job(), rules) == ("rtx8000", "gpu_misc_v100")
    assert str(route(greene(), job(partitions=["v100"]), rules).refusals["v100"]) == "needs --time"
    assert [str(each) for each in suggest(greene(), job(gpu_type="a100"), rules)] == [
        "ask for GPU type rtx8000"
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"cpus": 40, "gpu_type": "a100"}, ["32 CPUs", "3 GPUs", "GPU type mi50"]),
        ({"gpus": 4, "cpus": 100, "memory_mib": "600G"}, ["64 CPUs and 500G of memory"]),
        ({"gpus": 4, "cpus": 1}, ["1 GPU", "4 CPUs"]),
        ({"gpu_type": "A100"}, ["GPU type rtx8000"]),
        ({"cpus": 20, "partitions": ["v100", "gpu_misc_v100"]}, ["partition v100", "12 CPUs", "4 GPUs"]),
        ({"memory_mib": 0, "unsettled": ["memory_mib"]}, ["300G of memory"]),
        ({"qos": "cds"}, []),
    ],
)
def test_suggestions(fields, expected):
    assert [str(each).removeprefix("ask for ") for each in suggest(greene(), job(**fields))] == expected


def test_less_time_is_suggested():
    assert [each.job.time_limit for each in suggest(site(), job(time_limit="unlimited"))] == [1440]


def test_values_are_hashable_and_picklable():
    for value in (greene(), route(greene(), job()), suggest(greene(), job(cpus=99))):
        assert {pickle.loads(pickle.dumps(value))} == {value}


def test_a_job_reports_all_its_faults():
    with pytest.raises(InvalidInputError) as caught:
        Job(
            gpus=-1,
            cpus=1.5,
            memory_mib="4Gi",
            time_limit="2h",
            user=7,
            partitions=["a", []],
            unsettled=["time"],
        )
    paths = ["gpus", "cpus", "memory_mib", "time_limit", "user", "partitions", "unsettled"]
    assert [each.path for each in caught.value.faults] == paths


def test_lint():
    assert lint(greene()) == ()
    catalog = site(
        Partition("empty", "h100", []),
        Partition("typed", "b200", RATIO, require_gpu_type=True),
        Partition("owned", "h100", RATIO, account="lab"),
        Partition("hidden", "l4", RATIO, group="staff"),
        Partition("shrinks", "h100", [Limit(1, max_cpus=9), Limit(2, max_cpus=8)]),
        default_route=["empty", "typed", "owned", "gone"],
        account_routes={"lab": ["shrinks"], "idle": []},
        qos_routes={"long": ["owned"], "short": ["shrinks"]},
    )
    assert [(each.severity, each.code, each.path) for each in lint(catalog)] == [
        ("error", "missing-partition", "default_route"),
        ("error", "unreachable", "partitions[empty]"),
        ("error", "unreachable", "partitions[typed]"),
        ("error", "unreachable", "partitions[owned]"),
        ("warning", "empty-route", "account_routes[idle]"),
        ("warning", "unrouted", "partitions[hidden]"),
        ("warning", "unlisted-gpu-type", "partitions[hidden].gpu_type"),
        ("warning", "unlisted-group", "partitions[hidden].group"),
        ("warning", "shrinking-ceiling", "partitions[shrinks].limits"),
        ("warning", "unused-gpu-type", "gpu_types"),
        ("warning", "disjoint-routes", "account_routes[lab]"),
    ]


def test_only_a_valid_routing_is_true():
    jobs = job(), job(cpus=99), job(unsettled="cpus")
    assert [bool(route(site(), each)) for each in jobs] == [True, False, False]


def test_memory_may_be_a_quantity():
    assert job(memory_mib=Quantity.parse("16Gi")) == job()
    with pytest.raises(InvalidInputError):
        job(memory_mib=Quantity.parse("-1"))


def test_cpu_partitions_take_the_jobs_with_no_gpu_and_no_others():
    catalog = site(cpu_partitions=["cpu"])
    assert eligible(catalog, job(gpus=0)) == route(catalog, job(gpus=0)).partitions == ("cpu",)
    assert str(route(catalog, job(partitions="cpu"))) == "invalid: partition cpu takes no GPUs a node, not 2"
    assert not route(catalog, job(gpus=0, partitions="gpu"))
