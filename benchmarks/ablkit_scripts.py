"""ABLkit's own example scripts with only the library's name changed, on small stand-ins for their data."""

import gzip
import json
import os
import re
import runpy
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from PIL import Image

from benchmarks.harness import Peer, Row, apart, comparison, data, once, sized

ABLKIT = Peer("ABLkit", "--no-deps termcolor z3-solver zoopt", "AbductiveLearning/ABLkit")
# On so few examples, the scripts need a higher rate or more updates than their defaults.
OPTIONS = {"mnist_add": "--lr 0.001", "hwf": "--segment_size 50 --batch-size 32 --loops 1"}
VARIANTS = [
    *(f"mnist_add --method {method}" for method in ("a3bl", "verification")),
    *(f"mnist_add --{option}" for option in ("ground", "prolog", "labeled-ratio 0.1")),
    *(f"mnist_add --dist-func {cost}" for cost in ("hamming", "avg_confidence", "similarity", "rejection")),
]
PAIRS, FORMULAS, FRAMES = 5000, 500, 1000  # to train on; a fifth as many to test
ZOO_COLUMNS = (
    "hair feathers eggs milk airborne aquatic predator toothed backbone breathes venomous fins legs tail "
    "domestic catsize"
)
ZOO_CLASSES = "mammal bird reptile fish amphibian insect invertebrate"


def write_pairs(example):
    for split, count in ("train", PAIRS), ("test", PAIRS // 5):
        path = example / "datasets" / f"{split}_data.txt"
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:count]))


def write_formulas(example):
    """The real formulas, written with other handwritten symbols. The two splits share no image."""
    folder, random = example / "datasets" / "data", np.random.default_rng(0)
    symbols = dict(np.load(data("hwf_symbols_bhmsds/symbols.npz")))
    names = symbols["classes"][symbols["labels"]]
    class_of = {"+": "plus", "-": "minus", "times": "dot", "div": "slash"}
    for half, (split, count) in enumerate([("train", FORMULAS), ("test", FORMULAS // 5)]):
        rows = json.loads(gzip.decompress((data(f"hwf_expressions/expr_{split}.json.gz")).read_bytes()))
        rows = [rows[at] for at in np.sort(random.permutation(len(rows))[:count])]  # Short ones first.
        for row in rows:
            for at, label in enumerate(path.split("/")[0] for path in row["img_paths"]):
                image = random.choice(np.flatnonzero(names == class_of.get(label, label))[half::2])
                row["img_paths"][at] = f"{label}/{image}.png"
                path = folder / "Handwritten_Math_Symbols" / row["img_paths"][at]
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(symbols["images"][image]).resize((45, 45)).save(path)
        (folder / f"expr_{split}.json").write_text(json.dumps(rows))


def write_frames(example):
    """The real annotations. As features, each attribute that holds adds a direction of its own to noise."""
    random = np.random.default_rng(0)
    directions = random.normal(0, 0.2, (21, 2048))
    order = [*range(12), 15, 16, 17, 12, 13, 14, 18, 19, 20]  # that of the script's knowledge base
    for split, count in ("train", FRAMES), ("val", FRAMES // 5), ("test", FRAMES // 5):
        text = gzip.decompress((data(f"bdd_oia/gt_4a_21r_{split}.json.gz")).read_bytes())
        records = list(json.loads(text).values())[:count]
        reasons = np.array([record["reason"] for record in records])[:, order]
        actions = [record["actions"][:4] for record in records]
        features = random.normal(reasons @ directions)
        np.savez(example / "dataset" / f"{split}.npz", X=features, pseudo_label=reasons, Y=actions)


WRITERS = {"mnist_add": write_pairs, "hwf": write_formulas, "bdd_oia": write_frames}


def replace_downloaders():
    """From now on, `torchvision`, `openml` and `gdown` are just what the scripts use, and read --data."""

    def digits(root, train, download, transform):
        def read(kind, header):
            path = data(f"mnist/{'train' if train else 't10k'}-{kind}-ubyte.gz")
            return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

        images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8).tolist()
        return list(zip(transform(images)[:, None], labels, strict=True))

    def zoo(*_, **__):
        table = np.loadtxt(data("zoo/zoo.data"), int, delimiter=",", usecols=range(1, 18))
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


def run(library, example, options):
    """The script's time, reading its data included, and the share of labels right that it logs last."""
    log = Path("output.log").resolve()
    os.chdir(shutil.copytree(example, "example"))
    for script in Path().rglob("*.py"):
        script.write_text(script.read_text().replace("ablkit", library))
    sys.path.insert(0, str(Path.cwd()))
    sys.argv = ["main.py", *options]
    replace_downloaders()
    import_module(f"{library}.bridge").SimpleBridge  # noqa: B018 - imports are off the clock
    torch.optim.SGD([torch.zeros(1)])
    torch.manual_seed(0)
    np.random.seed(0)
    seconds = once(lambda: runpy.run_path("main.py", run_name="__main__")).seconds
    sys.stdout.flush()
    return seconds, float(re.findall(r"[rl]_accuracy:? ([\d.]+)", log.read_text())[-1])


@comparison(slow=True)
def examples():
    """Its MNIST, formula, Zoo and BDD-OIA scripts under both libraries."""
    for name in ["mnist_add", "hwf", "zoo", "bdd_oia", *sized([], VARIANTS)]:
        script, *own = name.split()
        if not (example := Path(script).resolve()).exists():
            shutil.copytree(ABLKIT.folder / "examples" / script, example)
            if script in WRITERS:
                WRITERS[script](example)
        # Ours runs in the peer's environment too, since the Zoo script imports Z3.
        arguments = example, [*OPTIONS.get(script, "").split(), *own]
        ours, theirs = (apart(run, library, *arguments, peer=ABLKIT) for library in ("abl_logic", "ablkit"))
        yield Row(f"`{name}`", "", ours[0], "s", ABLKIT.name, theirs[0])
        yield Row("its labels right", "", ours[1], "%", ABLKIT.name, theirs[1])
