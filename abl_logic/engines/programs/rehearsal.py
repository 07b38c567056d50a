"""Finding out, on a few results that can occur, whether a program is worth compiling result by result."""

import random
import time
from contextlib import suppress

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.observed import Result, ResultCompiler
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.session import Session

_SAMPLES, _SECONDS_A_SAMPLE = 3, 1
_SHARE_OF_NODES = 8  # Past that, the solver is the quicker way to most answers.


def result_compiler(session: Session, limits: Limits) -> ResultCompiler | None:
    chance = random.Random(0)
    samples = [result for _ in range(_SAMPLES) if (result := _some_result(session, chance))]
    with suppress(Unsupported, TooLarge):
        if samples:
            return ResultCompiler.suited_to(session.program, samples, limits.nodes // _SHARE_OF_NODES)
    return None


def _some_result(session: Session, chance: random.Random) -> Result | None:
    """That of random labels, of which fewer are kept until the program accepts them."""
    program, deadline = session.program, time.monotonic() + _SECONDS_A_SAMPLE
    for kept in 1, 0.5, 0.1, 0:
        given = [chance.randrange(len(each)) if chance.random() < kept else FREE for each in program.free]
        given += [FREE] * len(program.observed)
        for _, pairs in list_answer_sets(session, given, 1, deadline, with_results=True)[1][:1]:
            values = dict(sorted(pairs))
            return [values.get(part, 0) for part in range(len(program.free), len(given))]
    return None
