"""Importing one package loads nothing above or beside it, and no optional dependency."""

import pkgutil
import subprocess
import sys

import pytest

import accelsched

DOMAINS = {"resources", "gang", "quota", "tpu", "partitions"}
MAY_LOAD = {
    "resources": set(),
    "gang": {"resources"},
    "quota": {"resources", "gang"},
    "tpu": {"resources", "gang"},
    "partitions": {"resources"},
    "manifests": DOMAINS,
    "advice": DOMAINS | {"manifests"},
    "strategies": DOMAINS | {"hypothesis"},
    "cli": set(),
}
OPTIONAL = {"yaml", "matplotlib", "hypothesis", "kubernetes"}
PACKAGES = [module.name for module in pkgutil.iter_modules(accelsched.__path__) if module.ispkg]


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_loads_only_what_lies_below_it(package):
    program = f"import sys, accelsched.{package}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name for name in MAY_LOAD if f"accelsched.{name}" in modules}
    assert ours | OPTIONAL.intersection(modules) <= MAY_LOAD[package] | {package}
    assert package in ours
