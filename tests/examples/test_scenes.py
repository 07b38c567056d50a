import gzip
import json
import operator

import numpy as np
import pytest

from abl_logic import load_kb
from examples import scenes


@pytest.fixture(scope="module")
def kb():
    return load_kb("scenes")


def random_scene(kb, number, size, random):
    objects = [
        {name: str(random.choice(values)) for name, values in kb.concepts.items()} for _ in range(size)
    ]
    return {"scene": number, "objects": objects, "relations": {"left": [[*range(at)] for at in range(size)]}}


def execute(program, scene):
    """The answer by plain Python; None if something is not unique."""
    objects, found = scene["objects"], []
    for operation, earlier, values in program:
        name, _, concept = operation.partition("_")
        a, b = [*(found[step] for step in earlier), None, None][:2]
        if name == "unique" and len(a) != 1:
            return None
        found.append(apply(name, concept, a, b, values, objects, scene["relations"]))
    return found[-1]


def apply(name, concept, a, b, values, objects, relations):
    everything = set(range(len(objects)))
    return {
        "scene": lambda: everything,
        "filter": lambda: {at for at in a if objects[at][concept] == values[0]},
        "unique": lambda: min(a),
        "relate": lambda: set(relations[values[0]][a]),
        "same": lambda: {at for at in everything - {a} if objects[at][concept] == objects[a][concept]},
        "query": lambda: objects[a][concept],
        "count": lambda: len(a),
        "exist": lambda: bool(a),
        "union": lambda: a | b,
        "intersect": lambda: a & b,
        "less": lambda: operator.lt(a, b),
        "greater": lambda: operator.gt(a, b),
    }[name]()


SCENE = ["scene", [], []]
TWO_SETS = [SCENE, ["filter_size", [0], ["large"]], ["filter_material", [0], ["metal"]]]
THE_CUBE = [SCENE, ["filter_shape", [0], ["cube"]], ["unique", [1], []]]
PROGRAMS = [
    *([*TWO_SETS, [both, [1, 2], []], ["count", [3], []]] for both in ("union", "intersect")),
    *(
        [*TWO_SETS, ["count", [1], []], ["count", [2], []], [compare, [3, 4], []]]
        for compare in ("less_than", "greater_than")
    ),
    [*THE_CUBE, ["same_size", [2], []], ["count", [3], []]],
    [*THE_CUBE, ["relate", [2], ["left"]], ["filter_size", [3], ["small"]], ["exist", [4], []]],
    [*THE_CUBE, ["relate", [2], ["left"]], ["unique", [3], []], ["query_color", [4], []]],
    [*THE_CUBE, ["query_material", [2], []]],
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_rules_execute_a_question(kb, program):
    random, answers = np.random.default_rng(0), set()
    for _ in range(60):
        scene = random_scene(kb, 0, 4, random)
        labels, facts = scenes.labels_of(kb, scene), scenes.facts_of(program, scene)
        found = kb.deduce(labels, facts=facts) if kb.consistent(labels, facts=facts) else None
        assert repr(found) == repr(execute(program, scene))
        answers.add(found)
    assert len(answers - {None}) > 1


def test_guessing_the_shared_value_changes_no_marginal(kb):
    random = np.random.default_rng(0)
    probs = [{name: random.dirichlet(np.ones(len(values)), 4) for name, values in kb.concepts.items()}]
    facts = [scenes.facts_of([*THE_CUBE, ["same_color", [2], []], ["count", [3], []]], {})]
    (plain,), (guessed,) = (
        each.marginals(probs, [1], facts=facts) for each in (kb, load_kb("scenes", constants={"guess": 1}))
    )
    for name in kb.concepts:
        np.testing.assert_allclose(guessed[name], plain[name])


def test_answers_alone_teach_the_attributes(kb, tmp_path):
    random = np.random.default_rng(0)
    counts = [
        [SCENE, [f"filter_{name}", [0], [value]], ["count", [1], []]]
        for name, values in kb.concepts.items()
        for value in values
    ]
    for split, size in ("train", 300), ("val", 30):
        made = [random_scene(kb, number, 3, random) for number in range(size)]
        asked = [
            {"scene": number, "program": program, "answer": execute(program, made[number])}
            for number, program in enumerate(counts * 2)
        ]
        for name, lines in ("scenes", made), ("questions", asked):
            text = "\n".join(map(json.dumps, lines))
            (tmp_path / f"{name}_{split}.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    attributes, _ = scenes.main(["--data", str(tmp_path), "--tries", "40", "--epochs", "5"])
    assert attributes > 0.75  # Chance is 0.36.


def test_the_rules_give_the_answers_of_clevr(kb, outside):
    folder = outside / "data" / "clevr"
    questions, known, _ = scenes.load(folder, "train", lambda number: number < 100, np.random.default_rng(0))
    found = [kb.deduce(scenes.labels_of(kb, known[number]), facts=facts) for number, facts, _ in questions]
    assert found and found == [answer for *_, answer in questions]
