"""ABX discriminability: how often is X nearer to B, of another category, than to A, of its own?"""

from importlib.util import find_spec

import lazy_loader

from abl_logic.errors import SetupError

if find_spec("polars") is None:
    raise SetupError('ABX needs polars: pip install "abl_logic[abx]"')

# The names in __init__.pyi load on first use, so that ABX alone loads no reasoning engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
