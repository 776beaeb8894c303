"""Topologies as text and as axes, and the large ones that are built of cubes."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError

Axes: TypeAlias = tuple[int, ...]

CUBE = 4
"""The edge of a cube, in chips."""
MAX_AXIS = 256
MAX_TEXT = 256
"""The longest name or topology that is read."""

_TOPOLOGY = re.compile(r"0*[1-9][0-9]*(?:x0*[1-9][0-9]*){1,2}")


def parse_axes(topology: object, path: str = "topology") -> Axes:
    """The axes of a topology such as `4x4x8`."""
    if isinstance(topology, str) and len(topology) <= MAX_TEXT and _TOPOLOGY.fullmatch(topology):
        return tuple(map(int, topology.split("x")))
    cause = f"{shown(topology)} is not two or three positive whole numbers joined by 'x', such as 2x2x4"
    raise InvalidInputError(Fault("bad-topology", cause, path))


def spell(axes: Axes, separator: str = "x") -> str:
    """The inverse of `parse_axes`."""
    return separator.join(map(str, axes))


def padded(axes: Axes) -> Axes:
    """The same shape on three axes."""
    return (*axes, 1)[:3]


def cube_shapes(max_chips: int) -> Iterator[Axes]:
    """Every ascending shape of whole cubes, up to a size."""
    for a in range(CUBE, MAX_AXIS + 1, CUBE):
        for b in range(a, min(MAX_AXIS, max_chips // (a * a)) + 1, CUBE):
            for c in range(b, min(MAX_AXIS, max_chips // (a * b)) + 1, CUBE):
                yield a, b, c
