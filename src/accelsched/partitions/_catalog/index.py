"""An index that tests a job against all of a catalog's partitions at once.

A set of partitions is an int with one bit for each partition. For each test, such as the GPU type or the
time limit, the index looks up the set of partitions that pass it. The partitions that take the job are
in all of these sets, and a partition's reason for refusing is the first test whose set lacks it.
The first partition of the default route has the highest bit, so that route needs no sorting.
"""

import functools
import itertools
import math
import operator
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from accelsched.partitions._catalog.limits import Partition, Span, bounds_of, time_span
from accelsched.partitions._job import Job

TESTS = (
    "account-route",
    "qos-route",
    "gpu-type",
    "user",
    "time-limit",
    "account",
    "gpu-count",
    "cpus",
    "memory",
)


class Route(NamedTuple):
    """The set of partitions on a route, and the position of each name on it."""

    members: int
    ranks: dict[str, int]


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def _gather(pairs: Iterable[tuple[str | None, int]]) -> defaultdict[str | None, int]:
    sets: defaultdict[str | None, int] = defaultdict(int)
    for key, members in pairs:
        sets[key] |= members
    return sets


class _SetsByAmount:
    """Finds the partitions whose bounds allow an amount: they are `sets[bisect_right(steps, amount)]`."""

    __slots__ = ("sets", "steps")

    def __init__(self, spans: Iterable[tuple[Span, int]]) -> None:
        flips: defaultdict[float, int] = defaultdict(int)
        for (floor, ceiling), bit in spans:
            flips[floor] ^= bit
            if ceiling != math.inf:
                flips[ceiling + 1] ^= bit
        self.steps = sorted(flips)
        self.sets = list(itertools.accumulate(map(flips.__getitem__, self.steps), operator.xor, initial=0))

    def allowing(self, least: float, most: float) -> list[int]:
        """Every set of partitions that some amount from `least` to `most` would give."""
        return self.sets[bisect_right(self.steps, least) : bisect_right(self.steps, most) + 1]


