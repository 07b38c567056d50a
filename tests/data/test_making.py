import shutil

import numpy as np
import pytest

from abl_logic import AspKB, InputError, load_kb
from abl_logic.data.classes import Classes
from abl_logic.data.making import make_dataset
from abl_logic.data.pools import array_pool
from abl_logic.data.sources import load_dataset

DIGITS = np.arange(600) % 10
CLASSES = Classes(array_pool(np.zeros((600, 1)), "test"), list("0123456789"), DIGITS).holding_out(0.2, seed=0)
REJECTED = object()

# Each program, with what it says of a list of digits.
TASKS = {
    "sum": ("concept(d, 0..9). inputs(2). result(A + B) :- d(0, A), d(1, B).", sum),
    "some digits, in another order": (
        "concept(d, 3..5). columns(d, (5, 3, 4)). inputs(1; 3). result(I, V) :- d(I, V).",
        lambda digits: digits if set(digits) <= {3, 4, 5} else REJECTED,
    ),
    "constraints only": (
        "concept(d, 0..9). inputs(3; 4). :- d(I, A), d(I + 1, B), A >= B.",
        lambda digits: None if digits == sorted(set(digits)) else REJECTED,
    ),
    "two concepts": (
        "concept(a, 0..4). concept(b, 5..9). inputs(2). shows(0, a). shows(1, b). "
        ":- a(0, A), b(1, B), (A + B) \\ 2 = 1. result(B - A) :- a(0, A), b(1, B).",
        lambda d: d[1] - d[0] if d[0] < 5 <= d[1] and sum(d) % 2 == 0 else REJECTED,
    ),
    "not always a result": (
        "concept(d, 0..9). inputs(2). result(A / B) :- d(0, A), d(1, B), B > 0.",
        lambda digits: digits[0] // digits[1],
    ),
    "an unknown": (
        "concept(d, 0..9). inputs(1). unknown(bound, (3; 8)). prior(bound, 3, 9). prior(bound, 8, 1). "
        ":- d(0, V), chosen(bound, B), V > B. result(V) :- d(0, V).",
        lambda digits: digits[0] if digits[0] <= 3 else REJECTED,
    ),
}


def check(kb, oracle):
    dataset = make_dataset(kb, CLASSES, seed=0)
    for examples in dataset.train, dataset.test:
        assert set(examples.lengths) == set(kb.lengths)
        labels, seen = examples.as_list_data(kb).gt_pseudo_label, set()
        for at in range(len(examples)):
            digits = DIGITS[examples.inputs(at)].tolist()
            assert examples.result(at) == oracle(digits)
            assert labels[at] in (digits, {"a": digits[:1], "b": digits[1:]})
            seen.add(tuple(digits))
        assert len(seen) >= 4
    assert set(np.intersect1d(dataset.train.index, dataset.test.index)) <= {-1}
    assert make_dataset(kb, CLASSES, seed=0).fingerprint() == dataset.fingerprint()
    return dataset


@pytest.mark.parametrize("engine", ["compiled", "solver"])
@pytest.mark.parametrize("task", TASKS)
def test_examples_obey_the_knowledge_base(task, engine):
    text, oracle = TASKS[task]
    check(AspKB.from_text(text, engine=engine), oracle)


@pytest.mark.skipif(not shutil.which("swipl"), reason="needs SWI-Prolog")
def test_examples_from_prolog(tmp_path):
    (tmp_path / "gap.pl").write_text(
        "concept(digit, D) :- between(0, 9, D).\ninputs(2).\n"
        "logic_forward([A, B], Gap) :- A >= B, Gap is A - B.\n"
    )
    check(load_kb(tmp_path / "gap.pl"), lambda d: d[0] - d[1] if d[0] >= d[1] else REJECTED)


def test_an_epoch_shows_each_training_input_once():
    dataset = check(load_kb("addition"), sum)
    assert sorted([*dataset.train.index.ravel(), *dataset.test.index.ravel()]) == list(range(600))
    assert np.bincount(DIGITS[dataset.test.index.ravel()]).tolist() == [12] * 10


def test_drawing_given_rows():
    rows = [[3, 1, 4], ["1"]] * 50
    index = CLASSES.draw(rows, "test", per_class=5).table
    assert DIGITS[index[index >= 0]].tolist() == [3, 1, 4, 1] * 50
    assert set(CLASSES.splits[index[index >= 0]]) == {"test"}
    assert len(set(index[index >= 0])) == 15
    with pytest.raises(InputError, match="no train input has the class x"):
        CLASSES.draw([[1, "x"]])


def test_as_many_examples_as_are_asked_for():
    kb = load_kb("sum", constants={"digits": 40})
    dataset = make_dataset(kb, CLASSES, 0, examples=100)
    assert (len(dataset.train), len(dataset.test)) == (100, 25)
    assert not np.intersect1d(dataset.train.index, dataset.test.index).size
    assert np.ptp(np.unique(dataset.train.index, return_counts=True)[1]) <= 1
    assert dataset.train.results.tolist() == DIGITS[dataset.train.index].sum(1).tolist()


def test_a_table_has_its_own_number_of_examples(tmp_path):
    (tmp_path / "sums.csv").write_text("input_0,input_1,result\na.png,b.png,3\n")
    with pytest.raises(InputError, match="has examples of its own"):
        load_dataset(tmp_path / "sums.csv", load_kb("addition"), examples=5)
