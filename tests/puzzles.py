"""Puzzles as a textbook would write them, and seeded random ones."""

import itertools
import random

_GRID = "concept(d, 1..n). inputs(n * n). line(I, r(I / n); I, c(I \\ n)) :- input(I). "
_PEERS = _GRID + "peer(I, J) :- line(I, L), line(J, L), I < J. "
LATIN_SQUARES = {
    "pairs": _PEERS + ":- peer(I, J), d(I, V), d(J, V).",
    "counts": _GRID + ":- line(_, L), concept(d, V), #count { I : line(I, L), d(I, V) } != 1.",
    "covering": _GRID + "has(L, V) :- line(I, L), d(I, V). :- line(_, L), concept(d, V), not has(L, V).",
    "helpers": _PEERS + "at(I, V) :- d(I, V). clash(I, J) :- peer(I, J), at(I, V), at(J, V). "
    "bad :- clash(_, _). good :- not bad. :- not good.",
    "result": _PEERS + "bad :- peer(I, J), d(I, V), d(J, V). result(no) :- bad. result(yes) :- not bad.",
}


def queens(n):
    return (
        f"concept(q, 1..{n}). inputs({n}). :- q(I, V), q(J, V), I < J. "
        ":- q(I, V), q(J, W), I < J, J - I = |V - W|."
    )


def colouring(nodes, edges, colours, seed=0):
    """Of a random graph that has one."""
    chance = random.Random(seed)
    planted = [node % colours for node in range(nodes)]
    pairs = [pair for pair in itertools.combinations(range(nodes), 2) if planted[pair[0]] != planted[pair[1]]]
    facts = " ".join(f"edge{pair}." for pair in chance.sample(pairs, edges))
    return f"concept(c, 1..{colours}). inputs({nodes}). {facts} :- edge(I, J), c(I, V), c(J, V)."


def random_puzzle(seed, least=4, most=9):
    """Pairs, counts, sums, helpers, guesses, recursion, facts and results, over random inputs."""
    chance = random.Random(seed)
    length, values = chance.randint(least, most), chance.randint(2, 4)

    def some(count):
        return ";".join(map(str, chance.sample(range(length), min(count, length))))

    def label():
        return "not " * (chance.random() < 0.2) + f"c({chance.randrange(length)},{chance.randint(1, values)})"

    def rules(at):
        group = f"in({at},({some(chance.randint(2, values + 1))}))."
        (one, other), guess = chance.sample(range(length), 2), f"g({at % 2})"
        return chance.choice(
            [
                f"in({at},({some(values)})). :- in({at},I), in({at},J), I < J, c(I,V), c(J,V).",
                f":- c({one},V), c({other},V).",
                f":- {label()}, {label()}, {label()}.",
                f"{group} :- #sum {{ V,I : in({at},I), c(I,V) }} = {chance.randint(3, 8)}.",
                f"{group} bad :- in({at},I), in({at},J), I < J, c(I,V), c(J,V).",
                f"#external e({at}). :- e({at}), c({one},V), c({other},V).",
                f"h({at}) :- {label()}, {label()}. bad :- h({at}), {label()}.",
                *[f"{{ {guess} }} :- {label()}. :- {guess}, {label()}. :- not {guess}, {label()}."] * guesses,
                *[f"r({one}) :- r({other}), {label()}. r({other}) :- r({one}). r({one}) :- {label()}."]
                * recursion,
            ]
        )

    guesses, recursion = chance.random() < 0.3, 2 * (chance.random() < 0.3)
    lines = [f"concept(c,1..{values}). inputs({length}). #defined bad/0. #defined r/1. #defined h/1."]
    lines += [rules(at) for at in range(chance.randint(length // 2, 3 * length // 2))]
    ending = [
        ":- bad. :- r(0).",
        "result(0) :- bad. result(1) :- not bad, not r(1).",
        "result(N) :- N = #count { 0,I : h(I); 1,I : r(I); 2 : bad }.",
        "result(I,V) :- c(I,V), I < 2, not bad.",
    ]
    return "\n".join([*lines, chance.choice(ending)])
