"""Quantities, their arithmetic, and a pod's total."""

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
    return {"requests": {name: str(value) for name, value in total.items()}}


def _described(value):
    whole, fraction = divmod(abs(value.nanos), 10**9)
    digits = f"{'-' if value.nanos < 0 else ''}{whole}.{fraction:09}".rstrip("0").rstrip(".")
    return {"value": digits, "format": value.format, "canonical": str(value)}
