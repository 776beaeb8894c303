"""What a check of a job's TPUs returns."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Literal

import attrs

from accelsched.errors import Fault
from accelsched.findings import Finding
from accelsched.manifests._reading.fields import Fields
from accelsched.tpu import Slice

_UNCHECKED = frozenset({"no-slice-selector", "unknown-accelerator", "unchecked-kind"})


def error(code: str, owner: Fields, path: str, message: str, fix: str) -> Finding:
    """An error at a path below `owner`."""
    return Finding(code, "error", Fault(code, message, path).under(owner.path).path, message, fix)


def warning(code: str, owner: Fields, path: str, message: str, fix: str) -> Finding:
    """A warning at a path below `owner`."""
    return attrs.evolve(error(code, owner, path, message, fix), severity="warning")


def final_name(manifest: Fields) -> str:
    """An object's name. Where the API server will make one up, `xxxxx` stands for the random part."""
    metadata = manifest.child("metadata")
    prefix = metadata.text("generateName", "")
    return metadata.text("name", "") or (prefix and f"{prefix[:58]}xxxxx")


@attrs.frozen
class TpuPod:
    """A pod that a job will make.

    Attributes:
        name: The first part of its host name. For a LeaderWorkerSet, that is the pod's name too.
        group: Its replica: the group of a LeaderWorkerSet, or else the slice.
        index: Its place in that group, from 0.
        env: The TPU variables that each container gains. Those that gain none are left out.
        subgroup: Its sub-group in a LeaderWorkerSet that has them.
        leader_address: Its `LWS_LEADER_ADDRESS`, in a LeaderWorkerSet.
    """

    name: str
    subdomain: str
    group: int
    index: int
    env: Mapping[str, Mapping[str, str]]
    subgroup: int | None = None
    leader_address: str | None = None


@attrs.frozen
class SliceUse:
    """The slices that some pods of a job need.

    Attributes:
        path: The pod template that names the slice.
    """

    slice: Slice
    count: int
    path: str


@attrs.frozen
class TpuReport:
    """What was found of one job that uses TPUs.

    Attributes:
        source: Its file, if that was given, and its kind and name, as in a `Fault`.
        findings: The errors, and then the warnings.
    """

    kind: str
    namespace: str
    name: str
    source: str
    slices: tuple[SliceUse, ...]
    findings: tuple[Finding, ...]
    _pods: tuple[Iterable[TpuPod], ...] = attrs.field(default=(), repr=False)

    @property
    def outcome(self) -> Literal["ok", "error", "unknown"]:
        """`error` if any finding is one, or else `unknown` if a slice could not be checked."""
        if any(each.severity == "error" for each in self.findings):
            return "error"
        return "unknown" if any(each.code in _UNCHECKED for each in self.findings) else "ok"

    def __bool__(self) -> bool:
        return self.outcome == "ok"

    def pods(self) -> Iterator[TpuPod]:
        """Its pods with their variables, each made when asked for; none if an error leaves those open."""
        return chain.from_iterable(self._pods)
