"""Slips of the hand in Python each get one of our errors, and none is taken for something else."""

import copy

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from torch import nn

from abl_logic import ABLModel, AspKB, InputError, KBBase, SemanticLoss, load_kb, make_bridge
from abl_logic.diagnosis import explain_example
from abl_logic.quantify import EMQ, estimate_prevalence
from tests.toy import adding, blank_model, linear, sums, wrap


class Large(KBBase):
    def logic_forward(self, labels):
        return 10**7 + sum(labels)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: Large(range(3), lengths=2), "lengths must be a list"),
        (lambda: explain_example(adding(), labels=[1, 2], facts={"f": False}), "^facts must be a list"),
        (lambda: Large(10), "pseudo_label_list must be a list"),
        (lambda: SemanticLoss("addition"), "load_kb"),
        (lambda: make_bridge("abl", blank_model(), "addition"), "load_kb"),
        (lambda: estimate_prevalence("addition", [3]), "load_kb"),
        (lambda: load_kb("addition", limits={"seconds": 3}), "must be a Limits"),
        (lambda: wrap(linear(), loss=nn.CrossEntropyLoss), "with the brackets"),
        (lambda: EMQ(LogisticRegression).fit([[0], [1]], [0, 1]), "with the brackets"),
        (
            lambda: make_bridge("posterior", ABLModel(wrap(linear(), loss=nn.NLLLoss())), adding()).train(
                sums(8)
            ),
            "no soft labels",
        ),
        (
            lambda: AspKB.from_text("concept(d, 0..1). inputs(1). #external f. :- f.").count(
                facts={"f": False}
            ),
            "atoms that hold",
        ),
    ],
)
def test_a_slip_is_named(slip, message):
    with pytest.raises(InputError, match=message):
        slip()


def test_priors_change_only_through_set_prior():
    kb = AspKB.from_text("concept(d, 0..1). inputs(1). unknown(u, 0..1). result(U) :- chosen(u, U).")
    for priors, key in (kb.priors, "u"), (kb.priors["u"], 0):
        with pytest.raises(InputError, match="set_prior"):
            priors[key] = 0
    before = copy.deepcopy(kb.priors)
    kb.set_prior("u", {1: 1})
    assert (before, kb.priors, kb.deduce([0])) == ({"u": {0: 0.5, 1: 0.5}}, {"u": {0: 0, 1: 1}}, 1)


@pytest.mark.parametrize("engine", ["compiled", "solver"])
def test_a_float32_integer_matches_only_itself(engine):
    assert Large(range(3), engine=engine).count(np.float32(10**7 + 2), length=2) == 3


@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_the_solver_is_exact_where_a_masked_value_is_needed(mask):
    text = "concept(d, 0..3). inputs(4). result(S) :- S = #sum { D, I : d(I, D) }."
    scores = -3 * np.random.default_rng(0).random((40, 4, 4))
    scores[:, :, 3] = mask
    compiled, solver = (
        [
            each.log_probs
            for each in AspKB.from_text(text, engine=engine).abduce(scores, [9] * 40, 3, log=True)
        ]
        for engine in ("compiled", "solver")
    )
    np.testing.assert_allclose(solver, compiled, rtol=0, atol=1e-5)
