"""ABX discriminability: how often is X nearer to B, of another category, than to A, of its own?

Scripts for fastabx need only their imports changed. The differences:

- Scoring never changes a dataset, so one dataset serves every distance.
- A subsampler draws other items for the same seed, and numeric labels in an item file are numbers.
- `cells` has no columns of item indices, and a task cannot be indexed or built with `from_cells`.
- Everything runs on the CPU, on `NUMBA_NUM_THREADS` threads: there is no `device`, `dtype` or `progress`.
- There are no custom distances or alignments, no ZeroSpeech command, and only two loaders.
"""

from importlib.util import find_spec

import lazy_loader

from abl_logic.errors import SetupError

if find_spec("polars") is None:
    raise SetupError('ABX needs polars: pip install "abl_logic[abx]"')

# The names in __init__.pyi load on first use, so that ABX alone loads no reasoning engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
