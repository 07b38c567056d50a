import pytest
import torch

from abl_logic import AspKB, load_kb
from abl_logic.reasoning.constraint_loss import ConstraintLoss

TWO_INPUTS = """attribute(a; b; c). inputs(2). #external banned.
:- a(I), b(I), not c(1 - I).
:- banned, c(0).
result(N) :- N = #count { I : a(I) }."""


@pytest.fixture(scope="module")
def kb():
    return AspKB.from_text(TWO_INPUTS)


@pytest.fixture(scope="module")
def all_equal():
    return AspKB.from_text("attribute(a). inputs(600). :- a(I), not a((I + 1) \\ 600).")


def assert_like_the_query(kb, probs, log=False):
    ours, general = ConstraintLoss(kb)(probs.requires_grad_(), log), -kb.log_prob(probs, log=log).mean()
    torch.testing.assert_close(ours, general)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, probs)[0] for loss in (ours, general)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("batch", [1, 64, 150])
def test_it_gives_what_the_general_query_does(kb, batch, log, dtype):
    probs = torch.rand(3, 2, batch, dtype=dtype, generator=torch.Generator().manual_seed(0)).permute(2, 1, 0)
    assert_like_the_query(kb, probs.log() if log else probs, log)


def test_a_probability_too_small_for_a_float_is_still_exact(all_equal):
    assert_like_the_query(
        all_equal, torch.tensor([0.01, 0.99], dtype=torch.float64).repeat(20, 300)[..., None]
    )


@pytest.mark.parametrize("early", [1e-4, 1 - 1e-4])
def test_it_declines_when_the_branch_that_wins_would_have_been_lost_on_the_way(all_equal, early):
    """Each half of the inputs favours another of the two labellings, by a factor of 1e1200."""
    probs = torch.tensor([early] * 300 + [1 - early] * 300, dtype=torch.float64).view(1, 600, 1)
    assert ConstraintLoss(all_equal)(probs) is None


@pytest.mark.parametrize("odd", [0.0, 1.0, -0.1, 2.0, torch.nan])
def test_it_declines_certainties_and_mistakes(kb, odd):
    probs = torch.full((70, 2, 3), 0.5)
    probs[69, 1, 2] = odd
    assert ConstraintLoss(kb)(probs) is None
    assert ConstraintLoss(kb)(probs[:5, :1]) is None


def test_it_declines_other_knowledge_bases():
    probs = torch.full((1, 2, 3), 0.5)
    assert ConstraintLoss(AspKB.from_text(TWO_INPUTS, engine="solver"))(probs) is None
    assert ConstraintLoss(AspKB.from_text(TWO_INPUTS + ":- a(0). :- not a(0)."))(probs) is None
    assert ConstraintLoss(load_kb("addition"))(torch.full((1, 2, 10), 0.1)) is None
