"""`abl-logic abduce`."""

import json
from typing import Any

import click

from abl_logic.cli import Command
from abl_logic.cli.example import example_options, read_example


@click.command("abduce", cls=Command)
@click.argument("kb")
@click.option("-k", "--top-k", type=click.IntRange(1), default=5, show_default=True, help="How many to list.")
@example_options
def command(
    kb: str,
    top_k: int,
    constants: dict[str, str],
    engine: str,
    budget: float | None,
    as_json: bool,
    **example: Any,
) -> None:
    """List the most probable labellings of one example that fit its result."""
    from abl_logic.diagnosis import abduce_example
    from abl_logic.knowledge import load_kb

    if example["probs"] is None:
        raise click.UsageError("Missing option '--probs'.")
    given = read_example(**example)
    found = abduce_example(load_kb(kb, constants=constants, engine=engine), k=top_k, budget=budget, **given)
    click.echo(json.dumps(found.as_json()) if as_json else found)
