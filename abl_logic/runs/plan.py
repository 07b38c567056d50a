"""From the options that a user gave to a complete record, and from a record to networks."""

import logging
import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.data.examples import Dataset, Examples
from abl_logic.data.labels import groups_of
from abl_logic.data.packed import ATTRIBUTES
from abl_logic.data.sources import BUILT_IN as BUILT_IN_DATA
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.learning.networks import BUILT_IN, Standardise, import_factory
from abl_logic.learning.recipe import LEARNING_RATES, MANY_EPOCHS, Recipe
from abl_logic.runs.folder import Record, copied_sources
from abl_logic.runs.options import Options
from abl_logic.runs.prior import default_prior, prior_shares

log = logging.getLogger("abl_logic")

TOP_K = {"a3bl": 16, "verification": 3}
PROBE_SHARE = 0.25  # Exact marginals that take more of an example's budget than this are out of reach.


def make_record(options: Options, kb: KnowledgeBase, dataset: Dataset) -> Record:
    train, pool = dataset.train, dataset.train.pool
    if options.labeled_ratio and not any((rows >= 0).any() for rows in (train.labels or {}).values()):
        raise InputError("--labeled-ratio needs true labels, and the training examples have none")
    if kb.has_result and not options.labeled_ratio and all(result is None for result in train.results):
        raise InputError(
            f"no training example in {options.data} has a result, so there is nothing to learn from"
        )
    if (options.image_size or options.stream) and pool.names is None:
        raise InputError(
            f"--image-size and --stream apply to image files, which {options.data} does not have"
        )
    if options.augment and len(pool.shape) != 3:
        raise InputError(f"--augment distorts images, but the inputs have the shape {pool.shape}")
    recipe = Recipe.suited_to(len(train), int(train.lengths.max()), options.epochs, options.batch_size)
    method = options.method or _default_method(kb, train, options)
    prior = options.prior or default_prior(kb, method)
    side = min(pool.shape[1:]) if len(pool.shape) == 3 else 0
    model = options.model or ("cnn" if side >= 4 else "mlp")
    optimizer = options.optimizer or ("muon" if model in BUILT_IN else "adamw")
    worth_augmenting = pool.holds_images and side >= 8 and recipe.epochs >= MANY_EPOCHS
    chosen = replace(
        options,
        data=options.data if options.data in BUILT_IN_DATA else str(Path(options.data).resolve()),
        method=method,
        top_k=options.top_k or TOP_K.get(method),
        prior=prior,
        model=model,
        epochs=recipe.epochs,
        batch_size=options.batch_size or recipe.batch_size,
        optimizer=optimizer,
        learning_rate=options.learning_rate or LEARNING_RATES[optimizer],
        augment=worth_augmenting if options.augment is None else options.augment,
    )
    packages = ("abl_logic", "torch", "numpy", "numba", "clingo")
    return Record(
        options=chosen,
        engine=kb.engine,
        kb_file=next(iter(copied_sources(kb))),
        kb_fingerprint=kb.fingerprint,
        data_fingerprint=dataset.fingerprint(),
        input_shape=list(pool.shape),
        input_is_pixels=pool.holds_images,
        width=recipe.width,
        prior_shares=prior_shares(prior, kb, train, options.budget),
        versions={"python": platform.python_version(), **{name: version(name) for name in packages}},
    )


def _default_method(kb: KnowledgeBase, train: Examples, options: Options) -> str:
    if options.top_k:
        return "a3bl"
    if kb.engine == "compiled":
        return "posterior"
    length = int(train.lengths.max())
    for example in np.flatnonzero(train.lengths == length)[:8].tolist():
        facts = None if train.facts is None else [train.facts[example]]
        query = kb.query(length, [train.result(example)], facts=facts, budget=options.budget * PROBE_SHARE)
        scores = {group: np.zeros((1, *shape)) for group, shape in kb.layout(length).shapes.items()}
        if query.posterior(scores).status[0] == Status.BUDGET:
            log.info(
                "Exact marginals are out of reach for this knowledge base, so the method is a3bl: "
                "soft labels from the best %d labellings.",
                TOP_K["a3bl"],
            )
            return "a3bl"
    return "posterior"


def output_counts(kb: KnowledgeBase) -> dict[str, int]:
    return {
        group: len(kb.attributes if group == ATTRIBUTES else kb.concepts[group]) for group in groups_of(kb)
    }


def make_networks(record: Record, kb: KnowledgeBase, sample: Tensor) -> dict[str, nn.Module]:
    """A network for each concept and one for the attributes, each tried on `sample`."""
    name, shape = str(record.options.model), tuple(record.input_shape)
    networks: dict[str, nn.Module] = {}
    for group, outputs in output_counts(kb).items():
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
        with torch.no_grad():
            logits = network.cpu().eval()(sample) if isinstance(network, nn.Module) else None
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"the model {call} fails: {type(error).__name__}: {error}") from error
    if not isinstance(network, nn.Module) or not any(weight.requires_grad for weight in network.parameters()):
        raise InputError(f"{call} must return a torch.nn.Module with weights to train, not {network!r}")
    if getattr(logits, "shape", None) != (len(sample), outputs):
        found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"the model {call} must give logits {[len(sample), outputs]}, not {found}")
    return network


def usable_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from error
    return torch.device(name)
