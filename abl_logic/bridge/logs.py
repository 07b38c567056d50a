"""A log for a training script, on the terminal and in a folder of its own."""

import logging
import tempfile
import time
from functools import cache
from pathlib import Path


class ABLLogger:
    """Sends the logger "abl_logic" to the terminal and to `log_dir`, a new folder under `results`."""

    def __init__(self) -> None:
        Path("results").mkdir(exist_ok=True)
        self.log_dir = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir="results")
        self.logger = logging.getLogger("abl_logic")
        self.logger.setLevel(logging.INFO)
        for handler in (
            logging.StreamHandler(),
            logging.FileHandler(Path(self.log_dir, "log.txt"), "w", "utf-8"),
        ):
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
            self.logger.addHandler(handler)

    @classmethod
    @cache
    def get_current_instance(cls) -> "ABLLogger":
        return cls()


def print_log(message: str, logger: str | None = None, level: int = logging.INFO) -> None:
    """Log a line to the logger of that name, where "current" is the `ABLLogger`; with none, print it."""
    if logger is None:
        print(message)
    else:
        target = ABLLogger.get_current_instance().logger if logger == "current" else logging.getLogger(logger)
        target.log(level, message)
