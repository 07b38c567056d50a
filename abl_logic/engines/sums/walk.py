"""The weighted queries on one example: the ways through a chain of stages to one of some endings."""

import heapq
from collections.abc import Iterator

import numpy as np

from abl_logic.engines.sums.in_logs import flow_back, forward_in_logs, trace
from abl_logic.engines.sums.sweeps import Chain, Layers, layers_for, summed

_GREEDY = np.empty(0)


class Walk:
    """Endings are given by their `totals`, all within the chain's `reach`, and their finite log `weights`."""

    def __init__(
        self, chain: Chain, reach: tuple[np.ndarray, np.ndarray], totals: np.ndarray, weights: np.ndarray
    ) -> None:
        self._chain, self._reach, self._totals, self._weights = chain, reach, totals, weights
        self._stages, self._widest = len(chain.first) - 1, reach[1][-1] - reach[0][-1] + 1

    def posterior(self) -> tuple[float, np.ndarray, np.ndarray] | None:
        """The log of the total weight, and the share of each option and each ending; None if it is 0.

        In logarithms, which is slow beside a tilted sum, but never fails.
        """
        log_total, endings, layers = self._summed_in_logs()
        if log_total == -np.inf:
            return None
        return log_total, self._flows(layers, endings, summing=True), endings

    def live(self) -> tuple[np.ndarray, np.ndarray]:
        """Which options, and which endings, lie on some way."""
        layers, scores = self._in_logs(summing=False)
        endings = scores > -np.inf
        return self._flows(layers, endings, summing=False) > 0, endings

    def exists(self) -> bool:
        return bool(self._in_logs(summing=False)[1].max() > -np.inf)

    def best(self, k: int) -> Iterator[tuple[float, np.ndarray, int]]:
        """Up to k ways, best first: the score, each stage's option, and the ending.

        Each later way leaves an earlier one by one option, and is greedy from there back to the start.
        """
        (first, shift, _), (layers, scores) = self._chain, self._in_logs(summing=False)
        # The negated score, the rank of the way that it leaves, the option by which, and the ending.
        waiting = [(-scores[ending], -1, -1, ending) for ending in _least(-scores, k)]
        paths: list[np.ndarray] = []
        regrets = np.empty(len(shift))
        while waiting and len(paths) < k:
            cost, parent, detour, ending = heapq.heappop(waiting)
            path, stage, total = np.empty(self._stages, np.int64), self._stages, self._totals[ending]
            if parent >= 0:
                stage = int(first.searchsorted(detour, "right")) - 1
                path[stage], path[stage + 1 :] = detour, paths[parent][stage + 1 :]
                total -= shift[path[stage:]].sum()
            trace(self._chain, layers, stage, total, _GREEDY, path, regrets)
            costs = cost + regrets[: first[stage]]
            for option in _least(costs, k - len(paths) - 1):
                heapq.heappush(waiting, (costs[option], len(paths), option, ending))
            paths.append(path)
            yield -cost, path, ending

    def sample(self, n: int, random: np.random.Generator) -> Iterator[tuple[np.ndarray, int]]:
        chain, shares = self._chain, np.empty(len(self._chain.shift))
        log_total, endings, layers = summed(chain, *self._reach, self._totals, self._weights, shares)
        if np.isnan(log_total):
            log_total, endings, layers = self._summed_in_logs()
        else:
            used = layers.cells[: layers.start[-1] + layers.size[-1]]
            with np.errstate(divide="ignore"):
                chain, used[:] = chain._replace(weight=np.log(shares)), np.log(used)
        regrets = np.empty(len(shares))
        for ending in random.choice(len(endings), n, p=endings).tolist() if log_total > -np.inf else ():
            path, uniforms = np.empty(self._stages, np.int64), random.random(self._stages)
            trace(chain, layers, self._stages, self._totals[ending], uniforms, path, regrets)
            yield path, ending

    def _summed_in_logs(self) -> tuple[float, np.ndarray, Layers]:
        layers, scores = self._in_logs(summing=True)
        if (top := scores.max()) == -np.inf:
            return top, scores, layers
        endings = np.exp(scores - top)
        return top + np.log(endings.sum()), endings / endings.sum(), layers

    def _in_logs(self, summing: bool) -> tuple[Layers, np.ndarray]:
        """Also each ending's score."""
        layers = layers_for(*self._reach, self._totals)
        forward_in_logs(self._chain, layers, summing, np.empty(self._widest))
        return layers, layers.cells[layers.start[-1] - layers.low[-1] + self._totals] + self._weights

    def _flows(self, layers: Layers, endings: np.ndarray, summing: bool) -> np.ndarray:
        later = np.bincount(self._totals - layers.low[-1], endings, self._widest)
        passing = np.empty(len(self._chain.shift))
        flow_back(self._chain, layers, summing, later, np.empty(self._widest), passing)
        return passing


def _least(costs: np.ndarray, k: int) -> list[int]:
    """The places of the k least finite costs, in order. Ties go to the first, whatever k is."""
    if not k:
        return []
    bound = np.partition(costs, k)[k] if k < len(costs) else np.inf
    places = np.flatnonzero((costs <= bound) & (costs < np.inf))
    return places[costs[places].argsort(kind="stable")[:k]].tolist()
