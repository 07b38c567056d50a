"""ABX beside fastabx, which has the same interface."""

import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import Peer, comparison, once, race, sized

FASTABX = Peer("fastabx", "fastabx==0.10.0", python=(3, 12))


class Task(NamedTuple):
    items: int
    categories: int = 10
    contexts: int = 1  # Above 1, the task is BY context.
    speakers: int = 20
    dim: int = 64
    frames: int = 1  # The mean length of an item.
    distance: str = "angular"
    speaker_is: str = ""  # "by" or "across"
    constraint: str = ""
    subsample: bool = False


QUICK = {
    "ON, tiny": Task(40, 4),
    "ON": Task(2000),
    "BY 50 contexts, all speakers different": Task(5000, 5, 50, constraint="different"),
    "BY 20 contexts, a constraint on all three": Task(2000, 5, 20, constraint="sum"),
    "BY 250 contexts, Euclidean": Task(5000, 5, 250, distance="euclidean"),
    "DTW, BY 10 contexts, dimension 39": Task(4000, contexts=10, dim=39, frames=10),
    "DTW, symmetric KL": Task(1000, contexts=4, frames=10, distance="kl_symmetric"),
    "DTW, identical": Task(1000, contexts=4, dim=1, frames=10, distance="identical"),
    "ACROSS speaker": Task(3000, 7, 3, 4, speaker_is="across"),
}
LARGER = {
    "DTW, ON, dimension 768": Task(1000, dim=768, frames=10),
    "DTW, small cells, dimension 768": Task(10_000, 5, 50, dim=768, frames=10, speaker_is="by"),
    "DTW, ACROSS, subsampled": Task(3000, 10, 5, 10, 39, 10, speaker_is="across", subsample=True),
}


def dataset(abx, task):
    """Noisy copies of a centre for each category. Sequences go through an item file, as speech does."""
    random, spread = np.random.default_rng(0), task.frames // 2
    counts = {"category": task.categories, "context": task.contexts, "speaker": task.speakers}
    labels = pl.DataFrame({name: random.integers(count, size=task.items) for name, count in counts.items()})
    lengths = random.integers(task.frames - spread, task.frames + spread + 1, task.items)
    centres = random.standard_normal((task.categories, task.dim), np.float32) / task.dim**0.25
    frames = random.standard_normal((lengths.sum(), task.dim), np.float32)
    frames += centres[np.repeat(labels["category"].to_numpy(), lengths)]
    if task.distance == "kl_symmetric":
        frames = np.exp(frames) / np.exp(frames).sum(axis=1, keepdims=True)
    if task.distance == "identical":
        frames = frames.round().astype(np.int64)
    if task.frames == 1:
        return lambda: abx.Dataset.from_numpy(frames.copy(), labels)

    import torch

    torch.save(torch.from_numpy(frames), "all.pt")
    times = {"#file": pl.lit("all"), "onset": lengths.cumsum() - lengths, "offset": lengths.cumsum()}
    labels.with_columns(**times).write_csv("all.item", separator=" ")
    return lambda: abx.Dataset.from_item(Path("all.item"), Path.cwd(), 1)


def score(library, task):
    abx = import_module(library)
    load = dataset(abx, task)
    by = ["context"] * (task.contexts > 1) + ["speaker"] * (task.speaker_is == "by")
    across = ["speaker"] * (task.speaker_is == "across")
    constraints = {
        "different": abx.constraints.constraints_all_different("speaker"),
        "sum": [pl.col("speaker_a") + pl.col("speaker_b") > pl.col("speaker_x")],
    }.get(task.constraint)

    def error():
        subsampler = abx.Subsampler(10, 5) if task.subsample else None
        cells = abx.Task(load(), on="category", by=by, across=across, subsampler=subsampler)
        return abx.Score(cells, task.distance, constraints=constraints).collapse(levels=by + across)

    return error


def process(library, cache):
    script = f"""import os; os.environ["NUMBA_CACHE_DIR"] = {cache!r}
from {library} import Dataset, Score, Task
task = Task(Dataset.from_numpy([[0.], [3.], [4.]], dict(c=[0, 0, 1])), on="c")
print(Score(task, "euclidean").collapse())"""
    return lambda: float(subprocess.check_output([sys.executable, "-c", script]))


def sides(workload):
    return partial(workload, "abl_logic.abx"), {FASTABX: partial(workload, "fastabx")}


@comparison
def tasks():
    """From features to the collapsed score."""
    for what, task in sized(QUICK, QUICK | LARGER).items():
        tolerance = 0.02 if task.subsample else 1e-4  # Each side draws its own subsample.
        yield from race(what, f"{task.items:,} items", *sides(score), task, atol=tolerance)


@comparison
def startup():
    """A whole process, the first time after an install and later."""
    for what in "the first process", "the second":
        yield from race(what, "3 items", *sides(process), "numba", timer=once)
