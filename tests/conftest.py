import gc
import importlib
import os
import pkgutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import accelsched

# Hypothesis draws on the constants of whichever of our modules are loaded. With all of them loaded from the
# start, a seeded test gets the same examples whatever ran before it.
for module in pkgutil.walk_packages(accelsched.__path__, "accelsched."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)

common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=60, **common)
settings.register_profile("thorough", derandomize=False, max_examples=3000, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    """Collect garbage less often. By default that takes a tenth of a run."""
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def samples():
    """The folder of other people's published manifests, which the project does not carry."""
    folder = os.environ.get("ACCELSCHED_SAMPLES")
    if not folder:
        pytest.skip("ACCELSCHED_SAMPLES is not set")
    return Path(folder)
