"""One mapping network for all concepts and layers, trained on labels, on logic, or on both."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from abl_logic.bridge import make_bridge
from abl_logic.concepts.activations import Activations
from abl_logic.concepts.data import ConceptData, with_labels
from abl_logic.concepts.extraction import Extraction, all_right, aucs
from abl_logic.concepts.extractor import Extractor
from abl_logic.concepts.mapping import SimultaneousMapping
from abl_logic.concepts.ontology import require_attributes
from abl_logic.concepts.training import Training, fit
from abl_logic.data import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning import MultiLabelABLModel, MultiLabelBasicNN
from abl_logic.reasoning import SemanticLoss

_RAMP_STEPS = 200


def simultaneous_extraction(
    data: ConceptData,
    kb: KnowledgeBase | None = None,
    *,
    results: Any = None,
    semantic_weight: float = 0.1,
    decoder: int = 32,
    shared: Sequence[int] = (64,),
    hidden: Sequence[int] = (16,),
    control: bool = True,
    training: Training | None = None,
) -> Extraction:
    """Train one network to read every labelled concept from all the layers.

    With `kb`, the training examples that have no labels add `semantic_weight` times their semantic loss;
    `results`, one for each example, makes that loss ask for the result too. `decoder` is the channels kept
    of each layer; `shared` and `hidden` are the units of the common MLP and of each concept's head.
    """
    training = training or Training()
    data.require_both_values(data.concepts, ["train"])
    if kb is None and results is not None:
        raise InputError("results say nothing of the concepts without a knowledge base: pass kb too")

    def train(labels: torch.Tensor, kb: KnowledgeBase | None) -> _Reader:
        reader = _Reader(data, data.concepts, decoder, shared, hidden, training)
        logic = None if kb is None else _semantic_term(reader, data, kb, results, semantic_weight, training)
        fit(reader, reader, data, labels, training, separate=False, extra_loss=logic)
        return reader

    reader, control_auc = train(data.labels(data.concepts), kb), {}
    if control:
        shuffled = data.shuffled_labels(data.concepts, training.seed)
        control_auc = aucs(
            data.concepts, training.predict(train(shuffled, None), data.test), shuffled[data.test]
        )
    return _report(reader, data, control_auc, training)


def abduced_extraction(
    data: ConceptData,
    kb: KnowledgeBase,
    results: Any,
    *,
    method: str = "posterior",
    decoder: int = 32,
    shared: Sequence[int] = (64,),
    hidden: Sequence[int] = (16,),
    training: Training | None = None,
) -> Extraction:
    """Train the same network with no concept labels: a bridge abduces them from `results`.

    `results` has one entry an example, as a rule the network's own output. Labels in `data` serve only to
    score the test split. Concepts that the results cannot tell apart may come out merged or swapped.
    """
    training = training or Training()
    require_attributes(kb, data.concepts)
    reader = _Reader(data, kb.attributes, decoder, shared, hidden, training)
    network = MultiLabelBasicNN(
        reader,
        nn.BCEWithLogitsLoss(),
        training.optimizer(reader),
        device=training.device,
        batch_size=training.batch_size,
    )
    examples = ListData(X=data.train[:, None], Y=_per_example(results, data)[data.train.numpy()].tolist())
    segment = min(training.batch_size, len(data.train))
    with training.seeded():
        make_bridge(method, MultiLabelABLModel(network), kb).train(
            examples,
            loops=training.steps * segment / len(data.train),
            segment_size=segment,
            eval_interval=None,
            shuffle=True,
            seed=training.seed,
        )
    return _report(reader, data, {}, training)


class _Reader(nn.Module):
    """A simultaneous mapping network whose inputs are the numbers of cached examples."""

    def __init__(
        self,
        data: ConceptData,
        concepts: Sequence[str],
        decoder: int,
        shared: Sequence[int],
        hidden: Sequence[int],
        training: Training,
    ) -> None:
        super().__init__()
        self.activations: Activations = data.activations
        self.device = training.device
        channels = {layer: values.shape[-1] for layer, values in data.activations.items()}
        with training.seeded():
            self.mapping = SimultaneousMapping(concepts, channels, decoder, shared, hidden)
        for standardise, sample in zip(
            self.mapping.standardisers, data.activations.rows(data.sample()).values(), strict=True
        ):
            standardise.fit(sample)
        self.to(self.device)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        cached = self.activations.rows(rows.cpu())
        return self.mapping({layer: values.to(self.device) for layer, values in cached.items()})


def _semantic_term(
    reader: _Reader, data: ConceptData, kb: KnowledgeBase, results: Any, weight: float, training: Training
) -> Callable[[int], torch.Tensor]:
    require_attributes(kb, data.concepts)
    unlabelled = data.train[~torch.isin(data.train, with_labels(data.labels(data.concepts), data.train))]
    if not len(unlabelled):
        raise InputError("the semantic loss is for training examples without labels, and there are none")
    observed = None if results is None else _per_example(results, data)
    columns = [kb.attributes.index(name) for name in data.concepts]
    semantic_loss, batches = SemanticLoss(kb), training.batches(unlabelled)

    def term(step: int) -> torch.Tensor:
        rows = next(batches)
        # An attribute that the network does not read stays at one half, which sums it out.
        logits = torch.zeros(len(rows), 1, len(kb.attributes), dtype=torch.float64)
        logits[:, 0, columns] = reader(rows).cpu().double()
        asked = None if observed is None else observed[rows.numpy()].tolist()
        # At full weight from the start, logic would make the first random guesses consistent and keep them.
        ramp = min(1, step / _RAMP_STEPS)
        return ramp * weight * semantic_loss(nn.functional.logsigmoid(logits), asked, log=True).float()

    return term


def _per_example(results: Any, data: ConceptData) -> np.ndarray:
    if len(results) != data.activations.examples:
        raise InputError(f"there are {len(results)} results for {data.activations.examples} examples")
    return np.fromiter(results.tolist() if hasattr(results, "tolist") else results, object)


def _report(
    reader: _Reader, data: ConceptData, control_auc: dict[str, float], training: Training
) -> Extraction:
    concepts = reader.mapping.concepts
    logits, labels = training.predict(reader, data.test), data.labels(concepts)[data.test]
    extractor = Extractor(data.activations.tap, data.activations.fingerprint, [reader.mapping], concepts)
    return Extraction(extractor, aucs(concepts, logits, labels), control_auc, all_right(logits, labels))
