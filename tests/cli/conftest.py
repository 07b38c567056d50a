import shlex

import pytest
from click.testing import CliRunner

from abl_logic.cli import main
from tests.samples import COINS, write_purses


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `abl-logic LINE` in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, fails=False):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke


@pytest.fixture
def purses(cli, tmp_path):
    """The rows of purses.csv, which lies in the current folder with its images and coins.lp."""
    (tmp_path / "coins.lp").write_text(COINS)
    return write_purses(tmp_path)
