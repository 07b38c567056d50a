"""Seeded random ASP programs against brute force. ABL_LOGIC_RANDOM_PROGRAMS=3000 runs more of them."""

import itertools
import os
import random

import numpy as np
import pytest

from abl_logic import AspKB
from tests.laws import check_laws
from tests.oracle import Oracle, Rule, Sum, World, holds, stable_models, subsets

PROGRAMS = int(os.environ.get("ABL_LOGIC_RANDOM_PROGRAMS", "120"))


class RandomProgram:
    def __init__(self, seed, defined=False):
        """With `defined`, examples bring facts with no domain."""
        self.random = chance = random.Random(seed)
        self.length = chance.choice([1, 2, 2, 3])
        self.columns = chance.choice(
            [
                {"c": [3, 1, "x"]},
                {"c": [1, 2]},
                {"c": [0, 5]},
                {"attributes": ["p"]},
                {"c": [7], "d": [1, "y"]},
            ]
            + [{"c": [1, 2], "attributes": ["p", "q"]}] * (self.length == 1)
        )
        self.priors = {"u": {"a": 0.25, "b": 0.75}} if chance.random() < 0.25 else {}
        self.externals = ["e(1)"] if chance.random() < 0.25 else []
        self.defined = ["f(a)", 'f("b c")'] * defined
        self.results = chance.choice(
            [{}, {f"result({value})": (None, value) for value in (1, 2, 4)}]
            + [{f"result({key},{value})": (key, value) for key, value in [(0, 1), (0, 2), (1, 1)]}] * 2
        )
        self.hidden = ["h0", "h1", "h2"][: chance.randint(1, 3)]
        self.supplied = [
            *self.externals,
            *self.defined,
            *(f"chosen(u,{value})" for value in self.priors.get("u", ())),
        ]
        for group, values in self.columns.items():
            for at, value in itertools.product(range(self.length), values):
                self.supplied.append(f"{value}({at})" if group == "attributes" else f"{group}({at},{value})")
        self.rules = [self.rule() for _ in range(chance.randint(2, 7))]
        self.rules += [
            Rule((atom,), self.body()) for atom in self.results for _ in range(chance.randint(1, 2))
        ]
        weak = chance.randint(1, 3) if chance.random() < 0.15 else 0
        self.weak = [(chance.randint(-2, 3), chance.randint(0, 1), self.literal()) for _ in range(weak)]
        if seed % 3 == 2:
            self.hidden = [f"h{at}" for at in range(chance.randint(len(self.hidden), 5))]
            self.rules += [self.recursive_rule() for _ in range(chance.randint(2, 6))]

    def literal(self):
        atom = self.random.choice(self.random.choice([self.hidden, self.supplied]))
        return "not " * self.random.choice([0, 0, 0, 0, 1, 1, 1, 2]) + atom

    def body(self):
        body = [self.literal() for _ in range(self.random.randint(1, 2))]
        if self.random.random() < 0.2:
            terms = tuple(
                (self.random.randint(-1, 3), self.literal().replace("not not ", "")) for _ in range(3)
            )
            body[0] = Sum(terms, self.random.choice([">=", ">=", "<=", "=", "!="]), self.random.randint(0, 3))
        return tuple(body)

    def rule(self):
        kind = self.random.choices(["normal", "choice", "constraint", "disjunction"], [6, 2, 1, 1])[0]
        size = {"normal": 1, "choice": self.random.randint(1, 2), "constraint": 0, "disjunction": 2}[kind]
        body = self.body() + (self.body() if kind == "constraint" else ())
        return Rule(tuple(self.random.choices(self.hidden, k=size)), body, kind == "choice")

    def recursive_rule(self):
        """Its aggregate mostly reads the atoms that such rules derive, and need not be monotone in them."""
        chance = self.random
        terms = tuple(
            (
                chance.choice([-2, -1, 1, 1, 2, 3]),
                "not " * (chance.random() < 0.15)
                + chance.choice(chance.choice([self.hidden, self.hidden, self.supplied])),
            )
            for _ in range(chance.randint(2, 4))
        )
        total = Sum(terms, chance.choice([">=", "<=", "=", "!="]), chance.randint(-1, 3))
        head = tuple(chance.choices(self.hidden, k=chance.choice([1, 1, 1, 2])))
        return Rule(head, (total, *[self.literal()] * chance.randint(0, 1)), chance.random() < 0.15)

    def text(self):
        lines = [f"inputs({self.length}).", *(f"#defined {atom}/0." for atom in self.hidden)]
        for group, values in self.columns.items():
            lines += [
                f"attribute({each})." if group == "attributes" else f"concept({group},{each})."
                for each in values
            ]
            lines.append(f"columns({group}, ({''.join(f'{value},' for value in values)})).")
        lines += ["unknown(u, (a; b)). prior(u, b, 3)."] * len(self.priors)
        lines += ["#defined f/1."] * bool(self.defined)
        lines += [f"#external {atom}." for atom in self.externals]
        for rule in self.rules:
            head = "{" + "; ".join(rule.head) + "}" if rule.choice else "; ".join(rule.head)
            lines.append(f"{head} :- {', '.join(map(literal_text, rule.body))}.")
        lines += [
            f":~ {literal}. [{weight}@{level}, {at}]" for at, (weight, level, literal) in enumerate(self.weak)
        ]
        return "\n".join(lines)

    def oracle(self, asked=()):
        def options(group, values):
            each = itertools.product((0, 1), repeat=len(values)) if group == "attributes" else values
            return itertools.product(
                [list(one) if group == "attributes" else one for one in each], repeat=self.length
            )

        labellings = itertools.product(*itertools.starmap(options, self.columns.items()))
        unknowns = [{"u": value} for value in self.priors.get("u", ())] or [{}]
        worlds = []
        for rows, chosen, facts in itertools.product(
            labellings, unknowns, subsets(self.externals + self.defined)
        ):
            labels = dict(zip(self.columns, map(list, rows), strict=True))
            atoms = {*facts, *(f"chosen(u,{value})" for value in chosen.values())}
            for group, row in labels.items():
                for at, label in enumerate(row):
                    if group == "attributes":
                        atoms |= {f"{name}({at})" for name in itertools.compress(self.columns[group], label)}
                    else:
                        atoms.add(f"{group}({at},{label})")
            models = self.answer_sets(frozenset(atoms))
            results = [set(map(self.results.get, model & self.results.keys())) for model in models]
            worlds.append(World(labels, results, chosen, frozenset(facts), models))
        return Oracle(self.columns, sorted(worlds, key=lambda world: len(world.facts)), self.priors, asked)

    def answer_sets(self, atoms):
        # No rule reads a result, so results can be added to each stable model afterwards.
        late = [rule for rule in self.rules if set(rule.head) & set(self.results)]
        models = list(stable_models([rule for rule in self.rules if rule not in late], atoms))

        def cost(model):
            return [
                sum(w for w, its, literal in self.weak if its == level and holds(literal, model))
                for level in (1, 0)
            ]

        return [
            model | {rule.head[0] for rule in late if all(holds(literal, model) for literal in rule.body)}
            for model in models
            if cost(model) == min(map(cost, models))
        ]

    def observations(self, kb_keys):
        chance = self.random
        for _ in range(5):
            if None in kb_keys:
                result = chance.choice([1, 2, 4, 3, None])
            else:
                result = {key: chance.choice([1, 1, 2, None, None]) for key in kb_keys} or None
            pins = {"u": chance.choice("ab")} if self.priors and chance.random() < 0.3 else None
            facts = chance.choice([[], self.externals])
            yield result, facts + [atom for atom in self.defined if chance.random() < 0.5], pins


