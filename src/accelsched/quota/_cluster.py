"""The cluster value, and its pure updates."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import attrs

from accelsched._checks import check_unique, shown, suggestion
from accelsched._frozen import FrozenMap, short_repr
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Node, NodeTree, Topology
from accelsched.quota._arguments import expect, expect_each, expect_time, listed, listed_names
from accelsched.quota._config import AdmissionCheck, ClusterQueue, Cohort, Flavor, LocalQueue, Namespace
from accelsched.quota._engine.entry import Entry, Run, Unqueued, outstanding_checks
from accelsched.quota._engine.hierarchy import Config
from accelsched.quota._engine.rebuild import build, memories, park, reconfigure, scan_progress
from accelsched.quota._engine.state import State, afresh
from accelsched.quota._engine.status import status_of
from accelsched.quota._settings import Settings
from accelsched.quota._status import Status
from accelsched.quota._workload import Assignment, Reservation, Workload

ConfigItem: TypeAlias = (
    ClusterQueue | Flavor | Cohort | LocalQueue | AdmissionCheck | Namespace | Topology | Node
)
T = TypeVar("T")

_FIELDS: dict[type, str] = {
    ClusterQueue: "queues",
    Flavor: "flavors",
    Cohort: "cohorts",
    LocalQueue: "local_queues",
    AdmissionCheck: "checks",
    Namespace: "namespaces",
    Topology: "topologies",
    Node: "nodes",
}
_DEFAULT_SETTINGS = Settings()


def _key(item: ConfigItem) -> str:
    return item.key if isinstance(item, LocalQueue) else item.name


def _by_key(items: Iterable[Any], kind: type) -> FrozenMap[str, Any]:
    items = listed(items, kind, _FIELDS[kind])
    refuse(check_unique((_key(item), _FIELDS[kind]) for item in items))
    return FrozenMap({_key(item): item for item in items})


class _WorkloadView(Mapping[str, T]):
    """A cluster's running or waiting workloads, in order of key, made only when asked for."""

    __slots__ = ("_index", "_kinds", "_read")

    def __init__(self, state: State, kinds: tuple[type, ...], read: Callable[[Any], T]) -> None:
        self._index, self._kinds, self._read = state.index, kinds, read

    def __getitem__(self, key: str) -> T:
        record = self._index.get(key)
        if not isinstance(record, self._kinds):
            raise KeyError(key)
        return self._read(record)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(key for key, record in self._index.items() if isinstance(record, self._kinds)))

    def __len__(self) -> int:
        return sum(isinstance(record, self._kinds) for _, record in self._index.items())

    def __hash__(self) -> int:
        return hash(FrozenMap(self))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The index is laid out by the hashes of its keys, which differ in another process.
        return FrozenMap, (dict(self),)

    def __repr__(self) -> str:
        return short_repr(self)


def _reservation(record: Run | Reservation) -> Reservation:
    return record.reservation() if isinstance(record, Run) else record


