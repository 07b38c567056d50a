"""A log for a training script, on the terminal and in a folder of its own."""

import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any, ClassVar


class ABLLogger(logging.Logger):
    """Writes to the terminal and to `log_file`, by default in a new folder under `results`.

    The newest one is the current one, and also gets what the package logs.
    """

    _instances: ClassVar[dict[str, "ABLLogger"]] = {}

    def __init__(
        self,
        name: str = "abl",
        logger_name: str = "abl",
        log_file: str | os.PathLike[str] | None = None,
        log_level: int | str = "INFO",
        file_mode: str = "w",
    ) -> None:
        super().__init__(logger_name, log_level)
        if log_file is None:
            Path("results").mkdir(exist_ok=True)
            log_file = Path(
                tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir="results"), "log.txt"
            )
        self.instance_name, self.log_file, self.log_dir = name, str(log_file), str(Path(log_file).parent)
        for handler in logging.StreamHandler(), logging.FileHandler(log_file, file_mode, "utf-8"):
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
            self.addHandler(handler)
        package = logging.getLogger("abl_logic")
        earlier = [handler for instance in self._instances.values() for handler in instance.handlers]
        package.handlers = [handler for handler in package.handlers if handler not in earlier] + self.handlers
        package.setLevel(self.level)
        self._instances.pop(name, None)
        self._instances[name] = self

    def isEnabledFor(self, level: int) -> bool:
        # Logger remembers this answer, and setLevel resets it only for loggers made by getLogger.
        return level >= self.level and level > logging.root.manager.disable

    @classmethod
    def get_instance(cls, name: str, **options: Any) -> "ABLLogger":
        """The logger of that name, made with these options if there is none yet."""
        return cls._instances[name] if name in cls._instances else cls(name, **options)

    @classmethod
    def get_current_instance(cls) -> "ABLLogger":
        return next(reversed(cls._instances.values())) if cls._instances else cls()

    @classmethod
    def check_instance_created(cls, name: str) -> bool:
        return name in cls._instances


def print_log(msg: object, logger: logging.Logger | str | None = None, level: int = logging.INFO) -> None:
    """Log to a logger, or to the one of that name; "current" and "silent" are special. With none, print."""
    if logger is None:
        print(msg)
    elif isinstance(logger, logging.Logger):
        logger.log(level, msg)
    elif logger == "current":
        ABLLogger.get_current_instance().log(level, msg)
    elif ABLLogger.check_instance_created(logger):
        ABLLogger.get_instance(logger).log(level, msg)
    elif logger != "silent":
        logging.getLogger(logger).log(level, msg)
