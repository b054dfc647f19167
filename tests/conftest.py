import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["made_results"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def measured():
    """The folder of outside data, which holds gotcha/, mstar/ and cphd/."""
    if "SARSPARSE_DATA" not in os.environ:
        pytest.skip("SARSPARSE_DATA is not set: see data/README.md")
    return Path(os.environ["SARSPARSE_DATA"])
