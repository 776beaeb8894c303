"""Find what is valid, but will not work as meant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import attrs

from accelsched import quota
from accelsched._checks import shown, suggestion
from accelsched._frozen import short_repr, texts
from accelsched.advice._lint.inputs import LintInput, Ref, pools_of
from accelsched.advice._lint.jobs import check_jobs
from accelsched.advice._lint.kinds import check_kinds
from accelsched.advice._lint.manifests import check_manifests, check_workloads, note_unchecked, pending
from accelsched.advice._lint.memory import check_quota_units
from accelsched.advice._lint.preemption import check_preemption
from accelsched.advice._lint.quotas import check_nodes, check_quotas
from accelsched.advice._lint.references import check_references
from accelsched.advice._lint.repeated_keys import check_repeated_keys
from accelsched.errors import Fault, InvalidInputError, NothingToCheckError, refuse
from accelsched.findings import CODES, Finding
from accelsched.gang import Node
from accelsched.manifests import Document, Inventory
from accelsched.manifests._internal import (
    Completeness,
    Documents,
    Object,
    Setup,
    Sources,
    nodes_with,
    take_inventory,
    uses_tpus,
)

ANNOTATION = "accelsched/silence"

LINT_CODES = sorted(code for code, check in CODES.items() if check != "catalog")


@attrs.frozen(kw_only=True)
class LintReport:
    """What lint found.

    Attributes:
        findings: The errors and then the warnings, each by file and object.
        silenced: The findings that were silenced, in the same order.
        assumptions: What had to be assumed or could not be checked, in words.
    """

    findings: tuple[Finding, ...] = attrs.field(repr=short_repr)
    silenced: tuple[Finding, ...] = attrs.field(repr=short_repr)
    assumptions: tuple[str, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that are faults for certain."""
        return tuple(each for each in self.findings if each.severity == "error")


def lint(
    given: Documents | Mapping[str, object] | Document | quota.Cluster,
    *,
    complete: bool | Iterable[str] | None = None,
    silence: Iterable[str] = (),
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
) -> LintReport:
    """Check queues, quotas and jobs against each other. The last three options are `manifests.read`'s.

    >>> cluster = quota.Cluster([quota.ClusterQueue("ml", {"a100": {"gpu": 8}}, cohort="lab")])
    >>> [(each.code, each.object) for each in lint(cluster).findings]
    [('lone-cohort', 'ClusterQueue/ml')]

    Args:
        given: Manifests, as `manifests.read` takes them, or a cluster.
        complete: Whether this is the whole cluster, so that a name that leads nowhere is an error.
            By default a `Cluster` is, and manifests are only for the kinds that a dump listed in full.
            It may also name the kinds.
        silence: Each is `CODE`, `CODE:Kind/name` or `CODE:Kind/namespace/name`.

    Raises:
        InvalidInputError: For objects that the API would refuse, for manifests with nothing to check, and
            for a silence with an unknown code.
    """
    silences = Silences(silence)
    if isinstance(given, Inventory):
        cause = "an Inventory keeps no files, fields or annotations; give the documents, or its cluster"
        raise InvalidInputError(Fault("wrong-type", cause))
    if isinstance(given, quota.Cluster):
        inputs = LintInput(given, complete=Completeness(True if complete is None else complete))
        waiting = ((Ref("Workload", key), each) for key, each in given.waiting.items())
        sources = Sources(nodes=tuple(given.nodes.values()))
        found = [*_of_cluster(inputs, sources.nodes), *check_jobs(inputs, waiting, True, sources)]
        return _report(found, silences, inputs.assumptions)
    setup = Setup(
        given,  # type: ignore[arg-type]
        namespace=namespace,
        ignore_keys=ignore_keys,
        assume_checks_active=assume_checks_active,
        complete=complete or False,
    )
    objects, inventory = setup.objects, take_inventory(setup, as_given=True)
    inputs = LintInput(
        inventory.cluster, chain(objects.others, *objects.by_kind.values()), complete=setup.complete
    )
    silences.read(inputs.objects)
    jobs = pending(inputs, inventory)
    found = [
        *_of_cluster(inputs, setup.nodes or nodes_with(objects.by_kind["Node"], ())),
        *check_jobs(inputs, jobs.items(), inventory.configuration is not None, inventory._sources),
        *check_kinds(inputs, inventory),
        *check_workloads(inputs, jobs),
        *check_repeated_keys(inputs, objects),
        *check_manifests(inputs, inventory, objects, setup.context),
    ]
    setup.reading.finish()
    is_read = inventory.jobs or inventory.configuration or any(objects.by_kind.values())
    if not (is_read or any(map(uses_tpus, objects.others))):
        raise NothingToCheckError(
            Fault("not-found", "nothing to check: the input has no Kueue object or job")
        )
    note_unchecked(inputs, inventory)
    return _report(found, silences, [*inventory.assumptions, *inventory.discrepancies, *inputs.assumptions])


def _of_cluster(inputs: LintInput, nodes: Sequence[Node]) -> Iterator[Finding]:
    pools = list(pools_of(inputs))
    yield from check_references(inputs)
    yield from check_quotas(inputs, pools)
    yield from check_quota_units(inputs, pools)
    yield from check_preemption(inputs, pools)
    yield from check_nodes(inputs, pools, nodes)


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


def _report(found: list[Finding], silences: Silences, assumptions: Iterable[str]) -> LintReport:
    found.sort(key=lambda each: (each.severity, each.file, each.object))
    return LintReport(
        findings=tuple(each for each in found if not silences.cover(each)),
        silenced=tuple(filter(silences.cover, found)),
        assumptions=tuple(assumptions),
    )
