"""`abl-logic train`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from abl_logic.cli import Command, options
from abl_logic.cli.options import POSITIVE, Number
from abl_logic.runs.options import Options

COUNT = click.IntRange(1)


def option(flag: str, **settings: Any) -> Any:
    """An option that is a field of `Options`, which holds its default."""
    default = getattr(Options, flag.partition("/")[0].removeprefix("--").replace("-", "_"))
    return click.option(flag, default=default, show_default=default is not None, **settings)


@click.command("train", cls=Command)
@click.argument("kb", required=False)
@options.constants
@option("--data", help="digits, mnist, a .csv, .jsonl or .npz, or a folder of classes or of idx files.")
@option(
    "--model",
    help="cnn, lenet5, mlp, package.module:factory, or a Hugging Face or timm model's owner/name or folder."
    "  [default: suited to the data]",
)
@option(
    "--method",
    type=click.Choice(["posterior", "abl", "a3bl", "verification"]),
    help="[default: posterior, on estimates where exact marginals are out of reach]",
)
@option("--top-k", type=COUNT, help="Labellings an example, for a3bl (16) and verification (3).")
@option(
    "--prior",
    type=click.Choice(["none", "uniform", "kb", "results"]),
    help="Shares of the symbols to align predictions to.  [default: kb with no results or for verification]",
)
@option("--labeled-ratio", type=Number(0, 1), help="The share of examples that train on their true labels.")
@options.engine
@option("--budget", type=POSITIVE, metavar="SECONDS", help="The solver's time for one example.")
@option("--max-err", type=Number(0), help="How near a decimal result must be to a fraction.")
@option("--epochs", type=POSITIVE, help="May be a fraction.  [default: suited to the data]")
@option("--batch-size", type=COUNT, help="Examples a step, over all ranks.  [default: suited to the data]")
@option("--optimizer", type=click.Choice(["muon", "adamw"]), help="[default: muon; adamw for your own model]")
@option(
    "--learning-rate",
    type=POSITIVE,
    help="At its peak.  [default: 0.01 for muon, 0.001 for adamw, 0.0001 if pretrained]",
)
@option("--augment/--no-augment", help="Distort images slightly.  [default: from 4 epochs, if safe]")
@option(
    "--precision", type=click.Choice(["auto", "float32"]), help="auto trains in bfloat16 where it is fast."
)
@option("--examples", type=COUNT, help="How many to make from labelled inputs.  [default: each input once]")
@option("--test-share", type=Number(0, 1, max_open=True), help="Held out if the data has no split.")
@option("--image-size", type=click.IntRange(1, 1024), help="Resize image files to this many pixels square.")
@option("--stream/--no-stream", help="Read image files a batch at a time.  [default: if memory is short]")
@option("--seed", type=click.IntRange(0, 2**32 - 1))
@options.device
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder.  [default: runs/KB-N]")
@click.option(
    "--resume", is_flag=True, help="Continue the run in --out, with the options that it began with."
)
@option("--checkpoint-seconds", type=Number(0), help="Time between checkpoints.")
@option("--tensorboard", is_flag=True, help="Also log to OUT/tensorboard.")
@options.config
@click.pass_context
def command(ctx: click.Context, out: Path | None, resume: bool, **settings: Any) -> None:
    """Learn symbols from results and a knowledge base.

    KB is a .lp or .pl file, or the name of a shipped one, such as addition.
    """
    from abl_logic.knowledge.load import warm_up

    warm_up()
    from abl_logic.engines.precompile import Precompiling

    precompiling = Precompiling()
    from abl_logic.runs.training import train

    given = {
        name: value
        for name, value in settings.items()
        if ctx.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    if finished := train(given, out, resume, precompiling):
        folder, metrics = finished
        rules = f", with the rules in {folder.learned.name}" * ("learned" in metrics)
        saved = f"Saved to {folder.path}{rules}; see `abl-logic report {folder.path}`."
        click.echo("\n".join([*summary(metrics), saved]))


def summary(metrics: dict[str, Any]) -> list[str]:
    lines = [f"Trained in {metrics['train_seconds']:.1f} s on the {metrics['engine']} engine."]
    if share := metrics.get("approximate_share"):
        lines.append(f"The marginals were approximate for {share:.1%} of the examples.")
    split, kind = ("test", "held-out") if metrics["test"] else ("val", "validation")
    if metrics.get(split):
        scores = ", ".join(f"{name.replace('_', ' ')} {value:.2%}" for name, value in metrics[split].items())
        lines.append(f"On {metrics['examples'][split]:,} {kind} examples: {scores}.")
    if any((skipped := metrics["skipped"]).values()):
        lines.append(
            f"Skipped in all: {skipped['impossible']:,} impossible, {skipped['budget']:,} over budget."
        )
    for name, prior in metrics["priors"].items():
        likeliest = sorted(prior.items(), key=lambda item: -item[1])[:5]
        lines.append(
            f"Prior of {name}: " + ", ".join(f"{value} {weight:.3f}" for value, weight in likeliest) + "."
        )
    if learned := metrics.get("learned"):
        from abl_logic.training.rules.learned import described

        lines += [*described(learned), *filter(None, [learned["doubt"]])]
    return lines + metrics["events"]
