"""QuaNet beside QuaPy's QuaNet and EMQ: mean absolute error on shifted bags, and training time.

    python -m benchmarks.quantify --spambase spambase.data.gz --polarity FOLDER

Both sides get the same classifier, training set and test bags, and one thread. Time is process CPU time.
"""

import argparse
import gzip
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from abl_logic.quantify import APP, EMQ, QuaNet, ae
from benchmarks.common import ROOT, peer_python, print_table
from benchmarks.quantify_quapy import EmbeddingLogistic, save_task

EMBEDDING_SIZE = 20


def synthetic():
    return make_classification(n_samples=2000, n_features=20, weights=[0.7, 0.3], random_state=42)


def spambase(path):
    table = np.loadtxt(path, delimiter=",")
    return np.log1p(table[:, :-1]), table[:, -1].astype(int)


def polarity(folder):
    negative, positive = (
        gzip.decompress((folder / f"rt-polarity.{side}.gz").read_bytes())
        .decode("latin-1")
        .strip()
        .split("\n")
        for side in ("neg", "pos")
    )
    return np.array(negative + positive, dtype=object), np.repeat([0, 1], [len(negative), len(positive)])


def make_task(raw, y, seed):
    """A 70/30 split, features and a projection fitted on the training part, and 210 test bags of 100."""
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    features = TfidfVectorizer(min_df=2, sublinear_tf=True) if raw.dtype == object else StandardScaler()
    X = features.fit(raw[train]).transform(raw)
    svd = TruncatedSVD(EMBEDDING_SIZE, random_state=seed).fit(X[train])
    projection = svd.components_.T / np.sqrt(svd.explained_variance_)
    bags = test[APP(random_state=seed).indices(y[test])]
    return {"X": X, "y": y, "train": train, "bags": bags, "projection": projection, "seed": seed}


def run_quapy(name, task, options):
    python = peer_python("quapy")
    path = ROOT / ".peers" / "quapy" / f"{name}-{task['seed']}{'-full' * options.full}.npz"
    if not (options.reuse and path.with_suffix(".json").exists()):
        save_task(path, **task)
        quiet = {**os.environ, "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}
        command = [python, "-m", "benchmarks.quantify_quapy", path, *["--full"] * options.full]
        subprocess.run(command, check=True, cwd=ROOT, env=quiet)
    result = json.loads(path.with_suffix(".json").read_text())
    return np.array(result["estimates"]), result["seconds"]


def run_ours(quantifier, task):
    X, train = task["X"], task["train"]
    start = time.process_time()
    quantifier.fit(X[train], task["y"][train])
    seconds = time.process_time() - start
    return np.array([quantifier.predict(X[bag]) for bag in task["bags"]]), seconds


def compare(name, raw, y, options):
    errors, seconds = [], []
    for seed in options.seeds:
        task = make_task(raw, y, seed)
        classifier = EmbeddingLogistic(task["projection"])
        runs = [
            run_ours(QuaNet(classifier, random_state=seed), task),
            run_quapy(name, task, options),
            run_ours(EMQ(classifier), task),
            run_ours(EMQ(classifier, recalibrate=True, random_state=seed), task),
        ]
        true = np.eye(2)[y[task["bags"]]].mean(axis=1)
        errors.append([ae(true, estimates).mean() for estimates, _ in runs])
        seconds.append([spent for _, spent in runs[:2]])
    errors, (ours, theirs) = np.array(errors), np.mean(seconds, axis=0).tolist()
    cells = [f"{column.mean():.4f} ± {column.std():.4f}" for column in errors.T]
    return (
        name,
        *cells,
        f"{(errors[:, 0] <= errors[:, 1]).sum()} of {len(errors)}",
        ours,
        theirs,
        theirs / ours,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spambase", type=Path, help="UCI Spambase: spambase.data, or .data.gz")
    parser.add_argument("--polarity", type=Path, help="a folder with rt-polarity.neg.gz and .pos.gz")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--full", action="store_true", help="let QuaPy train for as long as its defaults say")
    parser.add_argument("--reuse", action="store_true", help="keep QuaPy's results from an earlier run")
    options = parser.parse_args()
    sets = {"synthetic": synthetic()}
    if options.spambase:
        sets["spambase"] = spambase(options.spambase)
    if options.polarity:
        sets["polarity"] = polarity(options.polarity)
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # as on QuaPy's side, torch's late imports are not training time
    methods = ["QuaNet", "QuaPy's QuaNet", "EMQ", "EMQ, recalibrated"]
    with threadpool_limits(1):
        print_table(
            ["Data", *methods, "Seeds won", "Fit, s", "QuaPy's fit, s", "Times as fast"],
            (compare(name, *data, options) for name, data in sets.items()),
        )


if __name__ == "__main__":
    main()
