"""Equal slices that run one job together, named as JobSet names its pods."""

import functools
from collections.abc import Iterator, Mapping

import attrs

from accelsched._checks import check_count
from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, refuse
from accelsched.tpu._processes import Hosts, Ports, check_name, process_env, require_index
from accelsched.tpu._slice import Slice, bounds_env

FIRST_PORT = 8471
MEGASCALE_PORT = 8081
NUM_SLICES = "MEGASCALE_NUM_SLICES"


def _slice(value: Slice | str) -> Slice:
    return value if isinstance(value, Slice) else Slice.parse(value)


@functools.lru_cache(maxsize=64)
def _topology_env(tpu: Slice) -> Mapping[str, str]:
    return {**tpu.node_env, **bounds_env(tpu)}


@attrs.frozen
class Multislice:
    """One or more slices whose hosts are called `NAME-SLICE-HOST.SUBDOMAIN`.

    >>> env = Multislice("v6e-16", "train-workers", "train", count=2).env(1, 3)
    >>> env["MEGASCALE_SLICE_ID"], env["TPU_WORKER_ID"], env["MEGASCALE_COORDINATOR_ADDRESS"]
    ('1', '3', 'train-workers-0-0.train')

    Attributes:
        slice: What each slice is. Text is its name.
        name: For a JobSet, its own name, `-`, and the name of the replicated job.
        subdomain: The name of the pods' headless Service. For a JobSet, by default its own name.
        count: How many slices there are.
        numbered: False for the one slice of an Indexed Job, whose hosts are `NAME-HOST.SUBDOMAIN`.
    """

    slice: Slice = attrs.field(converter=_slice)
    name: str
    subdomain: str
    count: int = attrs.field(default=1, kw_only=True)
    numbered: bool = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        yield from check_name(self.name, "name", "bad-name")
        yield from check_name(self.subdomain, "subdomain", "no-subdomain")
        yield from check_count(self.count, "count", 1)
        if not self.numbered and self.count != 1:
            yield Fault("invalid", "several slices need numbers to tell their hosts apart", "numbered")

    def _hosts(self, slice_id: int, host: int) -> Hosts:
        indexes = range(self.slice.hosts)
        require_index(slice_id, self.count, "slice_id")
        require_index(host, len(indexes), "host")
        return Hosts(f"{self.name}-{slice_id}" if self.numbered else self.name, self.subdomain, indexes)

    def hostname(self, slice_id: int, host: int) -> str:
        """The name by which the others reach a host."""
        return self._hosts(slice_id, host).hostname(host)

    def env(
        self, slice_id: int, host: int, *, ports: Ports = (FIRST_PORT,), process: int = 0
    ) -> Mapping[str, str]:
        """A host's topology and worker variables and, if there are several slices, its `MEGASCALE_*`.

        Args:
            slice_id: The slice, from 0: a JobSet's job index.
            host: The host within it, from 0: a Job's completion index.
            ports: One port for each process that every host runs.
            process: Which of those processes the variables are for.
        """
        env = {**_topology_env(self.slice), **process_env(self._hosts(slice_id, host), host, ports, process)}
        if self.count > 1:
            env |= megascale_env(self, slice_id, process)
        return FrozenMap(env)


def megascale_env(job: Multislice, slice_id: int, process: int) -> dict[str, str]:
    """The variables by which slices find each other. As in KubeRay's webhook, tpu7x is told the port."""
    port = f":{MEGASCALE_PORT}" if job.slice.generation.name == "tpu7x" else ""
    return {
        NUM_SLICES: str(job.count),
        "MEGASCALE_SLICE_ID": str(slice_id),
        "MEGASCALE_COORDINATOR_ADDRESS": job.hostname(0, 0) + port,
        "MEGASCALE_PORT": str(MEGASCALE_PORT + process),
    }
