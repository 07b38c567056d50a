"""Prolog knowledge bases, on a real SWI-Prolog."""

import json
import os
import subprocess
from fractions import Fraction

import numpy as np
import pytest

from abl_logic import KnowledgeError, Limits, PrologKB, SetupError, load_kb
from tests.languages.prolog_programs import HELPERS, LIBRARIES, random_clauses
from tests.laws import check_laws
from tests.oracle import Oracle

HEAD = "concept(v, V) :- between(0, 2, V).\ninputs(2).\n"
PROGRAMS = int(os.environ.get("ABL_LOGIC_RANDOM_PROGRAMS", "120")) // 24


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_listing_and_lazy_labels_change_no_answer(tmp_path, seed):
    """The oracle is plain swipl, calling the program on each complete labelling."""
    rules = random_clauses(seed, "logic_forward([A, B, C], R)")
    (path := tmp_path / "kb.pl").write_text(LIBRARIES + HEAD.replace("(2)", "(3)") + rules + HELPERS)
    goal = "findall([L, R], (length(L, 3), maplist(concept(v), L), logic_forward(L, R)), All), print(All), nl"
    pairs = json.loads(subprocess.check_output(["swipl", "-q", "-g", goal, "-t", "halt", path]))
    oracle = Oracle.of_function(
        range(3), 3, lambda labels: {result for each, result in pairs if each == labels}
    )
    for engine in ("compiled", "solver"):
        observations = [(result, [], None) for result in (0, 1, 2, 3, None)]
        kb = load_kb(path, engine=engine, limits=Limits(rules=1))
        assert "from the ground program" not in kb.engine_reason
        check_laws(kb, oracle, np.random.default_rng(seed), observations)


def test_values_come_back_unchanged(prolog, engine):
    kb = prolog(
        r"""
        concept(v, V) :- member(V, [cat, 'Cat', 'New York', 'it''s', '猫', -1, 1.5, 1r3]).
        concept(v, V) :- member(V, ["text", [1, a], true, f(x, 'Y')]).
        concept(v, V) :- V is 2**70.
        inputs(1).
        logic_forward([V], V).
        """,
        engine=engine,
    )
    values = [
        "cat",
        "Cat",
        "New York",
        "it's",
        "猫",
        -1,
        1.5,
        Fraction(1, 3),
        "text",
        [1, "a"],
        True,
        "f(x,'Y')",
        2**70,
    ]
    assert list(kb.concepts["v"]) == [kb.deduce([value]) for value in values] == values
    assert [type(kb.deduce([value])) for value in values] == list(map(type, values))
    assert [answer.labels for answer in kb.abduce(np.full((13, 1, 13), 1 / 13), values)] == [
        [[each]] for each in values
    ]


def test_a_file_with_only_logic_forward_and_labels_that_stay_labels(tmp_path, engine):
    (path := tmp_path / "it's.pl").write_text(
        ":- dynamic x/0.\nlogic_forward(Labels, Last) :- \\+ x, last(Labels, Last)."
    )
    labels = ['a",assertz(x),Y="b', "a',assertz(x),Y='b", "X", "\\", "\n", 1e-7, -(10**30)]
    kb = PrologKB(labels, path, engine=engine)
    assert [kb.logic_forward(["X", label]) for label in labels] == labels
    assert [kb.count(label, length=1) for label in labels] == [1] * len(labels)


@pytest.mark.parametrize(
    ("text", "result", "count"),
    [
        (":- use_module(library(clpfd)).\nlogic_forward([A, B], S) :- all_different([A, B]),"
         " S #= A + B.", 2, 2),
        (":- table path/2.\npath(X, Y) :- path(X, Z), edge(Z, Y).\npath(X, Y) :- edge(X, Y).\n"
         "edge(0, 1). edge(1, 0). edge(1, 2).\nlogic_forward([A, B], yes) :- path(A, B).", "yes", 6),
        ("zeros(0) --> [].\nzeros(N) --> [0], zeros(M), { N is M + 1 }.\n"
         "logic_forward(L, N) :- phrase(zeros(N), L, _).", 1, 3),
        ("twice --> [X], [X].\nlogic_forward([A, B], 1) :- integer(A), phrase(twice, [A, B]).\n"
         "logic_forward(L, 2) :- phrase(twice, L).", 2, 3),
        ("logic_forward([A, B]) :- A < B.", None, 3),
        ("logic_forward([A, B], frac(A, B)) :- B > 0.", 1.0, 2),
        ("logic_forward([A, B], (A, B, c)).", (1, None, "c"), 3),
        ("logic_forward([A, B], R) :- write(noise), nl, R is A * B.", 0, 5),
        ("logic_forward([A, B], N) :- retractall(seen(_)), assertz(seen(A)), assertz(seen(B)),"
         " aggregate_all(count, seen(0), N).", 1, 4),
    ],
)  # fmt: skip
def test_the_language_at_large(prolog, engine, text, result, count):
    assert prolog(HEAD + text, engine=engine).count(result) == count


