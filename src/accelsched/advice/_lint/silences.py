"""Lint's codes, and the silencing of findings by code and object."""

from collections.abc import Iterable, Iterator, Mapping

from accelsched._checks import shown, suggestion
from accelsched._frozen import texts
from accelsched.advice._lint.scope import Ref
from accelsched.errors import Fault, refuse
from accelsched.findings import Finding
from accelsched.manifests._gangs.yunikorn_check import CODES as TASK_GROUP_CODES
from accelsched.manifests._reading.documents import Object
from accelsched.manifests._reading.schema import keys
from accelsched.manifests._tpu.report import CODES as TPU_CODES

ANNOTATION = "accelsched/silence"

OWN_CODES = keys(
    "cohort-cycle cohort-quota-adds guarantee-cannot-preempt inactive-admission-check limit-never-binds "
    "lone-cohort masked-preemption memory-in-m missing-admission-check missing-cluster-queue missing-flavor "
    "missing-local-queue missing-priority-class missing-topology namespace-mismatch never-admitted "
    "no-namespace-selector pods-not-searched quota-above-nodes unreclaimable-quota unusable-quota "
    "usage-above-quota"
)
CODES = OWN_CODES.union(TPU_CODES, TASK_GROUP_CODES)


def _check_code(code: str, path: str) -> Iterator[Fault]:
    if code not in CODES:
        yield Fault(
            "unknown-code", f"{shown(code)} is not a lint code{suggestion(code, sorted(CODES))}", path
        )


class Silences:
    """Pairs of a code and an object, which is empty for all. Kinds match in any case."""

    def __init__(self, given: Iterable[str]) -> None:
        self._pairs: set[tuple[str, str]] = set()
        faults: list[Fault] = []
        for text in texts(given):
            code, colon, target = (part.strip() for part in str(text).partition(":"))
            faults += _check_code(code, "silence")
            if colon and not (2 <= len(parts := target.split("/")) <= 3 and all(parts)):
                forms = "CODE, CODE:Kind/name or CODE:Kind/namespace/name"
                faults.append(Fault("invalid", f"{shown(text)} is not {forms}", "silence"))
            self._pairs.add((code, _folded(target)))
        refuse(faults)

    def read(self, objects: Mapping[Ref, Object]) -> None:
        """Add what the objects' annotations say. Faults are noted in their reading."""
        path = f"annotations[{ANNOTATION}]"
        for ref, each in objects.items():
            value = each.metadata.mapping("annotations").get(ANNOTATION)
            if isinstance(value, str):
                for code in value.replace(",", " ").split():
                    each.metadata.report(_check_code(code, path))
                    self._pairs.add((code, _folded(str(ref))))
            elif value is not None:
                each.metadata.fault(path, "wrong-type", "must be text: codes with commas between")

    def cover(self, finding: Finding) -> bool:
        return (finding.code, "") in self._pairs or (finding.code, _folded(finding.object)) in self._pairs


def _folded(target: str) -> str:
    kind, slash, name = target.partition("/")
    return kind.lower() + slash + name
