"""The best labelling under implications alone: the heaviest closure, and so a minimum cut (Picard)."""

import numpy as np

from abl_logic.jit import jit


class Closure:
    def __init__(self, implications: np.ndarray, variables: int) -> None:
        # Arc 2i leads along implication i, and arc 2i + 1 back.
        tails = implications.ravel()
        self._heads, self._arcs = implications[:, ::-1].ravel(), tails.argsort(kind="stable")
        self._first = np.searchsorted(tails[self._arcs], np.arange(variables + 1))

    def best(self, weights: np.ndarray) -> np.ndarray:
        """[examples, variables], from a weight for false and one for true. It holds -inf only if all do."""
        with np.errstate(invalid="ignore"):
            gains = weights[:, 1::2] - weights[:, ::2]
        return _heaviest(self._first, self._arcs, self._heads, np.where(np.isnan(gains), 0, gains))

    def make_coherent(self, marginals: np.ndarray) -> None:
        """Lower each estimate that exceeds that of something which it implies."""
        _lower(self._heads[1::2], self._heads[::2], marginals)


@jit
def _lower(premises: np.ndarray, conclusions: np.ndarray, marginals: np.ndarray) -> None:
    for mine in marginals:
        has_changed = True
        while has_changed:
            has_changed = False
            for at in range(len(premises)):
                below, above = 2 * premises[at], 2 * conclusions[at]
                if mine[below + 1] > mine[above + 1]:
                    mine[below], mine[below + 1], has_changed = mine[above], mine[above + 1], True


@jit
def _heaviest(first: np.ndarray, arcs: np.ndarray, heads: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each gain pays for the losses that it implies, the nearest first, and may take over another's payment.

    Whatever still has a gain then is true, with all that it reaches.
    """
    chosen = np.zeros(gains.shape, np.int64)
    queue, came_by, seen = np.empty((3, gains.shape[1]), np.int64)
    room, search = np.empty(len(heads)), 0
    seen.fill(0)
    for example in range(len(gains)):
        left, true = gains[example], chosen[example]
        room[::2], room[1::2] = np.inf, 0
        for source in range(len(left)):
            while left[source] > 0 and not true[source]:
                search += 1
                queue[0], seen[source], done, size = source, search, 0, 1
                while done < size and left[queue[done]] >= 0:
                    for arc in arcs[first[queue[done]] : first[queue[done] + 1]]:
                        if room[arc] > 0 and seen[heads[arc]] != search and not true[heads[arc]]:
                            queue[size], seen[heads[arc]], came_by[heads[arc]] = heads[arc], search, arc
                            size += 1
                    done += 1
                paid = np.inf
                if done < size:
                    sink = at = queue[done]
                    paid = min(left[source], -left[sink])
                    while at != source:
                        paid, at = min(paid, room[came_by[at]]), heads[came_by[at] ^ 1]
                if paid == np.inf:  # No loss is in reach, or a certainty has met an impossibility.
                    for at in queue[:size]:
                        true[at] = 1
                    continue
                left[source], left[sink], at = left[source] - paid, left[sink] + paid, sink
                while at != source:
                    room[came_by[at]] -= paid
                    room[came_by[at] ^ 1] += paid
                    at = heads[came_by[at] ^ 1]
    return chosen
