"""Which query each learning method asks of a knowledge base."""

from abl_logic.knowledge.lattice import enumerate_label_assignments, top_k_satisfying
from abl_logic.knowledge.semantic_loss import SemanticLoss
from abl_logic.languages import AspKB, GroundKB, KBBase, PrologKB
from abl_logic.reasoning.a3bl import A3BLReasoner
from abl_logic.reasoning.reasoner import Reasoner
from abl_logic.reasoning.verification import VerificationReasoner

__all__ = [
    "A3BLReasoner",
    "AspKB",
    "GroundKB",
    "KBBase",
    "PrologKB",
    "Reasoner",
    "SemanticLoss",
    "VerificationReasoner",
    "enumerate_label_assignments",
    "top_k_satisfying",
]
