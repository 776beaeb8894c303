"""Quantities, their arithmetic, a pod's total, and a Flyte task's resources."""

import functools
import operator

from accelsched import manifests, resources
from accelsched.errors import InvalidInputError
from accelsched.resources import Quantity


def comparable(kind, answer, case):
    # Go sometimes echoes the text it was given; the library always prints the canonical spelling.
    return answer, {key: value for key, value in case["expect"].items() if key != "string"}


def quantity(case):
    try:
        value = Quantity.parse(case["text"]) if "text" in case else Quantity.of(case["manifest"])
    except InvalidInputError as error:
        return {"error": error.code}
    return {**_described(value), "units": value.units, "milli": value.milli}


def quantity_math(case):
    terms = [Quantity.parse(text) for text in case["terms"]]
    if case["op"] == "cmp":
        return {"cmp": (terms[0] > terms[1]) - (terms[0] < terms[1])}
    return _described(functools.reduce(getattr(operator, case["op"]), terms))


def pod_requests(case):
    try:
        total = resources.pod_requests(manifests.read_pod_resources(case["spec"]))
    except InvalidInputError as error:
        return {"error": error.code}
    return {"requests": _texts(total)}


def task_resources(case):
    project, domain, name = (case["id"][key] for key in ("project", "domain", "name"))
    in_workflow = case["id"]["resource_type"] == "WORKFLOW"
    try:
        policy = resources.read_task_policy(case["platform"], case["overrides"], built_in=False, strict=False)
        task = resources.read_task_resources(case["task"], registered=in_workflow, strict=False)
    except InvalidInputError as error:
        if error.code in ("duplicate-entry", "gpu-not-whole"):
            return {"error": error.code, "resource": error.path.partition("[")[2].rstrip("]")}
        return {"error": error.code}
    if not in_workflow and (refusals := policy.check_registration(task, project, domain)):
        return {"error": refusals[0].code, "resource": refusals[0].resource}
    resolved = policy.resolve(task, project, domain, name if in_workflow else "")
    chosen = resolved.in_force
    return {
        "override": next((index for index, each in enumerate(policy.overrides) if each is chosen), None),
        "chosen": {"defaults": _texts(chosen.defaults), "limits": _texts(chosen.limits)},
        "requests": _texts(resolved.task.requests),
        "limits": _texts(resolved.task.limits),
    }


def _texts(amounts):
    return {name: str(value) for name, value in amounts.items()}


def _described(value):
    whole, fraction = divmod(abs(value.nanos), 10**9)
    digits = f"{'-' if value.nanos < 0 else ''}{whole}.{fraction:09}".rstrip("0").rstrip(".")
    return {"value": digits, "format": value.format, "canonical": str(value)}
