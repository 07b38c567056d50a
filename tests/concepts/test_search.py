import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torch import nn

from abl_logic import InputError, load_kb
from abl_logic.concepts import (
    Activations,
    ConceptData,
    Extractor,
    Training,
    exhaustive_search,
    heuristic_search,
    occlusion_maps,
    plot_occlusion,
    simultaneous_extraction,
)
from abl_logic.concepts.extraction import aucs

QUICK = Training(steps=60, learning_rate=0.03, check_every=20)


@pytest.fixture(scope="module")
def found(planted_data):
    return exhaustive_search(planted_data, training=QUICK)


def test_exhaustive_search_finds_the_last_layer_that_holds_each_concept(found):
    assert found.layers == {name: "3" if "_" in name else "2" for name in found.test_auc}
    assert found.probes == 5 * 8
    assert min(found.test_auc.values()) > 0.999
    assert max(found.validation_auc["4"].values()) < 0.7
    assert all(abs(auc - 0.5) < 0.2 for auc in found.control_auc.values())
    assert "hex_star          1.000" in str(found)


def test_heuristic_search_reaches_the_same_layers_with_fewer_probes(planted_data, found):
    quick = heuristic_search(planted_data, load_kb("scdb"), patience=1, training=QUICK)
    assert quick.layers == found.layers
    tried = {layer: {"_" in name for name in row} for layer, row in quick.validation_auc.items()}
    assert tried == {"0": set(), "1": {False}, "2": {True, False}, "3": {True, False}, "4": {True}}


def test_a_probe_does_not_depend_on_those_trained_with_it(planted_data, found):
    alone = exhaustive_search(planted_data, "star", training=QUICK)
    for layer in "34":
        assert alone.validation_auc[layer]["star"] == pytest.approx(
            found.validation_auc[layer]["star"], abs=1e-3
        )


def test_test_labels_choose_nothing(planted, planted_data, found):
    flipped = {name: values.clone() for name, values in planted[2].items()}
    for values in flipped.values():
        values[planted_data.test] ^= 1
    other = exhaustive_search(ConceptData(planted_data.activations, flipped), training=QUICK)
    assert (other.layers, other.validation_auc) == (found.layers, found.validation_auc)
    assert max(other.test_auc.values()) < 0.001
    assert other.all_right == 0


def test_the_best_weights_are_kept_not_the_last():
    """Validation contradicts training, so every step makes it worse."""
    inputs = torch.tensor([[-1.0], [1.0]]).repeat(6, 1)
    labels = {"a": [0, 1] * 2 + [1, 0] * 4}
    data = ConceptData(
        Activations(nn.Sequential(nn.Identity()), inputs, "0"), labels, validation=[0, 1], test=[2, 3]
    )
    first, longer = (
        exhaustive_search(data, training=Training(steps=steps, check_every=5, patience=99))
        for steps in (5, 50)
    )
    assert torch.equal(first.extractor.predict(inputs)["a"], longer.extractor.predict(inputs)["a"])


def test_searching_leaves_the_random_stream_alone(planted_data):
    before = torch.get_rng_state()
    exhaustive_search(planted_data, "star", training=Training(steps=1))
    assert torch.equal(torch.get_rng_state(), before)


def test_auc_matches_scikit_learn_with_ties_and_missing_labels():
    random = np.random.default_rng(0)
    scores, labels = random.integers(0, 5, (50, 1)), random.choice([0, 1, np.nan], (50, 1))
    known = ~np.isnan(labels)
    ours = aucs(["a"], torch.tensor(scores), torch.tensor(labels))["a"]
    assert ours == pytest.approx(roc_auc_score(labels[known], scores[known]))


def test_concepts_that_cannot_be_scored_are_refused(planted_activations, planted_data):
    with pytest.raises(InputError, match="no labels for 'moon'"):
        exhaustive_search(planted_data, ["moon"])
    with pytest.raises(InputError, match="no example in the train split has a = 1"):
        exhaustive_search(ConceptData(planted_activations, {"a": [0] * 600}))
    with pytest.raises(InputError, match="no attribute 'Star'"):
        heuristic_search(ConceptData(planted_activations, {"Star": [0, 1] * 300}), load_kb("scdb"))


def test_the_heat_map_shows_validation_auc(found, tmp_path):
    figure = found.heat_map()
    table = [list(row.values()) for row in found.validation_auc.values()]
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), table)
    figure.savefig(tmp_path / "map.png", dpi=30)


@pytest.mark.parametrize("search", [exhaustive_search, simultaneous_extraction])
def test_an_extractor_survives_saving_and_gives_the_reported_scores(search, planted, planted_data, tmp_path):
    model, inputs, labels = planted
    extraction = search(planted_data, training=Training(steps=4))
    extraction.extractor.save(tmp_path / "extractor.safetensors")
    probs = Extractor.load(tmp_path / "extractor.safetensors", model).predict(inputs[planted_data.test])
    scores = {name: roc_auc_score(labels[name][planted_data.test], probs[name]) for name in probs}
    assert scores == pytest.approx(extraction.test_auc, abs=1e-3)


def test_wrong_files_and_other_weights_are_refused(found, planted, tmp_path):
    path = tmp_path / "extractor"
    found.extractor.save(path)
    with pytest.raises(InputError, match="weights are not those"):
        Extractor.load(path, nn.Linear(10, 2))
    with pytest.raises(InputError, match="cannot write"):
        found.extractor.save(tmp_path / "missing" / "extractor")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot read an extractor"):
        Extractor.load(path, planted[0])
    save_file({"a": torch.ones(1)}, path)
    with pytest.raises(InputError, match="has the format None"):
        Extractor.load(path, planted[0])


def test_occlusion_points_at_the_pixel_and_matches_a_loop():
    images = (torch.rand(200, 1, 5, 7, generator=torch.Generator().manual_seed(0)) < 0.5).float()
    activations = Activations(nn.Sequential(nn.Identity()), images, "0")
    data = ConceptData(activations, {"dot": images[:, 0, 4, 6]})
    extractor = exhaustive_search(
        data, hidden=(), flatten=True, training=Training(steps=100, learning_rate=0.1)
    ).extractor
    lit = images[images[:, 0, 4, 6] == 1][:2]
    maps = occlusion_maps(extractor, lit, window=2, stride=2, batch_size=5)["dot"]
    total, count = torch.zeros(2, 5, 7), torch.zeros(5, 7)
    for top in (0, 2, 3):
        for left in (0, 2, 4, 5):
            covered = lit.clone()
            covered[..., top : top + 2, left : left + 2] = 0
            fall = extractor.predict(lit)["dot"] - extractor.predict(covered)["dot"]
            total[:, top : top + 2, left : left + 2] += fall[:, None, None]
            count[top : top + 2, left : left + 2] += 1
    torch.testing.assert_close(maps, total / count)
    assert maps[:, 4, 6].min() > 0.7 > 0.1 > maps[:, :3].abs().max()
    np.testing.assert_array_equal(
        plot_occlusion(lit[0], {"dot": maps[0]}).axes[0].images[1].get_array(), maps[0]
    )
    with pytest.raises(InputError, match="window \\(6\\)"):
        occlusion_maps(extractor, lit, window=6)
