"""TPU slices and groups of workers."""

from hypothesis import strategies as st

from accelsched.errors import Fault, InvalidInputError
from accelsched.tpu import GENERATIONS, Generation, Slice, WorkerGroup, list_slices


def tpu_slices(*generations: Generation | str, max_hosts: int | None = None) -> st.SearchStrategy[Slice]:
    """Valid slices of the given generations, or of all. They shrink towards the smallest."""
    catalogs = [
        [each for each in list_slices(generation) if max_hosts is None or each.hosts <= max_hosts]
        for generation in generations or GENERATIONS
    ]
    if not any(catalogs):
        raise InvalidInputError(Fault("invalid", f"no slice has at most {max_hosts} hosts", "max_hosts"))
    return st.one_of([st.sampled_from(each) for each in catalogs if each])


@st.composite
def worker_groups(draw: st.DrawFn) -> WorkerGroup:
    """A leader and its workers, with or without sub-groups of any size that is allowed."""
    size = draw(st.integers(1, 25))
    parts = [each for each in range(1, size + 1) if size % each == 0 or (size - 1) % each == 0]
    part = draw(st.none() | st.sampled_from(parts))
    return WorkerGroup("serve-0", "serve", size, subgroup_size=part, leader_has_tpus=not draw(st.booleans()))
