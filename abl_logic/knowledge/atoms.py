"""The probability of any atom, from a knowledge base that has the atoms in its result."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.space import listed_facts
from abl_logic.knowledge.values import plain

if TYPE_CHECKING:
    from abl_logic.knowledge.base import KnowledgeBase


class Asking(NamedTuple):
    """What a language provides for some atoms.

    `kb` has the same labels and unknowns. `observation(result, at)` is the result that means to it: this
    `result`, or any if that is None, and the atom number `at`, in one answer set.
    """

    kb: "KnowledgeBase"
    observation: Callable[[Any, int], Any]


def checked_atoms(atoms: Any) -> tuple[str, ...]:
    if isinstance(atoms, str | dict | set) or not hasattr(atoms, "__iter__"):
        raise InputError(f'atoms must be a list such as ["reach(a, b)"], not {atoms!r}')
    return tuple(map(str, atoms))


class AtomProbs:
    """`values` is [batch, atoms]."""

    def __init__(
        self,
        kb: "KnowledgeBase",
        probs: Any,
        atoms: tuple[str, ...],
        results: Any,
        log: bool,
        options: dict[str, Any],
    ) -> None:
        options["facts"] = listed_facts(options.get("facts"))  # They are read for each atom.
        self.probabilities, totals, self._of_results = kb.differentiate(probs, results, None, log, options)
        self.values, self._of_atoms = np.zeros((len(totals), len(atoms))), []
        results, self.is_possible = (
            [None] * len(totals) if results is None else plain(results),
            totals > -np.inf,
        )
        totals, options = np.where(self.is_possible, totals, 0), options | {"check_kinds": False}
        for at in range(len(atoms)):
            other, observation = kb.asking(atoms)
            observed = [observation(result, at) for result in results]
            _, joint, slopes = other.differentiate(probs, observed, None, log, options)
            self.values[:, at] = np.exp(np.minimum(joint - totals, 0))
            self._of_atoms.append(slopes)

    def pull(self, directions: list[np.ndarray]) -> list[np.ndarray]:
        """The derivative, by each leaf, of the product of `values` with a direction."""
        factors, found = directions[0] * self.values, []
        for leaf, (row, below) in enumerate(zip(self.probabilities.examples, self._of_results, strict=True)):
            mine = (
                factors.reshape(*factors.shape, *[1] * (below.ndim - 1)).swapaxes(0, 1)
                if row is None
                else factors[row]
            )
            terms = (
                factor * (above[leaf] - below.astype(np.float64))
                for factor, above in zip(mine, self._of_atoms, strict=True)
            )
            found.append(sum(terms, np.zeros(below.shape)))
        return self.probabilities.narrowed(found)
