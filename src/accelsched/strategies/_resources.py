"""Quantities and what pods ask for, with the weighted choice that all the strategies use."""

from typing import TypeVar, get_args

from hypothesis import strategies as st

from accelsched.resources import Container, PodResources, Quantity, QuantityFormat, ResourceMap

T = TypeVar("T")

_NANOS = 10**9
_MOST = (2**63 - 1) * _NANOS
_STEPS = (_NANOS, 10**6, 2**20 * _NANOS, 2**30 * _NANOS, 10**21, 1)
_NAMES = ("cpu", "memory", "nvidia.com/gpu", "ephemeral-storage", "hugepages-2Mi")
_SIZES = [
    number + suffix
    for suffix in ("", "m", "Gi", "Mi", "G", "k", "u")
    for number in ("0", "1", "1.5", "250", "4097")
]


def quantities(*, allow_negative: bool = True) -> st.SearchStrategy[Quantity]:
    """Quantities in every format: round ones, and any up to 2**63 - 1, which is Kubernetes' own cap."""
    least = -1 if allow_negative else 0
    round_ones = st.builds(int.__mul__, st.integers(least * 10**6, 10**6), pick(*_STEPS))
    return st.builds(
        Quantity, round_ones | st.integers(least * _MOST, _MOST), pick(*get_args(QuantityFormat))
    )


def resource_maps() -> st.SearchStrategy[ResourceMap]:
    """Requests or limits, with zeros, fractions and mixed units, and few enough names to overlap."""
    return st.lists(st.tuples(pick(*_NAMES), pick(*_SIZES)), max_size=3).map(dict).map(ResourceMap)


def containers() -> st.SearchStrategy[Container]:
    """Containers and sidecars. As in a template that nobody has checked, a request may pass its limit."""
    return st.builds(Container, resource_maps(), resource_maps(), sidecar=st.booleans())


def pod_resources() -> st.SearchStrategy[PodResources]:
    """Pods with containers, init containers, overhead and pod-level amounts."""
    some, maps = st.lists(containers(), max_size=3), resource_maps()
    return st.builds(PodResources, some, some, overhead=maps, requests=maps, limits=maps)


def pick(*values: T) -> st.SearchStrategy[T]:
    """One of the values. Repeat a value to make it likelier, and put first the one to shrink towards."""
    return st.sampled_from(values)
