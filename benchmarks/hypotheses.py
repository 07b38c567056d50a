"""Hypotheses: how CLUTRR's relations compose, and decipherment's operation together with its symbols."""

import contextlib
import gzip
import io
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from abl_logic import learn_rules, load_kb
from benchmarks.harness import Row, comparison, data, once, sized

DECIPHERMENT = Path(__file__).parent.parent / "examples" / "decipherment.py"
# The entries for 0+0, 0+1 and 1+1, and the same with the two digits' names exchanged.
TABLES = {
    "add": [["(blank,0)", "(blank,1)", "(1,0)"], ["(0,1)", "(blank,0)", "(blank,1)"]],
    "xor": [["(blank,0)", "(blank,1)", "(blank,0)"], ["(blank,1)", "(blank,0)", "(blank,1)"]],
}


def stories(split):
    """Each one's chain as facts, and its answer."""
    with gzip.open(data(f"clutrr/{split}.jsonl.gz"), "rt", encoding="utf-8") as file:
        rows = [*map(json.loads, file)]
    facts = [[f"step({at}, {edge[1]})" for at, edge in enumerate(row["edges"])] for row in rows]
    return facts, np.array([row["target"] for row in rows])


def kinship_table(seed, wrong):
    (facts, results), random = stories("train"), np.random.default_rng(seed)
    for at in random.permutation(len(results))[: round(wrong * len(results))]:
        results[at] = random.choice(results[results != results[at]])
    return once(lambda: learn_rules(load_kb("kinship_rules"), results.tolist(), facts=facts, seed=seed))


@comparison
def kinship():
    """Learned on the stories of 2 and 3 hops, and tested on all, of 2 to 10."""
    (facts, results), seeds, true_program = stories("test"), range(sized(1, 10)), None
    hops, size = np.array([*map(len, facts)]), f"seeds: {len(seeds)}"
    for wrong in 0, 0.1:
        runs, task = [kinship_table(seed, wrong) for seed in seeds], f"CLUTRR, {wrong:.0%} wrong"
        programs = [learned.program for _, learned in runs]
        true_program = true_program or programs[0]
        answers = {
            program: learned.kb.query(0, [None] * len(facts), facts=facts).deduce(otherwise="")
            for program, learned in {learned.program: learned for _, learned in runs}.items()
        }
        right = np.array([answers[program] for program in programs]) == results
        yield Row(f"{task}: test stories right", size, right.mean(), "%")
        yield Row(f"{task}: worst seed", size, right.mean(1).min(), "%")
        yield Row(f"{task}: at 10 hops", size, right[:, hops == 10].mean(), "%")
        yield Row(
            f"{task}: the first run's rules", size, f"{programs.count(true_program)} of {len(seeds)}", ""
        )
        yield Row(f"{task}: slowest run", size, max(seconds for seconds, _ in runs))


def deciphered(operation, seed, wrong):
    """The example's seconds, whether it found the table, and the share of longer equations right."""
    arguments = ["", operation, "--data", str(data("mnist")), "--seed", str(seed), "--wrong", str(wrong)]
    with mock.patch.object(sys, "argv", arguments), contextlib.redirect_stdout(io.StringIO()):
        seconds, names = once(lambda: runpy.run_path(str(DECIPHERMENT)))
    rules = sorted(rule.text for rule in names["bridge"].learned.rules)
    return seconds, [rule.split(" = ")[1] for rule in rules] in TABLES[operation], names["right"]


def decipherment_rows(wrong):
    for operation in TABLES:
        runs = [deciphered(operation, seed, wrong) for seed in range(sized(1, 10))]
        seconds, found, right = zip(*runs, strict=True)
        task, size = f"{operation}, {wrong:.0%} wrong", f"seeds: {len(runs)}"
        yield Row(f"{task}: table recovered", size, f"{sum(found)} of {len(runs)}", "")
        yield Row(f"{task}: longer equations right", size, np.mean(right), "%")
        yield Row(f"{task}: worst seed", size, min(right), "%")
        yield Row(f"{task}: slowest run", size, max(seconds))


@comparison
def decipherment():
    """examples/decipherment.py on MNIST."""
    yield from decipherment_rows(0)


@comparison(slow=True)
def decipherment_with_wrong_marks():
    """The same, with a tenth of the training equations marked wrongly."""
    yield from decipherment_rows(0.1)
