import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from abl_logic import InputError
from abl_logic.quantify import APP, CC, EMQ, QuaNet, ae

X, Y = make_blobs(1200, centers=[[0, 0], [0.3, 4]], random_state=0)


class HalfBlind(BaseEstimator):
    """Classifies by the weak feature, coarsely enough for ties, and embeds the strong one."""

    def __init__(self, embed=np.asarray):
        self.embed = embed

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X[:, :1], y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X[:, :1].round())

    def transform(self, X):
        return self.embed(X[:, 1:])


class Memoriser(GaussianNB):
    """Its embedding is the label of an item that it was fitted on, and says nothing of any other."""

    def fit(self, X, y):
        self.seen_ = dict(zip(X[:, 0], y, strict=True))
        return super().fit(X, y)

    def transform(self, X):
        return np.array([[self.seen_.get(x, -1)] for x in X[:, 0]])


def test_the_usual_call_beats_counting_under_shift():
    data = make_classification(n_samples=2000, n_features=20, weights=[0.7, 0.3], random_state=42)
    X_train, X_test, y_train, y_test = train_test_split(*data, test_size=0.3, random_state=42)
    quanet = QuaNet(estimator=LogisticRegression(), device="cpu", hidden_size=64, max_epoch=50, patience=5)
    quanet.fit(X_train, y_train)
    assert quanet.predict(X_test) == pytest.approx(np.bincount(y_test) / 600, abs=0.04)
    counter = CC(LogisticRegression()).fit(X_train, y_train)
    ours, counted = (ae(*q.evaluate(X_test, y_test, APP())).mean() for q in (quanet, counter))
    assert ours < 0.6 * counted


def test_the_network_learns_from_embeddings_what_posteriors_lack():
    quanet, emq = QuaNet(HalfBlind(), max_epoch=10, lr=0.01), EMQ(HalfBlind(), recalibrate=True)
    errors = [ae(*q.fit(X[:800], Y[:800]).evaluate(X[800:], Y[800:], APP())).mean() for q in (quanet, emq)]
    assert errors[0] < 0.05 < 0.15 < errors[1]
    assert np.array_equal(quanet.predict(X[800:]), quanet.predict(X[800:][::-1]))  # though posteriors tie


@pytest.mark.usefixtures("few_bags")
class TestBriefly:
    @staticmethod
    def estimate(estimator=None, **options):
        return QuaNet(estimator or HalfBlind(), **{"max_epoch": 3, **options}).fit(X, Y).predict(X[:50])

    @pytest.mark.parametrize(
        "option",
        [
            {"hidden_size": 32},
            {"n_hidden_layers": 2},
            {"lstm_hidden_size": 8},
            {"drop_p": 0},
            {"batch_size": 16},
            {"max_epoch": 1},
            {"lr": 0.01},
            {"val_split": 0.5},
            {"cv": 3},
            {"random_state": 1},
        ],
        ids=str,
    )
    def test_each_option_changes_the_estimate(self, option):
        assert not np.array_equal(self.estimate(**option), self.estimate())

    def test_patience_stops_training_and_the_best_epoch_is_kept(self):
        for patience in (1, 3):
            quanet = QuaNet(GaussianNB(), patience=patience, lr=0.03).fit(X, Y)
            best = int(np.argmin(quanet.validation_losses_)) + 1
            assert len(quanet.validation_losses_) == best + patience
        assert np.array_equal(quanet.predict(X[:50]), self.estimate(GaussianNB(), max_epoch=best, lr=0.03))

    def test_global_generators_are_neither_read_nor_moved(self):
        first = self.estimate()
        state = torch.manual_seed(1).get_state()
        assert np.array_equal(self.estimate(), first)
        assert torch.equal(torch.get_rng_state(), state)

    def test_the_network_never_sees_embeddings_of_the_embedders_own_items(self):
        class Constant(Memoriser):
            def transform(self, X):
                return np.full((len(X), 1), -1)

        leaky, blank = (QuaNet(model(), max_epoch=2).fit(X, Y) for model in (Memoriser, Constant))
        assert leaky.validation_losses_ == blank.validation_losses_

    @pytest.mark.parametrize("width", [3, 100])
    def test_sparse_embeddings_match_dense_ones(self, width):
        def embed(column):
            return np.sin(column * np.arange(1, width + 1))

        found = self.estimate(HalfBlind(lambda column: sparse.csr_array(embed(column))))
        assert found == pytest.approx(self.estimate(HalfBlind(embed)), abs=1e-4)

    def test_the_smallest_training_set(self):
        items = np.concatenate([np.flatnonzero(label == Y)[:4] for label in (0, 1)])
        assert QuaNet(HalfBlind(), max_epoch=1).fit(X[items], Y[items]).predict(X).sum() == pytest.approx(1)
        with pytest.raises(InputError, match="needs 4 items of each class, but class 0 has 3"):
            QuaNet(HalfBlind()).fit(X[items[1:]], Y[items[1:]])

    @pytest.mark.parametrize(
        ("option", "message"),
        [
            ({"device": "cuda:99"}, "device 'cuda:99'"),
            ({"device": "gpu"}, "device 'gpu'"),
            ({"drop_p": 1}, "drop_p"),
            ({"val_split": 30}, "val_split"),
            ({"max_epoch": 0}, "max_epoch"),
            ({"hidden_size": 6.5}, "hidden_size"),
            ({"lr": 1e37}, "lower lr"),
            ({"estimator": HalfBlind(lambda column: column * np.nan)}, "embeddings that hold NaN"),
        ],
    )
    def test_bad_options_are_named(self, option, message):
        with pytest.raises(InputError, match=message):
            self.estimate(**option)
