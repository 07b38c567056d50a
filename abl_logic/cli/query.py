"""`abl-logic query`."""

import json
from pathlib import Path
from typing import Any

import click

from abl_logic.cli import Command
from abl_logic.cli.example import example_options, read_example, refuse_options
from abl_logic.cli.query_problog import is_problog, query_problog

_NOT_WITH_A_RUN = {"probs", "log", "constants", "engine"}


@click.command("query", cls=Command)
@click.argument("source", metavar="KB|RUN|FILE")
@click.argument("inputs", metavar="[EXAMPLE|IMAGES]...", nargs=-1)
@click.option("-k", "--top-k", type=click.IntRange(1), default=5, show_default=True, help="How many to list.")
@click.option(
    "--atom",
    "atoms",
    multiple=True,
    metavar="ATOM",
    help="Give this atom's probability in place of results, given any --result. May be repeated.",
)
@example_options
def command(
    source: str,
    inputs: tuple[str, ...],
    top_k: int,
    atoms: tuple[str, ...],
    constants: dict[str, str],
    engine: str,
    budget: float | None,
    as_json: bool,
    **example: Any,
) -> None:
    """List the likeliest results of one example, or give the probabilities of atoms.

    Give a KB with --probs. Or give a RUN, with the number of one of its EXAMPLEs or with new IMAGES. Or give
    a ProbLog FILE, which names its own queries.
    """
    if is_problog(source) and example["probs"] is None:
        refuse_options({*click.get_current_context().params} - {"source", "as_json"}, "a ProbLog file")
        query_problog(source, as_json)
        return
    from abl_logic.diagnosis import atoms_of_example, infer_example
    from abl_logic.knowledge import load_kb
    from abl_logic.wording import table

    if example["result"] is not None and not atoms:
        raise click.UsageError("--result goes with --atom; `abl-logic abduce` lists the labels behind it.")
    if Path(source, "run.json").exists():
        refuse_options(_NOT_WITH_A_RUN, "a run")
        kb, given = _from_run(source, inputs, read_example(**example))
    elif inputs or example["probs"] is None:
        found_none = f"There is no run or ProbLog file {source}."
        raise click.UsageError(f"{found_none} With a knowledge base, give --probs and no other argument.")
    else:
        given, kb = read_example(**example), load_kb(source, constants=constants, engine=engine)
    if atoms:
        shares = atoms_of_example(kb, atoms=atoms, budget=budget, **given)
        lines = table([[f"{atom}:", f"{share:.6g}"] for atom, share in shares.items()])
        click.echo(json.dumps(shares) if as_json else "\n".join(lines))
    else:
        del given["result"]
        found = infer_example(kb, k=top_k, budget=budget, **given)
        click.echo(json.dumps(found.as_json()) if as_json else found)


def _from_run(folder: str, inputs: tuple[str, ...], given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    from abl_logic.runs import Run

    if not inputs:
        raise click.UsageError(f"Name an example or give its images, as in: abl-logic query {folder} 7")
    run = Run(folder)
    if len(inputs) == 1 and inputs[0].isdecimal():
        own = run.example(int(inputs[0]))
        return run.kb, given | {"probs": own.probs, "facts": [*own.facts, *given["facts"]]}
    return run.kb, given | {"probs": run.probs([inputs], facts=[given["facts"]])[0]}
