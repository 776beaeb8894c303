"""Routing on Greene's catalog and on any other, and the reading of sbatch's input."""

import functools
import json
import math
from pathlib import Path

import attrs

from accelsched import partitions
from accelsched.errors import InvalidInputError
from tests.conformance import CASES

EXAMPLE = Path(__file__).parents[2] / "examples/partitions/greene.toml"


def comparable(kind, answer, case):
    expected = dict(case["expect"])
    if kind != "sbatch" or "error" in expected or "error" in answer:
        return answer, expected
    loose = expected.get("loose", ())

    def compared(side):
        request = {key: value for key, value in side["request"].items() if key not in loose}
        return request, {key: side["allocation"].get(key) for key in expected.get("allocation", ())}

    return compared(answer), compared(expected)


def recorded_greene():
    return json.loads((CASES / "partitions/greene.json").read_text(encoding="utf-8"))


@functools.cache
def greene():
    return partitions.read_catalog(EXAMPLE.read_text(encoding="utf-8")).with_members(
        recorded_greene()["groups"]
    )


def catalog_of(data):
    return partitions.Catalog(
        **data | {"partitions": map(_partition, data["partitions"])}, require_cpu_per_gpu=True
    )


def _partition(data):
    fields = {"max_time" if key == "time_limit" else key: value for key, value in data.items()}
    limits = [
        partitions.Limit(
            row["gpus"], max_cpus=row["max_cpus"], max_memory_mib=int(row["max_memory_gb"] * 1024)
        )
        for row in data["limits"]
    ]
    return partitions.Partition(**fields | {"limits": limits})


def job_of(data):
    fields = {key: value for key, value in data.items() if key != "memory_gb" and value is not None}
    return partitions.Job(**fields, memory_mib=int(data["memory_gb"] * 1024))


def _routed(catalog, job):
    routing = partitions.route(catalog, job)
    # A case's `rejected` has two parts: the catalog's partitions, and the one that is blamed.
    of_catalog = partitions.route(catalog, attrs.evolve(job, partitions=())).refusals
    blamed = {routing.bad_partition: routing.refusals[routing.bad_partition]} if routing.bad_partition else {}
    return {
        "partitions": routing.partitions,
        "valid": routing.valid,
        "reason": routing.reason,
        **({} if routing.bad_partition is None else {"bad_partition": routing.bad_partition}),
        "rejected": {name: each.code for name, each in {**of_catalog, **blamed}.items()},
    }


def route(case):
    return _routed(greene(), job_of(case))


def route_any(case):
    return _routed(catalog_of(case["catalog"]), job_of(case["job"]))


def sbatch(case):
    try:
        submission = partitions.read_sbatch(case["script"], case["args"])
    except InvalidInputError as error:
        return {"error": error.code}
    request = attrs.asdict(submission.request, filter=lambda field, value: value != field.default)
    if request.get("time_limit") == math.inf:
        request["time_limit"] = "unlimited"
    need = submission.need
    allocation = {"nodes": need.nodes, "gpus": need.gpus, "cpus": need.cpus, "memory_mib": need.memory_mib}
    return {"request": request, "allocation": allocation}
