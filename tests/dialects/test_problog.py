"""ProbLog's constructs one by one, with answers worked out by hand or by a textbook's algorithm."""

import pickle
import re
from itertools import product

import numpy as np
import pytest

from abl_logic import BudgetError, KnowledgeError, Limits

LISTS = ":- use_module(library(lists)). "
ANSWERS = {
    "1/4::a. 0.5::a. query(a).": {"a": 0.625},
    "0.2::a; 0.3::b. c :- a, b. d :- a; b. query(c). query(d).": {"c": 0, "d": 0.5},
    "b(1). b(2). 0.5::a :- b(_). query(a).": {"a": 0.75},
    "0.5::a(_). b :- a(1), a(2), a(1). query(b).": {"b": 0.25},
    "P::a(P). b <- a(0.3), not a(0.5). query(b).": {"b": 0.15},
    "0.5::a. 0.2::\\+a. query(a). query(\\+a).": {"a": 0.4, "\\+a": 0.6},
    "0.5::a. 0.5::b. c :- a; b. evidence(c). evidence(b, none). query(a).": {"a": 2 / 3},
    "0.5::a(1). 0.4::a(2). n(2). query(a(X)) :- n(X). query(a(3)).": {"a(2)": 0.4, "a(3)": 0},
    "0.2::a(1). a(2). l(L) :- findall(X, a(X), L). query(l(_)).": {"l([1, 2])": 0.2, "l([2])": 0.8},
    "0.2::a(1). a(2). b :- forall(a(X), X > 1). query(b).": {"b": 0.8},
    "a(A, B, C) :- A is 4 / 2, B is -7 // 2, C is 0.1 + 0.2. query(a(_, _, _)).": {"a(2.0,-4,0.3)": 1},
    "0.5::é('B c', \"d\"). query(é(_, _)).": {"é('B c',\"d\")": 0.5},
    ":- unknown(fail). a :- \\+ b. query(a).": {"a": 1},
    LISTS + "a(X) :- select_weighted(k, [1, 3], [x, y], X, _). query(a(_)).": {"a(x)": 0.25, "a(y)": 0.75},
    LISTS + "member(x, y). a :- member(1, [1]). query(a).": {"a": 0},
    ":- use_module(library(apply)). 0.5::a(_). b :- maplist(a, [1, 2, 3]). query(b).": {"b": 0.125},
    ":- use_module(library(cut)). 0.4::r(1, x). r(2, y). a(X) :- cut(r(X)). query(a(_)).": {
        "a(x)": 0.4,
        "a(y)": 0.6,
    },
    ':- use_module(library(string)). a(X) :- concat(["b", c, 1], X). query(a(_)).': {"a(bc1)": 1},
    ":- use_module(library(aggregate)). s(a, 3). 0.1::s(b, 3). t(sum<X>) :- s(_, X). query(t(6)).": {
        "t(6)": 0.1
    },
}
REFUSALS = {
    "a :- b. query(a).": "p.pl:1: unknown predicate b/0",
    "a.\nb :- a, !. query(b).": "p.pl:2: ProbLog has no cut",
    "a :- (true -> true ; fail). query(a).": "no if-then-else",
    "a :- shell(ls). query(a).": "unknown predicate shell/1",
    "?::a. query(a).": "decisions",
    "a ~ normal(0, 1).": "distributions",
    "normal(0, 1)::a. query(a).": "normal/2 is not a number",
    '"0.5"::a. query(a).': '"0.5"/0 is not a number',
    "a(P) :- subquery(true, P). query(a(_)).": "subquery/2 is not supported",
    ":- use_module(library(db)).": "library(db) is not supported",
    ":- a.": "the directive a/0",
    "t(_, X)::a(X).": "t/2",
    "1.5::a. query(a).": "invalid probability 1.5",
    "0.7::a; 0.7::b. query(a).": "add up to 1.4",
    "a; b.": "needs a probability",
    "0.5::a(_). b :- a(_). query(b).": "not ground",
    "a :- \\+ b. b :- \\+ a. query(a).": "negative cycle",
    "a(1). a(L) :- findall(X, a(X), L). query(a(_)).": "a cycle under findall/3",
    "0.5::a. evidence(a, yes). query(a).": "true or false, not yes",
    "0.5::a. evidence(a). evidence(\\+a). query(a).": "inconsistent",
    "a(X) :- X is 2 * 3 ^ 2.": "* and ^ need brackets",
    "a(X) :- X is 1 / 0. query(a(_)).": "1/0 has no value",
    "0.5::a\nquery(a).": "p.pl:2: syntax error",
}


