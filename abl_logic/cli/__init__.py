"""The `abl-logic` command. Each subcommand is the `command` of a module that imports heavy things late."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from abl_logic.errors import AblError

COMMANDS = ("train", "check", "query", "abduce", "explain", "predict", "report")


class AsTyped(click.Command):
    """On Windows, click would read `[1, 9]` and `?` as patterns of file names, and `%a%` as a variable."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)


class Commands(AsTyped, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


class Command(AsTyped):
    """Shows our log on standard error, and any error that a user can cause as one message."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # As we read files. Windows would pipe its code page.
        try:
            with _showing_log(), _seldom_collecting():
                return super().invoke(ctx)
        except AblError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error


class AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(
            ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), sys.stderr
        )


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Importing PyTorch makes a million lasting objects, which the collector would walk again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # And once more on the way out.
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _showing_log() -> Iterator[None]:
    logger, handler = logging.getLogger("abl_logic"), AboveProgressBars()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="abl_logic")
def main() -> None:
    """Abductive learning: networks learn symbols that nobody labelled, from a knowledge base."""
