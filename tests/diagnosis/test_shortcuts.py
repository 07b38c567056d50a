import itertools
import math
import random
import time

import numpy as np
import pytest

from abl_logic import AspKB, InputError, KBBase, load_kb
from abl_logic.diagnosis import find_shortcuts, survey


def pair_kb(values, result, **options):
    text = f"concept(digit, 0..{values - 1}). inputs(2). result({result}) :- digit(0, A), digit(1, B)."
    return AspKB.from_text(text, **options)


def by_brute_force(results_of, examples, readings):
    """Every map from the symbols that `examples` show to `readings`, under which each result still holds."""
    shown = sorted({symbol for labels, _ in examples for symbol in labels})
    maps = (dict(zip(shown, image, strict=True)) for image in itertools.product(readings, repeat=len(shown)))
    return [
        each
        for each in maps
        if all(result in results_of[tuple(each[symbol] for symbol in labels)] for labels, result in examples)
    ]


def confusions_of(maps):
    others = {true: tuple(sorted({each[true] for each in maps} - {true})) for true in maps[0]}
    return {true: values for true, values in others.items() if values}


@pytest.mark.parametrize("engine", ["compiled", "solver"])
@pytest.mark.parametrize(
    ("values", "result", "labellings", "known"),
    [
        (10, "A + B", None, 1),
        (5, "A + B", [[0, 0], [0, 1], [2, 3], [2, 4]], 3),
        (10, "(A + B) \\ 8", None, 20),
        (10, "(A + B) \\ 10", None, 2),
    ],
)
def test_published_counts(engine, values, result, labellings, known):
    found = find_shortcuts(pair_kb(values, result, engine=engine), labellings, budget=60)
    assert (found.count, found.exact) == (known, True)


@pytest.mark.parametrize("way", ["listed", "diagram of maps", "diagram of examples too"])
def test_random_relations_match_brute_force(way, monkeypatch):
    if way != "listed":
        monkeypatch.setattr("abl_logic.diagnosis.shortcuts.maps._WORTH_LISTING", 0)
    if way == "diagram of examples too":
        monkeypatch.setitem(survey._LISTED, "compiled", 0)
        monkeypatch.setitem(survey._SAMPLED, "compiled", 1)
    counts = set()
    for seed in range(12):
        draw = random.Random(seed)
        # Values of one kind behave alike, apart from a labelling that has no result or two.
        kinds = [draw.randrange(3) for _ in range(4)]
        outcome = {pair: {draw.randrange(2)} for pair in itertools.product(range(3), repeat=2)}
        results_of = {(a, b): outcome[kinds[a], kinds[b]] for a in range(4) for b in range(4)}
        results_of[draw.randrange(4), draw.randrange(4)] = [set(), {0, 1}, {0}][seed % 3]
        if seed % 4 == 0:
            results_of |= {pair: set() for pair in results_of if 3 in pair}
        table = "".join(f"t({a}, {b}, {r})." for (a, b), its in results_of.items() for r in its)
        kb = AspKB.from_text(
            f"concept(d, 0..3). inputs(2). {table} result(R) :- d(0, A), d(1, B), t(A, B, R)."
        )
        maps = by_brute_force(results_of, [(x, r) for x, its in results_of.items() for r in its], range(4))
        found = find_shortcuts(kb, budget=60)
        assert (found.count, found.exact) == (len(maps), True), seed
        assert found.confusions.get("d", {}) == confusions_of(maps), seed
        assert found.unseen == ({"d": (3,)} if seed % 4 == 0 else {})
        for changes in found.some:
            assert {true: true for true in maps[0]} | changes["d"] in maps
        counts.add(found.count)
    assert len(counts) > 3


def test_millions_of_maps_over_examples_that_cannot_be_listed():
    text = "concept(d, 0..9). inputs(20). p(-1, 0). p(I, (P + D) \\ 2) :- p(I - 1, P), d(I, D)."
    text += "result(P) :- p(19, P)."
    found = find_shortcuts(AspKB.from_text(text), budget=60)
    # Each digit keeps its parity, or, as there is an even number of inputs, each changes it.
    assert (found.count, found.exact) == (2 * 5**10, True)


def test_a_rare_example_rules_a_map_out():
    """No sample holds the one labelling that tells 1 from 2."""
    rare = ", ".join(f"d({at}, {1 + at * at % 3 % 2})" for at in range(24))
    text = f"concept(d, 0..2). inputs(24). result(9) :- {rare}."
    text += "result(0) :- d(0, 0). result(1) :- not d(0, 0), not result(9)."
    found = find_shortcuts(AspKB.from_text(text), budget=60)
    assert (found.count, found.exact) == (1, True)


@pytest.mark.parametrize(("name", "digits"), [("long_addition.lp", 15), ("long_addition.pl", 1)])
def test_long_addition_has_none(name, digits):
    found = find_shortcuts(load_kb(name, constants={"digits": digits}), budget=60)
    assert (found.count, found.exact, found.confusions) == (1, True, {})


