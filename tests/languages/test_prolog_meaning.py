"""A Prolog file means the same under every engine, and on every account."""

import itertools

import numpy as np
import pytest

from abl_logic import KnowledgeError, load_kb
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.proof import prove

HEAD = "concept(v, V) :- between(0, 2, V).\ninputs(3).\n"
# Each counts the distinct labels, by way of some state: how to start, to note a label, and to read the count.
STATE = {
    "nb_set": ("empty_nb_set(S)", "add_nb_set(L, S)", "size_nb_set(S, N)"),
    "trie": ("trie_new(S)", "ignore(trie_insert(S, L))", "aggregate_all(count, trie_gen(S, _), N)"),
    "gensym": (
        "forall(member(X, [a0, a1, a2]), reset_gensym(X))",
        "atom_concat(a, L, A), gensym(A, _)",
        r"aggregate_all(count, (member(X, [a0, a1, a2]), gensym(X, G), \+ atom_concat(X, 1, G)), N)",
    ),
    "built goal": (
        "S = s(0, 0, 0)",
        "I is L + 1, atom_concat(nb_, setarg, P), call(P, I, S, 1)",
        "S = s(A, B, C), N is A + B + C",
    ),
    "closure": ("S = s(0, 0, 0)", "I is L + 1, with(nb_linkarg(I, S), 1)", "S = s(A, B, C), N is A + B + C"),
    "lambda": (
        "S = s(0, 0, 0)",
        "I is L + 1, maplist([J, T]>>nb_linkarg(J, T, 1), [I], [S])",
        "S = s(A, B, C), N is A + B + C",
    ),
}


@pytest.mark.parametrize("kind", STATE)
def test_state_never_leaks_between_labellings(prolog, kind):
    start, note, read = STATE[kind]
    kb = prolog(
        f""":- style_check(-singleton).\n{HEAD}
        logic_forward(Labels, N) :- {start}, notes(Labels, S), {read}.
        notes([], _).
        notes([L|Ls], S) :- {note}, notes(Ls, S).
        with(Closure, X) :- call(Closure, X).""",
        engine="solver",
    )
    assert [kb.count(distinct) for distinct in (1, 2, 3)] == [3, 18, 6]
    assert "is not known to be pure" in kb.engine_reason


@pytest.mark.parametrize(
    ("body", "impure"),
    [
        ("sum_list(L, R), format('~w~n', [R])", None),
        ("twice(reverse, L, M), foldl([X, A, B]>>(B is A + X), M, 0, R)", None),
        ("L = [A|_], best(A, R), aggregate_all(count, member(_, L), 3)", None),
        ("L = [A, B, _], R #= A + B, phrase(([_], [_], [_]), L)", None),
        ("L = [A|_], R is A + random(1)", "is/2"),
        ("L = [R|_], findall(X, random_member(X, L), _)", "random_member/2"),
        ("L = [R|_], phrase(({flag(a, _, 0)}, [_]), L, _)", "flag/3"),
        ("L = [R|_], format('~@', [flag(a, _, 0)])", "format/2"),
        ("L = [R|_], ht_new(_)", "ht_new/1"),
    ],
)
def test_only_what_is_known_to_be_pure_is_searched_lazily(prolog, body, impure):
    text = f""":- use_module(library(clpfd)).\n{HEAD}logic_forward(L, R) :- {body}.
        twice(P, A, C) :- call(P, A, B), call(P, B, C).
        :- table best(_, max).
        best(A, B) :- member(B, [A, 1]).
        unused :- assertz(anything)."""
    reason = prolog(text, engine="solver").engine_reason
    assert reason.partition("since ")[2] == (f"{impure} is not known to be pure" if impure else "")


@pytest.mark.parametrize(("step", "impure"), [("true", False), ("flag(a, _, 0)", True)])
def test_a_closure_is_judged_in_the_module_that_made_it(prolog, tmp_path, step, impure):
    (tmp_path / "mine.pl").write_text(
        ":- module(mine, [with/1]).\n:- meta_predicate with(0).\nwith(G) :- G.\nstep :- gensym(a, _)."
    )
    text = f":- use_module(mine).\n{HEAD}logic_forward(_) :- with(step).\nstep :- {step}."
    reason = prolog(text, engine="solver").engine_reason
    assert reason.partition("since ")[2] == "flag/3 is not known to be pure" * impure


GAME = """concept(move, M) :- member(M, [no, yes]).
inputs(2).
:- table wins/2.
wins(L, X) :- arc(L, X, Y), tnot(wins(L, Y)).
arc([yes, _], a, b).
arc([_, yes], b, a).
"""  # a wins with [yes, no]; with both moves the game is drawn.


