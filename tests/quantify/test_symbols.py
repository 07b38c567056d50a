from itertools import product

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import softmax

from abl_logic import BudgetError, InputError, KBBase, ListData, Reasoner
from abl_logic.knowledge import load_kb
from abl_logic.languages import AspKB
from abl_logic.quantify import estimate_prevalence, symbols

SUM = """concept(n, 1..3). inputs(2..3).
result(S) :- S = #sum { V, I : n(I, V) }."""
SKEWED = np.array([0.3, 0.02, 0.15, 0.08, 0.2, 0.01, 0.04, 0.1, 0.07, 0.03])


@pytest.fixture(scope="module")
def addition():
    return load_kb("addition")


def skewed_sums(count):
    return np.random.default_rng(0).choice(10, (count, 2), p=SKEWED).sum(axis=1)


@pytest.mark.parametrize("engine", ["compiled", "solver"])
def test_it_finds_the_optimum_that_brute_force_finds(engine):
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 4, 60)
    results = [rng.choice([1, 2, 3], length, p=[0.6, 0.1, 0.3]).sum() for length in lengths]

    def log_likelihood(shares):
        totals = np.zeros((4, 10))
        for length in (2, 3):
            for labels in product((1, 2, 3), repeat=length):
                totals[length, sum(labels)] += np.prod([shares[label - 1] for label in labels])
        return np.log(totals[lengths, results]).sum()

    best = minimize(lambda x: -log_likelihood(softmax(x)) - np.log(softmax(x)).sum(), np.zeros(3))
    estimate = estimate_prevalence(AspKB.from_text(SUM, engine=engine), results, lengths)
    assert estimate.prior["n"] == pytest.approx(softmax(best.x), abs=1e-4)
    assert estimate.log_likelihood == pytest.approx(log_likelihood(estimate.prior["n"]))


def test_digits_from_their_sums(addition, caplog):
    estimate = estimate_prevalence(addition, torch.as_tensor(skewed_sums(20_000)))
    assert estimate.prior["digit"] == pytest.approx(SKEWED, abs=0.015)
    assert estimate.spread < 0.01 and not caplog.records


