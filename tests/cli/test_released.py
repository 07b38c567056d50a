"""Runs that release 0.1.0 saved. The expected values are what it gave."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from abl_logic import Run
from tests.cli.released import data

pytest.importorskip("PIL", "13", reason="these runs hold what Pillow 13 makes of a resized image")


@pytest.fixture(autouse=True)
def released(cli):
    shutil.copytree(Path(data.__file__).parent, ".", dirs_exist_ok=True)
    Path("data.py").rename("tiny.py")
    data.write()


def test_it_predicts_as_it_did():
    found = [each.probability for each in Run("table").predict("table.csv")[:3]]
    assert found == pytest.approx([0.2783093, 0.3003793, 0.2962673], rel=1e-4)


@pytest.mark.parametrize(("run", "held_out"), [("table", [8, 13]), ("arrays", [1, 5, 9, 12, 22])])
def test_it_keeps_its_split_and_is_reported_and_explained(cli, run, held_out):
    assert Run(run).dataset.test.numbers.tolist() == held_out
    assert f" {held_out[0]}" in cli(f"explain {run} {held_out[0]}").stdout
    cli(f"report {run}")
    assert "train and test examples overlap" in Path(run, "report.html").read_text()


def test_it_resumes_on_its_own_data_only(cli):
    shutil.copytree("images", "other")
    for path in Path("other/0").iterdir():
        Image.new("L", (3, 2), 7).save(path)
    assert (
        "not what this run began with"
        in cli("train --resume --out unfinished --data other", fails=True).stderr
    )
    assert "step 2 of" not in cli("train --resume --out unfinished").stderr
    assert Run("unfinished").metrics["examples"] == {"train": 9, "val": 0, "test": 3}
    cli("report unfinished")


def test_a_new_run_predicts_on_the_scale_that_it_trained_on(cli):
    cli("train thirds.lp --data images --model tiny:linear --epochs 1 --out new")
    Image.fromarray(np.full((3, 2), 100, np.uint16)).save("dim.png")
    run = Run("new")
    assert (run.record.image_white, run.record.input_shape) == (4095, [1, 3, 2])
    (from_file,), (from_array,) = (
        run.predict([["dim.png"] * 2]),
        run.predict(np.full((1, 2, 3, 2), 100 / 4095)),
    )
    assert from_file.probability == pytest.approx(from_array.probability)
