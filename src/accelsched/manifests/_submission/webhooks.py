"""The checks that Kueue's webhooks make on a job's own labels and annotations, with or without a queue."""

import re
from collections.abc import Collection

from accelsched._checks import is_dns_subdomain, shown
from accelsched.manifests._kinds.record import JobKind, is_elastic
from accelsched.manifests._kueue.observed import GATED_BY
from accelsched.manifests._reading.common_fields import (
    ELASTIC,
    QUEUE_LABEL,
    TIME_LIMIT_LABEL,
    WEBHOOK,
    annotation,
    parse_integer,
)
from accelsched.manifests._reading.fields import Fields

_GATE_PATH = re.compile(r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+")


def check_marks(job: Fields, kind: JobKind, *, changed_gates: Collection[str], has_queue: bool) -> None:
    """Note why Kueue would refuse the job.

    Args:
        changed_gates: As in `Scope`. The annotation of a feature that is off is not checked.
        has_queue: Whether it gets a queue. The LocalQueue `default` takes the place of an empty name.
    """
    labels = job.child("metadata").string_map("labels")
    if labels.get(QUEUE_LABEL) == "" and not has_queue:
        job.fault(
            f"metadata.labels[{QUEUE_LABEL}]", WEBHOOK, "is empty; name a LocalQueue, or remove the label"
        )
    limit = labels.get(TIME_LIMIT_LABEL)
    if limit is not None and "max-exec-time" in kind.checks and not 0 < (parse_integer(limit) or 0) < 2**63:
        cause = f"{shown(limit)} is not a whole number of seconds above 0"
        job.fault(f"metadata.labels[{TIME_LIMIT_LABEL}]", WEBHOOK, cause)
    if "not-elastic" in kind.checks and is_elastic(job) and "elastic" not in changed_gates:
        job.fault(
            f"metadata.annotations[{ELASTIC}]",
            WEBHOOK,
            f"Kueue cannot scale a {kind.name} elastically",
        )
    if "gated" not in changed_gates and (gates := annotation(job, GATED_BY)):
        names = [each.strip() for each in gates.split(",")]
        if len(set(names)) < len(names) or not all(map(_is_gate, names)):
            rule = (
                "distinct names such as example.com/approval, of at most 63 characters, with commas between"
            )
            job.fault(f"metadata.annotations[{GATED_BY}]", WEBHOOK, f"{shown(gates)} must list {rule}")


def _is_gate(name: str) -> bool:
    domain, _, path = name.partition("/")
    return len(name) <= 63 and is_dns_subdomain(domain) and _GATE_PATH.fullmatch(path) is not None
