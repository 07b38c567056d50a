"""The programs that a knowledge base's modes allow, and the results that each of them gives."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.knowledge.declarations import Value
from abl_logic.languages.asp.modes.bodies import candidate_rules
from abl_logic.languages.asp.modes.cases import Cases
from abl_logic.languages.asp.modes.families import families_of, teams_of
from abl_logic.languages.asp.modes.rule import Atom, Rule
from abl_logic.languages.asp.modes.trials import Rows, Trials
from abl_logic.languages.asp.terms import value_of
from abl_logic.wording import counted, large

if TYPE_CHECKING:
    from abl_logic.languages.asp.kb import AspKB

NO_RESULT = 0
# A program whose head has inputs must be grounded; any other is read off the tables of its rules.
MOST_GROUNDED, MOST_READ_OFF = 10_000, 2_000_000
_CELLS_A_CHUNK = 1 << 21


class Candidates:
    """Programs by number, the shortest first. Of `total`, the longest are left out if there are too many.

    Rules count as the same if they derive the same in all the `cases`.
    """

    def __init__(self, kb: "AspKB", cases: list[Cases]) -> None:
        self._name, self._modes = kb.name, kb.declarations.modes
        allowed = candidate_rules(self._modes, kb.name)
        self._trials = Trials(kb, self._modes)
        families = families_of(allowed, self._modes, self._trials, cases)
        teams = teams_of(families, self._modes, self._trials, cases, kb.name)
        if not teams:
            raise self.barren()
        self._rules = [rule for family in families for rule in family.members]
        ends = np.cumsum([len(family.members) for family in families])
        self._members = np.split(np.arange(len(self._rules), dtype=np.int32), ends[:-1])
        self._rule_sizes = np.array([*(rule.size for rule in self._rules), 0])
        self.is_grounded = bool(self._modes.inputs)
        self.total, longest, self.is_cut = self._census(teams)
        programs = np.concatenate([self._programs_of(team, longest) for team in teams])
        sizes = self._rule_sizes[programs].sum(1)
        order = sizes.argsort(kind="stable")
        self._programs, self.sizes = programs[order], sizes[order]
        self.codes: dict[Value, int] = {}  # of the results met so far, from 1

    def __len__(self) -> int:
        return len(self._programs)

    def rules(self, program: int) -> list[Rule]:
        return [self._rules[at] for at in self._programs[program] if at >= 0]

    def tables(self, programs: np.ndarray, cases: list[Cases]) -> Iterator[np.ndarray]:
        """The code of each program's one result in each case, for some of the programs at a time."""
        count = sum(each.size for each in cases)
        if self.is_grounded:
            yield self._results([self.rules(program) for program in programs], cases)
            return
        used, places = np.unique(self._programs[programs], return_inverse=True)
        rules, places = [self._rules[at] for at in used if at >= 0], places.reshape(len(programs), -1)
        steps = self._trials.steps(rules, cases)
        heads = np.zeros((len(used), count), np.int32)
        heads[steps.owners + (used[0] < 0), steps.cases] = steps.codes + 1
        facts = [
            Atom(self._modes.learned[0], (*map(str, term.arguments[1].arguments),)) for term in steps.terms
        ]
        by_head = self._results([[], *([Rule(fact, ())] for fact in facts)], cases)
        for some in np.array_split(places, math.ceil(len(programs) * count / _CELLS_A_CHUNK)):
            yield np.take_along_axis(by_head, reduce(np.maximum, (heads[column] for column in some.T)), 0)

    def summary(self) -> str:
        cut = f", of which only those of up to {self.sizes[-1]} atoms are searched" * self.is_cut
        return f"The modes allow {counted(self.total, 'program')}{cut}."

    def barren(self) -> KnowledgeError:
        return KnowledgeError(
            f"{self._name}: no program of up to {self._modes.max_rules} rules, with up to "
            f"{self._modes.max_body} atoms in a body, gives every labelling just one result. Raise max_rules "
            "or max_body, or add modes that lead from the labels to the head."
        )

    def _results(self, programs: list[list[Rule]], cases: list[Cases]) -> np.ndarray:
        rows: Rows = self._trials.results(programs, cases)
        codes = [self.codes.setdefault(value_of(term), len(self.codes) + 1) for term in rows.terms]
        table, found = np.zeros((2, len(programs), sum(each.size for each in cases)), np.int32)
        table[rows.owners, rows.cases] = np.array(codes, np.int32)[rows.codes]
        np.add.at(found, (rows.owners, rows.cases), 1)
        return np.where(found == 1, table, NO_RESULT)

    def _census(self, teams: list[tuple[int, ...]]) -> tuple[int, int, bool]:
        """How many programs there are, the size up to which all can be tried, and whether any is longer."""
        by_size = [np.bincount(self._rule_sizes[members]).astype(float) for members in self._members]
        counts = np.zeros(self._modes.max_rules * (self._modes.max_body + 1) + 1)
        for team in teams:
            orders = math.prod(map(math.factorial, Counter(team).values()))
            its = reduce(np.convolve, (by_size[family] for family in team)) / orders
            counts[: len(its)] += its
        most, total = MOST_GROUNDED if self.is_grounded else MOST_READ_OFF, round(counts.sum())
        longest = int(np.searchsorted(counts.cumsum(), most, "right")) - 1
        if not counts[: longest + 1].any():
            raise BudgetError(
                f"{self._name}: the modes allow {large(total)} programs, and even the shortest are more than "
                f"the {most:,} that can be searched. Give fewer constants or narrower types."
            )
        return total, longest, total > most

    def _programs_of(self, team: tuple[int, ...], longest: int) -> np.ndarray:
        """Each as the numbers of its rules, padded with -1."""
        sizes, programs = self._rule_sizes, np.empty((1, 0), np.int32)
        for at, family in enumerate(team):
            members = self._members[family]
            room = longest - sum(sizes[self._members[later][0]] for later in team[at + 1 :])
            fits = sizes[programs].sum(1)[:, None] + sizes[members] <= room
            rows, columns = (fits & (programs.max(1, initial=-1)[:, None] < members)).nonzero()
            programs = np.column_stack([programs[rows], members[columns]])
        return np.pad(programs, [(0, 0), (0, self._modes.max_rules - len(team))], constant_values=-1)