@attrs.frozen(init=False, eq=False, repr=False, getstate_setstate=False)
class Cluster:
    """A configuration, the workloads that run and wait under it, and what scheduling cycles remember.

    Every update returns a new cluster, which shares all that the update did not touch.

    Args:
        flavors: If not given, each flavor that a queue names exists, with no labels or taints.
        nodes: If there are none, a decision that needs a place on a topology is `Unknown`.
        running: The workloads that hold quota. They are counted even if that is more than there is.
        waiting: The pending workloads. Any without a creation time are the newest, in the order given.
        parked: The keys of the waiting workloads that Kueue has tried and turned down. In a BestEffortFIFO
            queue they are not tried again until quota is given up or the configuration changes.
    """

    _state: State

    def __init__(
        self,
        queues: Iterable[ClusterQueue] = (),
        *,
        flavors: Iterable[Flavor] | None = None,
        cohorts: Iterable[Cohort] = (),
        local_queues: Iterable[LocalQueue] = (),
        checks: Iterable[AdmissionCheck] = (),
        namespaces: Iterable[Namespace] = (),
        topologies: Iterable[Topology] = (),
        nodes: Iterable[Node] = (),
        settings: Settings = _DEFAULT_SETTINGS,
        running: Iterable[Reservation] = (),
        waiting: Iterable[Workload] = (),
        parked: Iterable[str] = (),
    ) -> None:
        expect(settings, Settings, "settings")
        by_name = _by_key(queues, ClusterQueue)
        if flavors is None:
            flavors = map(Flavor, sorted({name for queue in by_name.values() for name in queue.flavor_names}))
        given = by_name.values(), flavors, cohorts, local_queues, checks, namespaces, topologies, nodes
        fields = {_FIELDS[kind]: _by_key(items, kind) for kind, items in zip(_FIELDS, given, strict=True)}
        config = Config(settings=settings, **fields)
        running, waiting = listed(running, Reservation, "running"), listed(waiting, Workload, "waiting")
        keys = [(each.workload.key, "running") for each in running]
        refuse(check_unique(keys + [(each.key, "waiting") for each in waiting]))
        state = build(config, running, waiting)
        for key in listed_names(parked, "parked"):
            if isinstance(record := state.find(key), Entry):
                park(state, record)
            elif not isinstance(record, Unqueued):
                raise InvalidInputError(Fault("not-found", f"no workload {shown(key)} waits", "parked"))
        object.__setattr__(self, "_state", state)

    @property
    def _config(self) -> Config:
        return self._state.hierarchy.config

    @property
    def queues(self) -> Mapping[str, ClusterQueue]:
        """The cluster queues, by name."""
        return self._config.queues

    @property
    def flavors(self) -> Mapping[str, Flavor]:
        """The flavors, by name."""
        return self._config.flavors

    @property
    def cohorts(self) -> Mapping[str, Cohort]:
        """The cohorts that were given, by name; not those that are only named."""
        return self._config.cohorts

    @property
    def local_queues(self) -> Mapping[str, LocalQueue]:
        """The local queues, by `namespace/name`."""
        return self._config.local_queues

    @property
    def checks(self) -> Mapping[str, AdmissionCheck]:
        """The admission checks, by name."""
        return self._config.checks

    @property
    def namespaces(self) -> Mapping[str, Namespace]:
        """The namespaces whose labels are known, by name."""
        return self._config.namespaces

    @property
    def topologies(self) -> Mapping[str, Topology]:
        """The topologies, by name."""
        return self._config.topologies

    @property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes as they were given, by name."""
        return self._config.nodes

    @property
    def settings(self) -> Settings:
        """The scheduler's settings."""
        return self._config.settings

    @property
    def running(self) -> Mapping[str, Reservation]:
        """The workloads that hold quota, by key."""
        return _WorkloadView(self._state, (Run, Reservation), _reservation)

    @property
    def waiting(self) -> Mapping[str, Workload]:
        """The workloads that wait for quota, by key."""
        return _WorkloadView(self._state, (Entry, Unqueued), lambda record: record.workload)

    def status(self) -> Status:
        """Usage against quota for every cluster queue, cohort and local queue."""
        return status_of(self._state)

    def node_tree(self, flavor: str) -> NodeTree:
        """A topology flavor's nodes, with the running workloads on them."""
        expect(flavor, str, "flavor")
        flavor_nodes = self._state.hierarchy.flavor_nodes
        if flavor_nodes is None or flavor not in flavor_nodes.empty:
            raise _not_found(f"{shown(flavor)} is not a flavor with a topology and nodes")
        free = next((each.free for each in self._state.trees.values() if each.free), flavor_nodes.empty)
        return free[flavor]

    def not_ready(self) -> tuple[str, ...]:
        """The keys of the workloads that hold quota but whose pods are not all up."""
        return tuple(key for key, each in self.running.items() if not each.pods_ready)

    def flavor_in_use(self, name: str) -> bool:
        """Whether a cluster queue has quota on the flavor, which keeps Kueue from deleting it."""
        expect(name, str, "name")
        return any(name in queue.flavor_names for queue in self.queues.values())

    def submit(self, *workloads: Workload) -> "Cluster":
        """Add workloads to their queues. A key that the cluster already has is an error."""
        expect_each(workloads, Workload, "workloads")
        state = self._state.fork()
        for workload in workloads:
            _refuse_known(state, workload.key)
            state.take(workload)
        return sealed(state)

    def reserve(
        self,
        workload: Workload,
        assignment: Assignment,
        *,
        now: float | None = None,
        admitted: bool | None = None,
    ) -> "Cluster":
        """Give a workload, new or waiting, the quota of an assignment. Whether that fits is not checked.

        Args:
            now: The time of the reservation. By default, a second after the latest so far.
            admitted: By default, whether there is no admission check to wait for.
        """
        expect(workload, Workload, "workload")
        expect(assignment, Assignment, "assignment")
        expect_time(now, "now")
        state = self._state.fork()
        record = state.find(workload.key)
        if isinstance(record, Entry | Unqueued):
            workload = state.dated(workload)
            state.drop(workload.key, record)
        _refuse_known(state, workload.key)
        refuse(_check_assignment(state, assignment))
        if admitted is None:
            queue = state.hierarchy.queues[assignment.queue]
            admitted = outstanding_checks(queue, workload, assignment) is None
        since = state.now + 1 if now is None else now
        state.hold(Reservation(afresh(workload), assignment, since=since, admitted=admitted))
        if self._config.queue_of(workload) != assignment.queue:
            # If preempted it returns to another queue, so the two queues must be scheduled together.
            state = reconfigure(state.seal(), self._config)
        return sealed(state)

    def release(self, *keys: str) -> "Cluster":
        """Forget running workloads that have finished. Their quota is free, and parked workloads wake."""
        expect_each(keys, str, "keys")
        state = self._state.fork()
        for key in keys:
            state.drop(key, _running(state, key))
        return sealed(state)

    def cancel(self, *keys: str) -> "Cluster":
        """Forget workloads, whether they wait or run."""
        expect_each(keys, str, "keys")
        state = self._state.fork()
        for key in keys:
            if (record := state.find(key)) is None:
                raise _not_found(f"the cluster has no workload {shown(key)}")
            state.drop(key, record)
        return sealed(state)

    def emptied(self) -> "Cluster":
        """The same configuration with no workloads."""
        return sealed(build(self._config, (), ()))

    def requeue(self, *keys: str) -> "Cluster":
        """Record that victims have stopped. They give up their quota, and wait again as first queued."""
        expect_each(keys, str, "keys")
        state = self._state.fork()
        for key in keys:
            record = _running(state, key)
            state.drop(key, record)
            state.take(afresh(record.workload))
        return sealed(state)

    def mark_admitted(self, key: str) -> "Cluster":
        """Record that a running workload's admission checks have passed."""
        return self._mark(key, admitted=True)

    def mark_pods_ready(self, key: str) -> "Cluster":
        """Record that all of a running workload's pods are up."""
        return self._mark(key, pods_ready=True)

    def sample_usage(self, now: float) -> "Cluster":
        """Under admission fair sharing, take the samples of the local queues' usage that are due by `now`.

        `schedule` does so too. Call this before `release`, so that the samples count what was running.
        """
        expect_time(now, "now")
        trees = [tree for tree in self._state.trees if tree.by_usage]
        if not trees:
            return self
        state = self._state.fork()
        state.now = max(state.now, now)
        for tree in trees:
            state.tree(tree).sample_usage(now)
        return sealed(state)

    def _mark(self, key: str, **flags: Any) -> "Cluster":
        expect(key, str, "key")
        state = self._state.fork()
        record = _running(state, key)
        if isinstance(record, Run):
            state.mark(record, **flags)
        else:
            state.hold(attrs.evolve(record, **flags))
        return sealed(state)

    def add(self, *items: ConfigItem) -> "Cluster":
        """Add to the configuration. A name that is taken is an error."""
        expect_each(items, ConfigItem, "items")
        return self._edit(items, must_exist=False, keep=True)

    def replace(self, *items: ConfigItem | Settings) -> "Cluster":
        """Put each item in place of the one with its name. Running workloads stay, and are counted again."""
        expect_each(items, ConfigItem | Settings, "items")
        return self._edit(items, must_exist=True, keep=True)

    def remove(self, *items: ConfigItem) -> "Cluster":
        """Remove the items with these names. Workloads stay, and count again if their queue comes back."""
        expect_each(items, ConfigItem, "items")
        return self._edit(items, must_exist=True, keep=False)

    def reconfigured(self, other: "Cluster") -> "Cluster":
        """This cluster's workloads under the whole configuration of `other`, whose own are ignored.

        Running workloads keep their quota, even if it is now more than there is.
        """
        expect(other, Cluster, "other")
        return sealed(reconfigure(self._state, other._config))

    def _edit(self, items: Iterable[ConfigItem | Settings], *, must_exist: bool, keep: bool) -> "Cluster":
        config = self._config
        edited: dict[str, Any] = {}
        for item in items:
            if isinstance(item, Settings):
                config = attrs.evolve(config, settings=item)
                continue
            field, key, kind = _FIELDS[type(item)], _key(item), type(item).__name__
            if field not in edited:
                edited[field] = dict(getattr(config, field).items())
            present = edited[field]
            if key in present and not must_exist:
                raise InvalidInputError(Fault("duplicate", f"{kind} {shown(key)} exists already"))
            if key not in present and must_exist:
                raise _not_found(f"there is no {kind} {shown(key)}{suggestion(key, present)}")
            present[key] = item
            if not keep:
                del present[key]
        frozen: dict[str, Any] = {field: FrozenMap(each) for field, each in edited.items()}
        return sealed(reconfigure(self._state, attrs.evolve(config, **frozen)))

    def _contents(self) -> tuple[Any, ...]:
        """What equal clusters have in common. The clocks that give default times are left out."""
        trees = self._state.trees.values()
        workloads = tuple(self.running.values()), tuple(self.waiting.values())
        return self._config, *workloads, memories(trees), scan_progress(trees)

    def __eq__(self, other: object) -> bool:
        return self._contents() == other._contents() if isinstance(other, Cluster) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._contents())

    def __reduce__(self) -> tuple[Callable[..., "Cluster"], tuple[object, ...]]:
        return restored, (self._contents(), self._state.newest, self._state.now)

    def __repr__(self) -> str:
        workloads = f"{len(self.running)} running, {len(self.waiting)} waiting"
        return f"<Cluster: {len(self.queues)} queues, {workloads}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For Hypothesis and IPython, which would otherwise show the private state."""
        printer.text(repr(self))


