"""BDD-OIA: learn 21 attributes of a street from the 4 actions that they allow, by rules with exceptions.

python examples/driving.py
python examples/driving.py --data bdd_oia

The folder holds the annotations gt_4a_21r_train.json and gt_4a_21r_test.json, gzipped or not, from which
features are simulated. For real features it holds train.npz and test.npz instead, each with the arrays
X [frames, features], pseudo_label [frames, 21] in the annotations' order, and Y [frames, 4].

The annotations are by Xu et al. (2020), as in TiezWan/Decision-Explanation-BDDOIA-LXMERT on GitHub. Each
action has an unknown that may overrule the rules; the constant exceptions=0 makes them strict.
"""

import argparse
import gzip
import json
import sys
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from sklearn.metrics import f1_score

from abl_logic import ABLModel, ListData, Recipe, load_kb, make_bridge, mlp
from abl_logic.diagnosis import find_shortcuts

ATTRIBUTES, ACTIONS = 21, 4


def frames(attributes, actions, features=None, seed=0):
    """Without real features, each attribute that holds adds a direction of its own to Gaussian noise."""
    attributes, actions = np.asarray(attributes, int), np.asarray(actions, int)
    if attributes.shape[1:] != (ATTRIBUTES,) or actions.ndim != 2 or actions.shape[1] < ACTIONS:
        raise ValueError(f"each frame needs {ATTRIBUTES} attributes and {ACTIONS} actions")
    if features is None:
        directions = np.random.default_rng(0).normal(0, 0.6, (ATTRIBUTES, 64))
        features = np.random.default_rng([1, seed]).normal(attributes @ directions)
    features = torch.tensor(features, dtype=torch.float32).flatten(1)
    # An example has one input. Some releases have a fifth action, which marks a confusing frame.
    return ListData(X=features[:, None], gt_pseudo_label=attributes[:, None], Y=actions[:, :ACTIONS])


def actions_of(kb, attributes):
    return np.array([kb.deduce([row]) for row in attributes])


def generate(kb, count, seed):
    """Random scenes. In one of five, the car may turn left whatever the rules say; likewise right."""
    random = np.random.default_rng([2, seed])
    attributes = (random.random((count, ATTRIBUTES)) < 0.15).astype(int)
    actions = actions_of(kb, attributes) | (random.random((count, ACTIONS)) < [0, 0, 0.2, 0.2])
    return frames(attributes, actions, seed=seed)


def read(folder, split, seed):
    if (folder / "train.npz").exists():
        with np.load(folder / f"{split}.npz") as arrays:
            return frames(arrays["pseudo_label"], arrays["Y"], arrays["X"])
    path = folder / f"gt_4a_21r_{split}.json"
    text = path.read_bytes() if path.exists() else gzip.decompress(path.with_suffix(".json.gz").read_bytes())
    records = json.loads(text).values()
    return frames([r["reason"] for r in records], [r["actions"][:ACTIONS] for r in records], seed=seed)


def learn(kb, data, epochs, seed, **supervision):
    """Train on the actions of `data`. Its attributes are read only if `supervision` says so."""
    torch.manual_seed(seed)
    recipe = Recipe.suited_to(len(data), 1, epochs)
    network = recipe.wrap(mlp(data.X.shape[2:], ATTRIBUTES), multi_label=True)
    make_bridge("posterior", ABLModel(network), kb).train(
        data, loops=epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None, **supervision
    )
    return network


def score(kb, attributes, test):
    true, right = test.gt_pseudo_label[:, 0], actions_of(kb, attributes) == test.Y
    return {
        "attributes": np.mean(attributes == true),
        "their F1": f1_score(true, attributes, average="micro"),
        "actions": right.mean(),
        "all four": right.all(1).mean(),
    }


def compare(train, test, labels, epochs, seed):
    """The test scores of each kind of supervision, and the knowledge base that has learned its exceptions."""
    strict, lenient = load_kb("driving", constants={"exceptions": 0}), load_kb("driving")
    few = train[np.random.default_rng(seed).permutation(len(train))[:labels]]
    networks = {  # Training changes a knowledge base's priors, so each run has its own.
        "actions alone": learn(load_kb("driving"), train, epochs, seed),
        "few labels alone": learn(strict, few, 12 * epochs, seed, use_supervised_data=True),
        "both, strict rules": learn(strict, train, epochs, seed, label_data=few),
        "both, with exceptions": learn(lenient, train, epochs, seed, label_data=few),
    }
    readings = {name: network.predict(X=test.X[:, 0]) for name, network in networks.items()}
    readings["the true attributes"] = test.gt_pseudo_label[:, 0]
    return {name: score(strict, attributes, test) for name, attributes in readings.items()}, lenient


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of annotations, or of features")
    parser.add_argument("--labels", type=int, default=200, help="the frames whose attributes are given")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    kb, folder = load_kb("driving"), options.data
    try:
        train = read(folder, "train", 0) if folder else generate(kb, 8000, 0)
        test = read(folder, "test", 1) if folder else generate(kb, 2000, 1)
    except (OSError, EOFError, ValueError, KeyError, BadZipFile) as error:
        sys.exit(f"{folder}: {type(error).__name__}: {error}; --help says what the folder should hold")
    features = "its own" if folder and (folder / "train.npz").exists() else "SIMULATED"
    print(f"Data: {folder or 'generated'}, with {features} features ({len(train):,} + {len(test):,} frames)")

    # This is what `abl-logic check driving` finds, and why the actions alone cannot teach the attributes.
    print(f"Reasoning shortcuts: {find_shortcuts(kb)}\nOn the test frames:")
    scores, kb = compare(train, test, options.labels, options.epochs, options.seed)
    for name, shares in scores.items():
        print(f"  {name:23}" + ", ".join(f"{measure} {share:6.1%}" for measure, share in shares.items()))
    print("Learned share of frames that allow an action whatever the rules say:")
    print("  " + ", ".join(f"{action} {prior['allowed']:.1%}" for action, prior in kb.priors.items()))


if __name__ == "__main__":
    main()
