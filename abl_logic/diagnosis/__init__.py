"""Looking into a knowledge base: its mistakes, its reasoning shortcuts, and why an example turns out so."""

import lazy_loader

# Child processes import single modules of this package, and should load no more than those.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
