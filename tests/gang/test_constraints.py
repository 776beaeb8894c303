import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.gang import LabelSelector, NodeTerm, Requirement, Taint, Toleration

keys, values = st.sampled_from("abc"), st.sampled_from(["", "x", "1", "7"])
labels = st.dictionaries(keys, values)


@given(labels, keys, st.lists(values, min_size=1))
def test_each_operator_has_its_opposite(labels, key, values):
    assert Requirement(key, "In", values).matches(labels) != Requirement(key, "NotIn", values).matches(labels)
    assert Requirement(key, "Exists").matches(labels) == (key in labels)
    assert Requirement(key, "DoesNotExist").matches(labels) == (key not in labels)


@given(labels, labels)
def test_match_labels_is_a_subset_test(wanted, present):
    assert LabelSelector(wanted).matches(present) == (wanted.items() <= present.items())


@pytest.mark.parametrize(
    ("value", "above", "below"),
    [("10", True, False), ("9", False, False), ("-1", False, True), ("x", False, False)],
)
def test_gt_and_lt_compare_integers(value, above, below):
    assert Requirement("a", "Gt", "9").matches({"a": value}) == above
    assert Requirement("a", "Lt", "9").matches({"a": value}) == below


def test_node_terms():
    assert not NodeTerm().matches({"a": "x"})
    by_name = NodeTerm(match_fields=[Requirement("metadata.name", "In", "node-1")])
    assert by_name.matches({}, "node-1")
    assert not by_name.matches({}, "node-2")


def test_a_selector_reports_every_fault():
    with pytest.raises(InvalidInputError) as caught:
        LabelSelector(
            {"a b": "x"}, [Requirement("a"), Requirement("a", "Exists", "x"), Requirement("a", "Gt", "1")]
        )
    assert [(fault.code, fault.path) for fault in caught.value.faults] == [
        ("invalid", "match_labels"),
        ("required", "match_expressions[0].values"),
        ("forbidden", "match_expressions[1].values"),
        ("invalid", "match_expressions[2].operator"),
    ]


@pytest.mark.parametrize(
    ("toleration", "covers"),
    [
        (Toleration(operator="Exists"), True),
        (Toleration("spot", "Exists"), True),
        (Toleration("spot", value="true"), True),
        (Toleration("spot"), False),
        (Toleration("gpu", "Exists"), False),
        (Toleration("spot", "Exists", effect="NoExecute"), False),
    ],
)
def test_tolerations(toleration, covers):
    assert toleration.tolerates(Taint("spot", "true")) == covers
