"""The training loop that joins a model to a reasoner."""

from .base_bridge import BaseBridge
from .logs import ABLLogger, print_log
from .methods import METHODS, A3BLBridge, VerificationBridge, make_bridge
from .simple_bridge import SimpleBridge
from .tally import Progress

__all__ = [
    "METHODS",
    "A3BLBridge",
    "ABLLogger",
    "BaseBridge",
    "Progress",
    "SimpleBridge",
    "VerificationBridge",
    "make_bridge",
    "print_log",
]
