"""The built-in handwritten digits: scikit-learn's, and MNIST from idx files or by download."""

import gzip
import math
import os
import re
import shutil
import struct
import zlib
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from abl_logic.data.classes import Classes
from abl_logic.data.pools import array_pool
from abl_logic.errors import InputError
from abl_logic.files import cache_folder

MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_SHA256 = {
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
}


def scikit_digits() -> Classes:
    """1,797 images of 8 by 8 pixels, from the UCI set by Alpaydin and Kaynak."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * (255 / 16)).round().astype(np.uint8)
    return Classes(array_pool(pixels, "digits"), [str(digit) for digit in range(10)], digits.target)


def download_mnist() -> Path:
    """The folder of MNIST's files, each fetched only if it is missing or fails its checksum."""
    import pooch

    folder, mirror = cache_folder() / "mnist", os.environ.get("ABL_LOGIC_MNIST_URL", MNIST_MIRROR)
    scheme, is_url, _ = mirror.partition("://")
    if not is_url or scheme not in ("http", "https", "ftp", "file"):
        raise InputError(
            f"ABL_LOGIC_MNIST_URL must begin with https://, http://, ftp:// or file://, but is {mirror!r}"
        )
    downloader = _copy if scheme == "file" else None  # pooch has none for files.
    for name, checksum in MNIST_SHA256.items():
        url = f"{mirror.rstrip('/')}/{name}"
        try:
            pooch.retrieve(url, checksum, name, folder, downloader=downloader, progressbar=True)
        except ValueError as error:
            raise InputError(f"the download of {url} does not match its checksum, and was deleted") from error
        except OSError as error:
            raise InputError(
                f"cannot download {url} ({type(error).__name__}): set ABL_LOGIC_MNIST_URL to a mirror, "
                "or pass --data a folder with the four idx files"
            ) from error
    return folder


def _copy(url: str, destination: str, _: object) -> None:
    with urlopen(url) as source, Path(destination).open("wb") as copy:
        shutil.copyfileobj(source, copy)


def has_idx_files(folder: Path) -> bool:
    return any(folder.glob("*-images?idx3-ubyte*"))


def read_idx_folder(folder: Path) -> Classes:
    """MNIST, or a set in its format, with its own split. The files' names may begin with the set's."""
    names_match = (re.match(r"(.*)train-images.idx3-ubyte", path.name) for path in folder.glob("[!.]*"))
    sets = sorted({match[1] for match in names_match if match}) or [""]
    if len(sets) > 1 and sets[0]:
        listed = ", ".join(name.rstrip("-_") for name in sets)
        raise InputError(f"{folder} holds several sets ({listed}): put the four files of one in a folder")
    name, images, labels, splits = sets[0], [], [], []
    is_t10k = any(folder.glob(f"{name}t10k-*")) or not any(folder.glob(f"{name}test-*"))
    for part, split in ("train", "train"), ("t10k" if is_t10k else "test", "test"):
        images.append(_read_idx(folder, f"{name}{part}-images", 3))
        labels.append(_read_idx(folder, f"{name}{part}-labels", 1))
        splits.append(np.full(len(labels[-1]), split))
        if len(images[-1]) != len(labels[-1]):
            raise InputError(f"{folder} has {len(images[-1])} {part} images but {len(labels[-1])} labels")
    if images[0].shape[1:] != images[1].shape[1:]:
        raise InputError(f"{folder}: the train and {part} images differ in size")
    if name.lower().startswith("emnist"):  # It stores its images column by column.
        images = [np.ascontiguousarray(each.transpose(0, 2, 1)) for each in images]
    names, codes = np.unique(np.concatenate(labels), return_inverse=True)
    pool = array_pool(np.concatenate(images), str(folder))
    return Classes(pool, [str(name) for name in names], codes, np.concatenate(splits))


def _read_idx(folder: Path, stem: str, dimensions: int) -> np.ndarray:
    found = [path for path in sorted(folder.glob(f"{stem}?idx{dimensions}-ubyte*")) if path.is_file()]
    if not found:
        raise InputError(f"{folder} lacks {stem}-idx{dimensions}-ubyte.gz")
    path, start = found[0], 4 * (dimensions + 1)
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{dimensions + 1}I", content)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise InputError(f"{path} is truncated or damaged") from error
    if magic != 0x800 + dimensions or len(content) != start + math.prod(shape):
        raise InputError(f"{path} is truncated, or is no idx file of bytes")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
