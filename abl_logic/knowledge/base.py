"""What every knowledge base can be asked, whatever its language and engine."""

import logging
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.limits import Limits
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.answers import Answer, Answers, Posterior
from abl_logic.knowledge.declarations import ATTRIBUTES, Declarations, Value
from abl_logic.knowledge.probabilities import Batch, Probabilities
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import Examples, Space, numbering
from abl_logic.knowledge.values import frozen, plain
from abl_logic.knowledge.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

ENGINES = ("auto", "compiled", "solver")

logger = logging.getLogger("abl_logic")
_preparing = threading.RLock()

Facts = Sequence[Iterable[str] | None] | None
Pins = Mapping[Value, Value] | Sequence[Mapping[Value, Value] | None] | None


class KnowledgeBase(Vocabulary, ABC):
    """Every query also takes these, by keyword:

    facts: the `#external` atoms that hold, as text; a list an example.
    unknowns: values for unknowns by name, then taken as certain; one dict, or one an example.
    budget: seconds an example, for the solver.
    inputs: each example's raw inputs, for a `logic_forward` that reads them.
    """

    sources: dict[Path, str]
    """The files that it was read from, and their text."""
    fingerprint: str
    """A hash of its content, constants and columns."""
    reads_inputs = False
    probs_shape: tuple[int, ...] | None = None
    """Another shape in which the probabilities of its one input may come."""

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

    def prepare(self, lengths: Iterable[int] | None = None) -> None:
        """Ground and compile now instead of on first use."""
        for length in self.lengths if lengths is None else lengths:
            self.space(length)

    @property
    def engine(self) -> str:
        """`compiled`, or `solver` if any length prepared so far needs it."""
        if not self._spaces:
            self.prepare(self.lengths[:1])
        return "solver" if any(space.engine == "solver" for space in self._spaces.values()) else "compiled"

    @property
    def engine_reason(self) -> str:
        lengths = [length for length, space in self._spaces.items() if space.engine == self.engine]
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
        probabilities = self.read(probs, log)
        return probabilities.in_order(
            Answers(self, query.best(batch.scores, query.at_most(k)))
            for batch, query in self._queries(probabilities, results, options)
        )

    def marginals(
        self, probs: Any, results: Any = None, k: int | None = None, *, log: bool = False, **options: Any
    ) -> Any:
        """P(label | result), shaped like `probs`: exact, or over the best k. Zeros where impossible."""
        probabilities = self.read(probs, log)
        parts = [
            {
                group: part[..., 1] if group == ATTRIBUTES else part
                for group, part in posterior.marginals.items()
            }
            for posterior in self._posteriors(probabilities, results, k, options)
        ]
        return probabilities.like_probs(parts)

    def log_prob(
        self, probs: Any, results: Any = None, k: int | None = None, *, log: bool = False, **options: Any
    ) -> "torch.Tensor":
        """Each example's log P(result), differentiable: exact, or over the best k. -inf if impossible."""
        from abl_logic.knowledge import autograd, direct  # Only this query needs torch.

        if (
            k is None
            and not options
            and (quick := direct.direct_log_prob(self, probs, results, log)) is not None
        ):
            return quick
        probabilities = self.read(probs, log)
        posteriors = self._posteriors(probabilities, results, k, options)
        totals = np.empty(probabilities.size)
        for batch, posterior in zip(probabilities.batches, posteriors, strict=True):
            totals[batch.rows or slice(None)] = posterior.log_total
        needed = any(getattr(leaf, "requires_grad", False) for leaf in probabilities.leaves)
        derivatives = probabilities.derivatives([each.marginals for each in posteriors]) if needed else []
        return autograd.with_gradient(totals, probabilities.leaves, derivatives)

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
        probabilities = self.read(probs, log)
        drawn = (
            query.sample(batch.scores, n, seed + offset if offset and seed is not None else seed, exact=True)
            for offset, (batch, query) in enumerate(self._queries(probabilities, results, options))
        )
        return probabilities.in_order(Answers(self, ranked).labels for ranked in drawn)

    def query(
        self,
        length: int,
        results: Any,
        facts: Facts = None,
        unknowns: Pins = None,
        known: Mapping[str, np.ndarray] | None = None,
        inputs: Sequence[Any] | None = None,
        budget: float | None = None,
        max_iter: int | None = None,
        check_kinds: bool = True,
    ) -> Query:
        """The array level, for a batch of one length.

        `known` holds column indices by group, -1 where a label is free. `max_iter` caps the labellings that
        a Python knowledge base tries for an example. With `check_kinds`, a batch in which every result is of
        the wrong type, such as text for numbers, is an error; otherwise those examples are impossible.
        """
        space, size = self.space(length), len(results)
        _check_sizes(size, facts=facts, unknowns=unknowns, inputs=inputs)
        if budget is not None and not (isinstance(budget, Real) and budget > 0):
            raise InputError(f"budget must be a positive number of seconds, not {budget!r}")
        layout = space.layout
        given = np.full((size, layout.scored), FREE, dtype=np.int32)
        if known is not None:
            given[:, : layout.labels] = layout.join_labels(known, size)
        pins = [(slice(None), unknowns)] if isinstance(unknowns, Mapping) else enumerate(unknowns or ())
        for rows, values in pins:
            if not isinstance(values, Mapping | None):
                raise InputError(f"unknowns must be a dict of values by name, not {values!r}")
            for name, value in (values or {}).items():
                column = self._unknown_values(name, [value := frozen(plain(value))]).index(value)
                if name in layout.unknowns:
                    given[rows, layout.labels + list(layout.unknowns).index(name)] = column
        examples = Examples(
            given, results, facts, inputs, float(budget or self.limits.budget), max_iter, check_kinds
        )
        return Query(self.name, space, examples, self._log_priors)

    def _not_compiled(self, length: int, reason: str) -> BudgetError:
        return BudgetError(
            f"{self.name} does not compile for {length} inputs: {reason}. The auto engine takes it"
        )

    def space(self, length: int) -> Space:
        """The labellings of one length, prepared on first use."""
        if not isinstance(length, int | np.integer):
            raise InputError(f"length must be a number of inputs, not {length!r}")
        if length not in self._spaces:
            with _preparing:
                if (length := self.layout(length).length) not in self._spaces:
                    self._spaces[length] = space = self._make_space(length)
                    logger.info("%s, length %d: %s", self.name, length, space.reason)
        return self._spaces[length]

    @cached_property
    def flat_shapes(self) -> list[tuple[int, ...]]:
        """Shapes that one example's probabilities may have with no axis for its one input."""
        flat: list[tuple[int, ...]] = [(len(columns),) for columns in self.groups.values()]
        return [*flat, *filter(None, [self.probs_shape])] if self.lengths == (1,) else []

    def read(self, probs: Any, log: bool) -> Probabilities:
        """Check `probs`, and sort them by length."""
        return Probabilities(probs, log, self.groups, self.length_of, self.flat_shapes)

    def _about(self, labels: Any, result: Any, facts: Iterable[str] | None, options: dict[str, Any]) -> Query:
        known = self.encode(labels)
        length = self.length_of({group: len(rows) for group, rows in known.items()})
        return self._one(
            length, result, facts, options | {"known": {group: rows[None] for group, rows in known.items()}}
        )

    def _one(self, length: int, result: Any, facts: Iterable[str] | None, options: dict[str, Any]) -> Query:
        inputs = options.pop("inputs", None)
        return self.query(length, [result], [facts], inputs=None if inputs is None else [inputs], **options)

    def _queries(
        self, probabilities: Probabilities, results: Any, options: dict[str, Any]
    ) -> Iterator[tuple[Batch, Query]]:
        results = [None] * probabilities.size if results is None else results
        each = {name: options.pop(name, None) for name in ("facts", "unknowns", "inputs")} | {
            "results": results
        }
        _check_sizes(probabilities.size, **each)
        for batch in probabilities.batches:
            mine = {name: _pick(values, batch.rows) for name, values in each.items()}
            with numbering(batch.rows):
                query = self.query(batch.length, **mine, **options)
            yield batch, query

    def _posteriors(
        self, probabilities: Probabilities, results: Any, k: int | None, options: dict[str, Any]
    ) -> list[Posterior]:
        queries = self._queries(probabilities, results, options)
        return [query.posterior(batch.scores, k, exact=True) for batch, query in queries]


def require_kb(kb: object) -> None:
    if not isinstance(kb, KnowledgeBase):
        raise InputError(
            f"kb must be a knowledge base, as load_kb or a KBBase subclass makes one, not {kb!r}"
        )


def _pick(values: Any, rows: list[int] | None) -> Any:
    return (
        values
        if rows is None or values is None or isinstance(values, Mapping)
        else [values[row] for row in rows]
    )


def _check_sizes(size: int, **lists: Any) -> None:
    for name, values in lists.items():
        if values is None or (name == "unknowns" and isinstance(values, Mapping)):
            continue
        listed = (
            hasattr(values, "__len__")
            and getattr(values, "ndim", None) != 0
            and not isinstance(values, str | Mapping)
        )
        if not listed or len(values) != size:
            found = f"has {len(values)}" if listed else f"is {values!r}"
            raise InputError(f"{name} needs one entry for each of the {size} examples, but {found}")
