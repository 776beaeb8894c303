import pickle
import re
import tracemalloc
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from accelsched.errors import InvalidInputError
from accelsched.resources import Quantity
from accelsched.strategies import quantities


@given(quantities())
def test_a_printed_quantity_parses_back_equal(quantity):
    assert Quantity.parse(str(quantity)) == quantity


@given(quantities(), quantities(), quantities())
def test_arithmetic_is_exact(a, b, c):
    assert a + b == b + a
    assert (a + b) + c == a + (b + c)
    assert a + b - b == a
    assert a * 3 == 3 * a == a + a + a
    assert (a < b) == (a + c < b + c) == (a.nanos < b.nanos)


@given(quantities())
def test_the_format_changes_neither_equality_nor_hash(quantity):
    assert {quantity} == {Quantity(quantity.nanos, "BinarySI"), Quantity(quantity.nanos, "DecimalSI")}


@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 2**63))
def test_amounts_round_trip(resource, amount):
    assert Quantity.from_amount(resource, amount).amount(resource) == amount


@given(st.from_regex(r"[-+]?[0-9]{1,6}(\.[0-9]{0,3})?(|u|m|k|M|G|T|Ki|Mi|Gi|Ti|e-?[0-6])", fullmatch=True))
def test_it_agrees_with_the_official_client(text):
    assert Fraction(Quantity.parse(text).nanos, 10**9) == Fraction(parse_quantity(text))


@given(st.text("0123456789+-.eEiKMmn _", max_size=8) | st.text(max_size=4))
def test_any_text_is_read_or_refused(text):
    try:
        quantity = Quantity.parse(text)
    except InvalidInputError:
        return
    assert text.isascii()
    assert not set(text) & set(" _\n")
    assert Quantity.parse(str(quantity)) == quantity


@pytest.mark.parametrize(
    "value",
    [
        *["", "Gi", ".", "-", "1K", "1GB", "1e", "1e3m", "1_0", "1 Gi", "1\n", "--1", ".-5", "1.2.3"],
        *["e3", "1e 3", "1e1_0", "1e+-3", "1e3e3", "1e3.0", "1Ee3", "1Ge3", "1e3E", "+.", "1.-5", "+ 1"],
        *["\N{SUPERSCRIPT TWO}", "\N{ARABIC-INDIC DIGIT ONE}", "1e101", "1e-999999999", "1" * 129],
        *[True, None, float("nan"), float("inf"), 1e300, b"1", ["1"], pytest.param(10**5000, id="huge")],
    ],
)
def test_what_is_not_a_quantity_is_refused(value):
    for read in (Quantity.of, Quantity.parse):
        with pytest.raises(InvalidInputError) as caught:
            read(value)
        assert caught.value.code == "invalid-quantity"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("4GB", "'4G' or '4Gi'"),
        ("4g", "'4G' or '4Gi'"),
        ("500 mb", "'500M' or '500Mi'"),
        ("1KB", "'1k' or '1Ki'"),
        ("1K", "'1k'"),
        ("4GiB", "'4Gi'"),
        ("2gi", "'2Gi'"),
        ("1.5 Gi", "'1.5Gi'"),
        ("500 m", "'500m'"),
        (" 1", "'1'"),
        ("1_000", "'1000'"),
        ("1,5", "'1.5'"),
        ("0,250", "'0.250'"),
        ("1,024Mi", "'1024Mi' or '1.024Mi'"),
        ("2 cores", "'2'"),
    ],
)
def test_a_plain_intent_gets_a_hint(text, hint):
    with pytest.raises(InvalidInputError) as caught:
        Quantity.parse(text)
    assert str(caught.value) == f"{text!r} is not a quantity: did you mean {hint}?"


@pytest.mark.parametrize("text", ["", "two", "Gi", "1e", "4Gx", "1.2.3", "50%"])
def test_an_unclear_intent_gets_the_grammar(text):
    with pytest.raises(InvalidInputError, match="write a number and at most one suffix"):
        Quantity.parse(text)


def test_a_long_text_is_told_the_limit():
    with pytest.raises(InvalidInputError, match="more than 128 characters"):
        Quantity.parse("1" * 10**6)


@given(st.from_regex(r"[-+]?[0-9][0-9_]{0,2}([.,][0-9]{0,3})? [kKmMgGeEnu]?[iI]?[bB]?", fullmatch=True))
def test_every_hint_is_a_quantity(text):
    with pytest.raises(InvalidInputError) as caught:
        Quantity.parse(text)
    for hint in re.findall("'(.*?)'", str(caught.value).partition("did you mean")[2]):
        assert isinstance(Quantity.parse(hint), Quantity)


def test_a_misplaced_mapping_is_not_echoed():
    with pytest.raises(InvalidInputError) as caught:
        Quantity.of({"token": "hunter2"})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("field", ["nanos", "format", "_nanos", "_format", "__class__", "other"])
def test_it_cannot_be_changed(field):
    with pytest.raises(AttributeError):
        setattr(Quantity.parse("1"), field, 2)
    with pytest.raises(AttributeError):
        delattr(Quantity.parse("1"), field)
    assert Quantity.parse("1") == Quantity(10**9)


def test_pickling_keeps_the_format():
    assert str(pickle.loads(pickle.dumps(Quantity.parse("1.5Gi")))) == "1536Mi"


def test_distinct_texts_do_not_pile_up():
    tracemalloc.start()
    try:
        for number in range(20_000):
            Quantity.parse(f"{number}Ki")
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 1_000_000


def test_a_quantity_converts_to_int_exactly_and_to_float():
    texts = ("8Gi", "1500m", "-1500m", "9007199254740993")
    assert [int(Quantity.parse(each)) for each in texts] == [2**33, 1, -1, 2**53 + 1]
    assert float(Quantity.parse("1500m")) == 1.5
