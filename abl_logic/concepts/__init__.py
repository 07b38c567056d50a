"""Concept extraction: find where a network encodes a knowledge base's concepts, read them, and explain."""

import lazy_loader

# A search on labels alone loads no solver, and an explanation no training code.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
