"""Reachability, in the ways that textbooks write it, against a search of the graph."""

import itertools
import random
from contextlib import suppress

import numpy as np
import pytest

from abl_logic import AspKB, BudgetError, Limits, load_kb
from abl_logic.engines.diagram.closure import linearised
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.diagram.frontier import top_down
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.searches import one_by_one
from tests.engines.test_rewritings import NODES, assignments, grounded, plainly
from tests.laws import check_laws
from tests.oracle import Oracle

REACHED = "reached(0). reached(B) :- reached(A), link(A, B)."
LEFT = "path(A, B) :- link(A, B). path(A, C) :- path(A, B), link(B, C)."
RIGHT = "path(A, B) :- link(A, B). path(A, C) :- link(A, B), path(B, C)."
DOUBLE = "path(A, B) :- link(A, B). path(A, C) :- path(A, B), path(B, C)."
SYMMETRIC = "path(B, A) :- path(A, B)."
EVERY_PAIR = "apart :- node(A), node(B), A != B, not path(A, B). yes :- not apart."
YES = "result(1) :- yes. result(0) :- not yes."
ENDS = "yes :- path(0, n - 1)." + YES

# The rules, and the result from what each node reaches in one step or more.
QUESTIONS = {
    "two ends": (REACHED + "yes :- reached(n - 1)." + YES, lambda far: len(far) - 1 in far[0]),
    "left": (LEFT + ENDS, lambda far: len(far) - 1 in far[0]),
    "right": (RIGHT + ENDS, lambda far: len(far) - 1 in far[0]),
    "double": (DOUBLE + ENDS, lambda far: len(far) - 1 in far[0]),
    "every pair": (DOUBLE + EVERY_PAIR + YES, lambda far: all(len(each) == len(far) for each in far)),
    "all reached": (
        REACHED + "yes :- reached(N) : node(N)." + YES,
        lambda far: len(far[0] | {0}) == len(far),
    ),
    "how many": (REACHED + "result(C) :- C = #count { N : reached(N) }.", lambda far: len(far[0] | {0})),
}


def grid(size, diagonals=False):
    moves = [(0, 1), (1, 0)] + [(1, 1), (1, -1)] * diagonals
    return [
        (row * size + column, (row + down) * size + column + right)
        for row, column, (down, right) in itertools.product(range(size), range(size), moves)
        if row + down < size and 0 <= column + right < size
    ]


def sparse(nodes, count, chance):
    edges = {(chance.randrange(node), node) for node in range(1, nodes)}
    while len(edges) < count:
        edges.add(tuple(chance.sample(range(nodes), 2)))
    return chance.sample(sorted(edges), count)


class Graph:
    """The labels switch `directed` or `undirected` edges, or the `vertices` of an undirected graph."""

    def __init__(self, edges, kind):
        self.edges, self.kind, self.nodes = edges, kind, 1 + max(map(max, edges))
        self.length = self.nodes if kind == "vertices" else len(edges)

    def text(self, rules):
        on = "on(A, 1), on(B, 1)" if self.kind == "vertices" else "on(E, 1)"
        heads = ["A, B"] if self.kind == "directed" else ["A, B", "B, A"]
        lines = [f"#const n = {self.nodes}. node(0..n - 1). concept(on, 0..1). inputs({self.length})."]
        lines += [f"edge({at}, {a}, {b})." for at, (a, b) in enumerate(self.edges)]
        return "\n".join([*lines, *(f"link({ends}) :- edge(E, A, B), {on}." for ends in heads), rules])

    def far(self, labels):
        on = [labels[a] and labels[b] for a, b in self.edges] if self.kind == "vertices" else labels
        near = [set() for _ in range(self.nodes)]
        for a, b in itertools.compress(self.edges, on):
            near[a].add(b)
            near[b].update([a] * (self.kind != "directed"))
        found = [list(each) for each in near]
        for nodes in found:
            for node in nodes:
                nodes += near[node].difference(nodes)
        return [set(nodes) for nodes in found]


@pytest.mark.parametrize("kind", ["directed", "undirected", "vertices"])
@pytest.mark.parametrize("question", QUESTIONS)
def test_the_laws_hold_for_diagrams_made_from_the_top_down(question, kind):
    (rules, answer), seed = QUESTIONS[question], list(QUESTIONS).index(question)
    edges = sparse(6, 7, random.Random(seed))
    if question == "every pair":  # Arcs must lead back, or the grounder knows the answer.
        edges[:5] = itertools.pairwise(range(6))
    graph = Graph([*edges, (5, 0), edges[0][::-1]], kind)
    kb = AspKB.from_text(graph.text(rules))
    space = kb.query(graph.length, [None]).parts[0].space
    engine = space._engine
    outline = Outline(grounded(graph.text(rules)))
    outline = Outline(linearised(outline) or outline.program)
    diagram = (one_by_one if question == "every pair" else top_down)(outline, NODES)
    space._engine = DiagramEngine(diagram, engine.sizes, engine.scored)
    oracle = Oracle.of_function([0, 1], graph.length, lambda labels: [int(answer(graph.far(labels)))])
    check_laws(kb, oracle, np.random.default_rng(seed), [(result, [], None) for result in (1, 0, 3, None)])


