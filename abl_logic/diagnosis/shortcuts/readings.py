"""From the values that each label may be read as, to what `Shortcuts` says of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from abl_logic.diagnosis.cases import values_of
from abl_logic.diagnosis.shortcuts.found import Shortcuts
from abl_logic.knowledge import KnowledgeBase

if TYPE_CHECKING:
    pass


class Readings:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._read_as: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._inputs, self._misread = Counter[str](), Counter[str]()

    def add(self, name: str, true: Iterable[int], read_as: set[int], inputs: int = 1) -> None:
        for value in true:
            self._read_as[name, value] |= read_as
        self._inputs[name] += inputs
        self._misread[name] += inputs * (len(read_as) > 1)

    def fill(self, found: Shortcuts, plain: bool) -> Shortcuts:
        for name in (*self._kb.concepts, *self._kb.attributes):
            values = values_of(self._kb, name)
            others = {at: sorted(self._read_as.get((name, at), {at}) - {at}) for at in range(len(values))}
            if confused := {values[at]: tuple(values[x] for x in its) for at, its in others.items() if its}:
                found.confusions[name] = confused
                found.exposed |= {} if plain else {name: self._misread[name] / self._inputs[name]}
            if unseen := tuple(value for at, value in enumerate(values) if (name, at) not in self._read_as):
                found.unseen[name] = unseen
        return found
