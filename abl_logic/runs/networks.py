"""A run's networks, made from its record."""

import torch
from torch import Tensor, nn

from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning.calls import logits_of
from abl_logic.learning.modes import Modes
from abl_logic.learning.networks import BUILT_IN, Standardise, import_factory
from abl_logic.runs.folder import Record


def make_networks(record: Record, kb: KnowledgeBase, sample: Tensor) -> dict[str, nn.Module]:
    """A network for each concept and one for the attributes, each tried on `sample`."""
    name, shape = str(record.options.model), tuple(record.input_shape)
    networks: dict[str, nn.Module] = {}
    for group, columns in kb.groups.items():
        outputs = len(columns)
        if name in BUILT_IN:
            networks[group] = BUILT_IN[name](shape, outputs, record.width)
        else:
            networks[group] = _users_network(name, shape, outputs, sample[:2])
        for layer in networks[group].modules():
            if isinstance(layer, Standardise):
                layer.measure(sample)
    return networks


def _users_network(name: str, shape: tuple[int, ...], outputs: int, sample: Tensor) -> nn.Module:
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
def _tried(network: nn.Module, sample: Tensor) -> Tensor:
    (modes := Modes(network)).evaluate()
    logits = logits_of(network(sample))
    modes.train()
    return logits
