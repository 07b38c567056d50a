"""ABLkit's way to abduce in Prolog: a goal with a variable for each label to revise."""

from collections.abc import Iterable, Mapping
from typing import Any

from abl_logic.errors import KnowledgeError
from abl_logic.knowledge.matching import matches
from abl_logic.knowledge.values import frozen, plain
from abl_logic.languages.prolog.queries import Goals
from abl_logic.languages.prolog.terms import Unbound, term
from abl_logic.languages.revision import Candidates, RevisingKB, checked_places
from abl_logic.utils import flatten, reform_list


class RevisingByGoals(RevisingKB):
    prolog: Goals

    def get_query_string(self, pseudo_label: Any, y: Any, x: Any, revision_idx: Iterable[int]) -> str:
        """The goal for `revise_at_idx`, with the variable Pn for a label to revise at the place n."""
        places = checked_places(revision_idx, len(flatten(list(pseudo_label))))
        labels = term(_revised(pseudo_label, {place: Unbound(f"P{place}") for place in places}))
        return f"logic_forward({labels})." if _unobserved(y) else f"logic_forward({labels},{term(plain(y))})."

    def revise_at_idx(self, pseudo_label: Any, y: Any, x: Any, revision_idx: Iterable[int]) -> Candidates:
        """In nested lists, `revision_idx` counts through them all."""
        by_own_goal = self._overrides("get_query_string")
        if not (by_own_goal or self._is_nested(pseudo_label)):
            return super().revise_at_idx(pseudo_label, y, x, revision_idx)
        places = checked_places(revision_idx, len(flatten(list(pseudo_label))))
        if by_own_goal:
            goal = self.get_query_string(pseudo_label, y, x, places)
        else:
            choices = [f"member(P{place}, {term(self.pseudo_label_list)})" for place in places]
            wanted = None if _unobserved(y) else Unbound("Result")
            goal = ", ".join([*choices, self.get_query_string(pseudo_label, wanted, x, places)])
        found = {}
        for solution in self.prolog.solutions(goal):
            result = y if by_own_goal else solution.get("Result", y)
            values = [
                solution.get(f"P{place}", value)
                for place, value in zip(places, solution.values(), strict=False)
            ]
            if len(values) < len(places) or None in values:
                raise KnowledgeError(f"{self.name}: `{goal}` must bind a variable for each label to revise")
            if matches(plain(y), plain(result), self.max_err):
                found[frozen(values)] = _revised(pseudo_label, dict(zip(places, values, strict=True))), result
        return [labels for labels, _ in found.values()], [result for _, result in found.values()]


def _unobserved(y: Any) -> bool:
    """For nested lists there may be a None for each."""
    return y is None or (isinstance(y, list) and bool(y) and all(part is None for part in y))


def _revised(pseudo_label: Any, changes: Mapping[int, Any]) -> list[Any]:
    labels = plain(list(pseudo_label))
    return reform_list([changes.get(at, label) for at, label in enumerate(flatten(labels))], labels)
