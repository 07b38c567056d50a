import json
import re
from fractions import Fraction

import pytest

from abl_logic import AspKB, InputError
from abl_logic.data.sources import load_dataset
from tests.samples import COINS, write_classes

KB = AspKB.from_text(COINS + "#external forged(0..2).")
SENTENCES = [["a dime, I think", 'a "café" penny'], ["dime/0.png", "two\nlines", "-1"]]
TABLE = """\
text_0,text_1,text_2,result,label_0,facts
"a dime, I think","a ""café"" penny",,11,dime,forged(0)
dime/0.png,"two
lines",-1,21,,
"""
LINES = """\
{"texts": ["a dime, I think", "a \\"café\\" penny"], "result": 11, "labels": ["dime", null], "facts": ["forged(0)"]}
{"texts": ["dime/0.png", "two\\nlines", "-1"], "result": 21}
"""  # noqa: E501
VECTORS = 'input_0,input_1,result\n"[1, 2.5]","[-3, 4e-1]",11\n[5. 6.],"[7,8]",2\n'


@pytest.fixture
def load(tmp_path):
    write_classes(tmp_path, each=1)

    def load(text, kb=KB, test_share=0):
        path = tmp_path / ("data.jsonl" if "{" in text[:9] else "data.csv")
        path.write_bytes(text.encode())
        return load_dataset(path, kb, test_share=test_share)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "Purses\r\n" + TABLE.replace("text_", "Text ").replace("\n", "\r\n"),
        TABLE.replace("é", "e\u0301"),
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace("21", "21.0").replace("texts", "Texts"),
        LINES.replace('"texts": ["dime/0.png", ', '"text_0": "dime/0.png", "text_1": ').replace(
            '"-1"]', '"text_2": "-1", "note": {}'
        ),
    ],
)
def test_sentences_are_read_whole_even_where_they_name_a_file(load, saved):
    train = load(saved).train.as_list_data(KB)
    assert (list(train.X), list(train.Y), train.facts) == (SENTENCES, [11, 21], [["forged(0)"], []])
    assert list(train.gt_pseudo_label) == [["dime", None], None]


@pytest.mark.parametrize(
    "saved",
    [VECTORS, '{"inputs": [[1, 2.5], [-3, 0.4]], "result": 11}\n{"inputs": [[5, 6], [7, 8]], "result": 2}'],
)
def test_vectors(load, saved):
    train = load(saved).train
    assert train.picked().load().flatten().tolist() == pytest.approx([1, 2.5, -3, 0.4, 5, 6, 7, 8])
    assert train.pool.shape == (2,)


def test_images_in_json_lines_and_a_note_beside_them(load):
    line = {"inputs": ["dime/0.png", "penny/0.png"], "texts": ["shiny", "dull"], "result": 11}
    train = load(json.dumps(line)).train
    assert train.pool.holds_images and train.texts(0) is None


def test_results_keep_the_types_that_json_gives_them(load):
    kb = AspKB.from_text(
        'concept(c, 1..2). inputs(1). result(a, "007") :- c(0, 1). result(b, frac(1, 3)). result(2, true).'
    )
    line = '{"texts": ["x"], "result": {"a": "007", "b": "1/3", "2": true}}'
    assert load(line, kb).train.result(0) == {"a": "007", "b": Fraction(1, 3), 2: True}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (
            "input_0,input_1,result\ndime/O.png,dime/0.png,20",
            "row 2: input_0 is 'dime/O.png', but there is no /",
        ),
        ("input_0,input_1,result\na dime,a penny,11", "Sentences go under text_0"),
        (
            '{"inputs": ["dime/0.png", "a penny"], "result": 11}',
            "line 1: input_1 is 'a penny', but there is no",
        ),
        ("input_0,text_1,result\ndime/0.png,a penny,11", "has both input_0 and text_1"),
        (TABLE.replace("-1", "#NAME?"), "row 3: text_2 is '#NAME?', not a sentence"),
        ("text_0,text_1,result,facts\na,b,2,\na, or so,b,2,", "row 3: more cells than the header"),
        ('text_0,text_1,result\n"a,b,2\nc,"d",2', "row 2: ',' expected after"),
        (VECTORS.replace("[7,8]", "[7,8,9]"), "row 3: input_1 has the shape (3,)"),
        *[
            (VECTORS.replace("[7,8]", cell), "row 3: input_1 is")
            for cell in ("[7,5 8,5]", "[7 ... 8]", "[7, NaN]", "[7, 1e99]", "[7, null]", "dime/0.png", "7")
        ],
        ('{"inputs": [1, 2], "result": 2}', "neither a path nor a vector"),
        (LINES.replace("21", '"21"'), "line 2: the result '21' is text, among numbers"),
        (LINES.replace("21", '21, "result": 3'), "line 2: result is given twice"),
        (LINES.replace("21}", "21"), "line 2, column"),
        (LINES.replace(", null]", "]"), "line 1: there are 2 inputs but 1 labels"),
        (LINES.replace('"-1"', "-1"), "line 2: text_2 is -1, not a sentence"),
        (LINES.replace('"-1"', '"\\ud83d"'), "line 2: text_2 is"),
        (LINES.replace('"two\\nlines"', '" "'), "line 2: text_1 is empty"),
        (LINES.replace("forged(0)", "froged(0)"), "line 1: "),
        ('{"texts": "ab", "result": 2}', "texts must be a list"),
        ('[{"texts": ["a", "b"], "result": 2}]', "each line must be one JSON object"),
        ('{"texts": ["a", "b"], "answer": 2}', "no key named result"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_an_error_that_says_where(load, saved, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(saved)


def test_no_held_out_sentence_occurs_in_training(load):
    pairs = [(f"coin{' ' * (1 + n // 40)}{n % 40}", f"coin {40 + n % 40}") for n in range(120)]
    dataset = load("text_0,text_1,result\n" + "".join(f"{a},{b},2\n" for a, b in pairs), test_share=0.2)
    assert (len(dataset.train), len(dataset.test)) == (96, 24)
    train, test = ({each.split()[1] for each in part.picked()} for part in (dataset.train, dataset.test))
    assert train.isdisjoint(test)
