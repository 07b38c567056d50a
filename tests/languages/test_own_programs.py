"""Each example its own program: against clingo run on the file with the facts and labels pasted in."""

import itertools
import pickle
import random
import sqlite3

import clingo
import numpy as np
import pytest

from abl_logic import AspKB, InputError, Limits, load_kb
from tests.laws import check_laws
from tests.oracle import Oracle, World

WALK = """
concept(open, 0..1).  inputs(1..4).
#defined door/3.  #defined start/1.  #defined goal/1.
at(A) :- start(A).
at(B) :- at(A), door(I, A, B), open(I, 1).
result(yes) :- at(B), goal(B).
result(no) :- not result(yes).
"""
CORRIDOR = ["door(0,hall,den)", "door(1,den,yard)", "start(hall)", "goal(yard)"]


def pasted(text, values, length, examples):
    """The oracle of a program with the one concept `open`."""
    worlds = []
    for facts in sorted(set(map(frozenset, examples)), key=sorted):
        for labels in itertools.product(values, repeat=length):
            control = clingo.Control(["0", "-Wnone"])
            atoms = [*facts, *(f"open({at},{label})" for at, label in enumerate(labels))]
            control.add(f"{text} input(0..{length - 1}). " + "".join(f"{atom}." for atom in atoms))
            control.ground()
            with control.solve(yield_=True) as models:
                found = [
                    [atom for atom in model.symbols(atoms=True) if atom.name == "result"] for model in models
                ]
            results = [{(None, plain(atom.arguments[0])) for atom in atoms} for atoms in found]
            worlds.append(World({"open": list(labels)}, results, facts=facts))
    return Oracle({"open": list(values)}, worlds)


def plain(term):
    kind = term.type.name
    return term.number if kind == "Number" else term.string if kind == "String" else str(term)


def house(chance):
    rooms = chance.sample(["a", "b", '"Big hall"', "7", "-2", "yes", "f(1)", "(1,2)", '"50%s"'], 3)
    doors = [f"door({chance.randrange(3)},{a},{b})" for a, b in (chance.sample(rooms, 2) for _ in range(4))]
    return [*dict.fromkeys(doors), f"start({rooms[0]})", f"goal({rooms[2]})"]


@pytest.mark.parametrize(
    "rules",
    [
        "",
        "result(B) :- at(B), goal(B), B != f(1), B != (1,2).",
        ":- at(A), at(B), start(A), goal(B), A < B.",
        ":- at(a).",
        ":- at(f(X)).",
        "#const b = 7.",
        "lit(A) :- at(A), A = 1..9. :- lit(A), goal(A).",
        "least(M) :- M = #min { A : at(A) }. :- least(A), goal(A).",
        ":- #count { A : at(A); I : input(I), open(I, 0); 7 } > 4.",
        "-at(A) :- goal(A), open(0, 0).",
        "odd :- goal(A), at(A), open(1, 1), not odd.",
        "{ lamp(A) } :- at(A). :~ not lamp(A), at(A). [1, A] result(2) :- lamp(A), goal(A).",
    ],
)
def test_renaming_and_pruning_change_no_answer(asp, engine, rules):
    chance = random.Random(rules)
    examples = [house(chance) for _ in range(12 if engine == "compiled" else 3)] + [[]]
    oracle = pasted(WALK + rules, (0, 1), 3, examples)
    results = {world.facts: sorted(set().union(*world.results), key=str) for world in oracle.worlds[::-1]}
    observations = [
        (chance.choice([*results[frozenset(facts)], (None, "yes")])[1], facts, None) for facts in examples
    ]
    check_laws(asp(WALK + rules), oracle, np.random.default_rng(0), observations)


