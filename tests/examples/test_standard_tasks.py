"""Each example, run as a user runs it but at a tiny size, must learn."""

import gzip
import json
import operator
import random
import re
import runpy
import shutil
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from abl_logic import load_kb

ROOT = Path(__file__).parents[2]
needs_prolog = pytest.mark.skipif(not shutil.which("swipl"), reason="SWI-Prolog is not installed")


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def percent(output, things):
    return float(re.search(rf"([\d.]+)% of {things}", output)[1])


@pytest.mark.parametrize("suffix", ["lp", pytest.param("pl", marks=needs_prolog)])
@pytest.mark.parametrize(("kb", "options"), [("addition", []), ("long_addition", ["--digits", 2])])
def test_addition(run, kb, suffix, options):
    output = run("addition", f"{kb}.{suffix}", *options, "--epochs", 6)
    assert "built-in" in output and percent(output, "digits") > 93 and percent(output, "sums") > 80


@pytest.mark.parametrize("task", ["equation", "sorted"])
def test_verification(run, task):
    assert percent(run("verification", task, "--epochs", 10), "digits") > 90


def test_formulas_on_generated_data(run):
    output = run("formulas", "--epochs", 0.8)
    assert "generated" in output and percent(output, "symbols") > 97 and percent(output, "values") > 85


def test_formulas_on_files(run, tmp_path):
    with pytest.raises(SystemExit, match=r"no expr_train\.json"):
        run("formulas", "--data", tmp_path)
    # The 8x8 digits 0 to 3, inverted, play the operators.
    digits = load_digits()
    few = digits.target < 4
    np.savez(
        tmp_path / "symbols.npz",
        images=(15 * np.concatenate([digits.images, 16 - digits.images[few]])).astype(np.uint8),
        labels=np.concatenate([digits.target, 10 + digits.target[few]]),
        classes=[*"0123456789", "plus", "minus", "dot", "slash"],
    )
    formulas = map("".join, product("123456789", "+-*/", "123456789"))
    text = json.dumps([{"expr": formula, "res": eval(formula)} for formula in formulas]).encode()
    (tmp_path / "expr_train.json.gz").write_bytes(gzip.compress(text))
    (tmp_path / "expr_test.json").write_bytes(text)
    assert percent(run("formulas", "--data", tmp_path, "--epochs", 10), "values") > 80


def test_decipherment(run):
    output = run("decipherment", "--longest", 11)
    # The rules treat 0 and 1 alike, so one naming is learned, and the other is reported as tied with it.
    for table in ["blank,0", "blank,1", "1,0"], ["0,1", "blank,0", "blank,1"]:
        assert all(
            f"plus({pair}) = ({entry})" in output
            for pair, entry in zip(["0,0", "0,1", "1,1"], table, strict=True)
        )
    assert "cannot tell" in output and percent(output, "equations") > 90


@pytest.mark.parametrize(("operation", "one_and_one"), [(operator.add, (1, 0)), (operator.xor, ("blank", 0))])
def test_the_rules_of_decipherment_agree_with_arithmetic(operation, one_and_one):
    kb = load_kb("decipherment.lp", constants={"longest": 11})
    table = {"plus(0,0)": ("blank", 0), "plus(0,1)": ("blank", 1), "plus(1,1)": one_and_one}
    draw = random.Random(0)
    numbers = ["".join(digits) for size in (1, 2, 3) for digits in product("01", repeat=size)]
    for a, b in product(numbers, numbers):
        right = f"{operation(int(a, 2), int(b, 2)):0{max(len(a), len(b))}b}"
        for c in right, draw.choice(numbers):
            symbols = [int(symbol) if symbol in "01" else symbol for symbol in f"{a}+{b}={c}"]
            if len(symbols) <= 11:
                assert kb.deduce(symbols, unknowns=table) is (c == right), symbols
    for malformed in [1, "=", 1, "+", 0], ["+", 1, 1, "=", 0], [1, "+", "=", 1, 0], [1, "+", 1, "=", "="]:
        assert not kb.consistent(malformed)


@pytest.mark.parametrize(
    ("files", "most"),
    [(["examples/addition.py"], 29), (["examples/decipherment.py", "kb/decipherment.lp"], 85)],
)
def test_they_are_as_short_as_the_manual_says(files, most):
    assert sum(len((ROOT / file).read_text().splitlines()) for file in files) <= most


def test_rules_from_modes(run):
    output = run("rules", "list_product", "--epochs", 1)
    assert "from(A, B * D) :- digit(A, B), next(A, C), from(C, D)." in output
    assert percent(output, "results") > 80
