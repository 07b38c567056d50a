"""Small stand-ins for the data that ABLkit's example scripts would download, and for the downloaders."""

import gzip
import json
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from PIL import Image

PAIRS, FORMULAS, FRAMES = 5000, 500, 1000  # to train on; a fifth as many to test
ZOO_COLUMNS = (
    "hair feathers eggs milk airborne aquatic predator toothed backbone breathes venomous fins legs tail "
    "domestic catsize"
)
ZOO_CLASSES = "mammal bird reptile fish amphibian insect invertebrate"


def write_pairs(data: Path, example: Path) -> None:
    for split, count in ("train", PAIRS), ("test", PAIRS // 5):
        path = example / "datasets" / f"{split}_data.txt"
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:count]))


def write_formulas(data: Path, example: Path) -> None:
    """The real formulas, written with other handwritten symbols. The two splits share no image."""
    folder, random = example / "datasets" / "data", np.random.default_rng(0)
    symbols = dict(np.load(data / "hwf_symbols_bhmsds" / "symbols.npz"))
    names = symbols["classes"][symbols["labels"]]
    class_of = {"+": "plus", "-": "minus", "times": "dot", "div": "slash"}
    for half, (split, count) in enumerate([("train", FORMULAS), ("test", FORMULAS // 5)]):
        rows = json.loads(gzip.decompress((data / "hwf_expressions" / f"expr_{split}.json.gz").read_bytes()))
        rows = [rows[at] for at in np.sort(random.permutation(len(rows))[:count])]  # Short ones first.
        for row in rows:
            for at, label in enumerate(path.split("/")[0] for path in row["img_paths"]):
                image = random.choice(np.flatnonzero(names == class_of.get(label, label))[half::2])
                row["img_paths"][at] = f"{label}/{image}.png"
                path = folder / "Handwritten_Math_Symbols" / row["img_paths"][at]
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(symbols["images"][image]).resize((45, 45)).save(path)
        (folder / f"expr_{split}.json").write_text(json.dumps(rows))


def write_frames(data: Path, example: Path) -> None:
    """The real annotations. As features, each attribute that holds adds a direction of its own to noise."""
    random = np.random.default_rng(0)
    directions = random.normal(0, 0.2, (21, 2048))
    order = [*range(12), 15, 16, 17, 12, 13, 14, 18, 19, 20]  # that of the script's knowledge base
    for split, count in ("train", FRAMES), ("val", FRAMES // 5), ("test", FRAMES // 5):
        text = gzip.decompress((data / "bdd_oia" / f"gt_4a_21r_{split}.json.gz").read_bytes())
        records = list(json.loads(text).values())[:count]
        reasons = np.array([record["reason"] for record in records])[:, order]
        actions = [record["actions"][:4] for record in records]
        features = random.normal(reasons @ directions)
        np.savez(example / "dataset" / f"{split}.npz", X=features, pseudo_label=reasons, Y=actions)


WRITERS = {"mnist_add": write_pairs, "hwf": write_formulas, "bdd_oia": write_frames}


def replace_downloaders(data: Path) -> None:
    """From now on, `torchvision`, `openml` and `gdown` are just what the scripts use, and read `data`."""

    def digits(root, train, download, transform):
        def read(kind, header):
            path = data / "mnist" / f"{'train' if train else 't10k'}-{kind}-ubyte.gz"
            return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

        images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8).tolist()
        return list(zip(transform(images)[:, None], labels, strict=True))

    def zoo(*_, **__):
        table = np.loadtxt(data / "zoo" / "zoo.data", int, delimiter=",", usecols=range(1, 18))
        features = SimpleNamespace(
            select_dtypes=lambda include: SimpleNamespace(columns=[]), to_numpy=lambda: table[:, :-1]
        )
        codes = SimpleNamespace(astype=lambda _: SimpleNamespace(to_numpy=lambda: table[:, -1] - 1))
        classes = SimpleNamespace(cat=SimpleNamespace(codes=codes, categories=np.array(ZOO_CLASSES.split())))
        answer = features, classes, None, ZOO_COLUMNS.split()
        return SimpleNamespace(default_target_attribute="type", get_data=lambda target: answer)

    def to_tensor(images):
        pixels = torch.tensor(np.array(images)) / 255
        return pixels[None] if pixels.ndim == 2 else pixels

    transforms = SimpleNamespace(
        Compose=lambda steps: lambda images: steps[1](steps[0](images)),
        ToTensor=lambda: to_tensor,
        Normalize=lambda mean, spread: lambda pixels: (pixels - mean[0]) / spread[0],
    )
    for name, contents in {
        "torchvision": {"datasets": SimpleNamespace(MNIST=digits)},
        "torchvision.transforms": {"transforms": transforms},
        "openml": {"datasets": SimpleNamespace(get_dataset=zoo)},
        "gdown": {},
    }.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents)
