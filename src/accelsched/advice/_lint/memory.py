"""Lint: bytes written with `m`, which means thousandths."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from accelsched.advice._lint.inputs import LintInput, Pool, Ref
from accelsched.errors import InvalidInputError
from accelsched.findings import Finding
from accelsched.gang import Gang
from accelsched.quota._internal import QUOTA_FIELDS
from accelsched.resources import Quantity
from accelsched.resources._internal import is_in_bytes

_BLOCKS = frozenset({"requests", "limits", "overhead", "default", "defaultRequest", "max", "min"})
_LEAST_MEANT = Quantity.parse("1Mi")
"""From this size up, `m` is not a mistake: the API server itself writes 1.1Gi as 1181116006400m."""


def _is_tiny(resource: object, amount: Quantity) -> bool:
    return (
        isinstance(resource, str)
        and is_in_bytes(resource, surely=True)
        and bool(amount)
        and amount < _LEAST_MEANT
    )


def _finding(inputs: LintInput, ref: Ref, path: str, resource: str, amount: Quantity) -> Finding:
    message = f"{amount.milli}m of {resource} is {float(amount):g} bytes: m means thousandths"
    fix = f"write {amount.milli}Mi or {amount.milli}M"
    return inputs.find("memory-in-m", "error", ref, path, message, fix, resource=resource, given=amount)


def _is_slip(amount: Quantity, written: object) -> bool:
    """Whether the amount was written with `m`. Without a manifest, a fraction of a byte is the sign."""
    return bool(amount.milli % 1000) if written is None else str(written).endswith("m")


def check_quota_units(inputs: LintInput, pools: list[Pool]) -> Iterator[Finding]:
    for pool in pools:
        for listed in pool.quotas:
            if not is_in_bytes(listed.resource, surely=True):
                continue
            for ours, field in QUOTA_FIELDS.items():
                amount = getattr(listed.spec, ours)
                if amount and _is_tiny(listed.resource, amount):
                    path = f"{listed.path}.{field}"
                    if _is_slip(amount, _written(inputs, pool.ref, path)):
                        yield _finding(inputs, pool.ref, path, listed.resource, amount)


def _written(inputs: LintInput, ref: Ref, path: str) -> object:
    """What the manifest has at a quota's path, which is known to be there."""
    if ref not in inputs.objects:
        return None
    value: Any = inputs.objects[ref].manifest.data
    for step in path.replace("[", ".").replace("]", "").split("."):
        value = value[int(step) if step.isdigit() else step]
    return value


def has_tiny_amounts(gang: Gang) -> bool:
    """Whether any pod asks for under 1Mi of memory or storage, so that its manifest needs a look."""
    pods = [group.pod for group in gang.groups]
    containers = [
        each for pod in pods for each in (*pod.resources.containers, *pod.resources.init_containers)
    ]
    blocks = [
        *(pod.requests for pod in pods),
        *(b for each in containers for b in (each.requests, each.limits)),
    ]
    return any(_is_tiny(*item) for block in blocks for item in block.items())


def check_pod_units(
    inputs: LintInput, ref: Ref, mappings: Iterable[tuple[str, Mapping[Any, Any]]]
) -> Iterator[Finding]:
    """Find `m` in Kubernetes resource lists. Spark's fields are left out: there `512m` is mebibytes."""
    for path, block in mappings:
        if path.rpartition(".")[2] not in _BLOCKS:
            continue
        for resource, written in block.items():
            if isinstance(written, str) and written.endswith("m"):
                try:
                    amount = Quantity.parse(written)
                except InvalidInputError:
                    continue  # Not in a field that is read, or it would have been refused.
                if _is_tiny(resource, amount):
                    yield _finding(inputs, ref, f"{path}[{resource}]", resource, amount)
