"""Time and memory of one epoch as the data grows tenfold: python -m benchmarks.scaling."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.common import print_table
from benchmarks.headline import train

SIDE = 64


def write_table(folder: Path, examples: int) -> Path:
    """Sums of pairs of colour images, each with a file of its own: hard links to 1,797 pictures."""
    digits, random = load_digits(), np.random.default_rng(0)
    folder.mkdir()
    for number, pixels in enumerate(digits.images):
        picture = Image.fromarray((pixels * 15).astype(np.uint8)).resize((SIDE, SIDE)).convert("RGB")
        picture.save(folder / f"{number}.jpg")
    rows = ["input_0,input_1,result"]
    for row, pair in enumerate(random.integers(len(digits.target), size=(examples, 2))):
        for position, number in enumerate(pair):
            (folder / f"{row}-{position}.jpg").hardlink_to(folder / f"{number}.jpg")
        rows.append(f"{row}-0.jpg,{row}-1.jpg,{digits.target[pair].sum()}")
    (folder / "sums.csv").write_text("\n".join(rows))
    return folder / "sums.csv"


def write_archive(folder: Path, examples: int) -> Path:
    digits = load_digits()
    pairs = np.random.default_rng(0).integers(len(digits.target), size=(examples, 2))
    folder.mkdir()
    np.savez(
        folder / "sums.npz",
        inputs=(digits.images * 15).astype(np.uint8)[pairs],
        results=digits.target[pairs].sum(1),
    )
    return folder / "sums.npz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image-examples", type=int, default=2_500)
    parser.add_argument("--array-examples", type=int, default=100_000)
    options = parser.parse_args()
    cases = [
        (f"{SIDE}-pixel JPEG files, streamed", write_table, options.image_examples, "--stream"),
        ("8-pixel images in an .npz", write_archive, options.array_examples, ""),
    ]

    train("addition", "--epochs", 1)  # Fills Numba's cache.

    def rows(scratch: Path):
        for name, write, fewest, flags in cases:
            for examples in fewest, 10 * fewest:
                data = write(scratch / f"{write.__name__}-{examples}", examples)
                run = train("addition", "--data", data, "--epochs", 1, *flags.split())
                sums = f"{run['test']['reasoning_accuracy']:.1%}"
                yield name, f"{examples:,}", sums, run["train_seconds"], run["wall_seconds"], run["megabytes"]

    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Data", "Examples", "Sums right", "Training, s", "Process, s", "Peak MB"], rows(Path(scratch))
        )


if __name__ == "__main__":
    main()
