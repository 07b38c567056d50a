"""Training as it goes: a progress bar, a JSON-lines log, and optionally TensorBoard."""

import json
import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from abl_logic.bridge import Progress
from abl_logic.errors import InputError, SetupError
from abl_logic.runs.folder import Folder, write_text

log = logging.getLogger("abl_logic")

LOSS_ENTRIES = 200  # In the log of a whole run, however long it is.


def read_log(path: Path) -> list[dict[str, Any]]:
    """The whole lines: a crash may have cut the last one short."""
    entries = []
    with suppress(FileNotFoundError, ValueError):
        for line in path.read_bytes().splitlines():
            entries.append(json.loads(line))
    return entries


def tensorboard_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise SetupError('--tensorboard needs: pip install "abl_logic[tensorboard]"') from error
    return SummaryWriter


class Journal(ExitStack):
    """The callback of `bridge.train`."""

    def __init__(self, folder: Folder, tensorboard: bool) -> None:
        super().__init__()
        self._folder, self._tensorboard = folder, tensorboard
        self._bar: tqdm | None = None
        self._writer: Any = None
        self._losses: list[float] = []

    def __call__(self, progress: Progress) -> None:
        bar = self._bar = self._open(progress) if self._bar is None else self._bar
        bar.update(progress.step - bar.n)
        if progress.loss is not None:
            self._losses.append(progress.loss)
        place = {"attempt": progress.attempt, "step": progress.step}
        if self._losses and progress.step % (progress.steps // LOSS_ENTRIES + 1) == 0:
            loss, self._losses = sum(self._losses) / len(self._losses), []
            skipped = {reason: count for reason, count in progress.skipped.items() if count}
            bar.set_postfix({"loss": f"{loss:.3f}", **skipped}, refresh=False)
            self._write({**place, "loss": loss})
        if bar.disable and progress.step and progress.step % (progress.steps // 5 + 1) == 0:
            log.info("step %d of %d", progress.step, progress.steps)  # No bar is drawn into a file or a pipe.
        if progress.record is not None:
            summary = {"epoch" if key == "loop" else key: value for key, value in progress.record.items()}
            summary["epoch_loss"] = summary.pop("loss", None)
            self._write(summary | place)

    def _open(self, first: Progress) -> tqdm:
        # After a crash, the steps since the last checkpoint are taken again.
        kept = [
            e for e in read_log(self._folder.log) if (e["attempt"], e["step"]) < (first.attempt, first.step)
        ]
        write_text(self._folder.log, "".join(json.dumps(entry) + "\n" for entry in kept))
        if self._tensorboard:
            writer = tensorboard_writer()(self._folder.path / "tensorboard", purge_step=first.step)
            self._writer = self.enter_context(writer)
        bar = tqdm(desc="Training", total=first.steps, initial=first.step, unit="step", disable=None)
        return self.enter_context(bar)

    def _write(self, entry: dict[str, Any]) -> None:
        try:
            with self._folder.log.open("a", encoding="utf-8") as lines:
                lines.write(json.dumps(entry) + "\n")
        except OSError as error:
            raise InputError(f"cannot write {self._folder.log}: {error.strerror}") from error
        for name, value in entry.items() if self._writer else ():
            if isinstance(value, int | float) and name not in ("attempt", "step", "epoch"):
                self._writer.add_scalar(name, value, entry["step"])
