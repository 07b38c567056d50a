"""Variables with many values, as bits of an OxiDD binary decision diagram, and the way back to layers."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_

from oxidd.bdd import BDDFunction, BDDManager

from abl_logic.engines.diagram.diagram import Diagram

_LARGEST_CACHE = 1 << 22


class TooLarge(Exception):
    """More nodes were made than this attempt may make."""


class Encoding:
    """Each bit halves the range of values that is left, so every pattern of bits means some value."""

    def __init__(self, sizes: Sequence[int], order: Sequence[int], nodes: int) -> None:
        # Spare room keeps the collector, whose timing varies, from deciding whether an attempt succeeds.
        self._manager = BDDManager(nodes * 5 // 4, min(nodes, _LARGEST_CACHE), 1)
        self._sizes, self._order, self._nodes = sizes, order, nodes
        self.steps = 0  # how many times the size has been checked and found small enough
        self._collections = 0  # that were asked for
        self.true, self.false = self._manager.true(), self._manager.false()
        self.levels: dict[int, range] = {}
        end = 0
        for variable in order:
            self.levels[variable] = range(end, end := end + (sizes[variable] - 1).bit_length())
        self.bits = [self._manager.var(level) for level in self._manager.add_vars(end)]

    def check_size(self) -> None:
        if (
            self._manager.approx_num_inner_nodes() > self._nodes
            or self._manager.gc_count() > self._collections
        ):
            raise TooLarge
        self.steps += 1

    def nodes_made(self) -> int:
        return self._manager.num_inner_nodes()

    def collect(self) -> None:
        """Forget the nodes that no function uses."""
        self._manager.gc()
        self._collections = self._manager.gc_count()

    def height(self, function: BDDFunction) -> int:
        """How far from the bottom the function's top variable lies."""
        level = function.node_level()
        return 0 if level is None else len(self.bits) - level

    def height_under(self, variables: Iterable[int], function: BDDFunction) -> int:
        """The same for what is left of the function once these topmost variables are decided."""
        under = len(self.bits) - max((self.levels[variable].stop for variable in variables), default=0)
        while (height := self.height(function)) > under:
            function = max(function.cofactors() or (), key=self.height)
        return height

    def select(self, variable: int, options: Sequence[BDDFunction]) -> BDDFunction:
        """The function that is `options[value]` where the variable takes `value`."""
        return self._between(options, 0, len(options), self.levels[variable].start)

    def _between(self, options: Sequence[BDDFunction], low: int, high: int, level: int) -> BDDFunction:
        # As a closure this would be a reference cycle, and keep the manager's threads and memory alive.
        if high - low == 1:
            return options[low]
        middle = (low + high) // 2
        upper, lower = (self._between(options, *half, level + 1) for half in ((middle, high), (low, middle)))
        return self.bits[level].ite(upper, lower)

    def equals(self, variable: int, value: int) -> BDDFunction:
        function, low, high = self.true, 0, self._sizes[variable]
        for level in self.levels[variable]:
            if high - low > 1:
                middle = (low + high) // 2
                function &= self.bits[level] if value >= middle else ~self.bits[level]
                low, high = (middle, high) if value >= middle else (low, middle)
        return function

    def function_of(self, diagram: Diagram) -> BDDFunction:
        """For a diagram in the same order."""
        order, first, value, child = (part.tolist() for part in diagram)
        depth = [0] * (len(first) - 1)
        for node in range(len(depth)):
            for below in child[first[node] : first[node + 1]]:
                depth[below] = depth[node] + 1
        functions = [self.false] * (len(depth) - 1) + [self.true]
        for node in reversed(range(len(depth) - 1)):
            options = [self.false] * self._sizes[variable := order[depth[node]]]
            for edge in range(first[node], first[node + 1]):
                options[value[edge]] = functions[child[edge]]
            functions[node] = self.select(variable, options)
        return functions[0]

    def layers(self, root: BDDFunction, variables: int) -> Diagram:
        """The diagram of the first `variables` variables. The others are guesses, any of which will do."""
        order = [variable for variable in self._order if variable < variables]
        guessed = [self.bits[at] for guess in self._order if guess >= variables for at in self.levels[guess]]
        if guessed:  # A labelling counts once, however many answer sets it has.
            root = root.exists(reduce(and_, reversed(guessed)))
        degrees: list[int] = []
        values: list[int] = []
        children: list[int] = []
        false, layer = self.false, {root: 0}
        for variable in order:
            below: dict[BDDFunction, int] = {}
            start = len(degrees) + len(layer)
            for node in layer:
                before = len(values)
                stack = [(node, 0, self._sizes[variable], self.levels[variable].start)]
                while stack:
                    function, low, high, level = stack.pop()
                    while function != false:
                        if high - low == 1:
                            values.append(low)
                            children.append(below.setdefault(function, start + len(below)))
                            break
                        split = function.cofactors() if function.node_level() == level else None
                        upper, function = split or (function, function)
                        middle, level = (low + high) // 2, level + 1
                        stack.append((upper, middle, high, level))
                        high = middle
                degrees.append(len(values) - before)
            if len(values) > self._nodes:
                raise TooLarge
            layer = below
        return Diagram.of(order, [*degrees, 0], values, children)
