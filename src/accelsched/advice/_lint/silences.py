"""The silencing of findings, by code and object."""

from collections.abc import Iterable, Iterator, Mapping

from accelsched._checks import shown, suggestion
from accelsched._frozen import texts
from accelsched.advice._lint.inputs import Ref
from accelsched.errors import Fault, refuse
from accelsched.findings import CODES, Finding
from accelsched.manifests._internal import Object

ANNOTATION = "accelsched/silence"

LINT_CODES = sorted(code for code, check in CODES.items() if check != "catalog")


def _check_code(code: str, path: str) -> Iterator[Fault]:
    if code not in LINT_CODES:
        yield Fault("unknown-code", f"{shown(code)} is not a lint code{suggestion(code, LINT_CODES)}", path)


class Silences:
    """The codes that are silenced, everywhere or for one object. A kind may be written in either case."""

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
        """Add the codes in each object's annotation. An unknown code is a fault of that object."""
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
