import re
from fractions import Fraction

import numpy as np
import pytest

from abl_logic import AspKB, InputError
from abl_logic.data.batch import Batch, column
from abl_logic.data.cells import LabelReader, format_value, inert, parse_facts, parse_value, revived
from abl_logic.data.sources import load_dataset
from abl_logic.data.splits import split
from tests.samples import COINS, write_classes

KB = AspKB.from_text(COINS + "#external forged(0..2, true).")
HEADER = "input_0,input_1,input_2,result,label_0,facts,split\n"
CLEAN = f"""{HEADER}\
dime/0.png,penny/0.png,,11,dime,"forged(0,true)",train
dime/1.png,dime/2.png,penny/1.png,21,,,train
nickel/0.png,nickel/1.png,,,nickel,,test
"""


@pytest.fixture
def load(tmp_path):
    write_classes(tmp_path, each=3)

    def load(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return load_dataset(tmp_path / "table.csv", KB)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0;true", "0,true"),
        CLEAN.replace(",", "\t").replace("0\ttrue", "0,true"),
        "My purses, March\n\n" + CLEAN.replace("\n", ",,\n,,,,\n"),
        CLEAN.replace(HEADER, "Input 0, Input 1 ,INPUT_2,Result,Label 0,Facts,Split\n"),
        CLEAN.replace("/", "\\").replace(",11,", ", 11.0 ,").replace("train", "Train"),
        CLEAN.replace("\n", ",note\n").replace(",21,", ",2.1E+01,"),
    ],
)
def test_a_table_as_spreadsheets_save_it(load, saved):
    dataset = load(saved)
    train = dataset.train.as_list_data(KB)
    assert (list(train.Y), train.facts) == ([11, 21], [["forged(0,true)"], []])
    assert list(train.gt_pseudo_label) == [["dime", None], None]
    assert [file[-10:] for file in dataset.train.files(1)] == ["dime/1.png", "dime/2.png", "enny/1.png"]
    assert dataset.test.results.tolist() == [None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dime/2.png", "dime/9.png", "row 3: input_1 is 'dime/9.png', but there is no"),
        ("dime/2.png", "", "row 3: input_1 is empty"),
        ("penny/0.png", "", "row 2: 1 inputs, but the knowledge base takes 2 or 3"),
        (",21,", ",#N/A,", "row 3: the result '#N/A' is no number"),
        (",21,", ',"2,1",', "row 3: the result '2,1' is no number"),
        (",21,", ",2.1E+15,", "row 3: the result '2.1E+15' is rounded"),
        (",21,", ",1.021,", "row 3: the result '1.021' could have a thousands point"),
        (",21,", ",(21),", "row 3: the result '(21)' is no number"),
        (",21,", ",nan,", "row 3: the result 'nan' is no number"),
        (",21,", ",2,1,", "row 3: more cells than the header"),
        (",nickel,", ",nickle,", "row 4: the label 'nickle' should be a coin (dime, nickel, penny)"),
        ("label_0", "label_2", "row 2: there is a label_2 but no such input"),
        ("test", "", "row 4: the split is ''"),
        ('"forged(0,true)"', "stolen", "row 2: "),
        ("facts", "result", "two columns named result"),
        ("result", "sum", "no column named result"),
        ("input_1", "image", "no column named input_1"),
        ("input_0", "image", "no header with the column input_0"),
        ("train", "test", "no example is left to train on"),
    ],
)
def test_a_mistake_names_its_row_and_cause(load, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(CLEAN.replace(old, new))


def test_another_encoding_is_named(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load(CLEAN, "utf-16")


@pytest.mark.parametrize(
    "value",
    [
        -7,
        2**70,
        0.25,
        True,
        None,
        Fraction(-1, 3),
        "=A1",
        "f(a,b)",
        (1, "a"),
        (1,),
        [1, None, [2]],
        {"go": False, 3: 4},
    ],
)
def test_values_survive_a_cell(value):
    cell = inert(format_value(value))
    assert cell == "-7" or not cell.startswith(("=", "-"))
    assert repr(parse_value(revived(cell))) == repr(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1,,8]", [1, None, 8]),
        ("[, 1, ]", [None, 1, None]),
        ("(1,,(2, ,3))", (1, None, (2, None, 3))),
        ("(,1)", (None, 1)),
        ("{a: [,2], b:}", {"a": [None, 2], "b": None}),
        ("[ ]", []),
        ("(,)", ()),
    ],
)
def test_a_gap_is_a_part_that_was_not_observed(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize("text", ["{a: 1,,b: 2}", "{a}", "{a: 1, a: 2}", "{[1]: 2}"])
def test_a_dict_is_not_guessed_at(load, text):
    with pytest.raises(InputError, match=r"row 3: the result .* each name once"):
        load(CLEAN.replace(",21,", f',"{text}",'))


def test_a_gap_in_a_label_is_refused():
    reader = LabelReader(AspKB.from_text("attribute(a; b; c). inputs(1)."))
    assert reader.read("a,c", ["attributes"], "")["attributes"].tolist() == [1, 0, 1]
    assert reader.read("a,,c", ["attributes"], "") is None


def test_facts_split_outside_brackets_and_quotes():
    assert parse_facts('a(1, 2). b; c("x. y") d,e') == ["a(1, 2)", "b", 'c("x. y")', "d", "e"]


@pytest.mark.parametrize("inputs", [300, 1_000, 100_000])
def test_held_out_examples_share_no_input_with_training(inputs):
    index = np.random.default_rng(0).integers(inputs, size=(500, 3))
    index[::2, 2] = -1
    examples = Batch.of(None, index, column([0] * 500), np.arange(500))
    dataset = split(examples, None, 0.2, 0, None)
    assert set(np.intersect1d(dataset.train.index, dataset.test.index)) == {-1}
    assert len(dataset.train) >= 300
    assert len(dataset.test) >= (100 if inputs > 1_000 else 10)
    assert set(split(examples, None, 0.2, 1, None).test.numbers) != set(dataset.test.numbers)
