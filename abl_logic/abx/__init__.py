"""ABX discriminability: how often is X nearer to B, of another category, than to A, of its own?"""

from importlib.util import find_spec

from abl_logic.errors import SetupError

if find_spec("polars") is None:
    raise SetupError('ABX needs polars: pip install "abl_logic[abx]"')

from .constraints import Constraints, constraints_all_different
from .dataset import Dataset, pool_dataset
from .distances import pairwise_distances
from .score import Score
from .task import Subsampler, Task

__all__ = [
    "Constraints",
    "Dataset",
    "Score",
    "Subsampler",
    "Task",
    "constraints_all_different",
    "pairwise_distances",
    "pool_dataset",
]
