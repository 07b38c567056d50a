"""A run's whole state in one file, which only the same run may continue from."""

import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.generators import generator_states, restore_generators, undisturbed
from abl_logic.data.inputs import Picked
from abl_logic.data.pools import Pool
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array
from abl_logic.learning.storage import read_state, write_state

_INPUTS_AT_ONCE = 1024


class Checkpoint:
    def __init__(self, path: str | Path, seconds: float, resume: bool) -> None:
        self.path, self._seconds, self._written = Path(path), seconds, time.monotonic()
        # Only the first rank touches the file, so the ranks need no shared disk.
        found = ranks.rank() == 0 and self.path.exists()
        if found and not resume:
            raise InputError(f"the checkpoint {path} exists: pass resume=True to continue it, or remove it")
        self.saved = ranks.agreed(read_state(path, "checkpoint") if found else None)
        self.identity: dict[str, Any] = {}  # what a run must have in common with the one that it continues

    def restore(self) -> dict[str, Any] | None:
        """The saved run, if there is one, with the random number generators put back as they were."""
        if self.saved is None:
            return None
        for name, was in self.saved["identity"].items():
            if was != (now := self.identity.get(name, was)):
                raise InputError(f"cannot resume {self.path}: the {name} was {was}, and is now {now}")
        restore_generators(self.saved["generators"][ranks.rank() % len(self.saved["generators"])])
        return self.saved["run"]

    def is_due(self) -> bool:
        return ranks.agreed(time.monotonic() - self._written >= self._seconds)

    def write(self, run: dict[str, Any]) -> None:
        generators = ranks.gather(generator_states())
        if ranks.rank() == 0:
            write_state(
                self.path, "checkpoint", {"identity": self.identity, "generators": generators, "run": run}
            )
        self._written = time.monotonic()


def inputs_checksum(batch: Batch | None) -> int | None:
    """Of every input, in order. None if there are none, or if they load differently each time."""
    if batch is None or not len(inputs := batch.picked()):
        return None
    if isinstance(batch.pool, Pool):
        return checksum(batch.contents())

    def of(part: Picked) -> int:
        with undisturbed(0):
            return checksum(part.load())

    if of(inputs[:8]) != of(inputs[:8]):
        return None
    return checksum(
        [of(inputs[start : start + _INPUTS_AT_ONCE]) for start in range(0, len(inputs), _INPUTS_AT_ONCE)]
    )


def checksum(value: Any, crc: int = 0) -> int:
    """Of the numbers and text in it, whatever their containers."""
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            crc = checksum(part, crc)
        return crc
    if isinstance(value, str | bytes | Path | int | float | None):
        return zlib.crc32(repr(value).encode(), crc)
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = as_array(value)
        return (
            checksum(array.tolist(), crc)
            if array.dtype == object
            else zlib.crc32(np.ascontiguousarray(array).data, crc)
        )
    return checksum(value.to_dict(), crc) if hasattr(value, "to_dict") else crc
