"""The classical quantifiers: counting, adjusted counting, EM and distribution matching."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from abl_logic.checks import check_between, check_count
from abl_logic.errors import InputError
from abl_logic.quantify.base import Quantifier
from abl_logic.quantify.checks import distributions, row_sums
from abl_logic.quantify.mixtures import least_hellinger, least_squares, maximum_likelihood
from abl_logic.quantify.protocols import Seed

TOLERANCE = 1e-10
KERNELS_AT_ONCE = 2**16  # as many as stay in a core's cache


def log_posteriors(posteriors: np.ndarray) -> np.ndarray:
    """Finite even for a tree's zeros, and bounded so that a few overconfident items cannot dominate a fit."""
    return np.log(posteriors + 1e-6)


def _bag_means(evidence: np.ndarray) -> np.ndarray:
    return row_sums(evidence.swapaxes(1, 2)) / evidence.shape[1]


def _class_means(evidence: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """[features, classes]: what a bag of one class alone would average."""
    return np.stack([evidence[codes == code].mean(axis=0) for code in range(codes.max() + 1)], axis=1)


class PCC(Quantifier):
    """Probabilistic classify and count: the mean posterior."""

    @property
    def _needs_held_out(self) -> bool:
        return False

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return _bag_means(evidence)


class CC(PCC):
    """Classify and count: the share of items whose most probable class is each class."""

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        return np.eye(outputs.shape[1]).take(outputs.argmax(axis=1), axis=0)


class PACC(Quantifier):
    """PCC, adjusted for the classifier's errors. `confusion_[i, j]` is class j's mean posterior of i."""

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self.confusion_ = _class_means(self._evidence(posteriors), codes)

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return least_squares(self.confusion_, _bag_means(evidence))


class ACC(PACC):
    """CC, adjusted for the classifier's errors. `confusion_[i, j]` is the share of class j predicted as i."""

    _evidence = CC._evidence


class EMQ(Quantifier):
    """The prevalence of greatest likelihood, found by EM (Saerens, Latinne and Decaestecker, 2002).

    recalibrate: first map the posteriors through a logistic regression fitted on held-out ones. EM is
        only as good as the posteriors are calibrated.
    prior: the class shares that the classifier was trained on, if they are not those of y.
        Recalibrating makes it needless.
    tol: stop once a step changes the shares by less than this on average.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        recalibrate: bool = False,
        prior: ArrayLike | None = None,
        tol: float = TOLERANCE,
        estimator_fitted: bool = False,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(estimator, estimator_fitted=estimator_fitted, cv=cv, random_state=random_state)
        self.recalibrate = recalibrate
        self.prior = prior
        self.tol = tol

    @property
    def _needs_held_out(self) -> bool:
        return self.recalibrate

    def _fit(self, X: Any, y: np.ndarray, rng: np.random.RandomState) -> None:
        check_between("tol", self.tol, 0)
        super()._fit(X, y, rng)
        self.prior_ = self.prevalence_
        if self.prior is not None and not self.recalibrate:
            self.prior_ = distributions("prior", self.prior)
            if self.prior_.shape != self.classes_.shape or not self.prior_.all():
                raise InputError(
                    f"prior must hold a positive share for each of {self.classes_.tolist()}, not {self.prior}"
                )

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self._calibration = LogisticRegression(C=10, max_iter=1000).fit(log_posteriors(posteriors), codes)

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        if self.recalibrate:
            outputs = self._calibration.predict_proba(log_posteriors(outputs))
        return outputs / self.prior_

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return maximum_likelihood(evidence, self.prior_, self.tol)


class DyS(Quantifier):
    """The mixture of the classes' histograms of posteriors that is nearest the bag's in Hellinger distance.

    With more than two classes there is a histogram for each class's posterior, and their squared
    distances add up.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_bins: int = 8,
        estimator_fitted: bool = False,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(estimator, estimator_fitted=estimator_fitted, cv=cv, random_state=random_state)
        self.n_bins = n_bins

    def _check_options(self) -> None:
        super()._check_options()
        check_count("n_bins", self.n_bins, least=2)

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self.histograms_ = _class_means(self._evidence(posteriors), codes)

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        scores = outputs[:, 1:] if outputs.shape[1] == 2 else outputs  # the other column is its mirror
        bins = np.minimum((scores * self.n_bins).astype(int), self.n_bins - 1)
        return np.eye(self.n_bins, dtype=bool).take(bins, axis=0).reshape(len(outputs), -1)

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return least_hellinger(self.histograms_, _bag_means(evidence), TOLERANCE)


class KDEy(Quantifier):
    """The likeliest mixture of the classes' Gaussian kernel densities over posteriors (KDEy-ML)."""

    def __init__(
        self,
        estimator: Any,
        *,
        bandwidth: float = 0.1,
        estimator_fitted: bool = False,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(estimator, estimator_fitted=estimator_fitted, cv=cv, random_state=random_state)
        self.bandwidth = bandwidth

    def _check_options(self) -> None:
        super()._check_options()
        check_between("bandwidth", self.bandwidth, 0)

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self._centres = [posteriors[codes == code] for code in range(len(self.classes_))]

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        # Only an item's ratios between classes matter, and these cannot all underflow.
        return softmax(np.stack([self._log_density(outputs, c) for c in self._centres], axis=1), axis=1)

    def _log_density(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Less each point's own squared length, which is the same under every class."""
        factors = np.vstack([centres.T, -(centres**2).sum(axis=1) / 2]) / self.bandwidth**2
        points, step = np.column_stack([points, np.ones(len(points))]), 1 + KERNELS_AT_ONCE // len(centres)
        logs = np.empty(len(points))
        for start in range(0, len(points), step):
            exponents = points[start : start + step] @ factors
            exponents -= (top := exponents.max(axis=1))[:, None]
            logs[start : start + step] = top + np.log(np.exp(exponents, out=exponents).mean(axis=1))
        return logs

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return maximum_likelihood(evidence, self.prevalence_, TOLERANCE)
