import itertools
import json

import clingo
import numpy as np
import pytest

from abl_logic import AspKB, InputError, KBBase, load_kb
from abl_logic.diagnosis import explain_example
from abl_logic.diagnosis.minimal import minimal

PURSE = """\
concept(coin, (penny; nickel; dime)).
inputs(2).
worth(penny, 1). worth(nickel, 5). worth(dime, 10).
total(S) :- S = #sum { W, I : coin(I, C), worth(C, W) }.
mixed :- coin(_, penny), coin(_, dime).
plain :- not mixed.
result(S) :- total(S), plain.
result(mixed) :-
    not plain.
"""


def steps(account):
    return [(step.rule.place, step.conclusion, step.premises) for step in account.derivation]


@pytest.mark.parametrize("engine", ["compiled", "solver"])
@pytest.mark.parametrize("name", ["addition.lp", "addition.pl"])
def test_a_revision(name, engine):
    probs = np.zeros((2, 10))
    probs[0, 3:5], probs[1, 4:6] = (0.6, 0.4), (0.55, 0.45)
    account = explain_example(load_kb(name, engine=engine), probs, 8, true_labels=[4, 4])
    assert [(each.read, each.abduced, each.true) for each in account.readings] == [(3, 3, 4), (4, 5, 4)]
    assert account.as_read == "As read, the labelling gives 7."
    assert account.conflict.observations == [
        "digit of input 0 is 3",
        "digit of input 1 is 4",
        "the result is 8",
    ]
    (step,) = account.derivation
    assert step.rule.place.endswith(f"{name}:4")
    assert step.conclusion in ("result(8)", "logic_forward([3,5],8)")
    assert account.conflict.rules == [step.rule]
    assert json.loads(json.dumps(account.as_json()))["labels"] == [3, 5]


def test_aggregates_blanks_and_negation():
    kb = AspKB.from_text(PURSE, name="purse.lp")
    assert steps(explain_example(kb, labels=["dime", "nickel"], result=15)) == [
        ("purse.lp:3", "worth(dime,10)", []),
        ("purse.lp:3", "worth(nickel,5)", []),
        ("purse.lp:4", "total(15)", ["coin(0,dime)", "coin(1,nickel)", "worth(dime,10)", "worth(nickel,5)"]),
        ("purse.lp:6", "plain", ["not mixed"]),
        ("purse.lp:7", "result(15)", ["total(15)", "plain"]),
    ]
    account = explain_example(kb, labels=["dime", "penny"])
    assert steps(account) == [
        ("purse.lp:5", "mixed", ["coin(1,penny)", "coin(0,dime)"]),
        ("purse.lp:8", "result(mixed)", ["not plain [as mixed]"]),
    ]
    assert account.derivation[-1].rule.text == "result(mixed) :-\n    not plain."
    assert [rule.place for rule in account.negated] == ["purse.lp:6"]


def test_no_reason_is_circular():
    kb = AspKB.from_text(
        "concept(d, 0..1). inputs(1). a :- b. b :- a. b :- d(0, 1). c(1) :- a.\n"
        "c(2) :- #count { X : c(X) } >= 1. { pick(1..2) } = 1 :- c(2). result(X) :- pick(X)."
    )
    known = {"d(0,1)"}
    for step in explain_example(kb, labels=[1], result=2).derivation:
        assert known.issuperset(step.premises)
        known.add(step.conclusion)
    assert known == {"d(0,1)", "b", "a", "c(1)", "c(2)", "pick(2)", "result(2)"}


def test_rules_of_an_included_file_name_it(tmp_path):
    (tmp_path / "sum.lp").write_text('% é\nresult(("é", A)) :- d(0, A), A < top.\n')
    (tmp_path / "main.lp").write_text('#const top = 1.\nconcept(d, 0..1).\ninputs(1).\n#include "sum.lp".\n')
    (step,) = explain_example(load_kb(tmp_path / "main.lp", constants={"top": 2}), labels=[1]).derivation
    assert step.rule == (f"{tmp_path / 'sum.lp'}:2", 'result(("é", A)) :- d(0, A), A < top.')


