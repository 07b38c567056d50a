"""Zoo: a random forest learns seven kinds of animal from one labelled animal of each, and 30 rules.

python examples/zoo.py
python examples/zoo.py --data zoo.data

zoo.data is Richard Forsyth's Zoo set, from the UCI repository. Its sea snake fits no kind's rules, and is
skipped.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from abl_logic import ABLModel, ListData, load_kb, make_bridge

COLUMNS = "hair feathers eggs milk airborne aquatic predator toothed backbone breathes venomous fins"
COLUMNS = f"{COLUMNS} legs tail domestic catsize".split()
TYPICAL = {  # For generated animals: each kind's legs and usual traits.
    "mammal": (4, "hair milk toothed backbone breathes tail catsize"),
    "bird": (2, "feathers eggs airborne backbone breathes tail"),
    "reptile": (0, "eggs predator toothed backbone breathes tail"),
    "fish": (0, "eggs aquatic predator toothed backbone fins tail"),
    "amphibian": (4, "eggs aquatic predator toothed backbone breathes"),
    "insect": (6, "eggs airborne breathes"),
    "invertebrate": (8, "eggs aquatic predator"),
}


def facts_of(animal):
    values = dict(zip(COLUMNS, animal, strict=True))
    return [f"legs({values.pop('legs')})", *(f"trait({name})" for name, value in values.items() if value)]


def generate(kb, each=15):
    """Typical animals with a fifth of their traits flipped, as far as the rules allow."""
    random, animals, kinds = np.random.default_rng(0), [], []
    for column, kind in enumerate(kb.concepts["kind"]):
        legs, traits = TYPICAL[kind]
        while kinds.count(column) < each:
            animal = np.isin(COLUMNS, traits.split()) ^ (random.random(len(COLUMNS)) < 0.2).astype(int)
            animal[COLUMNS.index("legs")] = legs
            if kb.consistent([kind], facts=facts_of(animal)):
                animals.append(animal)
                kinds.append(column)
    return np.array(animals), np.array(kinds)


def read(path):
    """UCI's zoo.data. Its kinds count from 1, in the order of the knowledge base's columns."""
    rows = []
    for line, row in enumerate(csv.reader(path.read_text("utf-8-sig").splitlines()), start=1):
        numbers = [int(cell) for cell in row[1:] if cell.strip().isdecimal()]
        if len(numbers) == len(COLUMNS) + 1 and 1 <= numbers[-1] <= len(TYPICAL):
            rows.append(numbers)
        elif "".join(row).strip():
            raise ValueError(f"line {line} needs a name, 16 numbers and a kind from 1 to 7, with commas")
    if len({row[-1] for row in rows}) < len(TYPICAL):
        raise ValueError("each of the 7 kinds needs an animal")
    return np.array(rows)[:, :-1], np.array(rows)[:, -1] - 1


def split(kinds, seed):
    """Of each kind, one animal is labelled; 70% of the others are unlabelled, and 30% are for the test."""
    random, parts = np.random.default_rng(seed), []
    for kind in np.unique(kinds):
        members = random.permutation(np.flatnonzero(kinds == kind))
        parts.append(np.split(members, [1, 1 + int(0.7 * (len(members) - 1))]))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def learn(kb, animals, kinds, seed, method="abl", trees=100):
    """The test scores of a forest that has seen the labelled animals alone, and after abductive learning."""
    data = ListData(
        X=animals[:, None],  # An example has one input.
        gt_pseudo_label=[[kb.concepts["kind"][kind]] for kind in kinds],
        facts=[facts_of(animal) for animal in animals],
    )
    labelled, unlabelled, test = split(kinds, seed)
    forest = RandomForestClassifier(trees, random_state=seed).fit(animals[labelled], kinds[labelled])
    bridge = make_bridge(method, ABLModel(forest), kb)
    before = bridge.test(data[test], correct=True)
    # The true kinds of the unlabelled animals serve only to score: training never reads them.
    bridge.train(data[unlabelled], label_data=data[labelled], loops=3, eval_interval=None)
    return before, bridge.test(data[test], correct=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the file zoo.data of the UCI Zoo set")
    parser.add_argument("--splits", type=int, default=20, help="their seeds count from 0")
    options = parser.parse_args(arguments)
    kb = load_kb("zoo")
    try:
        animals, kinds = read(options.data) if options.data else generate(kb)
    except (OSError, ValueError) as error:
        sys.exit(f"{options.data}: {error}")
    print(f"Data: {options.data or 'generated'} ({len(animals)} animals)")

    runs = [learn(kb, animals, kinds, seed) for seed in range(options.splits)]
    print(f"Test accuracy over {options.splits} splits:")
    for name, scores in zip(["7 labels", "7 labels and rules"], zip(*runs, strict=True), strict=True):
        raw, corrected = np.array([[s["symbol_accuracy"], s["corrected_symbol_accuracy"]] for s in scores]).T
        print(f"  {name:20}{raw.mean():.1%} ± {raw.std():.1%}, corrected by the rules {corrected.mean():.1%}")


if __name__ == "__main__":
    main()
