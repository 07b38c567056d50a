"""Ask a knowledge base about a whole batch: one query a length, each rank asking for its own share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.labels import lengths_of
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import Groups, Index, padding
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.space import numbering

Arrays = dict[str, np.ndarray]
Answer = dict[Any, np.ndarray]  # any arrays with one entry an example


class Block:
    """The examples of one length, and their query."""

    def __init__(
        self, kb: KnowledgeBase, data: ListData, examples: Index, length: int, known: Groups | None
    ) -> None:
        self.examples = examples
        shown = kb.shown(length)
        self._rows = {group: len(shown.get(group, ())) for group in kb.groups}
        self._known = None if known is None else self.cut(known)
        self._kb, self._length = kb, length
        self._data = data if isinstance(examples, slice) else data[examples]

    def cut(self, groups: Groups) -> Arrays:
        """These examples' rows, without padding."""
        return {group: groups[group].values[self.examples, :rows] for group, rows in self._rows.items()}

    def query(self, observed: bool, limits: dict[str, Any]) -> Query:
        data = self._data
        results = data.raw("Y") if observed else None
        with numbering(self.examples):
            return self._kb.query(
                self._length,
                [None] * len(data) if results is None else results,
                facts=data.raw("facts"),
                known=self._known,
                inputs=data.raw("X") if self._kb.reads_inputs else None,
                check_kinds="among_strays" not in data,
                **limits,
            )


class Queries:
    """The queries of a batch, which may be asked many times. With `observed=False` they ignore `Y`."""

    def __init__(
        self,
        kb: KnowledgeBase,
        data: ListData,
        *,
        known: Groups | None = None,
        observed: bool = True,
        **limits: Any,
    ) -> None:
        lengths = lengths_of(data)
        self._size = len(lengths)
        self._whole = not ranks.sharing() and len(set(lengths.tolist())) == 1
        if self._whole:
            blocks = [Block(kb, data, slice(None), int(lengths[0]), known)]
        else:
            mine = np.arange(self._size)[ranks.share(self._size)]
            present = np.unique(lengths[mine]).tolist()
            blocks = [Block(kb, data, mine[lengths[mine] == length], length, known) for length in present]
        self._blocks = [(block, block.query(observed, limits)) for block in blocks]

    def ask(self, question: Callable[[Query, Block], Answer]) -> Answer:
        """Put `question` to each block, and lay the answers out by example, padded to the longest."""
        parts = [(block.examples, question(query, block)) for block, query in self._blocks]
        if self._whole:
            return parts[0][1]
        parts = [part for share in ranks.gather(parts) for part in share]
        answer = {}
        for key, first in parts[0][1].items():
            shape = np.max([part[key].shape for _, part in parts], 0)
            answer[key] = np.full((self._size, *shape[1:]), padding(first), first.dtype)
            for examples, part in parts:
                answer[key][(examples, *map(slice, part[key].shape[1:]))] = part[key]
        return answer
