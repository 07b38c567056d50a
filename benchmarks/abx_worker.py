"""One ABX workload on one library, in a process of its own. It runs in fastabx's environment too."""

import importlib
import json
import resource
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Workload:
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


WORKLOADS = {
    "2,000 items ON": Workload(2000),
    "5,000 BY 50 contexts, all speakers different": Workload(5000, 5, 50, constraint="different"),
    "4,000 with DTW, BY 10 contexts, dimension 39": Workload(4000, contexts=10, dim=39, frames=10),
    "1,000 with DTW, ON, dimension 768": Workload(1000, dim=768, frames=10),
    "10,000 with DTW, small cells, dimension 768": Workload(
        10_000, 5, 50, dim=768, frames=10, speaker_is="by"
    ),
    "3,000 with DTW, ACROSS, subsampled, dimension 39": Workload(
        3000, contexts=5, speakers=10, dim=39, frames=10, speaker_is="across", subsample=True
    ),
    "1,000 with DTW, symmetric KL": Workload(1000, contexts=4, frames=10, distance="kl_symmetric"),
    "1,000 with DTW, identical": Workload(1000, contexts=4, dim=1, frames=10, distance="identical"),
    "5,000 BY 250 contexts, Euclidean": Workload(5000, 5, 250, distance="euclidean"),
    "2,000 BY 20 contexts, a constraint on all three": Workload(2000, 5, 20, constraint="sum"),
    "40 items ON": Workload(40, 4),
    "10,000 items ON": Workload(10_000),
}


def make_dataset(abx, workload, folder):
    """Noisy copies of a centre for each category. Sequences go through an item file, as speech does."""
    random, n = np.random.default_rng(0), workload.items
    counts = {"category": workload.categories, "context": workload.contexts, "speaker": workload.speakers}
    labels = pl.DataFrame({name: random.integers(count, size=n) for name, count in counts.items()})
    spread = workload.frames // 2
    lengths = random.integers(workload.frames - spread, workload.frames + spread + 1, n)
    centres = random.standard_normal((workload.categories, workload.dim), np.float32) / workload.dim**0.25
    frames = random.standard_normal((lengths.sum(), workload.dim), np.float32)
    frames += centres[np.repeat(labels["category"].to_numpy(), lengths)]
    if workload.distance == "kl_symmetric":
        frames = np.exp(frames) / np.exp(frames).sum(axis=1, keepdims=True)
    if workload.distance == "identical":
        frames = frames.round().astype(np.int64)
    if workload.frames == 1:
        return lambda: abx.Dataset.from_numpy(frames.copy(), labels)

    import torch

    torch.save(torch.from_numpy(frames), folder / "all.pt")
    stops = lengths.cumsum()
    times = {"#file": pl.lit("all"), "onset": stops - lengths, "offset": stops}
    labels.with_columns(**times).write_csv(folder / "all.item", separator=" ")
    return lambda: abx.Dataset.from_item(folder / "all.item", folder, 1)


def score(abx, dataset, workload):
    by = ["context"] * (workload.contexts > 1) + ["speaker"] * (workload.speaker_is == "by")
    across = ["speaker"] * (workload.speaker_is == "across")
    constraints = {
        "different": abx.constraints.constraints_all_different("speaker"),
        "sum": [pl.col("speaker_a") + pl.col("speaker_b") > pl.col("speaker_x")],
    }.get(workload.constraint)
    subsampler = abx.Subsampler(10, 5) if workload.subsample else None
    task = abx.Task(dataset, on="category", by=by, across=across, subsampler=subsampler)
    return abx.Score(task, workload.distance, constraints=constraints).collapse(levels=by + across)


def measure(abx, workload, within):
    """The best time from features to one number, of the runs that start `within` so many seconds."""
    with tempfile.TemporaryDirectory() as folder:
        load, times = make_dataset(abx, workload, Path(folder)), []
        while sum(times) <= within:
            start = time.perf_counter()
            error = score(abx, load(), workload)
            times.append(time.perf_counter() - start)
    return {"seconds": min(times), "error": error}


def main(library, *names):
    abx = importlib.import_module(library)
    for name in names:
        workload = WORKLOADS[name]
        measure(abx, replace(workload, items=40, categories=2, contexts=2, speakers=3), 0)  # To warm up.
        result = measure(abx, workload, 0.7)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({**result, "peak_bytes": peak}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
