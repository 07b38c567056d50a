"""An ASP program whose rules can be left out one by one, to find those that a conclusion needs."""

from collections.abc import Sequence

from clingo import Function, Number, ast

from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.languages.asp.statements import without_external
from abl_logic.languages.asp.syntax import descendants

_SWITCH = "__rule"


class Switched:
    """Each constraint, and each rule that depends on the labels, holds where its switch is assumed.

    A rule that is left out may still derive its head. So leaving rules out only ever adds answer sets, and
    what the rest entail, the whole does too: default negation cannot make a reason up.
    """

    def __init__(self, program: Program, length: int) -> None:
        self._program, reader = program, program.read_for(length)
        self.plain = program.ground(reader, length)
        atoms = self.plain.session.control.symbolic_atoms
        self._undecided = {atom.symbol.name for atom in atoms if not atom.is_fact}
        self._numbers: dict[Rule, int] = {}
        statements = [self._with_switch(statement) for statement in reader.statements.written]
        statements = statements if program.facts is None else list(map(without_external, statements))
        ast.parse_string(f"#external {_SWITCH}(0..{len(self._numbers) - 1}). [free]", statements.append)
        reader.statements.written = reader.statements.checked = reader.statements.pasting = statements
        instance = program.ground(reader, length)
        self.session, self.evidence = instance.session, instance.evidence

        control = self.session.control
        control.configuration.solve.models = 1  # type: ignore[union-attr]
        control.configuration.solve.opt_mode = "ignore"  # type: ignore[union-attr]
        switches = {atom.symbol: atom.literal for atom in control.symbolic_atoms.by_signature(_SWITCH, 1)}
        self.rules = {switches[Function(_SWITCH, [Number(at)])]: rule for rule, at in self._numbers.items()}
        self.applying: set[Rule] = set()  # those with any ground instance
        with control.backend() as backend:
            for ground in self.session.program.rules:
                for switch in self.rules.keys() & ground.body:
                    self.applying.add(self.rules[switch])
                    backend.add_rule(ground.head, [-switch], choice=True)

    def allows(self, literals: Sequence[int], deadline: float) -> bool | None:
        """Whether some answer set, optimal or not, has these literals; None if time ran out."""
        return self.session.solve(list(literals), deadline).satisfiable

    def _with_switch(self, statement: ast.AST) -> ast.AST:
        if statement.ast_type != ast.ASTType.Rule:
            return statement
        names = (getattr(node, "name", "") for part in statement.body for node in descendants(part))
        restricts = str(statement.head) == "#false" or statement.head.ast_type != ast.ASTType.Literal
        if not (restricts or self._undecided.intersection(names)):
            return statement
        if not (rule := self._program.rule(statement)):
            return statement
        place, number = statement.location, self._numbers.setdefault(rule, len(self._numbers))
        switch = ast.SymbolicAtom(ast.SymbolicTerm(place, Function(_SWITCH, [Number(number)])))
        return statement.update(body=[*statement.body, ast.Literal(place, ast.Sign.NoSign, switch)])