def literal_text(literal):
    if isinstance(literal, Sum):
        terms = "; ".join(f"{weight},{at} : {each}" for at, (weight, each) in enumerate(literal.terms))
        return f"#sum {{ {terms} }} {literal.comparison} {literal.bound}"
    return literal


@pytest.mark.parametrize(
    ("seed", "defined"),
    [*((seed, False) for seed in range(PROGRAMS)), *((seed, True) for seed in range(PROGRAMS // 3))],
)
def test_both_engines_agree_with_brute_force(seed, defined):
    program = RandomProgram(seed, defined)
    asked = program.hidden[0], program.supplied[0], program.supplied[-1], *list(program.results)[:1]
    oracle = program.oracle(asked if seed % 4 == 0 or PROGRAMS > 120 else ())
    keys = {key for world in oracle.worlds for atoms in world.results for key, _ in atoms}
    observations = list(program.observations(sorted(keys)))
    print(program.text(), observations)
    for engine in ("compiled", "solver"):
        kb = AspKB.from_text(program.text(), engine=engine)
        assert kb.engine == engine
        check_laws(kb, oracle, np.random.default_rng(seed), observations)


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        (
            """h2 :- #sum { 3,0 : h3; -2,1 : h1 } >= 1.
            h3 :- not c(0,2), h2, #sum { 3,0 : not h2; 1,1 : h1 } <= 1.
            h3 :- #sum { 3,0 : h1; -1,2 : h2; 1,3 : h3 } = 0.
            h1 :- #sum { -1,0 : c(0,2); -2,1 : not c(1,2); 2,2 : h2; 1,3 : p(0) } = 2.""",
            3,
        ),
        (
            """h3; h0 :- not c(0,2).  h4 :- not h0, h0.
            :- #sum { 3,0 : p(0); -1,1 : h4; -2,2 : not h3; 1,3 : c(0,2) } != 0.""",
            2,
        ),
    ],
    ids=["invented", "lost"],
)
def test_programs_that_clasp_miscounts_when_it_merges_equivalent_atoms(asp, rules, count):
    kb = asp("concept(c, 1..2). attribute(p). inputs(2). shows(0..1, c). shows(0, p)." + rules)
    assert kb.count() == count
