"""Which query each learning method asks of a knowledge base."""

from ..knowledge import AspKB
from .a3bl import A3BLReasoner
from .reasoner import Reasoner
from .semantic_loss import SemanticLoss
from .verification import VerificationReasoner

__all__ = [
    "A3BLReasoner",
    "AspKB",
    "Reasoner",
    "SemanticLoss",
    "VerificationReasoner",
]
