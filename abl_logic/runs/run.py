"""A finished run, loaded from its folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from abl_logic.checks import usable_device
from abl_logic.data.batch import Batch
from abl_logic.data.dataset import Dataset
from abl_logic.data.reading import Reading
from abl_logic.data.sources import read_dataset
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.learning import ABLModel, pretrained
from abl_logic.learning.recipe import Recipe
from abl_logic.learning.storage import read_state
from abl_logic.runs.folder import Folder, Record, open_kb, read_json
from abl_logic.runs.networks import make_networks
from abl_logic.runs.options import Options
from abl_logic.runs.predict import Prediction, Scored, predictions, read_inputs, require_same_kind

INPUTS_A_BATCH = 2_048
SCORES_A_BATCH = 2**20


class Example(NamedTuple):
    """One example of a run's data, ready for `kb.abduce([probs], [result], facts=[facts])`."""

    name: str
    split: str
    files: list[str] | None
    probs: Any
    result: Any
    facts: list[str]
    true_labels: Any


class Run:
    """`Run("runs/addition-1").predict([["3.png", "4.png"]])`. `data` is where its data has moved to."""

    def __init__(self, folder: str | Path, *, device: str = "cpu", data: str | Path | None = None) -> None:
        self.folder, self._device = Folder(folder), str(usable_device(device))
        self.record = self.folder.read_record()
        self.options = self.record.options.resumed_with({"data": str(data)} if data else {})
        if not self.folder.metrics.exists():
            raise InputError(
                f"the run {folder} is unfinished: `abl-logic train --resume --out {folder}` ends it"
            )
        self.metrics = read_json(self.folder.metrics)
        self._weights = read_state(self.folder.weights, "weights file")

    @cached_property
    def kb(self) -> KnowledgeBase:
        """The run's own copy of the knowledge base, with the rules and priors that it learned."""
        if learned := self.metrics.get("learned"):
            options, place = replace(self.options, constants={}), self.folder.learned
            kb, fingerprint = open_kb(place, options, options.engine), learned["fingerprint"]
        else:
            kb, fingerprint, place = self._untrained_kb(), self.record.kb_fingerprint, self.folder.kb
        if kb.fingerprint != fingerprint:
            raise InputError(f"the knowledge base in {place} has been edited since the run trained on it")
        for name, weights in self._weights["priors"].items():
            kb.set_prior(name, dict(zip(kb.priors[name], weights, strict=True)))
        return kb

    @cached_property
    def given_kb(self) -> KnowledgeBase:
        """The knowledge base as it was before anything was learned, when the examples were made."""
        return self._untrained_kb() if self.kb.priors or "learned" in self.metrics else self.kb

    @cached_property
    def dataset(self) -> Dataset:
        """The examples that the run trained and was tested on."""
        self.given_kb.prepare()
        return dataset_of(self.options, self.given_kb, self.record)

    @cached_property
    def model(self) -> ABLModel:
        shape = self.record.input_shape
        sample = torch.zeros(2, *shape) if shape else ["one", "two"]
        with torch.random.fork_rng(devices=[]):
            networks = make_networks(self.record, self.kb, sample, self.folder.model)
        recipe, models = Recipe.suited_to(1, 1), {}
        for group, network in networks.items():
            models[group] = recipe.wrap(network, multi_label=group == ATTRIBUTES, device=self._device)
            models[group].load_state_dict({"model": self._weights["networks"][group]})
        model = ABLModel(models)
        model.attach(self.kb, {group: len(columns) for group, columns in self.kb.groups.items()})
        return model

    def predict(
        self, inputs: Any, *, correct: bool = False, facts: Sequence[Sequence[str]] | None = None
    ) -> list[Prediction]:
        """The labels that are read in each example, and its likeliest result.

        With `correct`, the labels are the likeliest that the constraints accept and that give that result.

        `inputs` is the path of a table, JSON lines or an .npz; a list of image paths or of sentences for
        each example; or an array [examples, inputs, ...]. All are of the kind that the run trained on.
        """
        return list(
            predictions(self.kb, self.batches(self._read(inputs, facts)), correct, self.options.budget)
        )

    def probs(self, inputs: Any, *, facts: Sequence[Sequence[str]] | None = None) -> list[Any]:
        """The networks' probabilities for such inputs, ready for any query of `kb`."""
        data = self._read(inputs, facts).as_list_data(self.kb)
        return list(self.model.predict(data)["prob"])

    def _read(self, inputs: Any, facts: Sequence[Sequence[str]] | None) -> Batch:
        examples = read_inputs(inputs, facts, self.kb, self.record.reading())
        require_same_kind(examples.pool, self.record)
        return examples

    def example(self, number: int) -> Example:
        """The example that the report calls `number`; in a table, that is its row."""
        split, one = self._find(number)
        data = one.as_list_data(self.kb)
        self.model.predict(data)
        labels = data.gt_pseudo_label[0] if one.labels else None
        facts = [] if one.facts is None else one.facts[0]
        return Example(one.name(0), split, one.files(0), data.pred_prob[0], one.result(0), facts, labels)

    def texts(self, number: int) -> list[str] | None:
        """The sentences of that example, if the run trained on text."""
        return self._find(number)[1].texts(0)

    def _find(self, number: int) -> tuple[str, Batch]:
        for split in "train", "val", "test":
            examples = getattr(self.dataset, split)
            if one := examples[examples.numbers == number]:
                return split, one
        numbers = np.concatenate(
            [self.dataset.train.numbers, self.dataset.val.numbers, self.dataset.test.numbers]
        )
        unit = self.dataset.train.unit
        raise InputError(
            f"the run has no {unit} {number}: its {unit}s go from {numbers.min()} to {numbers.max()}"
        )

    def batches(self, examples: Batch, inputs_a_batch: int = INPUTS_A_BATCH) -> Iterator[Scored]:
        """The networks' readings of `examples`, a batch at a time."""
        inputs_a_batch = min(inputs_a_batch, SCORES_A_BATCH // sum(map(len, self.kb.groups.values())))
        size = max(1, inputs_a_batch // max(1, examples.index.shape[1]))
        for start in range(0, len(examples), size):
            batch = replace(examples[start : start + size], has_strays=True)
            yield Scored(start, batch, self.model.read(batch))

    def _untrained_kb(self) -> KnowledgeBase:
        return open_kb(self.folder.kb / self.record.kb_file, self.options, self.record.engine)


def dataset_of(options: Options, kb: KnowledgeBase, record: Record | None) -> Dataset:
    """The data that `options` name; if there is a record, it must be the data that the run began with."""
    reading = record.reading(options.stream) if record else Reading(options.image_size, options.stream)
    if pretrained.is_pretrained(options.model or "cnn"):
        reading = replace(reading, longest_side=pretrained.LONGEST_SIDE)
    dataset = read_dataset(options.data, kb, options.test_share, options.seed, reading, options.examples)
    if record and dataset.fingerprint(record.data_version) != record.data_fingerprint:
        # Pillow 13 rounds otherwise than 12 when it resizes.
        then, now = record.versions.get("pillow"), version("pillow")
        hint = f"; if it is, and has images to resize, install Pillow {then}" if then and then != now else ""
        raise InputError(f"the data in {options.data} is not what this run began with{hint}")
    return dataset
