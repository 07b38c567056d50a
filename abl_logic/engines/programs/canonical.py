"""An order of names that depends only on how facts relate them, so that equal shapes get equal numbers."""

from collections import Counter
from collections.abc import Collection

Fact = tuple[str, tuple[str, ...]]
"""All of a fact but its names, and those."""

_MOST_ROUNDS = 64


def numbered(facts: Collection[Fact]) -> list[str]:
    """Every name once. Any order is right. Two very regular graphs of one shape may get different ones."""
    ordered = sorted(facts)
    names = list(dict.fromkeys(name for _, names in ordered for name in names))
    if len({form for form, _ in ordered}) == len(ordered):
        return names
    colours, kinds = dict.fromkeys(names, 0), 1
    for _ in range(_MOST_ROUNDS):
        colours = _refined(ordered, colours)
        sizes = Counter(colours.values())
        if len(sizes) == len(names):
            break
        if len(sizes) == kinds:  # Names that nothing tells apart: one of them may as well come first.
            least = min(colour for colour, size in sizes.items() if size > 1)
            colours[next(name for name in names if colours[name] == least)] = -1
        kinds = len(set(colours.values()))
    return sorted(names, key=colours.__getitem__)


def _refined(facts: list[Fact], colours: dict[str, int]) -> dict[str, int]:
    """Two names keep one colour if they stand in the same places among the same colours."""
    places: dict[str, list[tuple[str, int, list[int]]]] = {name: [] for name in colours}
    for form, names in facts:
        among = [colours[name] for name in names]
        for at, name in enumerate(names):
            places[name].append((form, at, among))
    keyed = sorted(((colours[name], sorted(found)), name) for name, found in places.items())
    refined, colour, last = {}, 0, None
    for key, name in keyed:
        colour, last = colour + (key != last), key
        refined[name] = colour
    return refined