def test_several_concepts_constants_and_included_files(prolog, tmp_path, engine):
    (tmp_path / "signs.pl").write_text(
        "% déjà\r\nsign(plus, 1).\r\nsign(minus, -1).\r\n", encoding="utf-8-sig"
    )
    text = """
        :- include(signs).
        top(1).
        concept(digit, D) :- top(Top), between(1, Top, D).
        concept(sign, S) :- sign(S, _).
        inputs(3).
        shows(0, digit). shows(1, sign). shows(2, digit).
        logic_forward([A, S, B], R) :- sign(S, F), R is A + F * B.
    """
    kb = prolog(text, engine=engine, constants={"top": "3"}, columns={"sign": ["minus", "plus"]})
    probs = {"digit": np.full((1, 2, 3), 1 / 3), "sign": np.array([[[0.9, 0.1]]])}
    assert kb.abduce(probs, [2])[0].labels == [{"digit": [3, 1], "sign": ["minus"]}]
    assert [path.name for path in kb.sources] == ["kb.pl", "signs.pl"]
    with pytest.raises(KnowledgeError, match="no constant bottom"):
        prolog(text, constants={"bottom": 3})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("logic_forward([A, B], R) :- R is A B.", r"kb.pl:3: Syntax error"),
        ("logic_forward([A, B], R) :- A > 5, summ(A, B, R).", r"kb.pl:3: summ/3 is not defined"),
        ("logic_forward(L, R) :- maplist(nope, L, R).", r"kb.pl:3: nope/2 is not defined"),
        ("logic_forward(_, 1).\n:- halt.", r"kb.pl:4: .*must not call halt"),
        (
            "logic_forward(_, 1).\nmain :- halt(3).\n:- initialization(main).",
            r"kb.pl:4: .*must not call halt",
        ),
        ("logic_forward([A, _], 1) :- A == 2, halt.", r"kb.pl:3: .*must not call halt"),
        ("logic_forward(_, 1) :- G = halt(0), G.", r"kb.pl:3: .*must not call halt"),
        ("logic_forward(_, 1).\n:- fail.", r"kb.pl:4: .*failed"),
        ("logic_forward(_, 1) :- lp.\nlp :- lp.", r"kb.pl:4: .*endless loop"),
        ("logic_forward(_, 1) :- catch(lp, _, true), lp.\nlp :- lp.", r"kb.pl:4: .*endless loop"),
        ("logic_forward(_, 1).\nlp :- lp.\n:- lp.", r"kb.pl:5: .*endless loop"),
        (
            "logic_forward([A, B], R) :- over(A, B, R).\nover(A, B, R) :- R is A / B.",
            r"kb.pl:4: .*zero.*\[\d, 0\]",
        ),
        ("logic_forward(_, _).", r"kb.pl:3: .*unbound"),
        ("concept(w, [1, 2]).\nlogic_forward(_, 1).", "w has one value, a list"),
        ("forward(_, 1).", "must define logic_forward"),
        ("concept(v, 1.0).\nlogic_forward(_, 1).", "1 and 1.0 are equal in Python"),
    ],
)
def test_mistakes_are_named_with_their_line(prolog, text, message):
    with pytest.raises(KnowledgeError, match=message):
        prolog(HEAD + text, limits=Limits(budget=1.5))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, monkeypatch, newline):
    monkeypatch.setenv("LC_ALL", "C")
    (path := tmp_path / "règles 猫.pl").write_text(
        "% déjà\nconcept(v, '猫').\ninputs(1).\nlogic_forward([V], N) :- atom_length(V, N).",
        encoding="utf-8-sig",
        newline=newline,
    )
    assert load_kb(path).deduce(["猫"]) == 1


def test_a_file_behind_a_link_that_is_deleted_after_loading(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (path := tmp_path / "link" / ".." / "link" / "kb.pl").write_text(HEAD + "logic_forward([A, _], A).")
    kb = load_kb(path, engine="solver")
    path.unlink()
    assert (kb.count(1), list(kb.sources)) == (3, [path])


def test_an_included_file_that_changes_is_not_mixed_in(prolog, tmp_path):
    (tmp_path / "rule.pl").write_text("logic_forward(_, 1).")
    kb = prolog(HEAD + ":- include(rule).", engine="solver")
    (tmp_path / "rule.pl").write_text("logic_forward(_, 2).")
    with pytest.raises(KnowledgeError, match=r"rule.pl has changed"):
        kb.deduce([0, 0])


def test_a_stack_overflow_is_named_with_its_line(prolog):
    with pytest.raises(KnowledgeError, match=r"kb.pl:4: stack overflow"):
        prolog(HEAD + "logic_forward(_, R) :- deep(0, R).\ndeep(N, R) :- M is N + 1, deep(M, S), R is S + 1.")


def test_out_of_budget_is_never_impossible_even_if_the_program_catches_everything(prolog):
    text = "concept(v, V) :- between(0, 9, V).\ninputs(12).\n"
    text += "logic_forward(L, S) :- catch((sum_list(L, S), forall(between(1, 999, _), true)), _, fail)."
    kb = prolog(text, limits=Limits(rules=1))
    probs = np.random.default_rng(0).dirichlet(np.ones(10), (2, 12))
    assert [answer.status for answer in kb.abduce(probs, [108, 109], budget=0.1)] == ["budget"] * 2


def test_without_prolog_only_prolog_files_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBSWIPL_PATH", str(tmp_path / "libswipl.so"))  # where pyswip looks first
    monkeypatch.setenv("SWI_HOME_DIR", str(tmp_path))
    assert load_kb("addition").count(9) == 10
    with pytest.raises(SetupError, match=r"^.*addition.pl needs SWI-Prolog: `apt install swi-prolog-nox`.*$"):
        load_kb("addition.pl")
