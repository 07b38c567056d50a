"""Examples that each bring their own program, through every method and command."""

import json
import random

import numpy as np
import pytest
import torch

from abl_logic import ABLModel, AspKB, ListData, make_bridge
from abl_logic.bridge import METHODS
from tests.toy import linear, pictures, wrap

PAYING = """
concept(coin, 0..3).  inputs(2..3).
#defined pays/2.  #defined asked/1.
result(S) :- asked(P), S = #sum { C, I : pays(P, I), coin(I, C) }.
"""
# Only what is paid can be seen, and a person may add a tip that cannot.
VARYING = """
concept(coin, 0..3).  inputs(2..3).
#defined pays/2.  #defined asked/1.  #defined tips/1.
shows(I, coin) :- pays(_, I).
unknown(tip, 0..1) :- tips(P), asked(P).  prior(tip, 0, 99) :- tips(P), asked(P).
result(S) :- asked(P), S = #sum { C, I : pays(P, I), coin(I, C); T, tip : chosen(tip, T) }.
"""
both_programs = pytest.mark.parametrize("text", [PAYING, VARYING], ids=["facts", "declarations"])


def payments(count, text):
    """Inputs, their coins (None where there is none to see), the result and the facts."""
    chance = random.Random(0)
    for number in range(count):
        coins = [chance.randrange(4) for _ in range(chance.choice([2, 3]))]
        asked, other = (f"p{each}" for each in chance.sample(range(99), 2))
        payers = [chance.choice([asked, other, None]) for _ in coins[1:]] + [asked]
        facts = [f"asked({asked})", *(f"pays({who},{at})" for at, who in enumerate(payers) if who)]
        facts += [f"tips({asked})"] * (text == VARYING and number % 3 == 0)
        seen = [coin if who or text == PAYING else None for coin, who in zip(coins, payers, strict=True)]
        total = sum(coin for coin, who in zip(coins, payers, strict=True) if who == asked)
        yield pictures(coins, 4, number), seen, total, facts


def listed(count, text):
    X, seen, Y, facts = map(list, zip(*payments(count, text), strict=True))
    labels = [[coin for coin in coins if coin is not None] for coins in seen]
    return ListData(X=list(map(list, X)), gt_pseudo_label=labels, Y=Y, facts=facts)


@both_programs
def test_both_engines_train_alike(text):
    models = {engine: ABLModel(wrap(linear())) for engine in ("compiled", "solver")}
    for engine, model in models.items():
        torch.manual_seed(0)
        make_bridge("posterior", model, AspKB.from_text(text, engine=engine)).train(listed(8, text), loops=2)
    compiled, solved = (model.base_model.model.weight.detach() for model in models.values())
    assert compiled.any()
    np.testing.assert_allclose(compiled, solved, atol=1e-4)


@both_programs
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_them(text, method):
    torch.manual_seed(0)
    data, kb = listed(100, text), AspKB.from_text(text)
    bridge = make_bridge(method, ABLModel(wrap(linear())), kb, top_k=2 if method == "verification" else None)
    last = bridge.train(data, loops=5, segment_size=25)[-1]
    assert (last["symbol_accuracy"], last["reasoning_accuracy"], last["impossible"]) == (1, 1, 0)


@both_programs
def test_every_command_takes_them(cli, tmp_path, text):
    (tmp_path / "pay.lp").write_text(text)
    rows = [
        {"inputs": inputs.tolist(), "labels": seen, "result": total, "facts": facts}
        for inputs, seen, total, facts in payments(200, text)
    ]
    (tmp_path / "pay.jsonl").write_text("\n".join(map(json.dumps, rows)))

    alone = cli("check pay.lp --budget 1").output
    assert "pass --data" in alone
    assert "never applies" not in alone
    assert "no rule reads" not in alone
    found = json.loads(cli("check pay.lp --data pay.jsonl --budget 4 --json").stdout)
    assert (found["mistakes"], found["shortcuts"]["count"]) == ([], 1)
    assert [each["length"] for each in found["lengths"]] == [2, 3]

    cli("train pay.lp --data pay.jsonl --out run --epochs 30")
    predicted = map(json.loads, cli("predict run pay.jsonl --json").stdout.splitlines())
    assert (
        np.mean([each["result"] == row["result"] for each, row in zip(predicted, rows, strict=True)]) > 0.95
    )
    assert rows[0]["facts"][0] in cli("explain run 1").output
    cli("report run")

    example = "--fact 'asked(ann) pays(ann,0) pays(bob,1)'"
    best = json.loads(
        cli(f"abduce pay.lp --probs '[[.7,.1,.1,.1],[.1,.1,.7,.1]]' --result 3 {example} --json").stdout
    )
    assert best["explanations"][0]["labels"] == [3, 2]
    assert "asked(ann)" in cli(f"explain pay.lp --labels '1 2' --result 1 {example}").output.split("Facts")[1]
    assert "result(S) :- asked(P)" in cli(f"explain pay.lp --labels '1 2' --result 3 {example}").output

    rows[7]["facts"] = ["pay(ann,0)"]
    (tmp_path / "pay.jsonl").write_text("\n".join(map(json.dumps, rows)))
    complaint = cli("train pay.lp --data pay.jsonl", fails=True).output
    assert "line 8" in complaint
    assert "did you mean pays/2?" in complaint
