"""ABLkit's view of abduction, as changes to a given labelling, on top of our queries."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from abl_logic.checks import check_count
from abl_logic.engines.engine import Status
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.base import KnowledgeBase
from abl_logic.knowledge.values import frozen, plain
from abl_logic.utils import flatten

Candidates = tuple[list[Any], list[Any]]
"""Labellings, and the result of each."""


class RevisingKB(KnowledgeBase):
    """What `KBBase` and `PrologKB` share with ABLkit's classes of those names."""

    pseudo_label_list: list[Any]

    def _take_options(self, use_cache: bool, key_func: Callable[[Any], Any], cache_size: int | None) -> None:
        self.pseudo_label_list = plain(list(next(iter(self.concepts.values()), (0, 1))))
        self.use_cache, self.key_func, self.cache_size = use_cache, key_func, cache_size

    def __setattr__(self, attribute: str, value: object) -> None:
        """A table may rest on the old value. What `logic_forward` itself sets is its scratch space."""
        changes = vars(self).get("_spaces") and getattr(self, attribute, value) is not value
        changes = changes and attribute not in ("_priors", "_stated_priors")  # Only queries read those.
        if changes and all(
            frame.f_code.co_name != "logic_forward"
            for frame, _ in traceback.walk_stack(inspect.currentframe())
        ):
            self.forget()
        super().__setattr__(attribute, value)

    def forget(self) -> None:
        """Drop what was tabulated. Call it after editing in place anything that `logic_forward` reads."""
        self._spaces.clear()

    @property
    def _num_args(self) -> int:
        """Metrics written for ABLkit read this to learn whether `logic_forward` takes `x`."""
        return 1 + self.reads_inputs

    @property
    def revises_itself(self) -> bool:
        """Whether a subclass has its own way to find candidates, which only `abduce_candidates` follows."""
        return self._overrides("abduce_candidates", "revise_at_idx", "get_query_string")

    def revise_at_idx(self, pseudo_label: Any, y: Any, x: Any, revision_idx: Iterable[int]) -> Candidates:
        """The labellings with the result `y` that keep every label but those at `revision_idx`."""
        given = self._columns_of(pseudo_label)
        free = checked_places(revision_idx, given.size)
        scores = np.where(self._changes(given), -np.inf, 0.0)
        scores.reshape(given.size, -1)[free] = 0
        found = sorted(self._all(scores, y, x), key=lambda columns: columns.ravel()[free].tolist())
        return self._with_results(found, y, x)

    def abduce_candidates(
        self, pseudo_label: Any, y: Any, x: Any, max_revision_num: int, require_more_revision: int
    ) -> Candidates:
        """The labellings with the result `y` that change the fewest labels, or so many more, by distance."""
        most = check_count("max_revision_num", max_revision_num, least=0)
        more = check_count("require_more_revision", require_more_revision, least=0)
        if self._overrides("revise_at_idx", "get_query_string") or self._is_nested(pseudo_label):
            return self._by_revising(pseudo_label, y, x, most, more)
        given = self._columns_of(pseudo_label)
        scores = -self._changes(given).astype(float)
        found = self._best(scores, y, x, 1, given, most)
        if len(found):
            found = self._all(scores, y, x, given, min(most, int((found[0] != given).sum()) + more))

        def nearness(columns: np.ndarray) -> tuple[Any, ...]:
            changed = np.flatnonzero(columns != given).tolist()
            return len(changed), changed, columns.tolist()

        return self._with_results(sorted(found, key=nearness), y, x)

    def _overrides(self, *names: str) -> bool:
        methods = (getattr(self, name) for name in names if hasattr(self, name))
        return any(not getattr(each, "__module__", "").startswith(f"{__package__}.") for each in methods)

    def _is_nested(self, pseudo_label: Any) -> bool:
        """Whether it holds several examples' labels."""
        if self.attributes or len(self.groups) > 1:
            return False
        values = set(map(frozen, next(iter(self.concepts.values()))))
        return any(
            isinstance(item, list | tuple) and frozen(item) not in values for item in plain(pseudo_label)
        )

    def _by_revising(self, pseudo_label: Any, y: Any, x: Any, most: int, more: int) -> Candidates:
        size = len(flatten(list(pseudo_label)) if self._is_nested(pseudo_label) else pseudo_label)
        found: dict[Any, tuple[Any, Any]] = {}
        for changes in range(size + 1):
            if changes > most:
                break
            for places in combinations(range(size), changes):
                for labels, result in zip(*self.revise_at_idx(pseudo_label, y, x, places), strict=True):
                    found.setdefault(frozen(plain(labels)), (labels, result))
            if found:
                most = min(most, changes + more)
        return [labels for labels, _ in found.values()], [result for _, result in found.values()]

    def _columns_of(self, pseudo_label: Any) -> np.ndarray:
        if len(self.groups) > 1:
            raise InputError(f"{self.name} has several concepts, so use abduce, which takes each one's own")
        return next(iter(self.encode(pseudo_label).values()))

    def _changes(self, given: np.ndarray) -> np.ndarray:
        """For each label, which of its values would change it."""
        return given[..., None] != np.arange(len(next(iter(self.concepts.values()), (0, 1))))

    def _all(self, scores: np.ndarray, y: Any, x: Any, *near: Any) -> np.ndarray:
        k = 64
        while len(found := self._best(scores, y, x, k, *near)) == k:
            k *= 16
        return found

    def _best(
        self, scores: np.ndarray, y: Any, x: Any, k: int, given: Any = None, changes: int | None = None
    ) -> np.ndarray:
        (group,) = self.groups
        query = self.query(len(scores), [y], inputs=[x])
        around = None if given is None else {group: given[None]}
        ranked = query.best({group: scores[None]}, query.at_most(k), around, changes)
        if ranked.status[0] == Status.BUDGET:
            raise BudgetError(f"{self.name}: listing the candidates passed {self.limits.budget:g} s")
        return ranked.labels[group][0, : ranked.found[0]]

    def _with_results(self, found: Sequence[np.ndarray], y: Any, x: Any) -> Candidates:
        if not found:
            return [], []
        known = dict.fromkeys(self.groups, np.stack(found))
        query = self.query(len(found[0]), [None] * len(found), known=known, inputs=[x] * len(found))
        return self.decode(known), query.deduce(otherwise=y)


def checked_places(revision_idx: Iterable[int], size: int) -> list[int]:
    places = plain(list(revision_idx))
    if not all(isinstance(place, int) and -size <= place < size for place in places):
        raise InputError(f"revision_idx must hold places among the {size} labels, not {places}")
    return [place % size for place in places]
