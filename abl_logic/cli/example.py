"""The options that describe one example, for `query`, `abduce` and `explain`."""

from collections.abc import Callable, Container
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from abl_logic.cli import options

Function = TypeVar("Function", bound=Callable[..., Any])
_EXAMPLE = (
    click.option(
        "--probs",
        metavar="JSON|FILE",
        help="A row of probabilities an input, in the order of columns that check prints: "
        "'[[0.9, 0.1], [0.4, 0.6]]', or a .json, .csv, .npy or .npz file.",
    ),
    click.option("--log", is_flag=True, help="They are log-probabilities."),
    click.option("--result", metavar="VALUE", help="The observed result, such as 7, true or '[1, 0, 2]'."),
    click.option(
        "--fact", "facts", multiple=True, metavar="ATOM", help="A fact of the example. May be repeated."
    ),
    click.option(
        "--unknown", "unknowns", multiple=True, metavar="NAME=VALUE", help="Pin an unknown. May be repeated."
    ),
    options.constants,
    options.engine,
    options.budget,
    click.option("--json", "as_json", is_flag=True, help="Write JSON."),
)


def example_options(function: Function) -> Function:
    for option in reversed(_EXAMPLE):
        function = option(function)
    return function


def refuse_options(names: Container[str], what: str) -> None:
    """Those that mean nothing with `what`, if the user gave any."""
    context = click.get_current_context()
    for each in context.command.params:
        if each.name in names and context.get_parameter_source(str(each.name)) != ParameterSource.DEFAULT:
            name = each.opts[-1] if isinstance(each, click.Option) else "A second argument"
            raise click.UsageError(f"{name} goes with a knowledge base, not with {what}.")


def read_example(
    probs: str | None, log: bool, result: str | None, facts: tuple[str, ...], unknowns: tuple[str, ...]
) -> dict[str, Any]:
    from abl_logic.data.cells import parse_facts, parse_value
    from abl_logic.diagnosis.reading import read_probs, read_unknowns

    return {
        "probs": None if probs is None else read_probs(probs),
        "log": log,
        "result": parse_value(result or ""),
        "facts": parse_facts(" ".join(facts)),
        "unknowns": read_unknowns(unknowns),
    }
