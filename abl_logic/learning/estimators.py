"""Models that are not ours: scikit-learn's, and anything else with `fit` and `predict`."""

import inspect
from typing import Any

import numpy as np

from abl_logic.data.inputs import Picked
from abl_logic.data.rows import to_log_probs
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array

# A forest's zero, or a class that it has not met yet, is no proof that the label is impossible.
LEAST_PROBABILITY = 1e-9
_LEAST_WEIGHT = 1e-3


def predict_log_proba(estimator: Any, inputs: Picked, columns: int | None, *, yes_no: bool) -> np.ndarray:
    """Log-probabilities for all `columns` classes or attributes, whichever of them it was fitted on."""
    if columns is not None and _is_scikit(estimator) and not _is_fitted(estimator):
        probs = np.full((len(inputs), columns), 0.5 if yes_no else 1 / columns)
    elif not hasattr(estimator, "predict_proba"):
        labels = as_array(estimator.predict(X=_table(estimator, inputs)))
        probs = labels if yes_no else _spread(np.eye(labels.max() + 1)[labels], None, columns)
    else:
        probs = estimator.predict_proba(X=_table(estimator, inputs))
        classes = getattr(estimator, "classes_", None)
        if not yes_no:
            probs = _spread(as_array(probs), classes, columns)
        elif isinstance(probs, list) and classes is not None:  # scikit-learn gives one array an attribute
            probs = np.stack([_spread(p, c, 2)[:, 1] for p, c in zip(probs, classes, strict=True)], 1)
    return to_log_probs(as_array(probs), yes_no, least=LEAST_PROBABILITY)


def fit(estimator: Any, inputs: Picked, targets: np.ndarray, *, yes_no: bool) -> None:
    """Scikit-learn takes no soft labels: it gets a weighted row a class, or else the likeliest class."""
    if targets.dtype.kind != "f" or not _is_scikit(estimator):
        estimator.fit(X=_table(estimator, inputs), y=targets)
    elif yes_no or "sample_weight" not in inspect.signature(estimator.fit).parameters:
        estimator.fit(_table(estimator, inputs), (targets > 0.5).astype(int) if yes_no else targets.argmax(1))
    else:
        rows, classes = np.nonzero(targets >= _LEAST_WEIGHT * targets.max(1, keepdims=True))
        estimator.fit(_table(estimator, inputs.take(rows)), classes, sample_weight=targets[rows, classes])


def _is_scikit(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__")


def _is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError  # half a second to import, so only for those who use it
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _spread(probs: np.ndarray, classes: Any, columns: int | None) -> np.ndarray:
    """Move each column of `probs` to the index of its class."""
    classes = np.arange(probs.shape[1]) if classes is None else as_array(classes)
    if classes.dtype.kind not in "iub" or classes.min() < 0 or (columns and classes.max() >= columns):
        raise InputError(
            f"the model's classes must be indices into the concept's values, not {classes.tolist()}"
        )
    spread = np.zeros((len(probs), columns or int(classes.max()) + 1))
    spread[:, classes.astype(int)] = probs
    return spread


def _table(estimator: Any, inputs: Picked) -> Any:
    """The inputs as they were given; for scikit-learn, numbers become one row of features an input."""
    loaded = inputs.load()
    if not _is_scikit(estimator) or isinstance(loaded[0], str | dict):
        return loaded
    return as_array(loaded).reshape(len(inputs), -1)
