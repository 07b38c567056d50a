"""ProbLog's own tests, read from its checkout, and its graph and smokers programs on larger data."""

import random
import re
from collections import Counter
from pathlib import Path

from abl_logic import AblError, load_program
from benchmarks.harness import Peer, Row, comparison, empty_cache, once, race, sized

CHECKOUT = Peer("ProbLog's tests", checkout="ML-KULeuven/problog")
PROBLOG = Peer("ProbLog", "problog==2.3.0 pysdd")
NEEDS_MORE = re.compile(r"library\((db|scope)\)|consult\(|\.py'")
ERRORS = {
    "CallModeError": "wrong arguments",
    "InconsistentEvidenceError": "evidence is inconsistent",
    "IndirectCallCycleError": "a cycle through findall",
    "NegativeCycle": "a negative cycle",
    "NonGroundProbabilisticClause": "probabilistic clause is not ground",
    "NonGroundQuery": "is not ground",
    "UnknownClause": "unknown predicate",
}


def stated(text):
    """The name of an error, or else a probability for each atom."""
    blocks = re.findall(r"(?m)^%Expected outcome:.*\n((?:[ \t]*% \s*\S.*\n)*)", text)
    lines = [line.strip()[1:].rsplit(None, 1) for line in "".join(blocks).splitlines()]
    lines += re.findall(r"(?m)^query\((.*)\)\s*\.\s*% outcome:\s*(\S+)", text)
    errors = [last for first, last in lines if first.strip().lower() == "error"]
    return errors[0] if errors else spelled(lines)


def spelled(pairs):
    """ProbLog's numbers for unbound variables are an accident of its engine."""
    return {re.sub(r"\b(X|V_)\d+", "_", atom.strip()): float(number) for atom, number in pairs}


def verdict(path):
    """A stated error must be raised for the same cause, and stated atoms must be spelled the same."""
    expected = stated(path.read_text(encoding="utf-8"))
    try:
        found = spelled(load_program(path).probabilities().items())
    except AblError as error:
        return "right" if isinstance(expected, str) and ERRORS[expected] in str(error) else "refused"
    is_same = isinstance(expected, dict) and found.keys() == expected.keys()
    return "right" if is_same and all(abs(found[a] - expected[a]) < 5e-8 for a in found) else "wrong"


@comparison
def system_tests():
    """ProbLog's system tests, against the outcome that each states."""
    paths = sorted((CHECKOUT.folder / "test").glob("*.pl"))
    verdicts = {path: verdict(path) for path in paths}
    alone = [path for path in paths if not NEEDS_MORE.search(path.read_text(encoding="utf-8"))]
    for what, among in ("that need no other file, database or scope library", alone), ("in all", paths):
        counts = Counter(map(verdicts.get, among))
        yield Row(
            f"stated outcome, of those {what}",
            f"{counts['right']} of {len(among)}",
            counts["right"] / len(among),
            "%",
        )
        for kind in "refused", "wrong":
            names = ", ".join(path.stem for path in among if verdicts[path] == kind)
            yield Row(kind, names, counts[kind], "tests")
    assert "wrong" not in verdicts.values()


def rules_of(name, data):
    """One of ProbLog's tests, without its queries and the lines that match `data`."""
    text = (CHECKOUT.folder / "test" / name).read_text(encoding="utf-8")
    return re.sub(rf"(?m)^(%|query|{data}).*\n", "", text)


def graph(side, both_ways):
    """Corner to corner on a grid."""
    chance, nodes = random.Random(0), range(side * side)
    edges = [(at, at + 1) for at in nodes if (at + 1) % side] + [(at, at + side) for at in nodes[:-side]]
    edges += [(b, a) for a, b in edges if both_ways]
    facts = "".join(f"0.{chance.randint(4, 9)}::edge({a},{b}).\n" for a, b in edges)
    return f"{rules_of('7_probabilistic_graph.pl', '0')}\n{facts}query(path(0,{nodes[-1]}))."


def smokers(people, friends):
    """Each newcomer befriends so many, the popular rather than others. Everybody is asked about."""
    chance, pairs = random.Random(0), [(1, 2)]
    for new in range(3, people + 1):
        known, chosen = [each for pair in pairs for each in pair], set()
        while len(chosen) < friends:
            chosen.add(chance.choice(known))
        pairs += [(new, old) for old in sorted(chosen)]
    facts = [f"person({at})." for at in range(1, people + 1)]
    facts += [f"friend({a},{b}). friend({b},{a})." for a, b in pairs]
    queries = [f"query({name}(X)) :- person(X)." for name in ("smokes", "asthma")]
    return "\n".join([rules_of("8_smokers_network.pl", "person|friend"), *facts, *queries])


def ours(text):
    empty_cache()
    Path("program.pl").write_text(text)
    return lambda: [value for _, value in sorted(load_program("program.pl").probabilities().items())]


def theirs(text):
    """As its command does by default: with SDDs, and evidence propagated."""
    from problog import get_evaluatable
    from problog.program import PrologString

    def answer():
        found = get_evaluatable().create_from(PrologString(text), propagate_evidence=True).evaluate()
        return [found[atom] for atom in sorted(found, key=str)]

    return answer


@comparison
def scaled():
    """From the text of a program to its probabilities, in processes that have already started."""
    race("", "", ours, {PROBLOG: theirs}, graph(3, both_ways=True), timer=once, atol=1e-9)
    cases = [("paths, one way", f"{n} by {n}", graph(n, False)) for n in sized([5, 7], [5, 6, 7])]
    cases += [("paths, both ways", "4 by 4", graph(4, True))]
    cases += [("smokers", f"{n} people", smokers(n, 2)) for n in sized([6, 10], [6, 8, 10, 11])]
    cases += [("smokers in a tree", f"{n} people", smokers(n, 1)) for n in sized([200], [50, 200])]
    for what, size, text in cases:
        yield from race(what, size, ours, {PROBLOG: theirs}, text, timer=once, atol=1e-9)
    for what, size, text in [  # Alone, as ProbLog needs over a minute.
        ("paths, one way", "12 by 12", graph(12, False)),
        ("paths, both ways", "5 by 5", graph(5, True)),
        ("paths, both ways", "7 by 7", graph(7, True)),
        ("smokers", "25 people", smokers(25, 2)),
    ]:
        yield from race(what, size, ours, {}, text, timer=once)
