import pytest

from accelsched.resources._quantity import is_in_bytes


@pytest.mark.parametrize(
    ("resource", "likely", "surely"),
    [
        ("memory", True, True),
        ("hugepages-2Mi", True, True),
        ("x.io/gpu-memory", True, False),
        ("cpu", False, False),
    ],
)
def test_which_resources_are_in_bytes(resource, likely, surely):
    assert (is_in_bytes(resource), is_in_bytes(resource, surely=True)) == (likely, surely)
