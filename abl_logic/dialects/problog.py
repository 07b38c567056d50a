"""A ProbLog program as a PyTorch module."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from abl_logic.dialects.autograd import log_weights
from abl_logic.dialects.clauses import Listing, read_listing
from abl_logic.dialects.interpretations import Examples, read_examples
from abl_logic.dialects.model import Model, Stock
from abl_logic.dialects.program import Inputs, Networks, Program
from abl_logic.dialects.syntax import parse_goal
from abl_logic.dialects.terms import shown
from abl_logic.engines.limits import Limits
from abl_logic.errors import InputError

_LEAST_START = 1e-9  # From 0 no gradient leads away.
_JITTER = 0.1
_LARGEST_LOGIT = 30  # While fitting, so that no probability rounds to 0.


class ProbLogProgram(Program):
    """Its one parameter, `logits`, has an entry for each value of a learnable clause that is not fixed.

    A softmax within each clause turns them into probabilities, so no step of an optimiser can spoil those.
    """

    def __init__(self, path: Path, networks: Networks, limits: Limits) -> None:
        super().__init__(path, networks, limits)
        self._model = Model(path, self._listing(), limits)
        learnables = self._model.learnables
        weights = torch.tensor(
            [weight for each in learnables for weight in each.weights], dtype=torch.float64
        )
        free = torch.tensor([is_free for each in learnables for is_free in each.free], dtype=torch.bool)
        groups = torch.tensor(
            [at for at, each in enumerate(learnables) for _ in each.free], dtype=torch.long
        )[free]
        # These stay on the CPU, as the engines do.
        self._start, self._free, self._groups = weights, free.nonzero()[:, 0], groups
        self._mass = weights.new_zeros(len(learnables)).index_add(0, groups, weights[free])[groups]
        logits = weights[free].clamp(min=_LEAST_START).log()
        # Equal starts would keep the hidden causes of a mixture equal for ever.
        is_open = torch.tensor([not each.is_given for each in learnables], dtype=torch.bool)[groups]
        logits[is_open] += _JITTER * torch.randn(int(is_open.sum()), dtype=torch.float64)
        self.logits = nn.Parameter(logits) if learnables else None

    def probabilities(self) -> dict[str, float]:
        return self._model.probabilities(self._learned().numpy(force=True))

    def learned(self) -> list[tuple[str, float]]:
        """Each head that has a learnable probability, in the file's order, with that probability now."""
        weights, found = iter(self._learned().tolist()), []
        for each in self._model.learnables:
            heads = self._model.listing.clauses[each.clause].heads
            mine = [(is_free, next(weights)) for is_free in each.free]
            found += [
                (shown(head), weight) for head, (is_free, weight) in zip(heads, mine, strict=False) if is_free
            ]
        return found

    def fit(self, examples: Examples, iterations: int = 1000) -> float:
        """Give the `t(_)` probabilities the values that make the examples likeliest, as `problog lfi` does.

        `examples` is a list of dicts such as `{"alarm": True, "calls(ann)": False}`, or a file of `evidence`
        facts with a line of `---` between examples. An atom that is left out, or None, was not observed. The
        program's own evidence plays no part. Returns the examples' total log-likelihood.

        L-BFGS starts from the present values. Where causes are hidden, it may end in a local maximum.
        """
        from scipy.optimize import Bounds, minimize

        if (logits := self.logits) is None:
            raise InputError(f"{self.path} has nothing to learn: write t(_) in place of a probability")
        named = read_examples(examples)
        counts, stock = Counter(goal for _, goal in named), self._model.stock()
        circuits, starts, outside = zip(*self._model.compile(stock, list(counts)), strict=True)
        if any(outside):
            raise InputError(f"{self.path}: these examples call networks, so train on log_prob instead")
        shares = torch.tensor(list(counts.values()), dtype=torch.float64) / len(named)

        @torch.enable_grad()
        def loss_and_slopes(point: np.ndarray) -> tuple[float, np.ndarray]:
            tried = torch.tensor(point, requires_grad=True)
            weights = torch.cat([self._softmax(tried), torch.from_numpy(stock.fixed)])
            totals = log_weights(stock.forest, circuits, weights, starts)
            if totals.isinf().any():
                impossible = list(counts)[int(totals.argmin())]
                place = next(place for place, goal in named if goal == impossible)
                raise InputError(
                    f"{place}: no values of the learnable probabilities make this example possible"
                )
            loss = -(shares @ totals)
            return loss.item(), torch.autograd.grad(loss, tried)[0].numpy()

        best = minimize(
            loss_and_slopes,
            logits.to("cpu", torch.float64).numpy(force=True),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(-_LARGEST_LOGIT, _LARGEST_LOGIT),
            options={"maxiter": iterations, "ftol": 1e-13, "gtol": 1e-9, "maxcor": 30},
        )
        if best.status == 1:
            warnings.warn(f"fit has not converged after {best.nit} iterations; call it again", stacklevel=2)
        with torch.no_grad():
            logits.copy_(torch.from_numpy(best.x))
        return -float(best.fun) * len(named)

    def _listing(self) -> Listing:
        if self.networks:
            raise InputError(f"{self.path}: a ProbLog program has no networks")
        return read_listing(self.path)

    def _log_prob(self, queries: Sequence[str], inputs: Sequence[Inputs]) -> torch.Tensor:
        if any(inputs):
            raise InputError(f"{self.path} has no networks, so it takes no inputs")
        stock, texts = self._model.stock(), ["true", *queries]
        if new := [text for text in dict.fromkeys(texts) if ("given", text) not in stock.derived]:
            compiled = self._model.compile(stock, [*map(parse_goal, new)], with_evidence=True)
            stock.derived.update((("given", text), goal) for text, goal in zip(new, compiled, strict=True))
        places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        circuits, starts, _ = zip(*(stock.derived["given", text] for text in places), strict=True)
        totals = log_weights(stock.forest, circuits, self._weights(stock), starts)
        self._model.check_evidence(totals[0].item())
        answers = totals[[places[text] for text in queries]] - totals[0]
        return answers if self.logits is None else answers.to(self.logits.device, self.logits.dtype)

    def _weights(self, stock: Stock) -> torch.Tensor:
        """The start of the flat array that `Compiled.starts` point into: float64, on the CPU."""
        return torch.cat([self._learned(), torch.from_numpy(stock.fixed)])

    def _learned(self) -> torch.Tensor:
        return self._start if self.logits is None else self._softmax(self.logits.cpu().double())

    def _softmax(self, logits: torch.Tensor) -> torch.Tensor:
        groups = self._groups
        tops = logits.new_full((len(self._model.learnables),), -np.inf).scatter_reduce(
            0, groups, logits.detach(), "amax"
        )
        powers = (logits - tops[groups]).exp()
        sums = torch.zeros_like(tops).index_add(0, groups, powers)
        return self._start.index_put((self._free,), self._mass * powers / sums[groups])
