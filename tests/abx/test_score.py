import numpy as np
import polars as pl
import pytest
import torch

from abl_logic import InputError
from abl_logic.abx import Dataset, Score, Task, constraints, sweep
from abl_logic.abx.constraints import constraints_all_different
from tests.abx import oracle

c = pl.col
CONSTRAINTS = {
    "none": (None, None),
    "all different": (constraints_all_different("rec"), lambda *abx: len({item["rec"] for item in abx}) == 3),
    "with x": (
        [(c("rec_a") != c("rec_x")) & (c("age_b") <= c("age_x")), c("age_x") > 0],
        lambda a, b, x: a["rec"] != x["rec"] and b["age"] <= x["age"] and x["age"] > 0,
    ),
    "all three": (
        [pl.all_horizontal(c("age_a") + c("age_b") > c("age_x"), c("rec_a") >= c("rec_b"), c("rec_b") > 0)],
        lambda a, b, x: a["age"] + b["age"] > x["age"] and a["rec"] >= b["rec"] > 0,
    ),
    "or": (
        [(c("rec_a") == c("rec_x")) | ~((c("age_b") > 1) & c("spk_a").is_in([0, 1]))],
        lambda a, b, x: a["rec"] == x["rec"] or not (b["age"] > 1 and a["spk"] < 2),
    ),
}
CONDITIONS = [([], []), (["ctx", "spk"], []), (["ctx"], ["spk"]), ([], ["ctx", "spk"])]


def tied_sequences(count):
    random = np.random.default_rng(1)
    items = [random.integers(4, size=(random.integers(1, 4), 1)).tolist() for _ in range(count)]
    return items, [[oracle.item_distance("euclidean", x, y) for y in items] for x in items]


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize(("by", "across"), CONDITIONS)
def test_cells_and_means_match_brute_force(labels, by, across, constraint, monkeypatch):
    items, distances = tied_sequences(len(labels))
    expressions, allowed = CONSTRAINTS[constraint]
    expected = oracle.scores(oracle.triplets(labels.to_dicts(), distances, "cat", by, across, allowed))
    task = Task(Dataset.from_numpy(items, labels), on="cat", by=by, across=across)
    score = Score(task, "euclidean", constraints=expressions)
    assert len(task) == len(score.cells) == len(expected)
    assert {row[:-2]: row[-2:] for row in score.cells.rows()} == expected
    errors, sizes = zip(*(cell for cell in expected.values() if cell[1]), strict=True)
    assert score.collapse(weighted=True) == pytest.approx(np.average(errors, weights=sizes))
    names = by + across
    for levels in [[], [[n] for n in names], [[n] for n in names[::-1]], [names], [names[:1]]]:
        error, details = oracle.collapse(expected, names, levels), score.details(levels=levels)
        assert score.collapse(levels=levels) == pytest.approx(error)
        assert (details["score"].mean(), details["size"].sum()) == (pytest.approx(error), sum(sizes))

    # The same when the work is cut as that of a large task is, and no constraint fits in a table.
    monkeypatch.setattr(sweep, "_CHUNK_DISTANCES", 150)
    monkeypatch.setattr(sweep, "_CHUNK_MASKS", 100)
    monkeypatch.setattr(constraints, "_MOST_TABLE_ENTRIES", 0)
    assert Score(task, "euclidean", constraints=expressions).cells.equals(score.cells)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("across", [[], ["spk"]])
def test_influence_of_items_matches_brute_force(labels, across, constraint):
    items, distances = tied_sequences(len(labels))
    expressions, allowed = CONSTRAINTS[constraint]
    cells = oracle.triplets(labels.to_dicts(), distances, "cat", [], across, allowed)
    task = Task(Dataset.from_numpy(items, labels), on="cat", across=across)
    weights, expected = np.random.default_rng(0).random(task.panel_slots[-1]), np.zeros(len(labels))
    for key, slot in zip(task.cells.rows(), task.cell_groups[0], strict=True):
        for *members, error in cells[key]:
            expected[members] += weights[slot] * (error - 0.3)
    tally = sweep.sweep(task, "euclidean", constraints.Filter(expressions, labels[task.order]), weights, 0.3)
    np.testing.assert_allclose(tally.influence, expected[task.order], atol=1e-9)