class Index:
    """The sets of partitions for one catalog. Those for a GPU count are made when a job first needs them."""

    def __init__(
        self,
        partitions: Sequence[Partition],
        default_route: Sequence[str],
        account_routes: Mapping[str, Sequence[str]],
        qos_routes: Mapping[str, Sequence[str]],
        groups: Mapping[str, Sequence[str]],
        default_time: float | None,
    ) -> None:
        # Partitions mostly share their tables, and telling so by identity spares hashing each row.
        tables = {id(each.limits): each.limits for each in partitions}
        shared = {key: bounds_of(limits) for key, limits in tables.items()}
        self.bounds = bounds = {each.name: shared[id(each.limits)] for each in partitions}
        self.partitions = {each.name: each for each in partitions}
        order = dict.fromkeys([*(name for name in default_route if name in bounds), *bounds])
        self._by_length = [("", 0), *((name, 1 << place) for place, name in enumerate(reversed(order)))]
        self.bits = dict(self._by_length[1:])
        self.everything = (1 << len(order)) - 1
        self.default = self._route(default_route)
        self.accounts: dict[str | None, Route] = {k: self._route(v) for k, v in account_routes.items()}
        self.qoses: dict[str | None, Route] = {k: self._route(v) for k, v in qos_routes.items()}
        self._unrouted = Route(self.everything, {})
        each = [(partition, self.bits[partition.name]) for partition in partitions]
        self._types = dict(_gather((partition.gpu_type, bit) for partition, bit in each))
        self._types[None] = _union(bit for partition, bit in each if not partition.require_gpu_type)
        self._groups = _gather((partition.group, bit) for partition, bit in each)
        self._public = self._groups[None]
        self._users = self._sets_of_users(groups)
        owned = _gather((partition.account, bit) for partition, bit in each)
        self._unowned = owned[None]
        self._owned = {account: members | self._unowned for account, members in owned.items()}
        self._times = _SetsByAmount((time_span(partition), bit) for partition, bit in each)
        self._untimed = (
            self._times.allowing(default_time, default_time)[0] if default_time else self.everything
        )
        self._counts = set[int]().union(*bounds.values())
        self._rows: dict[int, tuple[int, _SetsByAmount, _SetsByAmount]] = {}

    def _route(self, names: Iterable[str]) -> Route:
        ranks = {name: rank for rank, name in enumerate(names)}
        return Route(_union(self.bits.get(name, 0) for name in ranks), ranks)

    def _sets_of_users(self, groups: Mapping[str, Iterable[str]]) -> dict[str | None, int]:
        users: dict[str | None, int] = {}
        shared: dict[int, int] = {}
        for group, members in groups.items():
            for user in members:
                opened = users.get(user, self._public) | self._groups.get(group, 0)
                users[user] = shared.setdefault(opened, opened)
        return users

    def _row(self, gpus: int) -> tuple[int, _SetsByAmount, _SetsByAmount]:
        if gpus not in self._counts:
            return _NO_ROW
        if gpus not in self._rows:
            rows = [(table[gpus], self.bits[name]) for name, table in self.bounds.items() if gpus in table]
            self._rows[gpus] = (
                _union(bit for _, bit in rows),
                _SetsByAmount((row.cpus, bit) for row, bit in rows),
                _SetsByAmount((row.memory_mib, bit) for row, bit in rows),
            )
        return self._rows[gpus]

    def passing(self, job: Job) -> tuple[int, int, int, int, int, int, int, int, int]:
        """For each of `TESTS`, the partitions that pass it, taking unsettled figures at their lowest."""
        users = self._users.get(job.user, self._public)
        for group in job.groups:
            users |= self._groups.get(group, 0)
        counts, cpus, memory = self._rows.get(job.gpus) or self._row(job.gpus)
        time = job.time_limit
        return (
            self.accounts.get(job.account, self._unrouted).members,
            self.qoses.get(job.qos, self._unrouted).members,
            self._types.get(job.gpu_type, 0),
            users,
            self._untimed if time is None else self._times.sets[bisect_right(self._times.steps, time)],
            self._owned.get(job.account, self._unowned),
            counts,
            cpus.sets[bisect_right(cpus.steps, job.cpus)],
            memory.sets[bisect_right(memory.steps, job.memory_mib)],
        )

    def fitting(self, job: Job) -> int:
        """The partitions that take the job, however its unsettled figures turn out."""
        account_route, qos_route, kind, user, time, account, count, cpus, memory = self.passing(job)
        members = account_route & qos_route & kind & user & time & account & count & cpus & memory
        return functools.reduce(operator.and_, self._outcome_sets(job), members) if job.unsettled else members

    def _outcome_sets(self, job: Job) -> Iterator[int]:
        """For each way in which the unsettled figures may turn out, the partitions that allow it."""
        if job.shares:
            for gpus, cpus, memory in job.shares:
                _, for_cpus, for_memory = self._row(gpus)
                yield from for_cpus.allowing(cpus, cpus) + for_memory.allowing(memory, memory)
        elif "gpus" in job.unsettled:
            yield 0
        else:
            yield from itertools.chain(*self._outcomes(job, job.gpus))

    def possibly_passing(self, job: Job) -> tuple[int, ...]:
        """For each of `TESTS`, the partitions that pass it for some value of the unsettled figures."""
        sets = self.passing(job)
        if not job.unsettled:
            return sets
        counts = cpus = memory = 0
        for gpus in self.counts_for(job, self._counts):
            for_cpus, for_memory = map(_union, self._outcomes(job, gpus))
            counts |= self._row(gpus)[0]
            cpus |= for_cpus
            memory |= for_cpus & for_memory
        return (*sets[:-3], counts, cpus, memory)

    def _outcomes(self, job: Job, gpus: int) -> tuple[list[int], list[int]]:
        _, cpus, memory = self._row(gpus)
        return (
            cpus.allowing(job.cpus, job.most("cpus")),
            memory.allowing(job.memory_mib, job.most("memory_mib")),
        )

    @staticmethod
    def counts_for(job: Job, counts: Iterable[int]) -> list[int]:
        """Those of the GPU counts that the job may turn out to have."""
        most = job.most("gpus")
        return [each for each in counts if job.gpus <= each <= most]

    def route_of(self, job: Job) -> Route:
        """The route of the job's QoS, or else of its account, or else the default route."""
        return self.qoses.get(job.qos) or self.accounts.get(job.account) or self.default

    def names(self, members: int, route: Route) -> list[str]:
        """The names of those partitions of a set that are on a route, in the route's order."""
        members &= route.members
        names = []
        by_length = self._by_length
        while members:
            name, bit = by_length[members.bit_length()]
            names.append(name)
            members ^= bit
        if route is not self.default:
            names.sort(key=route.ranks.__getitem__)
        return names


_NO_ROW = (0, _SetsByAmount(()), _SetsByAmount(()))
