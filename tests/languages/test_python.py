import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from abl_logic import BudgetError, InputError, KBBase, KnowledgeError
from abl_logic.knowledge.lattice import enumerate_label_assignments, top_k_satisfying
from tests.laws import check_laws
from tests.oracle import Oracle


def python_kb(function, *arguments, **options):
    return type("Rules", (KBBase,), {"logic_forward": staticmethod(function)})(*arguments, **options)


@pytest.mark.parametrize("seed", range(10))
def test_laws_on_random_functions(seed, engine):
    chance, values, length = random.Random(seed), ["a", 5, -1.5], seed % 4 + 1
    table = {labels: chance.choice([0, 1, "x", None]) for labels in itertools.product(values, repeat=length)}
    table[("a",) * length], table[(5,) * length] = "x", 0
    oracle = Oracle.of_function(values, length, lambda labels: {table[tuple(labels)]} - {None})
    kb = python_kb(lambda labels: table[tuple(labels)], values, engine=engine)
    check_laws(
        kb, oracle, np.random.default_rng(seed), [(result, [], None) for result in (0, 1, "x", 9, None)]
    )


@pytest.mark.parametrize("result", [0.3, np.float64(0.3), np.float32(0.3), torch.tensor(0.3)])
def test_floats_match(engine, result):
    assert python_kb(lambda labels: sum(labels), [0.1, 0.2], engine=engine).count(result, length=2) == 2


def test_max_err_may_take_in_several_results(engine):
    kb = python_kb(lambda labels: sum(labels), range(3), max_err=1, engine=engine)
    probs = np.full((4, 2, 3), 1 / 3)
    assert (kb.log_prob(probs, [2, 0.5, 5, 5.5]).exp() * 9).tolist() == pytest.approx([7, 3, 1, 0])


def test_logic_forward_may_read_the_inputs():
    kb = python_kb(lambda labels, x: sum(labels) * x, range(3))
    probs = np.full((2, 2, 3), 1 / 3)
    assert [answer.labels for answer in kb.abduce(probs, [4, 0], inputs=[1, 7])] == [[[2, 2]], [[0, 0]]]
    assert (kb.log_prob(probs, [4, 4], inputs=[1, 2]).exp() * 9).tolist() == pytest.approx([1, 3])
    assert kb.deduce([1, 2], inputs=10) == 30
    with pytest.raises(InputError, match="pass inputs="):
        kb.abduce(probs, [4, 0])


def test_attributes_and_several_concepts(engine):
    def score(labels):
        return labels["size"][0] * sum(labels["attributes"][0])

    kb = python_kb(score, {"size": [1, 10]}, attributes="ab", lengths=[1], engine=engine)
    (answer,) = kb.abduce({"size": [[[0.9, 0.1]]], "attributes": [[[0.2, 0.6]]]}, [10])
    assert answer.labels == [{"size": [10], "attributes": [[0, 1]]}]


def test_an_exception_names_the_labels_and_the_line(engine):
    with pytest.raises(KnowledgeError, match=r"test_python.py:\d+: .*ZeroDivisionError.* labels \[1, 0\]"):
        python_kb(lambda labels: labels[0] / labels[1], [1, 0], engine=engine).count(1, length=2)


def test_a_large_space_is_searched_and_never_answered_inconsistently():
    kb = python_kb(lambda labels: sum(labels), range(10))
    probs = np.tile([0.9, *[0.1 / 9] * 9], (2, 8, 1))
    near, far = kb.abduce(probs[:1], [3])[0], kb.abduce(probs[1:], [72], budget=0.05)[0]
    assert (kb.engine, near.status, sum(near.labels[0]), far.status, far.labels) == (
        "solver",
        "optimal",
        3,
        "budget",
        [],
    )
    assert kb.abduce(probs[:1], [3], max_iter=1)[0].status == "budget"
    with pytest.raises(BudgetError):
        kb.marginals(probs, [3, 3], budget=0.05)


def test_knowledge_bases_do_not_disturb_each_other(engine):
    kbs = [
        python_kb(function, [2, 3], engine=engine) for function in (lambda v: sum(v), lambda v: math.prod(v))
    ]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda kb: kb.deduce([2, 3]), kbs * 5)) == [5, 6] * 5


def test_forget_drops_the_table():
    factor = [1]
    kb = python_kb(lambda labels: labels[0] * factor[0], range(3))
    assert kb.deduce([2]) == 2
    factor[0] = 5
    kb.forget()
    assert kb.deduce([2]) == 10