@pytest.mark.parametrize("text", ANSWERS)
def test_a_construct_has_problogs_meaning(load, text):
    assert load(text).probabilities() == pytest.approx(ANSWERS[text])


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_names_its_cause(load, text):
    with pytest.raises(KnowledgeError, match=re.escape(REFUSALS[text])):
        load(text).probabilities()


def test_files_as_windows_saves_them_are_consulted_once_and_survive_pickling(load, tmp_path):
    (tmp_path / "facts.pl").write_bytes("\ufeff0.5::a. % half\r\n:- consult(p).\r\n".encode())
    program = load("\ufeff:- consult(facts).\r\n:- ['facts.pl'].\r\n\tquery(a).")
    assert pickle.loads(pickle.dumps(program)).probabilities() == pytest.approx({"a": 0.5})


def test_an_endless_recursion_is_stopped(load):
    program = load("p(X) :- Y is X + 1, p(Y).", limits=Limits(seconds=1))
    with pytest.raises(BudgetError):
        program.log_prob(["p(0)"])


def test_a_long_clause_is_read(load):
    body = ", ".join(f"a({at})" for at in range(1500))
    assert load(f"0.999::a(_). b :- {body}. query(b).").probabilities() == pytest.approx({"b": 0.999**1500})


def test_a_hidden_markov_model_agrees_with_forward_backward(load):
    chance, steps = np.random.default_rng(0), 40
    moves, emits, seen = chance.dirichlet([1] * 3, 3), chance.random(3), chance.random(steps) < 0.5
    lines = ["1/3::s(0,0); 1/3::s(0,1); 1/3::s(0,2)."]
    for state, row in enumerate(moves):
        heads = "; ".join(f"{weight}::s(T,{to})" for to, weight in enumerate(row))
        lines += [f"{heads} :- T > 0, S is T - 1, s(S,{state}).", f"{emits[state]}::o(T) :- s(T,{state})."]
    lines += [f"evidence(o({at}), {str(each).lower()}). query(s({at},0))." for at, each in enumerate(seen)]

    fits = np.where(seen[:, None], emits, 1 - emits)
    forward, backward = fits.copy(), np.ones_like(fits)
    for at in range(1, steps):
        forward[at] *= forward[at - 1] @ moves
        backward[-1 - at] = moves @ (fits[-at] * backward[-at])
    expected = (forward * backward)[:, 0] / forward[-1].sum()
    assert [*load("\n".join(lines)).probabilities().values()] == pytest.approx(expected)


def test_a_directed_grid_agrees_with_a_transfer_matrix(load):
    side, weight = 9, 0.7
    program = load(f"""
        {weight}::right(X, Y). {weight}::down(X, Y).
        reached(0, 0).
        reached(X, Y) :- X > 0, W is X - 1, reached(W, Y), right(W, Y).
        reached(X, Y) :- Y > 0, V is Y - 1, reached(X, V), down(X, V).
        query(reached({side - 1}, {side - 1})).""")
    columns = {(1, *[0] * (side - 1)): 1.0}  # whether the latest cell of each is reached
    for _, x in list(product(range(side), repeat=2))[1:]:
        after = {}
        for state, mass in columns.items():
            missed = (1 - weight) ** (state[x] + (x and state[x - 1]))
            for value, share in enumerate((missed, 1 - missed)):
                new = (*state[:x], value, *state[x + 1 :])
                after[new] = after.get(new, 0) + mass * share
        columns = after
    expected = sum(mass for state, mass in columns.items() if state[-1])
    assert [*program.probabilities().values()] == pytest.approx([expected])
