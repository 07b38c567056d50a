"""A knowledge base's spaces, each prepared on first use, and the queries that are made on them."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from abl_logic.engines.limits import Limits
from abl_logic.errors import BudgetError, InputError
from abl_logic.forks import ProcessLock
from abl_logic.knowledge.declarations import Declarations, Value
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import Examples, Space, check_size, listed_facts, numbering
from abl_logic.knowledge.structure import Length, Structure, by_structure, checked_lengths
from abl_logic.knowledge.unknowns import OwnUnknowns
from abl_logic.knowledge.vocabulary import Vocabulary

ENGINES = ("auto", "compiled", "solver")
_PREPARED_AT_ONCE = 1 << 12

logger = logging.getLogger("abl_logic")
_preparing = ProcessLock()

Facts = Sequence[Iterable[str] | None] | np.ndarray | None
Pins = Mapping[Value, Value] | Sequence[Mapping[Value, Value] | None] | None


class Prepared(Vocabulary, ABC):
    """The half of a `KnowledgeBase` that works on arrays."""

    sources: dict[Path, str]
    """The files that it was read from, and their text."""
    fingerprint: str
    """A hash of its content, constants and columns."""
    reads_inputs = False

    def __init__(
        self, name: str, declarations: Declarations, engine: str, max_err: float, limits: Limits
    ) -> None:
        super().__init__(name, declarations)
        if engine not in ENGINES:
            raise InputError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
        if not (isinstance(max_err, Real) and 0 <= max_err < math.inf):
            raise InputError(f"max_err must be a number, 0 or more, not {max_err!r}")
        self.requested_engine: str = engine
        self.max_err: float = max_err
        self.limits: Limits = limits
        self._spaces: dict[int, Space] = {}

    @abstractmethod
    def _make_space(self, length: int) -> Space: ...

    def prepare(self, lengths: Iterable[int] | None = None, facts: Facts = None) -> None:
        """Ground and compile now instead of on first use. With `facts`, give a length an example."""
        if facts is None or not (self.declarations.defined or self.declarations.has_externals):
            lengths = lengths.tolist() if isinstance(lengths, np.ndarray) else lengths
            for length in self.lengths if lengths is None else dict.fromkeys(lengths):
                self.space(length)
            return
        lengths, facts = checked_lengths(lengths), listed_facts(facts)
        check_size("facts", facts, len(lengths))
        for start in range(0, len(lengths), _PREPARED_AT_ONCE):
            with numbering(rows := slice(start, start + _PREPARED_AT_ONCE)):
                some = np.fromiter(facts[rows], object)
                for structure, members in by_structure(self.structures(lengths[rows], some.tolist())):
                    with numbering(members):
                        self.space(structure).prepare((some if members is None else some[members]).tolist())

    def is_compiled(self, lengths: Sequence[int] | np.ndarray | None = None) -> bool:
        """Whether exact sums are cheap at all these lengths; by default, at all that are prepared so far."""
        if lengths is not None:
            return all(self.space(length).is_compiled for length in set(checked_lengths(lengths).tolist()))
        if not self._spaces:
            self.prepare(self.lengths[:1])
        return all(space.is_compiled for space in self._spaces.values())

    @property
    def engine(self) -> str:
        """`compiled`, or `solver` if any length prepared so far needs it."""
        return "compiled" if self.is_compiled() else "solver"

    @property
    def engine_reason(self) -> str:
        compiled = self.is_compiled()
        lengths = [key for key, space in self._spaces.items() if space.is_compiled == compiled]
        return self._spaces[max(lengths)].reason if lengths else "no length has been prepared yet"

    def query(
        self,
        length: Any,
        results: Any,
        facts: Facts = None,
        unknowns: Pins = None,
        known: Arrays | None = None,
        inputs: Sequence[Any] | None = None,
        budget: float | None = None,
        max_iter: int | None = None,
        check_kinds: bool = True,
        priors: Mapping[Value, Any] | None = None,
        approximate: bool = False,
        *,
        size: int | None = None,
    ) -> Query:
        """The array level, for a batch of one length or with a length for each example.

        With the latter, `results` may be None: nothing is observed.
        `known` holds column indices by group, -1 where a label is free. `max_iter` caps the labellings that
        a Python knowledge base tries for an example. With `check_kinds`, a batch in which every result is of
        the wrong type, such as text for numbers, is an error; otherwise those examples are impossible.
        Whoever gives the `size` of the batch vouches for `length`, and may leave `results` None.
        """
        if size is None:
            length, size = _sized(length, results)
        if results is not None:
            check_size("results", results, size)
        if facts is not None or inputs is not None or unknowns is not None:
            check_size("facts", facts, size)
            check_size("inputs", inputs, size)
            check_size("unknowns", None if isinstance(unknowns, Mapping) else unknowns, size)
        if budget is not None and not (isinstance(budget, (float, int, Real)) and budget > 0):
            raise InputError(f"budget must be a positive number of seconds, not {budget!r}")
        inputs, budget = inputs if self.reads_inputs else None, float(budget or self.limits.budget)
        declared = self.declarations
        facts = listed_facts(facts) if declared.defined or declared.has_externals else facts
        examples = Examples(size, results, facts, inputs, budget, max_iter, check_kinds, None, approximate)
        if declared.own_shows or declared.own_unknowns:
            return self._own_query(length, examples, known, unknowns, priors)
        return Query(
            self,
            length,
            examples,
            known,
            {} if unknowns is None else self._unknowns.pins(unknowns, size),
            self._log_priors
            if priors is None
            else self._log_priors | self._unknowns.log_priors(priors, size),
        )

    def _own_query(
        self, lengths: int | np.ndarray, examples: Examples, known: Arrays | None, unknowns: Pins, priors: Any
    ) -> Query:
        """For examples whose facts may declare what they show, or do not know."""
        structures = self.structures(np.broadcast_to(lengths, examples.size), examples.facts)
        names = dict.fromkeys(self.priors)
        if unknowns is not None or priors is not None:
            names |= {name: None for each, _ in by_structure(structures) for name, *_ in each.unknowns or ()}
        own = OwnUnknowns(self.name, examples.size, unknowns, priors, self._log_priors, names)
        return Query(self, structures, examples, known, {}, {}, own)

    def _not_compiled(self, length: int, reason: str) -> BudgetError:
        return BudgetError(
            f"{self.name} does not compile for {length} inputs: {reason}. The auto engine takes it"
        )

    def space(self, length: Length) -> Space:
        """The labellings of one length or structure, prepared on first use."""
        if not isinstance(length, (int, np.integer, Structure)):
            raise InputError(f"length must be a number of inputs, not {length!r}")
        layout = self.layout(length)
        if (length := layout.length) not in self._spaces:
            with _preparing():
                if length not in self._spaces:
                    self._spaces[length] = space = self._make_space(length)
                    logger.info("%s, length %d: %s", self.name, length, space.reason)
        space = self._spaces[length]
        return space if layout.structure == space.layout.structure else space.of(layout)


def _sized(length: Length | Sequence[int] | np.ndarray, results: Any) -> tuple[int | np.ndarray, int]:
    if isinstance(length, Structure):
        length = np.fromiter([length] * len(results), object)
    if not isinstance(length, (int, np.integer)):
        return (lengths := checked_lengths(length)), len(lengths)
    if results is None:
        raise InputError("with one length, results must be a list; an entry may be None")
    return int(length), len(results)
