"""QuaPy's side of benchmarks.quantify, run in its own environment: TASK.npz in, TASK.json out."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

# Unless asked for its defaults (100 and 10), QuaPy stops sooner. Its n_epochs=13 runs 12 epochs.
SOONER = {"n_epochs": 13, "patience": 4}


class EmbeddingLogistic(ClassifierMixin, BaseEstimator):
    """The classifier of both sides: logistic regression, with a fixed projection as its embedding."""

    def __init__(self, projection=None):
        self.projection = projection

    def fit(self, X, y):
        self.model_ = LogisticRegression(max_iter=1000).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def transform(self, X):
        return X @ self.projection


def save_task(path, X, **arrays):
    np.savez(path, **arrays, **({} if scipy.sparse.issparse(X) else {"X": X}))
    if scipy.sparse.issparse(X):
        scipy.sparse.save_npz(path.with_suffix(".sparse.npz"), X)


def run_task(path, full):
    import quapy
    import torch
    from quapy.method.meta import QuaNet

    task = np.load(path)
    X = task["X"] if "X" in task else scipy.sparse.load_npz(path.with_suffix(".sparse.npz"))
    train, bags = task["train"], task["bags"]
    torch.set_num_threads(1)
    torch.manual_seed(int(task["seed"]))
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports much of torch: not training time
    with tempfile.TemporaryDirectory() as folder, quapy.util.temp_seed(int(task["seed"])):
        quantifier = QuaNet(
            EmbeddingLogistic(task["projection"]),
            sample_size=bags.shape[1],
            checkpointdir=folder,
            device="cpu",
            **({} if full else SOONER),
        )
        start = time.process_time()
        quantifier.fit(X[train], task["y"][train])
        seconds = time.process_time() - start
        # It goes back to its best epoch only when patience ends the run.
        quantifier.quanet.load_state_dict(torch.load(quantifier.checkpoint))
    estimates = [quantifier.predict(X[bag]).tolist() for bag in bags]
    path.with_suffix(".json").write_text(json.dumps({"seconds": seconds, "estimates": estimates}))


if __name__ == "__main__":
    run_task(Path(sys.argv[1]), full="--full" in sys.argv)
