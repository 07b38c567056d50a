import gzip
import hashlib
import re
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from PIL import Image

from abl_logic import AspKB, InputError, load_kb
from abl_logic.data import handwriting
from abl_logic.data.pools import image_pool
from abl_logic.data.reading import Reading
from abl_logic.data.sources import load_dataset
from tests.samples import COINS, write_classes

ADDITION = load_kb("addition")


@pytest.fixture
def idx(tmp_path):
    """A folder in MNIST's format. Every pixel is its image's digit, and 100 more in the test set."""
    (folder := tmp_path / "idx").mkdir()
    for prefix, count, brighter in ("train", 40, 0), ("t10k", 20, 100):
        digits = (np.arange(count) % 10).astype(np.uint8)
        images = struct.pack(">4I", 0x803, count, 4, 5) + (digits + brighter).repeat(20).tobytes()
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        labels = struct.pack(">2I", 0x801, count) + digits.tobytes()
        (folder / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return folder


def test_idx_files_keep_their_split(idx):
    dataset = load_dataset(idx, ADDITION)
    for examples, count, brighter in (dataset.train, 20, 0), (dataset.test, 10, 200):
        pixels = examples.pool[examples.index.ravel()].reshape(count, 2, 20)[..., 0] * 255
        assert (pixels.sum(1).round() - brighter).tolist() == examples.results.tolist()


def test_damaged_idx_files(idx):
    path = idx / "t10k-images-idx3-ubyte.gz"
    whole = path.read_bytes()
    for content in whole[:-9], gzip.compress(gzip.decompress(whole)[:-1]), b"":
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{path.name} is truncated"):
            load_dataset(idx, ADDITION)
    path.unlink()
    with pytest.raises(InputError, match=f"lacks {path.name}"):
        load_dataset(idx, ADDITION)


def test_mnist_is_downloaded_once_and_checksummed(idx, tmp_path, monkeypatch):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(idx.iterdir())}
    monkeypatch.setattr(handwriting, "MNIST_SHA256", sums)
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=idx)) as server:
        monkeypatch.setenv("ABL_LOGIC_MNIST_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert (
                len(load_dataset("mnist", ADDITION).train) == len(load_dataset("mnist", ADDITION).train) == 20
            )
            assert len(requests) == 4
            name = next(iter(sums))
            for folder in idx, tmp_path / "cache" / "mnist":
                (folder / name).write_bytes(b"tampered")
            with pytest.raises(InputError, match="does not match its checksum"):
                load_dataset("mnist", ADDITION)
            (idx / name).unlink()
            with pytest.raises(InputError, match="cannot download"):
                load_dataset("mnist", ADDITION)
        finally:
            server.shutdown()


def test_a_mirror_may_be_a_folder(idx, tmp_path, monkeypatch):
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in idx.iterdir()}
    monkeypatch.setattr(handwriting, "MNIST_SHA256", sums)
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path / "cache"))
    for mirror, complaint in (str(idx), "must begin with"), ((tmp_path / "none").as_uri(), "cannot download"):
        monkeypatch.setenv("ABL_LOGIC_MNIST_URL", mirror)
        with pytest.raises(InputError, match=complaint):
            load_dataset("mnist", ADDITION)
    monkeypatch.setenv("ABL_LOGIC_MNIST_URL", idx.rename(tmp_path / "my mirror").as_uri())
    assert len(load_dataset("mnist", ADDITION).train) == 20


def test_the_checksums_are_those_of_mnist(outside):
    for name, checksum in handwriting.MNIST_SHA256.items():
        assert hashlib.sha256((outside / "data" / "mnist" / name).read_bytes()).hexdigest() == checksum


def test_class_folders_with_a_split_and_clutter(tmp_path):
    for part in "train", "test":
        write_classes(tmp_path / part, each=5)
    for clutter in "Thumbs.db", "._0.png", "notes.txt":
        (tmp_path / "train" / "dime" / clutter).write_text("not an image")
    dataset = load_dataset(tmp_path, AspKB.from_text(COINS))
    assert len(dataset.train.pool) == 30
    for part in "train", "test":
        examples = getattr(dataset, part)
        assert {file.split("/")[-3] for at in range(len(examples)) for file in examples.files(at)} == {part}


