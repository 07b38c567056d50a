"""`abl-logic explain`."""

import json
from pathlib import Path
from typing import Any

import click

from abl_logic.cli import Command
from abl_logic.cli.example import example_options, read_example, refuse_options

_WITH_A_RUN = ("source", "number", "data", "budget", "as_json")


@click.command("explain", cls=Command)
@click.argument("source", metavar="RUN|KB")
@click.argument("number", metavar="[EXAMPLE]", type=int, required=False)
@click.option("--data", metavar="SOURCE", help="Where a run's data is now, if it has moved.")
@click.option(
    "--labels", metavar="TEXT", help="In place of --probs, such as '3 4'. A ? stands for any label."
)
@example_options
@click.pass_context
def command(
    context: click.Context,
    source: str,
    number: int | None,
    data: str | None,
    labels: str | None,
    constants: dict[str, str],
    engine: str,
    budget: float | None,
    as_json: bool,
    **example: Any,
) -> None:
    """Show what was read, what was revised, and the rules behind one example.

    Give a RUN and the number that its report shows for an EXAMPLE; in a table, that is the row. Or give a
    KB with --probs or --labels, and --result.
    """
    from abl_logic.diagnosis import explain_example
    from abl_logic.diagnosis.reading import read_labels
    from abl_logic.knowledge import load_kb

    about: dict[str, Any] = {}
    if number is not None or Path(source, "run.json").exists():
        from abl_logic.runs import Run

        refuse_options(context.params.keys() - _WITH_A_RUN, "a run, which has its own examples")
        if number is None:
            raise click.UsageError(f"Name an example of the run, as in: abl-logic explain {source} 7")
        run = Run(source, data=data)
        name, split, files, probs, result, facts, true_labels = run.example(number)
        kb, about = run.kb, {"name": name, "split": split, "files": files}
        about |= {"texts": texts} if (texts := run.texts(number)) else {}
        given = {"probs": probs, "result": result, "facts": facts, "true_labels": true_labels}
    else:
        if data is not None:
            raise click.UsageError("--data goes with a run and the number of an example.")
        if (example["probs"] is None) == (labels is None):
            raise click.UsageError("With a knowledge base, give either --probs or --labels.")
        given, kb = read_example(**example), load_kb(source, constants=constants, engine=engine)
        given["labels"] = None if labels is None else read_labels(kb, labels, given["facts"])
    account = explain_example(kb, budget=budget, **given)
    if as_json:
        click.echo(json.dumps(about | account.as_json()))
        return
    if about:
        inputs = ", ".join(files or map(repr, texts or ()))
        click.echo(f"{name.capitalize()}, in the {split} split" + f": {inputs}" * bool(inputs))
    click.echo(account)
