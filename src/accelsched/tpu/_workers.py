"""A leader and its workers, as LeaderWorkerSet names and numbers them."""

from collections.abc import Iterator, Mapping

import attrs

from accelsched._checks import check_count, shown
from accelsched._frozen import EMPTY, FrozenMap
from accelsched.errors import Fault, refuse
from accelsched.tpu._processes import Hosts, Ports, check_name, process_env, require_index

LWS_FIRST_PORT = 8476


def check_size(size: object) -> Iterator[Fault]:
    """The number of pods in a group."""
    return (attrs.evolve(fault, code="bad-size") for fault in check_count(size, "size", 1))


def check_subgroup_size(part: object, size: int) -> Iterator[Fault]:
    """The number of pods in a sub-group, to the first of which the leader may be an extra."""
    if type(part) is not int or not 1 <= part <= size or (size % part and (size - 1) % part):
        cause = f"{shown(part)} is not a whole number from 1 to {size} that divides {size} or {size - 1}"
        yield Fault("bad-subgroup-size", cause, "subgroup_size")


@attrs.frozen
class WorkerGroup:
    """Pods called `LEADER`, `LEADER-1`, `LEADER-2` and so on, which run one slice or one a sub-group.

    >>> env = WorkerGroup("serve-0", "serve", 3, leader_has_tpus=False).env(2)
    >>> env["TPU_WORKER_ID"], env["TPU_WORKER_HOSTNAMES"]
    ('1', 'serve-0-1.serve,serve-0-2.serve')

    Attributes:
        leader: The name of the pod of index 0.
        subdomain: The name of the pods' headless Service.
        size: How many pods there are, the leader included.
        subgroup_size: It must divide `size`, or else `size - 1`, and the first sub-group then has one more.
    """

    leader: str
    subdomain: str
    size: int
    subgroup_size: int | None = attrs.field(default=None, kw_only=True)
    leader_has_tpus: bool = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        faults = list(check_size(self.size))
        if not faults and self.subgroup_size is not None:
            faults += check_subgroup_size(self.subgroup_size, self.size)
        faults += check_name(self.subdomain, "subdomain", "no-subdomain")
        refuse([*faults, *check_name(self.leader, "leader", "bad-pod-name")])

    def _require(self, index: int) -> None:
        require_index(index, self.size, "index", "bad-worker-index")

    def pod_name(self, index: int) -> str:
        """The name of a pod. Its host name is this, a dot, and the subdomain."""
        self._require(index)
        return self._hosts(range(self.size)).pod(index)

    def subgroup(self, index: int) -> int | None:
        """The sub-group of a pod, if there are sub-groups."""
        self._require(index)
        if self.subgroup_size is None:
            return None
        return max(0, index - self.size % self.subgroup_size) // self.subgroup_size

    def peers(self, index: int) -> range:
        """The pods with TPUs in a pod's sub-group, or else in the whole group."""
        part = self.subgroup_size or self.size
        number = self.subgroup(index) or 0
        stop = (number + 1) * part + self.size % part
        return range(stop - part if number else int(not self.leader_has_tpus), stop)

    def env(self, index: int, *, ports: Ports = (LWS_FIRST_PORT,), process: int = 0) -> Mapping[str, str]:
        """The TPU variables of a pod; none for a leader without TPUs.

        Args:
            index: The pod, 0 being the leader.
            ports: One port for each process that every pod runs.
            process: Which of those processes the variables are for.
        """
        peers = self.peers(index)
        return FrozenMap(process_env(self._hosts(peers), index, ports, process)) if index in peers else EMPTY

    def _hosts(self, indexes: range) -> Hosts:
        return Hosts(self.leader, self.subdomain, indexes, True)
