"""What several comparisons share: a three-digit task that nothing was tuned to, and ways to call things."""

import json
import tempfile
from pathlib import Path

import numpy as np

import abl_logic
from benchmarks.harness import Peer

ABLKIT = Peer("ABLkit", "ablkit==1.0.0")
RULES = {
    "spread.lp": "concept(d, 0..{top}). inputs(3).\n"
    "result(M * (A + B + C)) :- d(0, A), d(1, B), d(2, C), M = #max {{ A; B; C }}.",
    "spread.pl": "concept(d, D) :- between(0, {top}, D). inputs(3).\n"
    "logic_forward([A, B, C], R) :- R is max(A, max(B, C)) * (A + B + C).",
}


def from_text(name, text, **options):
    Path(name).write_text(text)
    return abl_logic.load_kb(name, **options)


def spread(kb, labels):
    return max(labels) * sum(labels)


def tabulated(values=10):
    """The task on ABLkit's `GroundKB`, whose processes look the class up by its name."""
    from ablkit.reasoning import GroundKB

    global Tabulated

    class Tabulated(GroundKB):
        logic_forward = spread

    return Tabulated([*range(values)], [3])


def spread_kb(language="ASP", engine="compiled", values=10):
    """The largest of three digits times their sum."""
    if language == "Python":
        kb = type("Spread", (abl_logic.KBBase,), {"logic_forward": spread})(
            range(values), lengths=[3], engine=engine
        )
        kb.prepare()
        return kb
    name = "spread.lp" if language == "ASP" else "spread.pl"
    return from_text(name, RULES[name].format(top=values - 1), engine=engine)


def three_digits(examples):
    """Labels, their results, and the probabilities of a network that reads two digits in three right."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=(examples, 3))
    weights = np.exp(random.normal(size=(examples, 3, 10)) + 2 * np.eye(10)[labels])
    return labels, labels.max(1) * labels.sum(1), weights / weights.sum(2, keepdims=True)


def readable_digits(examples):
    """Inputs [examples, 3, 10] from which a linear layer can read the digits; their labels and results."""
    labels, results, probs = three_digits(examples)
    return (np.eye(10)[labels] + 0.2 * probs).astype(np.float32), labels, results


def clauses(variables):
    """A .sympy file: as many random clauses as variables, each over three that lie near each other."""
    random, lines = np.random.default_rng(0), [f"shape [{variables}]"]
    for start in range(variables):
        near = min(start, variables - 6) + random.choice(6, 3, replace=False)
        lines.append(f"Or({', '.join(random.choice([f'X{at}', f'Not(X{at})']) for at in near)})")
    return "\n".join(lines)


def command(*arguments):
    """`abl-logic ARGUMENTS`, in this process."""
    from abl_logic.cli import main

    main(list(map(str, arguments)), standalone_mode=False)


def train(*arguments):
    """The metrics of `abl-logic train ARGUMENTS`, with its folder."""
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
    command("train", *arguments, "--out", folder)
    return json.loads((folder / "metrics.json").read_text()) | {"folder": folder}


def ablkit_batch(probs, results, labels):
    """What its `Reasoner.batch_abduce` reads."""
    from ablkit.data.structures import ListData

    X = [[None] * len(each) for each in probs]
    return ListData(X=X, Y=list(results), pred_prob=list(probs), pred_pseudo_label=labels)


def ablkit_train(bridge, data, **options):
    # Given no validation data, it would test on the whole training set, which is not training time.
    bridge.train(data, val_data=[part[:2] for part in data], **options)
