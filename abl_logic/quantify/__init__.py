"""Quantification: estimate how common each class is in a bag, or each symbol behind a set of results."""

import lazy_loader

# Only QuaNet needs torch, and only the estimate from results needs a solver.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
