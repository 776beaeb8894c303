"""A cluster's configuration as it would be after `kubectl apply`."""

from collections.abc import Iterable

from accelsched import quota
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._cluster import Setup
from accelsched.manifests._configuration import embedded_keys
from accelsched.manifests._documents import Documents, Objects
from accelsched.manifests._fields import Reading

_KINDS = ("ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "AdmissionCheck", "Namespace")


def read_changed(
    documents: Documents,
    changes: Documents,
    *,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
) -> quota.Cluster:
    """Read a configuration for `quota.compare`, with no workloads. The options are those of `read`.

    Each queue, cohort, flavor, check, namespace or Configuration of `changes` is added, or takes the place
    of the whole object of the same name.

    Raises:
        InvalidInputError: With every fault of every object, or if `changes` has none of those kinds.
    """
    reading = Reading(ignore_keys)
    objects, new = Objects(documents, reading, namespace), Objects(changes, reading, namespace)
    has_settings = bool(new.by_kind["Configuration"]) or any(map(embedded_keys, new.others))
    if has_settings:
        objects.by_kind["Configuration"], objects.others = new.by_kind["Configuration"], new.others
    for kind in _KINDS:
        by_key = {each.key: each for each in objects.by_kind[kind] + new.by_kind[kind]}
        objects.by_kind[kind] = list(by_key.values())
    objects.by_kind["Workload"] = []
    setup = Setup(objects, namespace, assume_checks_active)
    reading.finish()
    if not has_settings and not any(new.by_kind[kind] for kind in _KINDS):
        raise InvalidInputError(Fault("not-found", f"the change has no {', '.join(_KINDS)} or Configuration"))
    return setup.cluster()