def test_a_result_comes_back_in_the_examples_own_names(asp):
    kb = asp("concept(pick, 0..1). inputs(1). #defined name/2. result(N) :- pick(0, I), name(I, N).")
    facts = [["name(0,ann)", "name(1,bob)"], ['name(0,"Cy d")', "name(1,5)"], ["name(0,bob)", "name(1,ann)"]]
    assert [kb.deduce([1], facts=each) for each in facts] == ["bob", 5, "ann"]
    found = kb.log_prob([[[0.25, 0.75]]] * 3, ["ann", "Cy d", "ann"], facts=facts).exp()
    assert found.tolist() == pytest.approx([0.25, 0.25, 0.75])
    assert kb.programs.library.built == 1
    with pytest.raises(InputError, match=r"example 0: .*equal in Python"):
        kb.deduce([1], facts=["name(0,ann)", 'name(1,"ann")'])


def test_programs_that_differ_in_names_and_order_are_built_once_for_all_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path))
    chance, examples = random.Random(0), []
    for _ in range(30):
        a, b, c, d, e = (f"room{each}" for each in chance.sample(range(100), 5))
        doors = [(0, a, b), (0, a, c), (0, b, d), (1, c, d), (1, d, e), (1, e, a)]
        atoms = [*("door({}, {}, {})".format(*door) for door in doors), f"start({a})", f"goal({e})."]
        examples.append(chance.sample(atoms, len(atoms)))

    def built():
        kb = AspKB.from_text(WALK)
        found = kb.log_prob(np.full((30, 2, 2), 0.5), ["yes"] * 30, facts=examples).exp()
        assert found.tolist() == pytest.approx([0.25] * 30)
        return kb.programs.library.built

    assert (built(), built()) == (1, 0)
    with sqlite3.connect(store := tmp_path / "programs.sqlite") as database:
        database.execute("UPDATE kept SET content = CAST('x' || content AS BLOB)")
    database.close()
    assert (built(), built()) == (1, 0)
    store.write_bytes(b"no database" * 99)
    assert (built(), built()) == (1, 0)


def test_the_cache_is_bounded_and_earlier_queries_stay_true(tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path))
    text = "concept(d, 0..9). inputs(1). #defined add/1. result(D + N) :- d(0, D), add(N)."
    kb, queries = AspKB.from_text(text, limits=Limits(cache_gb=(most := 60_000) / 2**30)), []
    for start in range(0, 300, 10):
        numbers = range(start, start + 10)
        queries.append(kb.query(1, [n + n % 10 for n in numbers], [[f"add({n})"] for n in numbers]))
        assert kb.programs.library.shelf().size <= most
    assert (tmp_path / "programs.sqlite").stat().st_size <= most
    for query in queries:
        assert query.best({"d": np.zeros((10, 1, 10))}).labels["d"].ravel().tolist() == list(range(10))


