import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import advice, manifests, tpu
from accelsched.errors import InvalidInputError

IN_GKE = [each for name in tpu.GENERATIONS for each in tpu.list_slices(name) if each.gke_accelerator]


def assert_sound(found, kind, count):
    job = manifests.tpu_manifests(found, kind, count=count)
    queues = manifests.tpu_manifests(found, "kueue", count=count)
    (report,) = manifests.check_tpus(job)
    assert (report.outcome, report.findings) == ("ok", ()), found
    assert [(each.slice, each.count) for each in report.slices] == [(found, count)]
    assert advice.lint([*queues, *job], complete=True).findings == ()
    assert {each.outcome for each in advice.explain(manifests.read([*queues, *job]))} == {"admit"}


def test_what_is_written_for_every_slice_is_sound_and_admitted():
    for found, kind in zip(IN_GKE, itertools.cycle(["jobset", "lws"])):
        assert_sound(found, kind, 1)


@given(st.sampled_from(IN_GKE), st.sampled_from(["jobset", "lws"]), st.integers(1, 12))
def test_so_is_what_is_written_for_any_number_as_either_kind(found, kind, count):
    assert_sound(found, kind, count)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("v2-8", {}, "GKE has no v2"),
        ("v6e-4", {"count": 0}, "count"),
        ("v6e-16", {"name": "j" * 60}, "name: .*63"),
        ("v6e-4", {"name": "1st"}, "name: '1st'"),
    ],
)
def test_bad_input_is_refused(name, options, message):
    with pytest.raises(InvalidInputError, match=message):
        manifests.tpu_manifests(tpu.Slice.parse(name), "jobset", **options)
