"""Choose jobs by the names that people type."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import attrs

from accelsched._checks import shown, suggestion
from accelsched._frozen import texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._documents import Object, Objects
from accelsched.manifests._inventory.owners import Owners
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._reading.fields import describe
from accelsched.manifests._reading.known_kinds import RUNTIME_KINDS

T = TypeVar("T")


def choose(jobs: Iterable[tuple[str, T]], names: Iterable[str], namespace: str, noun: str = "job") -> list[T]:
    """Return the named jobs, each once and in the order asked.

    Args:
        jobs: Each job with its `namespace/name`. A job with several names comes once for each.
        names: Each is `namespace/name` or a bare name.
        namespace: Where a bare name is looked up first. Failing that, it must be in just one namespace.
        noun: What an error calls them.

    Raises:
        InvalidInputError: If a name means no job, or jobs in several namespaces.
    """
    by_key: defaultdict[str, list[T]] = defaultdict(list)
    for key, job in jobs:
        by_key[key].append(job)
    chosen: dict[int, T] = {}
    faults = []
    for name in texts(names):
        keys = [key for key in (name, f"{namespace}/{name}") if key in by_key]
        keys = keys[:1] or sorted(key for key in by_key if key.partition("/")[2] == name)
        if len(keys) == 1:
            chosen |= {id(job): job for job in by_key[keys[0]]}
        elif keys:
            cause = f"{shown(name)} could be {' or '.join(keys[:5])}; give the namespace"
            faults.append(Fault("ambiguous", cause))
        else:
            hint = suggestion(name, by_key if "/" in name else (key.partition("/")[2] for key in by_key))
            faults.append(Fault("not-found", f"there is no {noun} {shown(name)}{hint}"))
    refuse(faults)
    return list(chosen.values())


class ChosenJobs:
    """The manifests of the named jobs or, with no names, of every job that is not the child of another.

    Args:
        also: Tells which objects of other kinds count as jobs.
    """

    def __init__(
        self, objects: Objects, names: Iterable[str], namespace: str, also: Callable[[Object], bool]
    ) -> None:
        self._namespace, self._objects = namespace, objects
        wanted, owners = texts(names), Owners(objects.others, ())
        self.jobs = [
            each
            for each in objects.others
            if (each.is_job and (wanted or not owners.is_counted(each))) or also(each)
        ]
        if not self.jobs:
            cause = "the input has no job of a kind and version that can be read"
            raise InvalidInputError(Fault("not-found", cause))
        if wanted:
            self.jobs = choose(((each.key, each) for each in self.jobs), wanted, namespace or "default")
        else:  # Pods that have a node are there to show what runs.
            running = {id(each) for each in self.jobs if each.manifest.child("spec").has("nodeName")}
            self.jobs = [each for each in self.jobs if id(each) not in running] or self.jobs
            kinds = ((each, JOB_KINDS.get((each.version, each.kind))) for each in self.jobs)
            self.jobs = [each for each, kind in kinds if kind is None or not kind.is_general] or self.jobs

    def apply(self, work: Callable[..., T], **options: Any) -> list[tuple[Object, T]]:
        """Call a function such as `for_volcano` on each job of a known kind. One error has all the faults."""
        defaults, results, faults = PodDefaults(self._objects), [], list[Fault]()
        for job in (each for each in self.jobs if each.is_job):
            try:
                results.append((job, defaults.apply(work, job, namespace=self._namespace, **options)))
            except InvalidInputError as error:
                faults += error.faults
        refuse(dict.fromkeys(faults))
        return results


class PodDefaults:
    """The RuntimeClasses, LimitRanges and training runtimes, which change what a job's pods request."""

    def __init__(self, objects: Objects) -> None:
        self.all = [
            each for kind in ("RuntimeClass", "LimitRange", *RUNTIME_KINDS) for each in objects.by_kind[kind]
        ]
        self._by_namespace: defaultdict[str, list[Object]] = defaultdict(list)
        for each in self.all:
            self._by_namespace[each.namespace].append(each)

    def apply(self, work: Callable[..., T], job: Object, **options: Any) -> T:
        """Call `work` with a job's manifest and those that apply to its pods. Faults name their files."""
        read = [each.manifest for each in (job, *self._by_namespace[""], *self._by_namespace[job.namespace])]
        manifest, *others = (each.data for each in read)
        try:
            return work(manifest, others, ignore_keys=job.manifest.reading.ignore, **options)
        except InvalidInputError as error:
            sources = {describe(each.data): each.source for each in read}
            faults = (
                attrs.evolve(each, source=sources.get(each.source, each.source)) for each in error.faults
            )
            raise InvalidInputError(*faults) from None
