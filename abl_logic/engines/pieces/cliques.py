"""Rules that forbid pairs, gathered into rules that allow at most one of many."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from abl_logic.engines.diagram.program import Rule


def with_cliques(rules: Iterable[Rule]) -> list[Rule]:
    """Rules of one head that mean the same, with `2 { a; b; c }` for the bodies `a, b`, `a, c` and `b, c`."""
    others, pairs = list[Rule](), list[Rule]()
    for rule in rules:
        is_pair = len(set(rule.body)) == len(rule.body) == 2 and rule.weights is None and not rule.choice
        (pairs if is_pair else others).append(rule)
    if len(pairs) < 3:
        return others + pairs
    head = pairs[0].head
    return others + [
        Rule(False, head, clique, (1,) * len(clique), 2) if len(clique) > 2 else Rule(False, head, clique)
        for clique in _cover(rule.body for rule in pairs)
    ]


def _cover(edges: Iterable[Iterable[int]]) -> Iterator[tuple[int, ...]]:
    """Maximal cliques that hold every edge. Each grows by the vertex that leaves it most room to grow."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in edges:
        neighbours[one].add(other)
        neighbours[other].add(one)
    uncovered = {vertex: set(others) for vertex, others in neighbours.items()}
    for vertex in sorted(neighbours):
        while uncovered[vertex]:
            clique = [vertex, min(uncovered[vertex])]
            room = neighbours[vertex] & neighbours[clique[1]]
            while room:
                left = {each: len(room & neighbours[each]) for each in room}
                # Those that suit all the others can join at once.
                joining = [each for each in room if left[each] == len(room) - 1]
                for each in joining or [max(room, key=lambda each: (left[each], each in uncovered[vertex]))]:
                    clique.append(each)
                    room = room & neighbours[each]
            for each in clique:
                uncovered[each].difference_update(clique)
            yield tuple(sorted(clique))
