"""What every knowledge base can be asked, whatever its language and engine."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.checks import check_count
from abl_logic.engines.form import OutOfRange
from abl_logic.errors import InputError
from abl_logic.knowledge.answers import Answer, Answers, Status
from abl_logic.knowledge.atoms import Asking, AtomProbs, checked_atoms
from abl_logic.knowledge.inference import Inference
from abl_logic.knowledge.inferred import Inferences
from abl_logic.knowledge.prepared import Prepared
from abl_logic.knowledge.probabilities import Probabilities
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import listed_facts
from abl_logic.knowledge.structure import Length

if TYPE_CHECKING:
    import torch

_MOST_ASKINGS = 8


class KnowledgeBase(Prepared):
    """Every query also takes these, by keyword:

    facts: the atoms that hold, as text: `#external`, `#defined` or `dynamic` ones; a list an example.
    unknowns: values for unknowns by name, then taken as certain; one dict, or one an example.
    priors: probabilities by unknown, [values] or [batch, values], in place of `self.priors`.
    A tensor gets a gradient wherever `probs` would.
    budget: seconds an example, for the solver.
    approximate: let sums and samples be estimates where exact ones are not cheap.
    inputs: each example's raw inputs, for a `logic_forward` that reads them.
    """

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
        """P(label | result), shaped like `probs`: exact, or over the best k. Zeros where impossible.

        Arrays give arrays. Tensors, among `probs` or `priors`, give tensors that are differentiable by them.
        """
        probabilities, query = self._given(probs, results, log, options)
        values, log = probabilities.values, bool(log)
        if not probabilities.has_tensors:
            values = {group: array.astype(np.float64, copy=False) for group, array in values.items()}
        try:
            shares = probabilities.like_leaves(query.shares(values, log, k))
        except OutOfRange:
            raise probabilities.mistake() from None

        def pull(directions: list[np.ndarray]) -> list[np.ndarray]:
            direction = probabilities.like_values(directions)
            return probabilities.by_leaf(query.pull(values, log, k, direction, probabilities.priors))

        if probabilities.has_tensors:
            shares = _autograd().shaped_like_leaves("marginals", shares, probabilities, pull)
        return probabilities.like_probs(shares)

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
            totals, derivatives = query.gradient(probabilities.values, bool(log), k, probabilities.priors)
        except OutOfRange:
            raise probabilities.mistake() from None
        return probabilities, totals, probabilities.by_leaf(derivatives)

    def infer(self, probs: Any, k: int | None = 1, *, log: bool = False, **options: Any) -> Inferences:
        """For each example, its k likeliest results, each summed over its labellings; with None, all of them.

        An answer has `results`, their differentiable `log_probs`, which are those of `log_prob`, and a
        `status`. A result in parts is searched for within `budget`. One that lacks some parts is ranked by
        the labellings that give just it, though its `log_prob` also counts those that add to it.
        """
        probabilities, query = self._given(probs, None, log, options)
        try:
            found = Inference(query, probabilities.values, bool(log), k if k is None else check_count("k", k))
        except OutOfRange:
            raise probabilities.mistake() from None

        def pull(directions: list[np.ndarray]) -> list[np.ndarray]:
            return probabilities.by_leaf(found.pull(directions[0], probabilities.priors))

        def as_tensor() -> "torch.Tensor":
            return _autograd().as_tensor("infer", found.log_probs, probabilities, pull)

        # With no tensor there is no gradient to record now, and PyTorch can wait until it is needed.
        return Inferences(self, found, as_tensor() if probabilities.has_tensors else as_tensor)

    def atom_probs(
        self, probs: Any, atoms: Sequence[str], results: Any = None, *, log: bool = False, **options: Any
    ) -> "torch.Tensor":
        """[batch, atoms], differentiable: P(some answer set holds the atom and the result) / P(result).

        `atoms` are ground atoms as text, or in Prolog goals. With no `results`, the condition is that the
        constraints hold. An impossible example has zeros. Each new list of atoms is compiled on first use.
        """
        found = AtomProbs(self, probs, checked_atoms(atoms), results, log, options)
        return _autograd().as_tensor("atom_probs", found.values, found.probabilities, found.pull)

    def asking(self, atoms: tuple[str, ...]) -> Asking:
        """The knowledge base that can observe these atoms. The last few are kept."""
        kept = vars(self).setdefault("_askings", {})
        kept[atoms] = found = kept.pop(atoms, None) or self._asking(atoms)
        for oldest in list(kept)[:-_MOST_ASKINGS]:
            kept.pop(oldest, None)
        return found

    def _asking(self, atoms: tuple[str, ...]) -> Asking:
        raise InputError(
            f"{self.name} is a function from labels to a result, so it has no atoms; infer gives the "
            "probabilities of its results, and marginals those of its labels"
        )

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
        return self.query(self.space(length).layout.length, results, atoms, inputs=inputs, size=1, **options)

    def _given(
        self, probs: Any, results: Any, log: bool, options: dict[str, Any]
    ) -> tuple[Probabilities, Query]:
        facts = None
        if self.declarations.own_shows:
            facts = options["facts"] = listed_facts(options.get("facts"))
        probabilities = Probabilities(self, probs, log, facts)
        query = self.query(probabilities.lengths, results, size=probabilities.size, **options)
        if options.get("priors"):
            probabilities.trace(options["priors"])
        return probabilities, query


@cache
def _autograd() -> Any:
    """Only a gradient needs torch. An import statement there would take a microsecond of every call."""
    return import_module("abl_logic.knowledge.autograd")


def require_kb(kb: object) -> None:
    if not isinstance(kb, KnowledgeBase):
        raise InputError(
            f"kb must be a knowledge base, as load_kb or a KBBase subclass makes one, not {kb!r}"
        )
