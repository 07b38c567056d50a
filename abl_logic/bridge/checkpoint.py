"""A run's whole state in one file, which only the same run may continue from."""

import random
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic.data import ranks
from abl_logic.errors import InputError
from abl_logic.learning.storage import read_state, write_state


class Checkpoint:
    def __init__(self, path: str | Path, seconds: float, resume: bool) -> None:
        self.path, self._seconds, self._written = Path(path), seconds, time.monotonic()
        # Only the first rank touches the file, so the ranks need no shared disk.
        found = ranks.rank() == 0 and self.path.exists()
        if found and not resume:
            raise InputError(f"the checkpoint {path} exists: pass resume=True to continue it, or remove it")
        self.saved = ranks.agreed(read_state(path, "checkpoint") if found else None)

    def restore(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """The saved run, if there is one, with the random number generators put back as they were."""
        if self.saved is None:
            return None
        for name, value in identity.items():
            if (was := self.saved["identity"][name]) != value:
                raise InputError(f"cannot resume {self.path}: the {name} was {was}, and is now {value}")
        generators = self.saved["generators"][ranks.rank() % len(self.saved["generators"])]
        random.setstate(generators["python"])
        np.random.set_state(generators["numpy"])
        torch.set_rng_state(generators["torch"])
        if generators["cuda"] is not None and torch.cuda.is_available():
            torch.cuda.set_rng_state(generators["cuda"])
        return self.saved["run"]

    def is_due(self) -> bool:
        return ranks.agreed(time.monotonic() - self._written >= self._seconds)

    def write(self, identity: dict[str, Any], run: dict[str, Any]) -> None:
        mine = {
            "python": random.getstate(),
            "numpy": np.random.get_state(legacy=False),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
        }
        generators = ranks.gather(mine)
        if ranks.rank() == 0:
            write_state(self.path, "checkpoint", {"identity": identity, "generators": generators, "run": run})
        self._written = time.monotonic()
