"""What each declaration of an ASP knowledge base means, on both engines."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch

from abl_logic import BudgetError, InputError, KnowledgeError, Limits, load_kb

SUM = "concept(v, 0..2). inputs(2). result(A + B) :- v(0, A), v(1, B).\n"
COIN = SUM + "unknown(u, (a; b)). "


def test_values_and_their_order(asp):
    kb = asp(
        'concept(c, (b; 2; "New York"; true; frac(1, 2); (1, a); f(x); -3)). inputs(1). result(V) :- c(0, V).'
    )
    assert kb.concepts == {"c": (-3, 2, "b", True, "New York", "f(x)", (1, "a"), Fraction(1, 2))}
    assert [kb.deduce([value]) for value in kb.concepts["c"]] == list(kb.concepts["c"])
    assert [kb.count(value) for value in kb.concepts["c"]] == [1] * 8


def test_columns_from_the_file_and_from_the_caller(asp):
    probs = [[[0.7, 0.2, 0.1]] * 2]
    assert asp(SUM + "columns(v, (2, 0, 1)).").abduce(probs, [None])[0].labels == [[2, 2]]
    assert asp(SUM + "columns(v, (2, 0, 1)).", columns=[1, 2, 0]).abduce(probs, [None])[0].labels == [[1, 1]]
    with pytest.raises(InputError, match=r"each of \(0, 1, 2\) once"):
        asp(SUM, columns={"v": [0, 1, 1]})


def test_constants(asp):
    text = "#const top = 1. concept(v, 0..top). inputs(n). result(name)."
    kb = asp(text, constants={"top": 3, "n": "2", "name": 'x"). oops("'})
    assert (kb.concepts, kb.lengths, kb.deduce([0, 0])) == ({"v": (0, 1, 2, 3)}, (2,), 'x"). oops("')
    with pytest.raises(InputError, match="no constant 'tpo'; it has: top"):
        asp(text, constants={"tpo": 3})


def test_a_labelling_counts_once_however_many_answer_sets_it_has(asp):
    kb = asp(SUM + "{c}. #show c/0. #project c/0. #show v(0, 9).")
    probs = np.tile([[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]], (5, 1, 1))
    assert kb.log_prob(probs, range(5)).exp().sum().item() == pytest.approx(1)
    assert kb.count(2) == len(kb.abduce(probs[:1], [2], k=9)[0].labels) == 3


def test_small_probabilities_add_up(asp):
    kb = asp("concept(v, 0..2). inputs(1). result(true) :- v(0, 0..1).")
    assert kb.log_prob(torch.tensor([[[1e-8, 1e-8, 1 - 2e-8]]]), [True]).exp().item() == pytest.approx(
        2e-8, rel=1e-5
    )


def test_nothing_underflows(asp):
    kb = asp(
        "concept(v, 0..1). inputs(200). same :- v(0, V), v(I, V) : input(I). result(V) :- same, v(0, V)."
    )
    probs = torch.tensor([0.99, 0.01]).expand(1, 200, 2)
    assert kb.log_prob(probs, [1]).item() == pytest.approx(-921.03, abs=0.01)
    assert kb.marginals(probs.log() * 1000, [1], log=True)[0, :, 1].tolist() == [1] * 200


def test_attributes_are_independent_and_values_exclusive(asp):
    kb = asp("attribute(a; b). inputs(1). result(both) :- a(0), b(0). result(either) :- 1 { a(0); b(0) }.")
    probs = torch.tensor([[[0.8, 0.3]]] * 2, dtype=torch.float64, requires_grad=True)
    assert kb.log_prob(probs, ["both", "either"]).exp().tolist() == pytest.approx([0.24, 0.86])
    assert kb.abduce(probs, ["both", "either"])[1].labels == [[[1, 0]]]
    assert torch.autograd.gradcheck(lambda p: kb.log_prob(p.log(), ["both", "either"], log=True), probs)
    kb = asp("concept(v, (s; t)). inputs(1). result(s) :- v(0, s). result(both) :- v(0, s), v(0, t).")
    assert kb.log_prob([[[0.3, 0.7]]] * 2, ["s", "both"]).exp().tolist() == pytest.approx([0.3, 0])


def test_an_attribute_that_an_input_does_not_show_is_left_as_the_network_has_it(asp):
    kb = asp("attribute(a; b). inputs(3). shows(0, attributes). shows(2, b). :- a(2).")
    probs = np.full((1, 2, 2), 0.9)
    assert kb.count() == 8
    assert kb.consistent([[1, 1], [1, 1]])
    assert kb.abduce(probs)[0].labels == [[[1, 1], [1, 1]]]
    assert kb.log_prob(probs).item() == pytest.approx(0)
    np.testing.assert_allclose(kb.marginals(probs), probs)
    kb.log_prob(tensor := torch.tensor(probs, requires_grad=True)).backward()
    assert tensor.grad[0, 1, 0].item() == pytest.approx(0)


def test_several_concepts_and_lengths(asp):
    kb = asp(r"""
        concept(digit, 1..3). concept(sign, (minus; plus)). inputs(1; 3).
        shows(I, digit) :- input(I), I \ 2 = 0.
        shows(1, sign) :- length(3).
        result(A) :- length(1), digit(0, A).
        result(A + B) :- digit(0, A), sign(1, plus), digit(2, B).
        result(A - B) :- digit(0, A), sign(1, minus), digit(2, B).
    """)
    digits = [torch.tensor([[0.2, 0.3, 0.5]] * rows, requires_grad=True) for rows in (2, 1, 2)]
    probs = {"digit": digits, "sign": [[[0.5, 0.5]], [], [[0.5, 0.5]]]}
    assert [answer.labels for answer in kb.abduce(probs, [6, 1, -2])] == [
        [{"digit": [3, 3], "sign": ["plus"]}],
        [{"digit": [1], "sign": []}],
        [{"digit": [1, 3], "sign": ["minus"]}],
    ]
    assert kb.marginals(probs, [6, 1, -2])["digit"][1].tolist() == [[1, 0, 0]]
    (kb.log_prob(probs, [6, 1, -2]) * torch.tensor([1, 2, 3])).sum().backward()
    assert digits[1].grad.tolist() == [pytest.approx([2 / 0.2, 0, 0])]
    assert (kb.count(2, length=1), kb.count(2, length=3)) == (1, 2)
    with pytest.raises(InputError, match="pass length="):
        kb.count(2)
    with pytest.raises(InputError, match=r"example 1: the result 4294967296 is too large.*in parts"):
        kb.abduce(probs, [6, 2**32, -2])


def test_results_in_parts_may_be_partly_observed(asp):
    kb = asp("concept(v, 0..2). inputs(2). result(I, V) :- v(I, V).")
    assert kb.deduce([2, 0]) == [2, 0]
    assert [kb.count(result) for result in ([2, 0], [None, 0], {0: 1}, None, [3, None])] == [1, 3, 3, 9, 0]
    assert asp("concept(v, 0..2). inputs(1). result(half, V / 2) :- v(0, V).").deduce([2]) == {"half": 1}
    with pytest.raises(InputError, match="no part 2; its keys are 0 and 1"):
        kb.count([0, 0, 0])
    with pytest.raises(InputError, match="must be a list or a dict"):
        kb.count(2)


def test_constraints_only(asp):
    kb = asp("concept(v, 0..2). inputs(2). :- v(0, A), v(1, B), A >= B.")
    assert (kb.count(), kb.deduce([0, 1]), kb.consistent([1, 0])) == (3, None, False)
    with pytest.raises(InputError, match="has no rule for a result"):
        kb.count(True)


def test_a_fact_does_not_carry_over(asp):
    kb = asp('concept(v, 0..2). inputs(1). #external ban(0..2, "a b"). :- v(0, V), ban(V, _).')
    answers = kb.abduce(
        [[[0.5, 0.3, 0.2]]] * 3, facts=[['ban(0, "a b").'], [], ['ban(0,"a b")', 'ban(1,"a b")']]
    )
    assert [answer.labels for answer in answers] == [[[1]], [[0]], [[2]]]
    with pytest.raises(InputError, match=r"example 0: the fact ban\(3\) is not an #external"):
        kb.count(facts=["ban(3)"])


def test_unknowns(asp):
    kb = asp("""
        concept(v, 0..1). inputs(1). unknown(flip(I), (true; false)) :- input(I). prior(flip(0), false, 9).
        result(V) :- v(0, V), chosen(flip(0), false).
        result(1 - V) :- v(0, V), chosen(flip(0), true).
    """)
    (answer,) = kb.abduce([[[0.95, 0.05]]], [1], k=3)
    assert (answer.labels, answer.unknowns) == ([[0], [1]], [{"flip(0)": True}, {"flip(0)": False}])
    assert answer.log_probs == pytest.approx([math.log(0.095), math.log(0.045)])
    assert (kb.deduce([1]), kb.deduce([1], unknowns={"flip(0)": True}), kb.count(None)) == (1, 0, 2)
    kb.set_prior("flip(0)", {True: 3, False: 1})
    assert kb.deduce([1]) == 0


def test_fractions_are_compared_by_value(asp):
    kb = asp("concept(v, 1..6). inputs(2). result(frac(A, B)) :- v(0, A), v(1, B).")
    thirds = [Fraction(1, 3), 1 / 3, np.float32(1 / 3), torch.tensor(1 / 3)]
    assert [kb.count(result) for result in (*thirds, 2, 0.333)] == [2, 2, 2, 2, 3, 0]
    assert kb.deduce([2, 4]) == Fraction(1, 2)


def test_only_optimal_answer_sets_count(asp):
    kb = asp(
        "concept(v, 0..2). inputs(1). 1 { result(0..2) } 1. :- result(R), v(0, V), R < V. "
        "#minimize { R : result(R) }."
    )
    assert [kb.deduce([value]) for value in range(3)] == [0, 1, 2]
    assert kb.abduce([[[0.8, 0.1, 0.1]]], [2], k=3)[0].labels == [[2]]


def test_weak_constraints_on_too_many_labellings_are_a_budget_error(asp):
    text, probs = "concept(v, 0..9). inputs(9). {c}. :~ c. [1]", np.full((1, 9, 10), 0.1)
    with pytest.raises(BudgetError, match="weak constraints"):
        asp(text, limits=Limits(labellings=500)).abduce(probs)


def test_edge_directives(asp):
    assert asp("attribute(a; b). inputs(1). #edge (1, 2) : a(0). #edge (2, 1) : b(0).").count() == 3


def test_a_global_variable_in_an_aggregate_is_no_mistake(asp):
    kb = asp("concept(v, 0..2). inputs(2). result(M) :- v(0, A), v(1, B), M = #max { A; B }.")
    assert kb.count(2) == 5


def test_a_sum_of_the_positive_weights(asp):
    assert asp("concept(v, 0..2). inputs(2). result(S) :- S = #sum+ { V - 1, I : v(I, V) }.").count(0) == 4


@pytest.mark.parametrize(
    "value", [Fraction(1, 2), (1, "a"), (True,), -3, "1/2", "99999*99999", "New York", "é"]
)
def test_a_constant_comes_back_as_it_went_in(asp, value):
    assert asp("concept(v, 0). inputs(1). result(c).", constants={"c": value}).deduce([0]) == value


def test_a_float_matches_inside_a_tuple(asp):
    kb = asp("concept(v, 1..3). inputs(2). result((A, frac(A, B))) :- v(0, A), v(1, B).")
    assert kb.count((1, 1 / 3)) == 1
    with pytest.raises(InputError, match="use result/2"):
        kb.count((1, None))


def test_one_undefined_atom_is_no_mistake(asp):
    assert asp("concept(v, 0..1). inputs(1). p(1). :- v(0, 0), not p(2).").count() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUM + "p :- q r.", r"kb.lp:2: syntax error"),
        (SUM + "p(S) :- v(0, A), S is A.", r"kb.lp:2: syntax error.*write = in place of is"),
        (SUM + "p(1)\np(2).", r"kb.lp:3: syntax error.*full stop missing"),
        (SUM + "concept(w, a; b).", r"kb.lp:2: nothing reads concept/1; did you mean concept/2\? Several"),
        (SUM.replace("result", "reslt"), r"kb.lp:1: nothing reads reslt/1; did you mean result/1"),
        (SUM + "p(" + "a" * 99 + ") :- typo.", r"kb.lp:2: no rule derives typo/0"),
        (SUM + "p :-", r"kb.lp:2: syntax error"),
        (SUM + ":- vv(0, 1).", r"kb.lp:2: no rule derives vv/2; did you mean v/2"),
        (SUM + ":- v(1).", r"kb.lp:2: no rule derives v/1"),
        (SUM + "p(X) :- not v(0, X).", r"kb.lp:2: unsafe variables: X"),
        (SUM + "p(1 / V) :- v(0, V).", r"kb.lp:2: operation undefined"),
        (SUM + "p(V + a) :- v(0, V).", r"kb.lp:2: operation undefined"),
        (SUM + "p(é).", r"kb.lp:2: the character 'é'"),
        (SUM + "p(\u201cx\u201d).", r"kb.lp:2: the character"),
        (SUM + "#script (python)\nimport os\n#end.", r"kb.lp:2: #script is refused"),
        (SUM + "p(@f(1)).", r"kb.lp:2: external functions"),
        (SUM + "#program other.", r"kb.lp:2: .*#program"),
        (SUM + '#include "gone.lp".', r"kb.lp:2: the included file gone.lp does not exist"),
        (SUM + "#const big = 100000 * 100000.", r"kb.lp:2: integer overflow"),
        (SUM + "p(S) :- S = #sum { a : v(0, 1) }.", r"kb.lp:2: tuple ignored"),
        (SUM + "p(4294967297).", r"kb.lp:2: 4294967297 overflows"),
        (SUM + "p(V * 2000000000) :- v(0, V).", r"kb.lp:2: integer overflow.*in parts"),
        (SUM + "concept(input, 1).", r"kb.lp:2: input is one of abl_logic's own words"),
        (SUM + "concept(3, 1).", r"kb.lp:2: 3 cannot name"),
        (SUM + "attribute(v).", r"kb.lp:2: v is both"),
        (SUM + "v(0, 1).", r"kb.lp:2: v/2 is supplied"),
        (SUM + "{ length(4) }.", r"kb.lp:2: length/1 is supplied"),
        (SUM + "{ concept(v, 3) }.", r"kb.lp:2: declarations must ground to facts"),
        (SUM + "concept(w, 3) :- input(0).", r"kb.lp:2: concept/2 may depend on the file's own facts only"),
        (
            SUM + "shows(0..1, v). shows(1, v) :- v(0, 1). shows(2, v) :- v(0, 1).",
            r"kb.lp:2: declarations must",
        ),
        (SUM + "shows(0, w).", r"kb.lp:2: shows\(0, w\) must name"),
        (SUM + "result(a, 1).", r"kb.lp:2: use result/1 or result/2"),
        (SUM + "concept(v, true).", r"kb.lp:2: .*1 and true are equal in Python"),
        (SUM + "result(true).", r"kb.lp:2: .*1 and true are equal in Python"),
        (SUM + "columns(v, (0, 1)).", r"kb.lp:2: the columns of v"),
        (SUM + "#external e. [true]", r"kb.lp:2: the external e is not declared false"),
        (SUM + "#external e. e :- v(0, 1).", r"kb.lp:2: the external e is also derived"),
        (SUM + "unknown(u, a). prior(u, b, 1).", r"kb.lp:2: .*no such unknown"),
        (COIN + "prior(u, a, frac(3, 10)).", r"kb.lp:2: .*probabilities, but b has none"),
        (COIN + "prior(u, a, frac(10, 10)).", r"kb.lp:2: .*probabilities, but b has none"),
        (COIN + "prior(u, (a; b), frac(3, 10)).", r"kb.lp:2: .*probabilities, but they add up to 3/5"),
        (COIN + "prior(u, a, 3 / 10).", r"kb.lp:2: 3/10 is 0"),
        (COIN + "#const p = 3/10. prior(u, a, p).", r"kb.lp:2: 3/10 is 0"),
        (COIN + "w(3). prior(u, a, W / 10) :- w(W).", r"kb.lp:2: W/10 is 0"),
        (COIN + "prior(u, a, 0.3).", r"kb.lp:2: syntax error.*frac\(3, 10\)"),
        (SUM + "unknown(u, (a, b)).", r"kb.lp:2: u has one value, the tuple"),
        (SUM + "concept(c, (a, b)).", r"kb.lp:2: c has one value, the tuple"),
        (SUM + "shows(1..2, v).", r"kb.lp:2: shows\(2, v\) names no input"),
        (SUM + "unknown(u, a). prior(u, a, -1).", r"kb.lp:2: a prior's weight"),
        (SUM + ":- chosen(u, a).", r"kb.lp:2: chosen/2 needs an unknown/2"),
        (SUM + "inputs(-1).", r"kb.lp:2: inputs\(-1\) must give a number"),
        ("inputs(2).", "no concept is declared"),
        ("concept(v, 0..1).", "number of inputs is not declared"),
    ],
)
def test_mistakes_are_named_with_their_line(asp, text, message):
    with pytest.raises(KnowledgeError, match=message):
        asp(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, newline):
    folder = tmp_path / "données d'été"
    folder.mkdir()
    text = '% déjà\n%* a %* nested *% “comment” *%\n#include "règles.lp".\nconcept(v, (1; "猫")).'
    (folder / "kb.lp").write_text(text, encoding="utf-8-sig", newline=newline)
    (folder / "règles.lp").write_text(
        '#include "kb.lp".\ninputs(1).\n', encoding="utf-8-sig", newline=newline
    )
    assert load_kb(folder / "kb.lp").concepts == {"v": (1, "猫")}
    (folder / "règles.lp").write_text("inputs(1).\n\n:- typo.", newline=newline)
    with pytest.raises(KnowledgeError, match=r"règles.lp:3: no rule derives typo/0"):
        load_kb(folder / "kb.lp")


@pytest.mark.parametrize("suffix", [".lp", ".pl"])
def test_files_that_cannot_be_read(tmp_path, suffix):
    (tmp_path / f"folder{suffix}").mkdir()
    (tmp_path / f"latin{suffix}").write_bytes("inputs(1).\n% déjà".encode("latin-1"))
    for name, message in [
        ("gone", "no such file"),
        ("folder", "is a folder"),
        ("latin", ":2: this is not UTF-8"),
    ]:
        with pytest.raises(KnowledgeError, match=f"{name}{suffix}.*{message}"):
            load_kb(tmp_path / f"{name}{suffix}")


@pytest.mark.parametrize(
    ("priors", "share"),
    [
        ("prior(u, a, frac(3, 10)). prior(u, b, frac(7, 10)).", 0.3),
        ("prior(u, a, frac(1, 1)). prior(u, b, 0).", 1),
        ("prior(u, a, 3).", 0.75),
        ("prior(u, a, frac(3, 2)).", 0.6),
        ("prior(u, a, frac(1, 4)). prior(u, b, 1).", 0.2),
    ],
)
def test_priors_are_probabilities_or_weights(asp, priors, share):
    kb = asp("concept(v, 0..1). inputs(1). unknown(u, (a; b)). result(S) :- chosen(u, S). " + priors)
    assert kb.log_prob([[[0.5, 0.5]]], ["a"]).exp().item() == pytest.approx(share)
