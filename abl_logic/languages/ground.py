"""ABLkit's knowledge base with a table of its labellings."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.knowledge.values import frozen
from abl_logic.languages.python import KBBase
from abl_logic.languages.revision import Candidates


class GroundKB(KBBase):
    """A `KBBase`, which tabulates itself anyway. `abduce_candidates` gives its labellings as tuples."""

    def __init__(
        self,
        pseudo_label_list: Iterable[Any],
        GKB_len_list: Iterable[int],
        max_err: float = 1e-10,
        **options: Any,
    ) -> None:
        super().__init__(pseudo_label_list, max_err, **options)
        if not isinstance(GKB_len_list, Iterable):
            raise InputError(f"GKB_len_list must be a list of numbers of inputs, not {GKB_len_list!r}")
        if self.reads_inputs:
            raise KnowledgeError(f"{self.name}.logic_forward reads the inputs, so subclass KBBase instead")
        self.GKB_len_list = [self.layout(length).length for length in GKB_len_list]

    @cached_property
    def GKB(self) -> dict[int, dict[Any, list[tuple[Any, ...]]]]:
        """For each length of `GKB_len_list`, the labellings by their result."""
        tables: dict[int, dict[Any, list[tuple[Any, ...]]]] = {length: {} for length in self.GKB_len_list}
        for length, table in tables.items():
            every = KBBase.revise_at_idx(self, [None] * length, None, None, range(length))
            for labels, result in zip(*every, strict=True):
                table.setdefault(frozen(result), []).append(tuple(labels))
        return tables

    def forget(self) -> None:
        super().forget()
        vars(self).pop("GKB", None)

    def abduce_candidates(
        self, pseudo_label: Any, y: Any, x: Any, max_revision_num: int, require_more_revision: int
    ) -> Candidates:
        found, results = super().abduce_candidates(
            pseudo_label, y, x, max_revision_num, require_more_revision
        )
        return list(map(tuple, found)), results
