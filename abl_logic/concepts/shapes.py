"""Synthetic images that follow the rules of kb/scdb.lp."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw

SIDE = 48
_CELLS = 3
_OVERSAMPLING = 3
_COMBINATIONS = {
    "hex_star": ("hexagon", "star"),
    "ell_star": ("ellipse", "star"),
    "te_starmarker": ("triangle", "ellipse", "starmarker"),
}
# How often each shape is drawn: about half of the images are then in the class.
_SHARES = {"hexagon": 0.45, "star": 0.5, "ellipse": 0.55, "triangle": 0.6, "starmarker": 0.6}
_DISTRACTORS = {"rectangle": 0.4, "tripod": 0.4}


class ShapeImages(NamedTuple):
    images: torch.Tensor  # [count, 1, 48, 48], from 0 to 1
    classes: torch.Tensor  # [count]: 1 for C1, else 0
    concepts: dict[str, torch.Tensor]  # [count] of 0 and 1 for each attribute of the knowledge base


def draw_shapes(count: int, *, seed: int = 0) -> ShapeImages:
    """Images of up to seven shapes, each of random place, size, angle and shade. Two shapes never matter."""
    random = np.random.default_rng(seed)
    shown = {name: random.random(count) < share for name, share in (_SHARES | _DISTRACTORS).items()}
    pixels = np.empty((count, SIDE, SIDE), np.uint8)
    for row in range(count):
        pixels[row] = _draw([name for name in shown if shown[name][row]], random)
    concepts = {name: np.all([shown[part] for part in parts], 0) for name, parts in _COMBINATIONS.items()}
    classes = np.any(list(concepts.values()), 0)
    concepts |= {name: shown[name] for name in _SHARES}
    return ShapeImages(
        torch.from_numpy(pixels)[:, None] / 255,
        torch.from_numpy(classes).long(),
        {name: torch.from_numpy(values).long() for name, values in concepts.items()},
    )


def _ring(corners: int, radii: tuple[float, ...] = (1.0,)) -> np.ndarray:
    """An outline as complex numbers: points at even angles, whose distances cycle through `radii`."""
    points = corners * len(radii)
    return np.resize(radii, points) * np.exp(2j * np.pi * np.arange(points) / points)


def _spokes(count: int, width: float) -> np.ndarray:
    spoke = np.array([1 - 1j * width, 1 + 1j * width, width / np.tan(np.pi / count) + 1j * width])
    return np.outer(_ring(count), spoke).ravel()


_OUTLINES = {
    "hexagon": _ring(6),
    "star": _ring(5, (1.0, 0.45)),
    "ellipse": _ring(20).real + 0.5j * _ring(20).imag,
    "triangle": _ring(3),
    "starmarker": _spokes(8, 0.08),
    "rectangle": 0.9 * _ring(4),
    "tripod": _spokes(3, 0.15),
}


def _draw(names: list[str], random: np.random.Generator) -> np.ndarray:
    canvas = Image.new("L", (SIDE * _OVERSAMPLING,) * 2)
    pen, cell = ImageDraw.Draw(canvas), SIDE * _OVERSAMPLING / _CELLS
    places = random.permutation(_CELLS**2).tolist()
    for name, place, (x, y, size, turn, shade) in zip(
        names, places, random.random((len(names), 5)).tolist(), strict=False
    ):
        centre = complex(place % _CELLS + 0.42 + 0.16 * x, place // _CELLS + 0.42 + 0.16 * y)
        outline = cell * (centre + (0.38 + 0.06 * size) * np.exp(2j * np.pi * turn) * _OUTLINES[name])
        pen.polygon(outline.view(float).tolist(), fill=int(150 + 105 * shade))
    return np.asarray(canvas.reduce(_OVERSAMPLING))
