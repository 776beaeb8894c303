"""What Spark 4.0 asks of Kubernetes, worked out from its settings."""

import math
import re
from collections.abc import Mapping
from typing import Literal, TypeAlias

from accelsched._checks import MAX_COUNT, check_choice, check_qualified_name, shown
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources import Quantity

SizeUnit: TypeAlias = Literal["bytes", "mib"]

MAX_SIZE = 2**63 - 1
BLANKS = "".join(map(chr, range(0x21)))
"""What Java strips from the ends of a text."""

_UNITS = {"bytes": 1, "mib": 2**20}
_SUFFIXES = {"b": 1} | {p + b: 1024**power for power, p in enumerate("kmgtp", 1) for b in ("", "b")}
_SIZE = re.compile(r"([0-9]+)(\.[0-9]+)?([a-z]*)")


def parse_jvm_size(text: str, unit: SizeUnit = "bytes") -> int:
    """Read a size such as `512m` or `4g`. Every suffix is a power of 1024, and the result is rounded down.

    >>> parse_jvm_size("512m"), parse_jvm_size("4g", "mib"), parse_jvm_size("384", "mib")
    (536870912, 4096, 384)

    Args:
        text: A whole number and at most one suffix, in any letter case.
        unit: The unit of the result, and of a number with no suffix.

    Raises:
        InvalidInputError: With the code `malformed`, `fraction`, `bad-suffix` or `overflow`.
    """
    refuse(check_choice(unit, _UNITS, "unit"))
    if not isinstance(text, str):
        raise InvalidInputError(Fault("malformed", f"a JVM size is text, not {type(text).__name__}"))
    match = _SIZE.fullmatch(text.lower().strip(BLANKS))
    if match is None:
        raise _refusal(text, "malformed", "write a whole number and a suffix, such as 512m or 4g")
    digits, fraction, suffix = match.groups()
    if fraction:
        raise _refusal(text, "fraction", "it takes no fraction, so write 1536m for 1.5g")
    size = int(digits.lstrip("0")[:20] or 0)  # Twenty digits are too many already.
    if size <= MAX_SIZE and suffix:
        if suffix not in _SUFFIXES:
            raise _refusal(text, "bad-suffix", "the suffixes are b, k, m, g, t and p, so write 4g for 4Gi")
        size = size * _SUFFIXES[suffix] // _UNITS[unit]
    if size > MAX_SIZE:
        raise _refusal(text, "overflow", "it does not fit in 63 bits")
    return size


def _refusal(text: str, code: str, cause: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, f"{shown(text)} is not a JVM size: {cause}"))


DEPLOY_MODE = "spark.submit.deployMode"
INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation."
SHARED_FACTOR = "spark.kubernetes.memoryOverheadFactor"

_MIB = 2**20
_INTEGER = re.compile(r"[-+]?[0-9]{1,20}")
_DOUBLE = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[dDfF]?")