def test_scoring_leaves_the_dataset_as_it_was():
    features = np.array([[1.0, 0], [10, 0], [1, 1]])
    task = Task(Dataset.from_numpy(features, {"cat": ["a", "a", "b"]}), on="cat")
    assert Score(task, "angular").collapse() == 0
    assert Score(task, "euclidean").collapse() == 0.5
    assert features.tolist() == [[1, 0], [10, 0], [1, 1]]


@pytest.mark.parametrize(
    "always", [None, [], [c("cat_a") != c("cat_b")], [c("cat_x") == "a"], [pl.lit(True)], c("cat_b") == "b"]
)
def test_x_is_never_a(always):
    task = Task(Dataset.from_numpy([0, 2, 4], {"cat": ["a", "a", "b"]}), on="cat")
    assert Score(task, "euclidean", constraints=always).cells.rows() == [("a", "b", 0.25, 2)]


def test_accents_with_all_speakers_different():
    rows = [(text, accent, f"{accent}{i}") for text in "st" for accent in ("us", "uk") for i in (1, 1, 2)]
    labels = pl.DataFrame(rows, ["sentence", "accent", "speaker"], orient="row")
    # Each speaker has a direction of their own, so only the shortcut of the same speaker beats chance.
    embeddings = torch.stack([torch.eye(4)[code - 1] for code in labels["speaker"].rank("dense")])
    task = Task(Dataset.from_numpy(embeddings, labels), on="accent", by=["sentence"])
    spelt_out = [c("speaker_a").ne(c("speaker_x")) & c("speaker_a").ne(c("speaker_b"))]
    assert Score(task, "angular").collapse(levels=["sentence"]) == pytest.approx(1 / 3)
    for different in (spelt_out, constraints_all_different("speaker")):
        assert Score(task, "angular", constraints=different).collapse(levels=["sentence"]) == 0.5


def test_a_constraint_on_a_missing_value_is_false():
    dataset = Dataset.from_numpy([0, 2, 4], {"cat": ["a", "a", "b"], "age": [None, 1, 1]})
    score = Score(Task(dataset, on="cat"), "euclidean", constraints=[c("age_x") > 0])
    assert score.cells.rows() == [("a", "b", 0.5, 1)]


@pytest.fixture
def task(labels):
    return Task(Dataset.from_numpy(np.arange(len(labels)), labels), on="cat", by="ctx")


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (c("age") > 1, "'age', which is not a label followed by"),
        (c("height_a") > 1, "'height_a'"),
        (c("age_a") & c("age_b"), "gives Int64"),
        (c("age_a") > c("age_a").mean(), "beyond one triplet"),
        (c("cat_a").cast(int) > 1, "fails"),
        (pl.all() > 1, "one by one"),
        ("age_a > 1", "polars expression"),
        (c("age_a") > 99, "no triplet"),
        (pl.lit(False), "no triplet"),
    ],
)
def test_bad_constraints_are_named(task, constraint, message):
    with pytest.raises(InputError, match=message):
        Score(task, "euclidean", constraints=[constraint]).collapse(weighted=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say how to average over ctx"),
        ({"levels": ["ctx"], "weighted": True}, "not both"),
        ({"levels": ["cat"]}, "cannot average over 'cat'"),
        ({"levels": ["ctx", "ctx"]}, "cannot average over 'ctx'"),
    ],
)
def test_bad_levels_are_named(task, options, message):
    with pytest.raises(InputError, match=message):
        Score(task, "euclidean").collapse(**options)


def test_csv_keeps_labels_as_text(tmp_path):
    score = Score(Task(Dataset.from_numpy([0, 2, 4], {"cat": ["=1+1", "=1+1", "b"]}), on="cat"), "euclidean")
    score.write_csv(tmp_path / "cells.csv")
    assert (tmp_path / "cells.csv").read_text() == "cat,cat_b,score,size\n'=1+1,b,0.25,2\n"
    with pytest.raises(InputError, match="cannot write"):
        score.write_csv(tmp_path / "missing" / "cells.csv")
