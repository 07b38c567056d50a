"""A knowledge base written as a Python method."""

import hashlib
import inspect
import time
import traceback
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.searcher import Runner
from abl_logic.errors import InputError, KnowledgeError
from abl_logic.knowledge.declarations import ATTRIBUTES, Declarations
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.matching import matches
from abl_logic.knowledge.space import Examples, NoResult, Space
from abl_logic.knowledge.values import any_editable, checked_values, frozen, plain
from abl_logic.languages.functions import SearchSpace, Table, TableSpace
from abl_logic.languages.nearby import NearbyTrials
from abl_logic.languages.revision import RevisingKB
from abl_logic.utils import to_hashable

_PROBES, _PROBE_SECONDS = 200, 0.2
# Names that a subclass might well pick for its own data.
_RESERVED = {"attributes", "concepts", "groups", "layout", "lengths", "limits", "_priors", "query", "space"}


class KBBase(RevisingKB):
    """Subclass it and write `logic_forward(labels)`, or `logic_forward(labels, x)` to read the inputs too.

    pseudo_label_list: the values of a label, in column order; or a dict of them by concept.
    use_cache: with False, nothing is tabulated or remembered from one query to the next.
    key_func, cache_size: for methods of your own under `abl_cache`.
    attributes: names of yes/no concepts. Each input's label is then a list of 0 and 1.
    lengths: the numbers of inputs that an example may have; by default, any.

    Numbers match within `max_err`. A list is one result: an observed one must have its length, with None for
    a part that was not seen. A verifier may return True or False, with True as every example's result. A
    second parameter of `logic_forward` that has a default keeps it, unless it is spelt `x=None` or
    `inputs=None`; queries take the inputs as `inputs=`. Labels and results are handed over as copies.

    A small knowledge base is tabulated on first use, and again after one of its attributes is assigned to.
    After editing in place, or elsewhere, anything that the function reads, call `forget()`. A large one is
    tried in descending order of probability, until the budget or `max_iter=` ends.

    A reasoner chooses among the candidates of a subclass's own `abduce_candidates` or `revise_at_idx`. With
    no `require_more_revision` it asks for all of them if there are at most 4,096 labellings, and otherwise
    for those with the fewest changes.
    """

    def __init__(
        self,
        pseudo_label_list: Iterable[Any] | Mapping[str, Iterable[Any]] | None = None,
        max_err: float = 1e-10,
        use_cache: bool = True,
        key_func: Callable[[Any], Any] = to_hashable,
        cache_size: int | None = 4096,
        *,
        attributes: Iterable[str] = (),
        lengths: Iterable[int] = (),
        engine: str = "auto",
        limits: Limits | None = None,
    ) -> None:
        own = set(vars(self))
        name, concepts = type(self).__name__, pseudo_label_list
        for option, given in (
            ("pseudo_label_list", () if concepts is None else concepts),
            ("lengths", lengths),
        ):
            if not isinstance(given, Iterable):
                raise InputError(f"{option} must be a list or a range, not {given!r}")
        if not isinstance(concepts, Mapping):
            concepts = {} if concepts is None else {"label": concepts}
        declarations = Declarations(
            {concept: checked_values(name, concept, values) for concept, values in concepts.items()},
            tuple(attributes),
            tuple(sorted(set(lengths))),
        )
        if not declarations.groups:
            raise InputError(f"{name} needs a pseudo_label_list or attributes")
        super().__init__(name, declarations, engine, max_err, Limits.of(limits))
        self._take_options(use_cache, key_func, cache_size)
        self.sources = {}
        parameters = list(inspect.signature(self.logic_forward).parameters.values())
        self.reads_inputs = len(parameters) > 1 and _is_for_inputs(parameters[1])
        self._needs_inputs = self.reads_inputs and parameters[1].default is inspect.Parameter.empty
        self._ours = _RESERVED
        for attribute in own:
            self._refuse(attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        self._refuse(attribute)
        super().__setattr__(attribute, value)

    def _refuse(self, attribute: str) -> None:
        if attribute in vars(self).get("_ours", ()) or attribute in ("engine", "priors"):
            raise KnowledgeError(
                f"KBBase itself uses self.{attribute}, so {type(self).__name__} needs another name"
            )

    @abstractmethod
    def logic_forward(self, *arguments: Any, **options: Any) -> Any:
        """The result of a labelling, or None to reject it. It must give the same for the same arguments."""

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        return hashlib.sha256(repr((source_of(type(self)), self.groups)).encode()).hexdigest()

    def _make_space(self, length: int) -> Space:
        layout, samples = self.layout(length), list[Any]()
        if self.reads_inputs:
            obstacle = "logic_forward reads the inputs"
        elif not self.use_cache:
            obstacle = "use_cache is off"
        elif layout.explanations > self.limits.labellings:
            obstacle = f"it has too many labellings to list (over {self.limits.labellings:,})"
        else:
            obstacle = "it was asked to" if self.requested_engine == "solver" else self._too_slow(layout)
        if not obstacle:
            return TableSpace(self.name, layout, self._tabulate(layout), True, self.max_err)
        if self.requested_engine == "compiled":
            raise self._not_compiled(length, obstacle)
        runner, deduce = partial(self._runner, layout, samples), partial(self._deduce, layout)
        return SearchSpace(
            self.name,
            layout,
            obstacle,
            True,
            self.limits.labellings,
            runner,
            deduce,
            samples,
            self.reads_inputs or not self.use_cache,
        )

    def _too_slow(self, layout: Layout) -> str:
        if self.requested_engine == "compiled" or layout.explanations <= _PROBES:
            return ""
        labels, start, calls = self._labeller(layout), time.thread_time(), 0
        for choice in np.random.default_rng(0).integers(layout.sizes, size=(_PROBES, layout.scored)).tolist():
            self._forward(labels(choice))
            calls += 1
            if time.thread_time() - start > _PROBE_SECONDS:
                break
        seconds = (time.thread_time() - start) / calls * layout.explanations
        return f"tabulating it would take about {seconds:,.0f} s" if seconds > self.limits.seconds / 2 else ""

    def _tabulate(self, layout: Layout) -> Table:
        places: dict[Any, int] = {}
        results: list[Any] = []
        which = []
        for labels in map(self._labeller(layout), product(*map(range, layout.sizes))):
            result = self._forward(labels)
            try:
                at = -1 if result is None else places.setdefault(frozen(result), len(places))
            except TypeError:
                raise KnowledgeError(
                    f"{self.name}: the result {result!r} of {labels} cannot be compared"
                ) from None
            if at == len(results):
                results.append(result)
            which.append(at)
        codes = np.array(which)
        rest = accepted = np.flatnonzero(codes >= 0)
        rows = np.empty((len(accepted), layout.scored), np.min_scalar_type(layout.sizes.max()))
        for variable in reversed(range(layout.scored)):
            rest, rows[:, variable] = np.divmod(rest, layout.sizes[variable])
        return Table(rows, codes[accepted], results)

    def _runner(self, layout: Layout, samples: list[Any], examples: Examples) -> Runner:
        labels, kinds = self._labeller(layout), set(map(type, samples))
        reads_inputs = self.reads_inputs

        def outcome(choice: tuple[int, ...], observed: tuple[Any, int]) -> Any:
            if reads_inputs:
                result = self._forward(labels(choice), *self._inputs(examples, observed[1]))
            else:
                result = self._forward(labels(choice))
            if result is not None and type(result) not in kinds:
                kinds.add(type(result))
                samples.append(result)
            return result

        def fits(observed: tuple[Any, int], result: Any) -> bool:
            return result is not None and matches(observed[0], result, self.max_err)

        return NearbyTrials(
            layout.sizes.tolist(),
            lambda choice, observed: fits(observed, outcome(choice, observed)),
            examples.max_iter,
            outcome=outcome,
            fits=fits,
            is_shared=not reads_inputs,
        ).each

    def _deduce(self, layout: Layout, examples: Examples) -> list[Any]:
        labellings = map(self._labeller(layout), examples.known.tolist())
        results = [
            self._forward(labels, *self._inputs(examples, row)) for row, labels in enumerate(labellings)
        ]
        return [NoResult.REJECTED if result is None else result for result in results]

    def _inputs(self, examples: Examples, row: int) -> list[Any]:
        if examples.inputs is not None:
            return [examples.inputs[row]] if self.reads_inputs else []
        if self._needs_inputs:
            raise InputError(f"{self.name}.logic_forward reads each example's inputs, so pass inputs=")
        return []

    def _labeller(self, layout: Layout) -> Callable[[Sequence[int]], Any]:
        """From a value for each variable to what `logic_forward` takes. It runs millions of times."""
        readers, start = {}, 0
        for group, shape in layout.shapes.items():
            width = len(self.attributes) if group == ATTRIBUTES else 1
            readers[group] = _reader(
                self.concepts.get(group), start, start := start + shape[0] * width, width
            )
        if len(readers) == 1:
            return readers.popitem()[1]
        return lambda choice: {group: read(choice) for group, read in readers.items()}

    def _forward(self, labels: Any, *inputs: Any) -> Any:
        try:
            return plain(self.logic_forward(labels, *inputs))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            raise KnowledgeError(
                f"{frame.filename}:{frame.lineno}: logic_forward raised {error!r} on the labels {labels}"
            ) from error


def source_of(cls: type) -> str:
    with suppress(OSError, TypeError):  # A class typed at the prompt has no source.
        return inspect.getsource(cls)
    return cls.__name__


def _is_for_inputs(parameter: inspect.Parameter) -> bool:
    """A parameter with a default is the author's own, unless it is spelt `x=None` or `inputs=None`."""
    named = parameter.default is None and parameter.name in ("x", "inputs")
    return parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and (
        parameter.default is parameter.empty or named
    )


def _reader(
    values: Sequence[Any] | None, start: int, end: int, width: int
) -> Callable[[Sequence[int]], list[Any]]:
    if values is None:
        return lambda choice: [list(choice[at : at + width]) for at in range(start, end, width)]
    if any_editable(values):
        return lambda choice: [plain(values[at]) for at in choice[start:end]]
    return lambda choice: [values[at] for at in choice[start:end]]
