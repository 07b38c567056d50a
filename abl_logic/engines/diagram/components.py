"""The order in which atoms depend on each other."""

from collections.abc import Iterable, Iterator, Mapping


def components(needs: Mapping[int, Iterable[int]]) -> Iterator[list[int]]:
    """Strongly connected components, each after those that it needs (Tarjan's, without recursion)."""
    low: dict[int, float] = {}
    open_atoms: list[int] = []
    for root in needs:
        if root in low:
            continue
        low[root] = 0
        open_atoms.append(root)
        trail = [(root, 0, iter(needs[root]))]
        while trail:
            atom, depth, rest = trail[-1]
            for needed in rest:
                if needed not in low and needed in needs:
                    low[needed] = len(open_atoms)
                    trail.append((needed, len(open_atoms), iter(needs[needed])))
                    open_atoms.append(needed)
                    break
                low[atom] = min(low[atom], low.get(needed, depth))
            else:
                trail.pop()
                if low[atom] < depth:
                    low[trail[-1][0]] = min(low[trail[-1][0]], low[atom])
                else:
                    yield open_atoms[depth:]
                    low.update(dict.fromkeys(open_atoms[depth:], float("inf")))
                    del open_atoms[depth:]
