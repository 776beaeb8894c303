"""Find the jobs that use TPUs among some documents, and check each."""

from collections.abc import Iterable, Mapping

from accelsched.manifests._documents import Document, Documents, Objects
from accelsched.manifests._inventory.owners import top_level
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._tpu.check import check_object, uses_tpus
from accelsched.manifests._tpu.report import TpuReport
from accelsched.tpu import Generation
from accelsched.tpu._internal import own_generations


def check_tpus(
    documents: Documents | Mapping[str, object] | Document,
    *,
    namespace: str = "default",
    generations: Iterable[Generation] = (),
    ignore_keys: Iterable[str] = (),
) -> tuple[TpuReport, ...]:
    """Check each job that asks for TPUs, or selects their nodes, against the slice that it names.

    Args:
        documents: One manifest or many, as `read` takes them. An object whose owner is among them
            is left to that owner.
        namespace: The namespace of whatever names none.
        generations: The caller's own, which go before the built-in ones.
        ignore_keys: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: If a field of such a job is malformed. A job that cannot run is a finding.
    """
    reading, own = Reading(ignore_keys), own_generations(generations)
    objects = Objects(documents, reading, namespace).others  # type: ignore[arg-type]
    reports = [check_object(each, own) for each in top_level(objects) if uses_tpus(each)]
    reading.finish()
    return tuple(each for each in reports if each.slices or each.findings)