def test_conflicts_are_minimal_by_plain_clingo():
    constraints = [f":- d({a}, X), d({b}, X)." for a, b in itertools.combinations(range(4), 2) if b - a < 3]
    constraints += [":- d(3, 0).", ":- d(0, 2), wet."]
    kb = AspKB.from_text("\n".join(["concept(d, 0..2). inputs(4). #external wet.", *constraints]))

    def satisfiable(parts):
        control = clingo.Control(["--warn=none"])
        control.add("{ d(I, 0..2) } = 1 :- I = 0..3. { wet }." + " ".join(parts))
        control.ground()
        return control.solve().satisfiable

    as_rule = {f"d of input {at} is {v}": f":- not d({at}, {v})." for at in range(4) for v in range(3)}
    as_rule["the fact wet is set"] = ":- not wet."
    for labels in [0, None, None, None], [2, 1, 0, None], [1, 2, 0, 2], [None, 1, 2, None]:
        account = explain_example(kb, labels=labels, facts=["wet"])
        parts = [
            *map(as_rule.get, account.conflict.observations),
            *(each.text for each in account.conflict.rules),
        ]
        assert account.status == "impossible"
        assert account.conflict.minimal
        assert not satisfiable(parts)
        assert all(map(satisfiable, itertools.combinations(parts, len(parts) - 1)))


@pytest.mark.parametrize("name", ["long_addition.lp", "long_addition.pl"])
def test_only_the_parts_in_conflict_are_named(name):
    kb = load_kb(name, constants={"digits": 2}, engine="solver")
    conflict = explain_example(kb, labels=[1, 2, 3, 4], result=[0, 4, 7]).conflict
    assert conflict.observations == [
        "digit of input 1 is 2",
        "digit of input 3 is 4",
        "part 2 of the result is 7",
    ]


def test_a_result_that_no_rule_derives():
    account = explain_example(load_kb("addition"), np.full((2, 10), 0.1), 19)
    assert account.conflict.observations == ["the result is 19"]
    assert "They can derive 0, 1, 2, 3, 4, 5, ... and 18 (19 in all)." in str(account)


def test_zero_probabilities_are_observations():
    class Sum(KBBase):
        def logic_forward(self, labels):
            return sum(labels)

    conflict = explain_example(Sum(range(3)), [[0.5, 0.5, 0], [0, 0.5, 0.5]], 4).conflict
    assert conflict.observations == ["label of input 0 is 0 or 1", "the result is 4"]


def test_weak_constraints():
    kb = AspKB.from_text("concept(d, 0..2). inputs(1).\n{ result(0..X) } = 1 :- d(0, X).\n:~ result(R). [-R]")
    assert explain_example(kb, labels=[2]).derivation[-1].conclusion == "result(2)"
    conflict = explain_example(kb, labels=[2], result=1).conflict
    assert conflict.observations == ["d of input 0 is 2", "the result is 1"]
    assert [rule.place for rule in conflict.rules] == ["<text>:3"]


def test_an_unknown_takes_the_blame_unless_pinned():
    kb = load_kb("noisy_addition")
    account = explain_example(kb, labels=[1, 2], result=5)
    assert (account.unknowns, account.conflict) == ({"error": 2}, None)
    pinned = explain_example(kb, labels=[1, 2], result=5, unknowns={"error": 0})
    assert "the unknown error is 0" in pinned.conflict.observations


def test_a_formula_is_quoted_as_written(tmp_path):
    (tmp_path / "f.sympy").write_text("shape [3]\n# a comment\nX0 >> X1\nX2 | X0\n")
    account = explain_example(load_kb(tmp_path / "f.sympy"), [0.9, 0.4, 0.8])
    assert account.labels == [[1, 1, 1]]
    assert account.conflict.observations == ["x0 of input 0 is true", "x1 of input 0 is false"]
    assert account.conflict.rules == [(f"{tmp_path / 'f.sympy'}:3", "X0 >> X1")]


def test_prolog_cuts_and_closures(tmp_path):
    (tmp_path / "sign.pl").write_text(
        "concept(d, D) :- between(0, 3, D).\ninputs(2).\n"
        "size(D, small) :- D < 2, !.\nsize(_, 'big. one').  % the rest\n"
        "logic_forward(Labels, Sizes) :-\n    maplist(size, Labels, Sizes),\n    Sizes \\= [small, small].\n"
    )
    kb = load_kb(tmp_path / "sign.pl")
    account = explain_example(kb, labels=[1, 3])
    assert [step.rule.place[-1] for step in account.derivation] == ["3", "4", "5"]
    assert account.derivation[1].rule.text == "size(_, 'big. one')."
    assert "where [small,small]\\=[small,small] fails" in str(explain_example(kb, labels=[0, 1]))


def test_bad_arguments():
    kb = load_kb("addition")
    with pytest.raises(InputError, match="either"):
        explain_example(kb, result=3)
    with pytest.raises(InputError, match=r"^2 in digit is not a probability"):
        explain_example(kb, np.full((2, 10), 2), 3)


def test_minimal_finds_a_needed_subset():
    for needed in [], [0], [3, 4, 36], list(range(37)):
        assert minimal(range(37), set(needed).issubset) == needed
