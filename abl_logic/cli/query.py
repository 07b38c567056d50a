"""`abl-logic query`."""

import click

from abl_logic.cli import Command
from abl_logic.cli.query_problog import query_problog


@click.command("query", cls=Command)
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
def command(file: str, as_json: bool) -> None:
    """Give the probabilities that a ProbLog file asks for."""
    query_problog(file, as_json)
