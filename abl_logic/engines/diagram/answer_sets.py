"""From listed answer sets to a diagram: the way for programs that the compiler cannot take."""

from collections import defaultdict
from collections.abc import Iterable

from oxidd.bdd import BDDFunction
from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import Encoding, TooLarge
from abl_logic.engines.diagram.program import AnswerSet, GroundProgram


def diagram_of(answer_sets: Iterable[AnswerSet], program: GroundProgram, most_nodes: int) -> Diagram:
    sizes = [len(literals) for literals in program.variables]
    free, parts = range(len(program.free)), range(len(program.free), len(sizes))
    encoding = Encoding(sizes, [*parts, *free] if len(parts) == 1 else [*free, *parts], most_nodes)
    true, false = encoding.true, encoding.false
    by_result = defaultdict(list)
    for values, result in answer_sets:
        by_result[result].append(values)
    stable = false
    try:
        for result, rows in by_result.items():
            prefixes = dict.fromkeys(rows, true)
            for variable in reversed(free):
                options: dict[tuple[int, ...], list[BDDFunction]] = {}
                for prefix, rest in prefixes.items():
                    options.setdefault(prefix[:-1], [false] * sizes[variable])[prefix[-1]] = rest
                prefixes = {prefix: encoding.select(variable, below) for prefix, below in options.items()}
            observations = dict.fromkeys(parts, false)
            for part, value in [*result, *((part, 0) for part in parts)]:  # 0 is "not observed"
                observations[part] |= encoding.equals(part, value)
            function = prefixes[()]
            for allowed in observations.values():
                function &= allowed
            stable |= function
    except DDMemoryError:
        raise TooLarge from None
    return encoding.layers(stable, len(sizes))
