"""Abductive learning: networks learn symbols that nobody labelled, from a knowledge base."""

import lazy_loader

# The names in __init__.pyi load on first use, so importing the package loads neither torch nor Prolog.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
