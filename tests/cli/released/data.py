"""The data and the model of the runs in this folder, which release 0.1.0 saved.

They are what it read otherwise than today: copies, dim 16 bits, white ink, turned images, gaps and float32.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from torch import nn


def linear(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(int(np.prod(shape)), outputs))


def write():
    turned = Image.Exif()
    turned[0x0112] = 6
    pixels = (np.arange(24 * 6).reshape(24, 2, 3) % 72) ** 2 % 251
    for number, ink in enumerate(pixels):
        Path(f"images/{number % 2}").mkdir(parents=True, exist_ok=True)
        kinds = (
            ink.astype(np.uint16) * 9,
            np.dstack([ink * 0 + 255, ink]).astype(np.uint8),
            ink.astype(np.uint8),
        )
        Image.fromarray(kinds[number % 3]).save(f"images/{number % 2}/{number}.png", exif=turned)
    rows = [f'images/0/{at}.png,images/1/{at + 1}.png,"[0,,1,]"' for at in range(0, 24, 2)]
    Path("table.csv").write_text("\n".join(["input_0,input_1,result", *rows]))
    np.savez("arrays.npz", inputs=pixels / 251, results=np.float32([1 / 3, 0, 2 / 3] * 8))
    common = "concept(d, 0..1). inputs(2). "
    Path("parts.lp").write_text(common + "result(I, D) :- d(I, D).")
    Path("thirds.lp").write_text(common + "result(frac(A + B, 3)) :- d(0, A), d(1, B).")
