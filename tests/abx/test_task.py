import numpy as np
import polars as pl
import pytest

from abl_logic import BudgetError, InputError
from abl_logic.abx import Dataset, Score, Subsampler, Task


@pytest.fixture
def grid():
    """3 categories by 5 speakers by 6 items."""
    category, speaker, _ = np.indices((3, 5, 6)).reshape(3, -1)
    return Dataset.from_numpy(np.random.default_rng(0).random(90), {"cat": category, "spk": speaker})


def test_subsampler_caps_items_and_x_values(grid):
    def cells(subsampler):
        return Score(Task(grid, on="cat", across="spk", subsampler=subsampler), "euclidean").cells

    capped = cells(Subsampler(4, 2))
    assert capped["size"].to_list() == [4**3] * (3 * 2 * 5 * 2)
    assert set(capped.group_by("cat", "cat_b", "spk").agg(pl.col("spk_x").n_unique())["spk_x"]) == {2}
    assert capped.equals(cells(Subsampler(4, 2)))
    assert not capped.equals(cells(Subsampler(4, 2, seed=1)))
    assert cells(Subsampler(6, 4)).equals(cells(None))
    assert cells(Subsampler(None, 2)).join(cells(None), on=capped.columns).height == len(capped)


def test_subsampled_scores_are_those_of_the_items_kept(grid):
    task = Task(grid, on="cat", by="spk", subsampler=Subsampler(3, None))
    kept = Dataset.from_numpy(grid.frames[task.order], grid.labels[task.order])
    cells = Score(task, "euclidean").cells
    assert set(cells["size"]) == {3 * 2 * 3}
    assert cells.equals(Score(Task(kept, on="cat", by="spk"), "euclidean").cells)


@pytest.mark.parametrize("arguments", [(1, None), (2.5, None), (None, 0), (None, None, -1)])
def test_bad_subsamplers_are_refused(arguments):
    with pytest.raises(InputError, match="whole number"):
        Subsampler(*arguments)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["1", "0"]), pl.Float32, pl.Int8])
@pytest.mark.parametrize("name", ["cat", "#phone", "index", "pos_x"])
def test_labels_may_have_any_name_and_type(name, dtype):
    labels = pl.DataFrame([pl.Series(name, ["0", "0", "1"]).cast(dtype), pl.Series("ctx", [True] * 3)])
    task = Task(Dataset.from_numpy([0, 2, 4], labels), on=name, by="ctx")
    assert Score(task, "euclidean").collapse(levels="ctx") == 0.25


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"on": "phone"}, "no label 'phone'"),
        ({"on": "cat", "by": ["cat"]}, "more than once"),
        ({"on": "size"}, "rename"),
        ({"on": "cat", "by": ["gap"]}, "item 1 has no value for 'gap'"),
        ({"on": "nan"}, "item 2 has no value"),
        ({"on": "id"}, "no triplet fits ON id"),
        ({"on": "cat", "across": ["id"]}, "no triplet fits ON cat ACROSS id"),
    ],
)
def test_bad_conditions_are_named(conditions, message):
    labels = {
        "cat": "aab",
        "size": [1, 1, 2],
        "gap": [1, None, 1],
        "nan": [1.0, 1.0, np.nan],
        "id": [1, 2, 3],
    }
    dataset = Dataset.from_numpy([0, 2, 4], {name: list(values) for name, values in labels.items()})
    with pytest.raises(InputError, match=message):
        Task(dataset, **conditions)


def test_too_many_cells_are_refused_at_once():
    with pytest.raises(BudgetError, match="399,980,000 cells"):
        Task(Dataset.from_numpy(np.zeros(40_000), {"pair": np.arange(40_000) // 2}), on="pair")
