"""Which query each learning method asks of a knowledge base."""

from ..knowledge import AspKB, KBBase, PrologKB
from .a3bl import A3BLReasoner
from .reasoner import Reasoner, enumerate_label_assignments, top_k_satisfying
from .semantic_loss import SemanticLoss
from .verification import VerificationReasoner

__all__ = [
    "A3BLReasoner",
    "AspKB",
    "KBBase",
    "PrologKB",
    "Reasoner",
    "SemanticLoss",
    "VerificationReasoner",
    "enumerate_label_assignments",
    "top_k_satisfying",
]
