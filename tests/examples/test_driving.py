import gzip
import json
import math

import numpy as np
import pytest

from abl_logic import load_kb
from abl_logic.diagnosis import find_shortcuts
from examples import driving


@pytest.fixture(scope="module")
def strict():
    return load_kb("driving", constants={"exceptions": 0})


def by_the_rules(seen):
    go, stop, left, right, no_left, no_right = (p.any(1) for p in np.split(seen, [3, 9, 12, 15, 18], axis=1))
    return np.stack([go & ~stop, stop, left & ~no_left, right & ~no_right], 1)


def test_the_rules_follow_the_annotations_columns(strict):
    seen = (np.random.default_rng(0).random((300, 21)) < 0.15).astype(int)
    assert np.array_equal(driving.actions_of(strict, seen), by_the_rules(seen))
    assert strict.count([1, 0, 1, 1]) == 7**3
    assert strict.count([1, 1, 0, 0]) == 0
    assert load_kb("driving").count([1, 1, 0, 0]) == 2**21


def test_attributes_of_one_rule_are_interchangeable():
    groups = find_shortcuts(load_kb("driving")).interchangeable
    assert math.prod(math.factorial(len(group)) for group in groups) == 720 * 6**5


def test_it_takes_both_the_actions_and_a_few_labels(strict):
    train, test = driving.generate(strict, 4000, 0), driving.generate(strict, 500, 1)
    scores, kb = driving.compare(train, test, labels=150, epochs=4, seed=0)
    assert scores["both, with exceptions"]["actions"] > 0.8
    assert scores["actions alone"]["their F1"] < 0.5 < 0.7 < scores["both, with exceptions"]["their F1"]
    assert scores["both, with exceptions"]["their F1"] > scores["few labels alone"]["their F1"] + 0.1
    assert kb.priors["left"]["allowed"] > 2 * kb.priors["stop"]["allowed"]


def test_annotations_get_simulated_features_and_real_ones_are_kept(strict, tmp_path, capsys):
    data = driving.generate(strict, 40, 0)
    seen, features = data.gt_pseudo_label[:, 0], np.random.default_rng(0).random((40, 5), np.float32)
    records = {str(i): {"reason": seen[i].tolist(), "actions": data.Y[i].tolist()} for i in range(40)}
    (tmp_path / "gt_4a_21r_train.json").write_text(json.dumps(records))
    arguments = ["--data", str(tmp_path), "--epochs", "1"]
    with pytest.raises(SystemExit, match="gt_4a_21r_test"):
        driving.main(arguments)
    (tmp_path / "gt_4a_21r_test.json.gz").write_bytes(gzip.compress(json.dumps(records).encode()))
    driving.main(arguments)
    assert "SIMULATED" in capsys.readouterr().out

    for split in "train", "test":
        np.savez(tmp_path / split, X=features, pseudo_label=seen, Y=data.Y)
    assert np.array_equal(driving.read(tmp_path, "test", 1).X[:, 0], features)
    driving.main(arguments)
    assert "its own features" in capsys.readouterr().out
