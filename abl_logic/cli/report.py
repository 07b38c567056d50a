"""`abl-logic report`."""

from pathlib import Path

import click

from abl_logic.cli import Command, options


@click.command("report", cls=Command)
@options.run_folder
@click.option("--data", help="Where the run's data is now, if it has moved.")
@options.device
def command(run: Path, data: str | None, device: str) -> None:
    """Write RUN/report.html, one self-contained page about a run.

    It has the curves, the confusion matrix, and the most revised and the impossible examples.
    """
    from abl_logic.runs import Run
    from abl_logic.runs.folder import write_text
    from abl_logic.runs.report import render_report

    page = run / "report.html"
    write_text(page, render_report(Run(run, device=device, data=data)))
    click.echo(f"Wrote {page}.")
