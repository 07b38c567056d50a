import io
import zipfile
from collections import deque
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.stats import randint
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn
from torch.optim import lr_scheduler as schedules

from abl_logic import ABLModel, BasicNN, InputError
from abl_logic.learning.estimator_storage import restore, state_of

pytest.importorskip("skops")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = np.random.default_rng(0).random((30, 4)), np.arange(30) % 3


class OwnRegression(LogisticRegression):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: MLPClassifier(4, max_iter=2, warm_start=True, random_state=0),
        KNeighborsClassifier,
        lambda: GradientBoostingClassifier(n_estimators=2, random_state=0),
        lambda: HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
        lambda: CalibratedClassifierCV(cv=2),
        lambda: GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, scoring="f1_macro"),
        lambda: RandomizedSearchCV(
            KNeighborsClassifier(), {"n_neighbors": randint(1, 4)}, n_iter=2, cv=2, random_state=0
        ),
        lambda: VotingClassifier([("only", LogisticRegression())], voting="soft"),
        lambda: make_pipeline(SelectKBest(k=2), FunctionTransformer(np.log1p), OwnRegression()),
    ],
)
def test_an_estimator_loads_and_goes_on_as_the_one_saved(tmp_path, make):
    saved, loaded = make().fit(X, Y), make()
    ABLModel(saved).save(tmp_path / "model")
    ABLModel(loaded).load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X), saved.predict_proba(X))
    assert np.array_equal(loaded.fit(X[::-1], Y).predict_proba(X), saved.fit(X[::-1], Y).predict_proba(X))


def test_an_unfitted_state_replaces_a_fitted_one():
    estimator = LogisticRegression().fit(X, Y)
    restore(estimator, state_of(LogisticRegression()))
    assert not hasattr(estimator, "coef_")


def test_an_estimator_that_would_not_load_is_not_saved(tmp_path):
    model = ABLModel(make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression()))
    with pytest.raises(InputError, match=r"Pipeline cannot be saved.*<lambda>"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "name", ["builtins.print", "sklearn.metrics._scorer.partial", "sklearn.datasets._base.get_data_home"]
)
def test_a_file_that_names_other_code_is_not_loaded(name):
    module, _, member = name.rpartition(".")
    content, edited = state_of(SelectKBest())["skops"].numpy().tobytes(), io.BytesIO()
    schema = zipfile.ZipFile(io.BytesIO(content)).read("schema.json").decode()
    before, _, after = schema.partition('"f_classif"')
    after = after.replace("sklearn.feature_selection._univariate_selection", module, 1)
    with zipfile.ZipFile(edited, "w") as archive:
        archive.writestr("schema.json", f'{before}"{member}"{after}')
    with pytest.raises(InputError, match=f"holds {name}, and loading"):
        restore(SelectKBest(), {"skops": torch.tensor(list(edited.getvalue()), dtype=torch.uint8)})


class Remembering(nn.Linear):
    extra = None

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


def network(schedule=lambda _: None, extra=None):
    torch.manual_seed(0)
    layer = Remembering(4, 3)
    layer.extra, optimizer = extra, torch.optim.Adam(layer.parameters(), np.float64(0.1))
    return BasicNN(layer, nn.CrossEntropyLoss(), optimizer, schedule(optimizer))


@pytest.mark.parametrize(
    "schedule",
    [
        lambda it: schedules.OneCycleLR(it, 0.1, 8),
        lambda it: schedules.LambdaLR(it, lambda step: 0.5**step),
        lambda it: schedules.CyclicLR(it, 0.01, 0.1, 2, cycle_momentum=False),
        lambda it: schedules.MultiStepLR(it, np.array([1, 3])),
        lambda it: schedules.SequentialLR(
            it, [schedules.LinearLR(it), schedules.CosineAnnealingLR(it, 4)], [3]
        ),
        lambda it: schedules.ReduceLROnPlateau(it, patience=1, threshold=0.5),
        lambda it: torch.optim.swa_utils.SWALR(it, 0.01),
    ],
)
def test_a_schedule_goes_on_where_it_was_saved(tmp_path, schedule):
    saved, loaded = network(schedule).fit(X=X, y=Y).fit(X=X, y=Y), network(schedule)
    saved.save(tmp_path / "network")
    loaded.load(tmp_path / "network")
    for each in saved, loaded:
        each.fit(X=X, y=Y).fit(X=X, y=Y).fit(X=X, y=Y)
    assert torch.equal(loaded.model.weight, saved.model.weight)


def test_extra_state_loads_as_it_was(tmp_path):
    saved = network(extra={"counts": np.arange(4, dtype=np.int16)[::-1], "seen": {1}})
    saved.save(tmp_path / "network")
    (loaded := network()).load(tmp_path / "network")
    assert repr(loaded.model.extra) == repr(saved.model.extra)


@pytest.mark.parametrize("extra", [Fraction(1, 3), deque([1]), lambda: 0])
def test_state_that_would_not_load_is_not_saved(tmp_path, extra):
    with pytest.raises(InputError, match=rf"\['_extra_state'\]\['odd'\]: it is a {type(extra).__name__}"):
        network(extra={"odd": extra}).save(tmp_path / "network")
    assert not (tmp_path / "network").exists()