def test_results_in_parts():
    digits = np.random.default_rng(0).choice(10, (3000, 2, 2), p=SKEWED)
    sums = (digits @ [10, 1]).sum(axis=1)
    parts = np.stack([sums // 100, sums // 10 % 10, sums % 10], axis=1)
    estimate = estimate_prevalence(load_kb("long_addition", constants={"digits": 2}), parts, restarts=1)
    assert estimate.prior["digit"] == pytest.approx(SKEWED, abs=0.025)


def test_concepts_attributes_and_facts_together():
    kb = AspKB.from_text("""concept(shape, (cube; ball)). attribute(big; red). inputs(1).
        #external upside_down.
        result(kind, S) :- shape(0, S).
        result(size, 1) :- big(0), not upside_down.  result(size, 1) :- not big(0), upside_down.
        result(size, 0) :- big(0), upside_down.  result(size, 0) :- not big(0), not upside_down.""")
    results = [{"kind": "cube", "size": 1}] * 6 + [{"kind": "ball", "size": 0}] * 2
    facts = [["upside_down"]] * 5 + [[]] * 3
    estimate = estimate_prevalence(kb, results, facts=facts)
    assert dict(zip(kb.concepts["shape"], estimate.prior["shape"], strict=True)) == pytest.approx(
        {"cube": 0.7, "ball": 0.3}
    )
    assert estimate.prior["attributes"] == pytest.approx([0.2, 0.5], abs=1e-3)
    assert estimate.spread > 0.05  # no result depends on red


def test_a_python_kb_that_reads_the_inputs_tells_equal_results_apart():
    class Masked(KBBase):
        def logic_forward(self, labels, x):
            return labels[0] ^ x[0]

    estimate = estimate_prevalence(Masked([0, 1]), [1] * 8, lengths=1, inputs=[[0]] * 6 + [[1]] * 2)
    assert list(estimate.prior.values()) == [pytest.approx([0.3, 0.7])]


def test_an_unknowns_prior_is_allowed_for():
    kb = AspKB.from_text("""concept(bit, 0..1). inputs(1). unknown(flip, 0..1).
        prior(flip, 0, 4). prior(flip, 1, 1). result(B ^ F) :- bit(0, B), chosen(flip, F).""")
    estimate = estimate_prevalence(kb, [1] * 6500 + [0] * 3500)  # .75 * .8 + .25 * .2 = .65
    assert estimate.prior["bit"] == pytest.approx([0.25, 0.75], abs=1e-3)


def test_results_that_two_priors_explain_get_a_warning(caplog):
    kb = AspKB.from_text("concept(bit, 0..1). inputs(2). result(A ^ B) :- bit(0, A), bit(1, B).")
    estimate = estimate_prevalence(kb, [1] * 320 + [0] * 680)
    assert sorted(estimate.prior["bit"]) == pytest.approx([0.2, 0.8], abs=0.005)
    assert estimate.spread == pytest.approx(0.6, abs=0.005) and "do not settle" in caplog.text


def test_a_symbol_that_no_result_needs_keeps_a_share(addition):
    assert estimate_prevalence(addition, [0] * 45).prior["digit"] == pytest.approx([0.91] + [0.01] * 9)


def test_impossible_results_are_left_out_and_counted(addition, caplog):
    clean = estimate_prevalence(addition, skewed_sums(200))
    mixed = estimate_prevalence(addition, [19, *skewed_sums(200), 19, -1])
    assert (clean.impossible, mixed.impossible) == (0, 3) and "3 of 203" in caplog.text
    assert mixed.prior["digit"] == pytest.approx(clean.prior["digit"], abs=1e-4)


def test_an_estimate_that_has_not_converged_says_so(addition, caplog, monkeypatch):
    monkeypatch.setattr(symbols, "MAX_ROUNDS", 1)
    estimate_prevalence(addition, skewed_sums(200))
    assert "still moves" in caplog.text


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ([], {}, "needs a list of results"),
        ([None, None], {}, "not all None"),
        ([19, 20], {}, "none of the 2 results, such as 19"),
        (["7", "8"], {}, "'7' is text"),
        ([7, 8], {"lengths": [2]}, "2 results, but lengths has 1"),
        ([7, 8], {"lengths": 3}, "takes 2 inputs, not 3"),
        ([7, 7, 8], {"facts": [[], [], ["typo"]]}, "example 2"),
    ],
)
def test_mistakes_are_named(addition, results, options, message):
    with pytest.raises(InputError, match=message):
        estimate_prevalence(addition, results, **options)


def test_several_lengths_must_be_given():
    with pytest.raises(InputError, match="pass lengths="):
        estimate_prevalence(AspKB.from_text(SUM), [4])


def test_a_posterior_over_the_budget_is_an_error_and_never_an_approximation():
    kb = load_kb("long_addition", constants={"digits": 12}, engine="solver")
    with pytest.raises(BudgetError, match="example 0"):
        estimate_prevalence(kb, [[0] + [9] * 12], budget=0.05)


def test_a_reasoner_aligns_to_the_estimate(addition):
    estimate = estimate_prevalence(addition, [2] * 90 + [0] * 5 + [1] * 10)  # ones, and a few zeros
    leaning = np.array([0.3, 0.1, 0.3, *[0.3 / 7] * 7])
    batch = ListData(X=[[0, 0]] * 50, pred_prob=[np.stack([leaning, leaning])] * 50, Y=[2] * 50)
    assert sorted(Reasoner(addition).batch_abduce(batch)[0]) == [0, 2]
    assert Reasoner(addition, prior=estimate.prior).batch_abduce(batch)[0] == [1, 1]