@pytest.mark.parametrize(
    ("fact", "complaint"),
    [
        ("dor(0,a,b)", "did you mean door/3"),
        ("door(0,a)", "did you mean door/3"),
        ("open(0,1)", "neither #defined nor"),
        ("result(yes)", "neither #defined nor"),
        ("start(X)", "holds a variable"),
        ("start(_)", "holds a variable"),
        ("start(1..999999999)", "not one ground atom"),
        ("start(a;b)", "not one ground atom"),
        ("start(2**40)", "not one ground atom"),
        ("start(1\\0)", "not one ground atom"),
        ("start(a) :- goal(a)", "not one ground atom"),
        ("start(a). result(yes)", "not one ground atom"),
        ("start(a) % why", "not one ground atom"),
        ("start(a). #script (python) x #end", "not one ground atom"),
        ("start(@f(1))", "not one ground atom"),
        ("start(é)", "not one ground atom"),
        ('start("a\0")', "not one ground atom"),
        ('start("a\n")', "not one ground atom"),
        ("start(not)", "not one ground atom"),
        ("start(a", "not one ground atom"),
        ("", "not one ground atom"),
        ("start(4294967297)", "overflows"),
        ("start(" + "f(" * 5000 + "a" + ")" * 5001, "nested"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_facts_stay_data(walk, fact, complaint):
    with pytest.raises(InputError, match=f"^example 2: .*{complaint}"):
        walk.abduce(
            [[[0.5, 0.5]] * length for length in (2, 1, 2)], facts=[CORRIDOR, None, [*CORRIDOR, fact]]
        )


@pytest.fixture(scope="module")
def walk():
    return AspKB.from_text(WALK)


def test_facts_come_in_any_container_and_a_copy_of_the_kb_takes_them(walk):
    symbols = [clingo.parse_term(fact) for fact in CORRIDOR]
    facts = [
        iter(CORRIDOR),
        set(CORRIDOR),
        np.array(CORRIDOR),
        symbols,
        [f" {each} . " for each in CORRIDOR],
        None,
    ]
    found = pickle.loads(pickle.dumps(walk)).log_prob(np.full((6, 2, 2), 0.5), ["yes"] * 6, facts=facts)
    assert found.exp().tolist() == pytest.approx([0.25] * 5 + [0])
    assert walk.deduce([1, 1], facts=iter(CORRIDOR)) == "yes"
    assert walk.deduce([1, 1]) == "no"


@pytest.mark.parametrize(
    ("rules", "fact", "complaint"),
    [
        ("result(N * N) :- n(N).", "n(50000)", r"kb.lp:1: integer overflow"),
        ("result(6 / N) :- n(N).", "n(0)", r"kb.lp:1: operation undefined"),
        ("m(1..N) :- n(N). result(1) :- m(X), d(0, X).", "n(99999)", "limit of 2,000 rules"),
        ("inputs(N) :- n(N), N > 3.", "n(5)", "inputs/1 may depend on the file's own facts only"),
    ],
)
def test_a_program_that_goes_wrong_names_its_example(asp, rules, fact, complaint):
    kb = asp(f"concept(d, 0..1). inputs(1). #defined n/1. {rules}", limits=Limits(rules=2000))
    with pytest.raises(InputError, match=f"^example 2: .*{complaint}"):
        kb.abduce(np.full((4, 1, 2), 0.5), facts=[["n(1)"], ["n(2)"], [fact], ["n(3)"]])
    assert kb.count(facts=["n(2)"]) == 2


def test_a_file_may_make_no_sense_without_facts(asp):
    kb = asp("concept(d, 1..2). inputs(1). #defined n/1. result(D * M) :- d(0, D), M = #max { N : n(N) }.")
    assert kb.deduce([2], facts=["n(3)", "n(5)"]) == 10
    with pytest.raises(InputError, match=r"example 0: kb.lp:1: operation undefined"):
        kb.deduce([2])


def test_facts_say_what_an_example_shows(asp):
    kb = asp("""
        concept(digit, 0..2). concept(sign, (minus; plus)). inputs(1..4). #defined is_sign/1.
        shows(I, sign) :- is_sign(I).  shows(I, digit) :- input(I), not is_sign(I).
        result(S) :- S = #sum { D, I : digit(I, D), not sign(I - 1, minus); -D, I : digit(I, D), sign(I - 1, minus) }.
    """)  # noqa: E501
    digit, sign = [0.2, 0.3, 0.5], [0.1, 0.9]
    probs = [{"digit": [digit] * 2, "sign": [sign]}] * 2 + [{"digit": [digit], "sign": []}]
    facts = [["is_sign(1)"], ["is_sign(2)"], []]
    expected = [0.1 * 0.3 * 0.5 + 0.1 * 0.2 * 0.3, 0, 0]
    assert kb.log_prob(probs, [-1] * 3, facts=facts).exp().tolist() == pytest.approx(expected)
    assert [answer.labels[0] for answer in kb.abduce(probs, [-2, 4, 1], facts=facts)] == [
        {"digit": [0, 2], "sign": ["minus"]},
        {"digit": [2, 2], "sign": ["plus"]},
        {"digit": [1], "sign": []},
    ]
    assert kb.deduce({"digit": [1], "sign": ["minus"]}, facts=["is_sign(0)"]) == -1
    assert kb.count(0, length=3, facts=["is_sign(1)"]) == 4
    with pytest.raises(InputError, match="example 2: with its facts, no number of inputs"):
        kb.abduce(probs, facts=[facts[0], facts[1], ["is_sign(0)"]])


def test_facts_declare_unknowns_and_priors(asp):
    kb = asp("""
        concept(d, 0..1). inputs(1). #defined coin/2. #defined calm/0.
        unknown(noise, 0..1). prior(noise, 0, 3) :- calm.
        unknown(C, 0..1) :- coin(C, _). prior(C, 1, W) :- coin(C, W).
        result(S) :- S = #sum { D, d : d(0, D); V, N : chosen(N, V) }.
    """)
    facts, probs = [["coin(a,3)", "coin(b,1)"], ["calm"], [], ["coin(a,9)"]], [[[0.4, 0.6]]] * 4

    def chances(**options):
        return kb.log_prob(probs, [0] * 4, facts=facts, **options).exp().tolist()

    assert kb.priors == {"noise": {0: 0.5, 1: 0.5}}
    assert chances() == pytest.approx([0.025, 0.3, 0.2, 0.02])
    assert chances(unknowns={"a": 0}) == pytest.approx([0.1, 0.3, 0.2, 0.2])
    assert chances(priors={"b": [1, 0], "noise": [1, 0]}) == pytest.approx([0.1, 0.4, 0.4, 0.04])
    kb.set_prior("noise", {0: 1, 1: 3})  # An example's own prior stays as its facts have it.
    assert chances() == pytest.approx([0.0125, 0.3, 0.1, 0.01])
    assert [answer.unknowns[0] for answer in kb.abduce(probs, [4, 1, 2, 2], facts=facts)][:3] == [
        {"noise": 1, "a": 1, "b": 1},
        {"noise": 0},
        {"noise": 1},
    ]
    assert kb.deduce([0], facts=["calm", "coin(a,9)"]) == 1
    with pytest.raises(InputError, match="no unknown 'c'"):
        chances(unknowns={"c": 0})


@pytest.mark.parametrize("limits", [Limits(nodes=3000, labellings=100), Limits(rules=400)])
def test_externals_that_do_not_compile_as_a_whole_are_compiled_by_example(limits):
    domain = "room(1..9). #external door(I, A, B) : input(I), room(A), room(B). #external start(1..9)."
    text = WALK.replace("#defined door/3.  #defined start/1.  #defined goal/1.", f"{domain} goal(9).")
    kb, chance = AspKB.from_text(text.replace("1..4", "3"), limits=limits), random.Random(0)
    examples = [
        ["start(1)", *(f"door({at},{chance.choice([1, 2])},{to})" for at, to in enumerate((2, 9, 9)))]
    ] * 2
    oracle = pasted(WALK + "goal(9).", (0, 1), 3, [*examples, []])
    observations = [("yes", examples[0], None), ("no", examples[1], None), ("no", [], None)]
    check_laws(kb, oracle, np.random.default_rng(0), observations)
    assert kb.engine == "compiled"
    assert "each example's program" in kb.engine_reason
    with pytest.raises(InputError, match="example 0: "):
        kb.count(facts=["start(10)"])


def test_the_solver_takes_the_examples_that_do_not_compile():
    text = WALK + ":~ open(0, 1), start(odd). [1] :- open(2, 0), start(odd)."
    kb, examples = AspKB.from_text(text, limits=Limits(labellings=7)), [CORRIDOR, [*CORRIDOR, "start(odd)"]]
    assert kb.abduce([[[0.5, 0.5]] * 3], ["yes"], facts=examples[:1])[0].status == "optimal"
    assert kb.is_compiled()
    oracle = pasted(text, (0, 1), 3, examples)
    found = kb.log_prob(np.full((4, 3, 2), 0.5), ["yes"] * 4, facts=examples * 2).exp().tolist()
    assert found == pytest.approx([len(oracle.consistent("yes", facts)) / 8 for facts in examples * 2])
    assert not kb.is_compiled()


def test_kinship_follows_the_shortest_way():
    kb = load_kb("kinship")
    story = ["mentions(0,ann,bob)", "mentions(1,bob,cy)", "mentions(2,cy,bob)", "mentions(3,cy,di)"]
    labels = ["father", "mother", "son", "daughter"]
    assert [kb.deduce(labels, facts=[*story, f"asked(ann,{who})"]) for who in ("cy", "di")] == [
        "grandmother",
        "aunt",
    ]