def test_an_undefined_answer_is_no_result(prolog, engine):
    rules = "logic_forward(L, won) :- wins(L, a).\nlogic_forward(L, lost) :- tnot(wins(L, a))."
    kb = prolog(GAME + rules, engine=engine)
    assert [kb.count(result) for result in ("won", "lost", None)] == [1, 2, 3]
    assert kb.abduce(np.array([[[0.1, 0.9]] * 2]), ["won"])[0].labels == [["yes", "no"]]
    example = Example.of(kb, np.full((2, 2), 0.5), "won")
    assert [prove(example, columns, "won").proved for columns in ([1, 0], [1, 1])] == [True, False]
    with pytest.raises(KnowledgeError, match="labelling of example 0"):
        kb.deduce(["yes", "yes"])


@pytest.mark.parametrize(
    "body",
    [
        r"\+ wins(L, a), R = 0",
        "( wins(L, a) -> R = 1 ; R = 0 )",
        "findall(X, wins(L, X), Xs), length(Xs, R)",
        "aggregate_all(count, (member(X, [a, b]), tnot(wins(L, X))), R)",
        "wins(L, _), !, R = 1",
        "findall(X, wins(L, X), Xs), length(Xs, R), abolish_all_tables",
        r"G =.. [wins, L, a], \+ G, R = 0",
        r"\+ undefined, R = L",
    ],
)
def test_an_undefined_answer_that_would_lose_its_condition_is_an_error(prolog, engine, body):
    with pytest.raises(KnowledgeError, match=r"kb.pl:7: (wins\(\[yes,yes\],\w+\)|undefined) is undefined"):
        prolog(f"{GAME}logic_forward(L, R) :- {body}.", engine=engine).count(None)


@pytest.mark.parametrize(
    ("body", "results"),
    [
        ("findall(X, call_delays(wins(L, X), true), R)", [[], ["b"], ["a"], []]),
        ("( call_delays(wins(L, a), D) -> ( D == true -> R = 1 ; R = drawn ) ; R = 0 )", [0, 0, 1, "drawn"]),
        ("L = [M, _], findall(X, wins([M, no], X), R)", [[], [], ["a"], ["a"]]),
    ],
)
def test_a_program_may_deal_with_undefined_answers_or_have_none(prolog, engine, body, results):
    kb = prolog(f"{GAME}logic_forward(L, R) :- {body}.", engine=engine)
    assert [kb.deduce(labels) for labels in itertools.product(["no", "yes"], repeat=2)] == results


@pytest.mark.parametrize(("name", "codec"), [("utf8", "utf-8"), ("iso_latin_1", "latin-1")])
def test_a_file_may_name_its_encoding(tmp_path, name, codec):
    files = {
        "kb.pl": "concept(c, 'é'). inputs(1). :- include(more).",
        "more.pl": "logic_forward(['é'], 'ü').",
    }
    for file, text in files.items():
        (tmp_path / file).write_text(f":- encoding({name}).\n{text}", encoding=codec)
    kb = load_kb(tmp_path / "kb.pl")
    assert kb.deduce(["é"]) == "ü"
    for path, text in kb.sources.items():  # as a run keeps them
        path.write_text(text, encoding="utf-8")
    assert load_kb(tmp_path / "kb.pl").deduce(["é"]) == "ü"


@pytest.mark.parametrize("by_home", [False, True])
def test_nothing_personal_joins_a_knowledge_base(prolog, tmp_path, monkeypatch, by_home):
    config, data = tmp_path / ".config", tmp_path / ".local/share"
    for path, text in {
        config / "swi-prolog/init.pl": ":- set_prolog_flag(prefer_rationals, true).",
        config / "swi-prolog/lib/mine.pl": ":- module(mine, []).",
        data / "swi-prolog/pack/extra/pack.pl": "name(extra).",
        data / "swi-prolog/pack/extra/prolog/extra.pl": ":- module(extra, []).",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    places = {"HOME": tmp_path} if by_home else {"XDG_CONFIG_HOME": config, "XDG_DATA_HOME": data}
    for name, place in places.items():
        monkeypatch.setenv(name, str(place))
    rule = """logic_forward(_, [Q|Found]) :-
        Q is 1 / 2, include([L]>>exists_source(library(L)), [mine, extra], Found)."""
    half, *found = prolog(HEAD + rule).deduce([0, 0, 0])
    assert (type(half), found) == (float, [])
    assert prolog(f":- attach_packs('{data}/swi-prolog/pack').\n{HEAD}{rule}").deduce([0, 0, 0]) == [
        0.5,
        "extra",
    ]
