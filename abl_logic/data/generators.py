"""The random number generators that a user's transforms and networks may draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def generator_states() -> dict[str, Any]:
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
    }


def restore_generators(states: dict[str, Any]) -> None:
    random.setstate(states["python"])
    np.random.set_state(states["numpy"])
    torch.set_rng_state(states["torch"])
    if states["cuda"] is not None and torch.cuda.is_available():
        torch.cuda.set_rng_state(states["cuda"])


@contextmanager
def undisturbed(seed: int | None = None) -> Iterator[None]:
    """Whatever the block draws, training goes on to draw what it would have drawn."""
    states = generator_states()
    try:
        if seed is not None:
            for seeded in random.seed, np.random.seed, torch.default_generator.manual_seed:
                seeded(seed)
        yield
    finally:
        restore_generators(states)
