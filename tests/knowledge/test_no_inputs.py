"""Examples with no inputs, of which only unknowns, facts and the result can say anything."""

import math

import numpy as np
import pytest
import torch

from abl_logic import AspKB, InputError, KBBase, SemanticLoss
from abl_logic.diagnosis import abduce_example, check_kb, explain_example

DICE = """unknown(die, 1..3). prior(die, V, V) :- V = 1..3. #external doubled.
result(V) :- chosen(die, V), not doubled. result(2 * V) :- chosen(die, V), doubled."""


class Total(KBBase):
    def logic_forward(self, labels):
        return sum(labels)


@pytest.mark.parametrize(
    ("declarations", "labelling"),
    [
        ("inputs(0).", {}),
        ("inputs(0). concept(d, 0..1).", []),
        ("inputs(0..1). attribute(a; b). shows(I, a) :- input(I).", []),
    ],
)
def test_only_unknowns_and_facts(asp, declarations, labelling):
    kb, probs, results = asp(declarations + DICE), [[]] * 4, [2, 2, 5, None]
    options = {"facts": [None, ["doubled"], None, None]}
    answers = kb.abduce(probs, results, 2, **options)
    assert [[each["die"] for each in answer.unknowns] for answer in answers] == [[2], [1], [], [3, 2]]
    assert answers[3].labels == [labelling] * 2
    assert kb.log_prob(probs, results, **options).exp().tolist() == pytest.approx([1 / 3, 1 / 6, 0, 1])
    assert kb.log_prob(probs, k=2).exp().tolist() == pytest.approx([5 / 6] * 4)
    assert [len(each) for each in kb.marginals(probs, results, **options)] == [0] * 4
    assert kb.sample(probs, results, **options) == [[labelling], [labelling], [], [labelling]]
    assert (kb.deduce([]), kb.deduce(labelling, facts=["doubled"])) == (3, 6)
    assert kb.consistent([], 3) and not kb.consistent([], 2)
    assert (kb.count(2, length=0), kb.count(5, length=0)) == (1, 0)
    np.testing.assert_allclose(kb.query([0], None).posterior({}).unknowns["die"], [[1 / 6, 2 / 6, 3 / 6]])
    assert kb.decode_all(kb.encode_all([[], None], [0, 0]), [0, 0]) == [labelling] * 2


@pytest.mark.parametrize("language", ["asp", "python"])
@pytest.mark.parametrize("copies", [1, 20])
def test_nothing_to_choose_beside_longer_examples(asp, engine, language, copies):
    kb = (
        asp("concept(d, 0..1). inputs(0..2). result(S) :- S = #sum { V, I : d(I, V) }.")
        if language == "asp"
        else Total([0, 1], lengths=[0, 1, 2], engine=engine)
    )
    one = torch.tensor([[0.3, 0.7]], requires_grad=True)
    probs, results = [[], one, torch.empty(0, 2)] * copies, [0, 1, 1] * copies
    for k in 1, 2:
        assert [each.labels for each in kb.abduce(probs, results, k)] == [[[]], [[1]], []] * copies
        assert kb.log_prob(probs, results, k).exp().tolist() == pytest.approx([1, 0.7, 0] * copies)
    assert kb.sample(probs, results, 2) == [[[], []], [[1], [1]], []] * copies
    assert [len(each) for each in kb.marginals(probs, results)] == [0, 1, 0] * copies
    loss = SemanticLoss(kb)(probs, results)
    assert loss.item() == pytest.approx(-math.log(0.7) / 2)
    assert torch.autograd.grad(loss, one)[0][0].tolist() == pytest.approx([0, -0.5 / 0.7])
    assert (kb.deduce([]), kb.count(0, length=0), kb.count(1, length=0)) == (0, 1, 0)
    assert kb.log_prob(torch.empty(3, 0, 2), [0, 1, None]).tolist() == [0, -math.inf, 0]


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("accepted", [True, False])
def test_a_program_with_no_variable_at_all(asp, accepted, size):
    kb = asp("concept(d, 0..1). inputs(0..1)." + ":- not input(0)." * (not accepted))
    probs = np.empty((size, 0, 2))
    assert [each.labels for each in kb.abduce(probs)] == kb.sample(probs) == [[[]] * accepted] * size
    assert kb.log_prob(probs).exp().tolist() == [accepted] * size
    assert kb.marginals(probs).shape == probs.shape
    assert kb.count(length=0) == kb.consistent([]) == accepted


def test_a_function_takes_no_inputs_only_if_it_says_so():
    with pytest.raises(InputError, match="inputs, not 0"):
        Total([0, 1]).deduce([])


@pytest.mark.parametrize("declarations", ["inputs(0).", "inputs(0..1). concept(d, 0..1)."])
def test_they_can_be_checked_and_explained(declarations):
    kb = AspKB.from_text(declarations + DICE)
    assert check_kb(kb, budget=1).lengths[0].accepted == 1
    assert "The unknown die is 2" in str(explain_example(kb, [], 2))
    assert abduce_example(kb, [], 2).candidates[0].unknowns == {"die": 2}
