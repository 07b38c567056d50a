"""The problem of a knowledge base that lists its candidates itself, by ABLkit's `abduce_candidates`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.fields import encoded
from abl_logic.data.inputs import Inputs
from abl_logic.data.rows import Arrays, take
from abl_logic.data.targets import USABLE
from abl_logic.errors import InputError
from abl_logic.knowledge import Posterior, Query, Ranked, Status
from abl_logic.training.methods import MOST_CANDIDATES
from abl_logic.training.problem import Problem


class _Listed(NamedTuple):
    labels: Arrays  # [candidates, rows, ...], each candidate once
    results: dict[bytes, Any]  # by `_key` of the labels


class OwnCandidates(Problem):
    """Every question is answered among those candidates, which are asked for once."""

    _beyond_fewest: int | None = None

    def limit_changes(self, most: int | float, beyond_fewest: int | None) -> None:
        super().limit_changes(most, None)
        self._beyond_fewest = beyond_fewest

    def results_of(self, examples: np.ndarray, labels: Arrays) -> list[Any]:
        return [
            self._listed[example].results[_key(labels, at)] for at, example in enumerate(examples.tolist())
        ]

    @cached_property
    def _listed(self) -> list[_Listed]:
        batch, counts = self.batch, self._label_counts()
        most = (counts if self._max_changes is None else self._max_changes).tolist()
        inputs = None if batch.pool is None else Inputs(batch.pool, batch.index)
        listed = []
        for example, predicted in enumerate(self.kb.decode_all(self.predicted(), batch.lengths)):
            if (more := self._beyond_fewest) is None:
                # A listing cannot be pruned, so with no limit a large one would never end.
                is_small = self.kb.layout(int(batch.lengths[example])).explanations <= MOST_CANDIDATES
                more = most[example] if is_small else 0
            x = None if inputs is None else inputs[example]
            answer = self.kb.abduce_candidates(predicted, batch.result(example), x, most[example], more)  # type: ignore[attr-defined]
            listed.append(self._read(example, answer))
        return listed

    def _read(self, example: int, answer: Any) -> _Listed:
        name = f"{self.kb.name}.abduce_candidates"
        if not (isinstance(answer, tuple) and len(answer) == 2 and len(answer[0]) == len(answer[1])):
            raise InputError(f"{name} must return (candidates, their results), not {answer!r}")
        candidates, results = answer
        labels = {g: np.full((len(candidates), *rows.shape[1:-1]), -1) for g, rows in self.log_probs.items()}
        if len(candidates):
            copies = self.batch[np.full(len(candidates), example)]
            for group, rows in (encoded(self.kb, name, list(candidates), copies) or {}).items():
                if (rows < 0).any():
                    raise InputError(f"{name} must give every label of a candidate, not {candidates!r}")
                labels[group][:, : rows.shape[1]] = rows
        places = {_key(labels, at): at for at in range(len(candidates))}
        once = np.array(list(places.values()), np.int64)
        return _Listed(take(labels, once), {key: results[at] for key, at in places.items()})

    def _ask(self, verb: Callable[..., Any], weights: Arrays, k: int | None, known: Arrays | None) -> Any:
        ranked = self._ranked(weights, k or max(1, *(len(each.results) for each in self._listed)), known)
        if verb is Query.best:
            return ranked
        log_total = np.logaddexp.reduce(ranked.scores, 1)
        shares = np.exp(ranked.scores - np.where(ranked.found, log_total, 0)[:, None])
        marginals = {
            g: np.einsum("bk,bk...->b...", shares, labels[..., None] == np.arange(weights[g].shape[-1]))
            for g, labels in ranked.labels.items()
        }
        return Posterior(log_total, marginals, {}, ranked.status)

    def _ranked(self, weights: Arrays, k: int, known: Arrays | None) -> Ranked:
        size = len(self.batch)
        labels = {g: np.full((size, k, *rows.shape[1:-1]), -1) for g, rows in weights.items()}
        scores = np.full((size, k), -np.inf)
        for example, listed in enumerate(self._listed):
            totals = np.zeros(len(listed.results))
            for group, rows in listed.labels.items():
                each = np.take_along_axis(weights[group][example][None], rows[..., None], -1)[..., 0]
                if known:
                    given = known[group][example]
                    each = np.where((given < 0) | (given == rows), each, -np.inf)
                totals += np.where(rows >= 0, each, 0).sum(tuple(range(1, rows.ndim)))
            order = np.argsort(-totals, kind="stable")[: min(k, np.isfinite(totals).sum())]
            scores[example, : len(order)] = totals[order]
            for group, rows in listed.labels.items():
                labels[group][example, : len(order)] = rows[order]
        found = np.isfinite(scores).sum(1)
        return Ranked(labels, {}, scores, found, np.where(found, USABLE, Status.IMPOSSIBLE).astype(np.int8))


def _key(labels: Arrays, at: int) -> bytes:
    return b"".join(rows[at].astype(np.int64).tobytes() for rows in labels.values())
