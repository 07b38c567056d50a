import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from abl_logic import ABLModel, BasicNN, InputError, ListData, MultiLabelABLModel, make_bridge
from tests.toy import Parrot, adding, linear, wrap


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), LinearSVC(), RandomForestClassifier(5, bootstrap=False)]
)
def test_a_model_fitted_on_some_classes_keeps_their_indices(estimator, tmp_path):
    model, data = ABLModel(estimator.fit([[-1], [1]], [0, 2])), ListData(X=[[[1], [-1]], [[1]]])
    assert [labels.tolist() for labels in model.predict(data)["label"]] == [[2, 0], [2]]
    bridge = make_bridge("abl", model, adding(4))
    assert bridge.test(([[[1], [-1]]], [[2, 0]], [2])) == {"symbol_accuracy": 1, "reasoning_accuracy": 1}
    # A class that it has never met is unlikely, not impossible.
    assert bridge.train(([[[1], [-1]]], None, [5]), loops=1)[0]["trained"] == 1

    pytest.importorskip("skops")
    model.save(save_path=tmp_path / "model")
    other = type(estimator)()
    ABLModel(other).load(load_path=tmp_path / "model")
    assert other.predict([[1], [-1]]).tolist() == estimator.predict([[1], [-1]]).tolist()


def test_scikit_learn_gets_soft_labels_as_weighted_rows():
    class Records(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            self.rows = list(zip(X.tolist(), y.tolist(), sample_weight.tolist(), strict=True))

    model = ABLModel(Records())
    model.train(ListData(X=[[[5], [7]]], abduced_soft_label=[[[0.25, 0.75], [0.0, 1.0]]]))
    assert model.base_model.rows == [([5], 0, 0.25), ([5], 1, 0.75), ([7], 1, 1)]


def test_a_multi_label_forest_predicts_vectors():
    forest = RandomForestClassifier(3, bootstrap=False).fit([[0], [1]], [[0, 1, 1], [1, 1, 0]])
    data = ListData(X=[[[1], [0]]], abduced_idx=[[[1, 1, 0], [0, 0, 0]]])
    MultiLabelABLModel(forest).predict(data)
    assert data.pred_idx[0].tolist() == [[1, 1, 0], [0, 1, 1]]
    np.testing.assert_allclose(data.pred_prob[0], data.pred_idx[0], atol=1e-6)
    assert MultiLabelABLModel(forest).valid(data) == pytest.approx(4 / 6)


def test_a_subclasss_own_probabilities_are_used():
    class Contrary(BasicNN):
        def predict_proba(self, data_loader=None, X=None):
            return super().predict_proba(data_loader, X)[:, ::-1]

    model = ABLModel(wrap(linear(2, [0, 1]), kind=Contrary))
    assert model.predict(ListData(X=[[[1.0, 0.0]]]))["label"][0].tolist() == [1]


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="fit and predict"):
        ABLModel(linear())
    with pytest.raises(InputError, match=r"indices.*'cat'"):
        ABLModel(LogisticRegression().fit([[0], [1]], ["cat", "dog"])).predict(ListData(X=[[[0]]]))
    with pytest.raises(InputError, match="Parrot needs state_dict"):
        ABLModel(Parrot()).save(tmp_path / "model")
