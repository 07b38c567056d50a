"""Every cell against the recorded outputs of fastabx 0.10."""

import json

import numpy as np
import polars as pl
import pytest

from abl_logic.abx import Dataset, Score, Task, constraints_all_different, pairwise_distances, pool_dataset

CONSTRAINTS = {
    None: None,
    "all_different(rec)": constraints_all_different("rec"),
    "rec_a != rec_x": [pl.col("rec_a") != pl.col("rec_x")],
    "age_a < age_b and age_x >= 3": [(pl.col("age_a") < pl.col("age_b")) & (pl.col("age_x") >= 3)],
    "age_a + age_b == age_x": [pl.col("age_a") + pl.col("age_b") == pl.col("age_x")],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["euclidean", "angular", "kl_symmetric", "identical", "euclidean_ties"])
@pytest.mark.parametrize("kind", ["pooled", "dtw"])
def test_cells_match_fastabx(outside, kind, name, dtype):
    golden = json.loads((outside / "cases" / "abx" / f"{kind}_{name}.json").read_text())
    dataset = Dataset.from_numpy([np.array(item, dtype) for item in golden["features"]], golden["labels"])
    for case in golden["cases"]:
        task = Task(dataset, on=case["on"], by=case["by"], across=case["across"])
        score = Score(task, golden["distance"], constraints=CONSTRAINTS[case["constraint"]])
        assert score.cells.columns == [*case["columns"][:-2], "score", "size"]
        assert len(score.cells) == len(case["cells"])
        found = {row[:-2]: row[-2:] for row in score.cells.rows()}
        for *key, error, size in case["cells"]:
            assert found[tuple(key)] == (pytest.approx(error, abs=1e-8), size)
        assert score.collapse(weighted=True) == pytest.approx(case["weighted"], abs=1e-8)
        for expected in case["by_levels"]:
            assert score.collapse(levels=expected["levels"]) == pytest.approx(expected["error"], abs=1e-8)
    if kind == "dtw":
        apart = ~np.eye(8, dtype=bool)  # The arccosine of a rounded 1 is noise, and X is never its own A.
        distances = pairwise_distances(dataset, golden["distance"])[:8, :8]
        np.testing.assert_allclose(distances[apart], np.array(golden["dtw_first8"])[apart], atol=1e-5)
    for pooling, expected in golden.get("pooling", {}).items():
        pooled = pool_dataset(dataset, pooling)
        np.testing.assert_allclose(pooled.frames, expected["vectors"], atol=1e-5)
        error = Score(Task(pooled, on="cat"), "euclidean").collapse(weighted=True)
        assert error == pytest.approx(expected["on_cat_weighted"], abs=1e-8)
