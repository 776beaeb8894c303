"""What sbatch makes of a script and its command line, and the job that this is under a catalog."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import attrs

from accelsched._checks import MAX_COUNT, shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._fields import as_tuple, time_text
from accelsched.partitions._job import FIGURES, Job
from accelsched.partitions._sbatch import script as _script
from accelsched.partitions._sbatch.need import Need, derive
from accelsched.partitions._sbatch.request import Request, complete, gpu_types
from accelsched.partitions._sbatch.script import FOREIGN, Note, Option, Word, error_at, options
from accelsched.partitions._sbatch.values import KEPT, fields_of, per_task


def _hosts_named(options: Iterable[Option]) -> frozenset[tuple[str, str | None]]:
    """These bear on where a job runs, and are not in its `Request`."""
    return frozenset((each.name, each.value) for each in options if each.name in ("nodelist", "exclude"))


@attrs.frozen
class Submission:
    """What sbatch makes of a script and its command line.

    Attributes:
        need: What one node gives the job on the fewest nodes allowed, as on an idle cluster.
        spread: What one node gives it on the most nodes, if there is no `--nodes` and Slurm may spread it.
    """

    request: Request
    need: Need
    spread: Need | None = None
    notes: tuple[Note, ...] = ()
    # The last use of each option, with no value unless it bears on where the job runs.
    _options: tuple[Option, ...] = attrs.field(default=(), kw_only=True, repr=False, eq=_hosts_named)

    def job(
        self,
        catalog: Catalog,
        *,
        user: str | None = None,
        groups: Iterable[str] = (),
        account: str | None = None,
        qos: str | None = None,
    ) -> Job:
        """Return the job to route. `account` and `qos`, if given, replace the request's own.

        Where the request asks for no memory, the job has the catalog's default. If there is none,
        its memory is unsettled. A job too large for every partition's node has its `spread` need, if any.

        Raises:
            InvalidInputError: If the request has GPUs of two types.
        """
        request = self.request
        if len(types := gpu_types(request)) > 1:
            raise InvalidInputError(Fault("not-supported", "a job with GPUs of two types cannot be routed"))
        gpu_type = next(iter(types), None)
        need = self._need_at(catalog, gpu_type)
        memory, unsettled = _memory(catalog, need.memory_mib, need.cpus), set(need.unsettled)
        shares = [(gpus, cpus, _memory(catalog, mib, cpus)) for gpus, cpus, mib in need.shares]
        if need.memory_mib is None and (
            not memory or (catalog.default_memory_per_cpu_mib and "cpus" in unsettled)
        ):
            unsettled.add("memory_mib")
        bounded = memory and all(max(share) <= MAX_COUNT for share in shares)
        return Job(
            gpus=need.gpus,
            cpus=need.cpus,
            memory_mib=memory,
            gpu_type=gpu_type,
            time_limit=request.time_limit,
            user=user,
            groups=groups,
            account=account or request.account,
            qos=qos or request.qos,
            partitions=request.partitions,
            unsettled=[each for each in FIGURES if each in unsettled],
            shares=shares if bounded else (),
        )

    def assumptions(self, catalog: Catalog, job: Job) -> tuple[Note, ...]:
        """Say what was taken for granted in making `job` from this submission. These add to `notes`."""
        return tuple(self._assumptions(catalog, job))

    def _assumptions(self, catalog: Catalog, job: Job) -> Iterator[Note]:
        if self._need_at(catalog, job.gpu_type) is not self.need:
            fix = "give --nodes and counts per node"
            yield Note(
                "unsettled", f"no partition holds the job on so few nodes, so it must be spread; {fix}"
            )
        if self.need.memory_mib is None and job.memory_mib:
            yield Note("assumed", "the job asks for no memory, so it has the catalog's default")
        elif self.need.memory_mib is None:
            yield Note("unsettled", "the job asks for no memory, and the catalog has no default")
        if job.time_limit is None and catalog.default_time:
            default = time_text(catalog.default_time)
            yield Note("assumed", f"the job gives no time, so it has the catalog's default, {default}")
        if self.request.constraint:
            yield Note("assumed", "--constraint is taken to be met: a catalog has no node features")
        known = {*catalog.groups, *(each.group for each in catalog.partitions)}
        for group in job.groups:
            if group not in known:
                yield Note(
                    "assumed",
                    f"the catalog has no group {shown(group)}, so being in it gives access to no partition",
                )

    def _need_at(self, catalog: Catalog, gpu_type: str | None) -> Need:
        return self.spread if self.spread and not _fits_a_node(catalog, self.need, gpu_type) else self.need


def _memory(catalog: Catalog, asked: int | None, cpus: int) -> int:
    """What is asked for, or else the site's default; zero if there is none."""
    if asked is not None:
        return asked
    return catalog.default_memory_mib or (catalog.default_memory_per_cpu_mib or 0) * cpus


