"""A grounded Prolog program has the results that plain SWI-Prolog gives each labelling."""

import itertools
import json
import os
import random
import subprocess

import numpy as np
import pytest

from abl_logic import InputError, load_kb
from tests.languages.prolog_programs import HELPERS, LIBRARIES, LONG, SHORT, random_program

PROGRAMS = int(os.environ.get("ABL_LOGIC_RANDOM_PROGRAMS", "120")) // 3
LENGTH = 20  # too many labellings to list

# A result is JSON if it is a number or a list. Otherwise it is text, and frac(N, 2) a number.
ORACLE = r"""
json(X, X) :- number(X), !.
json(X, X) :- memberchk(X, [true, false]), !.
json(frac(N, D), X) :- !, X is N / D.
json((A, B), Items) :- !, json([A, B], Items).
json(List, Items) :- is_list(List), !, maplist(json, List, Items).
json(Term, Text) :- format(string(Text), "~q", [Term]).
main :-
    read(Cases),
    forall(member(Program-Labels, Cases),
           ( retractall(program(_)), assertz(program(Program)),
             findall(J, ( logic_forward(Labels, R), json(R, J) ), All), sort(All, Results),
             print(Results), nl )).
"""


class Programs:
    """One file holds them all, and a fact picks one: so one process serves for all."""

    def __init__(self, folder, text, entries, lengths):
        rules = [f"logic_forward(L, R) :- program({at}), {goal}.\n" for at, goal in enumerate(entries)]
        declared = f"concept(v, V) :- between(0, 2, V).\ninputs(N) :- member(N, {lengths}).\n"
        self.path = folder / "kb.pl"
        self.path.write_text(f"{LIBRARIES}:- dynamic program/1.\n{declared}{text}\n{''.join(rules)}")
        (folder / "oracle.pl").write_text(f":- include(kb).\n{ORACLE}")
        self.kb = load_kb(self.path, engine="compiled")

    def plain(self, cases):
        """The results of each program and labelling, by swipl alone."""
        goals = f"[{', '.join(f'{program}-{list(labels)}' for program, labels in cases)}].\n"
        command = ["swipl", "-q", "-g", "main", "-t", "halt", self.path.with_name("oracle.pl")]
        return list(map(json.loads, subprocess.check_output(command, input=goals, text=True).splitlines()))

    def check(self, program, labellings, expected):
        facts = [[f"program({program})"]] * len(labellings)
        found = self.kb.infer(np.eye(3)[np.array(labellings)], k=None, facts=facts)
        for labels, answer, results in zip(labellings, found, expected, strict=True):
            assert set(map(comparable, answer.results)) == set(map(comparable, results)), labels


def comparable(result):
    if isinstance(result, list | tuple):
        return tuple(map(comparable, result))
    return result if isinstance(result, str) else float(result)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("written"), LONG | SHORT
    for at, text in enumerate(programs.values()):
        (folder / f"m{at}.pl").write_text(f":- module(m{at}, []).\n{LIBRARIES}{text}\n")
    loads = "".join(f":- use_module(m{at}).\n" for at in range(len(programs)))
    both = Programs(folder, loads, [f"m{at}:p(L, R)" for at in range(len(programs))], [4, LENGTH])
    chance, pools = random.Random(0), [[0, 1, 2]] * 3 + [[0], [1], [0, 1], [1, 2], [0, 0, 0, 0, 0, 1, 2]]
    long = [chance.choices(pool, k=LENGTH) for pool in pools * 3]
    long += [sorted(each) for each in long[:3]] + [long[0][: LENGTH // 2] + long[0][LENGTH // 2 - 1 :: -1]]
    every = list(itertools.product(range(3), repeat=4))
    cases = {(name, 4): every for name in programs} | {(name, LENGTH): long for name in LONG}
    places = {name: at for at, name in enumerate(programs)}
    answers = iter(both.plain([(places[name], each) for (name, _), some in cases.items() for each in some]))
    checks = {key: (places[key[0]], some, [next(answers) for _ in some]) for key, some in cases.items()}
    return lambda *key: both.check(*checks[key])


@pytest.mark.parametrize("name", LONG | SHORT)
def test_every_labelling_keeps_its_results(written, name):
    written(name, 4)


@pytest.mark.parametrize("name", LONG)
def test_a_long_row_compiles_and_keeps_its_results(written, name):
    written(name, LENGTH)


def test_random_programs_keep_their_results(tmp_path):
    """Each is handed all the labels, so that it cannot be run on each labelling instead."""
    first = int(os.environ.get("ABL_LOGIC_FIRST_SEED", "0"))
    texts = [random_program(seed, f"p{at}") for at, seed in enumerate(range(first, first + PROGRAMS))]
    programs = Programs(tmp_path, "".join(texts) + HELPERS, [f"p{at}(L, R)" for at in range(PROGRAMS)], [16])
    every = [[*labels, *[0] * 12] for labels in itertools.product(range(3), repeat=4)]
    answers, refusals = programs.plain([(at, labels) for at in range(PROGRAMS) for labels in every]), []
    assert sum(map(bool, answers)) > len(answers) / 3
    for at, text in enumerate(texts):
        print(text)
        try:
            programs.check(at, every, answers[len(every) * at :][: len(every)])
        except InputError as error:
            refusals.append(str(error))
    assert [each for each in refusals if "a constraint that is still open" not in each] == []
    assert len(refusals) <= PROGRAMS / 10
