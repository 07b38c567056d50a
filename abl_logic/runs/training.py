"""One run of `abl-logic train`, from its options to a finished folder."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from abl_logic.bridge import SimpleBridge, make_bridge
from abl_logic.checks import usable_device
from abl_logic.data import ranks
from abl_logic.data.dataset import Dataset
from abl_logic.diagnosis import label_warning, shortcut_warning
from abl_logic.diagnosis.approximation import will_be_exact
from abl_logic.engines.precompile import Precompiling
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.learning import ABLModel
from abl_logic.learning.distortion import distorts
from abl_logic.learning.information import explained_share
from abl_logic.learning.recipe import Recipe
from abl_logic.learning.storage import write_state
from abl_logic.runs.folder import Folder, Record, open_kb, read_json, write_json, write_text
from abl_logic.runs.journal import Journal, tensorboard_writer
from abl_logic.runs.networks import describe_pretrained, make_networks
from abl_logic.runs.options import Options
from abl_logic.runs.plan import TOP_K, make_record
from abl_logic.runs.run import dataset_of

log = logging.getLogger("abl_logic")

# The curves of accuracy are drawn from a sample of the held-out inputs, after some of the epochs.
WATCHED_INPUTS, CURVE_POINTS = 2_000, 10
CHECKED_EXAMPLES = 2_000  # for true labels that contradict their results
LEARNED = 0.5  # A run that explains less of its results than this says so.


def train(
    given: dict[str, Any], out: Path | None, resume: bool, precompiling: Precompiling
) -> tuple[Folder, dict[str, Any]] | None:
    """Train with the fields of `Options` that the user gave. Returns the metrics, on the first rank only."""
    earlier = _earlier_record(out, resume)
    if earlier is None and "kb" not in given:
        raise InputError("name a knowledge base to train with" + f": {out} holds no run to resume" * resume)
    if earlier is None or out is None:
        options = Options(**given)
    else:
        options = earlier.options.resumed_with({"kb": str(Folder(out).kb / earlier.kb_file), **given})
    if options.top_k and options.method not in (None, *TOP_K):
        raise InputError(f"--top-k applies to {' and '.join(TOP_K)}, not to {options.method}")
    if options.tensorboard:
        tensorboard_writer()

    with _joined(options.device) as device, ExitStack() as held:
        start = time.perf_counter()
        # Under `auto`, a slower machine could give up on a diagram that the run began with.
        kb = open_kb(
            options.kb, options, "compiled" if earlier and earlier.engine == "compiled" else options.engine
        )
        if earlier and kb.fingerprint != earlier.kb_fingerprint:
            raise InputError(
                f"{options.kb} is not the knowledge base that this run began with: "
                f"resume with `--resume --out {out}` alone, which uses the run's own copy, or start a new run"
            )
        if out and Folder(out).metrics.exists():
            log.info("This run had already finished.")
            return (Folder(out), read_json(Folder(out).metrics)) if _is_first() else None
        kb.prepare()
        compile_seconds = time.perf_counter() - start
        dataset = dataset_of(options, kb, earlier)
        if kb.is_compiled():
            precompiling.wait()  # Planning already sweeps.
        record = _agreed(earlier or make_record(options, kb, dataset))
        if not earlier:
            options = record.options
        if dataset.fingerprint(record.data_version) != record.data_fingerprint:
            raise InputError("the ranks of this run have different data")
        bridge, recipe = _make_bridge(record, kb, dataset, device)
        _announce(record, kb, dataset)

        folder = _agreed((Folder(out) if out else Folder.new(Path(options.kb).stem)) if _is_first() else None)
        if _is_first():
            held.enter_context(folder.claimed(resume))
            if not earlier:
                folder.begin(record, kb)
        with Journal(folder, options.tensorboard) as journal:
            history = _fit(bridge, recipe, dataset, options, folder, journal if _is_first() else None)
        if not _is_first():
            return None
        return folder, _finish(bridge, record, dataset, folder, history, compile_seconds)


def _earlier_record(out: Path | None, resume: bool) -> Record | None:
    if out is None:
        if resume:
            raise InputError("--resume needs --out, the folder of the run")
        return None
    folder = Folder(out)
    folder.require_writable(resume)
    return folder.read_record() if resume and folder.record.exists() else None


@contextmanager
def _joined(device: str) -> Iterator[str]:
    """Under torchrun, join the other ranks. Yields this rank's device."""
    distributed = int(os.environ.get("WORLD_SIZE", 1)) > 1
    if distributed and device == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    on_gpu = usable_device(device).type == "cuda"
    if distributed:
        if on_gpu:
            torch.cuda.set_device(device)
        dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield device
    finally:
        if distributed:
            dist.destroy_process_group()


def _is_first() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def _agreed(mine: Any) -> Any:
    with ranks.working(together=True):
        return ranks.agreed(mine)


