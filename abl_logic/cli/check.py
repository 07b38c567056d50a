"""`abl-logic check`."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from abl_logic.cli import Command, options


@click.command("check", cls=Command)
@click.argument("kb")
@options.constants
@click.option(
    "--data", metavar="SOURCE", help="Check these examples too, and count their shortcuts. As for train."
)
@options.engine
@click.option(
    "--budget",
    type=options.POSITIVE,
    default=10.0,
    show_default=True,
    metavar="SECONDS",
    help="The time for counting shortcuts, and again for the other counts.",
)
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
def command(
    kb: str, constants: dict[str, str], data: str | None, engine: str, budget: float, as_json: bool
) -> None:
    """Find a knowledge base's mistakes, speed and reasoning shortcuts.

    KB is a file, or the name of one that comes with abl_logic. The exit status is 1 if it has a mistake.
    """
    from abl_logic.diagnosis import check_kb
    from abl_logic.knowledge import load_kb

    with _collecting_warnings() as warnings:
        start = time.perf_counter()
        loaded = load_kb(kb, constants=constants, engine=engine)
        loaded.prepare()
        seconds, examples = time.perf_counter() - start, None
        if data is not None:
            from abl_logic.data.sources import load_dataset

            examples = load_dataset(data, loaded, test_share=0).train
    findings = check_kb(loaded, examples, budget=budget)
    findings.load_seconds, findings.warnings[:0] = seconds, warnings
    click.echo(json.dumps(findings.as_json()) if as_json else findings)
    if findings.mistakes:
        raise click.exceptions.Exit(1)


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """Keeps the log quiet meanwhile, as the findings say it all."""
    logger, warnings = logging.getLogger("abl_logic"), list[str]()

    def collect(record: logging.LogRecord) -> bool:
        warnings.extend([record.getMessage()] * (record.levelno >= logging.WARNING))
        return False

    logger.addFilter(collect)
    try:
        yield warnings
    finally:
        logger.removeFilter(collect)
