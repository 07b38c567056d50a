"""`abl-logic predict`."""

import csv
import io
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from abl_logic.cli import Command, options
from abl_logic.errors import InputError

if TYPE_CHECKING:
    from abl_logic.runs import Prediction


@click.command("predict", cls=Command)
@options.run_folder
@click.argument(
    "inputs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--correct", is_flag=True, help="Give the likeliest labels that the constraints accept.")
@click.option("--fact", "facts", multiple=True, help="A fact of the example, when INPUTS are images.")
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON an example, not CSV.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="A new file to write.  [default: standard output]"
)
@options.device
def command(
    run: Path,
    inputs: tuple[Path, ...],
    correct: bool,
    facts: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    device: str,
) -> None:
    """Give labels and results for new data.

    INPUTS is a table with the columns input_0, input_1, ..., an .npz, or the image files of one example.
    """
    from abl_logic.data.sources import TABLES
    from abl_logic.runs import Run
    from abl_logic.runs.folder import write_text

    if out and out.exists():
        raise InputError(f"{out} exists, and is not overwritten")
    is_collection = len(inputs) == 1 and inputs[0].suffix.lower() in (*TABLES, ".npz")
    if is_collection and facts:
        raise InputError(
            f"--fact goes with the images of one example; give the facts of {inputs[0]} within it"
        )
    found = Run(run, device=device).predict(
        inputs[0] if is_collection else [inputs], correct=correct, facts=[list(facts)] if facts else None
    )
    text = _as_json_lines(found) if as_json else _as_csv(found)
    if out:
        write_text(out, text)
    else:
        click.echo(text, nl=False)


def _as_json_lines(predictions: "list[Prediction]") -> str:
    from abl_logic.data.cells import as_json

    fields = ("name", "files", "labels", "result", "probability", "status", "facts")
    return "".join(
        json.dumps({name: as_json(getattr(each, name)) for name in fields}) + "\n" for each in predictions
    )


def _as_csv(predictions: "list[Prediction]") -> str:
    from abl_logic.data.cells import format_value, inert

    width = max(len(each.label_texts) for each in predictions)
    prefixes = ("input", "label") if predictions[0].files else ("label",)
    columns = ["name", *(f"{prefix}_{at}" for prefix in prefixes for at in range(width))]
    table = io.StringIO()
    writer, cell = csv.writer(table, lineterminator="\n"), cache(inert)
    with_facts = any(each.facts for each in predictions)
    writer.writerow([*columns, "result", "probability", "status", *["facts"] * with_facts])
    for each in predictions:
        padding = [""] * (width - len(each.label_texts))
        files = [*each.files, *padding] if each.files else []
        texts = map(cell, [*files, *each.label_texts, *padding, format_value(each.result)])
        facts = [cell(" ".join(each.facts))] if with_facts else []
        writer.writerow([each.name, *texts, f"{each.probability:.4g}", each.status, *facts])
    return table.getvalue()
