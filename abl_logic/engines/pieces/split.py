"""From a ground program to pieces that each compile.

What the program asks for is a list of conditions. Those on the same variables are compiled together, so a
row's nine counts become one all-different. One that is too large alone is cut: helper atoms become variables,
each with a condition that defines it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import NamedTuple

from abl_logic.engines.diagram.compiler import compile_program
from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.program import GroundProgram, Rule
from abl_logic.engines.pieces.circuit import Circuit, is_literal
from abl_logic.engines.pieces.graph import Graph, Pieces

_ALONE = 8  # A condition that would have to be cut may be so many times larger.
_NODES_AN_EDGE, _FEWEST_NODES = 4, 1 << 12


class _Condition(NamedTuple):
    constraints: Sequence[Rule] = ()
    parts: Sequence[int] = ()  # the variables of the result that it decides
    loops: Sequence[int] = ()  # atoms that must have a stable model


Scope = frozenset[int]


def split(program: GroundProgram, scored: int, seconds: float, most_edges: int) -> Pieces:
    """What is not in pieces after so many seconds is left out. Raises `Unsupported`."""
    return _Splitter(program, scored, most_edges).run(time.monotonic() + seconds)


class _Splitter:
    def __init__(self, program: GroundProgram, scored: int, most_edges: int) -> None:
        self._circuit = circuit = Circuit(program)
        self._most_edges = most_edges
        self._literals = [*circuit.free, *circuit.observed]  # by variable; those of cut atoms follow
        self._evidence = frozenset(range(scored, len(self._literals)))
        self._variable = {abs(each): at for at, literals in enumerate(circuit.free) for each in literals}
        self._defining: set[int] = set()  # the atoms that took over the rules of those that were cut
        self._compiled: dict[object, Diagram | None] = {}  # Most pieces are alike but for their names.
        self._pieces: list[tuple[list[int], Diagram]] = []
        self._complete = self._determined = True

    def run(self, deadline: float) -> Pieces:
        circuit, self._deadline = self._circuit, deadline
        waiting = self._sharing_guesses(
            [_Condition(constraints=[rule]) for rule in circuit.constraints]
            + [_Condition(parts=[part]) for part in range(len(circuit.free), len(self._literals))]
            + [_Condition(loops=atoms) for atoms in circuit.loops]
        )
        while waiting:
            too_large = [each for group in self._nested(waiting) for each in self._place(group)]
            cuts = set[int]()
            waiting = [each for condition in too_large for each in self._smaller(condition, cuts)]
            waiting += self._cut(cuts)
        graph = Graph.of([len(literals) for literals in self._literals], self._pieces)
        edges = sum(len(diagram.child) for _, diagram in self._pieces)
        return Pieces(graph, edges, self._complete, self._determined)

    def _roots(self, condition: _Condition) -> list[int]:
        bodies = (rule.body for rule in condition.constraints)
        return list(chain(*bodies, *(self._literals[part] for part in condition.parts), condition.loops))

    def _scope(self, literals: Sequence[int]) -> Scope:
        rules = self._circuit.rules
        read = chain(literals, *(rule.body for atom in self._circuit.cone(literals) for rule in rules[atom]))
        return frozenset(self._variable[atom] for atom in map(abs, read) if atom not in rules)

    def _sharing_guesses(self, conditions: list[_Condition]) -> list[_Condition]:
        """Conditions that read the same guess must hold in one answer set, so they are joined."""
        if not (guessed := self._circuit.guessed):
            return conditions
        links: dict[int, list[int]] = defaultdict(list)  # from ~(a condition's place) to atoms, and back
        for at, condition in enumerate(conditions):
            links[~at] = [atom for atom in self._circuit.cone(self._roots(condition)) if atom in guessed]
            for atom in links[~at]:
                links[atom].append(~at)
        return [_joined(conditions[~at] for at in sorted(each) if at < 0) for each in components(links)]

    def _nested(self, conditions: list[_Condition]) -> Iterable[list[list[_Condition]]]:
        """Lists of conditions on equal variables, each after a list whose variables include theirs.

        What reads evidence stays apart from larger pieces: most examples settle it at once.
        """
        equal: dict[Scope, list[_Condition]] = defaultdict(list)
        apart = set[Scope]()
        for condition in conditions:
            scope = self._scope(self._roots(condition))
            equal[scope - self._evidence].append(condition)
            if condition.parts or scope & self._evidence:
                apart.add(scope - self._evidence)
        groups: dict[Scope, list[list[_Condition]]] = {}
        holding: dict[int, list[Scope]] = defaultdict(list)
        for scope in sorted(equal, key=len, reverse=True):
            hosts = [] if scope in apart or not scope else holding[min(scope)]
            host = next((each for each in reversed(hosts) if scope <= each), scope)
            groups.setdefault(host, []).append(equal[scope])
            for variable in scope if host is scope else ():
                holding[variable].append(scope)
        return groups.values()

    def _place(self, group: list[list[_Condition]]) -> Iterator[_Condition]:
        """Make as few pieces of them as fit, and yield the conditions that do not fit even alone."""
        conditions = list(chain.from_iterable(group))
        if self._add(_joined(conditions), self._most_edges * (_ALONE if len(conditions) == 1 else 1)):
            return
        if len(conditions) == 1:
            yield conditions[0]
            return
        half = len(conditions) // 2
        for fewer in group if len(group) > 1 else [conditions[:half], conditions[half:]]:
            yield from self._place([fewer])

    def _add(self, condition: _Condition, most_edges: int) -> bool:
        if time.monotonic() > self._deadline:
            self._complete = False
            return True
        variables, program = self._program(condition)
        key = most_edges, tuple(program.rules), repr(program.variables), len(program.free)
        if key not in self._compiled:
            self._compiled[key] = None
            with suppress(TooLarge):
                found, _ = compile_program(program, max(_NODES_AN_EDGE * most_edges, _FEWEST_NODES))
                self._compiled[key] = found if len(found.child) <= most_edges else None
        if diagram := self._compiled[key]:
            self._pieces.append((variables, diagram))
        return diagram is not None

    def _program(self, condition: _Condition) -> tuple[list[int], GroundProgram]:
        """Its variables, and a program for it alone in which atoms are numbered afresh."""
        roots = self._roots(condition)
        variables, atoms = sorted(self._scope(roots)) or [0], self._circuit.cone(roots)
        free = [self._literals[variable] for variable in variables]
        number = dict(zip(dict.fromkeys(chain(map(abs, chain(*free)), atoms)), count(1)))

        def renamed(literals: Iterable[int]) -> list[int]:
            return [number[literal] if literal > 0 else -number[-literal] for literal in literals]

        rules = chain(condition.constraints, *(self._circuit.rules[atom] for atom in atoms))
        return [*variables, *condition.parts], GroundProgram(
            [rule._replace(head=tuple(renamed(rule.head)), body=tuple(renamed(rule.body))) for rule in rules],
            list(map(renamed, free)),
            [renamed(self._literals[part]) for part in condition.parts],
        )

    def _smaller(self, condition: _Condition, cuts: set[int]) -> list[_Condition]:
        """What stands for a condition once the atoms that this adds to `cuts` are variables."""
        roots = self._roots(condition)
        if guessed := self._circuit.guessed.intersection(self._circuit.cone(roots)):
            cuts |= guessed
            self._determined = False
            constraints = [_Condition(constraints=[rule]) for rule in condition.constraints]
            return constraints + [_Condition(parts=[part]) for part in condition.parts]
        helpers = self._narrow_helpers(roots)
        cuts |= helpers
        self._complete &= bool(helpers)
        return [condition] if helpers else []

    def _narrow_helpers(self, roots: list[int]) -> set[int]:
        """The topmost atoms under `roots` that read several variables, but at most half of all that they do.

        The rules of a wider atom that read so few get new atoms, one for each set of variables.
        """
        rules, scopes = self._circuit.rules, dict[int, Scope]()

        def scope_of(literals: Iterable[int]) -> Scope:
            atoms = set(map(abs, literals))
            own = frozenset(self._variable[atom] for atom in atoms if atom not in rules) - self._evidence
            return own.union(*{scopes[atom] for atom in atoms if atom in scopes})

        needs = {atom: self._read_by(atom) for atom in self._circuit.cone(roots)}
        cycle: dict[int, int] = {}
        for atoms in components(needs):
            cycle.update(dict.fromkeys(atoms, atoms[0]))
            scopes.update(dict.fromkeys(atoms, scope_of(chain(*map(needs.__getitem__, atoms)))))
        narrow = range(2, len(scope_of(roots)) // 2 + 1)
        helpers, waiting, seen = set[int](), list(map(abs, roots)), set[int]()
        for atom in waiting:
            if atom in seen or atom not in rules:
                continue
            seen.add(atom)
            if len(scopes[atom]) in narrow and atom not in self._defining:
                helpers.add(atom)
                continue
            alike: dict[Scope, list[Rule]] = defaultdict(list)
            for rule in rules[atom]:
                # A cycle is cut whole or not at all.
                stays = is_literal(rule) or any(cycle.get(abs(each)) == cycle[atom] for each in rule.body)
                alike[frozenset() if stays else scope_of(rule.body)].append(rule)
            rules[atom] = []
            for scope, bodies in alike.items():
                if len(scope) in narrow:
                    helpers.add(new := self._circuit.new_atom())
                    rules[new], scopes[new] = [rule._replace(head=(new,)) for rule in bodies], scope
                rules[atom] += [Rule(False, (atom,), (new,))] if len(scope) in narrow else bodies
            waiting += [each for each in self._read_by(atom) if each in cycle]
        return helpers

    def _read_by(self, atom: int) -> list[int]:
        return [abs(literal) for rule in self._circuit.rules[atom] for literal in rule.body]

    def _cut(self, atoms: set[int]) -> Iterator[_Condition]:
        """Make them variables, which must equal what their rules derive from the reduct."""
        circuit, rules = self._circuit, self._circuit.rules
        supports = {
            atom: [literal for rule in rules[atom] for literal in rule.body if literal > 0]
            for atom in circuit.cone(sorted(atoms))
        }
        for cycle in components(supports):
            if atoms.isdisjoint(cycle):
                continue
            derived, ties = {atom: circuit.new_atom() for atom in cycle}, []
            for atom, copy in derived.items():
                rules[copy] = []
                for rule in rules.pop(atom):
                    body = tuple(derived.get(literal, literal) for literal in rule.body)
                    rule = rule._replace(head=(copy,), body=body)
                    if rule.choice:  # It derives the atom only where that is chosen.
                        self._defining.add(offer := circuit.new_atom())
                        rules[offer] = [rule._replace(choice=False, head=(offer,))]
                        rule = Rule(False, (copy,), (offer, atom))
                    rules[copy].append(rule)
                self._variable[atom] = len(self._literals)
                self._literals.append([-atom, atom])
                ties += [Rule(False, (), (atom, -copy)), Rule(False, (), (-atom, copy))]
            self._defining.update(derived.values())
            yield _Condition(constraints=ties)


def _joined(conditions: Iterable[_Condition]) -> _Condition:
    return _Condition(*(list(chain.from_iterable(each)) for each in zip(*conditions, strict=True)))
