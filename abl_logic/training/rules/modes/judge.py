"""Which programs fit what a model reads, as the engines score them on whole examples."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, take
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.languages import AspKB
from abl_logic.languages.asp.modes.declare import MODE_FACTS
from abl_logic.languages.asp.settle import settled
from abl_logic.training.rules.evidence import WRONG
from abl_logic.training.rules.modes.naming import Meanings, is_identity, meant, naming, one_to_one
from abl_logic.training.rules.modes.shortlist import Shortlist
from abl_logic.training.rules.reading import likeliest_labels

_COST_OF_AN_ATOM = 3.0  # in log-likelihood: the preference for short programs
_WEIGHT_OF_FREQUENCIES = 0.1  # They assume that all labels are equally likely, so they only break ties.
# Many programs are tried on a few examples, and then the best of them on more.
_FIRST_INPUTS, _SECOND_INPUTS, _FEWEST_EXAMPLES = 200, 1_000, 16
_MOST_GROUNDED, _SEMIFINALISTS = 2_000, 40
_MOST_FAULTS = 20


@dataclass
class Entry:
    """A program, by its place in the shortlist, with a renaming of the classes or none."""

    place: int
    names: Meanings
    likelihoods: np.ndarray  # for each example, as a logarithm
    is_right: np.ndarray
    cost: float

    @property
    def score(self) -> float:
        return float(self.likelihoods.sum() - self.cost)

    @property
    def fit(self) -> float:
        return float(self.is_right.mean())


class Review(NamedTuple):
    """Both have the best first. `hopes` are programs that beat all others if the classes mean otherwise."""

    entries: list[Entry]
    hopes: dict[int, Meanings]

    @property
    def best(self) -> Entry:
        """With the classes as they are named."""
        return next(entry for entry in self.entries if not entry.names)


def result_shares(batch: Batch) -> np.ndarray:
    """For each example, how common its result is."""
    counts = Counter(kinds := [*map(repr, batch.results.tolist())])
    return np.array([counts[kind] for kind in kinds]) / len(kinds)


@contextmanager
def _quietly() -> Iterator[None]:
    """How each candidate compiles is of no interest."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    (logger := logging.getLogger("abl_logic")).addFilter(is_warning)
    try:
        yield
    finally:
        logger.removeFilter(is_warning)


class Judge:
    def __init__(self, kb: AspKB, examples: Batch, limits: dict[str, Any]) -> None:
        self.kb, self._limits, self._lengths = kb, limits, examples.lengths
        self.shortlist = Shortlist(kb, examples)
        self._given = settled(kb, {}, without=MODE_FACTS).rstrip()
        self._costs = _COST_OF_AN_ATOM * self.shortlist.candidates.sizes[self.shortlist.programs]
        self._loaded: dict[int, AspKB] = {}
        self._faults: dict[int, Exception] = {}

    def rules(self, place: int) -> list[str]:
        return [*map(str, self.shortlist.candidates.rules(self.shortlist.programs[place]))]

    def program(self, place: int) -> str:
        return self._text(self.rules(place))

    def kb_with(self, rules: list[str]) -> AspKB:
        with _quietly():
            kb = self.kb.rewritten(self._text(rules)) if rules else self.kb
            kb.prepare(self._lengths)
        return kb

    def loaded(self, place: int) -> AspKB:
        if place not in self._loaded:
            self._loaded[place] = self.kb_with(self.rules(place))
        return self._loaded[place]

    def usable(self, places: Iterable[int] | None = None, needed: bool = True) -> Iterator[int]:
        """Leaves out the programs that overflow, or are too large to ground, on the longer examples."""
        for place in range(len(self._costs)) if places is None else places:
            if place not in self._faults and (place in self._loaded or len(self._faults) < _MOST_FAULTS):
                try:
                    self.loaded(place)
                except (KnowledgeError, BudgetError) as error:
                    self._faults[place] = error
                else:
                    yield place
        if needed and not self._loaded:
            place, fault = next(iter(self._faults.items()))
            raise KnowledgeError(
                f"the likeliest programs fail, such as {' '.join(self.rules(place))} {fault}"
            )

    def review(
        self,
        batch: Batch,
        scores: Arrays,
        current: int | None,
        most: int,
        seed: int = 0,
        renames: bool = True,
    ) -> Review:
        """The `current` program, and the `most` promising both as the classes are named and renamed."""
        shortlist, renamed, hopes = self.shortlist, list[tuple[int, Meanings]](), {}
        priors = _WEIGHT_OF_FREQUENCIES * shortlist.scores - self._costs
        if (grid := shortlist.grid) and (batch.lengths == grid.length).any():
            named, fitted, meanings = naming(self.kb, grid, priors[: len(grid.tables)], batch, scores, seed)
            places = np.argsort(-named, kind="stable")
            for place in sorted(meanings, key=lambda place: -fitted[place]) * renames:
                if fitted[place] > named.max():
                    hopes[place] = meanings[place]
                if len(renamed) < most:
                    renamed.append((place, one_to_one(meanings[place])))
        else:
            places = np.arange(len(priors))[: _MOST_GROUNDED if shortlist.candidates.is_grounded else None]
            places = self._by_agreement(places, batch, scores, _FIRST_INPUTS)
        if not grid or (batch.lengths != grid.length).any():
            places = self._by_agreement(places[:_SEMIFINALISTS], batch, scores, _SECOND_INPUTS)
        plain = [*islice(self.usable(places.tolist()), most), *[current] * (current is not None)]
        plain += [place for place, names in renamed if is_identity(names)]
        wanted = [(place, Meanings()) for place in dict.fromkeys(plain) if place is not None]
        entries = [
            Entry(place, names, *self.scored(self.loaded(place), batch, meant(self.kb, scores, names)), cost)
            for place, names in wanted + [each for each in renamed if not is_identity(each[1])]
            for cost in self._costs[[*self.usable([place])]].tolist()
        ]
        return Review(sorted(entries, key=lambda entry: (-round(entry.score, 3), bool(entry.names))), hopes)

    def scored(self, kb: AspKB, batch: Batch, scores: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """Each example's log-likelihood, if a few results may be wrong, and whether it comes out right."""
        batch, limits = replace(batch, has_strays=True), self._limits | {"approximate": True}
        labels = batch.shown(kb, likeliest_labels(batch, scores))
        chances = np.exp(batch.query(kb, known=batch.known, **limits).posterior(scores).log_total)
        is_right = np.array(batch.query(kb, known=labels, **limits).holds(), bool)
        return np.log((1 - WRONG) * np.nan_to_num(chances) + WRONG * result_shares(batch)), is_right

    def _by_agreement(self, places: np.ndarray, batch: Batch, scores: Arrays, inputs: int) -> np.ndarray:
        """Ordered by how well they give the first examples' results from the labels that are read."""
        some = slice(max(_FEWEST_EXAMPLES, int(np.searchsorted(batch.lengths.cumsum(), inputs))))
        gains = np.log1p((1 - WRONG) / (WRONG * result_shares(batch)[some]))
        labels = likeliest_labels(batch[some], take(scores, some))
        totals = self.shortlist.hits(places, batch[some], labels) @ gains - self._costs[places]
        return places[np.argsort(-totals.round(6), kind="stable")]

    def _text(self, rules: list[str]) -> str:
        return "\n".join([self._given, "", "% Learned.", *rules, ""])
