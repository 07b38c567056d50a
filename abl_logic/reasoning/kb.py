"""The knowledge bases, where ABLkit keeps them."""

from abl_logic.languages import GroundKB, KBBase, PrologKB

__all__ = ["GroundKB", "KBBase", "PrologKB"]
