"""A run's networks, made from its record."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from abl_logic.data.batch import Batch
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning.calls import logits_of
from abl_logic.learning.modes import Modes
from abl_logic.learning.networks import BUILT_IN, Standardise, import_factory
from abl_logic.learning.pretrained import (
    LEARNING_RATE,
    TEXT_MODEL,
    Pretrained,
    is_pretrained,
    load_pretrained,
)
from abl_logic.runs.folder import Record
from abl_logic.runs.options import Options

# A pretrained model learns from few inputs, and each costs it much.
TUNING_INPUTS, TUNING_EPOCHS, TUNING_INPUTS_A_STEP = 10_000, range(2, 21), 32


def with_pretrained_defaults(options: Options, train: Batch) -> Options:
    """Fill in what suits a pretrained model, if one is named or the inputs are sentences."""
    if train.pool.holds_text and options.model in BUILT_IN:
        raise InputError(
            f"the {options.model} cannot read sentences: leave --model out, or name a text model"
        )
    model = options.model or (TEXT_MODEL if train.pool.holds_text else None)
    if model is None or not is_pretrained(model):
        return options
    if options.optimizer == "muon":
        raise InputError("muon's long steps would undo a model's pretraining: leave --optimizer out")
    inputs = max(1, int(train.lengths.sum()))
    epochs = min(max(math.ceil(TUNING_INPUTS / inputs), TUNING_EPOCHS[0]), TUNING_EPOCHS[-1])
    batch_size = min(math.ceil(TUNING_INPUTS_A_STEP * len(train) / inputs), len(train))
    return replace(
        options,
        model=model,
        epochs=options.epochs or epochs,
        batch_size=options.batch_size or batch_size,
        learning_rate=options.learning_rate or LEARNING_RATE,
    )


def make_networks(
    record: Record, kb: KnowledgeBase, sample: Any, described: Path | None = None
) -> dict[str, nn.Module]:
    """A network for each concept and one for the attributes, each tried on `sample`.

    Given the folder where `describe_pretrained` wrote, a pretrained one is made from that, with no weights.
    """
    name, shape = str(record.options.model), tuple(record.input_shape)
    networks: dict[str, nn.Module] = {}
    for group, columns in kb.groups.items():
        outputs = len(columns)
        if name in BUILT_IN:
            networks[group] = BUILT_IN[name](shape, outputs, record.width)
        elif described and described.is_dir():
            networks[group] = load_pretrained(described, sample, outputs, weights=False)
        elif is_pretrained(name):
            networks[group] = load_pretrained(name, sample, outputs)
        else:
            networks[group] = _users_network(name, shape, outputs, sample[:2])
        for layer in networks[group].modules():
            if isinstance(layer, Standardise):
                layer.measure(sample)
    return networks


def describe_pretrained(networks: list[nn.Module], folder: Path) -> None:
    """Keep what a finished run needs beside its weights, so that it opens with no download."""
    if isinstance(networks[0], Pretrained):
        networks[0].describe(folder)


def _users_network(name: str, shape: tuple[int, ...], outputs: int, sample: Any) -> nn.Module:
    factory, call = import_factory(name), f"{name}({shape}, {outputs})"
    try:
        network = factory(shape, outputs)
        logits = _tried(network.cpu(), sample) if isinstance(network, nn.Module) else None
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"the model {call} fails: {type(error).__name__}: {error}") from error
    if not isinstance(network, nn.Module) or not any(weight.requires_grad for weight in network.parameters()):
        raise InputError(f"{call} must return a torch.nn.Module with weights to train, not {network!r}")
    if getattr(logits, "shape", None) != (len(sample), outputs):
        found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"the model {call} must give logits {[len(sample), outputs]}, not {found}")
    return network


@torch.no_grad()
def _tried(network: nn.Module, sample: Any) -> Tensor:
    (modes := Modes(network)).evaluate()
    logits = logits_of(network(sample))
    modes.train()
    return logits
