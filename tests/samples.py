"""A small task of a user's own: pictures of coins, and what a handful of them is worth."""

import csv

import numpy as np
from PIL import Image

WORTH = {"penny": 1, "nickel": 5, "dime": 10}
COINS = """\
concept(coin, (penny; nickel; dime)).
inputs(2; 3).
worth(penny, 1). worth(nickel, 5). worth(dime, 10).
result(S) :- S = #sum { W, I : coin(I, C), worth(C, W) }.
"""


def picture(kind, random):
    """12 by 12 pixels of noise, with a bright bar whose place tells the kind."""
    pixels = random.integers(0, 90, (12, 12), dtype=np.uint8)
    pixels[2 * kind : 2 * kind + 2] += 160
    return pixels


def write_classes(folder, names=tuple(WORTH), each=30):
    """One subfolder of pictures a name. Returns the paths by name."""
    random, paths = np.random.default_rng(0), {}
    for kind, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        paths[name] = [folder / name / f"{number}.png" for number in range(each)]
        for path in paths[name]:
            Image.fromarray(picture(kind, random)).save(path)
    return paths


def write_purses(folder, count=80):
    """`folder/purses.csv` and its pictures, none of them used twice. Returns the rows."""
    random, rows = np.random.default_rng(1), []
    pictures = write_classes(folder / "images", each=3 * count // 2)
    for _ in range(count):
        coins = random.choice(list(WORTH), random.integers(2, 4)).tolist()
        row = {f"input_{at}": pictures[c].pop().relative_to(folder).as_posix() for at, c in enumerate(coins)}
        row |= {f"label_{at}": coin for at, coin in enumerate(coins)}
        rows.append(row | {"result": sum(map(WORTH.get, coins))})
    write_table(folder / "purses.csv", rows)
    return rows


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, sorted({name for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)


def write_encoder(folder, words, **settings):
    """A Hugging Face text model, tiny and untrained, that knows `words`."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(words))]
    BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes |= settings
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=128, **sizes)).save_pretrained(
        folder
    )
