"""A slice: chips of one generation, wired together in one topology."""

import functools
import math
import re
from collections.abc import Iterable, Mapping

import attrs

from accelsched._checks import check_count, shown, suggestion
from accelsched._frozen import EMPTY, FrozenMap
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Gang, PodShape, SliceLayer, TaskGroup, Toleration, TopologyRequest
from accelsched.resources import Container, PodResources, Quantity, QuantityLike, ResourceMap
from accelsched.resources._internal import TPU
from accelsched.tpu._axes import CUBE, MAX_TEXT, Axes, padded, parse_axes, spell
from accelsched.tpu._generations import GENERATIONS, Generation, catalog, find_generation, own_generations

RESOURCE = TPU
ACCELERATOR_LABEL = "cloud.google.com/gke-tpu-accelerator"
TOPOLOGY_LABEL = "cloud.google.com/gke-tpu-topology"
NODE_POOL_LABEL = "cloud.google.com/gke-nodepool"
MACHINE_LABEL = "node.kubernetes.io/instance-type"

_NAME = re.compile(r"(?:tpu-)?([a-z0-9]+)-([0-9]+(?:x[0-9]+)*)", re.ASCII | re.IGNORECASE)
_GIB = 2**30


@attrs.frozen(init=False, repr=False)
class Slice:
    """A valid TPU slice. A host is a virtual machine, and so one Kubernetes node.

    >>> Slice("v5p", "2x2x4").hosts
    4
    >>> Slice.parse("v5litepod-16")
    Slice('v5e', '4x4', chips_per_host=4)

    Attributes:
        chips_per_host: Only a v5e or v6e 2x4 has a choice: one host of 8, the default, or two of 4.
        axes: The topology as numbers.
    """

    generation: Generation
    topology: str
    chips_per_host: int
    axes: tuple[int, ...] = attrs.field(init=False, eq=False)

    def __init__(
        self, generation: Generation | str, topology: str, chips_per_host: int | None = None
    ) -> None:
        generation, axes = find_generation(generation), parse_axes(topology)
        valid = catalog(generation)
        if axes not in valid.shapes:
            raise InvalidInputError(valid.shape_fault(axes))
        sizes = valid.host_sizes(axes)
        if chips_per_host is not None and (type(chips_per_host) is not int or chips_per_host not in sizes):
            cause = f"{' or '.join(map(str, sizes))} chips a host, not {shown(chips_per_host)}"
            message = f"a {generation} {spell(axes)} comes with {cause}"
            raise InvalidInputError(Fault("bad-chips-per-host", message, "chips_per_host"))
        object.__setattr__(self, "generation", generation)
        object.__setattr__(self, "topology", spell(axes))
        object.__setattr__(self, "chips_per_host", chips_per_host or sizes[0])
        object.__setattr__(self, "axes", axes)

    @staticmethod
    def parse(
        name: str, *, chips_per_host: int | None = None, generations: Iterable[Generation] = ()
    ) -> "Slice":
        """Read a name such as `v5litepod-16`, `tpu-v5p-128` or `v6e-4x4`, in any letter case.

        A lone number counts cores, not chips, and stands for the most compact topology of that size.
        `generations` are the caller's own, which go before the built-in ones.
        """
        if not isinstance(name, str) or len(name) > MAX_TEXT:
            raise _bad_name(name)
        found = _parse(name, () if generations == () else own_generations(generations))
        return found if chips_per_host is None else Slice(found.generation, found.topology, chips_per_host)

    @staticmethod
    def from_node_selector(
        labels: Mapping[str, str],
        *,
        chips_per_host: int | None = None,
        generations: Iterable[Generation] = (),
    ) -> "Slice":
        """The slice that a pod's node selector, or a node's labels, name in GKE.

        Where there is a choice of hosts, `chips_per_host` makes it, or else the machine type's label.
        """
        refuse(
            Fault("required", "is required, as text", f"[{key}]")
            for key in (ACCELERATOR_LABEL, TOPOLOGY_LABEL)
            if not (isinstance(labels, Mapping) and isinstance(labels.get(key), str))
        )
        generation = _generation_labelled(labels[ACCELERATOR_LABEL], own_generations(generations))
        try:
            found = Slice(generation, labels[TOPOLOGY_LABEL], chips_per_host)
        except InvalidInputError as error:
            if error.path != "topology":
                raise
            raise InvalidInputError(attrs.evolve(error.faults[0], path=f"[{TOPOLOGY_LABEL}]")) from None
        if chips_per_host is None:
            found = next(
                (each for each in forms(found) if each.machine_type == labels.get(MACHINE_LABEL)), found
            )
        wanted = {**found.node_selector, MACHINE_LABEL: found.machine_type}
        refuse(
            Fault(
                "wrong-label", f"the nodes of a {found} have {value!r}, not {shown(labels[key])}", f"[{key}]"
            )
            for key, value in wanted.items()
            if value and labels.get(key, value) != value
        )
        return found

    @property
    def chips(self) -> int:
        """The product of the axes."""
        return math.prod(self.axes)

    @property
    def cores(self) -> int:
        """The TensorCores of all chips."""
        return self.chips * self.generation.cores_per_chip

    @property
    def hosts(self) -> int:
        """How many nodes it has, and so how many pods it takes."""
        return self.chips // self.chips_per_host

    @property
    def hbm_gib(self) -> int:
        """The high-bandwidth memory of all chips."""
        return self.chips * self.generation.hbm_gib_per_chip

    @property
    def accelerator_type(self) -> str:
        """Cloud TPU's name for it, which counts cores."""
        return f"{self.generation.type_prefix or self.generation.name}-{self.cores}"

    @property
    def gke_accelerator(self) -> str | None:
        """The value of GKE's accelerator label, if GKE offers it."""
        special = self.generation.single_host_accelerator if self.hosts == 1 else None
        return special or self.generation.gke_accelerator

    @property
    def machine_type(self) -> str | None:
        """The machine type of its hosts, if it has one."""
        special = self.generation.single_host_family if self.hosts == 1 else None
        family = special or self.generation.machine_family
        return family and f"{family}-{self.chips_per_host}t"

    @property
    def node_selector(self) -> Mapping[str, str]:
        """The labels that select its nodes; empty if GKE does not offer it."""
        label = self.gke_accelerator
        return FrozenMap({ACCELERATOR_LABEL: label, TOPOLOGY_LABEL: self.topology}) if label else EMPTY

    @property
    def chips_per_host_bounds(self) -> tuple[int, ...]:
        """The chips of one host along each of three axes."""
        return padded(self.axes) if self.hosts == 1 else catalog(self.generation).host

    @property
    def host_bounds(self) -> tuple[int, ...]:
        """The hosts along each of three axes."""
        return tuple(a // b for a, b in zip(padded(self.axes), self.chips_per_host_bounds, strict=True))

    @property
    def wraparound(self) -> tuple[bool, ...] | None:
        """Whether each axis closes into a ring, or None if that is not known."""
        rule = self.generation.wraparound
        if rule == "cubes":
            return (min(self.axes) >= CUBE,) * len(self.axes)
        return None if rule is None else tuple(rule == "axis-of-16" and axis == 16 for axis in self.axes)

    @property
    def node_env(self) -> Mapping[str, str]:
        """The variables that Google's TPU driver gives each container on the slice."""
        env = {
            "TPU_ACCELERATOR_TYPE": self.accelerator_type,
            "TPU_TOPOLOGY": self.topology,
            "TPU_SKIP_MDS_QUERY": "true",
        }
        if (self.gke_accelerator or "").endswith("slice"):
            flags = (*(self.wraparound or ()), False, False, False)[:3]
            wrap = ",".join(str(flag).lower() for flag in flags)
            env |= {**bounds_env(self), "TPU_TOPOLOGY_WRAP": wrap, "TPU_TOPOLOGY_ALT": "false"}
        if self.hosts == 1:
            env |= {"TPU_WORKER_ID": "0", "TPU_WORKER_HOSTNAMES": "localhost"}
        return FrozenMap(env)

    def gang(
        self,
        count: int = 1,
        *,
        requests: Mapping[str, QuantityLike] = EMPTY,
        level: str | None = NODE_POOL_LABEL,
    ) -> Gang:
        """One pod for each host of `count` slices, with the selectors and the toleration that GKE needs.

        Args:
            count: How many slices.
            requests: What else each pod asks for, such as CPU and memory.
            level: The node label whose value the hosts of one slice share. With None, or for a
                slice of one host, the gang makes no topology request.
        """
        refuse(check_count(count, "count", 1))
        if not self.gke_accelerator:
            raise InvalidInputError(Fault("not-on-gke", f"GKE has no {self.generation} nodes to select"))
        chips = ResourceMap({RESOURCE: self.chips_per_host})
        pod = PodShape(
            PodResources([Container(ResourceMap(requests) | chips, chips)]),
            node_selector=self.node_selector,
            tolerations=[Toleration(RESOURCE, "Exists", effect="NoSchedule")],
        )
        topology = None
        if level is not None and self.hosts > 1:
            several = TopologyRequest(slices=[SliceLayer(level, self.hosts)])
            topology = several if count > 1 else TopologyRequest(required=level)
        return Gang([TaskGroup("main", self.hosts * count, pod, topology=topology)])

    def __repr__(self) -> str:
        return f"Slice({self.generation.name!r}, {self.topology!r}, chips_per_host={self.chips_per_host})"

    def __str__(self) -> str:
        return f"{self.generation.name}-{self.topology}"


def forms(tpu: Slice) -> list[Slice]:
    """The slice with each size of host that it comes in."""
    return [Slice(tpu.generation, tpu.topology, n) for n in catalog(tpu.generation).host_sizes(tpu.axes)]


def bounds_env(tpu: Slice) -> dict[str, str]:
    """The variables that say how hosts and chips are laid out."""
    return {
        "TPU_HOST_BOUNDS": spell(tpu.host_bounds, ","),
        "TPU_CHIPS_PER_HOST_BOUNDS": spell(tpu.chips_per_host_bounds, ","),
    }


def _bad_name(name: object) -> InvalidInputError:
    cause = "is not a generation, '-', and a number of cores or a topology, such as v5p-128 or v6e-4x4"
    return InvalidInputError(Fault("bad-name", f"{shown(name)} {cause}"))


@functools.lru_cache(maxsize=4096)
def _parse(name: str, own: tuple[Generation, ...]) -> Slice:
    parts = _NAME.fullmatch(name)
    if parts is None:
        raise _bad_name(name)
    generation, size = find_generation(parts[1], own), parts[2].lower()
    return Slice(generation, size if "x" in size else spell(_shape_with(generation, int(size))))


def _shape_with(generation: Generation, cores: int) -> Axes:
    valid = catalog(generation)
    chips, rest = divmod(cores, generation.cores_per_chip)
    if not rest and chips in valid.defaults:
        return valid.defaults[chips]
    sizes = valid.sizes_around(cores / generation.cores_per_chip)
    nearest = (Slice(generation, spell(valid.defaults[size])) for size in sizes)
    names = tuple(f"{each.accelerator_type} ({each.topology})" for each in nearest)
    unit = f" ({generation.cores_per_chip} to a chip)" if generation.cores_per_chip > 1 else ""
    cause = f"no {generation} slice has {shown(cores)} cores{unit}"
    raise InvalidInputError(Fault("bad-size", cause, nearest=names))


def _generation_labelled(label: str, own: tuple[Generation, ...]) -> Generation:
    known = {
        name: each
        for each in (*GENERATIONS.values(), *own)
        for name in (each.gke_accelerator, each.single_host_accelerator)
        if name
    }
    if label not in known:
        cause = f"{shown(label)} is not the label of a known TPU{suggestion(label, known)}"
        raise InvalidInputError(Fault("unknown-generation", cause, f"[{ACCELERATOR_LABEL}]"))
    return known[label]


def list_slices(generation: Generation | str) -> tuple[Slice, ...]:
    """Every valid slice of a generation: in order of size, then the most compact and fewest hosts first."""
    valid = catalog(find_generation(generation))
    return tuple(
        Slice(valid.generation, spell(axes), size) for axes in valid.shapes for size in valid.host_sizes(axes)
    )


def smallest_slice(generation: Generation | str, *, chips: int = 1, hbm: QuantityLike = 0) -> Slice | None:
    """The smallest slice with at least so many chips and so much memory, or None if none is so large.

    >>> smallest_slice("v6e", hbm="300Gi")
    Slice('v6e', '4x4', chips_per_host=4)
    """
    valid = catalog(find_generation(generation))
    refuse(check_count(chips, "chips"))
    memory = Quantity.of(hbm).units
    if memory < 0:
        raise InvalidInputError(Fault("invalid", "is negative", "hbm"))
    if 0 < memory < 2**20:
        raise InvalidInputError(
            Fault("invalid", f"{hbm} is a number of bytes; give a unit, as in 800Gi", "hbm")
        )
    least = max(chips, -(-memory // (valid.generation.hbm_gib_per_chip * _GIB)))
    size = min((each for each in valid.defaults if each >= least), default=None)
    return None if size is None else Slice(valid.generation, spell(valid.defaults[size]))
