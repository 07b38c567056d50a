"""Options and option types that several subcommands share."""

import math
import tomllib
from pathlib import Path
from typing import Any

import click


class Number(click.FloatRange):
    """A range of floats that NaN and infinity are never in."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


POSITIVE = Number(0, min_open=True)


def _as_constants(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    constants = {}
    for pair in (*(ctx.default_map or {}).get("constants", ()), *pairs):
        name, _, value = map(str.strip, pair.partition("="))
        if not name or not value:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        constants[name] = value
    return constants


constants = click.option(
    "-c",
    "--const",
    "constants",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_as_constants,
    help="Set a #const of the knowledge base. May be repeated.",
)
engine = click.option(
    "--engine",
    type=click.Choice(["auto", "compiled", "solver"]),
    default="auto",
    show_default=True,
    help="auto compiles the knowledge base if it can, and otherwise uses the solver.",
)
budget = click.option("--budget", type=POSITIVE, metavar="SECONDS", help="The solver's time for one example.")
device = click.option(
    "--device", default="cpu", show_default=True, help="Where the networks run, such as cuda."
)
run_folder = click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))


def _read_config(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        settings = {
            key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()
        }
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise click.BadParameter(f"{path}: {error}") from error
    names = sorted(str(each.name) for each in ctx.command.params if each is not param)
    ctx.default_map = {}
    for name, value in settings.items():
        if name not in names:
            raise click.BadParameter(f"{path}: there is no option {name!r}; there are {', '.join(names)}.")
        if isinstance(value, dict | list) != (name == "constants") or isinstance(value, list):
            raise click.BadParameter(
                f"{path}: {name} must be {'a table' if name == 'constants' else 'one value'}."
            )
        beside = path.parent / _as_typed(value)
        if name == "constants":
            ctx.default_map[name] = [f"{key}={_as_typed(each)}" for key, each in value.items()]
        elif name == "out" or (name in ("kb", "data") and (beside.exists() or Path(str(value)).suffix)):
            ctx.default_map[name] = str(beside)
        else:
            ctx.default_map[name] = _as_typed(value)


def _as_typed(value: Any) -> str:
    """As on the command line, so that it meets the same checks."""
    return str(value).lower() if isinstance(value, bool) else str(value)


config = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_read_config,
    is_eager=True,
    expose_value=False,
    help="A TOML file of options. Its paths are relative to it, and the command line overrides it.",
)
