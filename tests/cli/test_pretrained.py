import csv
import io
import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from abl_logic import InputError, Run
from abl_logic.learning.pretrained import load_pretrained
from tests.cli.test_resume import interrupt, weights
from tests.samples import COINS, WORTH, write_encoder

TRAIN = "train coins.lp --data notes.jsonl --model tiny --learning-rate 0.003 --epochs 8"


def write_purses(name, key, show, count=60):
    random, lines = np.random.default_rng(0), []
    for _ in range(count):
        coins = random.choice(list(WORTH), random.integers(2, 4)).tolist()
        inputs = [show(coin, random) for coin in coins]
        lines.append({key: inputs, "labels": coins, "result": sum(map(WORTH.get, coins))})
    Path("coins.lp").write_text(COINS)
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return lines


@pytest.fixture
def notes(cli):
    write_encoder("tiny", [*WORTH, "of"])
    return write_purses("notes.jsonl", "texts", lambda coin, random: f"<b>{coin} of {random.integers(10**6)}")


def test_sentences_go_through_every_command(cli, notes):
    with Path("notes.jsonl").open("a") as file:
        file.write('{"texts": ["<script>alert(1)</script>", "dime\\u001b[2J"], "result": 3}\n')
    assert "line 61" in cli("check coins.lp --data notes.jsonl").output
    cli(f"{TRAIN} --epochs 24 --out run")  # Until it is sure, the likeliest result is often a middling one.
    shutil.rmtree("tiny")  # The run's folder is enough.
    run = Run("run")
    assert run.metrics["test"]["symbol_accuracy"] == 1
    found = run.predict([["<b>penny of 3", "<b>dime of 4"], ["<b>nickel of 5"] * 3])
    assert [each.result for each in found] == [11, 15]

    rows = list(csv.DictReader(io.StringIO(cli("predict run notes.jsonl").stdout)))
    assert [int(row["result"]) for row in rows[:60]] == [line["result"] for line in notes]
    assert rows[0]["text_1"] == notes[0]["texts"][1]
    one = json.loads(cli("predict run --text '=dime of 1' --text 'penny of 2' --json").stdout)
    assert (one["texts"], one["labels"]) == (["=dime of 1", "penny of 2"], ["dime", "penny"])

    assert "'<script>alert(1)</script>', 'dime\\x1b[2J'" in cli("explain run 61").stdout
    cli("report run")
    page = Path("run/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script" not in page
    for wrong in [[Path("a.png"), Path("b.png")]], np.zeros((1, 2, 4)):
        with pytest.raises(InputError, match="trained on text"):
            run.predict(wrong)


def test_a_text_run_resumes_to_the_same_weights_and_notices_an_edit(cli, notes, monkeypatch):
    line = f"{TRAIN} --epochs 2 --checkpoint-seconds 0 --out"
    cli(f"{line} unbroken")
    interrupt(cli, monkeypatch, f"{line} run")
    Path("edited.jsonl").write_text(Path("notes.jsonl").read_text().replace(" of ", " from "))
    assert "not what this run began with" in cli("train --resume --out run --data edited.jsonl", True).stderr
    cli("train --resume --out run")
    torch.testing.assert_close(weights("run"), weights("unbroken"), rtol=0, atol=0)


def test_the_default_model_knows_words_that_training_never_showed(cli):
    names = {"penny": ["copper", "bronze"], "nickel": ["wooden", "oak"], "dime": ["plastic", "polymer"]}
    write_purses(
        "notes.jsonl", "texts", lambda coin, random: f"{names[coin][0]} {random.integers(10**4)}", 40
    )
    assert "all-MiniLM-L6-v2" in cli("train coins.lp --data notes.jsonl --epochs 5 --out run").stderr
    (found,) = Run("run").predict([[f"{unseen} 12" for _, unseen in names.values()]])
    assert found.labels == list(names)


def test_vectors_train_and_predict(cli):
    write_purses(
        "v.jsonl", "inputs", lambda coin, random: random.normal(np.eye(11)[WORTH[coin]], 0.1).tolist()
    )
    cli("train coins.lp --data v.jsonl --out run")
    assert Run("run").predict(np.eye(11)[None, [1, 10]])[0].result == 11
    Path("words.csv").write_text("text_0,text_1\na,b\n")
    assert "not on text" in cli("predict run words.csv", fails=True).stderr
    assert "--text needs" in cli("predict run --text a --text b", fails=True).stderr


@pytest.mark.parametrize("kind", ["ViT", "ResNet"])
def test_an_image_model_gets_the_size_and_scale_that_it_knows(cli, purses, kind):
    sizes = {
        "image_size": 16,
        "patch_size": 8,
        "hidden_size": 12,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
    }
    sizes = sizes if kind == "ViT" else {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}
    body = transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**sizes))
    body.save_pretrained("seer")
    Path("seer/preprocessor_config.json").write_text(
        '{"image_mean": [0.1, 0.2, 0.3], "image_std": [2, 2, 4]}'
    )
    cli("train coins.lp --data purses.csv --model seer --epochs 1 --out run")
    with pytest.raises(InputError, match="not one for sentences"):
        load_pretrained("seer", ["a"], 3)
    shutil.rmtree("seer")
    run, seen = Run("run"), []
    run.model.networks["coin"].model.body.register_forward_pre_hook(
        lambda _, __, given: seen.append(given["pixel_values"]), with_kwargs=True
    )
    run.predict(np.ones((1, 2, 12, 12)))
    side = 16 if kind == "ViT" else 64
    torch.testing.assert_close(
        seen[0], torch.tensor([0.45, 0.4, 0.175])[:, None, None].expand(2, 3, side, side)
    )


def test_a_sentence_reads_the_same_in_any_company_and_at_any_length(notes, caplog):
    network = load_pretrained("tiny", ["a"], 3).eval()
    sentences = ["dime " * (7 * n % 40) + "penny" for n in range(40)] + ["of " * 500]
    alone = torch.cat([network.extract_features([sentence]) for sentence in sentences])
    torch.testing.assert_close(network.extract_features(sentences), alone)
    assert caplog.text.count("only the first 128 tokens") == 1


def test_a_model_that_will_not_do_is_one_clear_error(cli, notes, monkeypatch):
    def error(options):
        return cli(f"train coins.lp --data notes.jsonl {options}", fails=True).stderr.splitlines()[-1]

    assert "cannot read sentences" in error("--model cnn")
    assert "undo a model's pretraining" in error("--model tiny --optimizer muon")
    for file in Path("tiny").glob("tokenizer*"):
        file.unlink()
    assert "no tokenizer" in error("--model tiny")
    Path("tiny/own.py").write_text("open('ran', 'w')")
    Path("tiny/config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    assert "code of its own" in error("--model tiny") and not Path("ran").exists()
    Path("tiny/config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    assert find_spec("timm") or 'pip install "abl_logic[timm]"' in error("--model tiny")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert 'pip install "abl_logic[models]"' in error("")
    assert not Path("runs").exists()
