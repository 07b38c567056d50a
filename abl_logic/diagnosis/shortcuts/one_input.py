"""Shortcuts where an example is one input, such as a scene with 21 attributes.

Each true labelling may then be read as any other that fits its results, whatever becomes of the rest. So it
is enough to sort the labellings into classes by the observations that they fit, and no map is ever listed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abl_logic.diagnosis.cases import seconds_left
from abl_logic.diagnosis.shortcuts.paths import Paths
from abl_logic.diagnosis.shortcuts.whole import Whole
from abl_logic.engines.diagram.diagram import FREE

Observation = tuple[int, ...]
Labels = frozenset[tuple[int, int]]
"""Variables with their values."""


class Class(NamedTuple):
    size: int
    labels: Labels  # that some member has
    images: int  # how many labellings a member may be read as
    read_as: Labels


def classes(whole: Whole, deadline: float) -> Iterator[Class]:
    fitting = _by_observations(whole, deadline)
    for observations, (size, labels) in fitting.items():
        seconds_left(deadline)
        if not whole.parts or any(map(any, observations)):
            images = [each for others, each in fitting.items() if observations <= others]
            yield Class(
                size, labels, sum(n for n, _ in images), frozenset().union(*(its for _, its in images))
            )


def interchangeable(whole: Whole, switches: Sequence[int], deadline: float) -> list[list[int]]:
    """Groups of yes/no variables within which any permutation keeps every result."""
    paths, groups = Paths(whole.diagram, whole.given, whole.parts), list[list[int]]()
    for variable in switches:
        for group in groups:
            pairs = (group[0], variable), (variable, group[0])
            if all(_can_move(whole, paths, source, target, deadline) for source, target in pairs):
                group.append(variable)
                break
        else:
            groups.append([variable])
    return [group for group in groups if len(group) > 1]


def _by_observations(whole: Whole, deadline: float) -> dict[frozenset[Observation], tuple[int, Labels]]:
    """Labellings are followed layer by layer, and merged while they can arrive at the same places."""
    paths, start = Paths(whole.diagram, whole.given), frozenset[tuple[int, Observation]]([(0, ())])
    prefixes = {start: (1, Labels())}
    for variable in paths.order:
        is_label, is_result = variable < whole.labels, whole.given[variable] == FREE
        longer: dict[frozenset[tuple[int, Observation]], tuple[int, Labels]] = {}
        for places, (ways, labels) in prefixes.items():
            seconds_left(deadline)
            reached = defaultdict(set)
            for node, observed in places:
                for value, child in paths.options(node).items():
                    after = (*observed, value) if is_result and not is_label else observed
                    reached[((variable, value),) if is_label else ()].add((child, after))
            for label, targets in reached.items():
                others, their_labels = longer.get(key := frozenset(targets), (0, Labels()))
                longer[key] = others + ways, their_labels.union(labels, label)
        prefixes = longer
    return {frozenset(observed for _, observed in places): each for places, each in prefixes.items()}


def _can_move(whole: Whole, images: Paths, source: int, target: int, deadline: float) -> bool:
    """Whether every example in which `source` is true and `target` false stays right the other way round."""
    given = whole.given.copy()
    given[[source, target]] = 1, 0
    true_paths = Paths(whole.diagram, given, whole.parts)
    reached = {(true_paths.start, 0)}
    for variable in true_paths.order:
        seconds_left(deadline)
        flip, below = variable in (source, target), set()
        for state, image in reached:
            for value, after in true_paths.steps(state, variable):
                if (child := images.options(image).get(value ^ flip)) is None:
                    return False
                below.add((after, child))
        reached = below
    return True
