"""The weighted queries on a batch, on arrays. Every learning method is one of these."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from abl_logic.checks import check_count
from abl_logic.errors import BudgetError, InputError, KnowledgeError
from abl_logic.knowledge.answers import Posterior, Ranked
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.layout import Arrays, Layout
from abl_logic.knowledge.matching import are_of_one_kind
from abl_logic.knowledge.part import Part
from abl_logic.knowledge.space import Examples, NoResult, numbering
from abl_logic.knowledge.structure import by_structure
from abl_logic.knowledge.unknowns import OWN, Derivatives, OwnUnknowns, Prior
from abl_logic.knowledge.values import as_array

if TYPE_CHECKING:
    from abl_logic.knowledge.prepared import Prepared

Reply = TypeVar("Reply")

_LARGEST_ANSWER = 1 << 28
_RAISE: Any = object()


class Query:
    """Made by `kb.query`. It can be asked many times.

    `scores` holds, by group, any scores that add up over labels: [batch, rows, values], and for attributes
    [batch, rows, attributes, 2]. Higher is better and -inf forbids. The log-priors of unknowns are added.
    `around` and `max_changes` keep only the labellings within so many changes of a given one.

    If each example has its own length, arrays are padded along their rows. Padding that goes in is ignored.
    Answers are as wide as the scores and name every unknown, with -1 for a label and 0 for a share that an
    example lacks.
    """

    def __init__(
        self,
        kb: "Prepared",
        lengths: int | np.ndarray,
        examples: Examples,
        known: Arrays | None,
        pins: dict[Value, np.ndarray],
        log_priors: dict[Value, np.ndarray],
        own: OwnUnknowns | None = None,
    ) -> None:
        """`own` stands for the pins and log-priors where those differ from part to part."""
        self._kb, self.lengths, self.size = kb, lengths, examples.size
        if isinstance(lengths, int):
            self._padded = False
            self.parts = [Part(kb, kb.space(lengths), None, examples, known, pins, log_priors)]
            return
        self._padded, self.parts, groups = True, [], by_structure(lengths)
        if len(groups) > 1 and examples.check_kinds:  # A stray result may be alone in its part.
            examples.check_kinds = examples.results is None or are_of_one_kind(examples.results)
        for structure, rows in groups:
            layout = kb.layout(structure, 0 if rows is None else rows[0])
            labels = self._cut(known, layout, rows)
            pinned, priors = own.of_part(layout.priors, layout.own, rows) if own else (pins, log_priors)
            if rows is None:
                part = Part(kb, kb.space(structure), None, examples, labels, pinned, priors)
            else:
                if not own:
                    pinned = {name: columns[rows] for name, columns in pins.items()}
                    priors = {name: each[rows] if each.ndim > 1 else each for name, each in priors.items()}
                with numbering(rows):
                    part = Part(kb, kb.space(structure), rows, examples[rows], labels, pinned, priors)
            self.parts.append(part)

    @property
    def layout(self) -> Layout:
        """That of the longest examples."""
        return self.parts[-1].layout

    def best(
        self, scores: Arrays, k: int = 1, around: Arrays | None = None, max_changes: Any = None
    ) -> Ranked:
        k = self._checked_count("k", k)
        return self._ranked(self._ask(Part.best, scores, around, max_changes, k), scores, k)

    def posterior(
        self,
        scores: Arrays,
        k: int | None = None,
        around: Arrays | None = None,
        max_changes: Any = None,
        *,
        exact: bool = False,
    ) -> Posterior:
        """Over all explanations, or the best k. Out of budget is a status or, if `exact`, an error."""
        k = None if k is None else self._checked_count("k", self.at_most(k))
        found = self._ask(Part.posterior, scores, around, max_changes, k, exact)
        if self._fits(scores):
            return found[0]
        return Posterior(
            self._joined([each.log_total for each in found]),
            {
                group: self._joined([each.marginals[group] for each in found], shape)
                for group, shape in self._shapes(scores).items()
            },
            {
                name: self._joined([each.unknowns.get(name) for each in found], (len(prior),))
                for name, prior in self._kb.priors.items()
            },
            self._joined([each.status for each in found], dtype=np.int8),
        )

    def slopes(
        self, scores: Arrays, priors: Sequence[Prior], is_rough: bool
    ) -> tuple[np.ndarray, Derivatives]:
        """What `gradient` gives, by scores: so the derivative by each group is its marginals."""
        found = [part.slopes(self.cut(scores, part), priors, is_rough) for part in self.parts]
        return self._joined([totals for totals, _ in found]), self.like(scores, [each for _, each in found])

    def covariances(
        self, scores: Arrays, priors: Sequence[Prior], is_rough: bool, direction: Arrays
    ) -> Derivatives:
        """What `pull` gives, by scores."""
        found = [
            part.slopes(self.cut(scores, part), priors, is_rough, self.cut(direction, part))
            for part in self.parts
        ]
        return self.like(scores, [each for _, each in found])

    def gradient(
        self, probs: Arrays, log: bool, k: int | None, priors: Sequence[Prior] = ()
    ) -> tuple[np.ndarray, Derivatives]:
        """The log of each example's total probability, exact or over the best k, and its derivatives.

        `probs` are `Probabilities.values`: the engine takes them as they come, with no scores in between.
        There is a derivative by each group of them, and by each of the `priors` that some example has.
        """
        k = None if k is None else self._checked_count("k", self.at_most(k))
        if not self._padded:
            return self.parts[0].gradient(probs, log, k, priors)
        found = [part.gradient(self.cut(probs, part), log, k, priors) for part in self.parts]
        return self._joined([totals for totals, _ in found]), self.like(probs, [each for _, each in found])

    def shares(self, probs: Arrays, log: bool, k: int | None) -> Derivatives:
        """The marginals, shaped like `probs`, which are as for `gradient`."""
        k = None if k is None else self._checked_count("k", self.at_most(k))
        return self.like(probs, [part.shares(self.cut(probs, part), log, k) for part in self.parts])

    def pull(
        self, probs: Arrays, log: bool, k: int | None, direction: Arrays, priors: Sequence[Prior] = ()
    ) -> Derivatives:
        """The derivatives of the product of `shares` with `direction`."""
        k = None if k is None else self.at_most(k)
        found = [
            part.pull(self.cut(probs, part), log, k, self.cut(direction, part), priors) for part in self.parts
        ]
        return self.like(probs, found)

    def like(self, probs: Arrays, found: list[Derivatives]) -> Derivatives:
        """Each part's arrays by group and by prior, joined and padded as `probs` are."""
        if not self._padded:
            return found[0]
        like = {key: array for each in (*found, probs) for key, array in each.items()}
        return {
            key: self._joined([each.get(key) for each in found], array.shape[1:], dtype=array.dtype)
            for key, array in like.items()
        }

    def sample(self, scores: Arrays, n: int, seed: int | None = 0, *, exact: bool = False) -> Ranked:
        """n explanations for each example, drawn in proportion to the exponential of their scores."""
        n = self._checked_count("n", n)
        random = np.random.default_rng(None if seed is None else check_count("seed", seed, least=0))
        drawn = self._ask(lambda part, mine, *_: part.sample(mine, n, random, exact), scores, None, None)
        return self._ranked(drawn, scores, n)

    def bounds(self, scores: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """Between these lies, but for rounding, the log of each example's total weight."""
        found = self._ask(lambda part, mine, *_: part.bounds(mine), scores, None, None)
        return self._joined([low for low, _ in found]), self._joined([high for _, high in found])

    def count(self) -> list[int]:
        return self._in_order([part.count() for part in self.parts])

    def holds(self) -> np.ndarray:
        """Whether the known labels are consistent with the results, under the likeliest unknowns."""
        return self._joined([part.holds() for part in self.parts], dtype=bool)

    def consistency(self) -> np.ndarray:
        """Each example's `Status`: whether the known labels fit under any values of the unknowns."""
        return self._joined([part.consistency() for part in self.parts], dtype=np.int8)

    def deduce(self, otherwise: Any = _RAISE) -> list[Any]:
        """Each complete labelling's result. One with none or several raises, or gives `otherwise`."""
        results = self.outcomes()
        for row, result in enumerate(results):
            if isinstance(result, NoResult):
                if result is NoResult.BUDGET or otherwise is _RAISE:
                    error = BudgetError if result is NoResult.BUDGET else KnowledgeError
                    raise error(f"{self._kb.name}: the labelling of example {row} {result.value}")
                results[row] = otherwise
        return results

    def outcomes(self) -> list[Any]:
        """For each complete labelling its result, or the `NoResult` that says why it has not just one."""
        return self._in_order([part.outcomes() for part in self.parts])

    def at_most(self, k: int) -> int:
        """k, or the number of all explanations if that is less, so that a huge k can mean "all of them"."""
        return min(check_count("k", k), max((part.layout.explanations for part in self.parts), default=1))

    def _checked_count(self, name: str, count: int) -> int:
        if type(count) is int and count == 1:
            return 1
        widest = max((part.layout.scored for part in self.parts), default=0)
        if (labels := math.prod((self.size, check_count(name, count), widest))) > _LARGEST_ANSWER:
            raise InputError(f"{name}={count} asks for {labels:,} labels; the limit is {_LARGEST_ANSWER:,}")
        return int(count)

    def _ask(
        self, ask: Callable[..., Reply], scores: Arrays, around: Arrays | None, max_changes: Any, *rest: Any
    ) -> list[Reply]:
        """Put a question to each part, with its share of the arrays."""
        if max_changes is not None:
            if np.shape(max_changes) not in ((), (1,), (self.size,)):
                raise InputError(f"max_changes must be a number, or one for each example: {max_changes!r}")
            max_changes = np.full(self.size, max_changes, dtype=np.int64)
        replies = []
        for part in self.parts:
            changes = max_changes if part.rows is None or max_changes is None else max_changes[part.rows]
            replies.append(ask(part, self.cut(scores, part), self.cut(around, part), changes, *rest))
        return replies

    def cut(self, arrays: Arrays | None, part: Part) -> Any:
        """One part's share of padded arrays."""
        return self._cut(arrays, part.layout, part.rows) if self._padded else arrays

    def _cut(self, arrays: Arrays | None, layout: Layout, rows: np.ndarray | None) -> Any:
        """Some examples' arrays, without the padding."""
        if arrays is None or not self._padded:
            return arrays
        cut = {}
        for group, given in arrays.items():
            array = given if type(given) is np.ndarray else as_array(given)
            if array.ndim < 2 or len(array) != self.size:
                raise InputError(
                    f"an array for {group} needs rows for each of the {self.size} examples, "
                    f"not the shape {array.shape}"
                )
            cut[group] = array[slice(None) if rows is None else rows, : layout.rows.get(group)]
        return cut

    def _fits(self, scores: Arrays) -> bool:
        """Whether one part's answer is the whole answer as it stands."""
        if not self._padded or len(self.parts) != 1:
            return not self._padded
        layout = self.parts[0].layout
        for group, rows in layout.rows.items():
            if group in scores and np.shape(scores[group])[1] != rows:
                return False
        return len(layout.unknowns) == len(self._kb.priors) and not self._kb.declarations.own_unknowns

    def _shapes(self, scores: Arrays) -> dict[str, tuple[int, ...]]:
        """Of one example's padded scores."""
        return {
            group: (np.shape(scores[group])[1] if group in scores else 0, *shape)
            for group, shape in self._kb.declarations.row_shapes.items()
        }

    def _ranked(self, found: list[Ranked], scores: Arrays, k: int) -> Ranked:
        if self._fits(scores):
            return found[0]
        return Ranked(
            {
                group: self._joined([each.labels[group] for each in found], (k, *shape[:-1]), -1, np.int64)
                for group, shape in self._shapes(scores).items()
            },
            {
                name: self._joined(
                    [each.unknowns.get(name) for each in found], (k,), -1, object if name is OWN else np.int64
                )
                for name in [*self._kb.priors, *[OWN] * self._kb.declarations.own_unknowns]
            },
            self._joined([each.scores for each in found], (k,)),
            self._joined([each.found for each in found], dtype=np.int64),
            self._joined([each.status for each in found], dtype=np.int8),
        )

    def _joined(
        self, pieces: Sequence[Any], shape: tuple[int, ...] = (), padding: int = 0, dtype: Any = np.float64
    ) -> np.ndarray:
        """From an array for each part, or None, to one with `shape` for each example."""
        if len(pieces) == 1 and pieces[0] is not None and pieces[0].shape[1:] == shape:
            return pieces[0]
        whole = np.full((self.size, *shape), padding, dtype)
        for part, piece in zip(self.parts, pieces, strict=True):
            if piece is not None:
                whole[slice(None) if part.rows is None else part.rows, *map(slice, piece.shape[1:])] = piece
        return whole

    def _in_order(self, lists: list[list[Any]]) -> list[Any]:
        if len(lists) == 1:
            return lists[0]
        return self._joined([np.fromiter(each, object, len(each)) for each in lists], dtype=object).tolist()
