import numpy as np
import pytest

from examples import hierarchies


@pytest.fixture
def data():
    """Two classes at the top, one below both, and one below that."""
    x = np.random.default_rng(0).normal(size=(400, 4))
    y = np.logical_and.accumulate(x > [0, -0.5, 0, 0], axis=1)
    y[:, 1] = x[:, 1] > -0.5
    x[::50, 3] = np.nan
    split = np.repeat(["train", "test"], [300, 100])
    return {"x": x, "y": y, "names": list("abcd"), "child_parent": [(2, 0), (2, 1), (3, 2)], "split": split}


def test_the_layer_learns_and_is_coherent(data, tmp_path, monkeypatch):
    ensemble = [each._replace(epochs=16) for each in hierarchies.ensemble_for(300, 4)[:3]]
    monkeypatch.setattr(hierarchies, "ensemble_for", lambda *sizes: ensemble)
    np.savez(tmp_path / "made.npz", **data)
    scores = hierarchies.compare(tmp_path / "made.npz")
    assert scores["layer"]["coherent"] == 1 and scores["layer"]["exact matches"] > 0.7
    assert min(each["area"] for each in scores.values()) > 0.95


def test_validating_leaves_the_test_data_alone(data):
    before = hierarchies.split(data, validate=True)
    data["x"][300:], data["y"][300:] = 1e6, True
    for old, new in zip(before, hierarchies.split(data, validate=True), strict=True):
        assert old[0].equal(new[0]) and old[1].equal(new[1])
