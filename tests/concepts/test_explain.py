import itertools
import math

import numpy as np
import pytest

from abl_logic import AspKB, BudgetError, InputError, load_kb
from abl_logic.concepts import Explainer, concept_graph

NAMES = ("hex_star", "ell_star", "te_starmarker", "hexagon", "star", "ellipse", "triangle", "starmarker")
WORLDS = [
    dict(zip(NAMES, (h and s, e and s, t and e and m, h, s, e, t, m), strict=True))
    for h, s, e, t, m in itertools.product([False, True], repeat=5)
]


def in_class(world):
    return int(world["hex_star"] or world["ell_star"] or world["te_starmarker"])


def weight(probs, values):
    return math.prod(
        probs[name] if value else 1 - probs[name] for name, value in values.items() if name in probs
    )


def all_justifications(probs, follows):
    found = []
    for size in range(len(probs) + 1):
        for names in itertools.combinations(probs, size):
            seen = {name: probs[name] > 0.5 for name in names}
            worlds = [world for world in WORLDS if seen.items() <= world.items()]
            if worlds and all(map(follows, worlds)) and not any(f.items() <= seen.items() for f in found):
                found.append(seen)
    return sorted(found, key=lambda seen: -weight(probs, seen))


@pytest.fixture(scope="module")
def scdb():
    return load_kb("scdb")


@pytest.fixture(scope="module")
def explainer(scdb):
    return Explainer(scdb)


@pytest.mark.parametrize("seed", range(12))
def test_explanations_match_brute_force(explainer, seed):
    """Random readings, most of which contradict each other. Some concepts go unread."""
    probs = dict(zip(NAMES[seed % 3 :], np.random.default_rng(seed).random(8), strict=False))
    unread = {name: prob for name, prob in probs.items() if name != "star"}
    for options, readings, follows in [
        ({"result": 1}, probs, in_class),
        ({"result": 0}, probs, lambda world: not in_class(world)),
        ({"concept": "star", "value": False}, unread, lambda world: not world["star"]),
    ]:
        explanation = explainer.explain(probs, k=50, **options)
        expected = all_justifications(readings, follows)
        assert [each.observations for each in explanation.justifications] == expected
        assert [each.probability for each in explanation.justifications] == pytest.approx(
            [weight(readings, seen) for seen in expected]
        )
        weights = np.array([weight(readings, world) for world in WORLDS])
        assert explanation.probability == pytest.approx(weights @ list(map(follows, WORLDS)) / weights.sum())
        best = WORLDS[weights.argmax()]
        assert explanation.repairs == {
            name: best[name] for name in readings if best[name] != (probs[name] > 0.5)
        }


def test_a_justification_lists_just_the_axioms_that_it_needs(explainer):
    explanation = explainer.explain({"hexagon": 0.9, "star": 0.8, "hex_star": 0.6, "triangle": 1.0}, 1, k=1)
    (best,) = explanation.justifications
    assert best.observations == {"hexagon": True, "star": True}
    assert best.axioms == [":- hexagon(I), star(I), not hex_star(I).", "result(1) :- hex_star(0)."]
    assert "0.720  hexagon, star" in str(explanation)


def test_a_conclusion_by_default_needs_every_rule_that_could_defeat_it(explainer):
    (only,) = explainer.explain(dict.fromkeys(NAMES[:3], 0.1), 0).justifications
    assert len(only.axioms) == 4


def test_both_and_either_with_a_result_in_parts():
    kb = AspKB.from_text("""attribute(a; b). inputs(1).
        result(both, true) :- a(0), b(0).
        result(either, true) :- 1 { a(0); b(0) }.""")
    both, either = (Explainer(kb).explain({"a": 0.8, "b": 0.3}, {key: True}) for key in ("both", "either"))
    assert (both.probability, either.probability) == pytest.approx((0.24, 0.86))
    assert both.justifications == []
    assert [each.observations for each in either.justifications] == [{"a": True}]


@pytest.mark.parametrize("choice", ["{ c }.", "c; d.", "c :- not d. d :- not c."])
def test_a_result_that_only_some_answer_sets_hold_is_undecided(choice):
    kb = AspKB.from_text(f"""attribute(a; b). inputs(1). {choice}
        result(0, yes) :- a(0). result(0, yes) :- b(0), c. result(1, yes) :- not c.""")
    first, both = (Explainer(kb).explain({"a": 0.8, "b": 0.3}, each) for each in (["yes"], ["yes", "yes"]))
    assert (first.probability, first.undecided) == pytest.approx((0.8, 0.06))
    assert (both.probability, both.undecided) == pytest.approx((0, 0.8))


def test_the_best_of_a_billion_justifications():
    pairs = range(30)
    rules = "".join(f"attribute(a{n}; b{n}). met({n}) :- a{n}(0). met({n}) :- b{n}(0).\n" for n in pairs)
    explainer = Explainer(AspKB.from_text(rules + "inputs(1). result(1) :- met(N) : N = 0..29."))
    probs = {f"{kind}{n}": prob for n in pairs for kind, prob in [("a", 0.9), ("b", 0.8)]}
    found = explainer.explain(probs, 1, k=2).justifications
    assert [each.probability for each in found] == pytest.approx([0.9**30, 0.9**29 * 0.8])
    with pytest.raises(BudgetError):
        explainer.explain(probs, 1, k=10**6, budget=0.05)


def test_repair_of_a_batch_even_of_certain_readings(explainer):
    probs = {"hexagon": [0.9, 1.0, 0.9], "star": [0.6, 1.0, 0.8], "hex_star": [0.1, 0.0, 0.4]}
    repaired = np.array(list(explainer.repair(probs).values())).T
    assert repaired[[0, 2]].tolist() == [[True, False, False], [True, True, True]]
    assert (repaired[1] != [True, True, False]).sum() == 1
    assert explainer.repair(probs, [0, 0, 0])["hex_star"].tolist() == [False] * 3


@pytest.mark.parametrize(
    ("probs", "options", "message"),
    [
        ({"moon": 0.5}, {"result": 1}, "no attribute 'moon'"),
        ({"star": 1.5}, {"result": 1}, "star.*1.5"),
        ({"star": [0.5, 0.5]}, {"result": 1}, "one example"),
        ({"star": 0.5}, {}, "either a result or a concept"),
        ({"star": 0.5}, {"result": "1"}, "'1'"),
    ],
)
def test_mistakes_are_named(explainer, probs, options, message):
    with pytest.raises(InputError, match=message):
        explainer.explain(probs, **options)


def test_the_concept_graph_comes_from_the_rules(scdb):
    assert concept_graph(scdb) == {
        **dict.fromkeys(NAMES[:3], ()),
        "hexagon": ("hex_star",),
        "star": ("hex_star", "ell_star"),
        "ellipse": ("ell_star", "te_starmarker"),
        "triangle": ("te_starmarker",),
        "starmarker": ("te_starmarker",),
    }


def test_the_graph_passes_through_helpers_and_unread_concepts(tmp_path):
    path = tmp_path / "chain.sympy"
    path.write_text("shape [5]\nEquivalent(X0, X1 | ~X1 & X1)\nX2 >> X1\nX3 >> X2")
    graph = concept_graph(load_kb(path), "x0", ["x0", "x1", "x3", "x4"])
    assert graph == {"x0": (), "x1": ("x0",), "x3": ("x1",), "x4": ()}
    with pytest.raises(InputError, match="has no result"):
        concept_graph(load_kb(path))
