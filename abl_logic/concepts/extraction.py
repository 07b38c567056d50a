"""What a search returns: the extractor, its scores, and where the concepts were found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.stats import rankdata

from abl_logic.concepts.extractor import Extractor
from abl_logic.errors import InputError, SetupError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Extraction:
    """Scores are on the test split, but for `validation_auc`. One that the labels leave undefined is NaN.

    test_auc, mean_auc: the area under the ROC curve by concept, and its mean.
    control_auc: the same, trained and scored on shuffled labels: how far from 0.5 chance alone goes.
    all_right: the share of examples with every concept right.
    layers, validation_auc: the chosen layers, and every score that was compared.
    extractor: the trained mapping networks.
    """

    extractor: Extractor
    test_auc: dict[str, float]
    control_auc: dict[str, float]  # of the same mapping network, trained and scored on shuffled labels
    all_right: float  # the share of examples with every labelled concept right
    layers: dict[str, str] = field(default_factory=dict)  # each concept's best layer
    validation_auc: dict[str, dict[str, float]] = field(default_factory=dict)  # by layer, then concept

    @property
    def mean_auc(self) -> float:
        defined = [auc for auc in self.test_auc.values() if not np.isnan(auc)]
        return float(np.mean(defined)) if defined else np.nan

    @property
    def probes(self) -> int:
        """How many single mapping networks the search compared."""
        return sum(map(len, self.validation_auc.values()))

    def __str__(self) -> str:
        width = max(map(len, ["concept", *self.test_auc]))
        lines = [f"{'concept':{width}}  test AUC  control" + ("  layer" if self.layers else "")]
        for name, auc in self.test_auc.items():
            control = f"{self.control_auc[name]:.3f}" if name in self.control_auc else "-"
            lines.append(f"{name:{width}}  {auc:8.3f}  {control:>7}  {self.layers.get(name, '')}".rstrip())
        return "\n".join(
            [*lines, f"mean AUC {self.mean_auc:.3f}; every concept right in {self.all_right:.1%}"]
        )

    def heat_map(self) -> "Figure":
        """Validation AUC by layer and concept, the chosen cells in bold. Cells never tried are blank."""
        if not self.validation_auc:
            raise InputError("only an exhaustive or a heuristic search scores layers one by one")
        layers, concepts = list(self.validation_auc), list(self.test_auc)
        table = np.array(
            [[row.get(name, np.nan) for name in concepts] for row in self.validation_auc.values()]
        )
        figure = new_figure(3 + 0.6 * len(concepts), 1.8 + 0.35 * len(layers))
        axes = figure.subplots()
        figure.colorbar(axes.imshow(table, vmin=0.5, vmax=1, aspect="auto"), label="validation AUC")
        axes.set_xticks(range(len(concepts)), concepts, rotation=40, ha="right", parse_math=False)
        axes.set_yticks(range(len(layers)), layers, parse_math=False)
        axes.set_ylabel("layer")
        for row, column in np.argwhere(~np.isnan(table)):
            weight = "bold" if self.layers[concepts[column]] == layers[row] else "normal"
            colour = "black" if table[row, column] > 0.8 else "white"
            axes.text(
                column, row, f"{table[row, column]:.2f}", ha="center", va="center", c=colour, weight=weight
            )
        return figure


def new_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise SetupError('figures need matplotlib: pip install "abl_logic[plot]"') from None
    return Figure(figsize=(width, height), layout="constrained")


def aucs(concepts: Sequence[str], logits: torch.Tensor, labels: torch.Tensor) -> dict[str, float]:
    """Each concept's area under the ROC curve, over all its labelled examples at once."""
    areas = {}
    for name, scores, truth in zip(concepts, logits.T.numpy(), labels.T.numpy(), strict=True):
        known = ~np.isnan(truth)
        ranks, positive = rankdata(scores[known].astype(float)), truth[known] == 1
        positives, negatives = int(positive.sum()), int((~positive).sum())
        wins = float(ranks[positive].sum()) - positives * (positives + 1) / 2
        areas[name] = wins / (positives * negatives) if positives and negatives else np.nan
    return areas


def all_right(logits: torch.Tensor, labels: torch.Tensor) -> float:
    unknown = labels.isnan()
    return float((((logits > 0) == labels) | unknown).all(1)[~unknown.all(1)].float().mean())
