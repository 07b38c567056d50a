"""Goals that a subclass of `PrologKB` writes itself, as it would for pyswip."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.languages.prolog.terms import term


@dataclass
class Goals:
    """Runs goals in the process that holds a knowledge base's file, each within `seconds`."""

    name: str
    worker: Worker
    seconds: float
    is_fixed: bool  # Other processes answer from the file, and would not see a change made in this one.

    def query(self, query: str, maxresult: int = -1) -> Iterator[dict[str, Any]]:
        """For each solution, the values of the variables. As in pyswip, `true` and `false` are text."""
        before, solutions = self._digest(), self.solutions(query, maxresult)
        if self._digest() != before:
            self.worker.close()
            raise KnowledgeError(
                f"{self.name}: `{query}` changes the program, which is compiled as it stands in the file; "
                "edit the file, or pass facts="
            )
        return iter([{name: _as_pyswip(value) for name, value in each.items()} for each in solutions])

    def solutions(self, query: str, most: int = -1) -> list[dict[str, Any]]:
        found = self._ask("query", term(query), "infinite" if most < 0 else term(most))
        return [dict(zip(names, values, strict=True)) for names, values in found]

    def results(self, labels: Any) -> list[Any]:
        """What `logic_forward` makes of any term."""
        return self._ask("forward", term(labels))

    def _digest(self) -> str | None:
        return self.worker.call("digest", doing="running a goal") if self.is_fixed else None

    def _ask(self, request: str, *arguments: str) -> list[Any]:
        text = f"{request}({', '.join(arguments)}, {term(float(self.seconds))})"
        finished, found = self.worker.call("ask", text, doing="running a goal", seconds=2 * self.seconds + 10)
        if not finished:
            raise BudgetError(f"{self.name}: listing a goal's solutions passed {self.seconds:g} s")
        return found


def _as_pyswip(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_pyswip, value))
    return term(value) if isinstance(value, bool) else value
