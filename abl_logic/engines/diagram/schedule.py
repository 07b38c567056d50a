"""A program as steps that each decide a variable or apply a rule, and that keep few atoms in use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import Rule
from abl_logic.engines.diagram.separation import narrow_order

REJECTED = 0
"""The atom that constraints derive."""

_LONGEST_BODY, _LARGEST_BOUND = 6, 256
_LOCAL_VARIABLES = 3
HUB_TASKS, _HUB_TASKS_IN_CYCLE = 6, 24


class Decide(NamedTuple):
    variable: int
    atoms: dict[int, int]  # each with the value at which it holds


class Derive(NamedTuple):
    head: int
    body: Sequence[int]


class _Task(NamedTuple):
    """Rules that are applied together. A tally counts as one atom, that of its first level."""

    head: int
    reads: frozenset[int]
    rules: list[Derive]


class Schedule:
    """Its `steps` may read an atom of a cycle, but no other, before all the rules for it have been applied.

    The atoms of `tallies` say that a sum has reached some level, and are updated in place.
    The variables are decided in the `order`, if one is given. Otherwise an atom that more than `hub_tasks`
    tasks share has no say in the order.
    """

    def __init__(
        self, outline: Outline, order: list[int] | None = None, hub_tasks: float = HUB_TASKS
    ) -> None:
        self._outline, program = outline, outline.program
        self._fresh = count(program.unused_atom())
        self._decisions = [
            Decide(variable, {atom: at for at, atom in enumerate(literals) if atom > 0})
            for variable, literals in enumerate(program.free)
        ]
        for variable in range(len(program.free), len(outline.sizes)):
            values = range(outline.sizes[variable]) if variable in outline.parts else [1]
            self._decisions.append(Decide(variable, {next(self._fresh): value for value in values}))
        self._variable = {atom: variable for variable, atoms in self._decisions for atom in atoms}
        self._cycle = outline.cycle
        self._sums: dict[tuple[tuple[int, int], ...], list[int]] = {}
        self.tallies: dict[int, int] = {}
        tasks = self._needed_tasks()
        self._tasks: dict[int, list[_Task]] = defaultdict(list)
        for task in tasks:
            self._tasks[task.head].append(task)
        self._local = self._local_atoms()
        tasks = [task for task in tasks if task.head not in self._local]
        self.steps = self._steps(
            self._following(tasks, order) if order else self._ordered(tasks, hub_tasks), order
        )

    def _needed_tasks(self) -> list[_Task]:
        """What the constraints and results depend on, as normal rules."""
        outline, rules = self._outline, list[Derive]()
        for rule in chain.from_iterable(outline.constraints.values()):
            rules += self._normal(REJECTED, rule, {})
        guessed = {
            atom: self._guess(at) for stratum in outline.strata for atom, at in stratum.guessed.items()
        }
        for atom, guess in guessed.items():
            rules += [Derive(REJECTED, [atom, -guess]), Derive(REJECTED, [-atom, guess])]
        parts = [
            [
                Derive(REJECTED, [atom, -literals[value]])
                for atom, value in self._decisions[part].atoms.items()
            ]
            for part, literals in zip(outline.parts, outline.program.observed, strict=True)
        ]
        wanted = [abs(literal) for rule in chain(rules, *parts) for literal in rule.body]
        wanted += [abs(literal) for terms in self._sums for literal, _ in terms]
        seen = set(self._variable)
        for atom in wanted:
            if atom not in seen:
                seen.add(atom)
                for rule in outline.rules.get(atom, ()):
                    wanted += map(abs, rule.body)
                    rules += self._normal(atom, rule, guessed)
        for levels in self._sums.values():
            self.tallies.update(dict.fromkeys(levels, levels[0]))
        tasks = [self._task(each[0].head, each) for each in chain(([rule] for rule in rules), parts)]
        for terms, levels in self._sums.items():
            for literal, weight in terms:
                raised = [
                    Derive(level, [literal, levels[at - weight]] if at >= weight else [literal])
                    for at, level in enumerate(levels)
                ]
                tasks.append(_Task(levels[0], frozenset([abs(literal)]), raised[::-1]))
        return tasks

    def _task(self, head: int, rules: list[Derive]) -> _Task:
        atoms = (abs(literal) for rule in rules for literal in rule.body)
        return _Task(head, frozenset(self.tallies.get(atom, atom) for atom in atoms), rules)

    def _guess(self, variable: int) -> int:
        return min(self._decisions[variable].atoms)

    def _normal(self, head: int, rule: Rule, guessed: dict[int, int]) -> Iterator[Derive]:
        cycle = self._cycle.get(head, -1)
        body = [
            -guessed[-literal] if self._cycle.get(-literal) == cycle else literal for literal in rule.body
        ]
        circular = any(self._cycle.get(literal) == cycle for literal in body)
        if rule.weights is not None:
            if circular or rule.bound > _LARGEST_BOUND:
                raise TooLarge
            terms = tuple(term for term in zip(body, rule.weights, strict=True) if term[1])
            body = [self._at_least(terms, rule.bound)] if rule.bound > 0 else []
        elif len(body) > _LONGEST_BODY and not circular:
            body = [-self._at_least(tuple((-literal, 1) for literal in body), 1)]
        if head not in body:
            yield Derive(head, [*body, self._guess(self._outline.chosen[head])] if rule.choice else body)

    def _at_least(self, terms: tuple[tuple[int, int], ...], bound: int) -> int:
        levels = self._sums.setdefault(terms, [])
        levels += [next(self._fresh) for _ in range(len(levels), bound)]
        return levels[bound - 1]

    def _local_atoms(self) -> dict[int, frozenset[int]]:
        """Those that follow from a few variables, and which. They are derived when they are needed."""
        local = {atom: frozenset([variable]) for atom, variable in self._variable.items()}
        for stratum in self._outline.strata:
            if not stratum.recursive and (atom := stratum.atoms[0]) in self._tasks:
                reads = {read for task in self._tasks[atom] for read in task.reads}
                if not any(read in self._tasks and read not in local for read in reads):
                    variables = frozenset[int]().union(*(local.get(read, ()) for read in reads))
                    if len(variables) <= _LOCAL_VARIABLES:
                        local[atom] = variables
        return local

    def _following(self, tasks: list[_Task], order: list[int]) -> list[_Task]:
        """Each as soon as its variables are decided, and its atoms have come up in a task that reads one."""
        place = {variable: at for at, variable in enumerate(order)}
        moments = [
            max(
                (place[variable] for atom in task.reads for variable in self._local.get(atom, ())), default=-1
            )
            for task in tasks
        ]
        first: dict[int, int] = {}
        for moment, task in zip(moments, tasks, strict=True):
            for atom in task.reads | {task.head} if moment >= 0 else ():
                first[atom] = min(moment, first.get(atom, moment))
        for at, task in enumerate(tasks):
            if moments[at] < 0:
                moments[at] = max((first.get(atom, 0) for atom in task.reads), default=0)
        return [tasks[at] for at in sorted(range(len(tasks)), key=moments.__getitem__)]

    def _ordered(self, tasks: list[_Task], hub_tasks: float) -> list[_Task]:
        """Tasks are linked by the variables and atoms that they share, but for those that very many do."""

        def links(task: _Task) -> frozenset[int]:
            atoms = task.reads | {task.head} - {REJECTED}
            variables = {~variable for atom in atoms for variable in self._local.get(atom, ())}
            return frozenset(variables.union(atom for atom in atoms if atom not in self._local))

        linked = [links(task) for task in tasks]
        uses = Counter(chain.from_iterable(set(linked)))
        shared = [
            link
            for link, used in sorted(uses.items())
            if 1 < used <= (_HUB_TASKS_IN_CYCLE if link < 0 or link in self._cycle else hub_tasks)
        ]
        vertex = {link: at for at, link in enumerate(shared)}
        neighbours = [set[int]() for _ in shared]
        for each in set(linked):
            members = [vertex[link] for link in each if link in vertex]
            for member in members:
                neighbours[member].update(members)
        if (order := narrow_order(neighbours)) is None:
            raise TooLarge
        rank = {shared[member]: at for at, member in enumerate(order)}

        def moment(at: int) -> tuple[int, int, list[int]]:
            ranks = [rank[link] for link in linked[at] if link in rank] or [len(rank)]
            return max(ranks), min(ranks), sorted(linked[at])

        return [tasks[at] for at in sorted(range(len(tasks)), key=moment)]

    def _steps(self, tasks: list[_Task], order: list[int] | None) -> list[Decide | Derive]:
        """A task that reads an unfinished atom outside the cycles is put off until that is finished."""
        steps: list[Decide | Derive] = []
        undecided = {variable: self._decisions[variable] for variable in order or range(len(self._decisions))}
        known = set[int]()
        unapplied = Counter(task.head for task in tasks)
        waiting: dict[int, list[_Task]] = defaultdict(list)
        stack = tasks[::-1]
        while stack:
            task = stack.pop()
            if late := [atom for atom in task.reads if unapplied[atom] and atom not in self._cycle]:
                waiting[late[0]].append(task)
            elif lacking := [atom for atom in task.reads if atom in self._local and atom not in known]:
                known.add(atom := min(lacking))
                stack += [task, *self._tasks.get(atom, ())]
                while self._variable.get(atom) in undecided:
                    steps.append(undecided.pop(next(iter(undecided)) if order else self._variable[atom]))
            else:
                steps += task.rules
                if task.head not in self._local:
                    unapplied[task.head] -= 1
                    if not unapplied[task.head]:
                        stack += reversed(waiting.pop(task.head, []))
        return [*steps, *undecided.values()]
