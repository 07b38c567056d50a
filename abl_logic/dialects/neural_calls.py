"""The calls of networks that DeepProbLog's proofs need: what a network is given, and each call made once."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from abl_logic.dialects.networks import Caller
from abl_logic.dialects.neural_clauses import OUTPUT, is_output
from abl_logic.dialects.program import Inputs
from abl_logic.dialects.terms import LIST, Struct, Term, Var, arguments, is_struct, replaced, shown, to_prolog
from abl_logic.errors import InputError, KnowledgeError


class _Constant:
    """Python's own value, which also answers as a term of ProbLog does."""

    args, arity = (), 0

    @property
    def value(self) -> Any:
        return int(self) if isinstance(self, int) else str(self)

    functor = value


class Integer(_Constant, int):
    pass


class Name(_Constant, str):
    """An atom, or a string with its double quotes."""


class Compound(NamedTuple):
    functor: str
    args: tuple[Any, ...]


class Form:
    """A call whose tensors are left open: in `template`, the variable named by a number is that source."""

    def __init__(self, network: str, width: int, depth: int, template: Sequence[Term], sources: int) -> None:
        self.network, self.template = network, template
        self.group = depth, network, width  # A width of 0 is for nn/3. Outputs of less depth come first.
        self.is_plain = [*template] == [Var(str(at)) for at in range(sources)]
        self.constant = None if sources else self.arguments(())

    def arguments(self, sources: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            torch.tensor([each]) if isinstance(each, float) else _argument(each, sources)
            for each in self.template
        )


class Call(NamedTuple):
    form: Form
    sources: tuple["str | Call", ...]  # each a key of the example's inputs, or a call of nn/3


def call_of(mark: Term, keys: Mapping[Term, str], forms: dict[Hashable, Any]) -> Call:
    """For a ground `nn(Network, Inputs)`, perhaps with a width. `keys` gives the terms that are inputs."""
    network, inputs, *width = arguments(mark)
    if not (isinstance(inputs, Struct) and inputs.name == LIST):
        raise KnowledgeError(f"the inputs of the network {network} must be a list, not {shown(inputs)}")
    sources: list[str | Call] = []

    def opened(part: Term) -> Term | None:
        if part in keys or is_output(part):
            sources.append(keys[part] if part in keys else call_of(arguments(part)[0], keys, forms))
            return Var(str(len(sources) - 1))
        if is_struct(part, OUTPUT, 1):
            raise InputError(f"the network {network} needs an input for {shown(part)!r}")
        return None

    template = replaced(inputs, opened)
    depth = max((each.form.group[0] + 1 for each in sources if isinstance(each, Call)), default=0)
    key = "form", network, *width, depth, to_prolog(template)  # As terms, 1 and 1.0 would be equal.
    if key not in forms:
        forms[key] = Form(str(network), int(str(*width) or 0), depth, arguments(template), len(sources))
    return Call(forms[key], tuple(sources))


class Evaluation:
    """The networks' outputs for one batch. Calls are numbered as they are first asked for."""

    def __init__(self, callers: Mapping[str, Caller]) -> None:
        self.blocks: list[Tensor] = []
        """Each is `[calls, width]`. Among the weights, each row is followed by that of none of its values."""
        self.networks: list[str] = []  # for each block
        self.starts: dict[int, int] = {}  # of a call, among the weights
        self._callers, self._used = callers, 0
        self._numbers: dict[Hashable, int] = {}
        self._outputs: dict[int, Any] = {}
        self._waiting: dict[tuple[int, str, int], list[tuple[int, Form, list[Any]]]] = defaultdict(list)

    def number(self, call: Call, given: Inputs) -> int:
        form, sources = call
        if form.group[0]:
            values = [
                given[each] if isinstance(each, str) else _Later(self.number(each, given)) for each in sources
            ]
            key: Hashable = form, *(each if type(each) is _Later else id(each) for each in values)
        else:
            values = [given[each] for each in sources]  # type: ignore[index]
            key = form, *map(id, values)
        if (number := self._numbers.get(key)) is None:
            number = self._numbers[key] = len(self._numbers)
            self._waiting[form.group].append((number, form, values))
        return number

    def run(self) -> None:
        """Make the calls that were asked for since the last time."""
        for (depth, network, width), waiting in sorted(self._waiting.items()):
            numbers, forms, sources = zip(*waiting, strict=True)
            if depth:
                sources = tuple(
                    [self._outputs[each.number] if type(each) is _Later else each for each in mine]
                    for mine in sources
                )
            calls = [
                mine if form.is_plain else form.constant or form.arguments(mine)
                for form, mine in zip(forms, sources, strict=True)
            ]
            outputs = self._ask(network, width, calls)
            if width:
                self.blocks.append(outputs)
                self.networks.append(network)
                first, self._used = self._used, self._used + len(calls) * (width + 1)
                self.starts.update(zip(numbers, range(first, self._used, width + 1), strict=True))
            else:
                self._outputs.update(zip(numbers, outputs, strict=True))
        self._waiting.clear()

    def _ask(self, network: str, width: int, calls: list[Any]) -> Any:
        caller = self._callers[network]
        try:
            return caller.probabilities(calls, [width]) if width else caller.values(calls)
        except (TypeError, AttributeError) as error:
            names = [each for call in calls for each in call if isinstance(each, Name) and each[:1] != '"']
            if not names:
                raise
            raise InputError(
                f"the network {network} failed on names such as {names[0]}, for which inputs has no tensor: "
                f"{error}"
            ) from error


class _Later(NamedTuple):
    """The output of a call that may not have been made yet."""

    number: int


def _argument(term: Term, sources: Sequence[Any]) -> Any:
    if isinstance(term, Var):
        return sources[int(term.name)]
    if isinstance(term, Struct):
        parts = [_argument(each, sources) for each in term.args]
        return parts if term.name == LIST else Compound(term.name, tuple(parts))
    if isinstance(term, int | float):
        return Integer(term) if isinstance(term, int) else term
    return Name(term if isinstance(term, str) else shown(term))