def test_random_cycles_with_joins_negation_and_choices_agree_with_iteration():
    for seed in range(30):
        chance, rules = random.Random(seed), ["concept(on, 0..1). inputs(6). #defined h/1. #defined g/1."]
        for name, lower in ("h", "on({}, 0)"), ("g", "h({})"):
            for at in range(14):
                head = f"{name}({chance.randrange(8)})"
                body = [f"{name}({chance.randrange(8)})" for _ in range(chance.choice([1, 1, 2]) * (at > 3))]
                body.append(chance.choice(["on({}, 1)", lower, "not " + lower]).format(chance.randrange(6)))
                body += [f"not {name}({chance.randrange(8)})"] * (chance.random() < 0.05)
                rules.append(f"{'{' + head + '}' if chance.random() < 0.05 else head} :- {', '.join(body)}.")
        rules.append("result(0, N) :- h(N). result(1, C) :- C = #count { N : g(N) }. :- g(0), h(0), h(1).")
        outline = Outline(grounded("\n".join(rules)))
        assert assignments(top_down(outline, NODES)) == plainly(outline), rules


@pytest.mark.parametrize(
    ("edges", "kind", "question"),
    [
        (grid(5, diagonals=True), "undirected", "left"),
        (grid(6), "undirected", "right"),
        (grid(7), "vertices", "two ends"),
        (grid(5) + [edge[::-1] for edge in grid(5)], "directed", "two ends"),
        (sparse(60, 80, random.Random(0)), "undirected", "two ends"),
        (grid(5), "undirected", "double"),
        (sparse(30, 70, random.Random(0)), "directed", "double"),
        (grid(4), "undirected", "every pair"),
        (grid(10), "directed", "two ends"),
        (grid(9), "directed", "right"),
    ],
    ids=lambda value: len(value) if isinstance(value, list) else value,
)
def test_large_graphs_compile_whatever_the_order_of_their_edges(edges, kind, question):
    (rules, answer), graph = QUESTIONS[question], Graph(random.Random(1).sample(edges, len(edges)), kind)
    kb = AspKB.from_text(graph.text(rules), limits=Limits(nodes=1 << 19))
    assert kb.engine == "compiled"
    labellings = (
        np.random.default_rng(0).random((30, graph.length)) < np.linspace(0.3, 1, 30)[:, None]
    ).tolist()
    expected = [answer(graph.far(labels)) for labels in labellings]
    assert [kb.deduce(list(map(int, labels))) for labels in labellings] == expected
    assert len(set(expected)) == 2


def test_closures_with_guards_and_holes_mean_the_same_once_rewritten():
    leaning = apart = 0
    for seed in range(60):
        chance = random.Random(seed)
        graph = Graph([*sparse(5, 6, chance), (4, 0)], chance.choice(["directed", "undirected", "vertices"]))
        guard = chance.choice(["", ", A != C", ", B != 2", ", (A + 2 * B + C) \\ 4 != 0", ", A < C"])
        rules = [f"path(A, B) :- link(A, B). path(A, C) :- path(A, B), path(B, C){guard}."]
        extras = [
            SYMMETRIC,
            "path(A, A) :- node(A).",
            "link(1, 3).",
            "{ path(2, 4) }.",
            ":- path(3, 3), on(0, 0).",
        ]
        rules += [each for each in extras if chance.random() < 0.25]
        rules.append(
            chance.choice(
                [
                    ENDS,
                    EVERY_PAIR + YES,
                    "result(N, 1) :- path(N, 1).",
                    "result(1) :- path(A, B) : node(A), node(B).",
                ]
            )
        )
        outline = Outline(grounded(graph.text("\n".join(rules))))
        expected = plainly(outline)
        if rewritten := linearised(outline):
            outline = Outline(rewritten)
            leaning += len(rewritten.rules) < len(grounded(graph.text("\n".join(rules))).rules) / 2
            assert plainly(outline) == expected, (seed, rules)
        with suppress(TooLarge):
            assert assignments(one_by_one(outline, NODES)) == expected, (seed, rules)
            apart += 1
    assert min(leaning, apart) >= 5


def test_a_symmetric_closure_is_one_search():
    text = Graph(grid(5), "directed").text(DOUBLE + SYMMETRIC + ":- node(N), N > 0, not path(0, N).")
    assert AspKB.from_text(text, limits=Limits(nodes=1 << 17)).count() == 10_286_937_043


@pytest.mark.parametrize(("size", "count"), [(3, 431), (4, 555_195), (5, 10_286_937_043)])
def test_the_connected_spanning_subgraphs_of_a_grid_are_counted(size, count):
    text = Graph(grid(size), "undirected").text(REACHED + ":- node(N), not reached(N).")
    assert AspKB.from_text(text).count() == count


def test_the_shipped_grid_takes_any_two_ends():
    kb, rng = load_kb("reachability"), np.random.default_rng(0)
    across = [(row * 6 + column, row * 6 + column + 1) for row in range(6) for column in range(5)]
    graph = Graph(
        across + [(row * 6 + column, row * 6 + column + 6) for column in range(6) for row in range(5)], ""
    )
    assert "frontier" in kb.engine_reason
    for labels in rng.integers(2, size=(40, 60)).tolist():
        source, target = rng.integers(36, size=2).tolist()
        expected = source == target or target in graph.far(labels)[source]
        assert kb.deduce(labels, facts=[f"source({source})", f"target({target})"]) == expected


def test_a_graph_that_is_too_wide_goes_to_the_solver():
    graph, limits = Graph(grid(9, diagonals=True), "undirected"), Limits(nodes=1 << 13)
    text = graph.text(QUESTIONS["two ends"][0])
    kb = AspKB.from_text(text, limits=limits)
    assert (kb.engine, kb.deduce([1] * graph.length)) == ("solver", 1)
    with pytest.raises(BudgetError, match="did not finish within the budget"):
        kb.marginals(np.full((1, graph.length, 2), 0.5), [1], budget=0.1)
