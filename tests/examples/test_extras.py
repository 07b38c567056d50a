import runpy
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("example", "package", "extra"),
    [("speech_abx", "polars", "abx"), ("concept_extraction", "matplotlib", "plot")],
)
def test_a_missing_extra_is_one_line_before_any_work(example, package, extra, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.setattr(sys, "argv", [example])
    with pytest.raises(
        SystemExit, match=rf'^This example needs {package}: pip install "abl_logic\[{extra}\]"$'
    ):
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{example}.py"), run_name="__main__")
    assert not capsys.readouterr().out
