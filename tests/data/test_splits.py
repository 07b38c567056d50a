import os

import numpy as np
import pytest
from PIL import Image

from abl_logic import AspKB, InputError, load_classes, load_dataset, load_kb
from abl_logic.data.images import ImageFiles
from tests.samples import write_table

ADDITION = load_kb("addition")


def seen(examples):
    return {each.numpy().tobytes() for each in examples.pool[examples.index[examples.index >= 0]]}


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def load(folder, kb=ADDITION, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return load_dataset(folder / "data.npz", kb)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("distinct", [60, 600])
def test_repeated_arrays_stay_on_one_side(tmp_path, dtype, distinct):
    images, picks = (
        noise(distinct, 3, 3).astype(dtype),
        np.random.default_rng(1).integers(distinct, size=2000),
    )
    for data in (
        load(tmp_path, inputs=images[picks.reshape(-1, 2)], results=np.zeros(1000, int)),
        load(tmp_path, images=images[picks], labels=picks % 10),
        load(tmp_path, images=images[picks], labels=np.arange(2000) % 10),
    ):
        assert len(data.train) >= 500
        assert len(data.test) >= 20
        assert not seen(data.train) & seen(data.test)
        assert data.overlap == {}


@pytest.mark.parametrize("stream", [False, True])
def test_copies_links_and_other_formats_are_one_picture(tmp_path, stream):
    rows = []
    for number, pixels in enumerate(noise(40, 4, 4)):
        (folder := tmp_path / "images" / str(number % 10)).mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{number}{end}" for end in (".png", ".bmp", "-hard.png", "-soft.png")]
        Image.fromarray(pixels).save(paths[0])
        Image.fromarray(pixels).convert("RGB").save(paths[1])
        os.link(paths[0], paths[2])
        paths[3].symlink_to(paths[0])
        rows += [{"input_0": path, "input_1": path, "result": 0} for path in paths]
    write_table(tmp_path / "table.csv", rows)
    for source in "table.csv", "images":
        data = load_dataset(tmp_path / source, ADDITION, stream=stream)
        assert len(data.test) >= 20
        assert not seen(data.train) & seen(data.test)
    classes = load_classes(tmp_path / "images")
    assert len(set(zip(classes.pool.contents, classes.splits, strict=True))) == 40


def test_streamed_files_are_compared_once_until_one_changes(tmp_path, monkeypatch):
    for number, pixels in enumerate(noise(6, 4, 4)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    rows = [{"input_0": f"{at}.png", "input_1": f"{at + 1}.png", "result": 0} for at in (0, 2, 4)]
    write_table(table := tmp_path / "table.csv", rows)

    def fingerprint(stream=True):
        return load_dataset(table, ADDITION, test_share=0, stream=stream).fingerprint()

    before = fingerprint()
    assert fingerprint(stream=False) == before
    with monkeypatch.context() as patch:
        patch.delattr(ImageFiles, "__getitem__")
        assert fingerprint() == before
    Image.new("L", (4, 4)).save(tmp_path / "5.png")
    assert fingerprint() != before


def test_the_fingerprint_covers_every_training_input(tmp_path):
    arrays = {"inputs": noise(600, 2, 5) / 1, "results": np.zeros(600, int), "split": ["train"] * 600}
    before = load(tmp_path, **arrays).fingerprint()
    arrays["inputs"][599, 1, 4] += 1e-3
    assert load(tmp_path, **arrays).fingerprint() != before


def test_one_hot_codes_are_all_trained_on(tmp_path):
    digits = np.random.default_rng(0).integers(10, size=(1000, 2))
    data = load(tmp_path, inputs=np.eye(10)[digits], results=digits.sum(1))
    assert len(seen(data.train)) == 10
    assert 200 <= len(data.test) == 1000 - len(data.train) < 230
    train, test = ({tuple(pair) for pair in digits[part.numbers]} for part in (data.train, data.test))
    assert not train & test
    assert data.overlap == {"train_test": len(seen(data.test))}

    data = load(tmp_path, images=np.eye(10)[digits[:, 0]], labels=digits[:, 0])
    assert len(seen(data.train)) == len(seen(data.test)) == 10


def test_a_blank_in_most_examples_is_all_that_is_shared(tmp_path):
    kb = AspKB.from_text("concept(d, 0..1). inputs(8).")
    inputs = noise(200, 8, 6)
    inputs[100:, 1] = inputs[:100, 0]
    inputs[:180, 2] = 0
    data = load(tmp_path, kb, inputs=inputs)
    assert len(data.train) >= 120
    assert len(data.test) >= 20
    assert seen(data.train) & seen(data.test) == {bytes(4 * 6)}


def test_examples_that_cannot_be_separated_are_refused(tmp_path):
    with pytest.raises(InputError, match="share too many inputs"):
        load(tmp_path, inputs=np.zeros((50, 2, 3)), results=np.zeros(50, int))


def test_a_given_split_that_overlaps_is_counted(tmp_path, caplog):
    inputs = noise(6, 2, 8) / 1
    inputs[2], inputs[4, 0], inputs[5, 1], inputs[3, 0] = inputs[0], inputs[1, 1], 0.0, -0.0
    data = load(tmp_path, inputs=inputs, results=[0] * 6, split=np.repeat(["train", "val", "test"], 2))
    assert data.overlap == {"train_val": 2, "train_test": 1, "val_test": 1}
    assert "train and val examples overlap: they have 2 inputs" in caplog.text
    split = ["train"] * 20 + ["test"] * 10
    data = load(tmp_path, images=noise(20, 4)[np.arange(30) % 20], labels=np.arange(30) % 10, split=split)
    assert data.overlap == {"train_test": 10}
