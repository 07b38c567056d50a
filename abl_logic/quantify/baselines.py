"""The classical quantifiers: counting, adjusted counting, EM and distribution matching."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from abl_logic.checks import check_between, check_count
from abl_logic.errors import InputError
from abl_logic.quantify.base import Quantifier
from abl_logic.quantify.checks import distributions, row_sums
from abl_logic.quantify.mixtures import least_hellinger, least_squares, maximum_likelihood
from abl_logic.quantify.protocols import Seed, take

TOLERANCE = 1e-10
BANDWIDTH = 0.1  # of KDEy, for posteriors that spread over the simplex
LEAST_SPREAD = 0.25  # of log-posteriors, under which recalibrating would mostly fit its own penalty
CHECKED_ITEMS = 2_000  # for whether a classifier's prior is that of y
KERNELS_AT_ONCE = 2**16  # as many as stay in a core's cache


def log_posteriors(posteriors: np.ndarray) -> np.ndarray:
    """Finite even for a tree's zeros, and bounded so that a few overconfident items cannot dominate a fit."""
    return np.log(posteriors + 1e-6)


def _bag_means(evidence: np.ndarray) -> np.ndarray:
    return row_sums(evidence.swapaxes(1, 2)) / evidence.shape[1]


def _class_means(evidence: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """[features, classes]: what a bag of one class alone would average."""
    return np.stack([evidence[codes == code].mean(axis=0) for code in range(codes.max() + 1)], axis=1)


def _blurs(usual: np.ndarray, other: np.ndarray) -> bool:
    """Whether the histograms [bins, classes] `usual` tell the two nearest classes apart much less well."""
    gaps = [pdist(np.sqrt(histograms.T), "sqeuclidean").min() for histograms in (usual, other)]
    return bool(gaps[0] < gaps[1] / 2)


def _one_hot_of_best(scores: np.ndarray) -> np.ndarray:
    return np.eye(scores.shape[1]).take(scores.argmax(axis=1), axis=0)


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
        return _one_hot_of_best(outputs)


class PACC(Quantifier):
    """PCC, adjusted for the classifier's errors. `confusion_[i, j]` is class j's mean posterior of i."""

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self.confusion_ = _class_means(self._evidence(posteriors), codes)

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return least_squares(self.confusion_, _bag_means(evidence))


class ACC(PACC):
    """CC, adjusted for the classifier's errors. `confusion_[i, j]` is the share of class j predicted as i.

    Where the most probable class blurs two classes, an item counts for the one of nearest mean posterior.
    """

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        means = _class_means(posteriors, codes).T
        by_best, by_nearest = (
            _class_means(_one_hot_of_best(scores), codes)
            for scores in (posteriors, -cdist(posteriors, means))
        )
        self._means: np.ndarray | None
        self._means, self.confusion_ = (means, by_nearest) if _blurs(by_best, by_nearest) else (None, by_best)

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        return _one_hot_of_best(outputs if self._means is None else -cdist(outputs, self._means))


class EMQ(Quantifier):
    """The prevalence of greatest likelihood, found by EM (Saerens, Latinne and Decaestecker, 2002).

    recalibrate: first map the posteriors through a logistic regression fitted on held-out ones. EM is
        only as good as the posteriors are calibrated.
    prior: the class shares that the classifier was trained on. By default those of y, unless its
        posteriors contradict them. Recalibrating makes it needless.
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
        if self.prior is None and not self.recalibrate:
            items = rng.permutation(len(y))[:CHECKED_ITEMS] if self._trains_estimator else np.arange(len(y))
            seen = (
                self._posteriors(self.estimator_, take(X, items))
                if self._trains_estimator
                else self._held_out
            )
            self.prior_ = self._implied_prior(seen, self._codes[items])
        elif self.prior is not None and not self.recalibrate:
            self.prior_ = distributions("prior", self.prior)
            if self.prior_.shape != self.classes_.shape or not self.prior_.all():
                raise InputError(
                    f"prior must hold a positive share for each of {self.classes_.tolist()}, not {self.prior}"
                )

    def _implied_prior(self, posteriors: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Under the right prior, posteriors average to the true shares. Class weights, say, break that."""
        truth = np.eye(posteriors.shape[1])[codes]
        errors, shares = truth - posteriors, truth.mean(axis=0)
        is_biased = np.abs(errors.sum(axis=0)) > 4 * np.sqrt((errors**2).sum(axis=0)) + 1
        if not is_biased.any() or not shares.all():
            return self.prevalence_
        weights = np.ones(len(shares))
        for _ in range(200):  # Reweigh the classes until they do.
            weighed = (posteriors + 1e-6) * weights
            weights *= shares / (weighed / row_sums(weighed)[:, None]).mean(axis=0)
        return shares / weights / (shares / weights).sum()

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        logs = log_posteriors(posteriors)
        self._centre, spread = logs.mean(axis=0), logs.std(axis=0).max()
        self._stretch = LEAST_SPREAD / spread if TOLERANCE < spread < LEAST_SPREAD else 1.0
        # A tenth of the usual penalty, by weights: scikit-learn's releases disagree on the option's name.
        weights = np.full(len(codes), 10.0)
        self._calibration = LogisticRegression(max_iter=1000).fit(self._features(posteriors), codes, weights)

    def _features(self, posteriors: np.ndarray) -> np.ndarray:
        logs = log_posteriors(posteriors)
        return logs if self._stretch == 1 else (logs - self._centre) * self._stretch

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        if self.recalibrate:
            outputs = self._calibration.predict_proba(self._features(outputs))
        return outputs / self.prior_

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return maximum_likelihood(evidence, self.prior_, self.tol)


class DyS(Quantifier):
    """The mixture of the classes' histograms of posteriors that is nearest the bag's in Hellinger distance.

    With more than two classes there is a histogram for each class's posterior, and their squared
    distances add up. The bins divide [0, 1] evenly, unless that blurs two classes that bins at the
    quantiles of the held-out posteriors tell apart.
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
        scores = self._scores(posteriors)
        steps = np.arange(1, self.n_bins) / self.n_bins
        weights = 1 / np.bincount(codes)[codes]  # a rare class gets its share of the bins
        even = np.tile(steps, (scores.shape[1], 1))
        fitted = np.quantile(scores, steps, axis=0, weights=weights, method="inverted_cdf").T
        coarse, fine = (_class_means(self._binned(scores, edges), codes) for edges in (even, fitted))
        self.edges_: np.ndarray
        self.edges_, self.histograms_ = (fitted, fine) if _blurs(coarse, fine) else (even, coarse)

    def _scores(self, posteriors: np.ndarray) -> np.ndarray:
        return posteriors[:, 1:] if posteriors.shape[1] == 2 else posteriors  # the other column is its mirror

    def _binned(self, scores: np.ndarray, edges: np.ndarray) -> np.ndarray:
        bins = np.zeros(scores.shape, np.min_scalar_type(self.n_bins))
        for edge in edges.T:
            bins += scores >= edge
        return np.eye(self.n_bins, dtype=bool).take(bins, axis=0).reshape(len(scores), -1)

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        return self._binned(self._scores(outputs), self.edges_)

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return least_hellinger(self.histograms_, _bag_means(evidence), TOLERANCE)


class KDEy(Quantifier):
    """The likeliest mixture of the classes' Gaussian kernel densities over posteriors (KDEy-ML).

    bandwidth: by default 0.1, or less where two classes' posteriors lie so close that it would blur them.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        bandwidth: float | None = None,
        estimator_fitted: bool = False,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(estimator, estimator_fitted=estimator_fitted, cv=cv, random_state=random_state)
        self.bandwidth = bandwidth

    def _check_options(self) -> None:
        super()._check_options()
        if self.bandwidth is not None:
            check_between("bandwidth", self.bandwidth, 0)

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        self._centres = [posteriors[codes == code] for code in range(len(self.classes_))]
        self.bandwidth_ = self.bandwidth or self._suited_bandwidth()

    def _suited_bandwidth(self) -> float:
        """A third of the typical distance between items of the two nearest classes, at most `BANDWIDTH`."""
        middles = np.array([np.median(items, axis=0) for items in self._centres])
        spreads = np.array(
            [
                np.median(((items - at) ** 2).sum(axis=1))
                for items, at in zip(self._centres, middles, strict=True)
            ]
        )
        first, second = np.triu_indices(len(middles), 1)
        nearest = np.sqrt((pdist(middles, "sqeuclidean") + spreads[first] + spreads[second]).min())
        return min(BANDWIDTH, nearest / 3) if nearest > 1e-6 else BANDWIDTH

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        # Only an item's ratios between classes matter, and these cannot all underflow.
        return softmax(np.stack([self._log_density(outputs, c) for c in self._centres], axis=1), axis=1)

    def _log_density(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Less each point's own squared length, which is the same under every class."""
        factors = np.vstack([centres.T, -(centres**2).sum(axis=1) / 2]) / self.bandwidth_**2
        points, step = np.column_stack([points, np.ones(len(points))]), 1 + KERNELS_AT_ONCE // len(centres)
        logs = np.empty(len(points))
        for start in range(0, len(points), step):
            exponents = points[start : start + step] @ factors
            exponents -= (top := exponents.max(axis=1))[:, None]
            logs[start : start + step] = top + np.log(np.exp(exponents, out=exponents).mean(axis=1))
        return logs

    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        return maximum_likelihood(evidence, self.prevalence_, TOLERANCE)
