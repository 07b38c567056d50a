"""Rules learned from modes together with the digits, on NSIL's and Meta_Abd's tasks, by `abl-logic train`."""

import csv
import gzip
import math
from functools import cache

import numpy as np

from abl_logic import Run, load_kb
from benchmarks.harness import Row, comparison, data, empty_cache, once, sized
from benchmarks.inputs import train

LISTS = 3_000
RULES = {
    "sum": sum,
    "e9p": lambda digits: digits[1] + 9 * (digits[0] % 2),
    "list_sum": sum,
    "list_prod": math.prod,
}


@cache
def images(prefix):
    pixels = gzip.decompress(data(f"mnist/{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    return np.frombuffer(pixels, np.uint8).reshape(-1, 28, 28)


def examples(name):
    """Each one's images, by index, and the results."""
    with gzip.open(data(f"rule_tasks/{name}.csv.gz"), "rt") as file:
        _, *rows = csv.reader(file)
    return [[*map(int, " ".join(row[:-1]).split())] for row in rows], np.array([int(row[-1]) for row in rows])


def learn(task, seed, *options, wrong=0.0):
    """The seconds of the whole command, and the run. The share `wrong` of the results is made false."""
    is_list, random = task.startswith("list"), np.random.default_rng(seed)
    indices, results = (part[: LISTS if is_list else None] for part in examples(f"{task}_train"))
    for at in random.permutation(len(results))[: round(wrong * len(results))]:
        results[at] = random.choice(results[results != results[at]])
    lengths = [*map(len, indices)]
    inputs = images("train")[[row + [0] * (max(lengths) - len(row)) for row in indices]]
    np.savez("examples.npz", inputs=inputs, lengths=lengths, results=results)
    empty_cache()
    arguments = "list_rule" if is_list else "pair_rule", "--data", "examples.npz", "--test-share", 0, *options
    seconds, metrics = once(lambda: train(*arguments, "--seed", seed))
    return seconds, Run(metrics["folder"])


def is_exact(task, run):
    """Whether learned.lp is the true rule on every pair, and on lists up to a length that it has not seen."""
    random, lists = np.random.default_rng(0), [[a, b] for a in range(10) for b in range(10)]
    kb = run.kb
    if task.startswith("list"):
        kb = load_kb(run.folder.learned, constants={"longest": 7})
        lists += [random.integers(10, size=length).tolist() for length in (3, 4, 5, 7) * 50]
    return run.metrics["learned"]["verdict"] == "learned" and all(
        kb.deduce(digits) == RULES[task](digits) for digits in lists
    )


def misses(run, name):
    """Each test example's length, and how far off the learned rules are on the digits that are read."""
    indices, results = examples(name)
    network = run.model.networks["digit"]
    read = network.predict(X=images("t10k")[:, None].astype(np.float32) / 255)
    lengths = np.array([*map(len, indices)])
    kb = (
        load_kb(run.folder.learned, constants={"longest": lengths.max().item()}) if "list" in name else run.kb
    )
    return lengths, np.abs([kb.deduce(read[row].tolist()) for row in indices] - results)


def found(task, runs, what="the exact rule"):
    exact = sum(is_exact(task, run) for _, run in runs)
    yield Row(f"{task}: {what}", f"seeds: {len(runs)}", f"{exact} of {len(runs)}", "")


def list_errors(runs, how):
    short, long = ([misses(run, name) for _, run in runs] for name in ("list_sum_test", "list_sum_test_10"))
    for lengths, errors, published in [
        ("2 to 5", [each.mean() for _, each in short], 0.208),
        ("5", [each[sizes == 5].mean() for sizes, each in short], 0.208),
        ("10", [each.mean() for _, each in long], 0.550),
    ]:
        what = f"list_sum{how}: mean error at length {lengths}"
        yield Row(what, f"seeds: {len(runs)}", f"{np.mean(errors):.3f}", "", "NSIL", f"{published:.3f}")
    yield Row(f"list_sum{how}: slowest run", f"seeds: {len(runs)}", max(seconds for seconds, _ in runs))


@comparison
def pairs():
    """A sum, and the second digit plus 9 if the first is odd, both from kb/pair_rule.lp."""
    for task, published, their_seconds in ("sum", 0.9762, None), ("e9p", 0.9816, 475):
        runs = [learn(task, seed) for seed in range(sized(1, 10))]
        right, size = [(misses(run, f"{task}_test")[1] == 0).mean() for _, run in runs], f"seeds: {len(runs)}"
        yield from found(task, runs)
        yield Row(f"{task}: results right", size, np.mean(right), "%", "NSIL", published)
        yield Row(f"{task}: results right, worst seed", size, min(right), "%")
        slowest = max(seconds for seconds, _ in runs)
        yield Row(f"{task}: slowest run", size, slowest, "s", "NSIL" * bool(their_seconds), their_seconds)


@comparison
def lists():
    """The sum and the product of a list, both from kb/list_rule.lp, with the command's defaults."""
    for task in "list_sum", "list_prod":
        runs = [learn(task, seed) for seed in range(sized(1, 10))]
        yield from found(task, runs)
        if task == "list_sum":
            yield from list_errors(runs, "")


@comparison(slow=True)
def longer():
    """The sum of a list, trained for longer."""
    runs = [learn("list_sum", seed, "--epochs", 20) for seed in range(sized(1, 10))]
    yield from found("list_sum", runs)
    yield from list_errors(runs, ", 20 epochs")


@comparison(slow=True)
def wrong_results():
    """Each task with a tenth of its training results false, for one epoch."""
    for task in RULES:
        runs = [learn(task, seed, "--epochs", 1, wrong=0.1) for seed in range(sized(1, 10))]
        yield from found(task, runs, "the exact rule, with 10% of results wrong")