def test_images_read_as_a_viewer_shows_them(tmp_path):
    grey = np.full((4, 6), 255, np.uint8)
    grey[0] = 0
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(grey).save(tmp_path / "plain.png")
    Image.fromarray(np.dstack([0 * grey, 255 - grey])).save(tmp_path / "ink_on_nothing.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "16_bits.png")
    Image.fromarray(np.rot90(grey)).save(tmp_path / "camera.png", exif=turned)
    Image.fromarray(grey).convert("RGB").save(tmp_path / "rgb.png")
    paths = sorted(map(str, tmp_path.iterdir()))
    for stream in False, True:
        pool = image_pool(paths, Reading(stream=stream))
        assert isinstance(pool.stored, np.ndarray) != stream
        assert torch.equal(pool[np.arange(5)], torch.tensor(grey / 255).float().expand(5, 3, 4, 6))


def test_a_corrupt_image_is_named(tmp_path):
    path = write_classes(tmp_path, each=1)["dime"][0]
    for content in path.read_bytes()[:80], b"text", b"":
        path.write_bytes(content)
        with pytest.raises(InputError, match=re.escape(f"cannot read the image {path}")):
            image_pool([str(path)], Reading())


def test_an_npz_of_examples(tmp_path):
    kb, path = AspKB.from_text(COINS), tmp_path / "purses.npz"
    arrays = {
        "inputs": np.arange(2 * 3 * 5 * 4 * 3).reshape(2, 3, 5, 4, 3).astype(np.uint8),
        "results": [11.0, np.nan],
        "lengths": [2, 3],
        "labels": [[0, 1, -1], [1, -1, 1]],
        "classes": ["penny", "dime"],
    }
    np.savez(path, **arrays)
    data = load_dataset(path, kb, test_share=0).train.as_list_data(kb)
    assert (data.Y, list(data.gt_pseudo_label)) == ([11, None], [["penny", "dime"], ["dime", None, "dime"]])
    assert np.allclose(data.X[1] * 255, arrays["inputs"][1].transpose(0, 3, 1, 2))

    for change, message in [
        ({"results": [1, 2, 3]}, r"results has the shape \(3,\)"),
        ({"inputs": np.full((2, 3, 4), np.nan)}, "holds nan"),
        ({"results": np.array([1, None])}, "not pickled objects"),
        ({"lengths": [2, 1]}, "entry 1: 1 inputs"),
        ({"classes": ["penny"]}, "indices into it"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=message):
            load_dataset(path, kb)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="truncated"):
        load_dataset(path, kb)


def test_an_npz_of_attributes(tmp_path):
    kb = AspKB.from_text(
        "attribute(a; b). inputs(1). result(1) :- a(0), not b(0). result(0) :- not result(1)."
    )
    labels = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    np.savez(tmp_path / "marks.npz", images=labels * 1.0, labels=labels)
    train = load_dataset(tmp_path / "marks.npz", kb).train
    shown = labels[train.index[:, 0]]
    assert np.array_equal(train.labels["attributes"][:, 0], shown)
    assert train.results.tolist() == [int(a and not b) for a, b in shown]


@pytest.mark.parametrize(("name", "shape"), [("emnist-digits-", (1, 5, 4)), ("fashion_", (1, 4, 5))])
def test_idx_files_named_after_their_set(idx, name, shape):
    for path in list(idx.iterdir()):
        path.rename(idx / (name + path.name.replace("t10k", "test")))
    dataset = load_dataset(idx, ADDITION)
    assert (len(dataset.train), len(dataset.test), dataset.train.pool.shape) == (20, 10, shape)
    (idx / "other-train-images-idx3-ubyte").touch()
    with pytest.raises(InputError, match=rf"several sets \({name[:-1]}, other\)"):
        load_dataset(idx, ADDITION)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_narrow_float_result_keeps_its_tolerance(tmp_path, dtype):
    kb = AspKB.from_text("concept(d, 1..7). inputs(2). result(frac(A, B)) :- d(0, A), d(1, B).")
    results = np.array([1 / 3, 6 / 7, 7, np.nan], dtype)
    np.savez(tmp_path / "ratios.npz", inputs=np.eye(8).reshape(4, 2, 8), results=results)
    read = load_dataset(tmp_path / "ratios.npz", kb, test_share=0).train.as_list_data(kb).Y
    assert [kb.count(result) for result in read[:3]] == [2, 1, 1]
    assert read[3] is None
