import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.browser import browser  # noqa: F401 (a fixture)
from tests.support.runtime_harness import close_engines  # noqa: F401 (an autouse fixture)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["GOALIE_TRAINING_KEY"] = "k" * 32  # otherwise `train` writes a key to the home directory


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("../shared/data is absent")
    return directory


@pytest.fixture(scope="session")
def require():
    """`require(value, description)` returns `value`; if it is false, it skips, or fails in CI."""

    def require_value(value, description):
        if not value:
            stop_test = pytest.fail if os.environ.get("GOALIE_TEST_ALL") else pytest.skip
            stop_test(f"needs {description}")
        return value

    return require_value
