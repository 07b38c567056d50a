"""Running clingo's grounder and keeping the rules that it emits."""

import re
from collections.abc import Iterable, Sequence

import clingo
from clingo import ast

from abl_logic.engines.child import give_up
from abl_logic.engines.diagram.program import GroundProgram, Rule
from abl_logic.engines.solver.session import SOLVER_OPTIONS
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.languages.asp.arithmetic import UNCHECKED_FILE
from abl_logic.languages.asp.overflow import OVERFLOW_FILE
from abl_logic.languages.asp.source import IN_PARTS, LARGEST_INTEGER
from abl_logic.languages.asp.statements import Statements

# What is said of terms of our own, and of the negative weights that #sum+ is meant to ignore.
_HARMLESS = re.compile(r"<\w+>:0:.*: info: |.*: info: tuple ignored:\s+-\d")


class Grounding:
    """The user's statements, or `rules` in their place, and our `supplied` text, grounded.

    Unless `strict`, clingo's warnings are let pass: without its labels a program may well look incomplete.
    Those of undefined arithmetic are kept in `undefined`, as they may be of instances that cannot hold.
    """

    def __init__(
        self,
        statements: Statements,
        supplied: str,
        most_rules: int,
        *,
        strict: bool,
        rules: Iterable[ast.AST] | None = None,
    ) -> None:
        self._statements, self._most_rules = statements, most_rules
        self.program = GroundProgram()
        self.externals: dict[int, clingo.TruthValue] = {}
        self.recording = True
        self.overflow: KnowledgeError | None = None
        self.undefined: dict[str, str] = {}  # the first message for each place
        messages: list[str] = []

        def note(code: clingo.MessageCode, message: str) -> None:
            if _HARMLESS.match(message):
                return
            if code != clingo.MessageCode.OperationUndefined:
                messages.append(message)
            elif not message.startswith((OVERFLOW_FILE, UNCHECKED_FILE)):
                self.undefined.setdefault(message.partition(" ")[0], message)
            elif not self.overflow:
                self.overflow = statements.explain([message])
                if strict or message.startswith(UNCHECKED_FILE):
                    give_up(self.overflow)  # What overflows is often endless too.

        # Undefined predicates are found by name beforehand; clingo would also flag one atom that happens
        # to have no rule, which is no mistake.
        # Nor is a global variable in an aggregate, as in #max { A; B }.
        options = [
            *self._statements.arguments,
            *SOLVER_OPTIONS,
            "-Wno-atom-undefined",
            "-Wno-global-variable",
        ]
        self.control = clingo.Control(options, logger=note, message_limit=2**31 - 1)
        self.control.register_observer(self)  # type: ignore[arg-type]
        try:
            with ast.ProgramBuilder(self.control) as builder:
                for statement in statements.checked if rules is None else rules:
                    builder.add(statement)
            self.control.add(supplied)
            self.control.ground()
        except RuntimeError as error:
            errors = [message for message in messages if ": error: " in message]
            raise self._statements.explain(errors or [str(error)]) from None
        if strict and (self.overflow or messages):
            raise self.overflow or self._statements.explain(messages)

    # What follows is clingo's observer protocol.

    def rule(self, choice: bool, head: Sequence[int], body: Sequence[int]) -> None:
        self._keep(Rule(choice, head, body))

    def weight_rule(
        self, choice: bool, head: Sequence[int], lower_bound: int, body: Sequence[tuple[int, int]]
    ) -> None:
        weights = [weight for _, weight in body]
        self._check_sum(weights, "an aggregate")
        self._keep(Rule(choice, head, [literal for literal, _ in body], weights, lower_bound))

    def minimize(self, priority: int, literals: Sequence[tuple[int, int]]) -> None:
        if self.recording:
            self._check_sum([weight for _, weight in literals], "the weak constraints")
            self.program.minimised += [literal for literal, _ in literals]

    def external(self, atom: int, value: clingo.TruthValue) -> None:
        if self.recording:
            self.externals[atom] = value

    def acyc_edge(self, node_u: int, node_v: int, condition: Sequence[int]) -> None:
        self.program.acyclic = True

    def _keep(self, rule: Rule) -> None:
        if self.recording:
            self.program.rules.append(rule)
            if len(self.program.rules) > self._most_rules:
                raise BudgetError(
                    f"{self._statements.source.path}: grounding passed the limit of {self._most_rules:,} "
                    "rules. Does a recursion never end, or a rule join many inputs at once? "
                    "A large number must be given in parts."
                )

    def _check_sum(self, weights: list[int], owner: str) -> None:
        if sum(map(abs, weights)) > LARGEST_INTEGER:
            raise KnowledgeError(
                f"{self._statements.source.path}: the weights of {owner} overflow: {IN_PARTS}"
            )
