"""The first run after an install: Numba compiles the slowest sweep on a spare core while PyTorch loads."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.lockstep import Lockstep, needs_compiling
from abl_logic.engines.limits import Limits
from abl_logic.engines.worker import Worker, cores
from abl_logic.errors import AblError


class Precompiling:
    def __init__(self) -> None:
        self._worker = (
            Worker(_smallest_sweep, "Numba", Limits()) if cores() > 1 and needs_compiling() else None
        )
        if self._worker:
            self._worker.send("__call__")

    def wait(self) -> None:
        """Afterwards the code is in Numba's cache. If not, it is compiled here when it is needed."""
        if self._worker:
            with suppress(AblError):
                self._worker.receive("compiling")
            self._worker.close()


def _smallest_sweep() -> Callable[[], object]:
    lockstep = Lockstep(Diagram.from_rows(np.zeros((1, 1), np.int32)), np.ones(1, np.int64), 1)
    return partial(lockstep.totals, np.zeros((1, 1)), np.full((1, 1), FREE, np.int32))
