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
    assert (broken["status"], broken["result_status"]) == ("inconsistent", "optimal")
    (first, second), *_ = Run("run").probs("new.csv")
    ways = first * second[::-1]
    assert broken["result"] == ["'=1+1", "'@b"][ways.argmax()]
    assert float(broken["result_probability"]) == pytest.approx(ways.max() / ways.sum(), rel=1e-3)
    assert (fine["status"], fine["result"], fine["label_1"]) == ("consistent", "'@b", "'@b")

    cli("predict run new.csv --correct --out found.csv")
    mended, unchanged = rows_of(Path("found.csv").read_text())
    assert (mended["status"], {mended["label_0"], mended["label_1"]}) == ("corrected", {"'=1+1", "'@b"})
    assert mended["result"] == mended["label_0"]
    assert unchanged == fine
    cli("train signs.lp --data found.csv --test-share 0 --epochs 1 --out again")
    assert Run("again").example(3).true_labels == ["@b", "@b"]


@pytest.mark.parametrize(("engine", "length"), [("compiled", 3), ("solver", 3), ("solver", 10)])
def test_the_result_is_the_likeliest_and_not_that_of_the_likeliest_labels(cli, engine, length):
    Path("kb.lp").write_text(
        f"concept(d, 0..2). inputs({length}). :- d(0, 0), d(1, 0). result(A + B) :- d(0, A), d(1, B)."
    )
    inputs = np.random.default_rng(0).normal(size=(12, length, 4))
    np.savez("data.npz", inputs=inputs, results=[2] * 12)
    cli(f"train kb.lp --data data.npz --epochs 1 --engine {engine} --method abl --out run")
    run, is_exact = Run("run"), length == 3
    found, corrected = run.predict(inputs), run.predict(inputs, correct=True)
    for probs, each, mended in zip(run.probs(inputs), found, corrected, strict=True):
        sums = np.convolve(*probs[:2]) * [0, 1, 1, 1, 1]
        share = sums[each.result] / sums.sum()
        assert each.result_status == ("optimal" if is_exact else "budget")
        assert each.labels == probs.argmax(1).tolist() and sum(mended.labels[:2]) == each.result
        assert (mended.status == "corrected") == (mended.labels != each.labels)
        if is_exact:
            assert each.result == sums.argmax() and each.result_probability == pytest.approx(share, rel=1e-5)
        else:
            assert 0 < each.result_probability < share
    assert not is_exact or any(each.result != sum(each.labels[:2]) for each in found)


def test_concepts_that_share_values_are_named_and_facts_are_kept(cli):
    Path("two.lp").write_text(
        """concept((tens; ones), 1..2). inputs(1). #external twice.
        result(10 * T + O) :- tens(0, T), ones(0, O), not twice.
        result(20 * T + 2 * O) :- tens(0, T), ones(0, O), twice."""
    )
    write_classes(Path("images"), ["21"], each=4)

    def table(label):
        rows = [f'images/21/{at}.png,42,twice,"{label}"' for at in range(4)]
        Path("two.csv").write_text("\n".join(["input_0,result,facts,label_0", *rows]))

    table("2,1")
    assert (
        "row 2: the label '2,1' does not say which" in cli("check two.lp --data two.csv", fails=True).stderr
    )
    table("tens=1, ones=2")
    assert "or the result in 4 of 4 training examples: row 2," in cli("check two.lp --data two.csv").stdout
    assert "true labels contradict" in cli("train two.lp --data two.csv --epochs 1").stderr
    table("tens=2, ones=1")
    assert "contradict" not in cli("train two.lp --data two.csv --epochs 20 --out run").stderr
    cli("predict run two.csv --out again.csv")
    first = rows_of(Path("again.csv").read_text())[0]
    assert (first["label_0"], first["result"], first["facts"]) == ("ones=1,tens=2", "42", "twice")
    assert "No mistakes found" in cli("check two.lp --data again.csv").stdout
    np.savez("one.npz", Input=np.asarray(Image.open("images/21/0.png"))[None, None], fact=["twice"])
    assert Run("run").predict("one.npz")[0].result == 42


def test_the_probability_leaves_out_attributes_that_are_not_shown(cli):
    Path("kb.lp").write_text(
        "attribute(a; b). inputs(1). shows(0, a). result(1) :- a(0). result(0) :- not a(0)."
    )
    inputs = np.random.default_rng(0).normal(size=(40, 1, 3))
    np.savez("data.npz", inputs=inputs, results=(inputs[:, 0, 0] > 0).astype(int))
    cli("train kb.lp --data data.npz --epochs 1 --out run")
    run = Run("run")
    true = run.example(0).probs[0, 0]
    assert run.predict(inputs[:1])[0].probability == pytest.approx(max(true, 1 - true), rel=1e-5)