def _make_bridge(
    record: Record, kb: KnowledgeBase, dataset: Dataset, device: str
) -> tuple[SimpleBridge, Recipe]:
    options, train = record.options, dataset.train
    recipe = Recipe.suited_to(
        len(train), int(train.lengths.max()), options.epochs, options.batch_size, record.information
    )
    inputs = train.index[train.index >= 0]
    sample = train.pool[
        np.random.default_rng(options.seed).choice(inputs, min(len(inputs), 512), replace=False)
    ]
    torch.manual_seed(options.seed)
    models = {
        group: recipe.wrap(
            network,
            multi_label=group == ATTRIBUTES,
            augment="if safe" if options.augment is None else options.augment,
            optimizer=str(options.optimizer),
            learning_rate=options.learning_rate,
            fits_a_step=(options.top_k or 1) if options.method == "verification" else 1,
            device=device,
            bfloat16=options.precision == "auto",
        )
        for group, network in make_networks(record, kb, sample).items()
    }
    method, shares = str(options.method), record.prior_shares
    return make_bridge(
        method, ABLModel(models), kb, options.top_k, shares, options.budget, approximate=method == "posterior"
    ), recipe


def _announce(record: Record, kb: KnowledgeBase, dataset: Dataset) -> None:
    options = record.options
    has_rules = _is_first() and not kb.declarations.modes
    if has_rules and (contradiction := label_warning(kb, dataset.train[:CHECKED_EXAMPLES])):
        log.warning(contradiction)
    # Which renamings keep the results right depends on the hypotheses; their verdict says so at the end.
    may_rename = has_rules and not (kb.hypotheses or options.labeled_ratio)
    if may_rename and (shortcuts := shortcut_warning(kb, dataset.train)):
        log.warning(shortcuts)
    if options.method == "posterior" and not will_be_exact(kb, dataset.train, options.budget):
        log.info(
            "Exact marginals are out of reach, so training uses approximate ones; `abl-logic check` says why."
        )
    held_out = len(dataset.test) + len(dataset.val)
    log.info(
        f"Training {options.model} by the method {options.method} on {len(dataset.train):,} examples "
        f"({held_out:,} held out): {options.epochs:g} epochs, {options.batch_size} examples a step."
    )


def _fit(
    bridge: SimpleBridge,
    recipe: Recipe,
    dataset: Dataset,
    options: Options,
    folder: Folder,
    journal: Journal | None,
) -> list[dict[str, Any]]:
    kb = bridge.reasoner.kb
    watched = (dataset.val or dataset.test)[: max(1, WATCHED_INPUTS // recipe.most_inputs)]
    return bridge.train(
        dataset.train.as_list_data(kb),
        val_data=watched.as_list_data(kb) if watched else None,
        loops=recipe.epochs,
        segment_size=recipe.batch_size,
        use_supervised_data=options.labeled_ratio > 0,
        eval_interval=math.ceil(recipe.epochs / CURVE_POINTS) if watched else None,
        labeled_ratio=options.labeled_ratio or 1.0,
        shuffle=True,
        seed=options.seed,
        callback=journal,
        checkpoint=folder.checkpoint,
        checkpoint_seconds=options.checkpoint_seconds,
        resume=True,
    )


def _finish(
    bridge: SimpleBridge,
    record: Record,
    dataset: Dataset,
    folder: Folder,
    history: list[dict[str, Any]],
    compile_seconds: float,
) -> dict[str, Any]:
    kb = bridge.reasoner.kb
    networks = {group: network.model.state_dict() for group, network in bridge.model.networks.items()}
    priors = {name: list(prior.values()) for name, prior in kb.priors.items()}
    describe_pretrained([network.model for network in bridge.model.networks.values()], folder.model)
    write_state(folder.weights, "weights file", {"networks": networks, "priors": priors})
    if bridge.learned:
        write_text(folder.learned.with_suffix(bridge.learned.source.suffix), bridge.learned.program)
    explained = explained_share(kb, bridge.model, dataset.val or dataset.test or dataset.train)
    metrics = {
        "test": bridge.test(dataset.test.as_list_data(kb)) if dataset.test else {},
        **({"val": bridge.valid(dataset.val.as_list_data(kb))} if dataset.val else {}),
        "train_seconds": compile_seconds + bridge.seconds,
        "compile_seconds": compile_seconds,
        "engine": kb.engine,
        "method": record.options.method,
        **(_marginals(history) if record.options.method == "posterior" else {}),
        "examples": {name: len(getattr(dataset, name)) for name in ("train", "val", "test")},
        "overlap": dataset.overlap,
        "skipped": {reason: sum(epoch[reason] for epoch in history) for reason in ("impossible", "budget")},
        "priors": history[-1].get("priors", {}),
        "steps": {"kept": history[-1]["step"], "taken": history[-1].get("steps_taken", history[-1]["step"])},
        "augmented": {group: distorts(network.augment) for group, network in bridge.model.networks.items()},
        "explained": explained,
        **({"learned": bridge.learned.as_json() | {"fingerprint": kb.fingerprint}} if bridge.learned else {}),
        "events": bridge.events + _shortfall(explained),
    }
    write_json(folder.metrics, metrics)
    folder.checkpoint.unlink(missing_ok=True)
    return metrics


def _shortfall(explained: float | None) -> list[str]:
    if explained is None or explained >= LEARNED:
        return []
    return [
        f"The task has not been learned: the network explains only {explained:.0%} of a typical result. "
        "Try more examples, more --epochs, shorter examples, or some true labels with --labeled-ratio."
    ]


def _marginals(history: list[dict[str, Any]]) -> dict[str, Any]:
    estimates, trained = (sum(epoch.get(key, 0) for epoch in history) for key in ("approximate", "trained"))
    share = min(1.0, estimates / max(trained, 1))
    return {"marginals": "approximate" if estimates else "exact", "approximate_share": share}
