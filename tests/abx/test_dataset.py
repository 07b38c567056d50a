import gzip
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch

from abl_logic import InputError
from abl_logic.abx import Dataset, Task, pool_dataset

ITEMS = "#file onset offset #phone age\none .01 .05 NA 1\ntwo 0.07 0.29 a 10\none 0.1 0.12 a 2\n"


@pytest.fixture
def load(tmp_path):
    """Read an item file over recordings whose frame i holds i (in `one`) or 100 + i (in `two`)."""
    (tmp_path / "deep").mkdir()
    torch.save(torch.arange(20.0)[:, None], tmp_path / "one.pt")
    torch.save(100 + torch.arange(20), tmp_path / "deep" / "two.pt")

    def load(text=ITEMS, frequency=50, name="test.item", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Dataset.from_item(tmp_path / name, tmp_path, frequency, **options)

    return load


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"frequency": "50.0"},
        {"text": "\ufeff" + ITEMS.replace("\n", " \r\n\r\n")},
        {"text": ITEMS.replace(" ", "\t  ").strip()},
        {"text": gzip.compress(ITEMS.encode()), "name": "test.item.gz"},
        {"text": ITEMS.replace("two", "deep/two")},
        {"text": ITEMS.replace("#file onset", "wav start"), "file_col": "wav", "onset_col": "start"},
    ],
)
def test_items_take_the_frames_whose_middles_they_hold(load, options):
    dataset = load(**options)
    # In binary floats, 0.07 * 50 is above 3.5 and 0.29 * 50 is below 14.5.
    assert [item.ravel().tolist() for item in dataset] == [[0, 1, 2], list(range(103, 115)), [5]]
    assert dataset.labels["#phone", "age"].rows() == [("NA", 1), ("a", 10), ("a", 2)]


def test_labels_that_differ_only_as_text_stay_apart(load):
    assert load(ITEMS.replace(" 10\n", " 01\n")).labels["age"].to_list() == ["1", "01", "2"]


def test_other_feature_files(load, tmp_path):
    for name in ("one", "two"):
        np.save(tmp_path / f"{name}.npy", np.ones((20, 4)))
    assert load(extension=".npy").frames.shape == (16, 4)
    assert load(extension="npy", feature_maker=lambda path: np.load(path)[:, :2]).frames.shape == (16, 2)
    np.save(tmp_path / "two.npy", np.ones((20, 3)))
    with pytest.raises(InputError, match=r"two.npy: features must be \[frames, 4\]"):
        load(extension=".npy")


def test_feature_files_are_unambiguous_and_run_no_pickled_code(load, tmp_path):
    torch.save(Fraction(1), tmp_path / "one.pt")
    with pytest.raises(InputError, match="holds no plain array"):
        load()
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "two.pt").touch()
    with pytest.raises(InputError, match="two could be"):
        load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.07", "0,07", "line 3: onset must be a number"),
        ("0.07", "nan", "line 3: onset"),
        ("0.07", "-1", "line 3: onset"),
        ("0.12", "0.105", "line 4: no frame lies between"),
        ("0.29", "0.41", "line 3: the item needs 21 frames"),
        (" a 10", " a", "line 3: 4 fields"),
        (" ", ",", "line 1: the header must name"),
        ("two", "three", "no three.pt under"),
        (ITEMS, "", "lists no items"),
    ],
)
def test_faults_in_item_files_are_named(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(ITEMS.replace(old, new))


def test_real_item_file(outside, tmp_path):
    path = outside / "data" / "zerospeech2015_items" / "sample.item.gz"
    for name in {line.split()[0] for line in gzip.decompress(path.read_bytes()).decode().splitlines()}:
        (tmp_path / f"{name}.pt").touch()
    dataset = Dataset.from_item(path, tmp_path, 100, feature_maker=lambda _: np.arange(100_000))
    assert (len(dataset), dataset[0][0, 0], dataset[0][-1, 0]) == (29_456, 25_891, 25_920)
    assert Task(dataset, on="#phone", by="context", across="talker").cells["talker_x"].n_unique() == 2


def test_features_of_any_kind_are_copied():
    array = np.arange(6.0).reshape(3, 2)
    tensor = torch.tensor(array, requires_grad=True)
    kinds = [array, np.asfortranarray(array), array.tolist(), array[:, None], tensor.bfloat16(), list(tensor)]
    datasets = [Dataset.from_numpy(features, {"id": [1, 2, 3]}) for features in kinds]
    array[:] = 0
    for dataset in datasets:
        assert (dataset.frames.tolist(), dataset.lengths.tolist()) == ([[0, 1], [2, 3], [4, 5]], [1, 1, 1])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.ones((3, 2)), "3 items and labels for 2"),
        ([[[1.0], [2.0]], [[np.nan]]], "item 1 holds nan"),
        ([[1, 2], [1]], "item 1 has the shape"),
        ([np.ones((1, 2)), np.ones((0, 2))], "item 1 has no frames"),
        (np.ones((2, 0)), "empty"),
        (np.ones((2, 2, 2, 2)), r"must be \[items, dim\]"),
        (["a", "b"], "real numbers"),
    ],
)
def test_bad_features_are_named(features, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_numpy(features, {"id": [1, 2]})


def test_pooling():
    dataset = Dataset.from_numpy([[[0], [3], [9]], [[7]], [[1], [2], [3]]], {"id": [1, 2, 3]})
    assert pool_dataset(dataset, "mean").frames.ravel() == pytest.approx([4, 7, 2])
    assert pool_dataset(dataset, "hamming").frames.ravel() == pytest.approx([(3 + 0.08 * 9) / 1.16, 7, 2])
    with pytest.raises(InputError, match="'max'"):
        pool_dataset(dataset, "max")


def test_missing_extra_gets_one_line():
    code = "import sys; sys.modules['polars'] = None; import abl_logic.abx"
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert stderr.endswith('SetupError: ABX needs polars: pip install "abl_logic[abx]"\n')
