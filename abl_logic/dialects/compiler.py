"""Compiling the goals of one program, which tend to be alike."""

from abl_logic.dialects.grounder import Choice
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.networks import Networks, is_sparse
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.programs.workshop import Workshop


class Compiler:
    def __init__(self) -> None:
        self._workshop = Workshop()
        self._networks: Networks | None = Networks()  # until a goal does better without

    def compile(self, program: GroundProgram, choices: list[Choice], most_nodes: int) -> Diagram:
        """Raises `TooLarge`."""
        is_neural = any(choice.arguments for choice in choices)  # Those choices are few and wide.
        if is_neural or not (self._networks and is_sparse(program)) or (outline := Outline(program)).cycle:
            return self._workshop.compile(program, most_nodes)[0]
        if diagram := self._networks.compile(outline, _as_written(outline, choices), most_nodes):
            return diagram
        diagram, _ = self._workshop.compile(program, most_nodes)
        self._networks = None
        return diagram


def _as_written(outline: Outline, choices: list[Choice]) -> list[int]:
    """People write causes before their effects. A query's variable follows the last choice that it reads."""
    last = [float(choice.clause) for choice in choices]
    for read in outline.reads[len(last) :]:
        last.append(max(last[vertex] for vertex in read))
    for part, read in outline.parts.items():
        last[part] = max((last[vertex] for vertex in read), default=0) + 0.5
    return sorted(range(len(choices)), key=last.__getitem__)
