"""Replay a trace of jobs over time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from accelsched._checks import check_duration, shown
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.quota._arguments import listed
from accelsched.quota._cluster import Cluster
from accelsched.quota._engine.entry import Run, Unqueued
from accelsched.quota._engine.state import State
from accelsched.quota._engine.tree import Tree
from accelsched.quota._explain.decisions import unqueued
from accelsched.quota._replay.model import Model
from accelsched.quota._replay.player import Player
from accelsched.quota._replay.values import Arrival, JobHistory, Replay, Stint
from accelsched.quota._workload import Reservation


def simulate(
    cluster: Cluster,
    trace: Iterable[Arrival],
    *,
    remaining: Mapping[str, float] | float | None = None,
    requeue_delay: float = 30,
    checkpoint: float | None = None,
    provisioning: Mapping[str, float] | float = 0,
    now: float | None = None,
    progress: Callable[[int, int], None] | None = None,
    on_time: Callable[[float], None] | None = None,
) -> Replay:
    """Replay jobs on a cluster, from its present state, until nothing more can happen.

    At each instant jobs finish, then jobs arrive, then cycles run until none is due. Admission checks pass
    at once. A victim gives up its quota when the cycle ends. A job that reaches its time limit is stopped.

    Args:
        remaining: How long each of the cluster's own workloads, running or waiting, has yet to run: by key,
            or one figure for all. `math.inf` is allowed. One that has a time limit, and no figure here,
            runs to its limit.
        requeue_delay: The seconds after which a victim waits again, in its old place. With none, Kueue's
            rules often preempt for ever within one instant.
        checkpoint: How often a job saves its work, in seconds. Without it a victim starts from nothing.
        provisioning: How long a job holds its quota before its nodes are there: by flavor, or for all.
        now: The time for which 0 stands, on the clock of `Reservation.since`. Time limits and backoffs
            count from it. By default it is the latest time that the cluster has recorded.
        progress: Called now and then with the number of jobs finished and the number in all.
        on_time: Called as often, with the simulated time reached. Cohort trees are replayed one after
            another, each from 0.
    """
    model = Model.of(cluster, requeue_delay, checkpoint, provisioning, now)
    arrivals = listed(trace, Arrival, "trace")
    return play(cluster, arrivals, own_jobs(cluster, remaining), model, progress, on_time)


def play(
    cluster: Cluster,
    trace: Sequence[Arrival],
    own: list[Arrival],
    model: Model,
    progress: Callable[[int, int], None] | None = None,
    on_time: Callable[[float], None] | None = None,
) -> Replay:
    """`own` has the cluster's workloads: all those of each cohort tree that is to be played."""
    state = cluster._state
    keys = [each.workload.key for each in (*trace, *own)]
    if len(set(keys)) < len(keys):
        key = Counter(keys).most_common(1)[0][0]
        raise InvalidInputError(Fault("duplicate", f"there is more than one job {shown(key)}", "trace"))

    histories: dict[str, JobHistory] = {}
    arriving, present = by_tree(state, trace, present=False), by_tree(state, own, present=True)
    outside = [*arriving.pop(None, ()), *present.pop(None, ())]

    def report(time: float) -> None:
        if on_time:
            on_time(time)
        if progress:
            progress(len(histories), len(keys))

    players = []
    for tree in state.trees:
        if tree in arriving or tree in present:
            players.append(player := Player(state, tree, model, histories))
            for each in present[tree]:
                player.adopt(each)
            player.play(sorted(arriving[tree], key=attrgetter("at")), report if progress or on_time else None)

    ends = [each.run if each.workload.key in cluster.running else each.at for each in outside]
    end = max([0, *(each.now for each in players), *filter(math.isfinite, ends)])
    histories.update((each.workload.key, _outside(state, each, end)) for each in outside)
    histories.update((each.workload.key, each) for player in players for each in player.unfinished(end))
    endless = tuple(sorted(key for player in players for key in player.loop))
    jobs = tuple([histories[key] for key in keys])
    return Replay(cluster, jobs, end, endless, sum(each.heads_tried for each in players))


def own_jobs(cluster: Cluster, remaining: Mapping[str, float] | float | None) -> list[Arrival]:
    """The cluster's workloads, as if they had arrived at 0."""
    workloads = {key: record.workload for key, record in sorted(cluster._state.index.items())}
    given = {} if remaining is None else remaining_by_key(remaining, workloads)
    given = {key: math.inf for key, each in workloads.items() if each.time_limit is not None} | given
    if missing := [key for key in workloads if key not in given]:
        message = f"say how long {shown(missing[0])} has yet to run ({len(missing)} in the cluster lack that)"
        raise InvalidInputError(Fault("required", message, "remaining"))
    refuse(
        fault for key in workloads for fault in check_duration(given[key], f"remaining[{key}]", endless=True)
    )
    return [Arrival(workload, 0, given[key]) for key, workload in workloads.items()]


def remaining_by_key(remaining: Mapping[str, float] | float, keys: Iterable[str]) -> dict[str, float]:
    """The argument `remaining`, which may be one figure for all of `keys`."""
    if hasattr(remaining, "items"):
        return dict(remaining.items())
    refuse(check_duration(remaining, "remaining", endless=True))
    return dict.fromkeys(keys, remaining)


def by_tree(
    state: State, jobs: Iterable[Arrival], *, present: bool
) -> defaultdict[Tree | None, list[Arrival]]:
    """Group jobs by cohort tree. Those that reach no queue, or run in a deleted one, go under `None`."""
    trees: defaultdict[Tree | None, list[Arrival]] = defaultdict(list)
    for job in jobs:
        workload = job.workload
        record = state.find(workload.key) if present else None
        if record is not None and isinstance(record, Run | Reservation):
            queue = record.queue if isinstance(record, Run) else None
        else:
            queue = state.hierarchy.route(workload.namespace, workload.queue).queue
        trees[queue.tree if queue else None].append(job)
    return trees


def _outside(state: State, job: Arrival, end: float) -> JobHistory:
    record = state.find(job.workload.key) or state.entry(job.workload, job.workload.key, 0)
    if isinstance(record, Unqueued):
        return JobHistory(job.workload, None, job.at, (), "waiting", unqueued(state, record))
    assert isinstance(record, Reservation)
    stint = Stint(0, min(job.run, end), record.assignment)
    return JobHistory(
        job.workload, record.assignment.queue, 0, (stint,), "finished" if job.run <= end else "running"
    )
