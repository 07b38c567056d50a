"""A scikit-learn model as state that loads without running code, by skops."""

import copy
import importlib
from contextlib import suppress
from typing import Any

import torch

from abl_logic.errors import InputError, SetupError

# Beyond the estimators that skops trusts: the parts of fitted ones. None of these reaches files or programs.
_PACKAGES_OF_CLASSES = (
    *("_loss", "calibration", "cluster", "ensemble", "gaussian_process", "metrics", "model_selection"),
    *("multiclass", "neighbors", "neural_network", "tree", "utils._bunch", "utils._metadata_requests"),
)
_PACKAGES_OF_FUNCTIONS = ("cluster._kmeans", "feature_selection", "metrics")
_OTHERS = (
    *("numpy.dtype", "numpy.mean", "scipy.interpolate._bsplines.BSpline"),
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
)
# SciPy's distributions cannot be saved. They only say what to search, and the model that loads has its own.
_NOT_SAVED = "param_distributions"


def state_of(estimator: Any) -> dict[str, Any]:
    """The state for `restore`. What that would not load is refused here, while the model still exists."""
    name = type(estimator).__name__
    if not hasattr(estimator, "__sklearn_tags__"):
        raise InputError(f"to be saved, {name} needs state_dict and load_state_dict")
    saved = copy.copy(estimator)
    vars(saved).pop(_NOT_SAVED, None)
    try:
        content = _skops().dumps(saved)
        _loaded(content, estimator)
    except SetupError:
        raise
    except Exception as error:  # skops passes on whatever an object's own methods raise.
        raise InputError(f"this {name} cannot be saved, as it would not load: {error}") from error
    return {"skops": torch.frombuffer(bytearray(content), dtype=torch.uint8)}


def restore(estimator: Any, state: dict[str, Any]) -> None:
    if "skops" not in state:
        raise InputError(f"the saved model is not one of scikit-learn, as {type(estimator).__name__} is")
    restored = _loaded(state["skops"].numpy().tobytes(), estimator)
    if type(restored) is not type(estimator):
        raise InputError(f"the saved model is a {type(restored).__name__}, not a {type(estimator).__name__}")
    kept = {name: value for name, value in vars(estimator).items() if name == _NOT_SAVED}
    estimator.__dict__ = kept | vars(restored)


def _loaded(content: bytes, estimator: Any) -> Any:
    """The classes of `estimator` and of the estimators within it are the user's own choice, so they load."""
    parts = [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]
    own = {f"{type(p).__module__}.{type(p).__name__}" for p in parts if hasattr(p, "__sklearn_tags__")}
    wanted = _skops().get_untrusted_types(data=content)
    if unsafe := [name for name in wanted if name not in own and not _is_safe(name)]:
        raise InputError(f"the model holds {', '.join(unsafe)}, and loading that could run code")
    return _skops().loads(content, trusted=wanted)


def _is_safe(name: str) -> bool:
    module, _, member = name.rpartition(".")

    def lies_in(packages: tuple[str, ...]) -> bool:
        return name.startswith(tuple(f"sklearn.{package}." for package in packages)) and ".tests" not in name

    if lies_in(_PACKAGES_OF_CLASSES + _PACKAGES_OF_FUNCTIONS):
        with suppress(ImportError, AttributeError):
            found = getattr(importlib.import_module(module), member)
            # A module also holds whatever it has imported.
            is_its_own = found.__module__ == module
            return is_its_own and (isinstance(found, type) or lies_in(_PACKAGES_OF_FUNCTIONS))
    return name in _OTHERS


def _skops() -> Any:
    try:
        import skops.io
    except ImportError as error:
        raise SetupError('saving a scikit-learn model needs: pip install "abl_logic[skops]"') from error
    return skops.io
