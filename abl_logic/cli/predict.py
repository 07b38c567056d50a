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

_OF_THE_RESULT = "result_probability", "result_status"


@click.command("predict", cls=Command)
@options.run_folder
@click.argument("inputs", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--correct", is_flag=True, help="Give the likeliest labels that fit the constraints and result."
)
@click.option("--text", "texts", multiple=True, help="A sentence of one example, in place of INPUTS.")
@click.option("--fact", "facts", multiple=True, help="A fact of one example, beside its images or sentences.")
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON an example, not CSV.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="A new file to write.  [default: standard output]"
)
@options.device
def command(
    run: Path,
    inputs: tuple[Path, ...],
    correct: bool,
    texts: tuple[str, ...],
    facts: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    device: str,
) -> None:
    """Give labels and the likeliest results for new data.

    INPUTS is a table, JSON lines or an .npz as for train, or the image files of one example.
    """
    if bool(inputs) == bool(texts):
        raise click.UsageError("Give either INPUTS or --text.")
    from abl_logic.data.sources import TABLES
    from abl_logic.runs import Run
    from abl_logic.runs.folder import write_text

    if out and out.exists():
        raise InputError(f"{out} exists, and is not overwritten")
    is_collection = len(inputs) == 1 and inputs[0].suffix.lower() in (*TABLES, ".npz")
    if is_collection and facts:
        raise InputError(
            f"--fact goes with the inputs of one example; give the facts of {inputs[0]} within it"
        )
    finished = Run(run, device=device)
    if texts and finished.record.input_shape:
        raise InputError(f"--text needs a run that trained on text, which {run} did not")
    found = finished.predict(
        inputs[0] if is_collection else [inputs or texts],
        correct=correct,
        facts=[list(facts)] if facts else None,
    )
    text = _as_json_lines(found) if as_json else _as_csv(found)
    if out:
        write_text(out, text)
    else:
        click.echo(text, nl=False)


def _as_json_lines(predictions: "list[Prediction]") -> str:
    from abl_logic.data.cells import as_json

    inputs = "texts" if predictions[0].texts else "files"
    fields = ("name", inputs, "labels", "result", "probability", "status", "facts", *_OF_THE_RESULT)
    return "".join(
        json.dumps({name: as_json(getattr(each, name)) for name in fields}) + "\n" for each in predictions
    )


def _as_csv(predictions: "list[Prediction]") -> str:
    from abl_logic.data.cells import format_value, inert

    width = max(len(each.label_texts) for each in predictions)
    prefixes = [*["input"] * bool(predictions[0].files), *["text"] * bool(predictions[0].texts), "label"]
    columns = ["name", *(f"{prefix}_{at}" for prefix in prefixes for at in range(width))]
    table = io.StringIO()
    writer, cell = csv.writer(table, lineterminator="\n"), cache(inert)
    with_facts = any(each.facts for each in predictions)
    writer.writerow([*columns, "result", "probability", "status", *["facts"] * with_facts, *_OF_THE_RESULT])
    for each in predictions:
        padding = [""] * (width - len(each.label_texts))
        inputs = [*shown, *padding] if (shown := each.files or each.texts) else []
        texts = map(cell, [*inputs, *each.label_texts, *padding, format_value(each.result)])
        facts = [cell(" ".join(each.facts))] if with_facts else []
        chance = "" if each.result_probability is None else f"{each.result_probability:.4g}"
        row = [each.name, *texts, f"{each.probability:.4g}", each.status, *facts, chance, each.result_status]
        writer.writerow(row)
    return table.getvalue()
