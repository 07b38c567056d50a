"""The values of all of a knowledge base's hypotheses as one flat array, and learning weights for them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import Value

LEAK = 1e-9  # the weight of a value that is not chosen, through which its own likelihood can still be read


class Hypotheses:
    """*Weights* have an entry for each value of each hypothesis. A *choice* holds one such place for each."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.values = kb.hypotheses
        self.sizes = np.array([len(values) for values in self.values.values()])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.owner = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.prior = np.concatenate([list(kb.stated_priors[name].values()) for name in self.values])
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(self.prior)
        self.choices = math.prod(self.sizes.tolist())
        self._written = [pair for pairs in kb.declarations.hypotheses.values() for pair in pairs]

    def joined(self, by_name: Mapping[Value, np.ndarray]) -> np.ndarray:
        return np.concatenate([by_name[name] for name in self.values], -1)

    def by_name(self, weights: np.ndarray) -> dict[Value, np.ndarray]:
        return dict(zip(self.values, np.split(weights, self.starts[1:], -1), strict=True))

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        return weights / np.add.reduceat(weights, self.starts)[self.owner]

    def softmax(self, scores: np.ndarray) -> np.ndarray:
        shares = np.exp(scores - np.maximum.reduceat(scores, self.starts)[self.owner])
        return self.normalised(shares + LEAK * (self.prior > 0))

    def best(self, scores: np.ndarray) -> np.ndarray:
        """The choice with the highest scores, and of equals the first."""
        return np.lexsort((-scores, self.owner))[self.starts]

    def certain(self, choice: np.ndarray, leak: float = LEAK) -> np.ndarray:
        weights = leak * (self.prior > 0)
        weights[choice] = 1
        return self.normalised(weights)

    def publish(self, kb: KnowledgeBase, weights: np.ndarray) -> None:
        for name, shares in self.by_name(weights).items():
            kb.set_prior(name, dict(zip(self.values[name], shares.tolist(), strict=True)), learned=True)

    def named(self, choice: np.ndarray) -> dict[Value, Value]:
        columns = (choice - self.starts).tolist()
        return {name: values[at] for (name, values), at in zip(self.values.items(), columns, strict=True)}

    def text(self, places: np.ndarray, most: int = 6) -> str:
        """Such as `op = plus, limit = 3`."""
        said = [" = ".join(self._written[place]) for place in places[:most].tolist()]
        return ", ".join(said) + f" and {len(places) - most:,} more" * (len(places) > most)


@dataclass
class Ascent:
    """Adam on the weights' logarithms. EM would hardly move a hypothesis that few examples touch."""

    logits: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    steps: int = 0

    @classmethod
    def at(cls, weights: np.ndarray) -> "Ascent":
        with np.errstate(divide="ignore"):
            return cls(np.log(weights), np.zeros(len(weights)), np.zeros(len(weights)))

    def climb(self, space: Hypotheses, gradient: np.ndarray, rate: float) -> np.ndarray:
        """Take a step, and return the new weights. A hypothesis' values share their scale."""
        self.steps += 1
        self.mean = 0.8 * self.mean + 0.2 * gradient
        self.square = 0.95 * self.square + 0.05 * np.maximum.reduceat(gradient**2, space.starts)[space.owner]
        scale = np.sqrt(self.square / (1 - 0.95**self.steps)) + 1e-6
        self.logits = self.logits + rate * self.mean / (1 - 0.8**self.steps) / scale
        return space.softmax(self.logits)
