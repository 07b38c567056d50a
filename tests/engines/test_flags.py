"""The rewritings for large programs, forced on small ones whose plain diagrams brute force confirms."""

from contextlib import suppress
from pathlib import Path

from abl_logic.engines.diagram import builder, flags
from abl_logic.engines.diagram.compiler import compile_program
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.languages.asp.declare import DeclarationReader
from abl_logic.languages.asp.instance import Instance
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements
from tests.engines.test_diagram import paths
from tests.knowledge.test_random_programs import PROGRAMS, RandomProgram


def assignments(program):
    diagram, _ = compile_program(program, 1 << 16)
    return {frozenset(zip(diagram.order, path, strict=True)) for path in paths(diagram)}


def test_guessing_flags_and_factoring_bodies_change_no_answer(monkeypatch):
    monkeypatch.setattr(flags, "much_read", lambda outline: range(len(outline.reads)))
    rewritten = 0
    for seed in range(2 * PROGRAMS):
        written = RandomProgram(seed)
        reader = DeclarationReader(Statements(Source.read(Path("kb.lp"), written.text()), {}), 10**4)
        program = Instance(reader, reader.read(), written.length, 10**4).session.program
        with suppress(Unsupported), monkeypatch.context() as patch:
            expected, guessing = assignments(program), flags.with_flags_guessed(Outline(program))
            patch.setattr(builder, "_FEW_BODIES", 0)
            assert assignments(guessing or program) == expected, written.text()
            rewritten += guessing is not None
    assert rewritten > PROGRAMS / 4
