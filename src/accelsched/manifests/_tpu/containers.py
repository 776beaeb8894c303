"""Which containers of a pod ask for TPUs, and what they already say of their environment."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import attrs

from accelsched._checks import check_unique
from accelsched._frozen import FrozenMap
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import Container, PodResources, Quantity
from accelsched.tpu._internal import HOSTNAMES, PORT, RESOURCE, WORKER_ID

Env: TypeAlias = Mapping[str, Mapping[str, str]]
"""Variables by container name."""

MAX_TPU_CONTAINERS = 64


class TpuContainer(NamedTuple):
    """A container with TPUs.

    Attributes:
        key: `containers` or `initContainers`.
        variables: The first entry of each name in its `env`.
    """

    name: str
    key: str
    position: int
    fields: Fields
    limit: Quantity | None
    request: Quantity | None
    variables: Mapping[str, Fields]

    @property
    def chips(self) -> int:
        """A non-zero limit, or else the request."""
        quantity = self.limit or self.request
        return quantity.units if quantity else 0

    @property
    def is_sidecar(self) -> bool:
        return self.key == "initContainers" and self.fields.text("restartPolicy", "") == "Always"

    def value(self, variable: str) -> str | None:
        """Its own value: empty if by `valueFrom`, None if unset. Never put it in a message."""
        return self.variables[variable].text("value", "") if variable in self.variables else None


def read_tpu_containers(spec: Fields) -> list[TpuContainer]:
    """A pod spec's containers with TPUs: the regular ones, and then the init containers."""
    found = []
    for key in ("containers", "initContainers"):
        for position, each in enumerate(spec.children(key)):
            resources = each.child("resources")
            limit, request = (_quantity(resources, part) for part in ("limits", "requests"))
            if limit or request:
                variables = {entry.text("name", ""): entry for entry in reversed(list(each.children("env")))}
                found.append(
                    TpuContainer(each.text("name", ""), key, position, each, limit, request, variables)
                )
    if len(found) > MAX_TPU_CONTAINERS:
        spec.fault("containers", "too-large", f"more than {MAX_TPU_CONTAINERS} containers ask for TPUs")
        return []
    return found


def _quantity(resources: Fields, part: str) -> Quantity | None:
    return resources.resource_map(part).get(RESOURCE) if RESOURCE in resources.mapping(part) else None


def pod_chips(spec: Fields, containers: Sequence[TpuContainer]) -> int:
    """The chips that a pod takes. An init container that ends first shares those of the others."""
    regular: list[Container] = []
    init: list[Container] = []
    for each in containers:
        if each.chips < 0:
            each.fields.fault("resources", "invalid", f"{RESOURCE} is negative")
            return 0
        sized = Container({RESOURCE: each.chips}, sidecar=each.is_sidecar)
        (regular if each.key == "containers" else init).append(sized)
    total = spec.build(PodResources, regular, init)
    return total.total().amounts().get(RESOURCE, 0) if total else 0


def is_preset(containers: Sequence[TpuContainer]) -> bool:
    """Whether the pod numbers its workers itself, which only its first TPU container can say."""
    return any(name in each.variables for each in containers[:1] for name in (WORKER_ID, HOSTNAMES))


@attrs.frozen
class Processes:
    """The containers of a template that are given variables. With none, it is false.

    Attributes:
        defined: For each, the names of the variables that it sets itself.
    """

    names: tuple[str, ...] = ()
    ports: tuple[str, ...] = ()
    defined: tuple[frozenset[str], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names)

    def env(self, variables_of: Callable[[int], Mapping[str, str]]) -> Env:
        """What each container gains, given all the variables of each process. Its own values stay."""
        gains = {}
        for process, (name, own) in enumerate(zip(self.names, self.defined, strict=True)):
            gained = variables_of(process)
            if own or not isinstance(gained, FrozenMap):
                gained = FrozenMap({key: value for key, value in gained.items() if key not in own})
            if gained:
                gains[name] = gained
        return FrozenMap(gains)


def read_processes(spec: Fields, containers: Sequence[TpuContainer], first_port: int) -> Processes:
    """One process for each container, on its own port or else the next from `first_port`."""
    for each in containers:
        each.fields.require("name")
    spec.report(check_unique((each.name, f"{each.key}[{each.position}].name") for each in containers))
    ports = (each.value(PORT) for each in containers)
    return Processes(
        tuple(each.name for each in containers),
        tuple(str(first_port + index) if port is None else port for index, port in enumerate(ports)),
        tuple(
            frozenset(name for name in each.variables if name.startswith(("TPU_", "MEGASCALE_")))
            for each in containers
        ),
    )
