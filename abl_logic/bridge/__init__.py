"""The training loop that joins a model to a reasoner."""

from abl_logic.bridge.base_bridge import BaseBridge
from abl_logic.bridge.methods import METHODS, A3BLBridge, VerificationBridge, make_bridge
from abl_logic.bridge.simple_bridge import SimpleBridge
from abl_logic.training.tally import Progress
from abl_logic.utils import ABLLogger, print_log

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
