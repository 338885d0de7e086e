import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("weighup", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("weighup")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose outside resource is missing. In CI, where all are present, fail it."""
    return pytest.fail if os.environ.get("WEIGHUP_NO_SKIPS") else pytest.skip


@pytest.fixture(scope="session")
def shared_data(unavailable):
    """The folder of real tables and published answers, beside the checkout."""
    if not SHARED_DATA.is_dir():
        unavailable("the reference data in ../shared/data is missing")
    return SHARED_DATA
