"""The command line."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.harness import Row, apart, comparison, fastest, once, peak_megabytes
from benchmarks.inputs import command, readable_digits, spread_kb, train
from benchmarks.sides import ROOT

ORDERED = "order(I, J, K), d(I, A), d(J, B), d(K, C)"


@comparison
def warm():
    """Each command at two sizes, in a process that has already started."""
    spread_kb()
    for examples in 2000, 20_000:
        size, (features, labels, results) = f"{examples:,} examples", readable_digits(examples)
        np.savez("data.npz", inputs=features, labels=labels, results=results)
        seconds, run = fastest(lambda: train("spread.lp", "--data", "data.npz", "--epochs", 1))
        yield Row("`train`", size, seconds)
        yield Row("`predict`", size, fastest(partial(command, "predict", run["folder"], "data.npz")).seconds)
        yield Row("`report`", size, fastest(partial(command, "report", run["folder"])).seconds)
    for digits in 5, 50:
        probs = np.random.default_rng(0).dirichlet(np.ones(10), 2 * digits)
        example = ["--probs", json.dumps(probs.tolist()), "--result", [0] + [7] * digits]
        for name, arguments in {"check": [], "abduce": example, "explain": example}.items():
            call = partial(command, name, "long_addition", "-c", f"digits={digits}", *arguments)
            yield Row(f"`{name}`", f"{digits} digits", fastest(call).seconds)


def vectors(features, results):
    rows = [
        ",".join([*(f'"{each}"' for each in example), str(result)])
        for example, result in zip(features, results, strict=True)
    ]
    Path("data.csv").write_text("\n".join(["input_0,input_1,input_2,result", *rows]))
    return "spread.lp", "data.csv"


def with_facts(features, results):
    """The facts say in which order the digits are read, which changes no result."""
    orders = np.random.default_rng(0).random((len(results), 3)).argsort().tolist()
    lines = [
        json.dumps({"inputs": inputs, "result": result, "facts": ["order({},{},{})".format(*order)]})
        for inputs, result, order in zip(features, results, orders, strict=True)
    ]
    Path("data.jsonl").write_text("\n".join(lines))
    rules = Path("spread.lp").read_text().replace("d(0, A), d(1, B), d(2, C)", ORDERED)
    Path("ordered.lp").write_text(f"#defined order/3. {rules}")
    return "ordered.lp", "data.jsonl"


@comparison
def files():
    """The commands on files of text, at two sizes."""
    spread_kb()
    for what, write in ("vectors in a table", vectors), ("JSON lines with facts", with_facts):
        for examples in 2000, 20_000:
            size, (features, _, results) = f"{examples:,} examples", readable_digits(examples)
            kb, file = write(features.astype(float).round(4).tolist(), results.tolist())
            seconds, run = fastest(lambda: train(kb, "--data", file, "--epochs", 1))
            yield Row(f"{what}: `train`", size, seconds)
            for verb, *arguments in [
                ("check", kb, "--data", file),
                ("predict", run["folder"], file),
                ("explain", run["folder"], 2),
                ("report", run["folder"]),
            ]:
                yield Row(f"`{verb}`", size, once(partial(command, verb, *arguments)).seconds)


@comparison(slow=True)
def sentences():
    """Text, read by MiniLM, which is downloaded on first use."""
    words = ["none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    random = np.random.default_rng(0)
    for examples in 50, 500:
        lines = [
            json.dumps({"texts": [f"Box {row} holds {words[at]}." for at in pair], "result": sum(pair)})
            for row, pair in enumerate(random.integers(10, size=(examples, 2)).tolist())
        ]
        Path("notes.jsonl").write_text("\n".join(lines))
        seconds, run = fastest(lambda: train("addition", "--data", "notes.jsonl", "--epochs", 1))
        yield Row("`train`", f"{examples} examples", seconds)
        predict = partial(command, "predict", run["folder"], "notes.jsonl")
        yield Row("`predict`", f"{examples} examples", once(predict).seconds)


@comparison
def startup():
    """Whole processes. A copy of the package stands for a new install: Numba has cached nothing in it."""
    for part in "abl_logic", "kb":
        shutil.copytree(ROOT / part, Path("new", part), ignore=shutil.ignore_patterns("__pycache__"))

    def seconds(arguments, **environment):
        line = [sys.executable, "-m", "abl_logic.cli", *arguments.split()]
        variables = os.environ | {"ABL_LOGIC_CACHE": "cache"} | environment
        return once(lambda: subprocess.run(line, cwd="new", env=variables, check=True)).seconds

    yield Row("`train addition`, the first time", "", seconds("train addition"))
    yield Row("the second time", "", seconds("train addition"))
    yield Row("`--help`", "", min(seconds("--help") for _ in range(3)))
    # A file in the place of every cache folder stops even root from writing there.
    for cache in [*Path("new").rglob("__pycache__"), Path("new/cache").resolve()]:
        shutil.rmtree(cache)
        cache.touch()
    yield Row("with no cache that can be written", "", seconds("train addition", XDG_CACHE_HOME=str(cache)))


def jpeg_files(folder, digits, pairs):
    """Each input has a file of its own: hard links to 1,797 colour pictures of 64 by 64."""
    for number, pixels in enumerate((digits.images * 15).astype(np.uint8)):
        Image.fromarray(pixels).resize((64, 64)).convert("RGB").save(folder / f"{number}.jpg")
    for (row, position), number in np.ndenumerate(pairs):
        (folder / f"{row}-{position}.jpg").hardlink_to(folder / f"{number}.jpg")
    rows = [f"{row}-0.jpg,{row}-1.jpg,{total}" for row, total in enumerate(digits.target[pairs].sum(1))]
    (folder / "sums.csv").write_text("\n".join(["input_0,input_1,result", *rows]))
    return folder / "sums.csv", "--stream"


def archive(folder, digits, pairs):
    inputs = (digits.images * 15).astype(np.uint8)[pairs]
    np.savez(folder / "sums.npz", inputs=inputs, results=digits.target[pairs].sum(1))
    return (folder / "sums.npz",)


def one_epoch(*source):
    return peak_megabytes(lambda: train("addition", "--epochs", 1, "--data", *source))[0]


@comparison(slow=True)
def scaling():
    """Time and memory of one epoch as the data grows tenfold."""
    digits = load_digits()
    for what, write, fewest in ("JPEG files, streamed", jpeg_files, 2500), ("an `.npz`", archive, 100_000):
        for examples in fewest, 10 * fewest:
            (folder := Path(str(examples)).resolve()).mkdir()
            pairs = np.random.default_rng(0).integers(len(digits.target), size=(examples, 2))
            seconds, megabytes = once(partial(apart, one_epoch, *write(folder, digits, pairs)))
            yield Row(f"{what}, the whole process", f"{examples:,} examples", seconds)
            yield Row("its memory", f"{examples:,} examples", megabytes, "MB")
