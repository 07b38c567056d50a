import json
import re

import numpy as np
import pytest

from abl_logic import AspKB, KnowledgeError, Limits, load_kb
from abl_logic.diagnosis import check_kb
from abl_logic.diagnosis.approximation import costly_rules, first_estimated
from abl_logic.diagnosis.cases import Cases, objects
from tests.puzzles import colouring

START = "concept(digit, 0..3).\ninputs(2).\n"


def check(rules):
    return check_kb(AspKB.from_text(START + rules, name="my.lp"), budget=60)


@pytest.mark.parametrize("name", ["addition.lp", "addition.pl"])
def test_a_sound_knowledge_base(name):
    found = check_kb(load_kb(name), budget=60)
    (measures,) = found.lengths
    assert not found.mistakes + found.warnings
    assert (measures.labellings, measures.accepted, measures.all_results) == (100, 100, True)
    assert dict(measures.fitting) == {total: 10 - abs(total - 9) for total in range(19)}
    assert measures.abduce_seconds > 0
    assert json.loads(json.dumps(found.as_json()))["shortcuts"]["count"] == 1


def test_inputs_counted_from_one():
    found = check("result(A + B) :- digit(1, A), digit(2, B).")
    assert found.mistakes == ["my.lp: with 2 inputs, no labelling has a result"]
    assert found.warnings[0].startswith("my.lp:3: this rule never applies")
    assert found.shortcuts is None


def test_a_misspelt_result():
    found = check("rslt(A + B) :- digit(0, A), digit(1, B).")
    assert found.warnings == ["my.lp:3: nothing reads rslt/1; did you mean result/1?"]
    assert "it can teach nothing" in found.mistakes[0]


def test_constraints_that_reject_everything():
    found = check(":- digit(0, A), A > 1.\n:- digit(1, 0).\n:- digit(0, A), A < 2.")
    assert found.mistakes == ["my.lp: with 2 inputs, every labelling is rejected; see my.lp:3 and my.lp:5"]


def test_gaps_and_overlaps_between_rules():
    found = check("result(low) :- digit(0, A), A < 2.\nresult(high) :- digit(0, A), A > 0, A < 3.")
    assert not found.mistakes
    assert found.warnings == [
        "my.lp: no rule reads digit of input 1",
        "my.lp: no result for 4 of 16 labellings tried, such as [3, 0]",
        "my.lp: several results for 4 of 16 labellings tried, such as [1, 0]",
    ]


def test_an_overflow_at_a_later_length():
    kb = AspKB.from_text(
        "concept(d, 0..9).\ninputs(1; 12).\nresult(D * 10 ** N) :- d(0, D), length(N).", name="my.lp"
    )
    with pytest.raises(KnowledgeError, match=r"my\.lp:3: integer overflow"):
        check_kb(kb)


def test_nothing_is_claimed_past_the_budget():
    found = check_kb(
        AspKB.from_text(START + "result(A) :- digit(_, A), digit(0, A).", engine="solver"), budget=1e-9
    )
    assert not found.mistakes
    assert (found.lengths[0].accepted, found.shortcuts.exact) == (None, False)
    assert "not known" in str(found)


@pytest.mark.parametrize("engine", ["compiled", "solver"])
def test_an_attribute_that_an_input_does_not_show_is_no_label(engine):
    start = "attribute(a; b). inputs(2). shows(0, attributes). shows(1, a)."
    kb = AspKB.from_text(start + "result(N) :- N = #sum { 1 : a(0); 2 : b(0); 4 : a(1) }.", engine=engine)
    found = check_kb(kb, budget=60)
    assert (found.lengths[0].labellings, found.lengths[0].accepted, found.warnings) == (8, 8, [])
    assert (found.shortcuts.count, found.shortcuts.exact, found.shortcuts.confusions) == (1, True, {})
    assert "it can teach nothing" in check_kb(AspKB.from_text(start, engine=engine), budget=60).mistakes[0]


def test_it_says_whether_marginals_will_be_exact_and_which_rules_stand_in_the_way():
    text = """concept(c, 1..6). inputs(36).
        :- c(0, 1).
        clash :- c(I, V), c(J, V), I < J, (I / 6 - J / 6) * (I \\ 6 - J \\ 6) = 0.
        odd :- c(1, 3).
        :- clash.
        :- odd."""
    limits = Limits(nodes=1 << 16)
    found = check_kb(AspKB.from_text(text, "latin.lp", limits=limits), budget=0.5)
    assert "training will use approximate marginals" in str(found)
    assert [cause.split(": ")[0] for cause in found.lengths[0].causes] == ["latin.lp:3", "latin.lp:5"]
    found = check_kb(AspKB.from_text(text.replace(":- clash.", "").replace("clash :-", "%")), budget=0.5)
    assert "training will use exact marginals" in str(found) and not found.lengths[0].causes


def test_it_names_the_rule_that_an_examples_facts_make_too_much():
    text = "concept(c, 1..4). inputs(30). #defined edge/2.\n:- c(0, 1).\n:- edge(I, J), c(I, V), c(J, V)."
    kb = AspKB.from_text(text, "graph.lp", limits=Limits(nodes=1 << 12))
    edges = re.findall(r"edge\(\d+, \d+\)", colouring(30, 70, 4))
    cases = Cases(kb, 30, np.full((2, 30), -1), np.full(2, None), objects([edges[:1], edges]))
    assert [rule.place for rule in costly_rules(first_estimated(cases, 60))] == ["graph.lp:3"]
