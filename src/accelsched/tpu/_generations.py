"""The generations of TPU, and which topologies each comes in."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import attrs

from accelsched._checks import check_choice, check_count, check_label_value, shown, suggestion
from accelsched._frozen import FrozenMap, texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.tpu._axes import CUBE, MAX_AXIS, Axes, cube_shapes, padded, parse_axes, spell

_WORD = re.compile(r"[a-z0-9]{1,32}")


@attrs.frozen(cache_hash=True, repr=False)
class Generation:
    """A kind of TPU chip. Make one to describe hardware that `GENERATIONS` lacks.

    Attributes:
        name: Lower-case letters and digits, as are `type_prefix` and `aliases`.
        topologies: The shapes that are listed one by one, all with the same number of axes.
        max_chips: If not zero, every ascending shape of 4x4x4 cubes up to this size is valid too.
        type_prefix: What its accelerator types start with, if not the name.
        aliases: Other words that name it.
        host_topology: The chips of one host in a slice of several hosts.
        single_host_chips: The largest slice that comes as one host, if that has more chips.
        wraparound: Which axes wrap: all in a shape of `cubes`, each `axis-of-16`, `never`, or unknown.
        gke_accelerator: The value of GKE's accelerator label, if GKE offers it.
        machine_family: The machine type, without its count of chips.
        single_host_accelerator: The label of a one-host slice, if it differs.
        single_host_family: The machine family of a one-host slice, if it differs.
    """

    name: str
    topologies: tuple[str, ...] = attrs.field(converter=texts)
    hbm_gib_per_chip: int = attrs.field(kw_only=True)
    cores_per_chip: int = attrs.field(default=1, kw_only=True)
    max_chips: int = attrs.field(default=0, kw_only=True)
    type_prefix: str | None = attrs.field(default=None, kw_only=True)
    aliases: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    host_topology: str = attrs.field(default="2x2", kw_only=True)
    single_host_chips: int = attrs.field(default=0, kw_only=True)
    wraparound: Literal["cubes", "axis-of-16", "never"] | None = attrs.field(default=None, kw_only=True)
    gke_accelerator: str | None = attrs.field(default=None, kw_only=True)
    machine_family: str | None = attrs.field(default=None, kw_only=True)
    single_host_accelerator: str | None = attrs.field(default=None, kw_only=True)
    single_host_family: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(self._field_faults())
        refuse(self._shape_faults())

    def _field_faults(self) -> Iterator[Fault]:
        for word in words(self):
            if not (isinstance(word, str) and _WORD.fullmatch(word)):
                yield Fault("invalid", f"{shown(word)} is not 1 to 32 lower-case letters and digits", "name")
        for field in ("hbm_gib_per_chip", "cores_per_chip"):
            yield from check_count(getattr(self, field), field, 1)
        for field in ("max_chips", "single_host_chips"):
            yield from check_count(getattr(self, field), field)
        for field in ("gke_accelerator", "machine_family", "single_host_accelerator", "single_host_family"):
            yield from check_label_value(str(getattr(self, field) or ""), field)
        if self.wraparound is not None:
            yield from check_choice(self.wraparound, ("cubes", "axis-of-16", "never"), "wraparound")

    def _shape_faults(self) -> Iterator[Fault]:
        shapes = [parse_axes(each, f"topologies[{index}]") for index, each in enumerate(self.topologies)]
        shapes += [(CUBE,) * 3] * (self.max_chips >= CUBE**3)
        if 0 < self.max_chips < CUBE**3:
            yield Fault("invalid", f"is less than one cube, {CUBE**3} chips", "max_chips")
        if len(set(map(len, shapes))) != 1:
            yield Fault("invalid", "needs at least one shape, and all with as many axes", "topologies")
        host = parse_axes(self.host_topology, "host_topology")
        for axes in shapes:
            if math.prod(axes) > max(self.single_host_chips, math.prod(host)) and not _tiles(host, axes):
                yield Fault("invalid", f"hosts of {spell(host)} cannot make up {spell(axes)}", "topologies")

    def __repr__(self) -> str:
        return f"<Generation {self.name}>"

    def __str__(self) -> str:
        return self.name


def words(generation: Generation) -> tuple[str, ...]:
    """Every word that names a generation."""
    return generation.name, generation.type_prefix or generation.name, *generation.aliases


def _tiles(host: Axes, axes: Axes) -> bool:
    return all(whole % part == 0 for whole, part in zip(padded(axes), padded(host), strict=True))


class Catalog:
    """A generation's valid shapes.

    Attributes:
        shapes: All of them, in order of size and then the most compact first.
        defaults: The shape that each number of chips stands for.
    """

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.host = padded(parse_axes(generation.host_topology))
        valid = {*map(parse_axes, generation.topologies), *cube_shapes(generation.max_chips)}
        self.shapes = dict.fromkeys(sorted(valid, key=lambda axes: (math.prod(axes), sum(axes), axes[::-1])))
        self.defaults = {math.prod(axes): axes for axes in reversed(self.shapes)}

    def host_sizes(self, axes: Axes) -> tuple[int, ...]:
        """The chips a host with which a shape comes, the usual number first."""
        chips, usual = math.prod(axes), math.prod(self.host)
        if chips <= usual:
            return (chips,)
        whole = (chips,) if chips <= self.generation.single_host_chips else ()
        return (*whole, usual) if _tiles(self.host, axes) else whole

    def shape_fault(self, axes: Axes) -> Fault:
        """Why a shape is not among the valid ones, and which are nearest."""
        code, cause = self._cause(axes)
        message = f"{shown(spell(axes))} is not a {self.generation} topology: {cause}"
        return Fault(code, message, "topology", nearest=tuple(map(spell, self._nearest(axes))))

    def _cause(self, axes: Axes) -> tuple[str, str]:
        dimensions, most = len(next(iter(self.shapes))), self.generation.max_chips
        if len(axes) != dimensions:
            return "wrong-dimensions", f"it needs {dimensions} axes"
        if not most:
            return "unsupported-topology", "it is not among those offered"
        if any(axis % CUBE for axis in axes):
            return "unsupported-topology", f"but for a few small shapes, each axis is a multiple of {CUBE}"
        if list(axes) != sorted(axes):
            return "axis-order", "the axes must be in ascending order"
        return "too-large", f"the limits are {most} chips, and {MAX_AXIS} on an axis"

    def _nearest(self, axes: Axes) -> list[Axes]:
        """The shapes most like this one among those of its size, the next size down and the next up."""
        chips, wanted = math.prod(axes), sorted(padded(axes))

        def distance(shape: Axes) -> int:
            return sum(abs(a - b) for a, b in zip(sorted(padded(shape)), wanted, strict=True))

        sizes = [chips] if chips in self.defaults else self.sizes_around(chips)
        return [min((each for each in self.shapes if math.prod(each) == n), key=distance) for n in sizes]

    def sizes_around(self, chips: float) -> list[int]:
        """The valid numbers of chips just below and just above this one."""
        sizes = sorted(self.defaults)
        return [n for n in sizes if n < chips][-1:] + [n for n in sizes if n > chips][:1]


catalog = functools.lru_cache(maxsize=64)(Catalog)

_FLAT = ("1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
_SMALL = ("2x2x1", "2x2x2", "2x2x4", "2x4x4")
_BUILT_IN = (
    Generation("v2", ("2x2", "4x4", "8x8", "8x16", "16x16"), hbm_gib_per_chip=16, cores_per_chip=2),
    Generation(
        "v3",
        ("2x2", "4x4", "4x8", "8x8", "8x16", "16x16", "16x32", "32x32"),
        hbm_gib_per_chip=32,
        cores_per_chip=2,
        gke_accelerator="tpu-v3-slice",
        machine_family="ct3p-hightpu",
        single_host_accelerator="tpu-v3-device",
        single_host_family="ct3-hightpu",
    ),
    Generation(
        "v4",
        _SMALL,
        hbm_gib_per_chip=32,
        cores_per_chip=2,
        max_chips=3072,
        wraparound="cubes",
        gke_accelerator="tpu-v4-podslice",
        machine_family="ct4p-hightpu",
    ),
    Generation(
        "v5e",
        _FLAT,
        hbm_gib_per_chip=16,
        type_prefix="v5litepod",
        single_host_chips=8,
        wraparound="axis-of-16",
        gke_accelerator="tpu-v5-lite-podslice",
        machine_family="ct5lp-hightpu",
    ),
    Generation(
        "v5p",
        _SMALL,
        hbm_gib_per_chip=95,
        cores_per_chip=2,
        max_chips=6144,
        wraparound="cubes",
        gke_accelerator="tpu-v5p-slice",
        machine_family="ct5p-hightpu",
    ),
    Generation(
        "v6e",
        _FLAT,
        hbm_gib_per_chip=32,
        single_host_chips=8,
        wraparound="axis-of-16",
        gke_accelerator="tpu-v6e-slice",
        machine_family="ct6e-standard",
    ),
    Generation(
        "tpu7",
        ("1x1x1", *_SMALL),
        hbm_gib_per_chip=192,
        cores_per_chip=2,
        max_chips=256,
        gke_accelerator="tpu7",
        machine_family="tpu7-standard",
    ),
    Generation(
        "tpu7x",
        ("1x1x1", *_SMALL),
        hbm_gib_per_chip=192,
        cores_per_chip=2,
        max_chips=9216,
        aliases=("v7x", "7x"),
        wraparound="cubes",
        gke_accelerator="tpu7x",
        machine_family="tpu7x-standard",
    ),
)

GENERATIONS: Mapping[str, Generation] = FrozenMap((each.name, each) for each in _BUILT_IN)
"""The built-in generations by name, oldest first."""

_BY_WORD = {word: each for each in _BUILT_IN for word in words(each)}


def own_generations(generations: Iterable[Generation]) -> tuple[Generation, ...]:
    """Freeze and check a caller's generations."""
    own = tuple(generations) if isinstance(generations, Iterable) else (generations,)
    if not all(isinstance(each, Generation) for each in own):
        raise InvalidInputError(Fault("wrong-type", "must be a list of Generation values", "generations"))
    return own


def find_generation(generation: Generation | str, own: tuple[Generation, ...] = ()) -> Generation:
    """The generation that a word names. The caller's own go first."""
    if isinstance(generation, Generation):
        return generation
    word = generation.lower() if isinstance(generation, str) else ""
    known = _BY_WORD | {name: each for each in own for name in words(each)} if own else _BY_WORD
    if word not in known:
        names = ", ".join(dict.fromkeys(each.name for each in known.values()))
        cause = f"{shown(generation)} is not one of {names}{suggestion(word, known)}"
        raise InvalidInputError(Fault("unknown-generation", cause, "generation"))
    return known[word]
