"""A bridge metric: does the network merge two symbols, or tell them apart and only misname them?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from abl_logic.abx.dataset import Dataset
from abl_logic.abx.score import Score
from abl_logic.abx.task import Subsampler, Task
from abl_logic.checks import check_count
from abl_logic.data.evaluation import BaseMetric, predicted_labels
from abl_logic.data.fields import batch_of, log_probs_in
from abl_logic.data.rows import flattened, to_probs
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES

_LEAST_SAMPLE = 10  # Inputs of each symbol, however many symbols there are.


class ABXMetric(BaseMetric):
    """ABX ON the true symbol, by the Euclidean distance between the model's output probabilities.

    Renaming the outputs changes no distance, so a network that only misnames its symbols keeps a low error.
    Hidden layers would mislead: they often keep apart two symbols that the outputs have merged.

    It needs true labels for some inputs, and samples `max_inputs` a concept, at least 10 of each symbol. A
    row of `abx_symbols` has:

    concept, symbol, inputs: the true symbol as text, and how many inputs show it.
    accuracy, read_as: the share of them that the model names rightly, and its commonest reading.
    closest, abx_error: the symbol that is hardest to tell from it, and their error in both directions.
    verdict: "merged" if that is above `merged_above`; else "misnamed" at an accuracy under 0.5; else
        "learned".
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        prefix: str | None = None,
        *,
        merged_above: float = 0.25,
        max_inputs: int = 2000,
    ) -> None:
        super().__init__(prefix)
        if not 0 <= merged_above <= 0.5:
            raise InputError(
                f"merged_above must lie between 0 and 0.5, which is chance, not {merged_above!r}"
            )
        check_count("max_inputs", max_inputs, 1)
        self.kb, self.merged_above, self.max_inputs = kb, merged_above, max_inputs

    def process(self, data_examples: ListData) -> None:
        kb, batch = self.kb, batch_of(data_examples, self.kb)
        if batch.labels is None:
            return
        predicted, counts = predicted_labels(data_examples, kb, batch), kb.row_counts(batch.lengths)
        log_probs = log_probs_in(
            data_examples, kb, batch, {group: len(its) for group, its in kb.groups.items()}
        )
        self.results.append(
            {
                group: [
                    flattened(rows, counts[group])
                    for rows in (
                        batch.labels[group],
                        predicted[group],
                        to_probs(logs, group == ATTRIBUTES, float),
                    )
                ]
                for group, logs in (log_probs or {}).items()
                if counts[group].any()
            }
        )

    def compute_metrics(self) -> dict[str, Any]:
        """`abx_symbols` has a row for each true symbol; `abx_error` is the mean over their pairs."""
        symbols, errors = [], []
        for group in self.kb.groups:
            chunks = [chunk[group] for chunk in self.results if group in chunk]
            if not chunks:
                continue
            true, predicted, probs = map(np.concatenate, zip(*chunks, strict=True))
            concepts = [(group, true, predicted, probs)]
            if group == ATTRIBUTES:
                concepts = list(zip(self.kb.attributes, true.T, predicted.T, probs.T, strict=True))
            for concept, true, predicted, probs in concepts:
                pairs = self._pair_errors(true, probs)
                symbols += self._describe(
                    concept, self.kb.concepts.get(group, (0, 1)), true, predicted, pairs
                )
                errors += pairs["score"].to_list()
        return {"abx_error": float(np.mean(errors)), "abx_symbols": symbols} if errors else {}

    def _pair_errors(self, true: np.ndarray, probs: np.ndarray) -> pl.DataFrame:
        """For each pair of the symbols that occur twice or more, the mean error of its two directions."""
        frequent = np.flatnonzero(np.bincount(true[true >= 0]) > 1)
        if len(frequent) < 2:
            return pl.DataFrame(schema={"symbol": pl.Int64, "symbol_b": pl.Int64, "score": pl.Float64})
        kept = np.isin(true, frequent)
        subsampler = Subsampler(max(_LEAST_SAMPLE, self.max_inputs // len(frequent)))
        task = Task(
            Dataset.from_numpy(probs[kept], {"symbol": true[kept]}), on="symbol", subsampler=subsampler
        )
        a, b = pl.col("symbol"), pl.col("symbol_b")
        both_ways = (
            pl.col("score").mean().over(pl.min_horizontal(a, b), pl.max_horizontal(a, b).alias("other"))
        )
        return Score(task, "euclidean").cells.select(a, b, both_ways)

    def _describe(
        self,
        concept: str,
        values: Sequence[Any],
        true: np.ndarray,
        predicted: np.ndarray,
        pairs: pl.DataFrame,
    ) -> list[dict[str, Any]]:
        closest = pairs.sort("score", descending=True, maintain_order=True).unique("symbol", keep="first")
        rows = []
        for symbol, other, error in closest.sort("symbol").rows():
            readings = predicted[true == symbol]
            accuracy = float(np.mean(readings == symbol))
            verdict = "merged" if error > self.merged_above else "misnamed" if accuracy < 0.5 else "learned"
            rows.append(
                {
                    "concept": concept,
                    "symbol": str(values[symbol]),
                    "verdict": verdict,
                    "accuracy": accuracy,
                    "read_as": str(values[int(np.bincount(readings).argmax())]),
                    "abx_error": error,
                    "closest": str(values[other]),
                    "inputs": len(readings),
                }
            )
        return rows