def sealed(state: State) -> Cluster:
    """The cluster for a state, which must not be changed afterwards."""
    cluster = object.__new__(Cluster)
    object.__setattr__(cluster, "_state", state.seal())
    return cluster


def restored(contents: tuple[Any, ...], newest: float, now: float) -> Cluster:
    state = build(*contents)
    state.newest, state.now = newest, now
    return sealed(state)


def _not_found(message: str) -> InvalidInputError:
    return InvalidInputError(Fault("not-found", message))


def _refuse_known(state: State, key: str) -> None:
    if state.find(key) is not None:
        raise InvalidInputError(Fault("duplicate", f"the cluster already has a workload {shown(key)}"))


def _running(state: State, key: str) -> Run | Reservation:
    record = state.find(key)
    if not isinstance(record, Run | Reservation):
        raise _not_found(f"no workload {shown(key)} holds quota")
    return record


def _check_assignment(state: State, assignment: Assignment) -> Iterator[Fault]:
    queue = state.hierarchy.queues.get(assignment.queue)
    if queue is None:
        yield Fault("not-found", f"there is no ClusterQueue {shown(assignment.queue)}", "assignment.queue")
        return
    for index, group in enumerate(assignment.groups):
        for resource, flavor in group.flavors.items():
            cell = queue.cells.get((flavor, resource))
            if cell is None or not cell.named:
                message = f"{queue.name} has no quota of {resource} on {flavor}"
                yield Fault("not-found", message, f"assignment.groups[{index}].flavors[{resource}]")
