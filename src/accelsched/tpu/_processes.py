"""The variables by which the processes of one slice find each other."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError

Ports: TypeAlias = Sequence[int | str]

HOSTNAMES = "TPU_WORKER_HOSTNAMES"
WORKER_ID = "TPU_WORKER_ID"
NAME = "TPU_NAME"
ADDRESSES = "TPU_PROCESS_ADDRESSES"
PORT = "TPU_PROCESS_PORT"

MAX_LIST_LENGTH = 2**23
"""The most characters in a list of addresses: 64 times what Linux lets one variable hold."""


class Hosts(NamedTuple):
    """Hosts called `NAME-INDEX.SUBDOMAIN`. With `bare_first`, index 0 is just `NAME.SUBDOMAIN`."""

    name: str
    subdomain: str
    indexes: range
    bare_first: bool = False

    def pod(self, index: int) -> str:
        return self.name if self.bare_first and not index else f"{self.name}-{index}"

    def hostname(self, index: int) -> str:
        return f"{self.pod(index)}.{self.subdomain}"


# Every pod of a slice gets the same two strings, so a whole slice takes linear time and memory.
@functools.lru_cache(maxsize=16)
def _lists(hosts: Hosts, ports: tuple[str, ...]) -> tuple[str, str]:
    longest = len(hosts.hostname(hosts.indexes[-1]))
    if len(hosts.indexes) * sum(longest + len(port) + 2 for port in ports) > MAX_LIST_LENGTH:
        cause = f"the addresses of {len(hosts.indexes)} hosts exceed the limit, {MAX_LIST_LENGTH} characters"
        raise InvalidInputError(Fault("too-large", cause))
    names = list(map(hosts.hostname, hosts.indexes))
    return (
        ",".join([name for name in names for _ in ports]),
        ",".join([f"{name}:{port}" for name in names for port in ports]),
    )


def process_env(hosts: Hosts, index: int, ports: Ports, process: int) -> dict[str, str]:
    """The variables of one process, where every host runs one for each port."""
    if not isinstance(ports, list | tuple | range) or not 0 < len(ports) <= 256:
        raise InvalidInputError(Fault("invalid", "must be a list of 1 to 256 ports", "ports"))
    require_index(process, len(ports), "process")
    spelled = tuple(map(str, ports))
    hostnames, addresses = _lists(hosts, spelled)
    return {
        HOSTNAMES: hostnames,
        WORKER_ID: str((index - hosts.indexes.start) * len(ports) + process),
        NAME: hosts.name,
        ADDRESSES: addresses,
        PORT: spelled[process],
    }


def require_index(index: object, count: int, path: str, code: str = "invalid") -> None:
    """Refuse anything but a whole number below `count`."""
    if type(index) is not int or not 0 <= index < count:
        raise InvalidInputError(
            Fault(code, f"{shown(index)} is not a whole number from 0 to {count - 1}", path)
        )


def check_name(name: object, path: str, code: str) -> Iterator[Fault]:
    """A part of a host name. Its letters are left to Kubernetes, as LeaderWorkerSet leaves them."""
    if not isinstance(name, str) or not name:
        yield Fault(code, "is needed to make the host names", path)
