import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from abl_logic import InputError, Run
from tests.samples import write_classes, write_table


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_every_form_of_input_gives_the_same_answer(cli, purses):
    cli("train coins.lp --data purses.csv --epochs 15 --out run")
    Path("coins.lp").unlink()
    rows = rows_of(cli("predict run purses.csv").stdout)
    for row, true in zip(rows, purses, strict=True):
        assert all(row[name] == str(value) for name, value in true.items() if "input" not in name)

    files = ["images/dime/0.png", "images/nickel/0.png"]
    line = json.loads(cli(f"predict run {' '.join(files)} --json").stdout)
    assert (line["labels"], line["result"], line["status"]) == (["dime", "nickel"], 15, "consistent")
    pixels = np.array([[np.asarray(Image.open(file)) for file in files]])
    np.savez("new.npz", inputs=pixels)
    run = Run("run")
    for inputs in [files], pixels, pixels / 255, "new.npz":
        assert run.predict(inputs)[0].probability == pytest.approx(line["probability"])

    Image.open(files[0]).resize((40, 40)).convert("RGB").save("large.jpg")
    assert run.predict([["large.jpg", files[1]]])[0].result == 15
    for inputs, message in [
        (files, "a list of inputs"),
        ([files[:1]], "takes 2 or 3"),
        (pixels[..., :5], "shape"),
        (pixels * 1.0, "floats from 0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            run.predict(inputs)
    assert "not overwritten" in cli("predict run new.npz --out purses.csv", fails=True).stderr

    example = run.example(2)
    assert (example.name, example.result) == ("row 2", purses[0]["result"])
    assert run.kb.abduce([example.probs], [example.result])[0].labels == [example.true_labels]


def test_correction_and_text_that_looks_like_a_formula(cli):
    write_classes(Path("signs"), ["=1+1", "@b"])
    Path("signs.lp").write_text(
        """concept(sign, ("=1+1"; "@b")). inputs(2). result(S) :- sign(0, S).
        #external differ. :- differ, sign(0, S), sign(1, S)."""
    )
    cli("train signs.lp --data signs --labeled-ratio 1 --epochs 10 --out run")
    same = {"input_0": "signs/@b/0.png", "input_1": "signs/@b/1.png"}
    write_table(Path("new.csv"), [same | {"facts": "differ"}, same])
    broken, fine = rows_of(cli("predict run new.csv").stdout)
    assert (broken["status"], broken["result"]) == ("inconsistent", "")
    assert (fine["status"], fine["result"], fine["label_1"]) == ("consistent", "'@b", "'@b")

    cli("predict run new.csv --correct --out found.csv")
    mended, unchanged = rows_of(Path("found.csv").read_text())
    assert (mended["status"], {mended["label_0"], mended["label_1"]}) == ("corrected", {"'=1+1", "'@b"})
    assert mended["result"] == mended["label_0"]
    assert unchanged == fine
    cli("train signs.lp --data found.csv --test-share 0 --epochs 1 --out again")
    assert Run("again").example(3).true_labels == ["@b", "@b"]
