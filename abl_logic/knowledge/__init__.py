"""Knowledge bases: what they declare, and what they can be asked."""

import lazy_loader

# Solver processes import parts of this package, and should not have to load Numba for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
