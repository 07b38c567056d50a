"""NeurASP's programs: networks and probabilistic rules weigh choices, and a query is an observation."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.dialects.autograd import log_weights
from abl_logic.dialects.circuits import Circuit
from abl_logic.dialects.networks import callers
from abl_logic.dialects.neurasp_service import Declared, NeurAspService, Reading
from abl_logic.dialects.neurasp_text import Weight, read_neurasp
from abl_logic.dialects.program import Inputs, Networks, Program
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.forest import Forest, Tree
from abl_logic.engines.programs.library import Built, Library
from abl_logic.engines.solver.pool import Pool
from abl_logic.errors import AblError, InputError
from abl_logic.forks import ProcessLock
from abl_logic.languages.asp.cache import compiler_fingerprint
from abl_logic.languages.asp.source import STRING

_LEAST_START = 1e-6  # of a learnable probability, as in NeurASP

_fetching = ProcessLock()


class NeurAspProgram(Program):
    """An observation's probability is the sum, over its stable models, of their choices' probabilities.

    Under weak constraints only the models count that are optimal among all that fit the observation.
    """

    def __init__(self, path: Path, networks: Networks, limits: Limits) -> None:
        super().__init__(path, networks, limits)
        source, rules = read_neurasp(path)
        self._pool = Pool(partial(NeurAspService, source, limits), str(path), limits, reusable=True)
        self._declared: Declared = self._pool.share("declare", (), [None], "grounding")[0]
        self._callers = callers(path, {each.network for each in self._declared.readings}, self.networks)
        self._sizes = tuple(map(len, self._declared.choices))
        self._library = Library(repr((compiler_fingerprint(), source.programs)), limits.cache_gb * 2**30)
        self.rules = nn.ModuleList(map(_ProbabilisticRule, rules))

    def best_models(
        self, observations: Sequence[str], inputs: Sequence[Inputs] | None = None
    ) -> list[list[str] | None]:
        """The atoms of each observation's most probable stable model, or None where it has no model.

        The arguments are those of `log_prob`; `""` observes nothing.
        """
        inputs = self._checked(observations, inputs)
        if not inputs:
            return []
        with torch.no_grad():
            weights, starts = self._weights(inputs)
        # A model that needs a value of probability 0 is still better than none.
        costs = -np.log(weights.to("cpu", torch.float64).numpy().clip(np.finfo(np.float64).tiny))
        tasks = []
        for observation, firsts in zip(observations, starts, strict=True):
            parts = (costs[first : first + size] for first, size in zip(firsts, self._sizes, strict=True))
            tasks.append((observation, np.concatenate([part - part.min() for part in parts]).tolist()))
        return [models[0] if models else None for models in self._ask("best_models", tasks, observations)]

    def _log_prob(self, queries: Sequence[str], inputs: Sequence[Inputs]) -> Tensor:
        forest, circuits = self._circuits(queries)
        weights, starts = self._weights(inputs)
        if more := max([len(circuit.sizes) for circuit in circuits]) - len(self._sizes):
            # What tells models apart weighs 1 either way.
            starts = np.pad(starts, ((0, 0), (0, more)), constant_values=len(weights) - 2)
        return log_weights(forest, circuits, weights, starts)

    def _circuits(self, observations: Sequence[str]) -> tuple[Forest, list[Circuit]]:
        shelf = self._library.shelf()
        with suppress(KeyError):
            return shelf.forest, list(map(shelf.derived.__getitem__, observations))
        new = [each for each in dict.fromkeys(observations) if each not in shelf.derived]

        def build(places: list[int]) -> list[Built]:
            wanted = [new[at] for at in places]
            return [
                Built(str(len(each.order)), Tree.of(each)) for each in self._ask("diagrams", wanted, wanted)
            ]

        with _fetching():
            for observation, (number, count) in zip(new, self._library.fetch(shelf, new, build), strict=True):
                more = (2,) * (int(count) - len(self._sizes))
                shelf.derived[observation] = Circuit(number, self._sizes + more)
                shelf.charge(len(observation) + 8 * int(count))
        return shelf.forest, list(map(shelf.derived.__getitem__, observations))

    def _ask(self, method: str, tasks: Sequence[Any], observations: Sequence[str]) -> list[Any]:
        replies: list[Any] = [None] * len(tasks)
        while waiting := [at for at, reply in enumerate(replies) if reply is None]:
            answers = self._pool.share(method, (), [tasks[at] for at in waiting], "solving an observation")
            for at, answer in zip(waiting, answers, strict=True):
                if isinstance(answer, AblError):
                    raise type(answer)(f"{self.path}: the observation {observations[at][:200]!r}: {answer}")
                replies[at] = answer
        return replies

    def _weights(self, inputs: Sequence[Inputs]) -> tuple[Tensor, np.ndarray]:
        """All probabilities, then two ones; and where those of each example's choices start."""
        parts, starts, used = list[Tensor](), list[np.ndarray](), 0
        for reading in self._declared.readings:
            parts.append(self._read(reading, inputs))
            starts.append(
                np.arange(used, used := used + len(parts[-1]), reading.values).reshape(len(inputs), -1)
            )
        for rule in self.rules:
            parts.append(rule().to(parts[0]) if parts else rule())
            starts.append(np.full((len(inputs), 1), used))
            used += len(parts[-1])
        if not parts:  # The one choice is a filler.
            return torch.ones(2), np.zeros((len(inputs), 1), np.int64)
        return torch.cat([*parts, parts[0].new_ones(2)]), np.hstack(starts)

    def _read(self, reading: Reading, inputs: Sequence[Inputs]) -> Tensor:
        name, events, values, terms = reading
        try:
            given = [each[term] for each in inputs for term in terms]
        except KeyError:
            given = [self._input(each, term) for each in inputs for term in terms]
        calls = [each[:1] if type(each) is tuple else (each,) for each in given]  # It may come with labels.
        # Of two values the network gives the first. NeurASP also reads one pair rightly, but not several.
        widths = [events * values] if values > 2 else [events] if events > 1 else [1, 2]
        rows = self._callers[name].probabilities(calls, widths)
        if values == 2:
            first = rows[:, :events].clamp(max=1)
            return torch.stack([first, 1 - first], 2).flatten()
        rows = rows.reshape(-1, values)
        if not (totals := rows.sum(1, keepdim=True)).all():
            rows, totals = rows + (totals == 0), totals + values * (totals == 0)
        return (rows / totals).flatten()

    def _input(self, given: Inputs, term: str) -> Any:
        """Its key may have spaces, and constants of the program."""
        constants = self._declared.constants
        for key, value in given.items():
            spelled = re.sub(
                rf"{STRING}|[\w']+|\s+", lambda word: constants.get(word[0], word[0].strip()), str(key)
            )
            if spelled == term:
                return value
        raise InputError(f"{self.path} needs an input for {term!r}, but an example has only {list(given)}")


class _ProbabilisticRule(nn.Module):
    """Its learnable probabilities share what the fixed ones leave, whatever an optimiser does."""

    fixed: Tensor
    places: Tensor

    def __init__(self, weights: list[Weight]) -> None:
        super().__init__()
        fixed = [0 if each.is_learnable else each.probability for each in weights]
        starts = {at: each.probability for at, each in enumerate(weights) if each.is_learnable}
        self._left = max(0, 1 - sum(fixed))
        self.register_buffer("fixed", torch.tensor(fixed, dtype=torch.float64), persistent=False)
        self.register_buffer("places", torch.tensor(list(starts), dtype=torch.int64), persistent=False)
        logits = torch.tensor(
            [min(each, 1) or _LEAST_START for each in starts.values()], dtype=torch.float64
        ).log()
        self.logits = nn.Parameter(logits) if starts else None

    def forward(self) -> Tensor:
        if self.logits is None:
            return self.fixed
        return self.fixed.index_put((self.places,), self._left * self.logits.softmax(0))
