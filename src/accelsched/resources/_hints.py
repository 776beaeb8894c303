"""What someone who mistyped a quantity probably meant."""

import re

_MISTYPED = r"([-+]?(?:[0-9][0-9_]*(?:[.,][0-9]*)?|\.[0-9]+))\s*([A-Za-z]*)"
_NO_UNIT = ("b", "byte", "bytes", "core", "cores", "cpu", "cpus", "vcpu", "vcpus", "gpu", "gpus")


def likely_spellings(text: str) -> list[str]:
    """The quantities that `text` may stand for; none if its intent is not plain.

    >>> likely_spellings("4GB"), likely_spellings("1K"), likely_spellings("lots")
    (['4G', '4Gi'], ['1k'], [])
    """
    match = re.fullmatch(_MISTYPED, text.strip())
    if match is None:
        return []
    return [number + suffix for number in _numbers(match[1]) for suffix in _suffixes(match[2])]


def _numbers(number: str) -> list[str]:
    whole, _, rest = number.replace("_", "").partition(",")
    if not rest:
        return [whole]
    may_be_thousands = len(rest) == 3 and whole.strip("+-0")
    return [whole + rest, f"{whole}.{rest}"] if may_be_thousands else [f"{whole}.{rest}"]


def _suffixes(unit: str) -> list[str]:
    if unit in ("", "n", "u", "m", "k", "M", "G", "T", "P", "E"):
        return [unit]
    if unit == "K":
        return ["k"]
    if unit.lower() in _NO_UNIT:
        return [""]
    prefix, rest = unit[0].upper(), unit[1:].lower()
    if prefix not in "KMGTPE" or unit == "e":  # A lone `e` is as likely an unfinished exponent.
        return []
    if rest in ("i", "ib"):
        return [f"{prefix}i"]
    # `4g` is 4Gi to Spark, and `4GB` is either to people.
    return [prefix.replace("K", "k"), f"{prefix}i"] if rest in ("", "b") else []
