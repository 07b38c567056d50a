import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def outside():
    """The folder of third-party data/ and cases/ that optional tests read."""
    folder = os.environ.get("ABL_LOGIC_TEST_FILES")
    if not folder:
        pytest.skip("set ABL_LOGIC_TEST_FILES to run the tests on outside data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of diagrams and downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABL_LOGIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
