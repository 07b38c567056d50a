"""Results as groups of a sum's endings: their probabilities, and the derivatives of those."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from abl_logic.engines.sums import totals
from abl_logic.engines.sums.table import SumTable


class Groups(NamedTuple):
    """Each ending of a group, group after group. No group is empty."""

    total: np.ndarray
    option: np.ndarray  # of the last stage
    first: np.ndarray  # [groups]
    codes: np.ndarray  # [groups, parts]

    @classmethod
    def of(cls, table: SumTable, free: int, parts: int) -> Self:
        """Those of every result. A part to which an ending gives no value has the code 0."""
        _, codes, endings = table.derived
        if parts > 1:
            values: dict[int, list[list[int]]] = defaultdict(lambda: [[] for _ in range(parts)])
            for variable, code, ending in table.derived.T.tolist():
                values[ending][variable - free].append(code)
            pairs = sorted(
                (*result, ending)
                for ending, mine in values.items()
                for result in product(*(part or [0] for part in mine))
            )
            codes, endings = np.split(np.array(pairs, np.int64).reshape(-1, parts + 1), [parts], axis=1)
        distinct, first = np.unique(codes.reshape(-1, parts), axis=0, return_index=True)
        total, option = np.divmod(endings.ravel(), table.accepted.shape[1])
        return cls(total, option, first, distinct)

    def log_probs(self, first: np.ndarray, shift: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[examples, groups], from the log weights of the options of all stages."""
        scores = self._scores(first, shift, weights)
        return scores if len(self.first) == len(self.total) else np.logaddexp.reduceat(scores, self.first, 1)

    def slopes(
        self,
        first: np.ndarray,
        shift: np.ndarray,
        weights: np.ndarray,
        log_probs: np.ndarray,
        direction: np.ndarray,
    ) -> np.ndarray:
        """The derivatives, by the weights, of the product of `log_probs` with `direction`."""
        if len(self.first) < len(self.total):
            sizes = np.diff(self.first, append=len(self.total))
            gaps = self._scores(first, shift, weights) - np.nan_to_num(log_probs, neginf=0).repeat(sizes, 1)
            direction = direction.repeat(sizes, axis=1) * np.exp(gaps)
        reached = int(np.maximum.reduceat(shift, first[:-1]).sum()) + 1
        chain = totals.slopes(first, shift, weights[:, : len(shift)], _summed(direction, self.total, reached))
        return np.hstack([chain, _summed(direction, self.option, weights.shape[1] - len(shift))])

    def _scores(self, first: np.ndarray, shift: np.ndarray, weights: np.ndarray) -> np.ndarray:
        chain, last = weights[:, : len(shift)], weights[:, len(shift) :]
        return totals.log_totals(first, shift, chain).take(self.total, 1) + last.take(self.option, 1)


def _summed(terms: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    flat = (size * np.arange(len(terms))[:, None] + places).ravel()
    return np.bincount(flat, terms.ravel(), len(terms) * size).reshape(len(terms), size)
