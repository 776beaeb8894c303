import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=60, **common)
settings.register_profile("thorough", derandomize=False, max_examples=3000, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def samples():
    """The folder of other people's published manifests, which the project does not carry."""
    folder = os.environ.get("ACCELSCHED_SAMPLES")
    if not folder:
        pytest.skip("ACCELSCHED_SAMPLES is not set")
    return Path(folder)
