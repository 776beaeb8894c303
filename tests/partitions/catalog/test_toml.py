import contextlib
import copy
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.partitions import Job, Limit, eligible, lint, read_catalog, suggest, write_catalog
from tests.conformance.partitions import EXAMPLE, catalog_of, greene, recorded_greene

TEXT = """format = 1
gpu_types = ["h100"]
default_route = ["gpu"]
default_memory = "2G"
groups = { lab = ["ann"] }
[limits]
usual = [{ gpus = "1-4", max_cpus_per_gpu = 12, max_memory = "200G" }, { gpus = [8] }]
[partitions.gpu]
gpu_type = "h100"
limits = "usual"
max_time = "12:00:00"
"""


def test_the_example_has_greenes_recorded_facts():
    assert greene().partitions == catalog_of(recorded_greene()).partitions


def test_a_shared_table_is_written_once():
    assert len(tomllib.loads(write_catalog(greene()))["limits"]) == 5


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "  # note\r\n"),
        TEXT.replace('"12:00:00"', "12:00:00"),
        TEXT.replace('"12:00:00"', "720"),
        TEXT.replace('"1-4"', "[1, 2, 3, 4]").replace("[8]", "8").replace("200G", "200gb"),
        tomllib.loads(TEXT) | {"default_time": None, "qos_routes": None, "other_gres": None},
    ],
)
def test_other_spellings(source):
    assert read_catalog(source) == read_catalog(TEXT)
    assert read_catalog(source).partitions[0].limits[0] == Limit(
        [1, 2, 3, 4], max_cpus_per_gpu=12, max_memory_mib=204800
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "", "format: is missing"),
        ("format = 1", "format = 2\nlater = 1", "reads format 1, not 2$"),
        ("max_time", "maxtime", r"partitions\[gpu\]: 'maxtime' is not a known key; did you mean 'max_time'"),
        ('"200G"', "200", r"limits\[usual\]\[0\].max_memory: 200 needs a unit"),
        ('"200G"', '"200Gi"', r"\[0\].max_memory: '200Gi' is not an amount of memory"),
        ('= "usual"', '= "usaul"', "did you mean 'usual'"),
        ("[8]", "[4]", r"\[1\].gpus: the count 4 is given more than once"),
        ("[8]", "[8], min_cpus = 9, max_cpus = 8", "the floor on CPUs is above the ceiling"),
        ("[8]", "129", "from 1 to 128"),
        ("partitions.gpu", "partitions.1g.10gb", "a name with a dot needs quotes"),
        ('["gpu"]', '["gpu", "gpu"]', "default_route: 'gpu' is given more than once"),
        ('["gpu"]', '"gpu,big"', "is not a list"),
        ('["ann"]', "[1001]", r"groups\[lab\]\[0\]: 1001 is not a name"),
        ("max_time", 'gpu_type = "l4"\nmax_time', "not valid TOML: .*line 11"),
        pytest.param("[8]", "[" * 5000, "nested too deeply", id="deep list"),
        pytest.param("max_time", "a." * 100_000 + "a", "nested too deeply", id="deep key"),
        pytest.param("[8]", "9" * 5000, "not valid TOML", id="long number"),
        pytest.param("[8]", " " * 2**23, "larger than the limit", id="long text"),
    ],
)
def test_a_fault_names_its_place_and_cause(old, new, message):
    with pytest.raises(InvalidInputError, match=message):
        read_catalog(TEXT.replace(old, new))


def places(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.times() | st.dates()
)
junk = st.recursive(
    scalars | st.sampled_from([10**400, "0-999", "unlimited", "0G"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3) | st.integers(), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=max(300, settings().max_examples))
@given(st.integers(0, 99), junk, st.booleans())
def test_a_mutated_catalog_is_refused_or_usable(place, value, delete):
    data = tomllib.loads(TEXT)
    found = list(places(data))
    parent, key = found[place % len(found)]
    if delete:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(value)
    catalog = None
    with contextlib.suppress(InvalidInputError):
        catalog = read_catalog(data)
    if catalog:
        assert read_catalog(write_catalog(catalog)) == catalog
        assert all(map(str, (*lint(catalog), *suggest(catalog, Job(gpus=3, cpus=99, memory_mib=1)))))


def test_the_manuals_catalog_is_read_as_described():
    page = (EXAMPLE.parents[2] / "docs/reference/slurm/catalog.md").read_text(encoding="utf-8")
    catalog = read_catalog(page.split("```toml\n")[1].split("```")[0])
    assert eligible(catalog, Job(gpus=3, cpus=36, memory_mib="360G")) == ("gpu",)
    assert [(each.code, each.path) for each in lint(catalog)] == [("unrouted", "partitions[vision]")]
