import math
from copy import deepcopy

import pytest
import torch

from abl_logic.learning.loss import AidedCrossEntropy
from abl_logic.learning.muon import Muon, orthogonalise
from abl_logic.learning.networks import cnn, lenet5, mlp
from abl_logic.learning.recipe import Recipe


@pytest.mark.parametrize("width", [16, 32])
@pytest.mark.parametrize("shape", [(1, 4, 4), (1, 8, 8), (3, 15, 17), (1, 28, 28), (1, 5, 90), (3, 96, 72)])
def test_networks_fit_any_image_and_start_undecided(shape, width):
    for factory in (cnn, mlp, lenet5) if min(shape[1:]) >= 16 else (cnn, mlp):
        logits = factory(shape, 7, width)(torch.rand(1, *shape))
        assert logits.shape == (1, 7)
        assert 0 < logits.std() < 0.5


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_evens_out_singular_values_and_keeps_the_vectors(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.manual_seed(0)), full_matrices=False)
    core = left.T @ orthogonalise(left @ torch.linspace(1, 10, 8).diag() @ right) @ right.T
    assert torch.allclose(core, core.diag().diag(), atol=1e-4)
    assert 0.6 < core.diag().min() < core.diag().max() < 1.3


@pytest.mark.parametrize("most_inputs", [2, 200])
@pytest.mark.parametrize("examples", [1_000, 30_000, 1_000_000])
def test_the_defaults_take_enough_steps_and_no_needless_passes(examples, most_inputs):
    recipe = Recipe.suited_to(examples, most_inputs)
    assert recipe.epochs * math.ceil(examples / recipe.batch_size) >= 500
    assert recipe.epochs == 1 or recipe.epochs * examples * most_inputs < 200_000
    assert recipe.width == 16  # Or ten times the data could cost forty times the time.
    assert 64 <= recipe.batch_size * most_inputs <= 300
    assert (examples % recipe.batch_size or recipe.batch_size) >= recipe.batch_size / 2


def test_less_information_gets_more_inputs_in_larger_batches():
    ample, scant = (Recipe.suited_to(5_000, 64, information=share) for share in (0.6, 0.03))
    assert scant.epochs >= 5 * ample.epochs
    assert scant.batch_size >= 8 > ample.batch_size
    assert scant.width == 16
    assert Recipe.suited_to(5_000, 64, information=0).epochs == 40
    assert Recipe.suited_to(5_000, 256, information=0.009).batch_size == 10


@pytest.mark.parametrize(("progress", "is_revived"), [(0.1, True), (0.7, False)])
def test_a_dead_label_is_revived_early_in_the_run_only(progress, is_revived):
    logits = torch.tensor([[0.0, 1, -30], [1, 0, -30]], requires_grad=True)
    AidedCrossEntropy(3, 0.1, lambda: progress)(logits, logits.detach().softmax(1)).backward()
    assert (logits.grad[:, 2].sum() < -0.01) == is_revived
    assert logits.grad.abs().max() < 1e-6 or is_revived


def muon_on_a_new_network():
    torch.manual_seed(0)
    network = mlp((4,), 3)
    return network, Muon(network, 0.01, 0.1, 0.02)


def loss_of(network):
    return network(torch.eye(4)).log_softmax(1)[:, 0].sum()


def test_muon_under_a_grad_scaler_skips_an_overflow_and_otherwise_steps_as_without():
    (plain, unscaled), (scaled, optimizer) = muon_on_a_new_network(), muon_on_a_new_network()
    scaler = torch.amp.GradScaler("cpu", growth_interval=1, growth_factor=16)
    for overflows in False, True, False, False:
        optimizer.zero_grad()
        scaler.scale(loss_of(scaled) * (math.inf if overflows else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        if not overflows:
            unscaled.zero_grad()
            unscaled.step(lambda: loss_of(plain).backward())
    torch.testing.assert_close(list(scaled.parameters()), list(plain.parameters()))


def test_a_copy_of_a_wrapped_network_trains_as_the_original_and_apart_from_it():
    inputs, labels = torch.eye(4), torch.tensor([0, 1, 2, 0])
    original = Recipe(4, 1, 8, 4, 16, 0.05).wrap(mlp((4,), 3)).fit(X=inputs, y=labels)
    copied = deepcopy(original)
    for model in copied, original:
        for _ in range(7):
            model.fit(X=inputs, y=labels)
    torch.testing.assert_close(copied.model.state_dict(), original.model.state_dict())
