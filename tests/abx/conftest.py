import numpy as np
import polars as pl
import pytest


@pytest.fixture
def labels():
    random = np.random.default_rng(0)
    counts = {"cat": 3, "ctx": 2, "spk": 3, "rec": 4, "age": 6}
    table = pl.DataFrame({name: random.integers(count, size=38) for name, count in counts.items()})
    names = pl.when(pl.int_range(38) == 5).then(pl.lit("solo")).otherwise(pl.format("c{}", "cat"))
    return table.with_columns(cat=names)
