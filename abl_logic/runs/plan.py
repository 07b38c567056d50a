"""From the options that a user gave to a complete record."""

import hashlib
import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.dataset import Dataset
from abl_logic.data.pools import Pool
from abl_logic.data.reading import DATA_VERSION
from abl_logic.data.sources import BUILT_IN as BUILT_IN_DATA
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning.information import information_share
from abl_logic.learning.networks import BUILT_IN
from abl_logic.learning.recipe import LEARNING_RATES, MANY_EPOCHS, Recipe
from abl_logic.runs.folder import Record, copied_sources
from abl_logic.runs.networks import with_pretrained_defaults
from abl_logic.runs.options import Options
from abl_logic.runs.prior import default_prior, prior_shares

TOP_K = {"a3bl": 16, "verification": 3}
# The pixels of scikit-learn's digits and of MNIST, by shape. Slight distortions keep their labels.
HANDWRITING_SHA256: dict[tuple[int, ...], str] = {
    (1797, 1, 8, 8): "b41ca9fd335466eee997366c2e6f6bbe0a1b4582afe091fc4eba35f4a254182f",
    (70000, 1, 28, 28): "5b92582eb909c82a9bfefcd44acbe9233be3eb5b419a44cf211022ad2bf4bf96",
}


def make_record(options: Options, kb: KnowledgeBase, dataset: Dataset) -> Record:
    train, pool = dataset.train, dataset.train.pool
    options = with_pretrained_defaults(options, train)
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
    information = options.labeled_ratio + (1 - options.labeled_ratio) * information_share(kb, train)
    recipe = Recipe.suited_to(
        len(train), int(train.lengths.max()), options.epochs, options.batch_size, information
    )
    method = options.method or ("a3bl" if options.top_k else "posterior")
    prior = options.prior or default_prior(kb, method)
    side = min(pool.shape[1:]) if len(pool.shape) == 3 else 0
    model = options.model or ("cnn" if side >= 4 else "mlp")
    optimizer = options.optimizer or ("muon" if model in BUILT_IN else "adamw")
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
        augment=_default_augment(train, recipe.epochs) if options.augment is None else options.augment,
    )
    packages = ("abl_logic", "torch", "numpy", "numba", "clingo", "pillow")
    return Record(
        options=chosen,
        engine=kb.engine,
        kb_file=next(iter(copied_sources(kb))),
        kb_fingerprint=kb.fingerprint,
        data_fingerprint=dataset.fingerprint(),
        input_shape=list(pool.shape),
        data_version=DATA_VERSION,
        image_white=pool.white,
        input_is_pixels=pool.holds_images,
        width=recipe.width,
        information=information,
        prior_shares=prior_shares(prior, kb, train, options.budget),
        versions={"python": platform.python_version(), **{name: version(name) for name in packages}},
    )


def _default_augment(train: Batch, epochs: float) -> bool | None:
    """None leaves it to a trial during training."""
    pool, inputs = train.pool, train.index[train.index >= 0]
    showings = epochs * len(inputs) / np.count_nonzero(np.bincount(inputs))
    if not pool.holds_images or min(pool.shape[1:]) < 8 or showings < MANY_EPOCHS:
        return False
    return True if _is_known_handwriting(pool) else None


def _is_known_handwriting(pool: Pool) -> bool:
    checksum = HANDWRITING_SHA256.get(pool.stored.shape)
    if checksum is None or not isinstance(pool.stored, np.ndarray):
        return False
    return hashlib.sha256(pool.stored.tobytes()).hexdigest() == checksum
