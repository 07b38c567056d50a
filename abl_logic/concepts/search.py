"""Finding the layer that encodes each concept, with single mapping networks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import torch

from abl_logic.concepts.data import ConceptData
from abl_logic.concepts.extraction import Extraction, all_right, aucs
from abl_logic.concepts.extractor import Extractor
from abl_logic.concepts.mapping import SingleMapping, summarise
from abl_logic.concepts.ontology import concept_graph, require_attributes
from abl_logic.concepts.training import Training, fit
from abl_logic.errors import InputError

if TYPE_CHECKING:
    from abl_logic.knowledge import KnowledgeBase


def exhaustive_search(
    data: ConceptData,
    concepts: Sequence[str] | None = None,
    *,
    hidden: Sequence[int] = (32,),
    flatten: bool = False,
    training: Training | None = None,
) -> Extraction:
    """Train a probe for every layer and concept; the best validation AUC wins.

    A probe is an MLP with `hidden` units. It reads each channel's maximum and mean, or with `flatten`
    every activation, which keeps positions.
    """
    concepts = [concepts] if isinstance(concepts, str) else data.concepts if concepts is None else concepts
    search = _Search(data, concepts, hidden, flatten, training or Training())
    for layer in reversed(list(data.activations)):
        search.try_layer(layer, concepts)
    return search.finish()


def heuristic_search(
    data: ConceptData,
    kb: "KnowledgeBase",
    target: str | None = None,
    *,
    patience: int = 2,
    hidden: Sequence[int] = (32,),
    flatten: bool = False,
    training: Training | None = None,
) -> Extraction:
    """Visit the concepts from `target` (by default the KB's result) down.

    A part is usually found no later than its whole. So each concept starts at its parents' best layer, walks
    towards the input, and stops after `patience` layers with no gain.
    """
    if patience < 1:
        raise InputError(f"patience must be at least 1, not {patience}")
    require_attributes(kb, data.concepts)
    parents = concept_graph(kb, target, data.concepts)
    search = _Search(data, data.concepts, hidden, flatten, training or Training())
    layers = list(data.activations)
    while len(search.layers) < len(parents):
        done = {name: layers.index(layer) for name, layer in search.layers.items()}
        starts = {
            name: max((done[parent] for parent in above), default=len(layers) - 1)
            for name, above in parents.items()
            if name not in done and done.keys() >= set(above)
        }
        _walk_back(search, layers, starts, patience)
    return search.finish()


def _walk_back(search: "_Search", layers: list[str], starts: Mapping[str, int], patience: int) -> None:
    """The concepts that reach a layer are trained on it together."""
    for depth in range(max(starts.values()), -1, -1):
        walking = [
            name
            for name, start in starts.items()
            if depth == start or (depth < start and layers.index(search.layers[name]) - depth <= patience)
        ]
        if walking:
            search.try_layer(layers[depth], walking)


class _Search:
    """The probes tried so far, and each concept's best."""

    def __init__(
        self,
        data: ConceptData,
        concepts: Sequence[str],
        hidden: Sequence[int],
        flatten: bool,
        training: Training,
    ) -> None:
        data.require_both_values(concepts)
        self.data, self.concepts, self.training = data, list(concepts), training
        self.hidden, self.flatten = hidden, flatten
        self.layers: dict[str, str] = {}
        self.validation_auc: dict[str, dict[str, float]] = {layer: {} for layer in data.activations}
        self._probes: dict[str, SingleMapping] = {}

    def try_layer(self, layer: str, concepts: Sequence[str]) -> None:
        labels, rows = self.data.labels(concepts), self.data.validation
        probes, logits = self._train(layer, concepts, labels, rows)
        for name, auc in aucs(concepts, logits, labels[rows]).items():
            if name not in self.layers or auc > self.validation_auc[self.layers[name]][name]:
                self.layers[name], self._probes[name] = layer, probes
            self.validation_auc[layer][name] = auc

    def finish(self) -> Extraction:
        """The only step that reads the test split."""
        activations, test = self.data.activations, self.data.test
        control_auc: dict[str, float] = {}
        for layer in dict.fromkeys(self.layers.values()):
            concepts = [name for name in self.concepts if self.layers[name] == layer]
            shuffled = self.data.shuffled_labels(concepts, self.training.seed)
            control_auc |= aucs(concepts, self._train(layer, concepts, shuffled, test)[1], shuffled[test])
        networks = [self._probes[name].select([name]) for name in self.concepts]
        extractor = Extractor(activations.tap, activations.fingerprint, networks, self.concepts)
        logits = self.training.predict(lambda rows: extractor.logits(activations.rows(rows)), test)
        labels = self.data.labels(self.concepts)[test]
        return Extraction(
            extractor,
            test_auc=aucs(self.concepts, logits, labels),
            control_auc={name: control_auc[name] for name in self.concepts},
            all_right=all_right(logits, labels),
            layers={name: self.layers[name] for name in self.concepts},
            validation_auc=self.validation_auc,
        )

    def _train(
        self, layer: str, concepts: Sequence[str], labels: torch.Tensor, scored: torch.Tensor
    ) -> tuple[SingleMapping, torch.Tensor]:
        """Probes for `concepts` on one layer, and their logits for the examples `scored`."""
        features = summarise(self.data.activations[layer], self.flatten)
        with self.training.seeded():
            probes = SingleMapping(concepts, layer, features.shape[1], self.hidden, self.flatten)
        probes.standardise.fit(features[self.data.sample()])
        probes.to(self.training.device)

        def logits(rows: torch.Tensor) -> torch.Tensor:
            return probes.heads(probes.standardise(features.index_select(0, rows).to(self.training.device)))

        fit(probes.heads, logits, self.data, labels, self.training, separate=True)
        return probes, self.training.predict(logits, scored)