def _fits_a_node(catalog: Catalog, need: Need, gpu_type: str | None) -> bool:
    """Whether one node could hold the need. A catalog has no node sizes, so its ceilings stand for them."""
    return any(
        gpus >= need.gpus and row.cpus[1] >= need.cpus
        for each in catalog.partitions
        if gpu_type == each.gpu_type or (gpu_type is None and not each.require_gpu_type)
        for gpus, row in catalog._index.bounds[each.name].items()
    )


def read_sbatch(
    script: str | None,
    args: Iterable[str] = (),
    *,
    other_gres: Collection[str] = (),
    plugin_options: Iterable[str] = (),
) -> Submission:
    """Read a batch script and sbatch's options as Slurm does.

    Args:
        script: Its text, with its line ends unchanged; or None for a command line alone.
        args: The words that come before the script's name. They override its directives.
        other_gres: The site's generic resources besides `gpu`, as in `Catalog.other_gres`.
        plugin_options: Long options that the site's plug-ins add, besides those of Pyxis and other common
            ones. A name that ends in `=` needs a value. They change no answer.

    Raises:
        InvalidInputError: For the first thing that Slurm would refuse.

    >>> read_sbatch(None, ["--gpus=2", "--cpus-per-gpu=8", "--mem-per-cpu=4G"]).need
    Need(nodes=1, gpus=2, cpus=16, memory_mib=65536, unsettled=())
    """
    plugins = [str(each) for each in as_tuple(plugin_options)]
    from_args = list(options(_command_words(args), plugins))
    words: list[Word] = []
    notes: list[Note] = []
    if script is not None:
        if not isinstance(script, str):
            raise InvalidInputError(Fault("invalid", "must be text or None", "script"))
        if any(each.name == "wrap" for each in from_args):
            raise error_at(None, "bad-argument", "--wrap takes the place of a script; give only one of them")
        _script.check_script(script)
        words, notes = _script.directive_words(script), _script.ignored_directives(script)
    fields: dict[str, Any] = {}
    last: dict[str, Option] = {}
    for given in itertools.chain(options(words, plugins), from_args):
        for option in per_task(given) if given.name == "tres-per-task" else (given,):
            fields |= fields_of(option)
            last.pop(option.name, None)
            last[option.name] = option
        if given.swallowed:
            notes.append(
                Note("option-as-value", f"--{given.name} takes the next option as its value", given.line)
            )
    if script and "ignore-pbs" not in last and _script.has_foreign_directives(script):
        last[FOREIGN] = Option(FOREIGN, None, None)
    return submission_of(fields, last, other_gres, notes)


def submission_of(
    fields: Mapping[str, Any],
    last: Mapping[str, Option],
    other_gres: Collection[str],
    notes: Iterable[Note] = (),
) -> Submission:
    """Complete the fields that the options set directly, given the last use of each option."""
    request = complete(fields, last, other_gres)
    need, spread, more = derive(request, last)
    kept = tuple(each if name in KEPT else each._replace(value=None) for name, each in last.items())
    return Submission(request, need, spread, (*notes, *more), options=kept)


def _command_words(args: Iterable[str]) -> list[Word]:
    texts = list(args) if isinstance(args, Iterable) and not isinstance(args, str) else None
    if texts is None or not all(isinstance(each, str) for each in texts):
        raise InvalidInputError(
            Fault("invalid", "must be a list of words; shlex.split makes one from text", "args")
        )
    if sum(map(len, texts)) + len(texts) > _script.MAX_DIRECTIVES:
        raise error_at(None, "too-large", f"is longer than the limit, {_script.MAX_DIRECTIVES} characters")
    return [Word(each) for each in texts]
