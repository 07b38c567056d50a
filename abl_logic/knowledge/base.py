"""What every knowledge base can be asked, whatever its language and engine."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.form import OutOfRange
from abl_logic.engines.limits import Limits
from abl_logic.errors import BudgetError, InputError
from abl_logic.forks import ProcessLock
from abl_logic.knowledge.answers import Answer, Answers, Status
from abl_logic.knowledge.declarations import Declarations, Value
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.probabilities import Probabilities
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import Examples, Space, check_size, listed_facts, numbering
from abl_logic.knowledge.structure import Length, Structure, by_structure, checked_lengths
from abl_logic.knowledge.unknowns import OwnUnknowns
from abl_logic.knowledge.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

ENGINES = ("auto", "compiled", "solver")
_PREPARED_AT_ONCE = 1 << 12

logger = logging.getLogger("abl_logic")
_preparing = ProcessLock()

Facts = Sequence[Iterable[str] | None] | np.ndarray | None
Pins = Mapping[Value, Value] | Sequence[Mapping[Value, Value] | None] | None


class KnowledgeBase(Vocabulary, ABC):
    """Every query also takes these, by keyword:

    facts: the `#external` atoms that hold, as text; a list an example.
    unknowns: values for unknowns by name, then taken as certain; one dict, or one an example.
    priors: probabilities by unknown, [values] or [batch, values], in place of `self.priors`.
    budget: seconds an example, for the solver.
    approximate: let sums and samples be estimates where exact ones are not cheap.
    inputs: each example's raw inputs, for a `logic_forward` that reads them.
    """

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

    def deduce(self, labels: Any, *, facts: Iterable[str] | None = None, **options: Any) -> Any:
        """The one result of a labelling; an error if it has none or several."""
        return self._about(labels, None, facts, options).deduce()[0]

    def consistent(
        self, labels: Any, result: Any = None, *, facts: Iterable[str] | None = None, **options: Any
    ) -> bool:
        """Whether a labelling, in which None is any label, is consistent with a result."""
        return bool(self._about(labels, result, facts, options).holds()[0])

    def count(
        self,
        result: Any = None,
        *,
        length: int | None = None,
        facts: Iterable[str] | None = None,
        **options: Any,
    ) -> int:
        """The number of consistent labellings."""
        if length is None and len(self.lengths) != 1:
            raise InputError(f"{self.name} takes several numbers of inputs, so pass length=")
        return self._one(self.lengths[0] if length is None else length, result, facts, options).count()[0]

    def abduce(
        self, probs: Any, results: Any = None, k: int = 1, *, log: bool = False, **options: Any
    ) -> list[Answer]:
        """For each example, its k most probable explanations."""
        probabilities, query = self._given(probs, results, log, options)
        return list(Answers(self, query.best(probabilities.scores, query.at_most(k)), query.lengths))

    def marginals(
        self, probs: Any, results: Any = None, k: int | None = None, *, log: bool = False, **options: Any
    ) -> Any:
        """P(label | result), shaped like `probs`: exact, or over the best k. Zeros where impossible."""
        probabilities, query = self._given(probs, results, log, options)
        return probabilities.like_probs(query.posterior(probabilities.scores, k, exact=True).marginals)

    def log_prob(
        self, probs: Any, results: Any = None, k: int | None = None, *, log: bool = False, **options: Any
    ) -> "torch.Tensor":
        """Each example's log P(result), differentiable: exact, or over the best k. -inf if impossible."""
        probabilities, totals, derivatives = self.differentiate(probs, results, k, log, options)
        return _autograd().with_gradient(totals, probabilities, derivatives)

    def differentiate(
        self, probs: Any, results: Any, k: int | None, log: bool, options: dict[str, Any]
    ) -> tuple[Probabilities, np.ndarray, list[np.ndarray]]:
        """`probs` as they were read, each example's log P(result), and its derivative by each leaf."""
        probabilities, query = self._given(probs, results, log, options)
        try:
            totals, derivatives = query.gradient(probabilities.values, bool(log), k)
        except OutOfRange:
            raise probabilities.mistake() from None
        return probabilities, totals, probabilities.by_leaf(derivatives)

    def is_exact(self, probs: Any, results: Any = None, *, log: bool = False, **options: Any) -> list[bool]:
        """For each example, whether `marginals` and `log_prob` are exact even with `approximate=True`."""
        probabilities, query = self._given(probs, results, log, options | {"approximate": True})
        status = query.posterior(probabilities.scores).status
        return ((status == Status.OPTIMAL) | (status == Status.IMPOSSIBLE)).tolist()

    def bounds(
        self, probs: Any, results: Any = None, budget: float = 1, *, log: bool = False, **options: Any
    ) -> tuple["torch.Tensor", "torch.Tensor"]:
        """Low and high, which hold each example's log P(result) for certain. More seconds tighten them."""
        probabilities, query = self._given(probs, results, log, options | {"budget": budget})
        return _autograd().widened(*query.bounds(probabilities.scores), probabilities)

    def sample(
        self,
        probs: Any,
        results: Any = None,
        n: int = 1,
        seed: int | None = 0,
        *,
        log: bool = False,
        **options: Any,
    ) -> list[list[Any]]:
        """For each example, n labellings drawn from P(labelling | result); none where that is impossible."""
        probabilities, query = self._given(probs, results, log, options)
        return Answers(self, query.sample(probabilities.scores, n, seed, exact=True), query.lengths).labels

    def query(
        self,
        length: Length | Sequence[int] | np.ndarray,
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
    ) -> Query:
        """The array level, for a batch of one length or with a length for each example.

        With the latter, `results` may be None: nothing is observed.
        `known` holds column indices by group, -1 where a label is free. `max_iter` caps the labellings that
        a Python knowledge base tries for an example. With `check_kinds`, a batch in which every result is of
        the wrong type, such as text for numbers, is an error; otherwise those examples are impossible.
        """
        if isinstance(length, Structure):
            length = np.fromiter([length] * len(results), object)
        if isinstance(length, (int, np.integer)):
            if results is None:
                raise InputError("with one length, results must be a list; an entry may be None")
            length, size = int(length), len(results)
        else:
            size = len(length := checked_lengths(length))
        options = budget, max_iter, check_kinds, priors, approximate
        return self._query(length, size, results, facts, unknowns, known, inputs, *options)

    def _query(
        self,
        lengths: int | np.ndarray,
        size: int,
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
    ) -> Query:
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
            return self._own_query(lengths, examples, known, unknowns, priors)
        return Query(
            self,
            lengths,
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

    def _about(self, labels: Any, result: Any, facts: Iterable[str] | None, options: dict[str, Any]) -> Query:
        known = self.encode(labels)
        (facts,) = [None] if facts is None else listed_facts([facts])
        length = self.structure_of({group: len(rows) for group, rows in known.items()}, facts)
        return self._one(
            length, result, facts, options | {"known": {group: rows[None] for group, rows in known.items()}}
        )

    def _one(
        self, length: Length, result: Any, facts: Iterable[str] | None, options: dict[str, Any]
    ) -> Query:
        inputs = options.pop("inputs", None)
        results, atoms, inputs = (None if each is None else [each] for each in (result, facts, inputs))
        return self._query(self.space(length).layout.length, 1, results, atoms, inputs=inputs, **options)

    def _given(
        self, probs: Any, results: Any, log: bool, options: dict[str, Any]
    ) -> tuple[Probabilities, Query]:
        facts = None
        if self.declarations.own_shows:
            facts = options["facts"] = listed_facts(options.get("facts"))
        probabilities = Probabilities(self, probs, log, facts)
        return probabilities, self._query(probabilities.lengths, probabilities.size, results, **options)


@cache
def _autograd() -> Any:
    """Only `log_prob` needs torch. An import statement there would take a microsecond of every call."""
    return import_module("abl_logic.knowledge.autograd")


def require_kb(kb: object) -> None:
    if not isinstance(kb, KnowledgeBase):
        raise InputError(
            f"kb must be a knowledge base, as load_kb or a KBBase subclass makes one, not {kb!r}"
        )