def test_a_python_knowledge_base_needs_lengths():
    class Distance(KBBase):
        def logic_forward(self, labels):
            return abs(labels[0] - labels[1])

    with pytest.raises(InputError, match="lengths="):
        find_shortcuts(Distance(range(4)))
    assert find_shortcuts(Distance(range(4)), lengths=[2]).some == [{"label": {0: 3, 1: 2, 2: 1, 3: 0}}]


@pytest.mark.parametrize("engine", ["compiled", "solver"])
def test_attributes_of_one_input_match_brute_force(engine):
    text = "attribute(a; b; c). inputs(1). :- a(0), b(0). result(1) :- 1 { a(0); b(0) }, c(0)."
    text += "result(0) :- not result(1)."
    vectors = [each for each in itertools.product((0, 1), repeat=3) if not (each[0] and each[1])]
    results_of = {(each,): {int(any(each[:2]) and each[2])} for each in vectors}
    maps = by_brute_force(results_of, [(x, min(its)) for x, its in results_of.items()], vectors)
    found = find_shortcuts(AspKB.from_text(text, engine=engine), budget=60)
    assert (found.count, found.exact) == (len(maps), True)
    misread = [sum(any(each[x][at] != x[at] for each in maps) for x in vectors) / 6 for at in range(3)]
    assert list(found.exposed.values()) == pytest.approx(misread)
    assert found.interchangeable == ([("a", "b")] if engine == "compiled" else [])


def test_attributes_of_several_inputs_match_brute_force():
    text = "attribute(a; b). inputs(2). result(1) :- a(0), b(1). result(0) :- not result(1)."
    vectors = list(itertools.product((0, 1), repeat=2))
    results_of = {(x, y): {x[0] & y[1]} for x in vectors for y in vectors}
    some = [(x, y) for x, y in results_of if x != y and y != (1, 1)]
    for labellings in list(results_of), some:
        maps = by_brute_force(results_of, [(x, min(results_of[x])) for x in labellings], vectors)
        found = find_shortcuts(AspKB.from_text(text), labellings, budget=60)
        assert (found.count, found.exact) == (len(maps), True)


def test_twenty_one_attributes():
    found = find_shortcuts(load_kb("driving"), budget=60)
    # Of the labellings of the attributes behind them, so many give each pair of actions, and each turn.
    sizes = [a * b * c for a in (1, 7, 504) for b in (7, 57) for c in (7, 57)]
    assert found.exact
    assert found.log10_count == pytest.approx(sum(size * math.log10(size) for size in sizes))
    assert sorted(map(len, found.interchangeable)) == [3, 3, 3, 3, 3, 6]
    assert "x 10^12,549,937 maps" in str(found)


def test_a_formula_file(tmp_path):
    (tmp_path / "one.sympy").write_text("shape [3]\nX0 | X1\n")
    found = find_shortcuts(load_kb(tmp_path / "one.sympy"))
    assert (found.count, found.interchangeable) == (6**6, [("x0", "x1")])


def test_running_out_of_time_gives_a_lower_bound():
    kb = pair_kb(10, "(A + B) \\ 2", engine="solver")
    kb.consistent([0, 0], 0)
    start = time.monotonic()
    found = find_shortcuts(kb, [[0, 1], [1, 2], [3, 4], [4, 5], [5, 6], [6, 7], [7, 8], [8, 9]], budget=1)
    assert time.monotonic() - start < 30
    assert not found.finished
    assert "budget ran out" in found.headline()
    assert not find_shortcuts(kb, budget=1e-9).headline().startswith("none")


def test_a_sample_is_called_one():
    kb = AspKB.from_text(
        "concept(d, 0..1). inputs(12). result(1) :- d(0, X), d(1, X). result(0) :- not result(1).",
        engine="solver",
    )
    found = find_shortcuts(kb, budget=60)
    assert not found.exact
    assert "a sample of" in found.headline()


def test_much_data_with_millions_of_maps():
    kb = AspKB.from_text("concept(d, 0..9). inputs(5). result(S \\ 2) :- S = #sum { D, I : d(I, D) }.")
    found = find_shortcuts(kb, np.random.default_rng(0).integers(10, size=(3000, 5)), budget=60)
    assert (found.count, found.exact) == (5**10, True)


def test_one_late_example_rules_a_map_out():
    kb = AspKB.from_text(
        "concept(d, 0..9). inputs(3). result(9) :- d(0, 7), d(1, 8), d(2, 9). result(0) :- not result(9)."
    )
    labellings = [each for each in itertools.product(range(5), repeat=3) if len(set(each)) < 3]
    # Only a map onto 7, 8 and 9 can break an example, and only one that shows three values.
    assert find_shortcuts(kb, labellings, budget=60).count == 10**5
    assert find_shortcuts(kb, [*labellings, (4, 3, 2)], budget=60).count == 10**5 - 10**2
