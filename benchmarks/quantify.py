"""Prevalence estimation beside QuaPy. Both sides get the same classifier, training set and bags."""

import gzip

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from abl_logic import quantify
from benchmarks.harness import Peer, Row, comparison, data, fastest, once, race, sized
from benchmarks.inputs import spread_kb, three_digits

QUAPY = Peer("QuaPy", "quapy==0.2.3")
SOONER = {"n_epochs": 13, "patience": 4}  # Its defaults are 100 and 10. This runs 12 epochs at most.


class EmbeddingLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression, with a fixed projection as its embedding."""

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


def fit_and_estimate(kind, rows):
    """On two classes, and 50 bags of a tenth of the training set's size in which their shares vary."""
    random = np.random.default_rng(0)

    def draw(count, share):
        labels = (random.random(count) < share).astype(int)
        return random.normal(size=(count, 20)) + 0.4 * labels[:, None], labels

    train, bags = draw(rows, 0.3), [draw(rows // 10, share)[0] for share in np.linspace(0.1, 0.9, 50)]
    return lambda: np.mean([*map(kind(EmbeddingLogistic(np.eye(20))).fit(*train).predict, bags)], 0)


def ours(name, rows):
    return fit_and_estimate(getattr(quantify, name), rows)


def quapy(name, rows):
    from quapy.method import aggregative

    return fit_and_estimate(getattr(aggregative, "KDEyML" if name == "KDEy" else name), rows)


@comparison
def baselines():
    """Fitting each classical quantifier, and estimating 50 bags."""
    for name in "CC", "PCC", "ACC", "PACC", "EMQ", "DyS", "KDEy":
        for rows in sized([1000], [1000, 10_000]):
            yield from race(name, f"{rows:,} rows", ours, {QUAPY: quapy}, name, rows, atol=0.05)
    for count in 1000, 10_000:
        kb, results = spread_kb(), three_digits(count)[1]
        seconds = fastest(lambda: quantify.estimate_prevalence(kb, results)).seconds
        yield Row("`estimate_prevalence`", f"{count:,} results", seconds)


def data_sets():
    yield "synthetic", *make_classification(2000, 20, weights=[0.7, 0.3], random_state=42)
    table = np.loadtxt(data("uci_spambase/spambase.data.gz"), delimiter=",")
    yield "Spambase", np.log1p(table[:, :-1]), table[:, -1].astype(int)
    files = [
        gzip.decompress(data(f"rt_polarity/rt-polarity.{side}.gz").read_bytes()) for side in ("neg", "pos")
    ]
    negative, positive = (each.decode("latin-1").strip().split("\n") for each in files)
    yield "polarity", np.array(negative + positive, object), np.repeat([0, 1], [len(negative), len(positive)])


def our_quanet(classifier, train, bags, seed):
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of torch: not training time.
    seconds, fitted = once(lambda: quantify.QuaNet(classifier, random_state=seed).fit(*train))
    return seconds, [*map(fitted.predict, bags)]


def their_quanet(classifier, train, bags, seed):
    from quapy.method.meta import QuaNet

    torch.optim.Adam([torch.zeros(1)])
    torch.manual_seed(seed)
    np.random.seed(seed)
    quantifier = QuaNet(classifier, sample_size=100, device="cpu", **SOONER)
    seconds = once(lambda: quantifier.fit(*train)).seconds
    # It goes back to its best epoch only when patience ends the run.
    quantifier.quanet.load_state_dict(torch.load(quantifier.checkpoint))
    return seconds, [*map(quantifier.predict, bags)]


def one_split(raw, y, seed):
    """Features are fitted on 70% of the data. The rest makes 210 bags of 100."""
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    features = TfidfVectorizer(min_df=2, sublinear_tf=True) if raw.dtype == object else StandardScaler()
    X = features.fit(raw[train]).transform(raw)
    svd = TruncatedSVD(20, random_state=seed).fit(X[train])
    classifier = EmbeddingLogistic(svd.components_.T / np.sqrt(svd.explained_variance_))
    bags = test[quantify.APP(random_state=seed).indices(y[test])]
    task, true = (
        (classifier, (X[train], y[train]), [X[bag] for bag in bags], seed),
        np.eye(2)[y[bags]].mean(1),
    )
    seconds, emq = once(lambda: quantify.EMQ(classifier, recalibrate=True).fit(*task[1]))
    runs = our_quanet(*task), QUAPY.call(their_quanet, *task), (seconds, [*map(emq.predict, task[2])])
    return [(seconds, quantify.ae(true, np.array(estimates)).mean()) for seconds, estimates in runs]


@comparison(slow=True)
def quanet():
    """QuaNet's time to fit, and its mean absolute error."""
    for name, raw, y in data_sets():
        mine, theirs, emq = np.mean([one_split(raw, y, seed) for seed in range(sized(1, 5))], 0)
        yield Row("fitting", name, mine[0], "s", QUAPY.name, theirs[0])
        yield Row("mean absolute error", name, mine[1], "", QUAPY.name, theirs[1])
        yield Row("mean absolute error", name, mine[1], "", "our recalibrated EMQ", emq[1])