def test_assigning_an_attribute_drops_the_table_unless_the_function_does_it():
    class Scaled(KBBase):
        factor, calls = 1, 0

        def logic_forward(self, labels):
            self.calls += 1
            return labels[0] * self.factor

    kb = Scaled(range(3))
    assert (kb.deduce([2]), kb.logic_forward([2]), kb.deduce([1]), kb.calls) == (2, 2, 1, 4)
    kb.factor = 5
    assert kb.deduce([2]) == 10


def test_a_result_in_single_precision_matches(engine):
    kb = python_kb(lambda labels: torch.tensor(labels).sum(), [0.1, 0.2], engine=engine)
    assert (kb.count(0.3, length=2), kb.count(0.3001, length=2)) == (2, 0)


def test_parts_of_the_wrong_type_show_both(engine):
    with pytest.raises(InputError, match=r"a list holding text, but Rules derives a list holding a number"):
        python_kb(lambda labels: labels, [1, 2], engine=engine).count(["1", "2"], length=2)


@pytest.mark.parametrize("name", ["groups", "engine", "limits"])
def test_a_subclass_cannot_take_our_names_unawares(name):
    with pytest.raises(KnowledgeError, match=f"self.{name}, so Rules needs another name"):
        setattr(python_kb(lambda labels: 1, [0]), name, [])


def test_values_must_be_distinct():
    with pytest.raises(KnowledgeError, match="1 and True are equal"):
        python_kb(sum, [1, True])


def test_assignments_come_in_descending_probability():
    probs = np.random.default_rng(0).dirichlet(np.ones(4), 3)
    expected = sorted(
        itertools.product(range(4), repeat=3), key=lambda labels: -math.prod(probs[range(3), labels])
    )
    listed = list(enumerate_label_assignments(probs))
    assert [tuple(labels) for labels, _, _ in listed] == expected
    assert all(joint == pytest.approx(math.prod(each)) for _, joint, each in listed)
    assert len(list(enumerate_label_assignments(probs, max_iter=5))) == 5


def test_the_fallback_is_asked_for_and_marked():
    probs = [[0.9, 0.1], [0.6, 0.4]]
    found = top_k_satisfying(probs, lambda labels: "b" in labels, 2, idx_to_label={0: "a", 1: "b"})
    assert (found, found.status) == (([["a", "b"], ["b", "a"]], pytest.approx([0.36, 0.06])), "optimal")
    none = top_k_satisfying(probs, lambda _: False)
    assert (none, none.status, none.is_fallback) == (([], []), "impossible", False)
    guess = top_k_satisfying(probs, lambda _: False, max_iter=2, fallback=True)
    assert (guess[0], guess.status, guess.is_fallback) == ([[0, 0]], "budget", True)


@dataclass(unsafe_hash=True)
class Box:
    content: int

    def clear(self):
        self.content = None


EDITABLE = [lambda n: [n], lambda n: {n}, lambda n: {"n": n}, Box, lambda n: ({n},), lambda n: [Box(n)]]


def spoil(value):
    (value[0] if isinstance(value, tuple) or value == [Box(1)] else value).clear()


@pytest.mark.parametrize("make", EDITABLE)
def test_editing_a_result_leaves_the_knowledge_base_as_it_was(make, engine):
    kb = python_kb(lambda labels: make(sum(labels)), range(2), engine=engine)
    spoil(kb.deduce([0, 1]))
    assert (kb.deduce([1, 0]), kb.count(make(1), length=2)) == (make(1), 2)


@pytest.mark.parametrize("make", EDITABLE)
def test_editing_a_label_leaves_the_knowledge_base_as_it_was(make, engine):
    def ones(labels):
        count = labels.count(make(1))
        for label in labels:
            spoil(label)
        return count

    kb = python_kb(ones, given := [make(0), make(1)], engine=engine)
    for label in given[1], kb.pseudo_label_list[1], kb.abduce([[[0.5, 0.5]]], [1])[0].labels[0][0]:
        spoil(label)
    assert kb.abduce([[[0.5, 0.5]] * 2], [2])[0].labels == [[make(1)] * 2]
    assert kb.deduce([make(1), make(0)]) == 1


@pytest.mark.parametrize(
    ("function", "reads"),
    [
        (lambda labels, factor=1: labels[0] * factor, False),
        (lambda labels, factor=None: labels[0] * (factor or 1), False),
        (lambda labels, x=1: labels[0] * x, False),
        (lambda labels, x=None: labels[0] * x, True),
        (lambda labels, factor: labels[0] * factor, True),
    ],
)
def test_which_second_parameter_gets_the_inputs(function, reads):
    assert python_kb(function, range(3)).deduce([2], inputs=10) == (20 if reads else 2)
