"""The ways for large programs, forced on small ones whose plain diagrams brute force confirms."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from abl_logic.engines.diagram import builder, cuts, frontier, schedule
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.observed import ResultCompiler
from abl_logic.engines.diagram.order import orders
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.languages.asp.declare import DeclarationReader
from abl_logic.languages.asp.instance import Instance
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements
from tests.engines.test_diagram import paths
from tests.knowledge.test_random_programs import PROGRAMS, RandomProgram

NODES = 1 << 16


def grounded(text):
    reader = DeclarationReader(Statements(Source.read(Path("kb.lp"), text), {}), 10**5)
    declarations = reader.read()
    return Instance(reader, declarations, declarations.lengths[0], 10**5).session.program


def assignments(diagram):
    return sorted(sorted(zip(diagram.order, path, strict=True)) for path in paths(diagram))


def plainly(outline):
    return assignments(builder.Builder(outline, cuts.Attempt(next(orders(outline))[1], {}), NODES).build())


@pytest.fixture(scope="module")
def programs():
    """Each one's text, outline and assignments."""
    found = []
    for seed in range(2 * PROGRAMS):
        with suppress(Unsupported):
            outline = Outline(grounded(text := RandomProgram(seed).text()))
            found.append((text, outline, plainly(outline)))
    return found


def test_cuts_and_factored_bodies_change_no_answer(programs, monkeypatch):
    monkeypatch.setattr(builder, "_FEW_BODIES", 0)
    monkeypatch.setattr(cuts, "_LONGEST_REBUILT", -1)
    chance, flagged, chained = random.Random(0), 0, 0
    for text, outline, expected in programs:
        flags = [vertex for vertex in range(len(outline.sizes), len(outline.reads)) if chance.random() < 0.4]
        attempt = cuts.with_cuts(outline, flags, next(orders(cuts.without_reading(outline, flags)))[1])
        assert assignments(builder.Builder(outline, attempt, NODES).build()) == expected, text
        flagged, chained = flagged + bool(flags), chained + (len(attempt.cuts) > len(flags))
    assert min(flagged, chained) > PROGRAMS / 4


@pytest.mark.parametrize("strained", [False, True])
def test_top_down_changes_no_answer(programs, monkeypatch, strained):
    if strained:  # Every hash clashes, every body is long, and one open atom fills a word.
        monkeypatch.setattr(frontier, "_MIXER", frontier._MIXER * 0)
        monkeypatch.setattr(frontier, "_WHERE_SET", frontier._WHERE_SET[:1])
        monkeypatch.setattr(schedule, "_LONGEST_BODY", 1)
    compiled = 0
    for text, outline, expected in programs:
        with suppress(TooLarge):  # It declines an aggregate within a cycle.
            assert assignments(frontier.top_down(outline, NODES)) == expected, text
            compiled += 1
    assert compiled > PROGRAMS / 2


def test_a_result_alone_has_the_assignments_that_the_whole_gives_it(programs):
    chance = random.Random(0)
    for text, outline, expected in programs:
        free, results = len(outline.program.free), []
        for _ in range(3):
            results.append(
                [chance.randrange(len(part)) * chance.randrange(2) for part in outline.program.observed]
            )
        compiler = ResultCompiler.suited_to(outline.program, results[:1], NODES)
        for result in results:
            mine = [each[:free] for each in expected if [value for _, value in each[free:]] == result]
            assert assignments(compiler.compile(result)) == mine, text