class SparkConf:
    """Spark's settings. A value that Spark would refuse is noted, and its default is used meanwhile.

    Attributes:
        faults: What has been refused so far. Each path is a setting's key.
    """

    def __init__(self, settings: Mapping[str, str], main_file: str) -> None:
        self.faults: list[Fault] = []
        self._settings = settings
        self._is_python = main_file.endswith(".py")
        self._is_jvm = not main_file.endswith((".py", ".R", ".r"))

    def under(self, prefix: str) -> dict[str, str]:
        """The settings whose keys start with `prefix`, by the rest of their keys."""
        return {key[len(prefix) :]: value for key, value in self._settings.items() if key.startswith(prefix)}

    def node_selector(self, role: str) -> dict[str, str]:
        """The application's selector and the role's, which wins."""
        shared = self.under("spark.kubernetes.node.selector.")
        return shared | self.under(f"spark.kubernetes.{role}.node.selector.")

    def requests(self, role: str) -> dict[str, Quantity]:
        """What Spark sets on its own container in a `driver` or `executor` pod."""
        return {"cpu": self._cpu(role), "memory": self._memory(role), **self._devices(role)}

    def cpu_text(self, role: str) -> str:
        """The CPU request as it was written."""
        cores = self._settings.get(f"spark.{role}.cores", "1")
        return self._settings.get(f"spark.kubernetes.{role}.request.cores", cores).strip(BLANKS)

    def executors(self) -> int:
        """How many executors the driver asks for at first."""
        code = "bad-executor-count"
        if not self._flag(f"{DYNAMIC}enabled", code):
            return self._integer(INSTANCES, 2, code, least=1)
        keys = (INSTANCES, f"{DYNAMIC}initialExecutors", f"{DYNAMIC}minExecutors")
        count = max(self._integer(key, 0, code) for key in keys)
        if count > self._integer(f"{DYNAMIC}maxExecutors", MAX_COUNT, code):
            self._refuse(f"{DYNAMIC}maxExecutors", code, f"is below the initial number of executors, {count}")
        return count

    def check_cluster_mode(self) -> None:
        """Note a fault if the driver would run where `spark-submit` does, and so be no pod."""
        if self._settings.get(DEPLOY_MODE, "cluster").strip(BLANKS) != "cluster":
            self._refuse(
                DEPLOY_MODE, "not-supported", "is not cluster, the mode in which the driver is a pod"
            )

    def _cpu(self, role: str) -> Quantity:
        cores = self._integer(f"spark.{role}.cores", 1, "bad-cpu", least=1)
        key = f"spark.kubernetes.{role}.request.cores"
        try:
            request = Quantity.of(self._settings.get(key, cores))
            if request.nanos >= 0:
                return request
        except InvalidInputError:
            pass
        self._refuse(key, "bad-cpu", "is not an amount of CPU, such as 2, 0.5 or 500m")
        return Quantity.of(cores)

    def _memory(self, role: str) -> Quantity:
        key = f"spark.{role}.memory"
        heap = self._mib(key, 1024)
        if self._settings.get(key, "").strip(BLANKS).isdigit():
            self._refuse(key, "bad-memory", "needs a unit, such as m or g")
        total = heap + self._overhead(role, heap)
        if role == "executor":
            python = self._mib("spark.executor.pyspark.memory", 0)
            total += self._off_heap() + (python if self._is_python else 0)
        if total * _MIB > MAX_SIZE:
            self.faults.append(Fault("bad-memory", "with its overhead, it does not fit in 63 bits", key))
            total = 0
        return Quantity.from_amount("memory", total * _MIB)

    def _overhead(self, role: str, heap: int) -> int:
        shared = self._factor(SHARED_FACTOR, 0.1 if self._is_jvm else 0.4, may_be_zero=True)
        factor = self._factor(f"spark.{role}.memoryOverheadFactor", shared, may_be_zero=False)
        least = self._mib(f"spark.{role}.minMemoryOverhead", 384)
        overhead = max(int(min(factor * heap, MAX_SIZE)), least)
        if role == "executor":  # Spark still honours this old name, on Kubernetes too.
            overhead = self._mib("spark.yarn.executor.memoryOverhead", overhead)
        return self._mib(f"spark.{role}.memoryOverhead", overhead)

    def _off_heap(self) -> int:
        flag, before = "spark.memory.offHeap.enabled", len(self.faults)
        size = self._mib("spark.memory.offHeap.size", 0, bare="bytes")
        if not self._flag(flag, "bad-off-heap"):
            return 0
        if not size and len(self.faults) == before:
            self._refuse(flag, "bad-off-heap", "needs a spark.memory.offHeap.size of at least 1m")
        return size

    def _devices(self, role: str) -> dict[str, Quantity]:
        prefix, devices = f"spark.{role}.resource.", {}
        given = self.under(prefix)
        for name, _, field in (key.partition(".") for key in given):
            key = f"{prefix}{name}.amount"
            if field != "amount" or not (amount := self._integer(key, 0, "bad-resource")):
                continue
            if vendor := given.get(f"{name}.vendor"):
                self.faults += check_qualified_name(f"{vendor}/{name}", f"{prefix}{name}.vendor")
                devices[f"{vendor}/{name}"] = Quantity.of(amount)
            else:
                self._refuse(key, "missing-vendor", "needs the matching .vendor setting, such as nvidia.com")
        return devices

    def _refuse(self, key: str, code: str, cause: str) -> None:
        self.faults.append(Fault(code, f"{shown(self._settings[key])} {cause}", key))

    def _mib(self, key: str, default: int, bare: SizeUnit = "mib") -> int:
        if key not in self._settings:
            return default
        try:
            return parse_jvm_size(self._settings[key], bare) // (_MIB if bare == "bytes" else 1)
        except InvalidInputError as error:
            self.faults.append(Fault("bad-memory", error.faults[0].message, key))
            return default

    def _integer(self, key: str, default: int, code: str, least: int = 0) -> int:
        if key not in self._settings:
            return default
        text = self._settings[key].strip(BLANKS)
        if _INTEGER.fullmatch(text) and least <= int(text) <= MAX_COUNT:
            return int(text)
        self._refuse(key, code, f"is not a whole number from {least} to {MAX_COUNT}")
        return default

    def _factor(self, key: str, default: float, *, may_be_zero: bool) -> float:
        if key not in self._settings:
            return default
        match = _DOUBLE.fullmatch(self._settings[key].strip(BLANKS))
        factor = float(match[1]) if match else math.nan
        if 0 < factor < math.inf or (may_be_zero and factor == 0):
            return factor
        self._refuse(key, "bad-factor", f"is not a number {'of 0 or more' if may_be_zero else 'above 0'}")
        return default

    def _flag(self, key: str, code: str) -> bool:
        text = self._settings.get(key, "false").strip(BLANKS).lower()
        if text not in ("true", "false"):
            self._refuse(key, code, "is neither true nor false")
        return text == "true"
